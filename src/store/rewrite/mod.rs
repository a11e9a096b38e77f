//! Everything that changes what the log holds, by writing a new log and switching to it.

mod copier;
mod doomed;
mod forget;
mod holders;
mod salvage;
mod successor;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use foldhash::HashMap;

pub use forget::ForgetPlan;
pub use holders::{Copies, Holder};
pub use salvage::{Gap, Salvage, ShortFile, ShortSession};

use super::Store;
use crate::error::Result;
use crate::ingest::SyncProgress;
use crate::ingest::recapture::Holdings;
use crate::log::HasTip;
use crate::model::Entry;
use crate::projection::catalog::path_key;
use crate::projection::catalog::schema::{GENERATIONS, SIGHTINGS};
use successor::Successor;

/// What a rewrite did to the log.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct RewriteReport {
    /// The log's size before.
    pub bytes_before: u64,
    /// Its size now.
    pub bytes_after: u64,
}

impl Store {
    /// Repacks the log: small frames are joined, and bookkeeping that later syncs have superseded is
    /// dropped. Every event and every archived byte stays.
    ///
    /// Like every rewrite, it waits for a running sync and makes the next one wait, while appends and
    /// queries go on. Until it switches to the new log it changes nothing, and `stop` ends it with
    /// [`Error::Stopped`](crate::Error::Stopped). After that, earlier positions are stale.
    pub fn vacuum(
        &self,
        stop: &Arc<AtomicBool>,
        mut observe: impl FnMut(SyncProgress),
    ) -> Result<RewriteReport> {
        self.rewriting(stop, || {
            let (generations, sightings): (HashMap<_, _>, HashMap<_, _>) =
                self.archive.read_files(|tables, _| {
                    let generations = tables.scan(GENERATIONS, &()).collect::<Result<_>>()?;
                    Ok((generations, tables.scan(SIGHTINGS, &()).collect::<Result<_>>()?))
                })?;
            let is_current = |entry: &Entry| match entry {
                Entry::Progress(id, progress) => {
                    generations.get(id).is_none_or(|last| last.progress == *progress)
                }
                Entry::Sighting(id, seen) => sightings
                    .get(&(*id, path_key(&seen.machine, &seen.path)))
                    .is_none_or(|last| last == seen),
                _ => true,
            };
            Successor::begin(&self.archive, &is_current, stop, &mut observe)?.finish()
        })
    }

    /// Reads every archived file again with this release's adapters, and replaces the events that
    /// were imported from it. The agents' own files are not needed. See [`vacuum`](Self::vacuum) for
    /// what all rewrites have in common.
    pub fn reparse(
        &self,
        stop: &Arc<AtomicBool>,
        mut observe: impl FnMut(SyncProgress),
    ) -> Result<RewriteReport> {
        self.rewriting(stop, || {
            let mut next = Successor::begin(&self.archive, &is_original, stop, &mut observe)?;
            let holdings = Holdings::of(&self.archive.log.tip()?, |_| next.check_stop())?;
            next.recapture_exactly(&holdings)?;
            next.finish()
        })
    }

    /// Rewrites the log as `first`, and then what `keep` keeps. The caller holds the capture lock.
    pub(super) fn rewrite_with(
        &self,
        first: Vec<Entry>,
        keep: &dyn Fn(&Entry) -> bool,
        stop: &Arc<AtomicBool>,
        observe: &mut dyn FnMut(SyncProgress),
    ) -> Result<()> {
        let mut next = Successor::begin(&self.archive, keep, stop, observe)?;
        first.into_iter().try_for_each(|entry| next.add(entry))?;
        next.finish().map(drop)
    }

    /// Runs `job` under the capture lock, and then has the search index follow the new log.
    fn rewriting<T>(&self, stop: &AtomicBool, job: impl FnOnce() -> Result<T>) -> Result<T> {
        let lock = self.archive.log.capture_lock()?;
        let done = lock.acquire_unless(stop).and_then(|_guard| job())?;
        // The rewrite stands whatever becomes of this, and the next search would do it too.
        let _ = self.indexing(stop, || Ok(()));
        Ok(done)
    }
}

/// Whether no archived file can give the entry again.
fn is_original(entry: &Entry) -> bool {
    entry.generation().is_none()
}
