//! Removing sessions for good, and the tombstones that keep them out.

use indexmap::IndexSet;

use super::holders::{self, Holder};
use super::removal::Removal;
use super::{ForgetTarget, NewLog, RewriteReport, branches, only_copies};
use crate::control::Control;
use crate::error::{Error, Result};
use crate::ingest::reimport::FileIndex;
use crate::log::HasLogSnapshot;
use crate::model::{Entry, EventGroup, Fact, SessionHash, SessionId, Time, Tombstone};
use crate::projection::catalog::tombstones;
use crate::store::read::session;
use crate::store::{Session, Store};

/// A runtime may spawn a descendant during one rewrite, which then takes another.
const MAX_PASSES: usize = 16;

/// What [`Store::forget`] would remove, as the store stands.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ForgetPlan {
    /// The sessions, each followed by its descendants.
    pub sessions: Vec<Session>,
    /// How many archived files go with them.
    pub files: u64,
    /// The size of those files, in all their generations.
    pub bytes: u64,
    /// Those files, by their path below the agent's home, that the agent no longer has on this
    /// machine, or not in full. Of them, as of appended sessions, the store may have the only copy.
    pub only_copies: Vec<String>,
    /// The sessions that stay and hold copies of their text.
    pub holders: Vec<Holder>,
    tombstones: Vec<Tombstone>,
}

impl Store {
    /// Works out what forgetting `ids` and their descendants means. It changes nothing.
    ///
    /// Only whole files are removed, so a session whose lines lie in another's file is refused with
    /// [`Error::SharedFile`].
    pub fn plan_forget(&self, ids: &[SessionId]) -> Result<ForgetPlan> {
        let targets: Vec<_> = ids.iter().cloned().map(ForgetTarget::Session).collect();
        self.plan_forget_targets(&targets)
    }

    /// As [`plan_forget`](Self::plan_forget), also for whole projects and for single files.
    pub fn plan_forget_targets(&self, targets: &[ForgetTarget]) -> Result<ForgetPlan> {
        let mut traces = IndexSet::new();
        for target in targets {
            self.archive.read(|tables, _| target.add_traces(tables, &mut traces))?;
        }
        let now = Time::now();
        self.plan_removal(traces.into_iter().map(|trace| Tombstone::new(trace, now)).collect())
    }

    /// What taking in `tombstones`, which may be another store's, would remove.
    pub(crate) fn plan_removal(&self, tombstones: Vec<Tombstone>) -> Result<ForgetPlan> {
        self.archive.read(|tables, log_snapshot| {
            let removal = Removal::of(tables, &tombstones)?;
            let sessions = removal.sessions.iter().map(|id| session::load(tables, id));
            Ok(ForgetPlan {
                sessions: sessions.collect::<Result<_>>()?,
                files: removal.files.len() as u64,
                bytes: removal.files.iter().map(|file| file.bytes()).sum(),
                only_copies: only_copies::among(tables, &removal.files)?,
                holders: holders::of(tables, log_snapshot, &removal)?,
                tombstones: tombstones.clone(),
            })
        })
    }

    /// Removes what `plan` names, and any descendant that has arrived since, from the log and from
    /// everything derived. Tombstones keep syncs and appends from bringing them back.
    ///
    /// See [`vacuum`](Self::vacuum) for what all rewrites have in common.
    pub fn forget(&self, plan: &ForgetPlan, control: &Control) -> Result<RewriteReport> {
        let bytes_before = self.archive.log.snapshot()?.size();
        self.remove(plan.tombstones.clone(), control)?;
        Ok(RewriteReport { bytes_before, bytes_after: self.archive.log.snapshot()?.size() })
    }

    /// Takes in `copies` of tombstones, and returns how many sessions that removed.
    pub(in crate::store) fn remove(
        &self,
        mut copies: Vec<Tombstone>,
        control: &Control,
    ) -> Result<u64> {
        self.rewriting(control, || {
            let mut removed = 0;
            for _ in 0..MAX_PASSES {
                let (removal, entries) = self.archive.read(|tables, _| {
                    let removal = Removal::of(tables, &copies)?;
                    let entries = tombstones::entries_for(tables, &removal.tombstones)?;
                    Ok((removal, entries))
                })?;
                if !removal.is_empty() {
                    self.rewrite_without(&removal, entries, control)?;
                    removed += removal.sessions.len() as u64;
                } else if !entries.is_empty() {
                    self.archive.commit_entries(entries)?;
                } else {
                    return Ok(removed);
                }
                copies = removal.tombstones;
            }
            Err(Error::Stopped)
        })
    }

    fn rewrite_without(
        &self,
        removal: &Removal,
        mut first: Vec<Entry>,
        control: &Control,
    ) -> Result<()> {
        tracing::info!(
            sessions = removal.sessions.len(),
            files = removal.files.len(),
            "forgetting"
        );
        let branches = self
            .archive
            .read(|tables, _| branches::losing_their_origin(tables, &removal.sessions))?;
        // What a branch inherits comes before its own turns, so its start has to come first of all.
        for (session, turns) in self.inherited_turns(branches, &removal.sessions)? {
            let row = self.archive.read(|tables, _| session::row(tables, &session))?.0;
            let start = Fact::from(row.start.unwrap_or_default());
            for fact in [start].into_iter().chain(turns.into_iter().map(Fact::from)) {
                first.push(Entry::Events(EventGroup {
                    session: session.clone(),
                    import: None,
                    facts: vec![fact],
                }));
            }
        }

        let keep = |entry: &Entry| removal.spares(entry);
        let mut next = NewLog::begin(&self.archive, &keep, control)?;
        for entry in first {
            next.add(entry)?;
        }
        if !removal.namesakes.is_empty() {
            let mut file_index =
                FileIndex::of(&self.archive.log.snapshot()?, |_| next.control.check())?;
            file_index.generations.retain(|id, _| removal.namesakes.contains(id));
            next.reimport_exactly(&file_index)?;
        }
        // What a salvage set aside holds the text too, so it goes when the new log takes over.
        self.archive.log.remove_set_aside()?;
        next.finish().map(drop)
    }

    /// The tombstones that stand, oldest first.
    pub fn tombstones(&self) -> Result<Vec<Tombstone>> {
        let mut all = self.archive.read_files(|tables, _| tombstones::standing(tables))?;
        all.sort_by_key(|tombstone| tombstone.at);
        Ok(all)
    }

    /// Lifts the tombstones that have one of `names` as their id, or as the whole id of one of their
    /// sessions, and returns them. The next sync takes in whatever files the agents still have.
    pub fn lift_tombstones(&self, names: &[impl AsRef<str>]) -> Result<Vec<Tombstone>> {
        let matches = |tombstone: &Tombstone, name: &str| {
            tombstone.sessions.contains(&SessionHash::of(name))
                || tombstone.id.to_string().eq_ignore_ascii_case(name)
        };
        let mut lifted = self.tombstones()?;
        let mut names_given = names.iter().map(AsRef::as_ref);
        if let Some(name) =
            names_given.find(|name| !lifted.iter().any(|known| matches(known, name)))
        {
            return Err(Error::UnknownTombstone(name.into()));
        }
        lifted.retain(|tombstone| names.iter().any(|name| matches(tombstone, name.as_ref())));
        for tombstone in &mut lifted {
            tombstone.is_lifted = true;
        }
        self.archive.commit_entries(lifted.iter().cloned().map(Entry::from).collect())?;
        Ok(lifted)
    }
}
