//! Reading an agent's files: what the rest of kinlog asks of an adapter.

use super::{Discovery, Output, ReadResult, Record};
use crate::model::{Block, Cue, SessionId};

pub(crate) trait Source: Discovery {
    fn name(&self) -> &'static str;

    /// Raise it whenever the same bytes would give other events, or the parser's state changes shape.
    fn version(&self) -> u32;

    /// How to read a stream that `recognise` named, carrying on from a parser's saved `state`.
    fn reading(&self, stream: &str, state: Option<&[u8]>) -> ReadMode;

    /// The content of a turn that a parser found in `record`.
    fn content(&self, record: &str, part: u32) -> Content;

    /// For an agent that files subagents of any depth under one top-level session: that session.
    /// `None` if the id is not that of such a subagent.
    fn family(&self, _session: &SessionId) -> Option<SessionId> {
        None
    }

    /// For a side file that is filed under a top-level session, though any of its subagents may have
    /// made it: the cue by which the maker's transcript refers to it.
    fn side_file_cue(&self, _stream: &str) -> Option<Cue> {
        None
    }

    /// The words of the agent's command that continues a session, before the agent's own id for it.
    fn resume_words(&self) -> Option<&'static [&'static str]> {
        None
    }

    /// The whole command that continues a top-level session, if the agent has one.
    fn resume_command(&self, session: &SessionId) -> Option<Vec<String>> {
        let native = session.strip_prefix(&format!("{}:", self.name())).unwrap_or(session);
        Some(self.resume_words()?.iter().chain([&native]).map(|word| word.to_string()).collect())
    }
}

pub(crate) enum ReadMode {
    /// A JSON record on each line.
    Lines(Box<dyn Parser>),
    /// One JSON record, of any number of lines.
    Document(Box<dyn Parser>),
    /// Archived for its session, and not parsed.
    Opaque(Option<SessionId>),
}

impl ReadMode {
    /// The same parser, for a file that is one record.
    pub(super) fn into_document(self) -> Self {
        match self {
            Self::Lines(parser) => Self::Document(parser),
            other => other,
        }
    }
}

/// Turns a file's records into events. Adapters get one by implementing [`Format`](super::Format).
pub(crate) trait Parser {
    /// If the record is not JSON, this fails before it changes anything, and may be called again
    /// with each whole record that is found inside it.
    fn read(&mut self, record: Record, out: &mut Output) -> ReadResult;

    /// The session whose file this is, once known.
    fn owner(&self) -> Option<SessionId>;

    /// What it remembers. The log holds a copy with each stretch of the file, so it has to stay small.
    fn state(&self) -> Vec<u8>;
}

#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Content {
    pub blocks: Vec<Block>,
    pub model: Option<String>,
}

impl Content {
    /// Content that names no model.
    pub(super) fn of(blocks: impl IntoIterator<Item = Block>) -> Self {
        Self { blocks: blocks.into_iter().collect(), model: None }
    }
}
