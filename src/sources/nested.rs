//! Records that hold a whole list of messages.
//!
//! A turn points at its own message, so that reading it does not cost the whole record. That is
//! impossible where mending the record has moved its bytes; then its part says which message it is.

use serde_json::value::RawValue;

use super::Record;
use super::json::{Raw, parse};
use crate::model::Span;

/// The low bits of a part number the turns of one message.
const TURN_BITS: u32 = 10;

/// How many turns one message may have.
pub(super) const MAX_TURNS: u32 = 1 << TURN_BITS;

/// Each message of `list`, which lies in `record`, and the part of its first turn.
pub(super) fn messages<'a>(
    record: Record<'a>,
    list: Raw<'a>,
) -> impl Iterator<Item = (Record<'a>, u32)> {
    parse::<Vec<&RawValue>>(list).into_iter().zip(1_u32..).map(move |(message, number)| {
        let text = message.get();
        if record.text.len() as u64 != record.span.len {
            return (Record { text, ..record }, number << TURN_BITS);
        }
        let start = text.as_ptr().addr() - record.text.as_ptr().addr();
        let span = Span { offset: record.span.offset + start as u64, len: text.len() as u64 };
        (Record { text, span, ..record }, 0)
    })
}

/// The message that a turn's `record` and `part` mean, and which of its turns.
pub(super) fn message<'a>(
    record: &'a str,
    part: u32,
    list: impl FnOnce() -> Raw<'a>,
) -> (&'a str, u32) {
    let text = match (part >> TURN_BITS).checked_sub(1) {
        Some(index) => {
            parse::<Vec<&RawValue>>(list()).get(index as usize).map_or("", |message| message.get())
        }
        None => record,
    };
    (text, part % MAX_TURNS)
}
