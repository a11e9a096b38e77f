//! `CURRENT`: names the format and the epoch in use. It is only ever replaced whole.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;

use super::head::Head;
use super::{Disk, EpochDir, FORMAT, LockGuard, Log, LogSnapshot, Scavenged, access, epoch_dir};
use crate::error::{Damage, Error, IoContext, Result};
use crate::model::Epoch;

const CURRENT: &str = "CURRENT";

#[derive(Clone, Copy)]
pub(super) struct Current {
    /// No frame of the log has a higher format.
    pub format: u8,
    pub epoch: Epoch,
}

/// `None` if there is no such file.
pub(super) fn read(dir: &Path) -> Result<Option<Current>> {
    let path = dir.join(CURRENT);
    let bytes = match fs::read(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        read => read.context("read", &path)?,
    };
    let found = String::from_utf8_lossy(&bytes);
    let fields = match found.split_whitespace().collect::<Vec<_>>()[..] {
        [_, format, epoch, ..] => format.parse().ok().zip(epoch.parse().ok()),
        _ => None,
    };
    match fields.filter(|&(format, epoch)| found == text(format, epoch)) {
        Some((found, _)) if found > FORMAT => Err(Error::NewerFormat { found, supported: FORMAT }),
        Some((format, epoch)) => Ok(Some(Current { format, epoch })),
        None => Err(damaged(dir)),
    }
}

fn text(format: u8, epoch: Epoch) -> String {
    let line = format!("kinlog {format} {epoch}");
    format!("{line} {:08x}\n", crc32fast::hash(line.as_bytes()))
}

pub(super) fn damaged(dir: &Path) -> Error {
    let what = "the file that names the log's format and epoch is missing or unreadable".into();
    Damage { file: dir.join(CURRENT), byte: 0, what }.into()
}

pub(super) fn write(dir: &Path, disk: &dyn Disk, current: Current) -> Result<()> {
    disk.replace(dir, CURRENT, text(current.format, current.epoch).as_bytes())
}

/// Starts an empty log, unless another process has just done so.
pub(super) fn create(
    dir: &Path,
    disk: &dyn Disk,
    _writers_excluded: &LockGuard,
) -> Result<Current> {
    if let Some(current) = read(dir)? {
        return Ok(current);
    }
    // Starting afresh beside frames would hide them. A crash in here leaves only empty epoch folders.
    refuse_if_lost(dir)?;
    let epoch_dir = EpochDir::create(dir, disk)?;
    for above in dir.ancestors().skip(1).take(2).filter(|dir| dir.is_dir()) {
        disk.sync_dir(above)?;
    }
    let current = Current { format: FORMAT, epoch: epoch_dir.epoch };
    write(dir, disk, current)?;
    epoch_dir.write_head(disk, Head { end: epoch_dir.start(), closed: false })?;
    Ok(current)
}

/// A folder that has frames and no `CURRENT` is a damaged log, not an empty one.
pub(super) fn refuse_if_lost(dir: &Path) -> Result<()> {
    if epoch_dirs_with_frames(dir)?.is_empty() { Ok(()) } else { Err(damaged(dir)) }
}

fn epoch_dirs_with_frames(dir: &Path) -> Result<Vec<EpochDir>> {
    let epoch_dirs = epoch_dir::epochs_in(dir)?.into_iter().map(|epoch| EpochDir::open(dir, epoch));
    Ok(epoch_dirs.filter(EpochDir::holds_frames).collect())
}

/// The highest format among an epoch folder's sound frames.
fn format_of(epoch_dir: &EpochDir) -> Result<u8> {
    let mut highest = None;
    epoch_dir.scavenge(|find| {
        if let Scavenged::Frame(frame) = find {
            highest = highest.max(Some(frame.header.format));
        }
        Ok(())
    })?;
    Ok(highest.unwrap_or(FORMAT))
}

impl Log {
    /// The format that `CURRENT` names now. It covers every snapshot that was taken before.
    pub fn format(&self) -> Result<u8> {
        self.current_epoch_dir()?;
        Ok(self.format.load(Relaxed))
    }

    /// Makes `CURRENT` durably name at least `format`, before a frame of that format follows
    /// `log_snapshot`. The caller keeps writers out.
    pub(super) fn raise_format(&self, log_snapshot: &LogSnapshot, format: u8) -> Result<()> {
        if self.format.load(Relaxed) >= format || self.format()? >= format {
            return Ok(());
        }
        let (disk, LogSnapshot { epoch_dir, end }) = (&*self.disk, log_snapshot);
        // If this process dies before `CURRENT` is durable, the closed head makes the next writer
        // sync it.
        epoch_dir.write_head(disk, Head { end: *end, closed: true })?;
        write(&self.dir, disk, Current { format, epoch: epoch_dir.epoch })?;
        epoch_dir.write_head(disk, Head { end: *end, closed: false })?;
        self.format.store(format, Relaxed);
        tracing::info!("upgraded {} to format {format}", self.dir.display());
        Ok(())
    }

    /// Writes a lost `CURRENT` again, if only one epoch folder can be the one that it named.
    pub fn mend_current(dir: &Path, disk: &dyn Disk) -> Result<()> {
        let lock = access::open_lock(dir)?;
        let _guard = lock.acquire()?;
        let mut epoch_dirs = epoch_dirs_with_frames(dir)?;
        if epoch_dirs.len() > 1 {
            epoch_dirs.retain(|epoch_dir| {
                matches!(epoch_dir.head(), Ok(Some(Head { closed: false, .. })))
            });
        }
        match &epoch_dirs[..] {
            [only] => write(dir, disk, Current { format: format_of(only)?, epoch: only.epoch }),
            _ => Err(damaged(dir)),
        }
    }
}
