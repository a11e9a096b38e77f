"""Checks `kinlog mcp` with the official client, under each way of connecting.

Usage: python client.py PATH_TO_KINLOG
"""

import asyncio
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from jsonschema import Draft202012Validator
from mcp.client import Client
from mcp.client.stdio import StdioServerParameters
from mcp.types import TextContent

DEMO = Path(__file__).resolve().parents[3] / "fixtures" / "demo"
LEAD = "04fb6c1e-7a52-4d0b-9c3e-5f81b2a7d940"
NEWEST = "2026-07-28"

# The handshake, discovery, and the newest protocol without any greeting.
VERSIONS = {"legacy": "2025-11-25", "auto": NEWEST, NEWEST: NEWEST}

# For each tool: its arguments, a field of its answer, and that field's value.
CALLS: dict[str, tuple[dict[str, Any], str, object]] = {
    "search_conversations": ({"query": "role:user", "limit": 2}, "next_offset", 2),
    "get_session_summary": ({"session_id": "04fb"}, "id", LEAD),
    "get_turns": ({"session_id": LEAD, "limit": 3}, "next_after_ordinal", 2),
    "get_session": ({"session_id": LEAD}, "has_more", False),
    "get_session_tree": ({"session_id": LEAD}, "descendant_count", 4),
    "list_sessions": ({"include_subagents": True}, "total", 7),
    "list_projects": ({"sort": "name"}, "total", 2),
    "get_stats": ({}, "subagent_sessions", 4),
    "get_analytics": ({"days": 0}, "period", "month"),
}


async def check_tools(client: Client) -> None:
    tools = (await client.list_tools()).tools
    assert [tool.name for tool in tools] == list(CALLS)
    for tool in tools:
        arguments, field, expected = CALLS[tool.name]
        assert tool.output_schema is not None
        Draft202012Validator.check_schema(tool.input_schema)
        Draft202012Validator.check_schema(tool.output_schema)
        Draft202012Validator(tool.input_schema).validate(arguments)
        # The client itself checks the answer against the output schema.
        result = await client.call_tool(tool.name, arguments)
        assert not result.is_error, result
        assert result.structured_content[field] == expected, result

    refused = await client.call_tool("get_turns", {"session_id": LEAD, "limit": "ten"})
    why = refused.content[0]
    assert refused.is_error
    assert isinstance(why, TextContent)
    assert why.text.startswith("limit: "), why


async def check_prompts(client: Client) -> None:
    prompts = (await client.list_prompts()).prompts
    assert len(prompts) == 6
    for prompt in prompts:
        arguments = {argument.name: "365" for argument in prompt.arguments or []}
        content = (await client.get_prompt(prompt.name, arguments)).messages[0].content
        assert isinstance(content, TextContent)
        assert "365" in content.text


async def check(server: StdioServerParameters) -> None:
    for mode, version in VERSIONS.items():
        async with Client(server, mode=mode, read_timeout_seconds=30) as client:
            assert client.protocol_version == version
            await check_tools(client)
            await check_prompts(client)
        print(f"ok: {mode}, protocol {version}")


def main(kinlog: Path) -> None:
    with tempfile.TemporaryDirectory() as home:
        env = {"HOME": home, "KINLOG_DATA_DIR": f"{home}/store"}
        subprocess.run(
            [kinlog, "sync", DEMO], env=env, check=True, stdout=subprocess.DEVNULL
        )
        asyncio.run(
            check(StdioServerParameters(command=str(kinlog), args=["mcp"], env=env))
        )


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]).resolve())
