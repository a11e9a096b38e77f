//! The append-only log: frames in segments, a chain of checksums, and the lock that orders writers.
//!
//! It stores bytes and knows nothing of sessions. `docs/format.md` has the layout and argues each
//! crash case.

mod access;
mod copies;
mod current;
mod disk;
mod epoch_dir;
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
mod switch;
#[cfg(test)]
mod tests;
mod wait;
mod writer;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use parking_lot::{Mutex, RwLock};

pub(crate) use disk::{Disk, RealDisk, create_private_dir, private_file};
pub(crate) use epoch_dir::{EpochDir, Frames};
pub(crate) use frame::{CompressedFrame, Compression, Compressor, FRAME_BYTES, StoredFrame};
pub(crate) use head::LogEnd;
pub(crate) use lock::{Lock, LockGuard};
pub(crate) use mirror::Mirror;
pub(crate) use scavenge::Scavenged;
pub(crate) use writer::Writer;

use crate::error::{Error, Result};
use access::TailDamage;
use current::Current;
use head::Head;
use lock::Purpose;
use writer::Padding;

/// The newest format that this release reads, and the one that it writes.
pub(crate) const FORMAT: u8 = 2;

/// How often a reader looks whether someone else has written a lost `HEAD` again.
const REPAIR_POLL: Duration = Duration::from_millis(1);

const LOCK: &str = "LOCK";

pub(crate) struct Log {
    dir: PathBuf,
    disk: Arc<dyn Disk>,
    mode: Mode,
    epoch_dir: RwLock<Arc<EpochDir>>,
    /// What `CURRENT` said when it was last read or written.
    format: AtomicU8,
    /// The last end that a read-only log found beyond `HEAD`.
    scanned: Mutex<Option<LogSnapshot>>,
    padding: Padding,
}

enum Mode {
    /// Has the lock that orders writers.
    Writable(Lock),
    /// Says why it cannot be written.
    ReadOnly(String),
}

/// The acknowledged log at one moment. It never changes, so it can be read without a lock.
#[derive(Clone)]
pub(crate) struct LogSnapshot {
    pub epoch_dir: Arc<EpochDir>,
    pub end: LogEnd,
}

impl Log {
    /// Opens the log in `dir`, creating it if there is none. It is [read-only](Self::is_read_only)
    /// if this process cannot write there, or is not run by the log's owner.
    pub fn open(dir: &Path, disk: Arc<dyn Disk>) -> Result<Self> {
        // Read first, so that a newer format is refused before anything is created.
        let known = current::read(dir)?;
        if known.is_none() {
            create_private_dir(dir)?;
        }
        let (lock, current) = match (access::open_lock(dir), known) {
            (Ok(lock), Some(current)) => (lock, current),
            (Ok(lock), None) => {
                let current = current::create(dir, &*disk, &lock.acquire()?)?;
                (lock, current)
            }
            (Err(Error::ReadOnly { why, .. }), Some(current)) => {
                tracing::info!("{} is opened only for reading: {why}", dir.display());
                return Ok(Self::new(dir, disk, Mode::ReadOnly(why), current));
            }
            (Err(error), _) => return Err(error),
        };
        let log = Self::new(dir, disk, Mode::Writable(lock), current);
        log.adopt_abandoned_tail()?;
        Ok(log)
    }

    /// Opens the log in `dir` without creating, locking or changing anything.
    pub fn open_read_only(dir: &Path, disk: Arc<dyn Disk>) -> Result<Self> {
        let Some(current) = current::read(dir)? else {
            if dir.is_dir() {
                current::refuse_if_lost(dir)?;
            }
            let dir = dir.parent().unwrap_or(dir).to_owned();
            return Err(Error::WrongFolder { dir, what: "is not a kinlog store" });
        };
        Ok(Self::new(dir, disk, Mode::ReadOnly("it was opened for reading".into()), current))
    }

    fn new(dir: &Path, disk: Arc<dyn Disk>, mode: Mode, current: Current) -> Self {
        Self {
            dir: dir.to_owned(),
            disk,
            epoch_dir: RwLock::new(mode.open_epoch_dir(dir, current)),
            mode,
            format: current.format.into(),
            scanned: Mutex::default(),
            padding: Padding::default(),
        }
    }

    /// A snapshot of another store's log, which is neither locked nor changed. `None` if `dir`
    /// holds no log.
    pub fn peek(dir: &Path) -> Result<Option<LogSnapshot>> {
        match Self::open_read_only(dir, Arc::new(RealDisk)) {
            Err(Error::WrongFolder { .. }) => Ok(None),
            opened => opened?.checked_snapshot().map(Some),
        }
    }

