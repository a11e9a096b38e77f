//! What a sync tells its caller.

use std::path::PathBuf;
use std::sync::Arc;

use crate::model::Reason;
use crate::projection::catalog::schema::Counts;

/// What a sync did.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct SyncReport {
    /// The agents' files that were found.
    pub files: u64,
    /// Those that had to be looked into, because their sizes and times did not settle it.
    pub files_examined: u64,
    /// Those that were new or had changed.
    pub files_changed: u64,
    /// Those that were passed over because their sessions are forgotten.
    pub files_forgotten: u64,
    /// Those that were passed over because their sessions worked in an excluded folder.
    pub files_excluded: u64,
    /// The globs to exclude that match nothing that was found, and no project in the store.
    pub unmatched_exclusions: Vec<String>,
    /// Sessions of the store that turned out to descend from a forgotten one, and were removed.
    pub sessions_removed: u64,
    /// Bytes read from the changed ones.
    pub bytes_read: u64,
    /// The sessions, subagents and turns that are new.
    pub added: Counts,
    /// Lines that were archived but not understood.
    pub new_problems: u64,
    /// What could not be read. Everything else was synced.
    pub failures: Vec<SyncFailure>,
    /// Whether it was told to stop before it was done.
    pub stopped: bool,
}

impl SyncReport {
    pub(super) fn count_left_out(&mut self, reasons: &[Reason]) {
        match reasons.first() {
            Some(Reason::Forgotten(_)) => self.files_forgotten += 1,
            Some(Reason::Excluded(_)) => self.files_excluded += 1,
            None => {}
        }
    }
}

/// A path that a sync could not take in.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum SyncFailure {
    /// It is missing, or the system refused.
    #[error("cannot read {}: {}", .0.display(), .1)]
    Unreadable(PathBuf, Arc<std::io::Error>),
    /// It was asked for, and nothing in it is a known agent's.
    #[error("found no transcripts in {}", .0.display())]
    NoTranscripts(PathBuf),
}
