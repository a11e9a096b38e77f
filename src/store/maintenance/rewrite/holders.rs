//! Finds the sessions that survive a `forget` and hold copies of what it removes.

use std::collections::BTreeMap;

use foldhash::HashSet;

use super::branches;
use super::removal::Removal;
use crate::error::Result;
use crate::log::LogSnapshot;
use crate::model::{Attribute, Fact, SessionId, TurnId};
use crate::projection::Tables;
use crate::projection::catalog::{TurnKey, turn_keys};
use crate::store::read::session;

/// A shorter id may be a mere count, which unrelated sessions have in common.
const MIN_UNIQUE_ID_BYTES: usize = 16;

/// A session that stays, although its own files repeat a part of a forgotten one.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Holder {
    /// The session, or the owner of a file that has no conversation.
    pub session: SessionId,
    /// The most that it is known to hold.
    pub holds: Copies,
}

/// What one session holds of another, least first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Copies {
    /// A line that sums it up.
    Summary,
    /// The task that it gave its subagent, and the answer.
    TaskAndResult,
    /// Its subagent's messages, relayed as progress.
    Progress,
    /// Turns, as a fork and its origin share them.
    Turns,
    /// The turns up to the fork, of which an appended branch is given a copy when its origin goes.
    History,
}

pub(super) fn of(
    tables: &Tables,
    log_snapshot: &LogSnapshot,
    removal: &Removal,
) -> Result<Vec<Holder>> {
    HolderSearch::new(tables, removal)?.finish(log_snapshot)
}

struct HolderSearch<'a> {
    removal: &'a Removal,
    turns: HashSet<TurnKey>,
    found: BTreeMap<SessionId, Copies>,
}

impl<'a> HolderSearch<'a> {
    /// Starts with the holders that the removed sessions themselves name.
    fn new(tables: &Tables, removal: &'a Removal) -> Result<Self> {
        let mut search = Self { removal, turns: HashSet::default(), found: BTreeMap::new() };
        for id in removal.sessions.iter() {
            let (row, place) = session::row(tables, id)?;
            if let Some(parent) = place.link.parent() {
                search.note(parent, Copies::TaskAndResult);
            }
            // An appended branch copies nothing.
            if row.source.is_some() {
                search.turns.extend(turn_keys(tables, id)?);
                if let Some(origin) =
                    row.shown_origin().filter(|origin| session::row(tables, &origin.from).is_ok())
                {
                    search.note(&origin.from, Copies::Turns);
                }
            }
        }
        for branch in branches::losing_their_origin(tables, &removal.sessions)? {
            search.note(&branch, Copies::History);
        }
        Ok(search)
    }

    /// Adds those that only the events of surviving files reveal.
    fn finish(mut self, log_snapshot: &LogSnapshot) -> Result<Vec<Holder>> {
        if !self.removal.generations.is_empty() {
            for frame in log_snapshot.decoded_frames() {
                let frame = frame?;
                for event in frame.events() {
                    let survives = event
                        .imported_from
                        .is_some_and(|id| !self.removal.generations.contains(&id));
                    if let Some(copies) = survives.then(|| self.copies_in(event.fact)).flatten() {
                        self.note(event.session, copies);
                    }
                }
            }
        }
        Ok(self.found.into_iter().map(|(session, holds)| Holder { session, holds }).collect())
    }

    fn copies_in(&self, fact: &Fact) -> Option<Copies> {
        let is_removed = |id: &SessionId| self.removal.sessions.contains(id);
        let is_copied = |turn: &TurnId| {
            turn.len() >= MIN_UNIQUE_ID_BYTES && self.turns.contains(&TurnKey::of(turn))
        };
        match fact {
            Fact::ImportedTurn(turn) => is_copied(&turn.id).then_some(Copies::Turns),
            Fact::Origin(origin) => is_removed(&origin.from).then_some(Copies::Turns),
            Fact::Response(copy) => {
                copy.requested_by.as_ref().is_some_and(is_removed).then_some(Copies::Progress)
            }
            Fact::Claim(claim) => match &claim.what {
                Attribute::Origin(origin) => is_removed(&origin.from).then_some(Copies::Turns),
                Attribute::SummaryOf(turn, _) => is_copied(turn).then_some(Copies::Summary),
                _ => None,
            },
            _ => None,
        }
    }

    fn note(&mut self, id: &SessionId, copies: Copies) {
        if !self.removal.sessions.contains(id) {
            let most = self.found.entry(id.clone()).or_insert(copies);
            *most = copies.max(*most);
        }
    }
}
