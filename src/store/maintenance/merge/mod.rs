//! Taking in another store: its tombstones, then its archived files, then its appended events.
//!
//! Each part compares what the two stores hold and adds the difference. So a merge needs no record of
//! earlier ones, repeats harmlessly, and resumes by being run again.

mod appended;
mod fork;
mod history;
mod new_files;

use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use crate::control::Control;
use crate::error::{IoContext, Result};
use crate::ingest::reimport::{FileIndex, Tombstones, reimport};
use crate::log::{Log, LogSnapshot};
use crate::model::{SessionId, Tombstone, TombstoneId};
use crate::projection::catalog;
use crate::projection::catalog::schema::{Counts, Totals};
use crate::store::maintenance::backup::wrong;
use crate::store::{ForgetPlan, Store};
use history::Histories;
use new_files::FileSurvey;

/// Another store, read and ready to be [merged](Store::merge).
pub struct MergePlan {
    other: OtherStore,
    /// `None` if the merge is to remove nothing.
    removals: Option<ForgetPlan>,
}

impl MergePlan {
    /// What the other store's tombstones would remove from this one, if anything.
    pub fn removals(&self) -> Option<&ForgetPlan> {
        self.removals.as_ref().filter(|plan| removes_anything(plan))
    }

    /// Leaves the other store's tombstones out, so that the merge removes nothing.
    pub fn leave_out_tombstones(&mut self) {
        self.removals = None;
    }
}

/// What a merge did.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct MergeReport {
    /// The sessions, subagents and turns that are new.
    pub added: Counts,
    /// How many bytes of agents' files are new.
    pub archived_bytes: u64,
    /// How many files and appended sessions stayed out, because they are forgotten.
    pub left_out: u64,
    /// The sessions about which the two stores disagreed, and how that stands.
    pub conflicts: Vec<(SessionId, String)>,
    /// Sessions of this store that are now known to descend from a forgotten one. They stay until
    /// the plan is given to [`Store::forget`].
    pub descendants: Option<ForgetPlan>,
}

/// All that one reading of another store's log tells.
struct OtherStore {
    dir: PathBuf,
    log_snapshot: LogSnapshot,
    file_index: FileIndex,
    survey: FileSurvey,
    histories: Histories,
    tombstones: IndexMap<TombstoneId, Tombstone>,
}

impl OtherStore {
    fn read(dir: &Path) -> Result<Self> {
        let is_folder = dir.metadata().context("read", dir)?.is_dir();
        let log_snapshot = if is_folder { Log::peek(&dir.join("log"))? } else { None };
        let log_snapshot = log_snapshot.ok_or_else(|| wrong(dir, "is not a kinlog store"))?;
        let (mut survey, mut histories) = (FileSurvey::default(), Histories::default());
        let mut tombstones = IndexMap::<_, Tombstone>::new();
        let file_index = FileIndex::of(&log_snapshot, |frame| {
            survey.note(frame);
            histories.note(frame);
            for entry in &frame.entries {
                if let Some(copy) = entry.tombstone() {
                    tombstones.entry(copy.id).or_insert_with(|| copy.clone()).absorb(&copy);
                }
            }
            Ok(())
        })?;
        Ok(Self { dir: dir.into(), log_snapshot, file_index, survey, histories, tombstones })
    }
}

impl Store {
    /// Reads the store in `dir`, and works out what its tombstones mean for this one. It changes
    /// neither. The other may be in use, or on a medium that cannot be written.
    pub fn plan_merge(&self, dir: impl AsRef<Path>) -> Result<MergePlan> {
        let dir = dir.as_ref();
        self.refuse_own(dir)?;
        let other = self.archive.across_rewrites(|| OtherStore::read(dir))?;
        let removals = Some(self.plan_removal(other.tombstones.values().cloned().collect())?);
        Ok(MergePlan { other, removals })
    }

    /// Carries out `plan`, [removals](MergePlan::removals) included. The other store is only read.
    ///
    /// Stores that have merged each other give the same answers, in whatever order they did it. After
    /// [`Error::Stopped`] or a crash, what was finished stays, and the next merge does the rest.
    pub fn merge(&self, plan: MergePlan, control: &Control) -> Result<MergeReport> {
        let MergePlan { other, removals } = plan;
        if let Some(plan) = &removals {
            self.forget(plan, control)?;
        }
        let (before, known_conflicts) = self.totals_and_conflicts()?;

        // If either log is rewritten meanwhile, this starts over with a new reading of the other.
        let (dir, mut first_reading) = (other.dir.clone(), Some(other));
        let left_out = self.archive.across_rewrites(|| {
            let other = first_reading.take().map_or_else(|| OtherStore::read(&dir), Ok)?;
            let files = self.indexing(control, || self.take_files(&other, control))?;
            Ok(files + self.take_appended(&other, control)?)
        })?;
        // This also indexes the appended turns.
        self.indexing(control, || self.archive.save())?;

        let (after, mut conflicts) = self.totals_and_conflicts()?;
        conflicts.retain(|conflict| known_conflicts.binary_search(conflict).is_err());
        let descendants = match removals {
            Some(_) => Some(self.plan_removal(self.tombstones()?)?),
            None => None,
        };
        Ok(MergeReport {
            added: added(&before, &after),
            archived_bytes: after.evidence_bytes.saturating_sub(before.evidence_bytes),
            left_out,
            conflicts,
            descendants: descendants.filter(removes_anything),
        })
    }

    /// Returns how many files stayed out.
    fn take_files(&self, other: &OtherStore, control: &Control) -> Result<u64> {
        let archive = &*self.archive;
        let lock = archive.log.capture_lock()?;
        let _guard = lock.acquire_unless_stopped(control)?;
        new_files::copy(other, archive, control)?;
        let report = reimport(&other.file_index, archive, Tombstones::Heed, control)?;
        archive.save().map(|()| report.files_forgotten)
    }

    /// The conflicts are sorted.
    fn totals_and_conflicts(&self) -> Result<(Totals, Vec<(SessionId, String)>)> {
        self.archive.read(|tables, _| {
            let mut conflicts = catalog::conflicts(tables).collect::<Result<Vec<_>>>()?;
            conflicts.sort();
            Ok((catalog::totals(tables)?, conflicts))
        })
    }
}

fn removes_anything(plan: &ForgetPlan) -> bool {
    !plan.sessions.is_empty() || plan.files > 0
}

fn added(before: &Totals, after: &Totals) -> Counts {
    let [before, after] = [before, after].map(|totals| totals.by_source.values().sum::<Counts>());
    Counts {
        sessions: after.sessions.saturating_sub(before.sessions),
        subagents: after.subagents.saturating_sub(before.subagents),
        turns: after.turns.saturating_sub(before.turns),
    }
}
