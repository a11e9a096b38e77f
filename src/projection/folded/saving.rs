//! Writes a projection's changes to its file, and builds that file from the log.

use std::ops::DerefMut;

use super::{Folded, REBUILD_BYTES};
use crate::error::{Error, Result};
use crate::log::{HasLogSnapshot, LogEnd, LogSnapshot};
use crate::projection::changes::Changes;
use crate::projection::database::{self, SavedTables};
use crate::projection::{Checkpoint, DerivedDir, DerivedFile, Projection, RebuildObserver, Tables};

/// Unsaved work that a busy writer may leave for each reader to repeat: some tens of milliseconds.
const BUSY_BACKLOG: usize = 64_000;

/// Unsaved work that may be left behind for good: well under a millisecond.
const IDLE_BACKLOG: usize = 200;

/// The same in rows, because one event at the end of a long chain changes every row above it.
const IDLE_ROWS: usize = 2_000;

#[derive(Clone, Copy)]
pub(crate) enum SaveWhen {
    /// More is coming, so only a long backlog is saved.
    Busy,
    /// The work is done, so any backlog that is worth a commit is saved.
    Idle,
}

/// Changes that are on their way to the file.
struct PendingSave {
    from: Option<Checkpoint>,
    to: Checkpoint,
    changes: Changes,
}

/// The file as a save has left it.
pub(crate) struct FinishedSave {
    from: Option<Checkpoint>,
    to: Checkpoint,
    tables: SavedTables,
}

impl PendingSave {
    /// The caller holds the lock.
    fn write(self, file: &DerivedFile) -> Result<FinishedSave> {
        let Self { from, to, changes } = self;
        let saved = database::save(&file.path(), from, to, &changes);
        // Some pages are read only by a writer, so a check would not find this damage again.
        if let Err(Error::Derived(why)) = &saved {
            file.discard(why)?;
        }
        Ok(FinishedSave { from, to, tables: saved? })
    }
}

impl<P: Projection> Folded<P> {
    /// Folds the whole log into a new file, and then puts that in place of the old one.
    pub fn rebuild(
        file: &DerivedFile,
        observer: Option<RebuildObserver>,
        log: &impl HasLogSnapshot,
    ) -> Result<()> {
        file.rebuild(|draft| Self::new(Some(draft.clone()), observer).build(draft, log).map(drop))
    }

    /// Lends `compare` tables that were folded from the start of the log to `log_snapshot`. If they
    /// need a file, they use `scratch`, or a temporary one if that cannot be written.
    pub fn afresh<T>(
        scratch: DerivedFile,
        log_snapshot: &LogSnapshot,
        compare: impl FnOnce(&Tables) -> Result<T>,
    ) -> Result<T> {
        let fold = |file: Option<&DerivedFile>| {
            let mut folded = Self::new(file.cloned(), None);
            folded.reload(log_snapshot)?;
            match file {
                Some(file) => folded.fold_saving(file, log_snapshot, |_| ())?,
                None => folded.fold_to(log_snapshot, |_, _| Ok(()))?,
            }
            folded.settle()?;
            compare(&folded.tables)
        };
        if !scratch.is_writable() {
            return fold(temporary_file().as_ref());
        }
        scratch.locked(|| {
            scratch.remove()?;
            let answer = fold(Some(&scratch));
            scratch.remove().and(answer)
        })
    }

    /// Saves if that is due.
    pub fn save(&mut self, when: SaveWhen, log: &impl HasLogSnapshot) -> Result<()> {
        if let Some(saved) = Self::write_backlog(&mut *self, when, log)? {
            self.continue_from(saved);
        }
        Ok(())
    }

    /// The first half of a save. It lets go of `folded` before it writes, which takes several syncs.
    pub fn write_backlog(
        mut folded: impl DerefMut<Target = Self>,
        when: SaveWhen,
        log: &impl HasLogSnapshot,
    ) -> Result<Option<FinishedSave>> {
        let file = folded.file.as_ref().filter(|file| folded.is_due(when) && file.is_writable());
        let Some(file) = file.cloned() else { return Ok(None) };
        // Whoever holds the lock is saving the same events.
        let saved = file.try_locked(|| {
            let log_snapshot = folded.reload_to_write(&file, log)?;
            if folded.bytes_behind(&log_snapshot) > Some(REBUILD_BYTES) {
                folded.fold_saving(&file, &log_snapshot, |_| ())?;
            } else {
                folded.fold_to(&log_snapshot, |_, _| Ok(()))?;
            }
            let pending = if folded.is_due(when) { folded.begin_save()? } else { None };
            drop(folded);
            pending.map(|pending| pending.write(&file)).transpose()
        })?;
        Ok(saved.flatten())
    }

