//! The append-only log: frames in segments, a chain of checksums, and the lock that orders writers.
//!
//! It stores bytes and knows nothing of sessions. `docs/format.md` has the layout and argues each
//! crash case.

mod current;
mod disk;
mod frame;
mod head;
mod identity;
mod lock;
mod mirror;
mod recovery;
mod scavenge;
mod segment;
#[cfg(test)]
pub(crate) mod simulation;
mod succession;
#[cfg(test)]
mod tests;
mod volume;
mod writer;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use parking_lot::RwLock;

pub(crate) use disk::{Disk, RealDisk, create_private_dir, private_file};
pub(crate) use frame::{FRAME_BYTES, SealedFrame, Sealer, StoredFrame};
pub(crate) use head::Mark;
pub(crate) use lock::{Lock, LockGuard};
pub(crate) use mirror::Mirror;
pub(crate) use scavenge::Find;
pub(crate) use volume::{Frames, Volume};
pub(crate) use writer::Writer;

use crate::error::{Error, Result};
use head::Head;
use writer::Pace;

/// The newest format that this release reads, and the one that it writes.
pub(crate) const FORMAT: u8 = 1;

/// How often a reader looks whether someone else has written a lost `HEAD` again.
const REPAIR_POLL: Duration = Duration::from_millis(1);

const LOCK: &str = "LOCK";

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
        let known = current::read(dir)?;
        create_private_dir(dir)?;
        let lock = Lock::open(&dir.join(LOCK))?;
        let epoch = match known {
            Some(epoch) => epoch,
            None => {
                let _guard = lock.acquire()?;
                current::read(dir)?.map_or_else(|| current::create(dir, &*disk), Ok)?
            }
        };
        let volume = RwLock::new(Arc::new(Volume::open(dir, epoch)));
        let log = Self { dir: dir.to_owned(), disk, lock, volume, pace: Pace::default() };
        log.adopt_abandoned_tail()?;
        Ok(log)
    }

    /// The tip of another store's log, which is neither locked nor changed. `None` if `dir` holds no log.
    pub fn peek(dir: &Path) -> Result<Option<Tip>> {
        let Some(epoch) = current::read(dir)? else { return Ok(None) };
        let volume = Arc::new(Volume::open(dir, epoch).read_only());
        let head = volume.head()?;
        let end = match recovery::find_end(&volume, head.map_or(volume.start(), |head| head.end)) {
            Ok((end, _)) => end,
            // What a writer is still adding can look like damage.
            Err(error) => volume.head()?.filter(|&now| Some(now) != head).ok_or(error)?.end,
        };
        Ok(Some(Tip { volume, end }))
    }

    /// Held by whatever adds evidence or moves it. Cursors cannot change under its holder, while
    /// appends, which take only the log's lock, go on between its batches.
    pub fn capture_lock(&self) -> Result<Lock> {
        Lock::open(&self.dir.join("CAPTURE"))
    }

    /// Keeps writers out of a log that may be too damaged to have one.
    pub fn exclude_writers(&self) -> Result<LockGuard<'_>> {
        self.lock.acquire()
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
            Err(Error::Damaged(_) | Error::StalePosition(_)) => Ok(()),
            outcome => outcome,
        }
    }

    /// The volume that `CURRENT` names, which a rewrite may have changed.
    pub fn current_volume(&self) -> Result<Arc<Volume>> {
        let mut volume = self.volume.write();
        let epoch = current::read(&self.dir)?.ok_or_else(|| current::damaged(&self.dir))?;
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
        if let Some(Head { end, closed: false }) = volume.head()? {
            return Ok(Tip { volume, end });
        }
        // The caller may hold what a writer is waiting for, so this never queues for the lock.
        loop {
            let volume = self.current_volume()?;
            if let Some(Head { end, .. }) = volume.head()? {
                return Ok(Tip { volume, end });
            }
            match self.lock.try_acquire()? {
                Some(guard) => return Ok(Writer::new(self, guard)?.tip().clone()),
                None => thread::sleep(REPAIR_POLL),
            }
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
