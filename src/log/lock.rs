//! A lock across threads and processes, which the system releases if its holder dies.
//!
//! Whoever waits for one for over a second warns of it, and names its holder.

use std::fs::{self, File, TryLockError};
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{process, thread};

use parking_lot::{Mutex, MutexGuard};

use super::disk::private_file;
use super::wait::Wait;
use crate::control::Control;
use crate::error::{Error, IoContext, Result};

/// How often a wait that can be stopped tries the lock.
const POLL: Duration = Duration::from_millis(5);

/// The file is never deleted. The mutex is for threads, which share its handle.
pub(crate) struct Lock {
    name: Arc<LockName>,
    file: Mutex<File>,
}

pub(super) struct LockName {
    path: PathBuf,
    purpose: Purpose,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Append,
    /// It is held for long, so its holder can afford to write its process id into the file.
    Capture,
    /// `NAME.lock` guards the file or folder `NAME`, and `NAME.sync.lock` is held during a sync.
    File,
}

pub(crate) struct LockGuard<'a> {
    file: MutexGuard<'a, File>,
    purpose: Purpose,
}

impl Lock {
    /// Opens `NAME.lock`, which guards the file or folder `NAME`.
    pub fn open(path: &Path) -> Result<Self> {
        Self::open_for(Purpose::File, path)
    }

    pub(super) fn open_for(purpose: Purpose, path: &Path) -> Result<Self> {
        let file = private_file().create(true).truncate(false).open(path).context("open", path)?;
        let name = Arc::new(LockName { path: path.to_owned(), purpose });
        Ok(Self { name, file: Mutex::new(file) })
    }

    pub fn acquire(&self) -> Result<LockGuard<'_>> {
        if let Some(guard) = self.try_acquire()? {
            return Ok(guard);
        }
        let _wait = self.start_wait();
        let file = self.file.lock();
        file.lock().context("lock", &self.name.path)?;
        Ok(self.guard(file))
    }

    /// Waits for the lock, and gives up with [`Error::Stopped`] if `control` is stopped.
    pub fn acquire_unless_stopped(&self, control: &Control) -> Result<LockGuard<'_>> {
        let mut wait = None;
        loop {
            if let Some(guard) = self.try_acquire()? {
                return Ok(guard);
            }
            if control.is_stopped() {
                return Err(Error::Stopped);
            }
            wait.get_or_insert_with(|| self.start_wait());
            thread::sleep(POLL);
        }
    }

    /// `None` if someone else holds the lock.
    pub fn try_acquire(&self) -> Result<Option<LockGuard<'_>>> {
        let Some(file) = self.file.try_lock() else { return Ok(None) };
        match file.try_lock() {
            Ok(()) => Ok(Some(self.guard(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error).context("lock", &self.name.path),
        }
    }

    pub(super) fn start_wait(&self) -> Wait {
        Wait::start(&self.name)
    }

    fn guard<'a>(&self, mut file: MutexGuard<'a, File>) -> LockGuard<'a> {
        if self.name.purpose == Purpose::Capture {
            // It is padded to cover the id of a holder that was killed. The lock works without it.
            let id = format!("{:<10}\n", process::id());
            let _ = file.rewind().and_then(|()| file.write_all(id.as_bytes()));
        }
        LockGuard { file, purpose: self.name.purpose }
    }
}

impl Drop for LockGuard<'_> {
    fn drop(&mut self) {
        if self.purpose == Purpose::Capture {
            let _ = self.file.set_len(0);
        }
        // If this fails, closing the file releases the lock.
        let _ = self.file.unlock();
    }
}

impl LockName {
    /// What its holder is doing, and in which process.
    pub fn holder(&self) -> String {
        let guarded = self.path.with_extension("");
        let work = match self.purpose {
            Purpose::Append => "a write to the log".into(),
            Purpose::Capture => "a sync, merge, backup or rewrite".into(),
            Purpose::File if guarded.extension().is_some_and(|kind| kind == "sync") => {
                "a sync or rewrite".into()
            }
            Purpose::File => format!("work on {}", guarded.display()),
        };
        let written_id = || fs::read_to_string(&self.path).ok()?.trim().parse().ok();
        match holder_known_to_system(&self.path).or_else(written_id) {
            Some(id) if id == process::id() => format!("{work} in this process"),
            Some(id) => format!("{work} in process {id}"),
            None => format!("{work} in another process"),
        }
    }
}

/// Linux lists each held lock as `1: FLOCK ADVISORY WRITE PID MAJOR:MINOR:INODE 0 EOF`.
#[cfg(target_os = "linux")]
fn holder_known_to_system(path: &Path) -> Option<u32> {
    use std::os::unix::fs::MetadataExt;

    // Only the inode is compared, because some file systems give `stat` another device.
    let inode = format!(":{}", fs::metadata(path).ok()?.ino());
    for line in fs::read_to_string("/proc/locks").ok()?.lines() {
        if let [_, "FLOCK", _, _, id, file, ..] = line.split_whitespace().collect::<Vec<_>>()[..]
            && file.ends_with(&inode)
        {
            return id.parse().ok().filter(|&id| id != 0);
        }
    }
    None
}

#[cfg(not(target_os = "linux"))]
fn holder_known_to_system(_: &Path) -> Option<u32> {
    None
}
