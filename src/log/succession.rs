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

    /// Moves in the volume of `next`, and makes it the current one.
    pub fn switch(&self, writers_excluded: &LockGuard, next: Tip) -> Result<()> {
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
        let (volume, shelf) = (Volume::open(&self.dir, epoch), self.dir.join(DAMAGED));
        if !volume.dir().exists() {
            return Ok(None);
        }
        let kept = shelf.join(epoch.to_string());
        self.disk.create_dir(&shelf)?;
        self.move_dir(volume.dir(), &kept).map(|()| Some(kept))
    }

    pub fn remove_set_aside(&self) -> Result<()> {
        self.disk.remove_dir(&self.dir.join(DAMAGED))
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
        self.other_volumes()?.iter().try_for_each(|volume| self.disk.remove_dir(volume.dir()))?;
        self.disk.sync_dir(&self.dir)
    }
}
