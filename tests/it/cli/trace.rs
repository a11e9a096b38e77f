//! `-v` and `KINLOG_LOG`.

use serde_json::json;

use super::Home;
use crate::sync::transcript::{ROOT, Transcript};

fn traced(home: &Home, directives: &str, arguments: &[&str], input: &str) -> String {
    let mut command = home.command(arguments);
    command.env("KINLOG_LOG", directives);
    let shown = home.transcript(command, input);
    shown.split_once("--- stderr\n").unwrap_or_default().1.to_owned()
}

#[test]
fn a_command_is_traced_with_its_outcome_at_the_level_asked_for() {
    let home = Home::with("demo");
    assert_eq!(traced(&home, "", &["stats"], ""), "");
    let info = traced(&home, "", &["stats", "-v"], "");
    assert!(info.contains("INFO  kinlog::cli: stats succeeded after "), "{info}");
    assert!(!info.contains("DEBUG"), "{info}");
    assert!(traced(&home, "", &["-vv", "stats"], "").contains("the store is $HOME/store"));
    assert!(traced(&home, "kinlog::cli=debug", &["stats"], "").contains("the store is"));
    assert!(traced(&home, "info", &["show", "nobody"], "").contains("show failed after "));

    let mistake = traced(&home, "kinlog=loud", &["stats"], "");
    assert!(mistake.starts_with("error: KINLOG_LOG") && mistake.ends_with("exit 2\n"), "{mistake}");
}

#[test]
fn no_setting_puts_a_transcript_or_a_query_into_the_trace() {
    let home = Home::with_claude(&Transcript::of(ROOT).user("A kumquat."));
    let client = json!({"name": "kumquat", "version": "1"});
    let requests = [
        json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}}),
        json!({"jsonrpc": "2.0", "method": "notifications/initialized"}),
        json!({"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": {"name": "search_conversations", "arguments": {"query": "kumquat"}}}),
    ];
    let input = requests.map(|request| format!("{request}\n")).concat();
    for command in [&["sync"][..], &["search", "kumquat"], &["export", ROOT], &["mcp"]] {
        let trace = traced(&home, "trace,rmcp=trace", command, &input);
        assert!(trace.contains("succeeded") && !trace.contains("kumquat"), "{trace}");
        assert!(trace.contains("only kinlog's own targets are traced"), "{trace}");
    }
}
