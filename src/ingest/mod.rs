//! The capture pipeline, written once for every agent.
//!
//! ```text
//! discover ──files──▶ workers: locate, read, parse, compress ──parcels──▶ one writer: append, fold
//! ```
//! Both channels are bounded, and only one worker at a time may hold an oversized record. So memory
//! grows with the number of changed files, and not with their size.

mod blobs;
mod capture;
mod copies;
#[cfg(feature = "sqlite")]
pub(crate) mod database;
mod discover;
mod exclusions;
mod failure;
mod file;
mod fingerprint;
mod input;
mod job;
mod locate;
mod options;
mod pack;
mod pipeline;
mod probe;
mod records;
pub(crate) mod reimport;
mod repeats;
mod report;
mod screen;
mod stored;
mod torn;

use foldhash::HashSet;

pub use exclusions::{BadGlob, Exclusions};
pub(crate) use fingerprint::Fingerprinter;
pub use options::SyncOptions;
pub use records::MAX_RECORD_BYTES;
pub use report::{SyncFailure, SyncReport};
pub(crate) use screen::Screened;

use crate::control::Control;
use crate::error::{IoContext, Result};
use crate::projection::Archive;
use crate::projection::catalog;
use crate::projection::catalog::schema::Counts;
use file::{ChangedFile, Form};
use screen::Screener;

/// Its modification time is when a sync last finished.
pub(crate) const LAST_SYNC: &str = "last-sync";

pub(crate) fn sync(
    archive: &Archive,
    options: &SyncOptions,
    control: &Control,
) -> Result<(SyncReport, Screened)> {
    let lock = archive.log.capture_lock()?;
    let _guard = lock.acquire_unless_stopped(control)?;
    let (before, problems_before) = imported(archive)?;
    let mut report = SyncReport::default();
    let mut screen = Screener::new(archive, options)?;
    let changed = discover::changed_files(archive, &screen, options, &mut report)?;
    report.files_examined = changed.len() as u64;
    tracing::info!(found = report.files, to_examine = report.files_examined, "looked for files");
    capture_all(archive, &changed, &mut screen, options, &mut report, control)?;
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

fn capture_all(
    archive: &Archive,
    changed: &[ChangedFile],
    screen: &mut Screener,
    options: &SyncOptions,
    report: &mut SyncReport,
    control: &Control,
) -> Result<()> {
    let (databases, files): (Vec<_>, Vec<_>) =
        changed.iter().partition(|file| file.form == Form::Database);
    // Databases first: one may hold the only word that a file's session descends from a forgotten one.
    for database in databases {
        report.files_changed += u64::from(!database.looks_unchanged(options));
        #[cfg(feature = "sqlite")]
        database::capture(archive, database, screen, options, report, control)?;
        if report.stopped {
            return Ok(());
        }
    }
    let jobs: Vec<_> = files.iter().map(|&file| file as _).collect();
    let admitted = screen.admit(&jobs, report)?.jobs;
    pipeline::run(archive, &admitted, options, report, control)?;

    // One that was only compared again counts as changed if that found a difference.
    report.files_changed += admitted.len() as u64;
    let admitted: HashSet<_> = admitted.iter().map(|job| job.path()).collect();
    for file in files {
        if file.looks_unchanged(options) && admitted.contains(&*file.path) {
            let key = file.key(&options.machine);
            let now = archive.read_files(|tables, _| catalog::cursor(tables, key))?;
            let [was, now] = [file.cursor, now].map(|at| at.map(|at| at.generation));
            report.files_changed -= u64::from(was == now);
        }
    }
    Ok(())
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
