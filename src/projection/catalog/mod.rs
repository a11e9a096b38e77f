//! The built-in projection: sessions, their turns, lineage and usage, and the archived files.
//!
//! Every fold here is idempotent and commutative over imported events. Where copies disagree, the
//! winner is chosen by content, so neither repeats nor the order of files change an answer.
//!
//! The tables are private. The rest of the crate reads them through `lookups` and its like.

mod charges;
mod dispatch;
mod evidence;
pub(crate) mod files;
mod forest;
pub(crate) mod ledger;
mod listing;
mod lookups;
mod numbers;
pub(crate) mod problems;
mod provenance;
mod responses;
pub(crate) mod rows_read;
pub(crate) mod schema;
mod sessions;
pub(crate) mod tombstones;
mod turns;

use foldhash::HashMap;
use indexmap::IndexSet;
use parking_lot::Mutex;

pub(crate) use charges::ResponseKey;
pub(crate) use dispatch::{all_makers, makers_of};
pub(crate) use evidence::{EvidenceReader, FrameCache, origins};
pub(crate) use files::generation;
pub(crate) use lookups::*;
pub(crate) use responses::ResponseRow;
pub(crate) use sessions::{Link, SessionRow, TreePosition};
pub(crate) use turns::{TurnKey, TurnPlace, keys as turn_keys, shown_turns};

use super::{Projection, Tables};
use crate::error::Result;
use crate::model::{Entry, EventGroup, Fact, Frame, SessionId, TurnId};
use charges::Charges;
use schema::{PARENTS_AND_ORIGINS, TOTALS, Totals};
use sessions::SESSIONS;
use turns::{GroupAddress, KnownTurns};

#[derive(Default)]
pub(crate) struct Catalog {
    /// Sessions whose place in the forest or the listings may have changed.
    unsettled: IndexSet<SessionId>,
    charges: Charges,
    /// What has been added to the totals since they were last written.
    added: Totals,
    known_turns: KnownTurns,
    /// From a session to one of its declared ancestors. They keep checks for cycles from climbing a
    /// long chain again and again.
    pub shortcuts: HashMap<SessionId, SessionId>,
    /// Sessions that were written together are often read one after another.
    pub frames: Mutex<FrameCache>,
}

impl Projection for Catalog {
    const NAME: &'static str = "catalog";
    const VERSION: u32 = 9;

    fn fold(&mut self, frame: &Frame, tables: &mut Tables) -> Result<()> {
        files::fold(frame, tables, &mut self.added)?;
        problems::fold(frame, tables, &mut self.added)?;
        self.known_turns.fold_growth(frame, tables, |tables, id| {
            Ok(tables.get(SESSIONS, id)?.unwrap_or_default().turns)
        })?;
        provenance::fold_files_seen(frame, &mut self.unsettled, tables)?;
        frame.entries.iter().zip(0..).try_for_each(|(entry, index)| match entry {
            Entry::Events(group) => self.fold_run((frame.offset, index), group, tables),
            _ => Ok(()),
        })
    }

    fn settle(&mut self, tables: &mut Tables) -> Result<()> {
        let mut totals = tables.get(TOTALS, &())?.unwrap_or_default();
        totals.absorb(&std::mem::take(&mut self.added));
        let charged = std::mem::take(&mut self.charges).post(tables)?;
        forest::settle(std::mem::take(&mut self.unsettled), charged, tables, &mut totals)?;
        tables.put(TOTALS, &(), &totals)
    }
}

impl Catalog {
    /// Where the turn is that a runtime appended to a session under that id, if one did.
    pub fn find_turn(
        &mut self,
        tables: &Tables,
        session: &SessionId,
        turn: &TurnId,
    ) -> Result<Option<TurnPlace>> {
        self.known_turns.find(tables, session, turn)
    }

    fn fold_run(
        &mut self,
        at: GroupAddress,
        group: &EventGroup,
        tables: &mut Tables,
    ) -> Result<()> {
        let id = &group.session;
        let mut row = tables.get(SESSIONS, id)?.unwrap_or_default();
        let existed = row.exists;
        for fact in &group.facts {
            row.learn(fact, group.import.is_some());
        }
        if row.has_rivals {
            self.shortcuts.clear();
        }
        provenance::fold_run(group, &mut row, tables)?;
        self.known_turns.fold(at, group, &mut row.turns, &mut self.charges, tables)?;
        tables.put(SESSIONS, id, &row)?;

        self.unsettled.insert(id.clone());
        self.added.events += group.facts.len() as u64;
        if row.exists && !existed {
            responses::claim_awaited(id, &mut self.charges, tables)?;
        }
        group.facts.iter().try_for_each(|fact| match fact {
            Fact::Response(response) => responses::fold(id, response, &mut self.charges, tables),
            Fact::Landmark(landmark) => {
                dispatch::fold_landmark(id, landmark, &mut self.unsettled, tables)
            }
            Fact::SubagentParent(relation) => {
                tables.put(PARENTS_AND_ORIGINS, &relation.parent, &())
            }
            Fact::Origin(origin) => tables.put(PARENTS_AND_ORIGINS, &origin.from, &()),
            Fact::Claim(claim) => dispatch::fold_summary(claim, tables),
            _ => Ok(()),
        })
    }
}
