//! `CURRENT`: names the format and the epoch in use. It is only ever replaced whole.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use super::head::Head;
use super::{Disk, FORMAT, Lock, Log, Volume, volume};
use crate::error::{Damage, Error, IoContext, Result};
use crate::model::Epoch;

const CURRENT: &str = "CURRENT";

/// `None` if there is no such file.
pub(super) fn read(dir: &Path) -> Result<Option<Epoch>> {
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
        Some((_, epoch)) => Ok(Some(epoch)),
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

pub(super) fn write(dir: &Path, disk: &dyn Disk, epoch: Epoch) -> Result<()> {
    disk.replace(dir, CURRENT, text(FORMAT, epoch).as_bytes())
}

/// Starts an empty log. The caller holds the lock.
pub(super) fn create(dir: &Path, disk: &dyn Disk) -> Result<Epoch> {
    // Starting afresh beside frames would hide them. A crash in here leaves only empty volumes.
    if !volumes_with_frames(dir)?.is_empty() {
        return Err(damaged(dir));
    }
    let volume = Volume::create(dir, disk)?;
    let mut above = dir.ancestors().skip(1).take(2).filter(|dir| dir.is_dir());
    above.try_for_each(|dir| disk.sync_dir(dir))?;
    write(dir, disk, volume.epoch)?;
    volume.write_head(disk, Head { end: volume.start(), closed: false })?;
    Ok(volume.epoch)
}

fn volumes_with_frames(dir: &Path) -> Result<Vec<Volume>> {
    let volumes = volume::epochs_in(dir)?.into_iter().map(|epoch| Volume::open(dir, epoch));
    Ok(volumes.filter(Volume::holds_frames).collect())
}

impl Log {
    /// Writes a lost `CURRENT` again, if only one volume can be the one that it named.
    pub fn mend_current(dir: &Path, disk: &dyn Disk) -> Result<()> {
        let lock = Lock::open(&dir.join(super::LOCK))?;
        let _guard = lock.acquire()?;
        let mut volumes = volumes_with_frames(dir)?;
        if volumes.len() > 1 {
            volumes.retain(|volume| matches!(volume.head(), Ok(Some(Head { closed: false, .. }))));
        }
        match &volumes[..] {
            [only] => {
                only.refuse_newer_format()?;
                write(dir, disk, only.epoch)
            }
            _ => Err(damaged(dir)),
        }
    }
}
