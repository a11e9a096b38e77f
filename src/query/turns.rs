//! Reading a session's turns in order, and finding one of them.

use super::Snapshot;
use crate::error::Result;
use crate::model::{SessionId, Time, Turn};
use crate::store::{Page, Session};

/// How many turns are read at once, unless the caller knows better.
pub(super) const BATCH_TURNS: u64 = 256;

/// A session's turns, each with its ordinal. They are read a batch at a time, as they are needed.
#[derive(Debug)]
#[must_use]
pub struct Turns<'a> {
    snapshot: &'a Snapshot,
    id: &'a SessionId,
    /// The ordinal of the next turn.
    next: u64,
    end: u64,
    batch_turns: u64,
    batch: std::vec::IntoIter<Turn>,
}

impl<'a> Turns<'a> {
    /// The turns that `session` had when it was read.
    pub fn of(snapshot: &'a Snapshot, session: &'a Session) -> Self {
        Self {
            snapshot,
            id: &session.id,
            next: 0,
            end: session.turn_count,
            batch_turns: BATCH_TURNS,
            batch: Default::default(),
        }
    }

    /// Passes over the turns before `ordinal`, without reading them.
    pub fn starting_at(self, ordinal: u64) -> Self {
        Self { next: ordinal, batch: Default::default(), ..self }
    }

    /// Reads so many turns at once. Few suit a caller that may stop early.
    pub fn in_batches_of(self, turns: u64) -> Self {
        Self { batch_turns: turns.max(1), ..self }
    }
}

impl Iterator for Turns<'_> {
    type Item = Result<(u64, Turn)>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.next >= self.end {
            return None;
        }
        if self.batch.len() == 0 {
            let limit = self.batch_turns.min(self.end - self.next);
            match self.snapshot.turns(self.id, Page { offset: self.next, limit }) {
                Ok(page) => self.batch = page.items.into_iter(),
                Err(error) => {
                    self.next = self.end;
                    return Some(Err(error));
                }
            }
        }
        let turn = self.batch.next()?;
        self.next += 1;
        Some(Ok((self.next - 1, turn)))
    }
}

/// The ordinal of the turn of its parent that dispatched `subagent`, if that is known.
pub fn dispatching_turn(snapshot: &Snapshot, subagent: &Session) -> Result<Option<u64>> {
    let turn = subagent.spawned_by.as_ref().and_then(|by| by.turn_id.as_ref());
    match (&subagent.parent, turn) {
        (Some(parent), Some(turn)) if !subagent.parent_missing => {
            snapshot.turn_ordinal(parent, turn)
        }
        _ => Ok(None),
    }
}

/// The ordinal of the last turn that is no later than `time`, as far as turns are in order of time.
pub fn turn_at(snapshot: &Snapshot, session: &Session, time: Time) -> Result<u64> {
    let (mut early, mut late) = (0, session.turn_count);
    while early + 1 < late {
        let middle = early.midpoint(late);
        let turns = snapshot.turns(&session.id, Page { offset: middle, limit: 1 })?;
        if turns.items.iter().any(|turn| turn.at <= time) {
            early = middle;
        } else {
            late = middle;
        }
    }
    Ok(early)
}
