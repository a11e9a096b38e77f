//! Works out which sessions and files a set of tombstones removes.

use std::cmp::Reverse;

use foldhash::HashSet;
use indexmap::IndexSet;

use crate::error::{Error, Result};
use crate::kept_out::{self, KeptOut, Ties};
use crate::model::{Entry, GenerationId, Reason, SessionId, Tombstone, Trace};
use crate::projection::Tables;
use crate::projection::catalog;
use crate::projection::catalog::{all_makers, tombstones};
use crate::store::read::files::{File, every_file};
use crate::store::read::lineage;

#[derive(Default)]
pub(super) struct Removal {
    /// Those that were given, once each knows all that it removes.
    pub tombstones: Vec<Tombstone>,
    /// Each followed by its descendants.
    pub sessions: IndexSet<SessionId>,
    pub files: Vec<File>,
    pub generations: HashSet<GenerationId>,
    /// Generations of other files that have the same name as one that goes. They are captured afresh,
    /// because the generations of one name are numbered, and may share bytes.
    pub namesakes: HashSet<GenerationId>,
}

impl Removal {
    /// Only what the `given` copies know counts, and not what the store's own copies know besides.
    pub fn of(tables: &Tables, given: &[Tombstone]) -> Result<Self> {
        let mut standing = Vec::new();
        for copy in given {
            let is_lifted = tombstones::stored(tables, copy)?.is_some_and(|known| known.is_lifted);
            if !is_lifted && !copy.is_lifted {
                standing.push(copy.clone());
            }
        }
        let mut removal = Self { tombstones: given.to_vec(), ..Self::default() };
        if standing.is_empty() {
            return Ok(removal);
        }
        let (known, (ties, sessions)) = (KeptOut::by(&standing), ties_in(tables)?);
        let closure = known.closure(&ties);
        let mut learnt = closure.learnt_since(&known, &ties);
        removal.find_sessions(tables, &closure, sessions)?;
        removal.find_files(tables, &closure, &mut learnt)?;
        for addition in kept_out::additions(&standing, &learnt) {
            for copy in removal.tombstones.iter_mut().filter(|copy| copy.id == addition.id) {
                copy.absorb(&addition);
            }
        }
        Ok(removal)
    }

    pub fn is_empty(&self) -> bool {
        self.sessions.is_empty() && self.generations.is_empty()
    }

    /// Whether the new log has the entry as it is.
    pub fn spares(&self, entry: &Entry) -> bool {
        match (entry.generation(), entry) {
            (Some(id), _) => !self.generations.contains(&id) && !self.namesakes.contains(&id),
            (None, Entry::Events(group)) => !self.sessions.contains(&group.session),
            (None, Entry::Unknown(unknown)) => {
                unknown.session().is_none_or(|id| !self.sessions.contains(id))
            }
            (None, _) => !super::only_saves_work(entry),
        }
    }

    fn find_sessions(
        &mut self,
        tables: &Tables,
        closure: &KeptOut,
        mut all: TreeSizes,
    ) -> Result<()> {
        all.retain(|(id, _)| closure.has_session(id));
        // The largest trees first, so that none is walked twice.
        all.sort_by_key(|&(_, descendants)| Reverse(descendants));
        for (top, _) in all {
            if !self.sessions.contains(&top) {
                let below = lineage::descendants(tables, &top)?;
                self.sessions.insert(top);
                self.sessions.extend(below);
            }
        }
        Ok(())
    }

    fn find_files(
        &mut self,
        tables: &Tables,
        closure: &KeptOut,
        learnt: &mut Vec<(Trace, Reason)>,
    ) -> Result<()> {
        let mut staying = Vec::new();
        for file in every_file(tables)? {
            let reason = file.traces().iter().find_map(|traces| closure.reason_for_file(traces));
            self.refuse_if_shared(tables, &file, reason.is_some())?;
            let Some(reason) = reason else {
                staying.push(file);
                continue;
            };
            // If it is ever caught half written, only its place will say whose it is.
            for home_path in file.home_paths() {
                learnt.push((Trace::file(&file.source, home_path), reason));
            }
            self.generations.extend(file.generation_ids());
            self.files.push(file);
        }
        let names: HashSet<_> =
            self.files.iter().map(|file| (&file.source, &file.stream)).collect();
        for file in staying.iter().filter(|file| names.contains(&(&file.source, &file.stream))) {
            self.namesakes.extend(file.generation_ids());
        }
        Ok(())
    }

    /// Only whole files are removed, so all the sessions in one go together or stay together.
    fn refuse_if_shared(&self, tables: &Tables, file: &File, is_removed: bool) -> Result<()> {
        for generation in file.generation_ids() {
            for session in catalog::sessions_in_generation(tables, generation)? {
                if self.sessions.contains(&session) != is_removed {
                    let host = file.owner.clone().unwrap_or_else(|| session.clone());
                    return Err(Error::SharedFile { session, host });
                }
            }
        }
        Ok(())
    }
}

/// Every session, with its number of descendants.
type TreeSizes = Vec<(SessionId, u64)>;

fn ties_in(tables: &Tables) -> Result<(Ties, TreeSizes)> {
    let (mut ties, mut sessions) = (Ties::default(), Vec::new());
    for row in catalog::session_rows(tables) {
        let (id, row) = row?;
        // A subagent of which only a sidecar has arrived is no session yet, but may name its call.
        if let Some(cue) = row.dispatch_cue() {
            ties.add_dispatch(&id, cue);
        }
        let Some(place) = &row.place else { continue };
        ties.add_session(&id);
        let declared = row.declared.as_ref().map(|relation| &relation.parent);
        for parent in place.link.wanted().into_iter().chain(declared) {
            ties.add_child(&id, parent);
        }
        sessions.push((id, place.descendants));
    }
    for row in all_makers(tables) {
        let (cue, makers) = row?;
        for maker in makers {
            ties.add_maker(cue, maker);
        }
    }
    Ok((ties, sessions))
}
