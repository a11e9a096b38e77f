//! The files in `derived/`: where each lies, its lock, how it is replaced, and when it may be deleted.
//!
//! `NAME.lock` guards the database `NAME.redb` or the folder `NAME`, and `NAME.new` is its draft. The
//! holder of a lock reads the log's end only once it has it, so whoever takes the lock after a
//! rewrite outlasts every writer of the old epoch.

use std::collections::BTreeSet;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::database::SavedTables;
use crate::error::{Error, IoContext, Result};
use crate::log::{Disk, Lock, LogEnd, LogSnapshot, create_private_dir};
use crate::model::Epoch;

const VIEWS: &str = "views";

/// Told the bytes done and the bytes in all, while a long stretch of the log is folded.
pub(crate) type RebuildObserver = Arc<dyn Fn(u64, u64) + Send + Sync>;

/// What a derived file was made by, and how much of which log it stands for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Checkpoint {
    pub version: u32,
    pub epoch: Epoch,
    pub end: LogEnd,
}

impl Checkpoint {
    /// Whether the file is of this `version`, and of a start of the log that ends at `log_snapshot`.
    pub fn fits(&self, version: u32, log_snapshot: &LogSnapshot) -> Result<bool> {
        if self.version != version
            || self.epoch != log_snapshot.epoch_dir.epoch
            || self.end.offset > log_snapshot.end.offset
        {
            return Ok(false);
        }
        Ok(self.end == log_snapshot.end || log_snapshot.epoch_dir.has(self.end)?)
    }
}

/// Runs `job`, and once more if it met a damaged file.
///
/// An error only raises the suspicion. `mend` has to check the files, with [`DerivedFile::mend`], and
/// says whether one was damaged.
pub(crate) fn healing<S, T>(
    state: &mut S,
    mut job: impl FnMut(&mut S) -> Result<T>,
    mend: impl FnOnce(&mut S) -> Result<bool>,
) -> Result<T> {
    match job(state) {
        // If the check finds nothing, another process has replaced the file already.
        Err(Error::Derived(_)) => mend(state).and_then(|_| job(state)),
        Err(bug @ Error::Bug(_)) => match mend(state)? {
            true => job(state),
            false => Err(bug),
        },
        outcome => outcome,
    }
}

/// A store's `derived/`, or a temporary folder in its place.
pub(crate) struct DerivedDir {
    path: PathBuf,
    /// Found out when something is first to be written.
    is_writable: OnceLock<bool>,
    /// Removes the folder when it is dropped.
    temporary: Option<TempDir>,
}

impl DerivedDir {
    pub fn of_store(store: &Path, is_read_only: bool) -> Arc<Self> {
        let is_writable = if is_read_only { false.into() } else { OnceLock::new() };
        Arc::new(Self { path: store.join("derived"), is_writable, temporary: None })
    }

