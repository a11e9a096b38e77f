//! The questions that every surface asks.

mod conversation;
mod requests;
mod snapshot;

use kinlog::{
    Block, Event, Role, Session, SessionStarted, SpawnedBy, Store, SubagentParent, Time, Turn,
};

use crate::support::id;

fn minute(number: u64) -> Time {
    Time::from_microseconds(1_780_000_000_000_000 + number as i64 * 60_000_000).unwrap()
}

fn says(text: &str) -> Block {
    Block::Text(text.into())
}

fn call(call: &str, tool: &str) -> Block {
    Block::ToolCall { id: call.parse().ok(), name: tool.into(), input: "{}".into() }
}

fn result(call: &str, text: &str) -> Block {
    Block::ToolResult { call: call.parse().ok(), text: text.into(), is_error: text == "failed" }
}

/// Appends a turn for each block: turn `n` has the id `tn`, and comes `2n` minutes after the start.
fn append(store: &Store, name: &str, blocks: impl IntoIterator<Item = Block>) -> Session {
    let session = id(name);
    store.start_session(&session, SessionStarted::at(minute(0))).unwrap();
    let first = store.session(&session).unwrap().turn_count;
    let event = |(number, block): (u64, Block)| {
        let role = match &block {
            Block::ToolResult { .. } => Role::Tool,
            Block::Text(text) if text.ends_with('?') || text.starts_with('/') => Role::User,
            _ => Role::Assistant,
        };
        let name = format!("t{number}").parse().unwrap();
        Event::new(&session, Turn::new(name, role, minute(2 * number), vec![block]))
    };
    store.append((first..).zip(blocks).map(event)).unwrap();
    store.session(&session).unwrap()
}

/// A subagent of `a`. An empty `call` or `turn` is not stated.
fn spawn(store: &Store, name: &str, at: u64, call: &str, turn: &str) -> Session {
    let by =
        SpawnedBy { tool_call_id: call.parse().ok(), turn_id: turn.parse().ok(), run_id: None };
    let parent = SubagentParent { spawned_by: Some(by), ..SubagentParent::new(id("a")) };
    store.spawn(&id(name), SessionStarted::at(minute(at)), parent).unwrap();
    store.session(&id(name)).unwrap()
}
