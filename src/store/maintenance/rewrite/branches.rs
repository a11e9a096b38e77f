//! An appended branch copies nothing from its origin. So before the origin is forgotten, each branch
//! that stays is given its own copy of the turns up to the fork.

use foldhash::HashMap;
use indexmap::IndexSet;

use crate::error::Result;
use crate::log::HasLogSnapshot;
use crate::model::{Fact, Origin, OriginKind, SessionId, Turn, TurnId, codec};
use crate::projection::Tables;
use crate::projection::catalog;
use crate::store::{Page, Store};

/// The appended sessions that stay, and whose origin is among those that are `removed`.
pub(super) fn losing_their_origin(
    tables: &Tables,
    removed: &IndexSet<SessionId>,
) -> Result<Vec<SessionId>> {
    let mut branches = Vec::new();
    for row in catalog::session_rows(tables) {
        let (id, row) = row?;
        if row.origin.is_some_and(|origin| removed.contains(&origin.from)) && !removed.contains(&id)
        {
            branches.push(id);
        }
    }
    Ok(branches)
}

impl Store {
    /// For each of `branches`, the turns that it has from the `removed` sessions that it comes from.
    /// They carry no usage, because the branch did not make those requests.
    pub(super) fn inherited_turns(
        &self,
        branches: Vec<SessionId>,
        removed: &IndexSet<SessionId>,
    ) -> Result<Vec<(SessionId, Vec<Turn>)>> {
        if branches.is_empty() {
            return Ok(Vec::new());
        }
        let forks = self.forks()?;
        let mut histories = Vec::new();
        for branch in branches {
            let (mut history, mut visited) = (Vec::new(), IndexSet::new());
            let mut heir = &branch;
            while let Some((origin, appended_before)) = forks.get(heir)
                && removed.contains(&origin.from)
                && visited.insert(&origin.from)
            {
                let mut turns = self.turns(&origin.from, Page::ALL)?.items;
                let named = origin
                    .turn_id
                    .as_ref()
                    .and_then(|id| turns.iter().position(|turn| turn.id == *id));
                let started = self.session(heir)?.started_at;
                turns.truncate(match (named, appended_before) {
                    // A revision replaces the turn that it names.
                    (Some(index), _) => index + usize::from(origin.kind == OriginKind::Branch),
                    (None, Some(count)) => *count,
                    (None, None) => turns.iter().take_while(|turn| turn.at <= started).count(),
                });
                history.splice(0..0, turns.into_iter().map(|turn| copy_of(&origin.from, turn)));
                heir = &origin.from;
            }
            histories.push((branch, history));
        }
        Ok(histories)
    }

    /// Each appended origin, and how many turns its session had then, if that was appended too.
    fn forks(&self) -> Result<HashMap<SessionId, (Origin, Option<usize>)>> {
        let (mut forks, mut turns) = (HashMap::default(), HashMap::<SessionId, usize>::default());
        let log_snapshot = self.archive.log.snapshot()?;
        for frame in log_snapshot.decoded_frames() {
            let frame = frame?;
            for event in frame.events().filter(|event| event.imported_from.is_none()) {
                match event.fact {
                    Fact::SessionStarted(_) => {
                        turns.entry(event.session.clone()).or_default();
                    }
                    Fact::Turn(_) => *turns.entry(event.session.clone()).or_default() += 1,
                    Fact::Origin(origin) => {
                        let fork = (origin.clone(), turns.get(&origin.from).copied());
                        forks.entry(event.session.clone()).or_insert(fork);
                    }
                    _ => {}
                }
            }
        }
        Ok(forks)
    }
}

/// The copy gets an id of its own, since the branch may have used the same one, or may yet.
fn copy_of(origin: &SessionId, turn: Turn) -> Turn {
    let hash = u64::from_be_bytes(codec::digest(&[origin.as_bytes(), turn.id.as_bytes()]));
    let id = TurnId::new(format!("inherited-{hash:016x}")).unwrap_or(turn.id);
    Turn { id, usage: None, ..turn }
}
