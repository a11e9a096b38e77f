//! A session's conversation, read back from the log.

use std::mem::take;

use super::{Page, Paged, Store, session};
use crate::error::{Error, Result};
use crate::model::{Fact, SessionId, Time, Turn, TurnId};
use crate::projection::Need;
use crate::projection::catalog::{Evidence, TurnKey, TurnPlace, shown_turns, turn_ordinal};

impl Store {
    /// A page of a session's turns, in the order in which they were written.
    pub fn turns(&self, id: &SessionId, page: Page) -> Result<Paged<Turn>> {
        let archive = &self.archive;
        archive.across_rewrites(|| {
            archive.catalog.read(&archive.log, Need::Settled, |catalog, tables, tip| {
                let (row, place) = session::row(tables, id)?;
                // Taken out, so that readers do not wait for each other.
                let mut cache = take(&mut *catalog.frames.lock());
                let mut evidence = Evidence { tables, volume: &tip.volume, cache: &mut cache };
                let items = shown_turns(tables, id, &row.turns, page.range())?
                    .into_iter()
                    .map(|shown| read_turn(&mut evidence, shown, place.listing.started))
                    .collect::<Result<_>>()?;
                *catalog.frames.lock() = cache;
                Ok(Paged { items, offset: page.offset, total: place.turns })
            })
        })
    }

    /// How many turns come before `turn` in its session, or `None` if it has no such turn.
    pub fn turn_ordinal(&self, id: &SessionId, turn: &TurnId) -> Result<Option<u64>> {
        self.archive.read(|tables, _| {
            turn_ordinal(tables, id, &session::row(tables, id)?.0.turns, TurnKey::of(turn))
        })
    }
}

/// A turn without a time is given `started`, that of its session.
pub(super) fn read_turn(evidence: &mut Evidence, place: TurnPlace, started: Time) -> Result<Turn> {
    let frame = evidence.cache.frame(evidence.volume, place.frame)?;
    let (run, fact) = place.event_in(&frame)?;
    match (run.import, fact) {
        (_, Fact::Turn(turn)) => Ok(turn.clone()),
        (Some(import), Fact::ImportedTurn(turn)) => {
            let content = evidence.content(import.generation, turn)?;
            Ok(Turn {
                id: turn.id.clone(),
                role: turn.role,
                at: turn.at.unwrap_or(started),
                blocks: content.blocks,
                model: content.model,
                usage: None,
            })
        }
        _ => Err(Error::Derived(format!("a turn of {} is not where it should be", run.session))),
    }
}
