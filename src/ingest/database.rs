//! Captures the named tables of an agent's SQLite file, as one stream of rows for each session.
//!
//! A changed file is surveyed for the sessions that changed, and of those only the rows that their
//! streams lack are appended. A skip for the whole file is written last, once every session is in.

mod line;
mod session;
mod sqlite;

use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use super::failure::Failure;
use super::file::{ChangedFile, Form};
use super::input::Input;
use super::job::{Job, Worker};
use super::locate::History;
use super::options::SyncOptions;
use super::pipeline;
use super::report::{SyncFailure, SyncReport};
use super::screen::Screener;
use crate::control::Control;
use crate::error::Result;
use crate::projection::Archive;
use crate::sources::{FileName, SOURCES, Source, rows, source_named, with_parts};
pub(super) use sqlite::stamp;
use sqlite::{Access, Sqlite};

/// The agent whose database is at `path`. One that was asked for by itself may have any name, and is
/// known by its tables.
pub(super) fn recognise(
    path: &Path,
    is_asked_for: bool,
) -> Option<(&'static dyn Source, FileName, Form)> {
    let databases = || SOURCES.iter().filter_map(|source| Some((*source, source.database()?)));
    let by_name =
        with_parts(path, |parts| databases().find(|(_, database)| (database.is_at)(parts)));
    let (source, _) = by_name.or_else(|| {
        databases().filter(|_| is_asked_for).find(|(_, database)| {
            Sqlite::open(path, database, Access::Traceless).is_ok_and(|file| file.is_understood())
        })
    })?;
    Some((source, rows::schema_stream(source), Form::Database))
}

pub(super) fn sessions_in(source: &str, path: &Path) -> Option<Vec<String>> {
    let sqlite = Sqlite::open(path, source_named(source)?.database()?, Access::Traceless).ok()?;
    Some(sqlite.survey().ok()?.into_keys().collect())
}

pub(super) fn capture(
    archive: &Archive,
    file: &ChangedFile,
    screen: &mut Screener,
    options: &SyncOptions,
    report: &mut SyncReport,
    control: &Control,
) -> Result<()> {
    let Some(database) = file.source.database() else { return Ok(()) };
    let failures = report.failures.len();
    // The first pass fails if the agent starts and changes the file meanwhile.
    for access in [Access::Traceless, Access::Shared] {
        report.failures.truncate(failures);
        let surveyed = Sqlite::open(&file.path, database, access)
            .and_then(|sqlite| Ok((sqlite.survey()?, Arc::new(sqlite))));
        let (sessions, sqlite) = match surveyed {
            Ok(surveyed) => surveyed,
            Err(error) => {
                report.failures.push(SyncFailure::Unreadable(file.path.clone(), error.into()));
                continue;
            }
        };
        let changed = session::changed(archive, file, &sqlite, sessions, options)?;
        let jobs: Vec<_> = changed.iter().map(|job| job as _).collect();
        let admitted = screen.admit(&jobs, report)?;
        pipeline::run(archive, &admitted.jobs, options, report, control)?;
        if report.failures.len() == failures && !report.stopped {
            screen.note_database(file.key(&options.machine), file.stamp, admitted.reasons);
            let schema = Schema { file, lines: sqlite.schema() };
            return pipeline::run(archive, &[&schema], options, report, &control.unobserved());
        }
        if report.stopped || !sqlite.was_disturbed() {
            break;
        }
    }
    // A damaged file fails for each of its sessions.
    report.failures.truncate(failures + 1);
    Ok(())
}

/// The stream that says which tables could be read.
struct Schema<'a> {
    file: &'a ChangedFile,
    lines: String,
}

impl Job for Schema<'_> {
    fn source(&self) -> &'static dyn Source {
        self.file.source
    }

    fn stream(&self) -> &str {
        &self.file.name.stream
    }

    fn home_path(&self) -> &str {
        &self.file.name.home_path
    }

    fn path(&self) -> &Path {
        &self.file.path
    }

    fn expected_bytes(&self) -> u64 {
        0
    }

    fn bytes(&self) -> io::Result<Box<dyn Read + '_>> {
        self.read_from(0)
    }

    fn run(&self, history: History, worker: &mut Worker) -> Result<u64, Failure> {
        let captured = worker.capture(self, &history, self, None)?;
        self.file.note_file_seen(captured, worker);
        Ok(0)
    }
}

impl Input for Schema<'_> {
    fn read_from(&self, offset: u64) -> io::Result<Box<dyn Read + '_>> {
        Ok(Box::new(self.lines.as_bytes().get(offset as usize..).unwrap_or_default()))
    }
}