    /// A folder that only this user can enter, and that is removed with its last file.
    pub fn temporary() -> Result<Arc<Self>> {
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let dir = builder.prefix("kinlog-").tempdir();
        let dir = dir.context("create", Path::new("a temporary folder"))?;
        let path = dir.path().to_owned();
        Ok(Arc::new(Self { path, is_writable: true.into(), temporary: Some(dir) }))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn is_writable(&self) -> bool {
        *self.is_writable.get_or_init(|| is_ours_to_write(&self.path))
    }

    pub fn database(self: &Arc<Self>, name: &str) -> DerivedFile {
        DerivedFile { dir: self.clone(), stem: self.path.join(name), kind: Kind::Database }
    }

    #[cfg(feature = "search")]
    pub fn folder(self: &Arc<Self>, name: &str) -> DerivedFile {
        DerivedFile { kind: Kind::Folder, ..self.database(name) }
    }

    /// The database of a caller's projection. No name can reach another's file, or leave the folder.
    pub fn view(self: &Arc<Self>, name: &'static str) -> Result<DerivedFile> {
        const MAX_NAME_BYTES: usize = 200;
        let is_plain = name.chars().all(|c| c.is_alphanumeric() || c == '-' || c == '_');
        if !is_plain || name.is_empty() || name.len() > MAX_NAME_BYTES {
            let why = format!("a name is 1 to {MAX_NAME_BYTES} bytes of letters, digits, - and _");
            return Err(Error::BadView { name, why });
        }
        Ok(self.database(&format!("{VIEWS}/{name}")))
    }

    /// Removes all that may hold something of an epoch other than `epoch`.
    pub fn clear_other_epochs(self: &Arc<Self>, epoch: Epoch, disk: &dyn Disk) -> Result<()> {
        for dir in [self.path.join(VIEWS), self.path.clone()] {
            if !dir.exists() {
                continue;
            }
            // Backwards, because the draft `catalog.new` ends by becoming `catalog`.
            for stem in stems_in(&dir)?.into_iter().rev() {
                let database = DerivedFile { dir: self.clone(), stem, kind: Kind::Database };
                let folder = DerivedFile { kind: Kind::Folder, ..database.clone() };
                database.locked(|| {
                    if folder.path().is_dir() {
                        folder.remove()?;
                    }
                    match SavedTables::open(&database.path()) {
                        Ok(Some((_, saved))) if saved.epoch == epoch => Ok(()),
                        _ => database.remove(),
                    }
                })?;
            }
            disk.sync_dir(&dir)?;
        }
        Ok(())
    }
}

/// The path, without its extension, of each derived file in `dir` that is there or about to be.
fn stems_in(dir: &Path) -> Result<BTreeSet<PathBuf>> {
    let mut stems = BTreeSet::new();
    for entry in fs::read_dir(dir).context("read", dir)? {
        let path = entry.context("read", dir)?.path();
        if path.extension().is_some_and(|kind| kind == "lock" || kind == "redb") {
            stems.insert(path.with_extension(""));
        } else if path.is_dir() && !path.ends_with(VIEWS) {
            stems.insert(path);
        }
    }
    // `NAME.sync.lock` guards no file, and a sync holds it while it waits for the capture lock.
    stems.retain(|stem| stem.extension().is_none_or(|kind| kind != "sync"));
    Ok(stems)
}

/// Whether files can be made in `derived`, and would belong to its owner. Root can write anywhere,
/// but would leave files that the owner cannot use.
fn is_ours_to_write(derived: &Path) -> bool {
    let (place, model) = match derived.parent() {
        Some(store) if !derived.exists() => (store, store.join("log")),
        _ => (derived, derived.to_owned()),
    };
    match tempfile::tempfile_in(place) {
        Ok(probe) => match (probe.metadata(), model.metadata()) {
            (Ok(ours), Ok(theirs)) => have_one_owner(&ours, &theirs),
            _ => true,
        },
        // Any other error may pass, and is reported by the write that meets it.
        Err(error) => !matches!(
            error.kind(),
            ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem | ErrorKind::NotADirectory
        ),
    }
}

#[cfg(unix)]
fn have_one_owner(one: &fs::Metadata, other: &fs::Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;
    one.uid() == other.uid()
}

#[cfg(not(unix))]
fn have_one_owner(_: &fs::Metadata, _: &fs::Metadata) -> bool {
    true
}

#[derive(Clone, Copy)]
enum Kind {
    Database,
    Folder,
}

/// The catalog, a view or the search index.
#[derive(Clone)]
pub(crate) struct DerivedFile {
    dir: Arc<DerivedDir>,
    stem: PathBuf,
    kind: Kind,
}

impl DerivedFile {
    pub fn path(&self) -> PathBuf {
        match self.kind {
            Kind::Database => self.stem.with_added_extension("redb"),
            Kind::Folder => self.stem.clone(),
        }
    }

    pub fn is_writable(&self) -> bool {
        self.dir.is_writable()
    }

    pub fn is_temporary(&self) -> bool {
        self.dir.temporary.is_some()
    }

