//! What `forget` leaves behind: enough to know a session again, and nothing of what it said.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::codec::digest;
use super::{SessionId, Time};

/// Stands for a session's id.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct SessionHash(pub [u8; 16]);

impl SessionHash {
    pub fn of(id: &str) -> Self {
        Self(digest(&[b"forgotten session", id.as_bytes()]))
    }
}

/// Names a tombstone, in every store that it travels to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TombstoneId(pub(crate) [u8; 8]);

impl fmt::Display for TombstoneId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:016x}", u64::from_be_bytes(self.0))
    }
}

/// Keeps a forgotten session and its descendants out of a store. It holds only hashes of their ids.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tombstone {
    /// Its name.
    pub id: TombstoneId,
    /// When the session was forgotten.
    pub at: Time,
    /// An undone tombstone stays in the log, so that a merge does not put it up again.
    pub(crate) is_lifted: bool,
    pub(crate) sessions: BTreeSet<SessionHash>,
}

impl Tombstone {
    pub(crate) fn new(session: &SessionId, at: Time) -> Self {
        let hash = SessionHash::of(session);
        let id = TombstoneId(digest(&[&hash.0, &at.microseconds().to_le_bytes()]));
        Self { id, at, is_lifted: false, sessions: [hash].into() }
    }

    /// How many sessions it knows, those that were kept out since it was put up included.
    pub fn session_count(&self) -> u64 {
        self.sessions.len() as u64
    }

    /// Takes in another copy of the same tombstone. Copies give the same result in any order.
    pub(crate) fn absorb(&mut self, copy: &Self) {
        self.is_lifted |= copy.is_lifted;
        self.sessions.extend(&copy.sessions);
    }
}

/// The two ids that the root of `<source>:<root>:agent-<id>` can have. Side files are owned by such
/// ids even when no transcript declares a parent for them.
pub(crate) fn filed_under(owner: &str) -> Option<[&str; 2]> {
    let (prefixed, _) = owner.split_once(":agent-")?;
    Some([prefixed.split_once(':')?.1, prefixed])
}
