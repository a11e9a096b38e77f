//! The log together with its catalog: what both a sync and an append write through.

mod leftovers;
#[cfg(test)]
mod tests;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::catalog::Catalog;
use super::{
    DerivedDir, DerivedFile, Folded, FrameWriter, Live, Need, PendingFrame, Projection,
    RebuildObserver, SaveWhen, Tables, TablesSnapshot, database, healing,
};
use crate::error::{Error, IoContext, Result};
use crate::log::{Compression, Disk, HasLogSnapshot, Log, LogSnapshot, Writer};
use crate::model::{Entry, Frame};

/// Less than this in the log leaves too little in the catalog to be worth compacting.
const MIN_COMPACTED_BYTES: u64 = 1 << 20;

/// How often a query starts over because the log was replaced under it.
const MAX_RESTARTS: usize = 8;

pub(crate) struct Archive {
    pub dir: PathBuf,
    pub log: Log,
    pub derived: Arc<DerivedDir>,
    pub catalog: Live<Catalog>,
    pub observer: Option<RebuildObserver>,
    /// What this handle has added to the log since it last compacted the catalog.
    added_bytes: AtomicU64,
}

impl Archive {
    pub fn open(
        dir: &Path,
        disk: Arc<dyn Disk>,
        observer: Option<RebuildObserver>,
    ) -> Result<Self> {
        let dir = std::path::absolute(dir).context("find", dir)?;
        let archive = Self::around(Log::open(&dir.join("log"), disk)?, dir, observer);
        if !archive.log.is_read_only()
            && let Err(error) = archive.clear_abandoned_leftovers()
        {
            // The store works without this, and the next to open it tries again.
            tracing::info!(%error, "what an interrupted rewrite left is not cleared");
        }
        Ok(archive)
    }

    /// Creates and changes nothing, now or later.
    pub fn open_read_only(dir: &Path, disk: Arc<dyn Disk>) -> Result<Self> {
        let dir = std::path::absolute(dir).context("find", dir)?;
        Ok(Self::around(Log::open_read_only(&dir.join("log"), disk)?, dir, None))
    }

    fn around(log: Log, dir: PathBuf, observer: Option<RebuildObserver>) -> Self {
        let derived = DerivedDir::of_store(&dir, log.is_read_only());
        let file = derived.database(Catalog::NAME);
        let catalog = Live::new(Folded::new(Some(file), observer.clone()));
        Self { dir, log, derived, catalog, observer, added_bytes: 0.into() }
    }

    pub fn derived_dir(&self) -> PathBuf {
        self.derived.path().into()
    }

    pub fn catalog_file(&self) -> PathBuf {
        self.saved_catalog().path()
    }

    fn saved_catalog(&self) -> DerivedFile {
        self.derived.database(Catalog::NAME)
    }

    /// The catalog as of every acknowledged event. Reading it may still meet a damaged page or a
    /// rewritten log, so a query takes its snapshot inside [`retrying`](Self::retrying).
    pub fn snapshot(&self) -> Result<TablesSnapshot> {
        self.catalog.snapshot(&self.log, Need::Settled)
    }

    /// Answers `query` from a snapshot, with no lock held. It may run more than once.
    pub fn read<T>(&self, mut query: impl FnMut(&Tables, &LogSnapshot) -> Result<T>) -> Result<T> {
        self.retrying(|| {
            let snapshot = self.snapshot()?;
            query(snapshot.tables(), snapshot.log_snapshot())
        })
    }

    /// As `read`, for a query about archived files only, which need not wait for sessions to settle.
    pub fn read_files<T>(
        &self,
        mut query: impl FnMut(&Tables, &LogSnapshot) -> Result<T>,
    ) -> Result<T> {
        self.retrying(|| {
            let snapshot = self.catalog.snapshot(&self.log, Need::Folded)?;
            query(snapshot.tables(), snapshot.log_snapshot())
        })
    }

    /// Runs `job`, and runs it again if the log is rewritten under it or the catalog proves damaged.
    pub fn retrying<T>(&self, mut job: impl FnMut() -> Result<T>) -> Result<T> {
        self.across_rewrites(|| healing(&mut (), |()| job(), |()| self.catalog.lock().mend()))
    }

    /// Runs `job`, and runs it again if a rewrite removes the epoch folder that it is reading.
    pub fn across_rewrites<T>(&self, mut job: impl FnMut() -> Result<T>) -> Result<T> {
        for _ in 0..MAX_RESTARTS {
            match job() {
                Err(Error::StalePosition(_)) => {}
                outcome => return outcome,
            }
        }
        job()
    }

    /// Appends entries that have no data, as one atomic batch.
    pub fn commit_entries(&self, entries: Vec<Entry>) -> Result<()> {
        let mut frames = FrameWriter::new(self, Compression::Fast)?;
        for entry in entries {
            frames.add(entry, &[])?;
        }
        frames.commit(self)
    }

    /// Appends `pending` as one atomic batch. They are durable, and folded, when this returns.
    pub fn commit(&self, mut writer: Writer, pending: Vec<PendingFrame>) -> Result<()> {
        let before = writer.log_snapshot().clone();
        let (entries, compressed): (Vec<_>, Vec<_>) =
            pending.into_iter().map(|draft| (draft.entries, draft.compressed)).unzip();
        let places = writer.append(&compressed)?;
        drop(writer);
        self.added_bytes
            .fetch_add(compressed.iter().map(|frame| frame.len() as u64).sum(), Relaxed);

        let epoch = before.epoch_dir.epoch;
        let mut frames = entries
            .into_iter()
            .zip(places)
            .map(|(entries, (offset, end))| (Frame { epoch, offset, entries, skipped: 0 }, end));
        let folded = self.retrying(|| {
            self.catalog.lock().fold_appended(&self.log, &before, &mut frames)?;
            self.catalog.save(SaveWhen::Busy, &self.log)
        });
        if let Err(error) = folded {
            // The batch is safe in the log, and the next reader folds it.
            tracing::info!(%error, "the catalog is behind the log");
        }
        Ok(())
    }

    /// Saves the catalog after a bulk of work, and compacts it if that made the log half as long again.
    pub fn save(&self) -> Result<()> {
        self.save_backlog()?;
        let added = self.added_bytes.load(Relaxed);
        if added > MIN_COMPACTED_BYTES && added > self.log.snapshot()?.size() / 3 {
            self.added_bytes.store(0, Relaxed);
            if let Err(error) = self.compact() {
                tracing::info!(%error, "the catalog is left uncompacted");
            }
        }
        Ok(())
    }

    /// It works on a copy, because in the file itself redb and its readers would keep each other out.
    fn compact(&self) -> Result<()> {
        let file = self.saved_catalog();
        self.catalog.lock().detach();
        file.revise(|draft| {
            fs::copy(file.path(), draft.path()).context("copy", &file.path())?;
            database::compact(&draft.path())
        })
    }

    /// The next process then need not fold what this one has.
    fn save_backlog(&self) -> Result<()> {
        self.retrying(|| self.catalog.save(SaveWhen::Idle, &self.log))
    }

    /// Derives the catalog again from the log alone.
    pub fn rebuild(&self) -> Result<()> {
        let file = self.saved_catalog();
        self.across_rewrites(|| {
            Folded::<Catalog>::rebuild(&file, self.observer.clone(), &self.log)
        })?;
        *self.catalog.lock() = Folded::new(Some(file), self.observer.clone());
        Ok(())
    }
}

impl Drop for Archive {
    fn drop(&mut self) {
        if let Err(error) = self.save_backlog() {
            tracing::info!(%error, "the catalog is not saved");
        }
    }
}
