//! A session's conversation, read back from the log.

use std::mem::take;

use crate::error::{Error, Result};
use crate::model::{Fact, SessionId, Time, Turn, TurnId};
use crate::projection::Tables;
use crate::projection::catalog;
use crate::projection::catalog::{
    EvidenceReader, SessionRow, TurnKey, TurnPlace, shown_turns, turn_keys,
};
use crate::store::{Page, Paged, Snapshot};

impl Snapshot {
    /// A page of a session's turns, in the order in which they were written.
    pub fn turns(&self, id: &SessionId, page: Page) -> Result<Paged<Turn>> {
        self.read(|tables, log_snapshot| {
            let row = unsettled_row(tables, id)?;
            // Taken out, so that readers do not wait for each other.
            let mut cache = take(&mut *self.store.archive.catalog.peek().projection.frames.lock());
            let mut evidence =
                EvidenceReader { tables, epoch_dir: &log_snapshot.epoch_dir, cache: &mut cache };
            let items = shown_turns(tables, id, &row.turns, page.range())?
                .into_iter()
                .map(|shown| read_turn(&mut evidence, shown, row.span().0))
                .collect::<Result<_>>()?;
            *self.store.archive.catalog.peek().projection.frames.lock() = cache;
            Ok(Paged { items, offset: page.offset, total: row.turns.distinct })
        })
    }

    /// How many turns come before `turn` in its session, or `None` if it has no such turn.
    pub fn turn_ordinal(&self, id: &SessionId, turn: &TurnId) -> Result<Option<u64>> {
        let keys = self.read(|tables, _| {
            // An unknown session is an error, and not merely one without this turn.
            unsettled_row(tables, id)?;
            turn_keys(tables, id)
        })?;
        let wanted = TurnKey::of(turn);
        Ok(keys.iter().position(|key| *key == wanted).map(|ordinal| ordinal as u64))
    }
}

/// Turns do not depend on a session's place, so reading them need not wait for its ancestors' sums.
fn unsettled_row(tables: &Tables, id: &SessionId) -> Result<SessionRow> {
    let row = catalog::session_row(tables, id)?.filter(|row| row.exists);
    row.ok_or_else(|| Error::UnknownSession(id.to_string()))
}

/// A turn without a time is given `started`, that of its session.
pub(in crate::store) fn read_turn(
    evidence: &mut EvidenceReader,
    place: TurnPlace,
    started: Time,
) -> Result<Turn> {
    let frame = evidence.cache.frame(evidence.epoch_dir, place.frame)?;
    let (run, fact) = place.event_in(&frame)?;
    match (run.import, fact) {
        (_, Fact::Turn(turn)) => Ok(turn.clone()),
        (Some(import), Fact::ImportedTurn(turn)) => {
            let content = evidence.content(import.generation, turn)?;
            let at = turn.at.unwrap_or(started);
            Ok(Turn {
                model: content.model,
                ..Turn::new(turn.id.clone(), turn.role, at, content.blocks)
            })
        }
        _ => Err(Error::Bug(format!("a turn of {} is not where it should be", run.session))),
    }
}
