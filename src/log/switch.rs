//! Putting a new volume in the place of the current one, and removing what that leaves behind.
//!
//! Everything here needs the capture lock, so that no two rewrites overlap.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::current::Current;
use super::head::Head;
use super::{Disk, FORMAT, LockGuard, Log, Tip, Volume, current, volume};
use crate::error::{Error, Result};
use crate::model::Epoch;

/// Holds the store that a rewrite is writing.
const NEXT: &str = "NEXT";

/// Holds the volumes that a salvage has replaced.
const DAMAGED: &str = "DAMAGED";

/// Marks a volume that lacks something that was forgotten, and that `DAMAGED` may still hold.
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

    /// Moves in the volume of `next`, a rewrite of this log, and makes it the current one.
    pub fn switch(&self, writers_excluded: &LockGuard, next: Tip) -> Result<()> {
        // The mark does not pass to the new volume.
        self.purge_if_marked()?;
        next.volume.inherit_copies(&*self.disk, &*self.current_volume()?)?;
        self.switch_to(writers_excluded, next, FORMAT)
    }

    /// The same for any volume, whose frames have at most this format.
    pub(super) fn switch_to(
        &self,
        _writers_excluded: &LockGuard,
        next: Tip,
        format: u8,
    ) -> Result<()> {
        let disk = &*self.disk;
        let Tip { volume, end } = next;
        volume.write_head(disk, Head { end, closed: true })?;
        volume.sync_head(disk)?;
        let (staged, epoch) = (volume.dir().to_owned(), volume.epoch);
        // Windows moves no folder whose files are open.
        drop(volume);
        let new = Volume::open(&self.dir, epoch);
        self.move_dir(&staged, new.dir())?;

        let old = self.current_volume()?;
        if old.dir().exists() {
            let end = old.head()?.map_or_else(|| old.start(), |head| head.end);
            old.write_head(disk, Head { end, closed: true })?;
        }
        current::write(&self.dir, disk, Current { format, epoch })?;
        tracing::info!("switched {} from epoch {} to {epoch}", self.dir.display(), old.epoch);
        self.current_volume()?;
        new.write_head(disk, Head { end, closed: false })
    }

    fn move_dir(&self, from: &Path, to: &Path) -> Result<()> {
        self.disk.rename(from, to)?;
        for parent in [to, from].into_iter().filter_map(Path::parent) {
            self.disk.sync_dir(parent)?;
        }
        Ok(())
    }

    /// Keeps a replaced volume for whoever wants to recover more of it, and says where.
    pub fn set_aside(&self, epoch: Epoch) -> Result<Option<PathBuf>> {
        let (volume, damaged) = (Volume::open(&self.dir, epoch), self.dir.join(DAMAGED));
        if !volume.dir().exists() {
            return Ok(None);
        }
        let kept = damaged.join(epoch.to_string());
        self.disk.create_dir(&damaged)?;
        self.move_dir(volume.dir(), &kept).map(|()| Some(kept))
    }

    /// Removes the volumes that were set aside. While a rewrite is being written, they go only once
    /// it has taken over, and then even if the process dies.
    pub fn remove_set_aside(&self) -> Result<()> {
        if !self.dir.join(DAMAGED).exists() {
            return Ok(());
        }
        let next = self.dir.join(NEXT).join("log");
        match current::read(&next)? {
            Some(Current { epoch, .. }) => {
                self.disk.replace(Volume::open(&next, epoch).dir(), PURGE, &[])
            }
            None => self.purge(),
        }
    }

    fn purge_if_marked(&self) -> Result<()> {
        let is_marked = self.current_volume()?.dir().join(PURGE).exists();
        if is_marked { self.purge() } else { Ok(()) }
    }

    fn purge(&self) -> Result<()> {
        // A power cut must not bring back the log that these volumes were kept for.
        self.disk.sync_dir(&self.dir)?;
        self.disk.remove_dir(&self.dir.join(DAMAGED))?;
        self.disk.sync_dir(&self.dir)
    }

    /// Whether a rewrite is running, or was cut short.
    pub fn has_leftovers(&self) -> Result<bool> {
        Ok(fs::exists(self.dir.join(NEXT)).unwrap_or(false) || !self.other_volumes()?.is_empty())
    }

    pub fn other_volumes(&self) -> Result<Vec<Volume>> {
        let mut epochs = volume::epochs_in(&self.dir)?;
        if epochs.len() > 1 {
            let current = self.current_volume()?.epoch;
            epochs.retain(|&epoch| epoch != current);
        } else {
            epochs.clear();
        }
        Ok(epochs.into_iter().map(|epoch| Volume::open(&self.dir, epoch)).collect())
    }

    pub fn remove_leftovers(&self) -> Result<()> {
        // A power cut must not bring back a `CURRENT` that names what is about to go.
        self.disk.sync_dir(&self.dir)?;
        self.abandon_next()?;
        // The old volume goes last, because its presence tells the next process to finish this.
        self.purge_if_marked()?;
        for volume in self.other_volumes()? {
            self.disk.remove_dir(volume.dir())?;
        }
        self.disk.sync_dir(&self.dir)
    }
}
