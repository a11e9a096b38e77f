//! Everything that changes what the log holds, by writing a new log and switching to it.

mod branches;
mod forget;
mod holders;
mod new_log;
mod only_copies;
mod removal;
mod salvage;
mod targets;
#[cfg(test)]
mod tests;

use foldhash::HashMap;

pub use forget::ForgetPlan;
pub use holders::{Copies, Holder};
pub use salvage::{Gap, Salvage, ShortFile, ShortSession};
pub use targets::ForgetTarget;

use crate::control::Control;
use crate::error::{Error, Result};
use crate::ingest::reimport::FileIndex;
use crate::log::HasLogSnapshot;
use crate::model::Entry;
use crate::projection::catalog;
use crate::sources::source_named;
use crate::store::Store;
use new_log::NewLog;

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
    /// queries go on. Until it switches to the new log it changes nothing, and `control` can end it
    /// with [`Error::Stopped`](crate::Error::Stopped). After that, earlier positions are stale.
    pub fn vacuum(&self, control: &Control) -> Result<RewriteReport> {
        self.rewriting(control, || {
            let (generations, files_seen, cursors, skips) =
                self.archive.read_files(|tables, _| {
                    Ok((
                        catalog::generations(tables).collect::<Result<HashMap<_, _>>>()?,
                        catalog::all_files_seen(tables).collect::<Result<HashMap<_, _>>>()?,
                        catalog::cursors(tables).collect::<Result<HashMap<_, _>>>()?,
                        catalog::skips(tables).collect::<Result<HashMap<_, _>>>()?,
                    ))
                })?;
            let is_current = |entry: &Entry| match entry {
                Entry::Progress(id, progress) => {
                    generations.get(id).is_none_or(|last| last.progress == *progress)
                }
                Entry::FileSeen(id, seen) => {
                    files_seen.get(&(*id, seen.path_key())).is_none_or(|last| last == seen)
                }
                Entry::Unverified(_, path) => cursors.get(path).is_none_or(|at| !at.is_verified),
                Entry::Skip(skip) => skips.get(&skip.path).is_none_or(|last| last == skip),
                _ => true,
            };
            NewLog::begin(&self.archive, &is_current, control)?.finish()
        })
    }

    /// Reads every archived file again with this release's adapters, and replaces the events that
    /// were imported from it. The agents' own files are not needed. See [`vacuum`](Self::vacuum) for
    /// what all rewrites have in common.
    pub fn reparse(&self, control: &Control) -> Result<RewriteReport> {
        self.rewriting(control, || self.read_again(control))
    }

    /// [Reparses](Self::reparse) if an older adapter has read any of the archive.
    pub(in crate::store) fn reparse_if_outdated(&self, control: &Control) -> Result<()> {
        if !self.is_outdated()? {
            return Ok(());
        }
        let outcome = self.rewriting(control, || {
            // Another process may have done it while this one waited for the lock.
            if self.is_outdated()? {
                tracing::warn!("Reading the archive again, once, with this release's adapters.");
                self.read_again(control)?;
            }
            Ok(())
        });
        match outcome {
            // Agents delete their files, so archiving new ones must not wait for this.
            Err(error @ (Error::NoSpace { .. } | Error::Damaged(_) | Error::UnknownSource(_))) => {
                tracing::warn!(
                    "The archive was not read again, and the next sync will try: {error}."
                );
                Ok(())
            }
            outcome => outcome,
        }
    }

    fn is_outdated(&self) -> Result<bool> {
        let versions = self.archive.read_files(|tables, _| catalog::oldest_adapters(tables))?;
        Ok(versions.iter().any(|(name, oldest)| {
            source_named(name).is_some_and(|source| *oldest < source.version())
        }))
    }

    fn read_again(&self, control: &Control) -> Result<RewriteReport> {
        let mut next = NewLog::begin(&self.archive, &is_original, control)?;
        let file_index = FileIndex::of(&self.archive.log.snapshot()?, |_| next.control.check())?;
        next.reimport_exactly(&file_index)?;
        next.finish()
    }

    /// Rewrites the log as `first`, and then what `keep` keeps. The caller holds the capture lock.
    pub(in crate::store) fn rewrite_with(
        &self,
        first: Vec<Entry>,
        keep: &dyn Fn(&Entry) -> bool,
        control: &Control,
    ) -> Result<()> {
        let mut next = NewLog::begin(&self.archive, keep, control)?;
        first.into_iter().try_for_each(|entry| next.add(entry))?;
        next.finish().map(drop)
    }

    /// Runs `job` under the capture lock, and then has the search index follow the new log.
    fn rewriting<T>(&self, control: &Control, job: impl FnOnce() -> Result<T>) -> Result<T> {
        let lock = self.archive.log.capture_lock()?;
        let done = lock.acquire_unless_stopped(control).and_then(|_guard| job())?;
        // The rewrite stands whatever becomes of this, and the next search would do it too.
        let _ = self.indexing(control, || Ok(()));
        Ok(done)
    }
}

/// Whether no archived file can give the entry again.
fn is_original(entry: &Entry) -> bool {
    entry.generation().is_none() && !only_saves_work(entry)
}

/// A rewrite that may lose or remove a database's sessions drops these, so that it is read again.
fn only_saves_work(entry: &Entry) -> bool {
    matches!(entry, Entry::Skip(skip) if skip.traces.is_empty())
}
