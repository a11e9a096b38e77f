//! Full-text search, as a projection of the log.
//!
//! ```text
//! reader ─▶ passage ─▶ tokens ─▶ inverter ─▶ builder ─▶ segments       (indexer, saved, tail)
//! query ─▶ phrase_matcher ─▶ select ─▶ rank ─▶ reader ─▶ snippet       (searcher)
//! ```
//! A commit costs many syncs, so a short tail of the log stays out of the saved index, and whoever
//! searches indexes it in memory. An append is therefore searchable at once, and pays nothing for it.

mod builder;
mod checksums;
mod dates;
mod faults;
mod indexer;
mod inverter;
mod merging;
mod parallel;
mod passage;
mod phrase;
mod phrase_matcher;
mod query;
mod rank;
mod reader;
mod saved;
mod schema;
mod searcher;
mod segment;
mod select;
mod snippet;
mod tail;
#[cfg(test)]
mod tests;
mod tokens;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::thread;

use parking_lot::Mutex;

pub use dates::{DateError, parse_date};
pub use passage::TextKind;
pub(crate) use query::SessionFilter;
pub use query::{MAX_QUERY_BYTES, Query, QueryError};
pub(crate) use schema::SessionKey;
pub(crate) use searcher::{Excerpt, Searcher};
pub use snippet::Snippet;

use crate::control::Control;
use crate::error::Result;
use crate::log::{HasLogSnapshot, LogSnapshot};
use crate::projection::{Archive, TablesSnapshot, healing};
use faults::guarded;
use indexer::IndexRun;
use saved::{Commit, SavedIndex};
use segment::OpenSegments;
use tail::IndexSnapshot;

/// A tail of the log up to this size is not saved. Each search indexes it in a few milliseconds.
const TAIL_BYTES: u64 = 32 << 10;

/// A search indexes a tail up to this size in memory rather than wait for another process.
const MAX_TAIL_BYTES: u64 = 2 << 20;

/// What one process keeps between searches.
#[derive(Default)]
pub(crate) struct Search {
    latest: Mutex<Option<Arc<IndexSnapshot>>>,
    segments: OpenSegments,
    /// The saved index is damaged and cannot be replaced, so this process derives its own.
    ignores_saved: AtomicBool,
}

impl Search {
    /// Answers `query` from `catalog`, and from the index as far as that has come. It runs again if
    /// the index proves damaged.
    pub fn read<T>(
        &self,
        archive: &Archive,
        catalog: &TablesSnapshot,
        mut query: impl FnMut(&Searcher) -> Result<T>,
    ) -> Result<T> {
        let answer = self.healing(archive, || {
            query(&Searcher::new(
                self.index_reaching(archive, catalog.log_snapshot())?,
                catalog.clone(),
            ))
        });
        // A rewrite deletes the index's files, which can fail a search in many ways.
        if answer.is_err() {
            catalog.log_snapshot().refuse_unless_of(archive.log.snapshot()?.epoch_dir.epoch)?;
        }
        answer
    }

    /// Runs `capture`, and indexes what it added. Searches meanwhile answer from the last commit.
    ///
    /// `capture` is given a function that starts indexing in the background, to call if it has much
    /// to do. It must take the capture lock first, because a rewrite takes the two locks in that order.
    pub fn beside<T>(
        &self,
        archive: &Archive,
        control: &Control,
        capture: impl FnOnce(&(dyn Fn() + Sync)) -> Result<T>,
    ) -> Result<T> {
        let index = self.saved(archive);
        if !index.file.is_writable() {
            return capture(&|| ());
        }
        let sync_lock = index.sync_lock()?;
        let _syncing = sync_lock.acquire_unless_stopped(control)?;
        let run = IndexRun { control: Some(control), ..IndexRun::default() };
        // Dropping `capturing` tells the indexer that the capture is over.
        let (capturing, done) = crossbeam_channel::bounded(0);
        // Whatever this fails to do is done below, where an error is reported.
        let follow = || drop(index.lock_and_update(IndexRun { capture: Some(&done), ..run }));
        let captured = thread::scope(|scope| {
            let _capturing = capturing;
            let follower = OnceLock::new();
            capture(&|| {
                follower.get_or_init(|| thread::Builder::new().spawn_scoped(scope, follow).is_ok());
            })
        })?;

        if !index.backlog().is_ok_and(|bytes| bytes <= TAIL_BYTES) {
            archive.across_rewrites(|| self.healing(archive, || index.lock_and_update(run)))?;
        }
        Ok(captured)
    }

