//! Whatever an answer cuts can be had by doing what it says.

use serde_json::{Value, json};

use super::client::{Client, LEAD, column, synced};
use crate::cli::Home;
use crate::sync::transcript::{ROOT, Transcript};

/// One field of every page, each asked for with the `cursor` that the one before gave.
fn pages(
    client: &mut Client,
    tool: &str,
    mut arguments: Value,
    cursor: &str,
    field: &str,
) -> Vec<Value> {
    let mut pages = Vec::new();
    loop {
        let mut page = client.call(tool, arguments.clone());
        pages.push(page[field].take());
        let next = page[format!("next_{cursor}")].take();
        assert_eq!(page["has_more"], !next.is_null());
        if next.is_null() {
            return pages;
        }
        assert!(page["hint"].as_str().unwrap().contains(": pass "), "{page}");
        assert_ne!(arguments[cursor], next);
        arguments[cursor] = next;
    }
}

fn rows(pages: &[Value]) -> Value {
    pages.iter().flat_map(|page| page.as_array().unwrap().clone()).collect()
}

#[test]
fn pages_add_up_to_the_whole() {
    let home = Home::with("demo");
    let mut client = Client::start(&home);
    let typed = json!({"session_id": LEAD, "type": "tool_result"});
    for (tool, mut arguments, cursor, field) in [
        ("search_conversations", json!({"query": "test"}), "offset", "hits"),
        ("list_sessions", json!({"include_subagents": true}), "offset", "sessions"),
        ("list_projects", json!({"sort": "name"}), "offset", "projects"),
        ("get_session_tree", json!({"session_id": LEAD}), "offset", "nodes"),
        ("get_turns", json!({"session_id": LEAD}), "offset", "turns"),
        ("get_turns", json!({"session_id": LEAD, "after_ordinal": -1}), "after_ordinal", "turns"),
        ("get_turns", typed.clone(), "offset", "turns"),
        ("get_turns", typed, "after_ordinal", "turns"),
    ] {
        arguments["limit"] = 1000.into();
        let whole = client.call(tool, arguments.clone());
        assert!(whole["warnings"][0].as_str().unwrap().starts_with("limit is at most"));
        arguments["limit"] = 1.into();
        let pages = pages(&mut client, tool, arguments.clone(), cursor, field);
        assert!(pages.len() > 1, "{tool}");
        assert_eq!(rows(&pages), whole[field], "{tool} by {cursor}");

        arguments[cursor] = if cursor == "offset" { u64::MAX.into() } else { i64::MAX.into() };
        let beyond = client.call(tool, arguments);
        assert!(beyond[field] == json!([]) && beyond["hint"].is_string(), "{beyond}");
    }
}

#[test]
fn a_long_turn_is_read_in_parts() {
    let text = "0123456789é日🙂".repeat(5000);
    let home = synced(&Transcript::of(ROOT).user(&*text).says(&text, 1));
    let mut client = Client::start(&home);
    let first = client.call("get_turns", json!({"session_id": ROOT}));
    assert_eq!(column(&first["turns"], "cut_chars"), json!([64_000, 64_000]));
    assert!(first["hint"].as_str().unwrap().contains("offset 0, limit 1, from_char 1000"));

    let parts = [0, 50_000].map(|from| {
        client.call("get_turns", json!({"session_id": ROOT, "from_char": from, "max_chars": 0}))
    });
    assert_eq!(
        parts.each_ref().map(|part| part["turns"][0]["text"].as_str().unwrap()).concat(),
        text
    );
    // Two such turns are more than an answer holds.
    assert_eq!(parts[0]["next_after_ordinal"], 0);

    let document = client.call("get_session", json!({"session_id": ROOT}));
    assert_eq!(document["markdown"].as_str().unwrap().chars().count(), 10_000);
    assert!(document["hint"].as_str().unwrap().starts_with("Turn 0 lacks"));
}

#[test]
fn a_long_session_is_read_in_parts() {
    let exchange =
        |main: Transcript, number| main.user(format!("Question {number}")).says("An answer.", 1);
    let home = synced(&(0..100).fold(Transcript::of(ROOT), exchange));
    let mut client = Client::start(&home);
    let whole = client.call("get_session", json!({"session_id": ROOT}))["markdown"].take();
    let arguments = json!({"session_id": ROOT, "max_chars": 500});
    let parts = pages(&mut client, "get_session", arguments, "after_ordinal", "markdown");
    assert!(parts.len() > 10);
    assert_eq!(whole, parts.iter().map(|part| part.as_str().unwrap()).collect::<String>());
}
