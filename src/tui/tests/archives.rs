//! Stores for the tests, as a runtime would append them.

use kinlog::{Block, Event, Role, SessionId, SessionStarted, Store, Time, Turn};

pub fn id(text: &str) -> SessionId {
    text.parse().unwrap()
}

pub fn minute(number: u64) -> Time {
    Time::from_microseconds(1_780_000_000_000_000 + number as i64 * 60_000_000).unwrap()
}

/// A session whose title is its id.
pub fn start(name: &str, at: u64) -> Event {
    Event::new(&id(name), SessionStarted::at(minute(at)).titled(name))
}

pub fn turn(session: &str, number: u64, role: Role, block: Block) -> Event {
    let turn = Turn::new(format!("t{number}").parse().unwrap(), role, minute(number), vec![block]);
    Event::new(&id(session), turn)
}

pub fn says(session: &str, number: u64, role: Role, text: impl Into<String>) -> Event {
    turn(session, number, role, Block::Text(text.into()))
}

/// A call in turn `number`, and its result in the next.
pub fn calls(session: &str, number: u64, command: &str, output: &str) -> [Event; 2] {
    let call = format!("c{number}").parse().ok();
    let input = serde_json::json!({"command": command}).to_string();
    let asked = Block::ToolCall { id: call.clone(), name: "Bash".into(), input };
    let answered = Block::ToolResult { call, text: output.into(), is_error: false };
    [turn(session, number, Role::Assistant, asked), turn(session, number + 1, Role::Tool, answered)]
}

/// Sessions from `s0.`, the oldest.
pub fn many_sessions(count: u64) -> impl FnOnce(&Store) {
    move |store| {
        store.append((0..count).map(|number| start(&format!("s{number}."), number * 2))).unwrap();
    }
}

/// One session, `long`: a prompt, and then `count` calls.
pub fn many_calls(count: u64) -> impl FnOnce(&Store) {
    move |store| {
        let call = |number| {
            calls("long", 1 + number * 2, &format!("run {number}."), &format!("out {number}."))
        };
        let first = [start("long", 0), says("long", 0, Role::User, "Begin.")];
        store.append(first.into_iter().chain((0..count).flat_map(call))).unwrap();
    }
}
