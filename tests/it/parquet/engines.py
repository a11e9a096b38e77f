"""Check that the queries of docs/parquet.md give kinlog's answers in DuckDB and ClickHouse.

The transcripts are dealt to two stores that overlap: each holds some alone, and both hold the
rest, one of them only the first half. Both are exported, and a third store that merges them says
what is right.
"""

import argparse
import contextlib
import json
import math
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb
from chdb.session import Session

MANUAL = Path(__file__).resolve().parents[3] / "docs" / "parquet.md"
TOKENS = ("input_tokens", "output_tokens", "cache_write_tokens", "cache_read_tokens")

Row = dict[str, Any]
Engine = Callable[[str], list[Row]]


@dataclass(frozen=True)
class Machine:
    """A home folder with a store in it."""

    program: Path
    name: str

    @property
    def home(self) -> Path:
        return Path(self.name).resolve()

    def write(self, path: Path, content: bytes) -> None:
        (self.home / path).parent.mkdir(parents=True, exist_ok=True)
        (self.home / path).write_bytes(content)

    def ask(self, *arguments: str) -> Row:
        command = [
            str(self.program),
            "--json",
            "--data-dir",
            f"{self.home}/store",
            *arguments,
        ]
        answer: Row = json.loads(
            subprocess.check_output(command, env={"HOME": str(self.home)})
        )
        return answer


@dataclass(frozen=True)
class Expected:
    usage: Row
    turns_by_machine: dict[str, int]


def deal(transcripts: Path, first: Machine, second: Machine) -> None:
    files = sorted(path for path in transcripts.rglob("*") if path.is_file())
    number = 0
    for file in files:
        path, content = "agents" / file.relative_to(transcripts), file.read_bytes()
        shares: tuple[bytes | None, bytes | None] = (content, content)
        if file.suffix == ".jsonl":
            half = content[: content.find(b"\n", len(content) // 2) + 1]
            shares = [(half, content), (content, None), (None, content)][number % 3]
            number += 1
        for machine, share in zip((first, second), shares, strict=True):
            if share is not None:
                machine.write(path, share)


def export_two_stores(program: Path, transcripts: Path) -> Expected:
    """Fill `exports` in the current folder."""
    laptop, desktop, merged = (
        Machine(program, name) for name in ("zoë", "desk", "all")
    )
    deal(transcripts, laptop, desktop)
    turns, responses = {}, 0
    for machine, folder in ((laptop, "exports/zoe"), (desktop, "exports/desk")):
        machine.write(Path("store/config.toml"), f'machine = "{machine.name}"'.encode())
        machine.ask("sync", f"{machine.home}/agents")
        responses += machine.ask("export", "--parquet", folder)["responses"]
        turns[machine.name] = machine.ask("stats")["turns"]
        merged.ask("merge", f"{machine.home}/store")
    if merged.ask("export", "--parquet", "merged")["responses"] >= responses:
        sys.exit(
            "the two stores have no response in common, so this would check too little"
        )
    return Expected(merged.ask("usage", "--by", "session", "--limit", "0"), turns)


def statements(engine: str) -> Iterator[tuple[str, str]]:
    """Give each of the manual's statements for `engine`, with the heading above it."""
    for section in MANUAL.read_text(encoding="utf-8").split("\n## "):
        heading = section.partition("\n")[0]
        for only_for, block in re.findall(
            r"```sql ?(\w*)\n(.*?)```", section, re.DOTALL
        ):
            if only_for in ("", engine):
                yield from ((heading, sql) for sql in block.split(";") if sql.strip())


@contextlib.contextmanager
def open_duckdb() -> Iterator[Engine]:
    with duckdb.connect() as connection:

        def run(sql: str) -> list[Row]:
            result = connection.execute(sql)
            names = [column[0] for column in result.description]
            return [dict(zip(names, row, strict=True)) for row in result.fetchall()]

        yield run


@contextlib.contextmanager
def open_clickhouse() -> Iterator[Engine]:
    with Session() as session:  # type: ignore[no-untyped-call]

        def run(sql: str) -> list[Row]:
            lines = session.query(sql, "JSONEachRow").bytes().splitlines()
            return [json.loads(line) for line in lines]

        yield run


def differences(
    what: str, found: Row, wanted: Row, counts: tuple[str, ...]
) -> Iterator[str]:
    for name in counts:
        if int(found[name]) != wanted[name]:
            yield f"{what}: {name} is {found[name]}, not {wanted[name]}"
    cost, right = found["cost_usd"], wanted["cost_usd"]
    if cost != right and (
        None in (cost, right) or not math.isclose(cost, right, rel_tol=1e-12)
    ):
        yield f"{what}: cost_usd is {cost}, not {right}"


def faults(answers: dict[str, list[Row]], expected: Expected) -> Iterator[str]:
    (total,) = answers["Token totals"]
    yield from differences("total", total, expected.usage["total"], TOKENS)

    found = {row["root"]: row for row in answers["Cost per tree"]}
    wanted = {row["key"]: row for row in expected.usage["rows"]}
    yield from (
        f"only one side has the tree {root}" for root in found.keys() ^ wanted.keys()
    )
    for root in found.keys() & wanted.keys():
        yield from differences(root, found[root], wanted[root], ("output_tokens",))

    turns = {row["machine"]: int(row["turns"]) for row in answers["Turns by machine"]}
    if turns != expected.turns_by_machine:
        yield f"the turns are {turns}, not {expected.turns_by_machine}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinlog", type=Path, help="the program")
    parser.add_argument("transcripts", type=Path, help="a folder of agents' files")
    arguments = parser.parse_args()
    program, transcripts = arguments.kinlog.resolve(), arguments.transcripts.resolve()

    has_failed = False
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        expected = export_two_stores(program, transcripts)
        for name, open_engine in (
            ("duckdb", open_duckdb),
            ("clickhouse", open_clickhouse),
        ):
            with open_engine() as run:
                answers = {heading: run(sql) for heading, sql in statements(name)}
            found = list(faults(answers, expected))
            agreement = (
                f"agrees on the totals and on {len(expected.usage['rows'])} trees"
            )
            print(*(f"{name}: {line}" for line in found or [agreement]), sep="\n")
            has_failed |= bool(found)
    return int(has_failed)


if __name__ == "__main__":
    sys.exit(main())
