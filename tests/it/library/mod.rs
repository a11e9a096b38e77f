//! The library as an agent runtime uses it.

#[cfg(feature = "cli")]
mod command_line;
mod concurrency;
mod families;
mod model;
mod operations;
mod refusals;
mod shapes;
mod shared_ids;
mod views;

use kinlog::{
    Error, Event, Origin, OriginKind, Refusal, Role, SessionStarted, Store, SubagentParent, Time,
    Turn, Usage,
};

use crate::support::id;

fn second(seconds: i64) -> Time {
    Time::from_microseconds((1_800_000_000 + seconds) * 1_000_000).unwrap()
}

fn start(session: &str) -> Event {
    Event::new(&id(session), SessionStarted::at(second(0)))
}

fn under(child: &str, parent: &str) -> Event {
    Event::new(&id(child), SubagentParent::new(id(parent)))
}

fn branch(session: &str, from: &str) -> Event {
    Event::new(&id(session), Origin::new(OriginKind::Branch, id(from)))
}

/// A turn that costs one token of output.
fn say(session: &str, turn: &str, text: &str) -> Event {
    let turn = Turn::text(turn.parse().unwrap(), Role::Assistant, second(1), text);
    Event::new(&id(session), turn.costing("m", Usage { output_tokens: 1, ..Usage::default() }))
}

#[track_caller]
fn refusal<T: std::fmt::Debug>(outcome: kinlog::Result<T>) -> Refusal {
    match outcome {
        Err(Error::Refused(refusal)) => refusal,
        other => panic!("it was not refused: {other:?}"),
    }
}

fn logged(store: &Store) -> Vec<Event> {
    let mut events = Vec::new();
    for frame in store.replay(None).unwrap() {
        events.extend(
            frame.unwrap().events().map(|event| Event::new(event.session, event.fact.clone())),
        );
    }
    events
}

#[track_caller]
fn assert_sound(store: &Store) {
    assert_eq!(store.audit().unwrap().violations, []);
}