    pub fn lock_path(&self) -> PathBuf {
        self.stem.with_added_extension("lock")
    }

    /// Held to change the file. It is opened each time, because `derived/` may be deleted.
    pub fn lock(&self) -> Result<Lock> {
        if !self.is_writable() {
            let dir = self.dir.path.parent().unwrap_or(&self.dir.path).to_owned();
            let why = "this user cannot write its derived/, or does not own it".into();
            return Err(Error::ReadOnly { dir, why });
        }
        create_private_dir(self.stem.parent().unwrap_or(&self.dir.path))?;
        Lock::open(&self.lock_path())
    }

    /// Waits for the lock, and holds it while `change` runs.
    pub fn locked<T>(&self, change: impl FnOnce() -> Result<T>) -> Result<T> {
        let lock = self.lock()?;
        let _guard = lock.acquire()?;
        change()
    }

    /// As `locked`, but gives `None` at once if someone else holds the lock.
    pub fn try_locked<T>(&self, change: impl FnOnce() -> Result<T>) -> Result<Option<T>> {
        let lock = self.lock()?;
        let Some(_guard) = lock.try_acquire()? else { return Ok(None) };
        change().map(Some)
    }

    /// The caller holds the lock.
    pub fn remove(&self) -> Result<()> {
        let path = self.path();
        let removed = match self.kind {
            Kind::Database => fs::remove_file(&path),
            Kind::Folder => fs::remove_dir_all(&path),
        };
        match removed {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed.context("remove", &path),
        }
    }

    /// Runs `check` on the file, and removes the file only if that proves it damaged. Says whether it
    /// did. A file that cannot be written stays, and the caller has to do without it.
    pub fn mend(&self, check: impl FnOnce() -> Result<()>) -> Result<bool> {
        let mend = || match check() {
            Err(Error::Derived(why)) => self.discard(&why).map(|()| true),
            // What this user cannot read has given no answers either.
            Err(error) if error.is_denied() => Ok(false),
            checked => checked.map(|()| false),
        };
        if self.is_writable() { self.locked(mend) } else { mend() }
    }

    /// Gives up a file that has proved damaged, and says so. The caller holds the lock, if there is
    /// one.
    pub fn discard(&self, why: &str) -> Result<()> {
        let path = self.path();
        tracing::warn!("{} is damaged ({why}), and is derived again from the log.", path.display());
        if self.is_writable() { self.remove() } else { Ok(()) }
    }

    /// Has `build` make the file anew under another name, so that readers use the old one meanwhile.
    pub fn rebuild(&self, build: impl FnOnce(&Self) -> Result<()>) -> Result<()> {
        let draft = self.draft();
        draft.locked(|| {
            draft.fill(build)?;
            self.locked(|| self.replace_with(&draft))
        })
    }

    /// As `rebuild`, for a draft that is made from the file itself. It does nothing if either is in
    /// use.
    pub fn revise(&self, build: impl FnOnce(&Self) -> Result<()>) -> Result<()> {
        let draft = self.draft();
        let revise = || draft.fill(build).and_then(|()| self.replace_with(&draft));
        draft.try_locked(|| self.try_locked(revise)).map(drop)
    }

    /// A file beside this one, whose name has `suffix` added.
    pub fn sibling(&self, suffix: &str) -> Self {
        Self { stem: self.stem.with_added_extension(suffix), ..self.clone() }
    }

    fn draft(&self) -> Self {
        self.sibling("new")
    }

    /// A draft that fails is removed, as it may be what fills the disk.
    fn fill(&self, build: impl FnOnce(&Self) -> Result<()>) -> Result<()> {
        self.remove()?;
        build(self).inspect_err(|_| drop(self.remove()))
    }

    fn replace_with(&self, draft: &Self) -> Result<()> {
        if let Kind::Folder = self.kind {
            self.remove()?;
        }
        fs::rename(draft.path(), self.path()).context("replace", &self.path())
    }
}
