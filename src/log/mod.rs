//! The append-only log: frames in segments, a chain of checksums, and the lock that orders writers.
//!
//! It stores bytes and knows nothing of sessions. `docs/format.md` has the layout and argues each
//! crash case.

mod disk;
mod frame;
mod head;
mod lock;
mod recovery;
mod segment;
mod volume;
mod writer;

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::RwLock;

pub(crate) use disk::{Disk, RealDisk, create_private_dir};
pub(crate) use frame::{FRAME_BYTES, SealedFrame, Sealer, StoredFrame};
pub(crate) use head::Mark;
pub(crate) use lock::{Lock, LockGuard};
pub(crate) use volume::{Frames, Volume};
pub(crate) use writer::Writer;

use crate::error::{Damage, Error, IoContext, Result};
use crate::model::Epoch;
use head::Head;
use writer::Pace;

/// The newest format that this release reads, and the one that it writes.
pub(crate) const FORMAT: u8 = 1;

/// Names the format and the epoch in use. It is only ever replaced whole.
const CURRENT: &str = "CURRENT";

pub(crate) struct Log {
    dir: PathBuf,
    disk: Arc<dyn Disk>,
    lock: Lock,
    volume: RwLock<Arc<Volume>>,
    pace: Pace,
}

/// The acknowledged log at one moment. It never changes, so it can be read without a lock.
#[derive(Clone)]
pub(crate) struct Tip {
    pub volume: Arc<Volume>,
    pub end: Mark,
}

impl Log {
    /// Opens the log in `dir`, creating it if there is none.
    pub fn open(dir: &Path, disk: Arc<dyn Disk>) -> Result<Self> {
        // Read first, so that a newer format is refused before anything is created.
        let current = read_current(dir)?;
        create_private_dir(dir)?;
        let lock = Lock::open(&dir.join("LOCK"))?;
        let epoch = match current {
            Some(epoch) => epoch,
            None => {
                let _guard = lock.acquire()?;
                read_current(dir)?.map_or_else(|| create(dir, &*disk), Ok)?
            }
        };
        let volume = RwLock::new(Arc::new(Volume::open(dir, epoch)));
        let log = Self { dir: dir.to_owned(), disk, lock, volume, pace: Pace::default() };
        log.adopt_abandoned_tail()?;
        Ok(log)
    }

    /// Takes the lock that orders writers, and repairs whatever a crashed one left.
    pub fn writer(&self) -> Result<Writer<'_>> {
        Writer::new(self, self.lock.acquire()?)
    }

    /// After a power cut, acknowledged batches may lie beyond `HEAD`, which is never synced.
    fn adopt_abandoned_tail(&self) -> Result<()> {
        let outcome = self.tip().and_then(|tip| {
            // Whoever holds the lock has done this already.
            if !recovery::is_clean(&tip)?
                && let Some(guard) = self.lock.try_acquire()?
            {
                Writer::new(self, guard)?;
            }
            Ok(())
        });
        match outcome {
            // A damaged log still opens, to be audited and salvaged. Whoever meets the damage is told.
            Err(Error::Damaged(_)) => Ok(()),
            outcome => outcome,
        }
    }

    /// The volume that `CURRENT` names, which a rewrite may have changed.
    fn reopen(&self) -> Result<Arc<Volume>> {
        let epoch = read_current(&self.dir)?.ok_or_else(|| current_damaged(&self.dir))?;
        let mut volume = self.volume.write();
        if volume.epoch != epoch {
            *volume = Arc::new(Volume::open(&self.dir, epoch));
        }
        Ok(volume.clone())
    }
}

/// Gives the end of what has been acknowledged.
pub(crate) trait HasTip {
    fn tip(&self) -> Result<Tip>;
}

impl HasTip for Log {
    /// It costs one read, and waits only for a repair.
    fn tip(&self) -> Result<Tip> {
        let volume = self.volume.read().clone();
        match volume.head()? {
            Some(Head { end, retired: false }) => Ok(Tip { volume, end }),
            _ => Ok(self.writer()?.tip().clone()),
        }
    }
}

/// For the holder of the log's lock, under whom the tip cannot move.
impl HasTip for Tip {
    fn tip(&self) -> Result<Tip> {
        Ok(self.clone())
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        if self.pace.has_padded()
            && let Ok(Some(guard)) = self.lock.try_acquire()
        {
            // Padding that stays is harmless.
            let _ = Writer::new(self, guard).and_then(|writer| writer.cut_tail());
        }
    }
}

fn read_current(dir: &Path) -> Result<Option<Epoch>> {
    let path = dir.join(CURRENT);
    let bytes = match fs::read(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        read => read.context("read", &path)?,
    };
    let text = String::from_utf8_lossy(&bytes);
    let fields = match text.split_whitespace().collect::<Vec<_>>()[..] {
        [_, format, epoch, ..] => format.parse().ok().zip(epoch.parse().ok()),
        _ => None,
    };
    match fields.filter(|&(format, epoch)| text == current_text(format, epoch)) {
        Some((found, _)) if found > FORMAT => Err(Error::NewerFormat { found, supported: FORMAT }),
        Some((_, epoch)) => Ok(Some(epoch)),
        None => Err(current_damaged(dir)),
    }
}

fn current_text(format: u8, epoch: Epoch) -> String {
    let line = format!("kinlog {format} {epoch}");
    format!("{line} {:08x}\n", crc32fast::hash(line.as_bytes()))
}

fn current_damaged(dir: &Path) -> Error {
    let what = "the file that names the log's format and epoch is missing or unreadable".into();
    Damage { file: dir.join(CURRENT), byte: 0, what }.into()
}

fn write_current(dir: &Path, disk: &dyn Disk, epoch: Epoch) -> Result<()> {
    let draft = disk.create(&dir.join("CURRENT.new"))?;
    disk.write(&draft, 0, current_text(FORMAT, epoch).as_bytes())?;
    disk.sync(&draft)?;
    disk.rename(draft.path(), &dir.join(CURRENT))?;
    disk.sync_dir(dir)
}

fn create(dir: &Path, disk: &dyn Disk) -> Result<Epoch> {
    // Starting afresh beside frames would hide them. A crash in here leaves only empty volumes.
    for epoch in volume::epochs_in(dir)? {
        if Volume::open(dir, epoch).holds_frames() {
            return Err(current_damaged(dir));
        }
    }
    let volume = Volume::create(dir, disk)?;
    write_current(dir, disk, volume.epoch)?;
    dir.ancestors()
        .skip(1)
        .take(2)
        .filter(|dir| dir.is_dir())
        .try_for_each(|dir| disk.sync_dir(dir))?;
    Ok(volume.epoch)
}
