//! Whether this process may write to a log, and reading one that it may not.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use super::head::Head;
use super::lock::Purpose;
use super::{LOCK, Lock, Log, LogSnapshot, recovery};
use crate::error::{Error, IoContext, Result};

/// Opens the writers' lock of the log in `dir`. It fails with [`Error::ReadOnly`] if this process
/// cannot write there, or would leave files that the owner cannot use.
pub(super) fn open_lock(dir: &Path) -> Result<Lock> {
    let folder = fs::metadata(dir).context("read", dir)?;
    // On Windows, that flag on a folder protects nothing.
    if cfg!(unix) && folder.permissions().readonly() {
        return Err(read_only(dir, "its folder is write-protected"));
    }
    #[cfg(unix)]
    refuse_other_user(dir, std::os::unix::fs::MetadataExt::uid(&folder))?;
    match Lock::open_for(Purpose::Append, &dir.join(LOCK)) {
        Err(Error::Io { cause, .. })
            if matches!(
                cause.kind(),
                ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem
            ) =>
        {
            Err(read_only(dir, cause))
        }
        opened => opened,
    }
}

#[cfg(unix)]
fn refuse_other_user(dir: &Path, owner: u32) -> Result<()> {
    use std::fs::File;
    use std::os::fd::OwnedFd;
    use std::os::unix::fs::MetadataExt;

    let is_owners = |file: File| file.metadata().is_ok_and(|file| file.uid() == owner);
    // A new pipe belongs to this process's user, which settles the usual case without the disk.
    if std::io::pipe().is_ok_and(|(pipe, _)| is_owners(OwnedFd::from(pipe).into())) {
        return Ok(());
    }
    // Network shares and memory sticks often give every file one owner, whoever creates it.
    if tempfile::tempfile_in(dir).is_ok_and(is_owners) {
        return Ok(());
    }
    Err(read_only(dir, format!("it belongs to user {owner}; run this as that user")))
}

/// The error for a write to the log in `dir`.
pub(super) fn read_only(dir: &Path, why: impl ToString) -> Error {
    Error::ReadOnly { dir: dir.parent().unwrap_or(dir).to_owned(), why: why.to_string() }
}

/// What to do about damage beyond `HEAD`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum TailDamage {
    Report,
    /// Ends the log at `HEAD`, so that all before it can still be read.
    Ignore,
}

impl Log {
    /// The end that recovery would arrive at, found without a lock or a write.
    pub(super) fn scan_for_end(&self, tail_damage: TailDamage) -> Result<LogSnapshot> {
        let mut epoch_dir = self.epoch_dir.read().clone();
        let mut head = epoch_dir.head()?;
        if head.is_none_or(|head| head.closed) {
            epoch_dir = self.current_epoch_dir()?;
            head = epoch_dir.head()?;
        }
        let mut log_snapshot =
            LogSnapshot { end: head.map_or_else(|| epoch_dir.start(), |head| head.end), epoch_dir };

        // Nobody may ever bring `HEAD` up to date, so what lies beyond it is scanned only once.
        let mut scanned = self.scanned.lock();
        if let Some(LogSnapshot { epoch_dir, end }) = &*scanned
            && epoch_dir.epoch == log_snapshot.epoch_dir.epoch
            && end.offset > log_snapshot.end.offset
            && log_snapshot.epoch_dir.has(*end)?
        {
            log_snapshot.end = *end;
        }
        let found = match recovery::is_clean(&log_snapshot) {
            Ok(true) if head.is_some() => return Ok(log_snapshot),
            Ok(_) => recovery::find_end(&log_snapshot.epoch_dir, log_snapshot.end),
            Err(error) => Err(error),
        };
        match found {
            Ok((end, _)) => log_snapshot.end = end,
            Err(damage @ Error::Damaged(_)) => match log_snapshot.epoch_dir.head()? {
                // What a writer was still adding can look like damage.
                now @ Some(Head { end, .. }) if now != head => log_snapshot.end = end,
                Some(_) if tail_damage == TailDamage::Ignore => {}
                _ => return Err(damage),
            },
            Err(error) => return Err(error),
        }
        *scanned = Some(log_snapshot.clone());
        Ok(log_snapshot)
    }
}
