//! What a rewrite does to `derived/`: the new catalog goes in, and all that the old log fed goes out.
//!
//! There, `NAME.lock` guards `NAME.redb` or the folder `NAME`. Its holder reads the log's tip only
//! once it has the lock, so whoever takes it after a switch outlasts every writer of the old epoch.

use std::collections::BTreeSet;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::Archive;
use crate::error::{IoContext, Result};
use crate::log::{HasTip, Lock, LockGuard, Tip, create_private_dir};
use crate::model::Epoch;
use crate::projection::catalog::Catalog;
use crate::projection::database::Snapshot;
use crate::projection::{Projection, Tables};

impl Archive {
    pub fn catalog_file(&self) -> PathBuf {
        self.derived_dir().join(Catalog::NAME).with_extension("redb")
    }

    pub(super) fn catalog_lock(&self) -> Result<Lock> {
        create_private_dir(&self.derived_dir())?;
        Lock::open(&self.catalog_file().with_extension("lock"))
    }

    /// Answers `query` from the catalog as it was last saved, for when the log cannot be folded.
    pub fn read_saved<T>(&self, query: impl FnOnce(&Tables) -> Result<T>) -> Option<T> {
        let (snapshot, saved) = Snapshot::open(&self.catalog_file())?;
        let fits = (saved.version, saved.epoch)
            == (Catalog::VERSION, self.log.current_volume().ok()?.epoch);
        fits.then(|| query(&Tables { saved: Some(snapshot), ..Tables::default() }).ok())?
    }

    /// Puts the log and the catalog of `next` in place of its own, and then lets writers go on.
    pub fn succeed(&self, writers_excluded: LockGuard, next: Archive) -> Result<()> {
        let (tip, built, home) = (next.log.tip()?, next.catalog_file(), self.catalog_file());
        drop(next);
        let lock = self.catalog_lock()?;
        // With the lock, readers wait for this catalog and derive none. Writers must not wait for it.
        let guard = lock.try_acquire()?;
        self.log.switch(&writers_excluded, tip)?;
        drop(writers_excluded);
        let _guard = guard.map_or_else(|| lock.acquire(), Ok)?;
        // Without it, the next query derives one.
        let _ = fs::rename(built, home);
        Ok(())
    }

    /// Removes every trace of other epochs. The caller holds the capture lock.
    pub fn clear_leftovers(&self) -> Result<()> {
        // The old volume goes last: while it is there, whoever opens the store knows to finish this.
        if !self.log.other_volumes()?.is_empty() {
            self.clear_stale_derived()?;
        }
        self.log.remove_leftovers()
    }

    pub fn clear_stale_derived(&self) -> Result<()> {
        let (derived, epoch) = (self.derived_dir(), self.log.current_volume()?.epoch);
        for dir in [derived.join("views"), derived].iter().filter(|dir| dir.exists()) {
            clear_stale(dir, epoch)?;
            self.log.disk().sync_dir(dir)?;
        }
        Ok(())
    }

    /// Finishes or undoes a rewrite whose process died.
    pub(super) fn clear_abandoned_leftovers(&self) -> Result<()> {
        if !self.log.has_leftovers()? {
            return Ok(());
        }
        let lock = self.log.capture_lock()?;
        let Some(_guard) = lock.try_acquire()? else { return Ok(()) };
        // In a copy that is only half made, the other volume may be the only whole one.
        if !self.log.other_volumes()?.is_empty() {
            verify(&self.log.tip()?)?;
        }
        self.clear_leftovers()
    }
}

fn verify(tip: &Tip) -> Result<()> {
    tip.frames(tip.volume.start().offset).try_for_each(|frame| frame.map(drop))
}

fn clear_stale(dir: &Path, epoch: Epoch) -> Result<()> {
    let mut names = BTreeSet::new();
    for entry in fs::read_dir(dir).context("read", dir)? {
        let path = entry.context("read", dir)?.path();
        match path.extension() {
            Some(kind) if kind == "lock" || kind == "redb" => names.insert(path.with_extension("")),
            _ => path.is_dir() && !path.ends_with("views") && names.insert(path),
        };
    }
    // `NAME.sync.lock` guards no file, and a sync holds it while it waits for the capture lock.
    names.retain(|name| name.extension().is_none_or(|kind| kind != "sync"));
    // Backwards, because the draft `catalog.new` ends by becoming `catalog`.
    for name in names.iter().rev() {
        let lock = Lock::open(&name.with_added_extension("lock"))?;
        let _guard = lock.acquire()?;
        let database = name.with_added_extension("redb");
        let is_current = Snapshot::open(&database).is_some_and(|(_, saved)| saved.epoch == epoch);
        let removed = match name.is_dir() {
            true => fs::remove_dir_all(name),
            false if is_current => Ok(()),
            false => fs::remove_file(&database),
        };
        match removed {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            removed => removed.context("remove", name)?,
        }
    }
    Ok(())
}
