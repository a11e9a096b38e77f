//! A lock across threads and processes, which the system releases if its holder dies.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};

use super::disk::private_file;
use crate::error::{Error, IoContext, Result};

/// The file is empty and is never deleted. The mutex is for threads, which share its handle.
pub(crate) struct Lock {
    path: PathBuf,
    file: Mutex<File>,
}

pub(crate) struct LockGuard<'a>(MutexGuard<'a, File>);

impl Lock {
    pub fn open(path: &Path) -> Result<Self> {
        let file = private_file().create(true).truncate(false).open(path).context("open", path)?;
        Ok(Self { path: path.to_owned(), file: Mutex::new(file) })
    }

    pub fn acquire(&self) -> Result<LockGuard<'_>> {
        let file = self.file.lock();
        file.lock().context("lock", &self.path)?;
        Ok(LockGuard(file))
    }

    /// Waits for the lock, and gives up with [`Error::Stopped`] once `stop` is set.
    pub fn acquire_unless(&self, stop: &AtomicBool) -> Result<LockGuard<'_>> {
        loop {
            if let Some(guard) = self.try_acquire()? {
                return Ok(guard);
            }
            if stop.load(Relaxed) {
                return Err(Error::Stopped);
            }
            thread::sleep(Duration::from_millis(5));
        }
    }

    /// `None` if someone else holds the lock.
    pub fn try_acquire(&self) -> Result<Option<LockGuard<'_>>> {
        let Some(file) = self.file.try_lock() else { return Ok(None) };
        match file.try_lock() {
            Ok(()) => Ok(Some(LockGuard(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error).context("lock", &self.path),
        }
    }
}

impl Drop for LockGuard<'_> {
    fn drop(&mut self) {
        // If this fails, closing the file releases the lock.
        let _ = self.0.unlock();
    }
}