    /// Builds the index again. Searches use the old one until it is done.
    pub fn rebuild(&self, archive: &Archive) -> Result<()> {
        archive.across_rewrites(|| self.saved(archive).rebuild())?;
        self.close();
        Ok(())
    }

    /// Builds the index again if any byte of it fails its checksum.
    pub fn mend(&self, archive: &Archive) -> Result<()> {
        let index = self.saved(archive);
        if self.discard_if_damaged(archive)? && index.file.is_writable() {
            archive.across_rewrites(|| index.lock_and_update(IndexRun::default()))?;
        }
        Ok(())
    }

    /// Indexing and searching read the catalog too, so either may be what is damaged.
    fn healing<T>(&self, archive: &Archive, mut job: impl FnMut() -> Result<T>) -> Result<T> {
        let mend = |(): &mut ()| {
            let catalog_was_damaged = archive.catalog.lock().mend()?;
            Ok(self.discard_if_damaged(archive)? || catalog_was_damaged)
        };
        healing(&mut (), |()| job(), mend)
    }

    fn discard_if_damaged(&self, archive: &Archive) -> Result<bool> {
        self.close();
        if self.ignores_saved.load(Relaxed) {
            return Ok(false);
        }
        let index = self.saved(archive);
        let was_damaged = index.file.mend(|| index.verify())?;
        self.ignores_saved.store(was_damaged && !index.file.is_writable(), Relaxed);
        Ok(was_damaged)
    }

    fn close(&self) {
        *self.latest.lock() = None;
        self.segments.close_all();
    }

    fn saved<'a>(&'a self, archive: &'a Archive) -> SavedIndex<'a> {
        SavedIndex::of(archive, &self.segments)
    }

    /// The index up to `log_snapshot` or beyond, unless a sync has yet to add some of that.
    fn index_reaching(
        &self,
        archive: &Archive,
        log_snapshot: &LogSnapshot,
    ) -> Result<Arc<IndexSnapshot>> {
        let latest = self.latest.lock().clone();
        if let Some(index) = latest.as_ref().filter(|index| index.end == log_snapshot.end) {
            return Ok(index.clone());
        }
        let (commit, can_be_saved) = self.last_commit(archive)?;
        // Taken after the commit is read, so that it cannot lie before the commit's end.
        let catalog = archive.snapshot()?;
        log_snapshot.refuse_unless_of(catalog.log_snapshot().epoch_dir.epoch)?;
        let mut index =
            IndexSnapshot::starting_from(commit, latest.as_deref(), catalog.log_snapshot())?;
        // A long tail of an index that can be saved is being indexed by a sync.
        if !can_be_saved || index.backlog(catalog.log_snapshot()) <= MAX_TAIL_BYTES {
            index.extend(archive, &catalog)?;
        }
        let index = Arc::new(index);
        *self.latest.lock() = Some(index.clone());
        Ok(index)
    }

    /// What is saved, and whether anyone is going to save more.
    fn last_commit(&self, archive: &Archive) -> Result<(Commit, bool)> {
        if !self.ignores_saved.load(Relaxed) {
            let index = self.saved(archive);
            match index.commit_for_search() {
                Err(error) if error.is_denied() => tracing::info!(%error, "the index is not used"),
                Ok(commit) if commit.backlog <= MAX_TAIL_BYTES => return Ok((commit, true)),
                commit => return Ok((commit?, index.file.is_writable() || index.is_syncing())),
            }
        }
        Ok((Commit::none(&archive.log.snapshot()?), false))
    }
}
