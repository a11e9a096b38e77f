//! A session's conversation, read back from the log.

use super::{Page, Paged, Store, session};
use crate::error::{Error, Result};
use crate::model::{Fact, SessionId, Turn, TurnId};
use crate::projection::catalog::{Evidence, FrameCache, TurnKey, shown_turns, turn_ordinal};

impl Store {
    /// A page of a session's turns, in the order in which they were written.
    pub fn turns(&self, id: &SessionId, page: Page) -> Result<Paged<Turn>> {
        self.archive.read(|tables, tip| {
            let (row, place) = session::row(tables, id)?;
            let mut evidence =
                Evidence { tables, volume: &tip.volume, cache: &mut FrameCache::default() };
            let mut items = Vec::new();
            for shown in shown_turns(tables, id, &row.turns, page.range())? {
                let frame = evidence.cache.frame(&tip.volume, shown.frame)?;
                items.push(match frame.event(shown.index).map(|(run, fact)| (run.import, fact)) {
                    Some((_, Fact::Turn(turn))) => turn.clone(),
                    Some((Some(import), Fact::ImportedTurn(turn))) => {
                        let content = evidence.content(import.generation, turn)?;
                        let at = turn.at.unwrap_or(place.listing.started);
                        Turn {
                            id: turn.id.clone(),
                            role: turn.role,
                            at,
                            blocks: content.blocks,
                            model: content.model,
                            usage: None,
                        }
                    }
                    _ => {
                        return Err(Error::Derived(format!(
                            "a turn of {id} is not where it should be"
                        )));
                    }
                });
            }
            Ok(Paged { items, offset: page.offset, total: place.turns })
        })
    }

    /// How many turns come before `turn` in its session, or `None` if it has no such turn.
    pub fn turn_ordinal(&self, id: &SessionId, turn: &TurnId) -> Result<Option<u64>> {
        self.archive.read(|tables, _| {
            turn_ordinal(tables, id, &session::row(tables, id)?.0.turns, TurnKey::of(turn))
        })
    }
}
