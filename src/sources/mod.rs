//! One adapter for each agent. An adapter knows its agent's files, and neither the store nor the disk.

mod blocks;
mod ccvault;
mod claude;
mod codex;
mod copilot;
mod discovery;
mod format;
mod gemini;
mod hex;
mod jeff;
mod json;
mod keys;
mod maka;
mod nanoclaw;
mod nested;
mod opencode;
mod output;
mod pi;
pub(crate) mod rows;
mod session;
mod source;
#[cfg(test)]
pub(crate) mod upgradable;

pub use discovery::Environment;
use discovery::{Discovery, first_line_has, first_parts, has_all};
pub(crate) use discovery::{FileName, with_parts};
use format::Format;
pub(crate) use json::repair_json;
use output::ReadResult;
pub(crate) use output::{Output, Record, Unreadable};
use session::{SessionState, SessionWriter};
pub(crate) use source::{Content, Parser, ReadMode, Source};

use crate::model::SessionId;

/// In the order in which they are asked about a file: the more particular its paths, the earlier.
pub(crate) const SOURCES: &[&dyn Source] = &[
    #[cfg(test)]
    &upgradable::Upgradable,
    &ccvault::Ccvault,
    &opencode::OpenCode,
    &maka::Maka,
    &codex::Codex,
    &gemini::Gemini,
    &copilot::Copilot,
    &jeff::Jeff,
    &hex::Hex,
    &pi::Pi,
    &nanoclaw::Nanoclaw,
    &claude::ClaudeCode,
];

pub(crate) fn source_named(name: &str) -> Option<&'static dyn Source> {
    SOURCES.iter().copied().find(|source| source.name() == name)
}

/// Whether a source is another program's archive, whose copies give way to the agents' own files.
pub(crate) fn is_imported_archive(source: &str) -> bool {
    source == ccvault::Ccvault.name()
}

/// The top-level session among whose files an agent keeps those of `session`, if its id says so.
pub(crate) fn family_of(session: &SessionId) -> Option<SessionId> {
    SOURCES.iter().find_map(|source| source.family(session))
}

/// The names of the agents whose files a sync can read.
pub fn source_names() -> impl Iterator<Item = &'static str> {
    SOURCES.iter().map(|source| source.name())
}
