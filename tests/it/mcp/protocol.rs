//! Handshakes, what the server offers, and wrong calls.

use std::fmt::Write;

use serde_json::{Value, json};

use super::client::{Client, LEAD, column, greeting};
use crate::cli::Home;

#[test]
fn every_handshake_is_answered_in_its_version_and_the_end_of_input_is_success() {
    let home = Home::new();
    assert_eq!(home.run(&["mcp"]), "");
    for version in ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"] {
        let request =
            json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": greeting(version)});
        let printed = home.transcript(home.command(&["mcp"]), format!("{request}\r\n"));
        assert_eq!(printed.parse::<Value>().unwrap()["result"]["protocolVersion"], version);
    }
}

#[test]
fn the_newest_protocol_needs_no_handshake() {
    let home = Home::with("demo");
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientInfo": {"name": "test", "version": "1"},
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let params = json!({"name": "list_sessions", "_meta": meta});
    let request = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
    let printed = home.transcript(home.command(&["mcp"]), format!("{request}\n"));
    assert_eq!(printed.parse::<Value>().unwrap()["result"]["structuredContent"]["total"], 3);
}

#[test]
fn the_tools_are_read_only_and_take_the_arguments_of_ccvault() {
    let client = Client::start(&Home::new());
    let expected = [
        ("search_conversations", "query limit offset source"),
        ("get_session_summary", "session_id"),
        ("get_turns", "session_id after_ordinal offset limit type"),
        ("get_session", "session_id"),
        ("get_session_tree", "session_id"),
        ("list_sessions", "project limit offset include_subagents subagents_of"),
        ("list_projects", "sort limit offset"),
        ("get_stats", ""),
        ("get_analytics", "days"),
    ];
    assert_eq!(client.tools.len(), expected.len());
    for (tool, (name, arguments)) in client.tools.iter().zip(expected) {
        assert_eq!(tool["name"], name);
        assert_eq!(tool["annotations"]["readOnlyHint"], true);
        assert_ne!(tool["description"], "");
        let declared = tool["inputSchema"]["properties"].as_object().unwrap();
        assert!(arguments.split_whitespace().all(|name| declared.contains_key(name)), "{tool}");
    }
}

#[test]
fn a_bad_argument_is_a_tool_error_that_says_how_to_mend_it() {
    let home = Home::with("demo");
    let mut client = Client::start(&home);
    let calls = [
        ("search_conversations", json!({})),
        ("search_conversations", json!({"q": "cache"})),
        ("search_conversations", json!({"query": "cache", "limit": "ten"})),
        ("search_conversations", json!({"query": "cache", "offset": -1})),
        ("search_conversations", json!({"query": "cache after:soon"})),
        ("search_conversations", json!({"query": "role:admin"})),
        ("search_conversations", json!({"query": "session:zzz"})),
        ("search_conversations", json!({"query": "a".repeat(100_000)})),
        ("get_session_summary", json!({"session_id": "zzz"})),
        ("get_session", json!({"session_id": "agent-a"})),
        ("get_turns", json!({"session_id": LEAD, "type": "human"})),
        ("get_turns", json!({"session_id": LEAD, "offset": 2, "after_ordinal": 2})),
        ("list_sessions", json!({"subagents_of": "zzz"})),
        ("list_sessions", json!({"since": "01/02/2026"})),
        ("list_projects", json!({"sort": "cost"})),
        ("get_stats", json!({"verbose": true})),
        ("get_analytics", json!({"days": u64::MAX})),
    ];
    let mut told = String::new();
    for (name, arguments) in calls {
        let call = format!("{name} {:.80}", arguments.to_string());
        writeln!(told, "{call}\n  {}", client.refusal(name, arguments)).unwrap();
    }
    insta::assert_snapshot!(told);

    for (name, mut arguments) in
        [("list_sessions", json!({})), ("search_conversations", json!({"query": "a"}))]
    {
        arguments["source"] = "claude".into();
        let told = client.refusal(name, arguments);
        assert!(told.contains("source is one of ") && told.contains("claude-code"), "{told}");
    }
    let unknown = client.request("tools/call", json!({"name": "search"}));
    assert!(unknown["error"]["message"].as_str().unwrap().contains("search_conversations"));
}

#[test]
fn null_and_blank_arguments_are_not_given() {
    let home = Home::with("demo");
    let mut client = Client::start(&home);
    let filled = json!({"project": "", "subagents_of": " ", "limit": null, "since": null});
    assert_eq!(client.call("list_sessions", filled), client.call("list_sessions", json!({})));
}

#[test]
fn prompts_are_filled_in_and_refuse_wrong_arguments() {
    let home = Home::new();
    let mut client = Client::start(&home);
    let prompts = client.request("prompts/list", json!({}))["result"]["prompts"].take();
    let names = [
        "summarize_recent",
        "analyze_project",
        "find_solutions",
        "review_session",
        "compare_approaches",
        "tool_usage_report",
    ];
    assert_eq!(column(&prompts, "name"), json!(names));

    let mut get = |name: &Value, arguments| {
        client.request("prompts/get", json!({"name": name, "arguments": arguments}))
    };
    for prompt in prompts.as_array().unwrap() {
        let (name, argument) = (&prompt["name"], &prompt["arguments"][0]);
        let filled = get(name, json!({argument["name"].as_str().unwrap(): "365"}));
        let text = filled["result"]["messages"][0]["content"]["text"].as_str().unwrap();
        assert!(text.contains("365") && !text.contains("{}"), "{text}");
        assert_eq!(get(name, json!({}))["error"].is_object(), argument["required"]);
        assert!(get(name, json!({"other": "1"}))["error"].is_object());
    }
    let refused = get(&json!("summarize_recent"), json!({"days": "a week"}));
    assert_eq!(refused["error"]["message"], r#"days is a whole number such as 7, not "a week""#);
}
