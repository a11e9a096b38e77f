//! Whether this process may write to a log, and reading one that it may not.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use super::head::Head;
use super::lock::Purpose;
use super::{LOCK, Lock, Log, Tip, recovery};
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
    /// The tip that recovery would arrive at, found without a lock or a write.
    pub(super) fn scan_for_tip(&self, tail_damage: TailDamage) -> Result<Tip> {
        let mut volume = self.volume.read().clone();
        let mut head = volume.head()?;
        if head.is_none_or(|head| head.closed) {
            volume = self.current_volume()?;
            head = volume.head()?;
        }
        let mut tip = Tip { end: head.map_or_else(|| volume.start(), |head| head.end), volume };

        // Nobody may ever bring `HEAD` up to date, so what lies beyond it is scanned only once.
        let mut scanned = self.scanned.lock();
        if let Some(Tip { volume, end }) = &*scanned
            && volume.epoch == tip.volume.epoch
            && end.offset > tip.end.offset
            && tip.volume.has(*end)?
        {
            tip.end = *end;
        }
        let found = match recovery::is_clean(&tip) {
            Ok(true) if head.is_some() => return Ok(tip),
            Ok(_) => recovery::find_end(&tip.volume, tip.end),
            Err(error) => Err(error),
        };
        match found {
            Ok((end, _)) => tip.end = end,
            Err(damage @ Error::Damaged(_)) => match tip.volume.head()? {
                // What a writer was still adding can look like damage.
                now @ Some(Head { end, .. }) if now != head => tip.end = end,
                Some(_) if tail_damage == TailDamage::Ignore => {}
                _ => return Err(damage),
            },
            Err(error) => return Err(error),
        }
        *scanned = Some(tip.clone());
        Ok(tip)
    }
}
