//! Where each session's turns are in the log, and in what order they are shown.
//!
//! Turns come in *lanes*: one for each generation that holds some, and one for appended turns. Most
//! sessions have one lane and no repeats, so a turn's ordinal is its index and a page costs one
//! lookup. Otherwise the lanes are ordered by content and each turn is shown where it first occurs.

use std::collections::hash_map::Entry;
use std::ops::Range;

use foldhash::HashMap;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::files;
use super::responses::Charges;
use super::schema::{TURN_KEYS, TURN_PLACES};
use crate::error::{Error, Result};
use crate::model::{
    self, Fact, Frame, GenerationId, Offset, Rate, Run, SessionId, Tally, Time, TurnId, codec,
};
use crate::projection::Tables;
use crate::sources::is_secondhand;

const PAGE_TURNS: u32 = 128;

/// The keys of idle sessions are dropped from memory once there are this many in all.
const MAX_KNOWN_TURNS: usize = 500_000;

/// Stands for a turn's id within its session.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct TurnKey(pub [u8; 8]);

impl TurnKey {
    pub fn of(id: &TurnId) -> Self {
        Self(codec::truncated(blake3::hash(id.as_bytes())))
    }
}

/// A frame, and the index of one of its entries.
pub(super) type RunPlace = (Offset, u32);

/// The event that holds one copy of a turn.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct TurnPlace {
    pub frame: Offset,
    entry: u32,
    fact: u32,
    lane: u32,
    revision: u64,
}

