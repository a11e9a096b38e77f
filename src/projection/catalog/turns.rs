//! Where each session's turns are in the log, and in what order they are shown.
//!
//! A turn may have many copies: in several files, in several generations of one, or revised within
//! one. The tables hold one slot for each turn, in the order shown, so a page of turns costs a
//! lookup or two however many copies there are. [`order`] has the rules, [`edit`] keeps the slots
//! to them, and [`pages`] stores them.

mod edit;
mod order;
mod pages;
#[cfg(test)]
mod tests;

use std::collections::hash_map::Entry;
use std::ops::Range;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::charges::Charges;
use super::numbers::Number;
use crate::error::{Error, Result};
use crate::model::{self, EventGroup, Fact, Frame, GenerationId, Offset, SessionId, TurnId, codec};
use crate::projection::{Table, Tables};
use edit::{Edit, RIVALS};
use order::Rank;
use pages::Slot;
pub(crate) use pages::keys;

/// The rank of a session's last turn in each generation, but for the first that held any.
const LATER_GENERATIONS: Table<(SessionId, GenerationId), Rank> = Number::LaterGenerations.table();

/// The keys of idle sessions are dropped from memory once there are this many in all.
const MAX_KNOWN_TURNS: usize = 500_000;

/// Stands for a turn's id within its session.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct TurnKey(pub [u8; 8]);

impl TurnKey {
    pub fn of(id: &TurnId) -> Self {
        Self(codec::truncated(blake3::hash(id.as_bytes())))
    }
}

/// A frame, and the index of one of its entries.
pub(super) type GroupAddress = (Offset, u32);

/// The event that holds one copy of a turn.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct TurnPlace {
    pub frame: Offset,
    entry: u32,
    fact: u32,
}

impl TurnPlace {
    /// The event and its group, given the frame that it names.
    pub fn event_in(self, frame: &Frame) -> Result<(&EventGroup, &Fact)> {
        let found = match frame.entries.get(self.entry as usize) {
            Some(model::Entry::Events(group)) => {
                group.facts.get(self.fact as usize).map(|fact| (group, fact))
            }
            _ => None,
        };
        found.ok_or_else(|| Error::Bug("a turn is not where it should be".into()))
    }
}

/// What a session's row holds about its turns.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct TurnCounts {
    pub distinct: u64,
    /// How many turns a runtime appended.
    appended: u32,
    /// The first generation that held turns, and the rank of its last. Most sessions have no other.
    first_generation: Option<(GenerationId, Rank)>,
    /// Saves listings a scan of `LATER_GENERATIONS` for each session.
    has_later_generations: bool,
}

impl TurnCounts {
    /// The generations that hold the session's turns.
    pub fn generations(&self, tables: &Tables, session: &SessionId) -> Result<Vec<GenerationId>> {
        let Some((first, _)) = self.first_generation else { return Ok(Vec::new()) };
        let mut generations = vec![first];
        if self.has_later_generations {
            for row in tables.scan(LATER_GENERATIONS, session) {
                let ((_, later), _) = row?;
                generations.push(later);
            }
        }
        Ok(generations)
    }

    /// The rank of the session's last turn in `generation`, if it has one there.
    fn last_rank(
        &self,
        tables: &Tables,
        session: &SessionId,
        generation: GenerationId,
    ) -> Result<Option<Rank>> {
        match self.first_generation {
            None => Ok(None),
            Some((first, rank)) if first == generation => Ok(Some(rank)),
            Some(_) => tables.get(LATER_GENERATIONS, &(session.clone(), generation)),
        }
    }

    fn set_last_rank(
        &mut self,
        tables: &mut Tables,
        session: &SessionId,
        (generation, rank): (GenerationId, Rank),
    ) -> Result<()> {
        if self.first_generation.is_some_and(|(first, _)| first != generation) {
            self.has_later_generations = true;
            return tables.put(LATER_GENERATIONS, &(session.clone(), generation), &rank);
        }
        self.first_generation = Some((generation, rank));
        Ok(())
    }

    /// A generation as a slot names it.
    fn abbreviate(&self, generation: GenerationId) -> Option<GenerationId> {
        let is_first = self.first_generation.is_none_or(|(first, _)| first == generation);
        if is_first { None } else { Some(generation) }
    }
}

/// For the sessions in use, each turn's key and its ordinal.
#[derive(Default)]
pub(super) struct KnownTurns {
    sessions: HashMap<SessionId, HashMap<TurnKey, u32>>,
    held: usize,
}

