//! Putting a new epoch folder in the place of the current one, and removing what that leaves behind.
//!
//! Everything here needs the capture lock, so that no two rewrites overlap.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::current::Current;
use super::head::Head;
use super::{Disk, EpochDir, FORMAT, LockGuard, Log, LogSnapshot, current, epoch_dir};
use crate::error::{Error, Result};
use crate::model::Epoch;

/// Holds the store that a rewrite is writing.
const NEXT: &str = "NEXT";

/// Holds the epoch folders that a salvage has replaced.
const DAMAGED: &str = "DAMAGED";

/// Marks an epoch folder that lacks something that was forgotten, and that `DAMAGED` may still hold.
const PURGE: &str = "PURGE";

impl Log {
    pub fn disk(&self) -> Arc<dyn Disk> {
        self.disk.clone()
    }

    /// Clears the folder in which a new store is written, if the disk has `needed` bytes for it.
    pub fn make_room(&self, needed: u64) -> Result<PathBuf> {
        self.abandon_next()?;
        let free = self.disk.free_space(&self.dir)?;
        if free < needed { Err(Error::NoSpace { needed, free }) } else { Ok(self.dir.join(NEXT)) }
    }

    pub fn abandon_next(&self) -> Result<()> {
        self.disk.remove_dir(&self.dir.join(NEXT))
    }

    /// Moves in the epoch folder of `next`, a rewrite of this log, and makes it the current one.
    pub fn switch(&self, writers_excluded: &LockGuard, next: LogSnapshot) -> Result<()> {
        // `PURGE` does not pass to the new epoch folder.
        self.purge_if_marked()?;
        next.epoch_dir.inherit_copies(&*self.disk, &*self.current_epoch_dir()?)?;
        self.switch_to(writers_excluded, next, FORMAT)
    }

    /// The same for any epoch folder, whose frames have at most this format.
    pub(super) fn switch_to(
        &self,
        _writers_excluded: &LockGuard,
        next: LogSnapshot,
        format: u8,
    ) -> Result<()> {
        let disk = &*self.disk;
        let LogSnapshot { epoch_dir, end } = next;
        epoch_dir.write_head(disk, Head { end, closed: true })?;
        epoch_dir.sync_head(disk)?;
        let (staged, epoch) = (epoch_dir.dir().to_owned(), epoch_dir.epoch);
        // Windows moves no folder whose files are open.
        drop(epoch_dir);
        let new = EpochDir::open(&self.dir, epoch);
        self.move_dir(&staged, new.dir())?;

        let old = self.current_epoch_dir()?;
        if old.dir().exists() {
            let end = old.head()?.map_or_else(|| old.start(), |head| head.end);
            old.write_head(disk, Head { end, closed: true })?;
        }
        current::write(&self.dir, disk, Current { format, epoch })?;
        tracing::info!("switched {} from epoch {} to {epoch}", self.dir.display(), old.epoch);
        self.current_epoch_dir()?;
        new.write_head(disk, Head { end, closed: false })
    }

    fn move_dir(&self, from: &Path, to: &Path) -> Result<()> {
        self.disk.rename(from, to)?;
        for parent in [to, from].into_iter().filter_map(Path::parent) {
            self.disk.sync_dir(parent)?;
        }
        Ok(())
    }

    /// Keeps a replaced epoch folder for whoever wants to recover more of it, and says where.
    pub fn set_aside(&self, epoch: Epoch) -> Result<Option<PathBuf>> {
        let (epoch_dir, damaged) = (EpochDir::open(&self.dir, epoch), self.dir.join(DAMAGED));
        if !epoch_dir.dir().exists() {
            return Ok(None);
        }
        let kept = damaged.join(epoch.to_string());
        self.disk.create_dir(&damaged)?;
        self.move_dir(epoch_dir.dir(), &kept).map(|()| Some(kept))
    }

    /// Removes the epoch folders that were set aside. While a rewrite is being written, they go
    /// only once it has taken over, and then even if the process dies.
    pub fn remove_set_aside(&self) -> Result<()> {
        if !self.dir.join(DAMAGED).exists() {
            return Ok(());
        }
        let next = self.dir.join(NEXT).join("log");
        match current::read(&next)? {
            Some(Current { epoch, .. }) => {
                self.disk.replace(EpochDir::open(&next, epoch).dir(), PURGE, &[])
            }
            None => self.purge(),
        }
    }

    fn purge_if_marked(&self) -> Result<()> {
        let is_marked = self.current_epoch_dir()?.dir().join(PURGE).exists();
        if is_marked { self.purge() } else { Ok(()) }
    }

    fn purge(&self) -> Result<()> {
        // A power cut must not bring back the log that these epoch folders were kept for.
        self.disk.sync_dir(&self.dir)?;
        self.disk.remove_dir(&self.dir.join(DAMAGED))?;
        self.disk.sync_dir(&self.dir)
    }

    /// Whether a rewrite is running, or was cut short.
    pub fn has_leftovers(&self) -> Result<bool> {
        Ok(fs::exists(self.dir.join(NEXT)).unwrap_or(false) || !self.other_epoch_dirs()?.is_empty())
    }

    pub fn other_epoch_dirs(&self) -> Result<Vec<EpochDir>> {
        let mut epochs = epoch_dir::epochs_in(&self.dir)?;
        if epochs.len() > 1 {
            let current = self.current_epoch_dir()?.epoch;
            epochs.retain(|&epoch| epoch != current);
        } else {
            epochs.clear();
        }
        Ok(epochs.into_iter().map(|epoch| EpochDir::open(&self.dir, epoch)).collect())
    }

    pub fn remove_leftovers(&self) -> Result<()> {
        // A power cut must not bring back a `CURRENT` that names what is about to go.
        self.disk.sync_dir(&self.dir)?;
        self.abandon_next()?;
        // The old epoch folder goes last, because its presence tells the next process to finish this.
        self.purge_if_marked()?;
        for epoch_dir in self.other_epoch_dirs()? {
            self.disk.remove_dir(epoch_dir.dir())?;
        }
        self.disk.sync_dir(&self.dir)
    }
}
