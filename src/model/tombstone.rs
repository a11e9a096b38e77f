//! What `forget` leaves behind: enough to know a session again, and nothing of what it said.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::codec::digest;
use super::{CueKey, Time};

/// Stands for a session's id.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct SessionHash(pub [u8; 16]);

impl SessionHash {
    pub fn of(id: &str) -> Self {
        Self(digest(&[b"forgotten session", id.as_bytes()]))
    }
}

/// A hash by which a sync recognises something that it must keep out of the store.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) enum Trace {
    Session(SessionHash),
    /// A call that dispatched a subagent, or a result that was saved in a side file.
    Cue(CueKey),
    /// Where a file lies that names no session.
    File([u8; 12]),
    /// The folder in which an agent keeps one project's files.
    Folder([u8; 12]),
}

impl Trace {
    pub fn session(id: &str) -> Self {
        Self::Session(SessionHash::of(id))
    }

    pub fn file(source: &str, home_path: &str) -> Self {
        Self::File(digest(&[source.as_bytes(), home_path.as_bytes()]))
    }

    pub fn folder(source: &str, folder: &str) -> Self {
        Self::Folder(digest(&[source.as_bytes(), folder.as_bytes()]))
    }
}

/// Why something is kept out of the store.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) enum Reason {
    Forgotten(TombstoneId),
    /// By the glob that has this hash.
    Excluded([u8; 8]),
}

/// Names a tombstone, in every store that it travels to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TombstoneId(pub(crate) [u8; 8]);

impl fmt::Display for TombstoneId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:016x}", u64::from_be_bytes(self.0))
    }
}

/// Keeps a forgotten session and its descendants out of a store. It holds only hashes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tombstone {
    /// Its name.
    pub id: TombstoneId,
    /// When the session was forgotten.
    pub at: Time,
    /// An undone tombstone stays in the log, so that a merge does not put it up again.
    pub(crate) is_lifted: bool,
    pub(crate) sessions: BTreeSet<SessionHash>,
    /// Whatever else it recognises. Format 1 has no such field, so this is stored beside the rest.
    #[serde(skip)]
    pub(crate) traces: BTreeSet<Trace>,
}

impl Tombstone {
    pub(crate) fn new(first: Trace, at: Time) -> Self {
        let hash: &[u8] = match &first {
            Trace::Session(SessionHash(hash)) => hash,
            Trace::Cue(CueKey(hash)) | Trace::File(hash) | Trace::Folder(hash) => hash,
        };
        let id = TombstoneId(digest(&[hash, &at.microseconds().to_le_bytes()]));
        let mut tombstone =
            Self { id, at, is_lifted: false, sessions: BTreeSet::new(), traces: BTreeSet::new() };
        tombstone.insert(first);
        tombstone
    }

    /// A copy that knows nothing, to carry only what has been learnt since.
    pub(crate) fn blank(&self) -> Self {
        Self { sessions: BTreeSet::new(), traces: BTreeSet::new(), ..*self }
    }

    pub(crate) fn insert(&mut self, trace: Trace) {
        match trace {
            Trace::Session(hash) => self.sessions.insert(hash),
            other => self.traces.insert(other),
        };
    }

    /// All that it keeps out.
    pub(crate) fn all_traces(&self) -> impl Iterator<Item = Trace> {
        self.sessions.iter().map(|&hash| Trace::Session(hash)).chain(self.traces.iter().copied())
    }

    /// How many sessions it knows, those that were kept out since it was put up included.
    pub fn session_count(&self) -> u64 {
        self.sessions.len() as u64
    }

    /// Takes in another copy of the same tombstone. Copies give the same result in any order.
    pub(crate) fn absorb(&mut self, copy: &Self) {
        self.is_lifted |= copy.is_lifted;
        self.sessions.extend(&copy.sessions);
        self.traces.extend(&copy.traces);
    }
}
