//! The quick order in which to read every session.

use crate::error::Result;
use crate::model::SessionId;
use crate::projection::catalog;
use crate::projection::catalog::shown_turns;
use crate::store::Snapshot;

impl Snapshot {
    /// Every session, by where its first turn lies in the log. Neighbours share frames, so reading
    /// their [turns](Self::turns) in this order unpacks each frame about once.
    pub fn sessions_in_log_order(&self) -> Result<Vec<SessionId>> {
        self.read(|tables, _| {
            let mut sessions = Vec::new();
            for entry in catalog::session_rows(tables) {
                let (id, row) = entry?;
                if row.exists {
                    let first = shown_turns(tables, &id, &row.turns, 0..1)?.pop();
                    sessions.push((first.map(|turn| turn.frame), id));
                }
            }
            sessions.sort_unstable();
            Ok(sessions.into_iter().map(|(_, id)| id).collect())
        })
    }
}