impl TurnPlace {
    /// The event and its run, given the frame that it names.
    pub fn event_in(self, frame: &Frame) -> Result<(&Run, &Fact)> {
        let found = match frame.entries.get(self.entry as usize) {
            Some(model::Entry::Events(run)) => {
                run.facts.get(self.fact as usize).map(|fact| (run, fact))
            }
            _ => None,
        };
        found.ok_or_else(|| Error::Bug("a turn is not where it should be".into()))
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct TurnCounts {
    pub distinct: u64,
    copies: u32,
    lanes: Vec<Lane>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Lane {
    generation: Option<GenerationId>,
    first: Option<Time>,
    last: Option<Time>,
}

impl TurnCounts {
    /// The generations that hold the session's turns.
    pub fn generations(&self) -> impl Iterator<Item = GenerationId> {
        self.lanes.iter().filter_map(|lane| lane.generation)
    }

    fn is_plain(&self) -> bool {
        self.lanes.len() <= 1 && self.distinct == u64::from(self.copies)
    }

    /// The lane of `generation`, which now has a turn at `at`.
    fn extend_lane(&mut self, generation: Option<GenerationId>, at: Option<Time>) -> u32 {
        let index =
            self.lanes.iter().rposition(|lane| lane.generation == generation).unwrap_or_else(
                || {
                    self.lanes.push(Lane { generation, first: None, last: None });
                    self.lanes.len() - 1
                },
            );
        let lane = &mut self.lanes[index];
        (lane.first, lane.last) = (lane.first.or(at), lane.last.max(at));
        index as u32
    }
}

/// For the sessions in use, each turn's key and the index of its first copy.
#[derive(Default)]
pub(super) struct KnownTurns {
    sessions: HashMap<SessionId, HashMap<TurnKey, u32>>,
    held: usize,
}

impl KnownTurns {
    pub fn fold(
        &mut self,
        (frame, entry): RunPlace,
        run: &Run,
        counts: &mut TurnCounts,
        charges: &mut Charges,
        tables: &mut Tables,
    ) -> Result<()> {
        if !run.facts.iter().any(|fact| matches!(fact, Fact::Turn(_) | Fact::ImportedTurn(_))) {
            return Ok(());
        }
        let stored = counts.copies;
        let known = self.of(tables, &run.session, stored > 0)?;
        let mut added = Vec::with_capacity(run.facts.len());
        for (fact, index) in run.facts.iter().zip(0..) {
            let (id, at, revision) = match fact {
                Fact::Turn(turn) => (&turn.id, Some(turn.at), 0),
                Fact::ImportedTurn(turn) => (&turn.id, turn.at, turn.revision),
                _ => continue,
            };
            let key = TurnKey::of(id);
            let lane = counts.extend_lane(run.import.map(|import| import.generation), at);
            match known.entry(key) {
                // A mere repeat could never be shown.
                Entry::Occupied(_) if counts.lanes.len() == 1 && revision == 0 => continue,
                Entry::Occupied(_) => {}
                Entry::Vacant(slot) => {
                    slot.insert(counts.copies);
                    counts.distinct += 1;
                    if let Fact::Turn(turn) = fact
                        && let Some(usage) = turn.usage
                    {
                        let rate = Rate::of(turn.model.as_deref(), &usage);
                        charges.add(&run.session, turn.at, &rate, Tally::of_response(usage, false));
                    }
                }
            }
            counts.copies += 1;
            added.push((key, TurnPlace { frame, entry, fact: index, lane, revision }));
        }
        self.held += added.len();
        append_copies(tables, &run.session, stored, &added)
    }

    pub fn find(
        &mut self,
        tables: &Tables,
        session: &SessionId,
        turn: &TurnId,
    ) -> Result<Option<TurnPlace>> {
        let Some(&copy) = self.of(tables, session, true)?.get(&TurnKey::of(turn)) else {
            return Ok(None);
        };
        Ok(places(tables, session, copy..copy + 1)?.pop())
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
            Entry::Vacant(slot) => {
                let keys = if may_have_turns { keys(tables, session)? } else { Vec::new() };
                // A session's own map weighs about as much as a few keys.
                self.held += keys.len() + 8;
                slot.insert(
                    keys.into_iter()
                        .enumerate()
                        .rev()
                        .map(|(copy, key)| (key, copy as u32))
                        .collect(),
                )
            }
        })
    }
}

fn append_copies(
    tables: &mut Tables,
    session: &SessionId,
    mut stored: u32,
    mut added: &[(TurnKey, TurnPlace)],
) -> Result<()> {
    while !added.is_empty() {
        let room = PAGE_TURNS - stored % PAGE_TURNS;
        let (fitting, rest) = added.split_at(added.len().min(room as usize));
        let (mut keys, mut places) = (Vec::new(), Vec::new());
        for (key, place) in fitting {
            keys.extend(key.0);
            places = postcard::to_extend(place, places).map_err(unreadable)?;
        }
        let page = (session.clone(), stored / PAGE_TURNS);
        for (table, bytes) in [(TURN_KEYS, keys), (TURN_PLACES, places)] {
            if room == PAGE_TURNS {
                tables.put(table, &page, &bytes.into())?;
            } else {
                tables.update(table, &page, |page| page.extend(bytes))?;
            }
        }
        (stored, added) = (stored + fitting.len() as u32, rest);
    }
    Ok(())
}

/// The key of every copy, in log order.
pub(crate) fn keys(tables: &Tables, session: &SessionId) -> Result<Vec<TurnKey>> {
    let mut keys = Vec::new();
    for page in tables.scan(TURN_KEYS, session) {
        keys.extend(page?.1.as_chunks().0.iter().copied().map(TurnKey));
    }
    Ok(keys)
}

fn places(tables: &Tables, session: &SessionId, copies: Range<u32>) -> Result<Vec<TurnPlace>> {
    let mut places = Vec::with_capacity(copies.len());
    for page in copies.start / PAGE_TURNS..copies.end.div_ceil(PAGE_TURNS) {
        let bytes = tables.get(TURN_PLACES, &(session.clone(), page))?.unwrap_or_default();
        let mut rest = &bytes[..];
        for copy in page * PAGE_TURNS..copies.end.min((page + 1) * PAGE_TURNS) {
            let place: TurnPlace;
            (place, rest) = postcard::take_from_bytes(rest).map_err(unreadable)?;
            places.extend(Some(place).filter(|_| copies.contains(&copy)));
        }
    }
    Ok(places)
}

fn unreadable(error: postcard::Error) -> Error {
    Error::Bug(format!("a page of turns is unreadable: {error}"))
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
    if counts.is_plain() {
        return places(tables, session, start..end);
    }
    let shown = merge_lanes(tables, session, counts)?;
    Ok(shown.into_values().take(end as usize).skip(start as usize).collect())
}

/// The key of each turn, in the order in which they are shown.
pub(crate) fn shown_keys(
    tables: &Tables,
    session: &SessionId,
    counts: &TurnCounts,
) -> Result<Vec<TurnKey>> {
    if counts.is_plain() {
        return keys(tables, session);
    }
    Ok(merge_lanes(tables, session, counts)?.into_keys().collect())
}

fn merge_lanes(
    tables: &Tables,
    session: &SessionId,
    counts: &TurnCounts,
) -> Result<IndexMap<TurnKey, TurnPlace>> {
    let mut ranks = Vec::new();
    for lane in &counts.lanes {
        let row = lane.generation.map(|id| files::generation(tables, id)).transpose()?;
        let is_copy = row.as_ref().is_some_and(|row| is_secondhand(&row.generation.source));
        ranks.push((is_copy, lane.first, lane.last, row.map(|row| row.progress.captured.digest)));
    }
    let mut copies: Vec<_> = keys(tables, session)?
        .into_iter()
        .zip(places(tables, session, 0..counts.copies)?)
        .collect();
    copies.sort_by_key(|(_, place)| (ranks.get(place.lane as usize), place.lane));

    // A copy from another tool's archive never displaces the agent's own.
    let worth = |place: &TurnPlace| {
        (ranks.get(place.lane as usize).map(|(is_copy, ..)| !is_copy), place.revision)
    };
    let mut shown = IndexMap::<TurnKey, TurnPlace>::with_capacity(counts.distinct as usize);
    for (key, place) in copies {
        let best = shown.entry(key).or_insert(place);
        if worth(&place) > worth(best) {
            *best = place;
        }
    }
    Ok(shown)
}
