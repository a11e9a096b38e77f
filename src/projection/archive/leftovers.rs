//! What a rewrite does to `derived/`: the new catalog goes in, and all that the old log fed goes out.

use std::fs;

use super::Archive;
use crate::error::Result;
use crate::log::{HasLogSnapshot, LockGuard, LogSnapshot};
use crate::projection::catalog::Catalog;
use crate::projection::database::SavedTables;
use crate::projection::{Projection, Tables};

impl Archive {
    /// Answers `query` from the catalog as it was last saved, for when the log cannot be folded.
    pub fn read_saved<T>(&self, query: impl FnOnce(&Tables) -> Result<T>) -> Option<T> {
        let (tables, saved) = SavedTables::open(&self.catalog_file()).ok()??;
        let fits = (saved.version, saved.epoch)
            == (Catalog::VERSION, self.log.current_epoch_dir().ok()?.epoch);
        fits.then(|| query(&Tables { saved: Some(tables), ..Tables::default() }).ok())?
    }

    /// Puts the log and the catalog of `next` in place of its own, and then lets writers go on.
    pub fn succeed(&self, writers_excluded: LockGuard, next: Archive) -> Result<()> {
        let (log_snapshot, built, home) =
            (next.log.snapshot()?, next.catalog_file(), self.catalog_file());
        drop(next);
        let lock = self.saved_catalog().lock()?;
        // With the lock, readers wait for this catalog and derive none. Writers must not wait for it.
        let guard = lock.try_acquire()?;
        self.log.switch(&writers_excluded, log_snapshot)?;
        drop(writers_excluded);
        let _guard = guard.map_or_else(|| lock.acquire(), Ok)?;
        // Without it, the next query derives one.
        let _ = fs::rename(built, home);
        Ok(())
    }

    /// Removes every trace of other epochs. The caller holds the capture lock.
    pub fn clear_leftovers(&self) -> Result<()> {
        // The old epoch folder goes last: while it is there, whoever opens the store knows to
        // finish this.
        if !self.log.other_epoch_dirs()?.is_empty() {
            self.clear_stale_derived()?;
        }
        self.log.remove_leftovers()
    }

    pub fn clear_stale_derived(&self) -> Result<()> {
        self.derived.clear_other_epochs(self.log.current_epoch_dir()?.epoch, &*self.log.disk())
    }

    /// Finishes or undoes a rewrite whose process died.
    pub(super) fn clear_abandoned_leftovers(&self) -> Result<()> {
        if !self.log.has_leftovers()? {
            return Ok(());
        }
        let lock = self.log.capture_lock()?;
        let Some(_guard) = lock.try_acquire()? else { return Ok(()) };
        // In a copy that is only half made, the other epoch folder may be the only whole one.
        if !self.log.other_epoch_dirs()?.is_empty() {
            verify(&self.log.snapshot()?)?;
        }
        self.clear_leftovers()
    }
}

fn verify(log_snapshot: &LogSnapshot) -> Result<()> {
    log_snapshot.frames(log_snapshot.epoch_dir.start().offset).try_for_each(|frame| frame.map(drop))
}
