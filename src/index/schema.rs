//! What a segment of the index holds. Any change here, to tokens or to passages needs a new
//! [`VERSION`].
//!
//! A document is one layer of one copy of a turn. It holds no text, only the place of its event.

use tantivy::schema::{FAST, Field, IndexRecordOption, Schema, TextFieldIndexing, TextOptions};

use crate::model::{SessionId, codec};

pub(super) const VERSION: u32 = 3;

/// Tokens, with their positions. Of a segment's documents with one text, only the first has them.
pub(super) const TEXT: Field = Field::from_field_id(0);
/// Whole values, each after the byte of its [`Tag`].
pub(super) const TAGS: Field = Field::from_field_id(1);

#[derive(Clone, Copy)]
pub(super) enum Tag {
    Tool = b't' as isize,
    File = b'f' as isize,
    /// The stream with the rest of a tool's output.
    Overflow = b'o' as isize,
    /// An id that had turns, and was not a session, when the segment was built. It may be one by now.
    Unstarted = b'u' as isize,
}

impl Tag {
    pub fn term(self, value: &str) -> Vec<u8> {
        [&[self as u8], value.as_bytes()].concat()
    }
}

/// The numbers that each document has.
#[derive(Clone, Copy)]
pub(super) enum Column {
    /// The same for all copies and layers of one turn.
    Turn,
    Session,
    /// A hash of the text.
    Text,
    /// The distance to the next document with the same text, or 0. Merges keep documents in order.
    NextCopy,
    Tokens,
    Time,
    Role,
    Kind,
    /// These three say where in the log the turn's event is.
    LogSegment,
    Byte,
    Index,
    /// For each call or result in the turn, a hash that joins the two.
    Calls,
    /// Beside each of `Calls`: the call's [`tool_key`], or for a result [`FAILED`] or 0.
    CallFacts,
}

pub(super) const FAILED: u64 = 1;

impl Column {
    pub const NAMES: [&str; 13] = [
        "turn",
        "session",
        "text_hash",
        "next_copy",
        "tokens",
        "time",
        "role",
        "kind",
        "segment",
        "byte",
        "index",
        "calls",
        "call_facts",
    ];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }
}

pub(super) fn schema() -> Schema {
    let indexed = |record| {
        let indexing = TextFieldIndexing::default().set_tokenizer("raw").set_fieldnorms(false);
        TextOptions::default().set_indexing_options(indexing.set_index_option(record))
    };
    let mut schema = Schema::builder();
    schema.add_text_field("text", indexed(IndexRecordOption::WithFreqsAndPositions));
    schema.add_text_field("tags", indexed(IndexRecordOption::Basic));
    for name in Column::NAMES {
        schema.add_u64_field(name, FAST);
    }
    schema.build()
}

/// Stands for a session in the index.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct SessionKey(pub(super) u64);

impl SessionKey {
    pub fn of(id: &SessionId) -> Self {
        Self(hash(id))
    }

    /// Stands for a turn or a call, whose id is unique only in its session.
    pub(super) fn scoped(self, id: &str) -> u64 {
        self.0.rotate_left(1) ^ hash(id)
    }
}

pub(super) fn tool_key(name: &str) -> u64 {
    hash(&name.to_lowercase()) >> 32 | (FAILED << 1)
}

pub(super) fn hash(text: &str) -> u64 {
    u64::from_le_bytes(codec::truncated(blake3::hash(text.as_bytes())))
}