    /// Whether writers and the capture lock are refused, with [`Error::ReadOnly`].
    pub fn is_read_only(&self) -> bool {
        matches!(self.mode, Mode::ReadOnly(_))
    }

    /// A snapshot, once what follows it has been checked for damage too.
    pub fn checked_snapshot(&self) -> Result<LogSnapshot> {
        if self.is_read_only() {
            return self.scan_for_end(TailDamage::Report);
        }
        Ok(self.writer()?.log_snapshot().clone())
    }

    /// The lock that a sync, merge or rewrite holds for its whole run, so that no two overlap.
    /// Appends take only the writers' lock, and go on between its batches.
    pub fn capture_lock(&self) -> Result<Lock> {
        self.lock()?;
        Lock::open_for(Purpose::Capture, &self.dir.join("CAPTURE"))
    }

    /// Keeps writers out of a log that may be too damaged to have one.
    pub fn exclude_writers(&self) -> Result<LockGuard<'_>> {
        self.lock()?.acquire()
    }

    /// Takes the lock that orders writers, and repairs whatever a crashed one left.
    pub fn writer(&self) -> Result<Writer<'_>> {
        Writer::new(self, self.exclude_writers()?)
    }

    fn lock(&self) -> Result<&Lock> {
        match &self.mode {
            Mode::Writable(lock) => Ok(lock),
            Mode::ReadOnly(why) => Err(access::read_only(&self.dir, why)),
        }
    }

    /// After a power cut, acknowledged batches may lie beyond `HEAD`, which is never synced.
    fn adopt_abandoned_tail(&self) -> Result<()> {
        let outcome = self.snapshot().and_then(|log_snapshot| {
            // If another process holds the lock, it recovered the tail when it took the lock.
            if !recovery::is_clean(&log_snapshot)?
                && let Some(guard) = self.lock()?.try_acquire()?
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

    /// The epoch folder that `CURRENT` names, which a rewrite may have changed.
    pub fn current_epoch_dir(&self) -> Result<Arc<EpochDir>> {
        let mut epoch_dir = self.epoch_dir.write();
        let current = current::read(&self.dir)?.ok_or_else(|| current::damaged(&self.dir))?;
        // In a backup, a closed epoch folder may have been replaced by another copy of the same epoch.
        if epoch_dir.epoch != current.epoch || epoch_dir.head()?.is_some_and(|head| head.closed) {
            *epoch_dir = self.mode.open_epoch_dir(&self.dir, current);
        }
        self.format.store(current.format, Relaxed);
        Ok(epoch_dir.clone())
    }
}

impl Mode {
    fn open_epoch_dir(&self, dir: &Path, current: Current) -> Arc<EpochDir> {
        let epoch_dir = EpochDir::open(dir, current.epoch);
        Arc::new(match self {
            Self::Writable(_) => epoch_dir,
            Self::ReadOnly(_) => epoch_dir.read_only(),
        })
    }
}

/// Gives the end of what has been acknowledged.
pub(crate) trait HasLogSnapshot {
    fn snapshot(&self) -> Result<LogSnapshot>;
}

impl HasLogSnapshot for Log {
    /// It costs one read, and waits only for a repair.
    fn snapshot(&self) -> Result<LogSnapshot> {
        if self.is_read_only() {
            return self.scan_for_end(TailDamage::Ignore);
        }
        let epoch_dir = self.epoch_dir.read().clone();
        if let Some(Head { end, closed: false }) = epoch_dir.head()? {
            return Ok(LogSnapshot { epoch_dir, end });
        }
        // The caller may hold what a writer is waiting for, so this never queues for the lock.
        let (lock, mut wait) = (self.lock()?, None);
        loop {
            let epoch_dir = self.current_epoch_dir()?;
            if let Some(Head { end, .. }) = epoch_dir.head()? {
                return Ok(LogSnapshot { epoch_dir, end });
            }
            if let Some(guard) = lock.try_acquire()? {
                drop(wait);
                return Ok(Writer::new(self, guard)?.log_snapshot().clone());
            }
            wait.get_or_insert_with(|| lock.start_wait());
            thread::sleep(REPAIR_POLL);
        }
    }
}

/// For the holder of the log's lock, under whom the end cannot move.
impl HasLogSnapshot for LogSnapshot {
    fn snapshot(&self) -> Result<LogSnapshot> {
        Ok(self.clone())
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        if self.padding.has_begun()
            && let Ok(Some(guard)) = self.lock().and_then(Lock::try_acquire)
        {
            // Padding that stays is harmless.
            let _ = Writer::new(self, guard).and_then(|writer| writer.cut_tail());
        }
    }
}
