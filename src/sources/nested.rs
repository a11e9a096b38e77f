//! Records that hold a whole list of messages.
//!
//! A turn points at its own message, so that reading it does not cost the whole record. That is
//! impossible where repairing the record's text has moved its bytes. Then the turn points at the whole
//! record, and its `part` says which message it is.

use serde_json::value::RawValue;

use super::json::{Raw, parse};
use super::{Record, SessionWriter};
use crate::model::{ImportedTurn, Role, Span, TurnId};

/// How many turns one message may have.
pub(super) const MAX_TURNS: u32 = 1 << 10;

/// The two numbers that are stored as a turn's `part`.
struct Part {
    /// Which message of the list, from 1. It is 0 if the turn points at the message itself.
    message: u32,
    /// Which of the message's turns, from 0.
    turn: u32,
}

impl Part {
    fn pack(self) -> u32 {
        self.message.wrapping_mul(MAX_TURNS) + self.turn
    }

    fn unpack(part: u32) -> Self {
        Self { message: part / MAX_TURNS, turn: part % MAX_TURNS }
    }
}

/// A message, and what its turns point at.
pub(super) struct Item<'a> {
    pub text: &'a str,
    span: Span,
    number: u32,
}

impl<'a> Item<'a> {
    /// A message that is a record of its own.
    pub fn whole(record: Record<'a>) -> Self {
        Self { text: record.text, span: record.span, number: 0 }
    }

    /// The message's turn number `turn`, which is less than [`MAX_TURNS`].
    pub fn turn(&self, turn: u32, id: TurnId, role: Role, session: &SessionWriter) -> ImportedTurn {
        let part = Part { message: self.number, turn }.pack();
        ImportedTurn { record: self.span, part, ..session.turn(id, role) }
    }
}

/// The messages of `list`, which lies in `record`.
pub(super) fn items<'a>(record: Record<'a>, list: Raw<'a>) -> impl Iterator<Item = Item<'a>> {
    let is_moved = record.text.len() as u64 != record.span.len;
    parse::<Vec<&RawValue>>(list).into_iter().zip(1..).map(move |(message, number)| {
        let text = message.get();
        if is_moved {
            return Item { text, span: record.span, number };
        }
        let start = text.as_ptr().addr() - record.text.as_ptr().addr();
        let span = Span { offset: record.span.offset + start as u64, len: text.len() as u64 };
        Item { text, span, number: 0 }
    })
}

/// The message that a turn's `record` and `part` mean, and which of its turns.
pub(super) fn find<'a>(record: &'a str, part: u32, list: impl Fn() -> Raw<'a>) -> (&'a str, u32) {
    let Part { message, turn } = Part::unpack(part);
    if message == 0 {
        return (record, turn);
    }
    let messages: Vec<&RawValue> = parse(list());
    (messages.get(message as usize - 1).map_or("", |message| message.get()), turn)
}
