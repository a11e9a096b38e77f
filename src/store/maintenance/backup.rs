//! A copy of the log in another folder, which is itself a store.

mod contents;

use std::fs;
use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;

use crate::control::Control;
use crate::error::{Error, IoContext, Result};
use crate::log::{Disk, HasLogSnapshot, Log, LogEnd, LogSnapshot, Mirror, create_private_dir};
use crate::store::Store;

/// The file that says whose backup a folder is: this heading, and the store's identity.
const LABEL: &str = "BACKUP";
const LABEL_HEADING: &str = "kinlog backup of ";

/// What a folder may hold and still count as empty.
const CLUTTER: [&str; 4] = ["BACKUP.new", "lost+found", ".DS_Store", ".stfolder"];

/// What a backup did.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct BackupReport {
    /// How many bytes it copied.
    pub copied_bytes: u64,
    /// The size of the backup's log now.
    pub log_bytes: u64,
    /// Whether the log had been rewritten, so that the earlier copy was replaced.
    pub replaced: bool,
}

impl Store {
    /// Copies the log, as it is acknowledged now, to the folder `dir`, which then opens as a store.
    /// Writers go on meanwhile.
    ///
    /// Only what is new is copied. After a rewrite the whole log is, and the earlier copy is removed
    /// once that is done. A folder that would lose anything but what this store has forgotten is
    /// refused with [`Error::WrongFolder`]; after [merging](Self::merge) such a backup, it is
    /// accepted. After [`Error::Stopped`] or a crash, `dir` is still a whole store.
    pub fn backup(&self, dir: impl AsRef<Path>, control: &Control) -> Result<BackupReport> {
        self.backup_on(dir.as_ref(), self.archive.log.disk(), control)
    }

    pub(in crate::store) fn backup_on(
        &self,
        dir: &Path,
        disk: Arc<dyn Disk>,
        control: &Control,
    ) -> Result<BackupReport> {
        let log = &self.archive.log;
        create_private_dir(dir)?;
        self.refuse_own(dir)?;
        let identity = log.identity()?;
        if read_label(dir)?.is_none() {
            refuse_unless_empty(dir)?;
            write_label(dir, &*disk, &identity)?;
        }
        let backup = Self::open_on(dir, disk, None)?;
        let lock = backup.archive.log.capture_lock()?;
        let _guard = lock.acquire_unless_stopped(control)?;
        let job = Backup { log, identity, backup: &backup, control };
        match self.archive.across_rewrites(|| job.run()) {
            Ok(report) => backup.archive.clear_leftovers().map(|()| report),
            Err(error) => backup.archive.log.abandon_next().and(Err(error)),
        }
    }

    /// A name that no other store has, and that lasts until this one is salvaged.
    pub fn identity(&self) -> Result<String> {
        self.archive.log.identity()
    }

    /// Refuses its own folder under any name, and those in it that it manages.
    pub(in crate::store) fn refuse_own(&self, dir: &Path) -> Result<()> {
        let real = |dir: &Path| dir.canonicalize().context("find", dir);
        let (theirs, ours) = (real(dir)?, real(self.dir())?);
        if theirs == ours {
            Err(wrong(dir, "is this store itself"))
        } else if ["log", "derived"].iter().any(|part| theirs.starts_with(ours.join(part))) {
            Err(wrong(dir, "lies among this store's own files"))
        } else {
            Ok(())
        }
    }
}

/// One run of a backup, whose capture lock is held.
struct Backup<'a> {
    log: &'a Log,
    identity: String,
    backup: &'a Store,
    control: &'a Control<'a>,
}

impl Backup<'_> {
    fn run(&self) -> Result<BackupReport> {
        let (dir, backup_log) = (self.backup.dir(), &self.backup.archive.log);
        let source = self.log.snapshot()?;
        let mut mirror = Mirror::of(backup_log, self.log.format()?)?;
        let held = mirror.log_snapshot().clone();
        let continues = mirror.is_start_of(&source)?;
        let replaced = !continues && !mirror.is_empty();
        if replaced {
            self.refuse_unless_replaceable(&held, &source)?;
            if held.epoch_dir.epoch == source.epoch_dir.epoch {
                drop((mirror, held));
                // A store that was put back to an earlier state can go another way within one epoch.
                // Both logs would then need the same folder, so a rewrite gives the backup's another.
                self.backup.rewrite_with(Vec::new(), &|_| true, self.control)?;
                return self.run();
            }
        }
        if read_label(dir)?.as_ref() != Some(&self.identity) {
            write_label(dir, &*backup_log.disk(), &self.identity)?;
        }

        let log_bytes = source.size();
        let total = log_bytes - if continues { held.size() } else { 0 };
        let mut go_on = |end: LogEnd| {
            let done = total.saturating_sub(source.bytes_after(end.offset));
            self.control.report(done, total);
            end == source.end || !self.control.is_stopped()
        };
        if replaced {
            mirror.replace(&source, &mut go_on)?;
        } else if !continues {
            // There is nothing to protect, so the copy is made in place, where it can be resumed.
            let nothing = LogSnapshot { end: source.epoch_dir.start(), ..source.clone() };
            mirror.replace(&nothing, &mut go_on)?;
        }
        let end = mirror.extend(&source, &mut go_on)?;
        // Two stores that back up to each other must not wait for each other's lock.
        drop(mirror);
        if let Err(error) = self.log.record_copy(&held, &LogSnapshot { end, ..source.clone() }) {
            tracing::debug!("the store keeps no record of this backup: {error}");
        }
        if end != source.end {
            return Err(Error::Stopped);
        }
        Ok(BackupReport { copied_bytes: total, log_bytes, replaced })
    }

    /// Only this store's backup may be replaced, and it may lose only what was forgotten.
    fn refuse_unless_replaceable(&self, held: &LogSnapshot, source: &LogSnapshot) -> Result<()> {
        let dir = self.backup.dir();
        if !self.log.has_had_identity(&read_label(dir)?.unwrap_or_default())? {
            return Err(wrong(dir, "is a backup of another store"));
        }
        if source.epoch_dir.descends_from(held) || contents::has_all_of(source, held, self.control)?
        {
            return Ok(());
        }
        Err(wrong(dir, "holds something that this store lacks; merge it, then back up again"))
    }
}

/// The identity of the store whose backup `dir` is, or `None` if it is no backup.
fn read_label(dir: &Path) -> Result<Option<String>> {
    let path = dir.join(LABEL);
    let bytes = match fs::read(&path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::IsADirectory) => {
            return Ok(None);
        }
        read => read.context("read", &path)?,
    };
    let text = String::from_utf8_lossy(&bytes);
    let identity = text.strip_prefix(LABEL_HEADING).and_then(|rest| rest.split_whitespace().next());
    Ok(identity.map(String::from))
}

fn write_label(dir: &Path, disk: &dyn Disk, identity: &str) -> Result<()> {
    disk.replace(dir, LABEL, format!("{LABEL_HEADING}{identity}\n").as_bytes())
}

fn refuse_unless_empty(dir: &Path) -> Result<()> {
    for entry in fs::read_dir(dir).context("read", dir)? {
        let name = entry.context("read", dir)?.file_name();
        if !CLUTTER.iter().any(|clutter| name == *clutter) {
            return Err(wrong(dir, "is neither empty nor a backup"));
        }
    }
    Ok(())
}

pub(in crate::store) fn wrong(dir: &Path, what: &'static str) -> Error {
    Error::WrongFolder { dir: dir.into(), what }
}
