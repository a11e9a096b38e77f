//! One adapter for each agent. An adapter knows its agent's files, and neither the store nor the disk.

mod blocks;
mod ccvault;
mod claude;
mod codex;
mod conversation;
mod copilot;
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

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) use json::mend;
pub(crate) use output::{Output, Record, Unreadable};

use crate::model::{Block, Cue, SessionId, codec};

/// In the order in which they are asked about a file: the more particular its paths, the earlier.
pub(crate) const SOURCES: &[&dyn Source] = &[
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
pub(crate) fn is_secondhand(source: &str) -> bool {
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

/// What decides where agents keep their files. The caller supplies it; the library reads none of it
/// from the process.
#[derive(Debug, Clone, Default)]
pub struct Environment {
    /// The user's home folder.
    pub home: PathBuf,
    /// The environment variables.
    pub variables: BTreeMap<OsString, OsString>,
}

impl Environment {
    /// Every folder in which a known agent would keep its sessions, whether it exists or not.
    pub fn default_roots(&self) -> Vec<PathBuf> {
        SOURCES.iter().flat_map(|source| source.default_roots(self)).collect()
    }

    /// The folder that a variable names, unless it is unset or empty.
    fn folder(&self, variable: &str) -> Option<PathBuf> {
        let value = self.variables.get(&OsString::from(variable))?;
        (!value.is_empty()).then(|| value.into())
    }

    /// The folder that a variable names, or else the one at `usual` in the home folder.
    fn folder_or(&self, variable: &str, usual: &str) -> PathBuf {
        self.folder(variable).unwrap_or_else(|| self.home.join(usual))
    }
}

pub(crate) trait Source: Sync {
    fn name(&self) -> &'static str;

    /// Raise it whenever the same bytes would give other events, or the parser's state changes shape.
    fn version(&self) -> u32;

    fn default_roots(&self, environment: &Environment) -> Vec<PathBuf>;

    /// Whether the file at an absolute `path` is this agent's. `head` reads its first bytes, which is
    /// for the cases that the path leaves open.
    fn recognise(&self, path: &Path, head: &dyn Fn() -> Vec<u8>) -> Option<Recognised>;

    /// How to read a stream that `recognise` named, carrying on from a parser's saved `state`.
    fn reading(&self, stream: &str, state: Option<&[u8]>) -> Reading;

    /// The content of a turn that a parser found in `record`.
    fn content(&self, record: &str, part: u32) -> Content;

    /// For an agent that files subagents of any depth under one top-level session: that session.
    /// `None` if the id is not that of such a subagent.
    fn family(&self, _session: &SessionId) -> Option<SessionId> {
        None
    }

    /// For a side file that is filed under the top of a family, though any member may have made it:
    /// the cue by which that member's transcript refers to it.
    fn side_file_cue(&self, _stream: &str) -> Option<Cue> {
        None
    }

    /// The start of a home path that is the folder of one project, if the agent has such folders.
    fn project_folder<'a>(&self, _home_path: &'a str) -> Option<&'a str> {
        None
    }

    /// The agent's own command that continues a top-level session, if it has one.
    fn resume_command(&self, _session: &SessionId) -> Option<Vec<String>> {
        None
    }

    /// The SQLite file that the agent keeps sessions in, if it has one.
    #[cfg(feature = "sqlite")]
    fn database(&self) -> Option<&'static rows::Database> {
        None
    }

    /// If the file at `path` heads a session that is spread over many small JSON files, all of them in
    /// order, each with its kind. They become one stream of [`rows`]. `list` gives a folder's JSON files.
    fn gather(
        &self,
        _path: &Path,
        _list: &dyn Fn(&Path) -> Vec<PathBuf>,
    ) -> Option<Vec<(&'static str, PathBuf)>> {
        None
    }

    /// Whether a folder in the agent's home is too large to walk, and holds nothing to recognise.
    fn is_barren(&self, _folder: &Path) -> bool {
        false
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Recognised {
    /// The same wherever the file is moved or copied. It holds all that parsing needs of the path.
    /// Files of different sessions may share it, and are then told apart by their owners.
    pub stream: String,
    /// Where the file belongs below the agent's home, with `/` between its parts.
    pub home_path: String,
}

pub(crate) enum Reading {
    /// A JSON record on each line.
    Lines(Box<dyn Parser>),
    /// One JSON record, of any number of lines.
    Document(Box<dyn Parser>),
    /// Archived for its session, and not parsed.
    Opaque(Option<SessionId>),
}

impl Reading {
    /// The same parser, for a file that is one record.
    fn of_document(self) -> Self {
        match self {
            Self::Lines(parser) => Self::Document(parser),
            other => other,
        }
    }
}

/// A pure step from one state and record to the next state, events and problems.
pub(crate) trait Parser {
    /// If the record is not JSON, this fails before it changes anything, and may be called again
    /// with each whole record that is found inside it.
    fn read(&mut self, record: Record, out: &mut Output) -> Result<(), Unreadable>;

    /// The session whose file this is, once known.
    fn owner(&self) -> Option<SessionId>;

    /// What it remembers. The log holds a copy for each sync, so it has to stay small.
    fn state(&self) -> Vec<u8>;
}

#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Content {
    pub blocks: Vec<Block>,
    pub model: Option<String>,
}

/// Gives `look` the last few parts of a path, which are all that any layout depends on.
pub(crate) fn with_parts<T>(path: &Path, look: impl FnOnce(&[&str]) -> T) -> T {
    let mut parts: Vec<_> = path.iter().rev().take(6).map(|part| part.to_string_lossy()).collect();
    parts.reverse();
    look(&parts.iter().map(|part| &**part).collect::<Vec<_>>())
}

/// The first `count` parts of a home path that has more.
fn first_parts(home_path: &str, count: usize) -> Option<&str> {
    let (end, _) = home_path.match_indices('/').nth(count - 1)?;
    Some(&home_path[..end])
}

/// Whether the first line of a file holds each of `words`.
fn opens_with(head: &dyn Fn() -> Vec<u8>, words: &[&str]) -> bool {
    let head = head();
    let mut lines = head.split(|&byte| byte == b'\n').filter(|line| line.contains(&b'{'));
    let first = lines.next().unwrap_or_default();
    words.iter().all(|word| memchr::memmem::find(first, word.as_bytes()).is_some())
}

/// The command that continues `session`, which is given the agent's own id for it.
fn command(words: &[&str], source: &dyn Source, session: &SessionId) -> Option<Vec<String>> {
    let native = session.strip_prefix(&format!("{}:", source.name())).unwrap_or(session);
    Some(words.iter().chain([&native]).map(|word| word.to_string()).collect())
}

fn save_state(state: &impl Serialize) -> Vec<u8> {
    codec::encode(state).unwrap_or_default()
}

/// A state was saved by the same version of its parser and is under the log's checksums.
fn load_state<S: DeserializeOwned + Default>(state: Option<&[u8]>) -> S {
    state.and_then(|state| codec::decode(state).ok()).unwrap_or_default()
}
