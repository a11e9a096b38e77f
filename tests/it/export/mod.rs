//! `kinlog export`, and masking on every surface.

mod documents;
mod masking;

use serde_json::{Value, json};

use crate::cli::Home;

const AT: &str = "2027-01-02T10:00:00Z";

fn home_with(events: impl IntoIterator<Item = Value>) -> Home {
    let home = Home::new();
    let lines: String = events.into_iter().map(|event| format!("{event}\n")).collect();
    let said = home.transcript(home.command(&["append"]), lines);
    assert!(!said.contains("--- exit"), "{said}");
    home
}

fn started(session: &str, title: &str) -> Value {
    json!({"type": "session_started", "session": session, "at": AT, "title": title})
}

fn turn(session: &str, id: &str, role: &str, blocks: Value) -> Value {
    json!({"type": "turn", "session": session, "id": id, "role": role, "at": AT, "blocks": blocks})
}

fn under(session: &str, parent: &str, spawned_by: Value) -> Value {
    json!({"type": "subagent_parent", "session": session, "parent": parent, "spawned_by": spawned_by})
}

/// A session `a` and its subagent `b`, with `text` in every field that can hold it.
fn home_with_everywhere(text: &str) -> Home {
    let mut events = Vec::new();
    for session in ["a", "b"] {
        let mut start = started(session, text);
        start["project"] = text.into();
        let mut reply = turn(
            session,
            "2",
            "assistant",
            json!([
                {"type": "thinking", "text": text},
                {"type": "text", "text": text},
                {"type": "media", "media_type": text},
                {"type": "tool_call", "id": "c", "name": text, "input": {text: text, "deep": [{"er": text}]}},
                {"type": "tool_call", "name": "raw", "text": text},
            ]),
        );
        (reply["model"], reply["usage"]) = (text.into(), json!({"output_tokens": 1}));
        events.extend([
            start,
            turn(session, "1", "user", json!([{"type": "text", "text": text}])),
            reply,
            turn(session, "3", "tool", json!([{"type": "tool_result", "id": "c", "text": text}])),
            turn(session, "4", "system", json!([{"type": "text", "text": text}])),
        ]);
    }
    home_with(events.into_iter().chain([under("b", "a", json!({"tool_call_id": "c"}))]))
}
