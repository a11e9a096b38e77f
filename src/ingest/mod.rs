//! The capture pipeline, written once for every agent.
//!
//! ```text
//! discover ──files──▶ workers: locate, read, parse, compress ──parcels──▶ one writer: append, fold
//! ```
//! Both channels are bounded, and only one worker at a time may hold an oversized record. So memory
//! grows with the number of changed files, and not with their size.

mod blobs;
mod capture;
#[cfg(feature = "sqlite")]
pub(crate) mod database;
mod discover;
mod exclusions;
mod file;
mod fingerprint;
mod input;
mod job;
mod locate;
mod pack;
mod pipeline;
mod probe;
pub(crate) mod recapture;
mod records;
mod screen;

use std::path::PathBuf;
use std::sync::Arc;

pub use exclusions::{BadGlob, Exclusions};
pub(crate) use fingerprint::Fingerprinter;
pub use records::MAX_RECORD_BYTES;
pub(crate) use screen::Screened;

use crate::control::Control;
use crate::error::{IoContext, Result};
use crate::model::Reason;
use crate::projection::Archive;
use crate::projection::catalog;
use crate::projection::catalog::schema::Counts;

/// Its modification time is when a sync last finished.
pub(crate) const LAST_SYNC: &str = "last-sync";

/// What a sync reads, and how.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct SyncOptions {
    /// Each is an agent's home, a folder in or above it, or one file.
    pub paths: Vec<PathBuf>,
    /// Reads only this agent's files.
    pub source: Option<String>,
    /// Passes over files and folders whose absolute path matches, and sessions that started in a
    /// folder that does.
    pub exclude: Exclusions,
    /// Compares every byte with the archive, where a routine sync trusts sizes, times and windows.
    pub full: bool,
    /// The name recorded with each capture.
    pub machine: String,
}

impl SyncOptions {
    /// A routine sync of `paths`.
    pub fn new(paths: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        Self { paths: paths.into_iter().map(Into::into).collect(), ..Self::default() }
    }
}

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
    fn count_left_out(&mut self, reasons: &[Reason]) {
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

pub(crate) fn sync(
    archive: &Archive,
    options: &SyncOptions,
    control: &Control,
) -> Result<(SyncReport, Screened)> {
    let lock = archive.log.capture_lock()?;
    let _guard = lock.acquire_unless_stopped(control)?;
    let (before, problems_before) = imported(archive)?;
    let mut report = SyncReport::default();
    let mut screen = screen::Screen::new(archive, options)?;
    let changed = discover::changed_files(archive, &screen, options, &mut report)?;
    report.files_examined = changed.len() as u64;
    tracing::info!(found = report.files, to_examine = report.files_examined, "looked for files");
    file::capture_all(archive, &changed, &mut screen, options, &mut report, control)?;
    report.unmatched_exclusions = screen.unmatched_exclusions()?;
    let mut screened = screen.finish();
    if screened.additions.is_empty() {
        screened.commit_skips(archive)?;
    }
    archive.save()?;

    let (after, problems) = imported(archive)?;
    report.added.sessions = after.sessions.saturating_sub(before.sessions);
    report.added.subagents = after.subagents.saturating_sub(before.subagents);
    report.added.turns = after.turns.saturating_sub(before.turns);
    report.new_problems = problems.saturating_sub(problems_before);
    if !report.stopped && archive.derived.is_writable() {
        crate::log::create_private_dir(&archive.derived_dir())?;
        let marker = archive.derived_dir().join(LAST_SYNC);
        std::fs::write(&marker, []).context("write", &marker)?;
    }
    Ok((report, screened))
}

/// The counts that only a sync changes, and the number of problems.
fn imported(archive: &Archive) -> Result<(Counts, u64)> {
    let totals = archive.read(|tables, _| catalog::totals(tables))?;
    let sources = totals.by_source.iter().filter(|(source, _)| source.is_some());
    Ok((sources.map(|(_, counts)| counts).sum(), totals.problems))
}

/// The sessions that an agent's database holds now, in order. Empty if it cannot be read.
#[cfg_attr(not(feature = "sqlite"), expect(unused_variables))]
pub(crate) fn sessions_in(source: &str, database: &std::path::Path) -> Vec<String> {
    #[cfg(feature = "sqlite")]
    return database::sessions_in(source, database).unwrap_or_default();
    #[cfg(not(feature = "sqlite"))]
    Vec::new()
}
