//! `COPIES`: where the log's backups end, kept across its rewrites.
//!
//! A rewrite passes on a record only if the log that it replaces has that very checksum. So a record
//! of an earlier epoch proves that the epoch folder has all that such a backup holds, except for
//! what was forgotten. The file lies in the epoch folder, so that a store that is put back to an
//! earlier state loses the later records. A lost record only costs a backup the quick proof.

use std::fs;

use super::{Disk, EpochDir, Log, LogEnd, LogSnapshot};
use crate::error::Result;
use crate::model::{Epoch, codec};

const COPIES: &str = "COPIES";

/// One for each backup.
type Ends = Vec<(Epoch, LogEnd)>;

impl Log {
    /// Records that a backup which ended at `from` now ends at `to`, an end of this log.
    pub fn record_copy(&self, from: &LogSnapshot, to: &LogSnapshot) -> Result<()> {
        let (from, to) = (end_of(from), end_of(to));
        let _guard = self.exclude_writers()?;
        let epoch_dir = self.current_epoch_dir()?;
        let mut ends = epoch_dir.copies();
        if epoch_dir.epoch != to.0 || (from == to && ends.contains(&to)) {
            return Ok(());
        }
        if let Some(index) = ends.iter().position(|end| *end == from) {
            ends.remove(index);
        }
        ends.push(to);
        epoch_dir.write_copies(&*self.disk, &ends)
    }
}

impl EpochDir {
    /// Whether it is known to come, by rewrites, from a log that started with all of `copy`.
    pub fn descends_from(&self, copy: &LogSnapshot) -> bool {
        self.epoch != copy.epoch_dir.epoch && self.copies().contains(&end_of(copy))
    }

    /// Takes over the records of the epoch folder that it is a rewrite of.
    pub(super) fn inherit_copies(&self, disk: &dyn Disk, old: &Self) -> Result<()> {
        let mut ends = old.copies();
        ends.retain(|&(epoch, end)| epoch != old.epoch || old.has(end).unwrap_or(false));
        if ends.is_empty() { Ok(()) } else { self.write_copies(disk, &ends) }
    }

    /// For a damaged epoch folder, which no longer has all that its backups hold.
    pub(super) fn drop_copies(&self, disk: &dyn Disk) -> Result<()> {
        if self.copies().is_empty() { Ok(()) } else { self.write_copies(disk, &Ends::new()) }
    }

    fn copies(&self) -> Ends {
        let bytes = fs::read(self.dir().join(COPIES)).unwrap_or_default();
        codec::decode(&bytes).unwrap_or_default()
    }

    fn write_copies(&self, disk: &dyn Disk, ends: &Ends) -> Result<()> {
        // Encoding into memory does not fail.
        disk.replace(self.dir(), COPIES, &codec::encode(ends).unwrap_or_default())
    }
}

fn end_of(log_snapshot: &LogSnapshot) -> (Epoch, LogEnd) {
    (log_snapshot.epoch_dir.epoch, log_snapshot.end)
}
