//! The catalog's tables. Any change here needs a new `Catalog::VERSION`.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::Sum;

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::SessionRow;
use super::dispatch::CueRow;
use super::responses::{ResponseKey, ResponseRow};
use crate::model::{
    Bill, BlobId, CueKey, FileStamp, Generation, GenerationId, Offset, PathKey, Problem, Progress,
    SessionId, Sighting, Skip, Time,
};
use crate::projection::Table;

pub(crate) const TOTALS: Table<(), Totals> = Table::new(0);

/// Also holds what is known of ids that are not sessions yet.
pub(crate) const SESSIONS: Table<SessionId, SessionRow> = Table::new(1);
/// Roots and orphans, by start.
pub(crate) const TOP_LEVEL: Table<(Time, SessionId), Listing> = Table::new(2);
/// Every session, by start.
pub(crate) const EVERY_SESSION: Table<(Time, SessionId), Listing> = Table::new(3);
/// The reverse index: parent, then each child by its start.
pub(crate) const CHILDREN: Table<(SessionId, Time, SessionId), ()> = Table::new(4);
/// A parent's rows of `CHILDREN` in one, while they are few: a lookup costs a third of a scan.
pub(crate) const FEW_CHILDREN: Table<SessionId, Vec<SessionId>> = Table::new(29);
/// An absent parent, then each child that waits for it.
pub(crate) const ORPHANS: Table<(SessionId, SessionId), ()> = Table::new(5);
/// What follows the last `:` of an id, then the id.
pub(crate) const LAST_PARTS: Table<(String, SessionId), ()> = Table::new(6);
/// Sessions whose lineage contradicts itself, and how.
pub(crate) const CONFLICTS: Table<SessionId, String> = Table::new(7);
/// Every id that some session declares as its parent or origin. It needs no settling.
pub(crate) const FOREBEARS: Table<SessionId, ()> = Table::new(8);

pub(crate) const PROJECTS: Table<String, ProjectRow> = Table::new(9);
/// A project, then each of its sessions by its end.
pub(crate) const PROJECT_ACTIVITY: Table<(String, Time, SessionId), ()> = Table::new(10);

/// Pages of a session's turns, in the order shown: their keys, and their slots.
pub(super) const TURN_KEYS: Table<(SessionId, u32), ByteBuf> = Table::new(11);
pub(super) const TURN_SLOTS: Table<(SessionId, u32), ByteBuf> = Table::new(12);

pub(crate) const RESPONSES: Table<ResponseKey, ResponseRow> = Table::new(13);
/// An absent session, then each response that it is said to have requested.
pub(super) const AWAITED: Table<(SessionId, ResponseKey), ()> = Table::new(14);
// Numbers 15, 16 and 40 to 42 are the tables of usage, in `ledger` and `responses`.
// Numbers 50 to 56 are in `turns`, `charges` and `problems`.

pub(super) const CUES: Table<CueKey, CueRow> = Table::new(17);
/// A cue, then each child whose dispatching call depends on it, or once did. No answer comes from
/// it, and it is the one table that differs with how often the catalog was settled.
pub(crate) const SEEKERS: Table<(CueKey, SessionId), ()> = Table::new(18);

pub(crate) const GENERATIONS: Table<GenerationId, GenerationRow> = Table::new(19);
/// A generation's bytes, by the offset at which each extent ends.
pub(super) const EXTENTS: Table<(GenerationId, u64), Extent> = Table::new(20);
pub(crate) const BLOBS: Table<BlobId, DataPlace> = Table::new(21);
/// The cursors: a hash of machine and path, and what was last seen there.
pub(crate) const CURSORS: Table<PathKey, Cursor> = Table::new(22);
/// The files that are left out, and the databases that have been read to their end.
pub(crate) const SKIPS: Table<PathKey, Skip> = Table::new(30);
/// A family, then each generation of its subagents' files. Some of those never become sessions.
pub(crate) const FAMILY_FILES: Table<(SessionId, GenerationId), ()> = Table::new(31);
/// For each source, the oldest version of its adapter that has read anything.
pub(crate) const ADAPTER_VERSIONS: Table<String, u32> = Table::new(32);
/// A generation, then each machine and path that it was seen at.
pub(crate) const SIGHTINGS: Table<(GenerationId, PathKey), Sighting> = Table::new(23);
/// A session, then each generation of its files.
pub(crate) const SESSION_FILES: Table<(SessionId, GenerationId), ()> = Table::new(24);
pub(crate) const PROBLEMS: Table<(GenerationId, u64), Problem> = Table::new(25);
/// Generations that end inside a record.
pub(crate) const UNFINISHED: Table<GenerationId, ()> = Table::new(26);
/// A generation, then each session that has a part of its conversation there.
pub(crate) const GENERATION_SESSIONS: Table<(GenerationId, SessionId), ()> = Table::new(27);
pub(super) const GENERATION_MACHINES: Table<GenerationId, BTreeSet<String>> = Table::new(28);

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
    pub progress: Progress,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Cursor {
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
    Shared(GenerationId),
}

/// A byte of a frame's data.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct DataPlace {
    pub frame: Offset,
    pub start: u64,
}
