//! Finding turns: by their words, by filters, in the right order, and whatever befalls the index.

#[cfg(feature = "cli")]
mod command;
mod filters;
mod imported;
mod ranking;
mod upkeep;
mod words;

use jiff::tz::TimeZone;
use kinlog::search::Found;
use kinlog::{Block, Event, Page, Query, Role, SearchOptions, SessionStarted, Store, Time, Turn};

use crate::support::{Scratch, id};

pub fn query(text: &str) -> Query {
    Query::parse(text, &TimeZone::UTC).unwrap()
}

pub fn find(store: &Store, query: &Query) -> Found {
    store.search(query, &SearchOptions::new(Page::ALL)).unwrap()
}

/// The ids of the turns that are found, the best first.
fn ranked(store: &Store, text: &str) -> Vec<String> {
    find(store, &query(text)).hits.items.iter().map(|hit| hit.turn.to_string()).collect()
}

/// The same in order of id, with a space between them.
fn turns(store: &Store, text: &str) -> String {
    let mut turns = ranked(store, text);
    turns.sort();
    turns.join(" ")
}

/// Each hit's snippet, with its highlights in brackets.
fn marked(found: &Found) -> Vec<String> {
    let mark = |(piece, is_match): (&str, bool)| {
        if is_match { format!("[{piece}]") } else { piece.into() }
    };
    found.hits.items.iter().map(|hit| hit.snippet.pieces().map(mark).collect()).collect()
}

/// Noon on a day of January 2026.
fn day(day: u8) -> Time {
    format!("2026-01-{day:02}T12:00:00Z").parse().unwrap()
}

fn turn(name: &str, role: Role, blocks: Vec<Block>) -> Turn {
    let mut turn = said(name, role, "");
    turn.blocks = blocks;
    turn
}

fn on_day(number: u8, mut turn: Turn) -> Turn {
    turn.at = day(number);
    turn
}

fn said(name: &str, role: Role, text: &str) -> Turn {
    Turn::text(name.parse().unwrap(), role, day(1), text)
}

fn call(call: &str, tool: &str, input: serde_json::Value) -> Block {
    Block::ToolCall { id: call.parse().ok(), name: tool.into(), input: input.to_string() }
}

fn result(call: &str, text: &str, is_error: bool) -> Block {
    Block::ToolResult { call: call.parse().ok(), text: text.into(), is_error }
}

/// Adds turns to a session in the project of the same name, which is started if need be.
fn add(store: &Store, session: &str, turns: impl IntoIterator<Item = Turn>) {
    let start = SessionStarted::at(day(1)).in_project(format!("/home/dev/{session}"));
    let turns = turns.into_iter().map(|turn| Event::new(&id(session), turn));
    store.append([Event::new(&id(session), start)].into_iter().chain(turns)).unwrap();
}

/// A store with one prompt for each text. Their ids count from 0.
fn holding(texts: &[impl AsRef<str>]) -> Scratch {
    let scratch = Scratch::new();
    let prompts = texts.iter().enumerate();
    add(
        &scratch.store,
        "a",
        prompts.map(|(number, text)| said(&number.to_string(), Role::User, text.as_ref())),
    );
    scratch
}