    /// The second half of a save: the changes in memory give way to the file that now has them.
    pub fn continue_from(&mut self, FinishedSave { from, to, tables }: FinishedSave) {
        if self.base != from {
            return;
        }
        if self.reached_end() != Some(to.end) {
            // More was folded meanwhile. The next catch-up folds that again, over the new file.
            return self.reset();
        }
        self.last_save = self.tables.changes.len();
        self.tables.saved = Some(tables);
        self.tables.changes = Changes::default();
        (self.base, self.backlog) = (Some(to), 0);
    }

    /// Folds and saves a long stretch, with progress shown. The caller holds the lock.
    pub(super) fn build(
        &mut self,
        file: &DerivedFile,
        log: &impl HasLogSnapshot,
    ) -> Result<LogSnapshot> {
        let log_snapshot = self.reload_to_write(file, log)?;
        let total = self.bytes_behind(&log_snapshot).unwrap_or_default();
        let observer = self.observer.clone();
        let report = |left: u64| {
            if let Some(observer) = &observer {
                observer(total.saturating_sub(left), total);
            }
        };
        let is_new = self.base.is_none();
        self.fold_saving(file, &log_snapshot, report)?;
        self.save_locked(file)?;
        if is_new && !file.is_temporary() {
            self.detach();
            if let Err(error) = database::compact(&file.path()) {
                tracing::info!(%error, "the new file is left uncompacted");
            }
            self.reload(&log_snapshot)?;
            self.fold_to(&log_snapshot, |_, _| Ok(()))?;
        }
        report(0);
        Ok(log_snapshot)
    }

    fn is_due(&self, when: SaveWhen) -> bool {
        match when {
            SaveWhen::Busy => self.backlog > BUSY_BACKLOG.max(self.last_save),
            // No later process could use it.
            SaveWhen::Idle if self.file.as_ref().is_some_and(DerivedFile::is_temporary) => false,
            SaveWhen::Idle if self.base.is_none() => self.backlog > 0,
            SaveWhen::Idle => self.backlog > IDLE_BACKLOG || self.tables.changes.len() > IDLE_ROWS,
        }
    }

    /// As `reload`, for the holder of the lock. A file that is damaged, or that is of another version
    /// or log, is removed. One that merely cannot be read now is an error.
    fn reload_to_write(
        &mut self,
        file: &DerivedFile,
        log: &impl HasLogSnapshot,
    ) -> Result<LogSnapshot> {
        self.detach();
        let opened = match SavedTables::open_repairing(&file.path()) {
            Err(Error::Derived(why)) => file.discard(&why).map(|()| None)?,
            opened => opened?,
        };
        let log_snapshot = self.attach(opened, log)?;
        if self.base.is_none() {
            file.remove()?;
        }
        Ok(log_snapshot)
    }

    /// Saves as it goes, so that memory stays bounded and a crash loses little.
    fn fold_saving(
        &mut self,
        file: &DerivedFile,
        log_snapshot: &LogSnapshot,
        report: impl Fn(u64),
    ) -> Result<()> {
        self.fold_to(log_snapshot, |folded, left| {
            report(left);
            if folded.is_due(SaveWhen::Busy) { folded.save_locked(file) } else { Ok(()) }
        })
    }

    /// The caller holds the lock, and has reloaded under it.
    fn save_locked(&mut self, file: &DerivedFile) -> Result<()> {
        if let Some(pending) = self.begin_save()? {
            self.continue_from(pending.write(file)?);
        }
        Ok(())
    }

    fn begin_save(&mut self) -> Result<Option<PendingSave>> {
        self.settle()?;
        let Some(LogSnapshot { epoch_dir, end }) = &self.reached else { return Ok(None) };
        let to = Checkpoint { version: P::VERSION, epoch: epoch_dir.epoch, end: *end };
        if self.base == Some(to) {
            return Ok(None);
        }
        self.detach();
        Ok(Some(PendingSave { from: self.base, to, changes: self.tables.changes.clone() }))
    }

    fn reached_end(&self) -> Option<LogEnd> {
        self.reached.as_ref().map(|reached| reached.end)
    }
}

/// A file for a projection that cannot use its own. Without one, it has to fit in memory.
pub(super) fn temporary_file() -> Option<DerivedFile> {
    let dir = DerivedDir::temporary();
    let dir = dir.inspect_err(|error| tracing::info!(%error, "deriving in memory"));
    Some(dir.ok()?.database("tables"))
}
