//! The room that the format leaves for later releases: new kinds of fact, entry and turn field.
//!
//! Each is stored with its kind and its length, so a release that does not know the kind can still
//! read what follows it, and can copy it.

#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

use super::{GenerationId, SessionId};

/// Something that a later release stored, of a kind that this one does not know.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Tagged {
    kind: u32,
    #[serde(with = "serde_bytes")]
    bytes: Vec<u8>,
}

impl Tagged {
    #[cfg(test)]
    pub(crate) fn new(kind: u32, bytes: &[u8]) -> Self {
        Self { kind, bytes: bytes.into() }
    }

    /// The number of its kind.
    pub fn kind(&self) -> u32 {
        self.kind
    }
}

/// An entry of a kind that this release does not know.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct UnknownEntry {
    pub owner: Owner,
    pub content: Tagged,
}

/// What an [`UnknownEntry`] belongs to, and is removed with.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Owner {
    /// It is never removed.
    Store,
    /// It was worked out from that generation's bytes, as imported events are.
    Generation(GenerationId),
    Session(SessionId),
}

impl UnknownEntry {
    pub fn generation(&self) -> Option<GenerationId> {
        match self.owner {
            Owner::Generation(id) => Some(id),
            Owner::Store | Owner::Session(_) => None,
        }
    }

    pub fn session(&self) -> Option<&SessionId> {
        match &self.owner {
            Owner::Session(id) => Some(id),
            Owner::Store | Owner::Generation(_) => None,
        }
    }
}