impl KnownTurns {
    pub fn fold(
        &mut self,
        (frame, entry): GroupAddress,
        group: &EventGroup,
        counts: &mut TurnCounts,
        charges: &mut Charges,
        tables: &mut Tables,
    ) -> Result<()> {
        if !group.facts.iter().any(|fact| matches!(fact, Fact::Turn(_) | Fact::ImportedTurn(_))) {
            return Ok(());
        }
        let (session, before) = (&group.session, counts.distinct);
        let mut file = None;
        if let Some(model::Import { generation, .. }) = group.import {
            let last = match counts.last_rank(tables, session, generation)? {
                Some(last) => last,
                None => Rank::start_of(tables, generation)?,
            };
            file = Some((generation, last));
        }

        let mut edit = Edit::new(session, counts, self.of(tables, session, before > 0)?);
        for (fact, index) in group.facts.iter().zip(0..) {
            let place = TurnPlace { frame, entry, fact: index };
            match (fact, &mut file) {
                (Fact::Turn(turn), _) => {
                    let rank = Rank::Appended(counts.appended);
                    let copy = Slot { place, rank, revision: 0, generation: None };
                    if edit.offer(TurnKey::of(&turn.id), copy, tables)? {
                        counts.appended += 1;
                        charges.add_appended(session, turn);
                    }
                }
                (Fact::ImportedTurn(turn), Some((generation, last))) => {
                    *last = last.followed_by(turn);
                    let generation = counts.abbreviate(*generation);
                    let copy = Slot { place, rank: *last, revision: turn.revision, generation };
                    edit.offer(TurnKey::of(&turn.id), copy, tables)?;
                }
                _ => {}
            }
        }
        counts.distinct = edit.finish(tables)?;
        self.held += (counts.distinct - before) as usize;
        match file {
            Some(file) => counts.set_last_rank(tables, session, file),
            None => Ok(()),
        }
    }

    /// Offers again the copies that lost to a longer generation, if theirs has grown in `frame`.
    pub fn fold_growth(
        &mut self,
        frame: &Frame,
        tables: &mut Tables,
        counts_of: impl Fn(&Tables, &SessionId) -> Result<TurnCounts>,
    ) -> Result<()> {
        for entry in &frame.entries {
            let model::Entry::Progress(grown, _) = entry else { continue };
            for (row, rivals) in tables.scan(RIVALS, grown).collect::<Result<Vec<_>>>()? {
                tables.remove(RIVALS, &row);
                let (_, session) = &row;
                let counts = counts_of(tables, session)?;
                // No copy ranks after its generation's last, so this rank moves no turn.
                let Some(rank) = counts.last_rank(tables, session, *grown)? else { continue };
                let generation = counts.abbreviate(*grown);
                let mut edit = Edit::new(session, &counts, self.of(tables, session, true)?);
                for (key, place, revision) in rivals {
                    edit.offer(key, Slot { place, rank, revision, generation }, tables)?;
                }
                edit.finish(tables)?;
            }
        }
        Ok(())
    }

    /// Where the turn is that a runtime appended under this id, if one did.
    pub fn find(
        &mut self,
        tables: &Tables,
        session: &SessionId,
        turn: &TurnId,
    ) -> Result<Option<TurnPlace>> {
        let Some(&ordinal) = self.of(tables, session, true)?.get(&TurnKey::of(turn)) else {
            return Ok(None);
        };
        let slot = pages::slots(tables, session, ordinal..ordinal + 1)?.pop();
        Ok(slot.filter(|slot| slot.rank.is_appended()).map(|slot| slot.place))
    }

    fn of(
        &mut self,
        tables: &Tables,
        session: &SessionId,
        may_have_turns: bool,
    ) -> Result<&mut HashMap<TurnKey, u32>> {
        if self.held > MAX_KNOWN_TURNS && !self.sessions.contains_key(session) {
            *self = Self::default();
        }
        Ok(match self.sessions.entry(session.clone()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => {
                let keys = if may_have_turns { keys(tables, session)? } else { Vec::new() };
                // A session's own map weighs about as much as a few keys.
                self.held += keys.len() + 8;
                unknown.insert(keys.into_iter().zip(0..).collect())
            }
        })
    }
}

/// The copy to show of each turn whose ordinal lies in `ordinals`.
pub(crate) fn shown_turns(
    tables: &Tables,
    session: &SessionId,
    counts: &TurnCounts,
    ordinals: Range<u64>,
) -> Result<Vec<TurnPlace>> {
    let end = ordinals.end.min(counts.distinct) as u32;
    let start = ordinals.start.min(end.into()) as u32;
    Ok(pages::slots(tables, session, start..end)?.iter().map(|slot| slot.place).collect())
}
