//! The order of a session's turns, and which copy of each is shown.
//!
//! Each copy has a rank, which follows from its own file alone, and a turn stands at the lowest rank
//! of its copies. So one file's turns keep their order, those of several files are joined by time,
//! and neither depends on when the files arrived.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use super::pages::Slot;
use crate::error::Result;
use crate::model::{GenerationId, ImportedTurn};
use crate::projection::Tables;
use crate::projection::catalog::files;
use crate::sources::is_imported_archive;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Rank {
    /// In the agent's own file.
    Transcript(FilePosition),
    /// In another program's archive.
    Secondhand(FilePosition),
    /// After so many other appended turns. These come last, so that an append moves no turn.
    Appended(u32),
}

/// How far a file has come at a turn. It rises with each turn, even where the file's times go back.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct FilePosition {
    /// The latest time so far.
    millisecond: Option<i64>,
    /// Where the last record so far starts.
    offset: u64,
    /// How many earlier turns have the same time and offset.
    ties: u32,
}

impl FilePosition {
    fn followed_by(self, turn: &ImportedTurn) -> Self {
        let millisecond = self.millisecond.max(turn.at.map(|at| at.microseconds() / 1000));
        let offset = self.offset.max(turn.record.offset);
        let is_tied = (millisecond, offset) == (self.millisecond, self.offset);
        Self { millisecond, offset, ties: if is_tied { self.ties + 1 } else { 0 } }
    }
}

impl Rank {
    /// The rank before a generation's first turn.
    pub fn start_of(tables: &Tables, generation: GenerationId) -> Result<Self> {
        let start = FilePosition::default();
        if is_imported_archive(&files::generation(tables, generation)?.generation.source) {
            Ok(Self::Secondhand(start))
        } else {
            Ok(Self::Transcript(start))
        }
    }

    /// The rank of `turn`, which is the next in the same file.
    pub fn followed_by(self, turn: &ImportedTurn) -> Self {
        match self {
            Self::Transcript(position) => Self::Transcript(position.followed_by(turn)),
            Self::Secondhand(position) => Self::Secondhand(position.followed_by(turn)),
            Self::Appended(earlier) => Self::Appended(earlier + 1),
        }
    }

    pub fn is_appended(self) -> bool {
        matches!(self, Self::Appended(_))
    }

    /// The rank of a turn that has copies at both. An appended turn stays with the others of its
    /// runtime, even if a transcript has it too.
    pub fn joined(self, other: Self) -> Self {
        if self.is_appended() == other.is_appended() { self.min(other) } else { self.max(other) }
    }
}

/// The greater copy is shown: a runtime's before the agent's file before another program's archive,
/// and then the higher revision. Of equal ones it is the first in the [longest](length) generation.
pub(super) fn compare_copies(one: &Slot, other: &Slot) -> Ordering {
    let worth = |copy: &Slot| match copy.rank {
        Rank::Secondhand(_) => (0, copy.revision),
        Rank::Transcript(_) => (1, copy.revision),
        Rank::Appended(_) => (2, copy.revision),
    };
    worth(one).cmp(&worth(other))
}

/// A generation's length, and its digest to settle ties. It only rises.
pub(super) type Length = (u64, [u8; 12]);

pub(super) fn length(tables: &Tables, generation: GenerationId) -> Result<Length> {
    let captured = files::generation(tables, generation)?.progress.captured;
    Ok((captured.len, captured.digest))
}
