//! Takes copies of turns into a session's slots, and writes each page that they change.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet, btree_map, hash_map};

use foldhash::HashMap;

use super::order::{self, Length, Rank};
use super::pages::{self, PAGE_TURNS, Slot};
use super::{TurnCounts, TurnKey, TurnPlace};
use crate::error::{Error, Result};
use crate::model::{GenerationId, SessionId};
use crate::projection::catalog::numbers::Number;
use crate::projection::catalog::rows_read;
use crate::projection::{Table, Tables};

/// The copies that are not shown only because another generation is longer. Theirs may yet grow.
pub(super) const RIVALS: Table<(GenerationId, SessionId), Vec<Rival>> = Number::Rivals.table();

/// A copy's key, place and revision.
type Rival = (TurnKey, TurnPlace, u64);

pub(super) struct Edit<'a> {
    session: &'a SessionId,
    ordinals: &'a mut HashMap<TurnKey, u32>,
    first_generation: Option<GenerationId>,
    /// How many turns the tables hold.
    stored: u32,
    /// The turns that follow those.
    added: Vec<(TurnKey, Slot)>,
    loaded_pages: BTreeMap<u32, Vec<Slot>>,
    changed_pages: BTreeSet<u32>,
    /// The turns below this rank are known to be in order.
    unsorted_from: Option<Rank>,
    lengths: BTreeMap<GenerationId, Length>,
    rivals: BTreeMap<GenerationId, Vec<Rival>>,
}

impl<'a> Edit<'a> {
    pub fn new(
        session: &'a SessionId,
        counts: &TurnCounts,
        ordinals: &'a mut HashMap<TurnKey, u32>,
    ) -> Self {
        Self {
            session,
            ordinals,
            first_generation: counts.first_generation.map(|(first, _)| first),
            stored: counts.distinct as u32,
            added: Vec::new(),
            loaded_pages: BTreeMap::new(),
            changed_pages: BTreeSet::new(),
            unsorted_from: None,
            lengths: BTreeMap::new(),
            rivals: BTreeMap::new(),
        }
    }

    /// Returns whether `copy` is now the one that is shown.
    pub fn offer(&mut self, key: TurnKey, copy: Slot, tables: &Tables) -> Result<bool> {
        let ordinal = match self.ordinals.entry(key) {
            hash_map::Entry::Occupied(known) => *known.get(),
            hash_map::Entry::Vacant(new) => {
                new.insert(self.stored + self.added.len() as u32);
                self.added.push((key, copy));
                if self.stored > 0 && !copy.rank.is_appended() {
                    self.unsort(copy.rank);
                }
                return Ok(true);
            }
        };
        let shown = *self.slot(ordinal, tables)?;
        let is_better = match order::compare_copies(&copy, &shown) {
            Ordering::Equal if copy.generation != shown.generation => {
                self.is_in_longer_generation(key, copy, shown, tables)?
            }
            ordering => ordering.is_gt(),
        };
        let rank = shown.rank.joined(copy.rank);
        if rank != shown.rank {
            self.unsort(rank.min(shown.rank));
        }
        if is_better || rank != shown.rank {
            *self.slot(ordinal, tables)? = Slot { rank, ..if is_better { copy } else { shown } };
            self.changed_pages.insert(ordinal / PAGE_TURNS);
        }
        Ok(is_better)
    }

    fn unsort(&mut self, rank: Rank) {
        self.unsorted_from = Some(self.unsorted_from.map_or(rank, |lowest| lowest.min(rank)));
    }

    fn slot(&mut self, ordinal: u32, tables: &Tables) -> Result<&mut Slot> {
        if ordinal >= self.stored {
            return Ok(&mut self.added[(ordinal - self.stored) as usize].1);
        }
        let number = ordinal / PAGE_TURNS;
        let page = match self.loaded_pages.entry(number) {
            btree_map::Entry::Occupied(loaded) => loaded.into_mut(),
            btree_map::Entry::Vacant(unloaded) => {
                let ordinals = number * PAGE_TURNS..self.stored.min((number + 1) * PAGE_TURNS);
                unloaded.insert(pages::slots(tables, self.session, ordinals)?)
            }
        };
        Ok(&mut page[(ordinal % PAGE_TURNS) as usize])
    }

    /// Decides between two copies that are otherwise as good, and keeps the loser as a rival.
    fn is_in_longer_generation(
        &mut self,
        key: TurnKey,
        copy: Slot,
        shown: Slot,
        tables: &Tables,
    ) -> Result<bool> {
        let is_longer = self.length(copy, tables)? > self.length(shown, tables)?;
        let loser = if is_longer { shown } else { copy };
        let generation = self.generation(loser)?;
        self.rivals.entry(generation).or_default().push((key, loser.place, loser.revision));
        Ok(is_longer)
    }

    fn generation(&self, copy: Slot) -> Result<GenerationId> {
        let generation = copy.generation.or(self.first_generation);
        generation.ok_or_else(|| Error::Bug(format!("a turn of {} has no file", self.session)))
    }

    fn length(&mut self, copy: Slot, tables: &Tables) -> Result<Length> {
        let generation = self.generation(copy)?;
        if let Some(&length) = self.lengths.get(&generation) {
            return Ok(length);
        }
        rows_read::note();
        let length = order::length(tables, generation)?;
        self.lengths.insert(generation, length);
        Ok(length)
    }

    /// Returns how many turns the session now has.
    pub fn finish(mut self, tables: &mut Tables) -> Result<u64> {
        for (&number, slots) in &self.loaded_pages {
            if self.changed_pages.contains(&number) {
                pages::put_slots(tables, self.session, number, slots)?;
            }
        }
        for (&generation, rivals) in &mut self.rivals {
            let row = (generation, self.session.clone());
            tables.update(RIVALS, &row, |known| known.append(rivals))?;
        }
        pages::write(tables, self.session, self.stored, &self.added)?;
        let total = self.stored + self.added.len() as u32;
        if let Some(lowest) = self.unsorted_from {
            self.sort_from(lowest, total, tables)?;
        }
        Ok(total.into())
    }

    /// Sorts the last pages, back to one that starts below `lowest`. Usually that is the last alone.
    fn sort_from(&mut self, lowest: Rank, total: u32, tables: &mut Tables) -> Result<()> {
        let (mut start, mut last_pages) = (total, Vec::new());
        while start > 0 {
            let (number, end) = ((start - 1) / PAGE_TURNS, start);
            start = number * PAGE_TURNS;
            let keys = pages::keys_of_page(tables, self.session, number)?;
            let slots = pages::slots(tables, self.session, start..end)?;
            let starts_below = slots[0].rank < lowest;
            last_pages.push(keys.into_iter().zip(slots));
            if starts_below {
                break;
            }
        }
        let mut turns: Vec<_> = last_pages.into_iter().rev().flatten().collect();
        let order = |(key, slot): &(TurnKey, Slot)| (slot.rank, *key);
        if turns.is_sorted_by_key(order) {
            return Ok(());
        }
        turns.sort_by_key(order);
        self.ordinals.extend(turns.iter().map(|(key, _)| *key).zip(start..));
        pages::write(tables, self.session, start, &turns)
    }
}
