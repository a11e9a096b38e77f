//! The tables that several folds share, and their rows. The others lie with their one fold.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::Sum;

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::numbers::Number;
use crate::model::{
    Bill, BlobId, CaptureProgress, FileSeen, FileStamp, Generation, GenerationId, Offset, PathKey,
    Problem, SessionId, Skip, Time,
};
use crate::projection::Table;

pub(super) const TOTALS: Table<(), Totals> = Number::Totals.table();

/// Roots and orphans, by start.
pub(super) const TOP_LEVEL: Table<(Time, SessionId), Listing> = Number::TopLevel.table();
/// Every session, by start.
pub(super) const EVERY_SESSION: Table<(Time, SessionId), Listing> = Number::EverySession.table();
/// The reverse index: parent, then each child by its start.
pub(super) const CHILDREN: Table<(SessionId, Time, SessionId), ()> = Number::Children.table();
/// A parent's rows of `CHILDREN` in one, while they are few: a lookup costs a third of a scan.
pub(super) const FEW_CHILDREN: Table<SessionId, Vec<SessionId>> = Number::FewChildren.table();
/// An absent parent, then each child that waits for it.
pub(super) const ORPHANS: Table<(SessionId, SessionId), ()> = Number::Orphans.table();
/// What follows the last `:` of an id, then the id.
pub(super) const LAST_PARTS: Table<(String, SessionId), ()> = Number::LastParts.table();
/// Sessions whose lineage contradicts itself, and how.
pub(super) const CONFLICTS: Table<SessionId, String> = Number::Conflicts.table();
/// Every id that some session declares as its parent or origin. It needs no settling.
pub(super) const PARENTS_AND_ORIGINS: Table<SessionId, ()> = Number::ParentsAndOrigins.table();

pub(super) const PROJECTS: Table<String, ProjectRow> = Number::Projects.table();
/// A project, then each of its sessions by its end.
pub(super) const PROJECT_ACTIVITY: Table<(String, Time, SessionId), ()> =
    Number::ProjectActivity.table();

/// Pages of a session's turns, in the order shown: their keys, and their slots.
pub(super) const TURN_KEYS: Table<(SessionId, u32), ByteBuf> = Number::TurnKeys.table();
pub(super) const TURN_SLOTS: Table<(SessionId, u32), ByteBuf> = Number::TurnSlots.table();

pub(super) const GENERATIONS: Table<GenerationId, GenerationRow> = Number::Generations.table();
/// A generation's bytes, by the offset at which each extent ends.
pub(super) const EXTENTS: Table<(GenerationId, u64), Extent> = Number::Extents.table();
pub(super) const BLOBS: Table<BlobId, DataPlace> = Number::Blobs.table();
/// The cursors: a hash of machine and path, and what was last seen there.
pub(super) const CURSORS: Table<PathKey, FileCursor> = Number::Cursors.table();
/// The files that are left out, and the databases that have been read to their end.
pub(super) const SKIPS: Table<PathKey, Skip> = Number::Skips.table();
/// A family, then each generation of its subagents' files. Some of those never become sessions.
pub(super) const FAMILY_FILES: Table<(SessionId, GenerationId), ()> = Number::FamilyFiles.table();
/// For each source, the oldest version of its adapter that has read anything.
pub(super) const ADAPTER_VERSIONS: Table<String, u32> = Number::AdapterVersions.table();
/// A generation, then each machine and path that it was seen at.
pub(super) const FILES_SEEN: Table<(GenerationId, PathKey), FileSeen> = Number::FilesSeen.table();
/// A session, then each generation of its files.
pub(super) const SESSION_FILES: Table<(SessionId, GenerationId), ()> = Number::SessionFiles.table();
pub(super) const PROBLEMS: Table<(GenerationId, u64), Problem> = Number::Problems.table();
/// Generations that end inside a record.
pub(super) const UNFINISHED: Table<GenerationId, ()> = Number::Unfinished.table();
/// A generation, then each session that has a part of its conversation there.
pub(super) const GENERATION_SESSIONS: Table<(GenerationId, SessionId), ()> =
    Number::GenerationSessions.table();
pub(super) const GENERATION_MACHINES: Table<GenerationId, BTreeSet<String>> =
    Number::GenerationMachines.table();

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Totals {
    /// Appended sessions are under `None`.
    pub by_source: BTreeMap<Option<String>, Counts>,
    pub top_level: u64,
    pub orphans: u64,
    pub events: u64,
    pub generations: u64,
    pub evidence_bytes: u64,
    pub problems: u64,
    /// The rows of `UNFINISHED`. It is signed, because what a fold adds to it may be negative.
    pub unfinished: i64,
    /// The rows of `CONFLICTS`.
    pub conflicts: u64,
    pub bill: Bill,
}

impl Totals {
    /// Adds the counts that a fold raises. The others are kept as sessions are listed.
    pub(super) fn absorb(&mut self, added: &Self) {
        self.events += added.events;
        self.generations += added.generations;
        self.evidence_bytes += added.evidence_bytes;
        self.problems += added.problems;
        self.unfinished += added.unfinished;
    }
}

/// How much a part of the store holds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Counts {
    /// Sessions of every kind.
    pub sessions: u64,
    /// The sessions that are subagents.
    pub subagents: u64,
    /// The turns of all those sessions.
    pub turns: u64,
}

impl<'a> Sum<&'a Counts> for Counts {
    fn sum<I: Iterator<Item = &'a Counts>>(parts: I) -> Self {
        parts.fold(Self::default(), |sum, part| Self {
            sessions: sum.sessions + part.sessions,
            subagents: sum.subagents + part.subagents,
            turns: sum.turns + part.turns,
        })
    }
}

/// What listings filter by, so that they need not load the sessions that they pass over.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Listing {
    pub source: Option<String>,
    /// The root's project.
    pub project: Option<String>,
    pub machines: BTreeSet<String>,
    pub started: Time,
    pub ended: Time,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct ProjectRow {
    pub counts: Counts,
    pub bill: Bill,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct GenerationRow {
    pub generation: Generation,
    pub progress: CaptureProgress,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct FileCursor {
    pub generation: GenerationId,
    pub stamp: FileStamp,
    pub len: u64,
    /// False if the file has grown since all of its bytes were last compared.
    pub is_verified: bool,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(super) struct Extent {
    pub start: u64,
    pub bytes: ExtentBytes,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(super) enum ExtentBytes {
    At(DataPlace),
    /// At this offset in an earlier generation.
    Copied(GenerationId, u64),
}

/// A byte of a frame's data.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct DataPlace {
    pub frame: Offset,
    pub start: u64,
}
