//! A copy of the log in another folder, which is itself a store.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::Store;
use crate::error::{Error, IoContext, Result};
use crate::ingest::SyncProgress;
use crate::log::{Disk, HasTip, Mark, Mirror, Tip, create_private_dir};
use crate::model::Position;
use crate::projection::Archive;

const LABEL: &str = "BACKUP";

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

/// Says whose backup a folder is, and how far backups have written in it.
struct Label {
    identity: String,
    /// Whatever its log has beyond these, or in another epoch, someone else put there.
    bounds: Vec<Position>,
}

impl Store {
    /// Copies the log, as it is acknowledged now, to the folder `dir`, which then opens as a store.
    /// Writers go on meanwhile.
    ///
    /// Only what is new is copied. After a rewrite the whole log is, and the earlier copy is removed
    /// once that is done. A folder that holds anything that this would lose is refused with
    /// [`Error::WrongFolder`]. After [`Error::Stopped`] or a crash, `dir` is still a whole store.
    pub fn backup(
        &self,
        dir: impl AsRef<Path>,
        stop: &AtomicBool,
        mut observe: impl FnMut(SyncProgress),
    ) -> Result<BackupReport> {
        self.backup_on(dir.as_ref(), self.archive.log.disk(), stop, &mut observe)
    }

    pub(super) fn backup_on(
        &self,
        dir: &Path,
        disk: Arc<dyn Disk>,
        stop: &AtomicBool,
        observe: &mut dyn FnMut(SyncProgress),
    ) -> Result<BackupReport> {
        let log = &self.archive.log;
        create_private_dir(dir)?;
        self.refuse_own(dir)?;
        let identity = log.identity()?;
        if Label::read(dir)?.is_none() {
            refuse_unless_empty(dir)?;
            let label = Label { identity: identity.clone(), bounds: Vec::new() };
            disk.replace(dir, LABEL, label.text().as_bytes())?;
        }
        let backup = Archive::open(dir, disk, None)?;
        let lock = backup.log.capture_lock()?;
        let _guard = lock.acquire_unless(stop)?;
        let outcome = self.archive.across_rewrites(|| {
            let source = log.tip()?;
            let mirror = Mirror::of(&backup.log, log.format()?)?;
            Job { backup: &backup, mirror, source, identity: &identity }.run(stop, observe)
        });
        match outcome {
            Ok(report) => backup.clear_leftovers().map(|()| report),
            Err(error) => backup.log.abandon_next().and(Err(error)),
        }
    }

    /// A name that no other store has, and that lasts until this one is moved or salvaged.
    pub fn identity(&self) -> Result<String> {
        self.archive.log.identity()
    }

    /// Refuses its own folder under any name, and those in it that it manages.
    pub(super) fn refuse_own(&self, dir: &Path) -> Result<()> {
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

struct Job<'a> {
    backup: &'a Archive,
    mirror: Mirror<'a>,
    source: Tip,
    identity: &'a str,
}

impl Job<'_> {
    fn run(
        mut self,
        stop: &AtomicBool,
        observe: &mut dyn FnMut(SyncProgress),
    ) -> Result<BackupReport> {
        let source = self.source.clone();
        let continues = self.mirror.is_start_of(&source)?;
        let replaced = !continues && !self.mirror.is_empty();
        if replaced {
            self.refuse_unless_replaceable()?;
        }
        self.label(&[self.mirror.tip(), &source])?;

        let log_bytes = source.size();
        let total = log_bytes - if continues { self.mirror.tip().size() } else { 0 };
        let mut go_on = |end: Mark| {
            let done = total.saturating_sub(source.bytes_after(end.offset));
            observe(SyncProgress { done, total });
            end == source.end || !stop.load(Relaxed)
        };
        if replaced {
            self.mirror.replace(&source, &mut go_on)?;
        } else if !continues {
            // There is nothing to protect, so the copy is made in place, where it can be resumed.
            let nothing = Tip { end: source.volume.start(), ..source.clone() };
            self.mirror.replace(&nothing, &mut go_on)?;
        }
        let end = self.mirror.extend(&source, &mut go_on)?;
        self.label(&[&Tip { end, ..source.clone() }])?;
        if end != source.end {
            return Err(Error::Stopped);
        }
        Ok(BackupReport { copied_bytes: total, log_bytes, replaced })
    }

    /// Only an earlier epoch of this very log may go, and only as backups left it.
    fn refuse_unless_replaceable(&self) -> Result<()> {
        let (dir, held) = (&self.backup.dir, end_of(self.mirror.tip()));
        let label = Label::read(dir)?.filter(|label| label.identity == self.identity);
        let foreign =
            "is a backup of another store, or of this one before it was moved or salvaged";
        let bounds = label.ok_or_else(|| wrong(dir, foreign))?.bounds;
        let is_untouched = bounds.iter().any(|bound| bound.epoch == held.epoch && held <= *bound);
        if !is_untouched || held.epoch == self.source.volume.epoch {
            return Err(wrong(dir, "is a backup that may hold something that this store lacks"));
        }
        Ok(())
    }

    fn label(&self, tips: &[&Tip]) -> Result<()> {
        let bounds = tips.iter().copied().map(end_of).collect();
        let label = Label { identity: self.identity.into(), bounds };
        self.backup.log.disk().replace(&self.backup.dir, LABEL, label.text().as_bytes())
    }
}

impl Label {
    const HEADING: &str = "kinlog backup of ";

    /// `None` if the folder has none.
    fn read(dir: &Path) -> Result<Option<Self>> {
        let path = dir.join(LABEL);
        let bytes = match fs::read(&path) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::IsADirectory) => {
                return Ok(None);
            }
            read => read.context("read", &path)?,
        };
        let text = String::from_utf8_lossy(&bytes);
        Ok(text.strip_prefix(Self::HEADING).and_then(|rest| {
            let mut words = rest.split_whitespace();
            let identity = words.next()?.into();
            Some(Self { identity, bounds: words.map(str::parse).collect::<Result<_, _>>().ok()? })
        }))
    }

    fn text(&self) -> String {
        let bounds: String = self.bounds.iter().map(|bound| format!("{bound}\n")).collect();
        format!("{}{}\n{bounds}", Self::HEADING, self.identity)
    }
}

fn end_of(tip: &Tip) -> Position {
    Position { epoch: tip.volume.epoch, frame: tip.end.offset, index: 0 }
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

pub(super) fn wrong(dir: &Path, what: &'static str) -> Error {
    Error::WrongFolder { dir: dir.into(), what }
}
