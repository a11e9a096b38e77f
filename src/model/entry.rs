//! What a frame of the log says.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::stored::Stored;
use super::{
    BlobId, CaptureProgress, Epoch, Event, Fact, FileSeen, Generation, GenerationId, Offset,
    PathKey, Piece, Position, Problem, SessionId, Skip, Span, StoredEvent, Tombstone, Trace,
    UnknownEntry,
};

/// One statement of a frame.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Entry {
    Events(EventGroup),
    Generation(Generation),
    Evidence(GenerationId, Span, Piece),
    /// The next so many bytes of this frame's data are a blob.
    Blob(BlobId, u32),
    Progress(GenerationId, CaptureProgress),
    FileSeen(GenerationId, FileSeen),
    Problem(GenerationId, Problem),
    /// As format 1 wrote it. [`Entry::tombstone`] reads both forms.
    Tombstone(Tombstone),
    TombstoneWithTraces(Tombstone, BTreeSet<Trace>),
    Skip(Skip),
    /// The path's file has grown, and only the ends of what it had before were compared.
    Unverified(GenerationId, PathKey),
    Unknown(UnknownEntry),
}

impl From<Tombstone> for Entry {
    fn from(mut tombstone: Tombstone) -> Self {
        let traces = std::mem::take(&mut tombstone.traces);
        Self::TombstoneWithTraces(tombstone, traces)
    }
}

/// Consecutive events about one session, which is named once for them all.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct EventGroup {
    pub session: SessionId,
    pub import: Option<Import>,
    #[serde(with = "Stored")]
    pub facts: Vec<Fact>,
}

/// The file that events were read from, and the version of the adapter that read it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Import {
    pub generation: GenerationId,
    pub adapter_version: u32,
}

impl Entry {
    /// The generation that it is about or was read from. Apart from blobs, an entry without one
    /// cannot be made again from an agent's files.
    pub(crate) fn generation(&self) -> Option<GenerationId> {
        match self {
            Self::Events(group) => group.import.map(|import| import.generation),
            Self::Generation(Generation { id, .. })
            | Self::Evidence(id, ..)
            | Self::Progress(id, _)
            | Self::FileSeen(id, _)
            | Self::Unverified(id, _)
            | Self::Problem(id, _) => Some(*id),
            Self::Unknown(unknown) => unknown.generation(),
            Self::Blob(..) | Self::Tombstone(_) | Self::TombstoneWithTraces(..) | Self::Skip(_) => {
                None
            }
        }
    }

    /// The entry, if its kind is unknown and no archived file can give it again.
    pub(crate) fn appended_unknown(&self) -> Option<&UnknownEntry> {
        match self {
            Self::Unknown(unknown) if unknown.generation().is_none() => Some(unknown),
            _ => None,
        }
    }

    pub(crate) fn tombstone(&self) -> Option<Tombstone> {
        match self {
            Self::Tombstone(tombstone) => Some(tombstone.clone()),
            Self::TombstoneWithTraces(tombstone, traces) => {
                Some(Tombstone { traces: traces.clone(), ..tombstone.clone() })
            }
            _ => None,
        }
    }

    /// How many bytes of its frame's data are its own.
    pub(crate) fn data_len(&self) -> usize {
        match self {
            Self::Blob(_, len) => *len as usize,
            Self::Evidence(_, span, Piece::Here) => span.len as usize,
            _ => 0,
        }
    }

    /// Adds `event` to the last group of `entries` if it belongs there, or else to a new group.
    pub(crate) fn push_event(entries: &mut Vec<Self>, event: Event, import: Option<Import>) {
        let Event { session, fact } = event;
        match entries.last_mut() {
            Some(Self::Events(group)) if group.session == session && group.import == import => {
                group.facts.push(fact);
            }
            _ => entries.push(Self::Events(EventGroup { session, import, facts: vec![fact] })),
        }
    }
}

/// A stretch of the log, as a [`Projection`](crate::Projection) receives it.
#[derive(Debug, Clone)]
pub struct Frame {
    pub(crate) epoch: Epoch,
    pub(crate) offset: Offset,
    pub(crate) entries: Vec<Entry>,
    /// How many events at its start lie before the position that a replay was asked for.
    pub(crate) skipped: u32,
}

impl Frame {
    /// Its events, in order.
    pub fn events(&self) -> impl Iterator<Item = StoredEvent<'_>> {
        self.event_groups()
            .flat_map(|(first, group)| {
                group.facts.iter().zip(first.index..).map(move |(fact, index)| StoredEvent {
                    position: Position { index, ..first },
                    session: &group.session,
                    fact,
                    imported_from: group.import.map(|import| import.generation),
                })
            })
            .skip(self.skipped as usize)
    }

    /// Its groups of events, each with the position of its first.
    pub(crate) fn event_groups(&self) -> impl Iterator<Item = (Position, &EventGroup)> {
        let mut index = 0;
        self.entries.iter().filter_map(move |entry| {
            let Entry::Events(group) = entry else { return None };
            let first = Position { epoch: self.epoch, frame: self.offset, index };
            index += group.facts.len() as u32;
            Some((first, group))
        })
    }

    /// The event at `index`, and its group.
    pub(crate) fn event(&self, index: u32) -> Option<(&EventGroup, &Fact)> {
        self.event_groups().find_map(|(first, group)| {
            Some((group, group.facts.get(index.checked_sub(first.index)? as usize)?))
        })
    }
}
