//! The log together with its catalog: what both a sync and an append write through.

mod leftovers;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::catalog::Catalog;
use super::{Folded, Home, Live, Need, Projection, RebuildObserver, Tables, database};
use crate::error::{Error, IoContext, Result};
use crate::log::{Disk, HasTip, Log, SealedFrame, Sealer, StoredFrame, Tip, Writer};
use crate::model::{Entry, Frame, codec};

/// Less than this in the log leaves too little in the catalog to be worth compacting.
const MIN_COMPACTED_BYTES: u64 = 1 << 20;

/// How often a query starts over because the log was replaced under it.
const MAX_RESTARTS: usize = 8;

pub(crate) struct Archive {
    pub dir: PathBuf,
    pub log: Log,
    pub catalog: Live<Catalog>,
    pub observer: Option<RebuildObserver>,
    /// What this handle has added to the log since it last compacted the catalog.
    added_bytes: AtomicU64,
}

/// A frame that is ready to append, with its entries still at hand for the fold.
pub(crate) struct Draft {
    entries: Vec<Entry>,
    sealed: SealedFrame,
}

impl Draft {
    pub fn seal(sealer: &mut Sealer, entries: Vec<Entry>, data: &[u8]) -> io::Result<Self> {
        let encoded = codec::encode(&entries).map_err(io::Error::other)?;
        Ok(Self { sealed: sealer.seal(&encoded, data)?, entries })
    }

    /// A frame of another log as it is, with the `entries` that it decodes to.
    pub fn copy_of(stored: &StoredFrame, entries: Vec<Entry>) -> Self {
        Self { entries, sealed: stored.unchained() }
    }

    /// Its size in the log.
    pub fn len(&self) -> usize {
        self.sealed.len()
    }
}

impl Archive {
    pub fn open(
        dir: &Path,
        disk: Arc<dyn Disk>,
        observer: Option<RebuildObserver>,
    ) -> Result<Self> {
        let dir = std::path::absolute(dir).context("find", dir)?;
        let log = Log::open(&dir.join("log"), disk)?;
        let catalog =
            Live::new(Some(Home::new(&dir.join("derived"), Catalog::NAME, observer.clone())));
        let archive = Self { dir, log, catalog, observer, added_bytes: 0.into() };
        // The store works without this, and the next to open it tries again.
        let _ = archive.clear_abandoned_leftovers();
        Ok(archive)
    }

    pub fn derived_dir(&self) -> PathBuf {
        self.dir.join("derived")
    }

    /// Where a caller's projection is saved. No name can reach a built-in file, or leave the folder.
    pub fn view_home<P: Projection>(&self) -> Home {
        let name = P::NAME.replace(|c: char| !c.is_alphanumeric() && c != '-', "_");
        Home::new(&self.derived_dir().join("views"), &name, self.observer.clone())
    }

    /// Answers `query` from the catalog, as of every acknowledged event. It may run twice.
    pub fn read<T>(&self, mut query: impl FnMut(&Tables, &Tip) -> Result<T>) -> Result<T> {
        self.across_rewrites(|| {
            self.catalog.read(&self.log, Need::Settled, |_, tables, tip| query(tables, tip))
        })
    }

    /// As `read`, for a query about archived files only, which need not wait for sessions to settle.
    pub fn read_files<T>(&self, mut query: impl FnMut(&Tables, &Tip) -> Result<T>) -> Result<T> {
        self.across_rewrites(|| {
            self.catalog.read(&self.log, Need::Folded, |_, tables, tip| query(tables, tip))
        })
    }

    /// Runs `job`, and runs it again if a rewrite removes the volume that it is reading.
    pub fn across_rewrites<T>(&self, mut job: impl FnMut() -> Result<T>) -> Result<T> {
        let is_stale = |outcome: &Result<T>| matches!(outcome, Err(Error::StalePosition(_)));
        (0..MAX_RESTARTS).map(|_| job()).find(|outcome| !is_stale(outcome)).unwrap_or_else(job)
    }

    /// Appends a few entries that have no data, as one batch.
    pub fn commit_entries(&self, entries: Vec<Entry>) -> Result<()> {
        let draft = Sealer::quick().and_then(|mut sealer| Draft::seal(&mut sealer, entries, &[]));
        self.commit(self.log.writer()?, vec![draft.context("compress for", &self.dir)?])
    }

    /// Appends `drafts` as one atomic batch. They are durable, and folded, when this returns.
    pub fn commit(&self, mut writer: Writer, drafts: Vec<Draft>) -> Result<()> {
        let before = writer.tip().clone();
        let (entries, sealed): (Vec<_>, Vec<_>) =
            drafts.into_iter().map(|draft| (draft.entries, draft.sealed)).unzip();
        let places = writer.append(&sealed)?;
        drop(writer);
        self.added_bytes.fetch_add(sealed.iter().map(|frame| frame.len() as u64).sum(), Relaxed);

        let epoch = before.volume.epoch;
        let mut frames = entries
            .into_iter()
            .zip(places)
            .map(|(entries, (offset, end))| (Frame { epoch, offset, entries, skipped: 0 }, end));
        // The batch is safe in the log, so a failure to derive from it is not the caller's.
        let _ = self.catalog.lock().healing(|catalog| {
            catalog.fold_appended(&self.log, &before, &mut frames)?;
            catalog.save_if_busy(&self.log)
        });
        Ok(())
    }

    /// Saves the catalog after a bulk of work, and compacts it if that made the log half as long again.
    pub fn save(&self) -> Result<()> {
        self.save_backlog()?;
        let added = self.added_bytes.load(Relaxed);
        if added > MIN_COMPACTED_BYTES && added > self.log.tip()?.size() / 3 {
            self.compact()?;
        }
        Ok(())
    }

    fn compact(&self) -> Result<()> {
        self.added_bytes.store(0, Relaxed);
        let (mut catalog, lock) = (self.catalog.lock(), self.catalog_lock()?);
        catalog.detach();
        lock.try_acquire()?.inspect(|_guard| database::compact(&self.catalog_file()));
        Ok(())
    }

    /// The next process then need not fold what this one has.
    fn save_backlog(&self) -> Result<()> {
        self.catalog.lock().healing(|catalog| catalog.save_if_idle(&self.log))
    }

    /// Derives the catalog again from the log alone.
    pub fn rebuild(&self) -> Result<()> {
        let home = Home::new(&self.derived_dir(), Catalog::NAME, self.observer.clone());
        self.across_rewrites(|| Folded::<Catalog>::rebuild(&home, &self.log))?;
        *self.catalog.lock() = Folded::new(Some(home));
        Ok(())
    }
}

impl Drop for Archive {
    fn drop(&mut self) {
        let _ = self.save_backlog();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::log::RealDisk;

    #[test]
    fn a_commit_is_folded_after_an_idle_snapshot_was_closed() {
        let dir = tempfile::tempdir().unwrap();
        let archive = Archive::open(dir.path(), Arc::new(RealDisk), None).unwrap();
        archive.commit_entries(Vec::new()).unwrap();
        archive.save().unwrap();
        archive.catalog.lock().detach();

        archive.commit_entries(Vec::new()).unwrap();
        let end = archive.log.tip().unwrap().end;
        assert!(archive.catalog.lock().reached().is_some_and(|reached| reached.end == end));
    }
}
