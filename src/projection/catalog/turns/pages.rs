//! A session's turns in the order shown, stored a page to a row: their keys, and their slots.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::order::Rank;
use super::{TurnKey, TurnPlace};
use crate::error::{Error, Result};
use crate::model::{GenerationId, SessionId};
use crate::projection::Tables;
use crate::projection::catalog::rows_read;
use crate::projection::catalog::schema::{TURN_KEYS, TURN_SLOTS};

pub(super) const PAGE_TURNS: u32 = 128;

/// One copy of a turn. A stored slot has the copy that is shown, and the rank of the turn.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(super) struct Slot {
    pub place: TurnPlace,
    pub rank: Rank,
    pub revision: u64,
    /// `None` for the session's first generation, and for an appended turn.
    pub generation: Option<GenerationId>,
}

/// The key of each turn, in the order in which they are shown.
pub(crate) fn keys(tables: &Tables, session: &SessionId) -> Result<Vec<TurnKey>> {
    let mut keys = Vec::new();
    for page in tables.scan(TURN_KEYS, session) {
        keys.extend(decode_keys(&page?.1));
    }
    Ok(keys)
}

pub(super) fn keys_of_page(
    tables: &Tables,
    session: &SessionId,
    page: u32,
) -> Result<Vec<TurnKey>> {
    let bytes = tables.get(TURN_KEYS, &(session.clone(), page))?.unwrap_or_default();
    Ok(decode_keys(&bytes).collect())
}

fn decode_keys(page: &[u8]) -> impl Iterator<Item = TurnKey> {
    rows_read::note();
    page.as_chunks().0.iter().copied().map(TurnKey)
}

pub(super) fn slots(
    tables: &Tables,
    session: &SessionId,
    ordinals: Range<u32>,
) -> Result<Vec<Slot>> {
    let mut slots = Vec::with_capacity(ordinals.len());
    for page in ordinals.start / PAGE_TURNS..ordinals.end.div_ceil(PAGE_TURNS) {
        rows_read::note();
        let bytes = tables.get(TURN_SLOTS, &(session.clone(), page))?.unwrap_or_default();
        let mut rest = &bytes[..];
        for ordinal in page * PAGE_TURNS..ordinals.end.min((page + 1) * PAGE_TURNS) {
            let slot: Slot;
            (slot, rest) = postcard::take_from_bytes(rest).map_err(unreadable)?;
            if ordinal >= ordinals.start {
                slots.push(slot);
            }
        }
    }
    Ok(slots)
}

/// Replaces the slots of a page whose turns stay the same.
pub(super) fn put_slots(
    tables: &mut Tables,
    session: &SessionId,
    page: u32,
    slots: &[Slot],
) -> Result<()> {
    tables.put(TURN_SLOTS, &(session.clone(), page), &encode_slots(slots)?.into())
}

/// Writes `turns` from the ordinal `next` on, which is the session's end or the start of a page.
pub(super) fn write(
    tables: &mut Tables,
    session: &SessionId,
    mut next: u32,
    mut turns: &[(TurnKey, Slot)],
) -> Result<()> {
    while !turns.is_empty() {
        let room = PAGE_TURNS - next % PAGE_TURNS;
        let (fitting, rest) = turns.split_at(turns.len().min(room as usize));
        let keys = fitting.iter().flat_map(|(key, _)| key.0).collect();
        let slots = encode_slots(fitting.iter().map(|(_, slot)| slot))?;
        let page = (session.clone(), next / PAGE_TURNS);
        for (table, bytes) in [(TURN_KEYS, keys), (TURN_SLOTS, slots)] {
            if room == PAGE_TURNS {
                tables.put(table, &page, &bytes.into())?;
            } else {
                tables.update(table, &page, |page| page.extend(bytes))?;
            }
        }
        (next, turns) = (next + fitting.len() as u32, rest);
    }
    Ok(())
}

fn encode_slots<'a>(slots: impl IntoIterator<Item = &'a Slot>) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    for slot in slots {
        bytes = postcard::to_extend(slot, bytes).map_err(unreadable)?;
    }
    Ok(bytes)
}

fn unreadable(error: postcard::Error) -> Error {
    Error::Bug(format!("a page of turns is unreadable: {error}"))
}
