//! What the browser does besides showing: syncing, exporting and copying.

use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

use kinlog::query::Parts;
use kinlog::sync::SyncReport;
use kinlog::{Control, Error, Progress, SessionId, Store};
use parking_lot::Mutex;

use super::World;
use super::task::Task;
use crate::export::{self, Format, Options};
use crate::render::number::{bytes, counted};
use crate::render::overview;

/// Terminals drop a longer text without a word.
const MAX_COPY_BYTES: usize = 500_000;

const STOPPED: &str = "Stopped. What was finished is kept.";

/// Syncs a store with whatever the program has been told to read.
pub type Syncer = Arc<dyn Fn(&Store, &Control) -> kinlog::Result<SyncReport> + Send + Sync>;

/// A message for the bottom line.
pub enum Notice {
    Done(String),
    Failed(String),
    /// Text that the terminal is to put on the clipboard.
    Copied(String),
}

impl Notice {
    pub fn copy(text: String) -> Self {
        if text.len() <= MAX_COPY_BYTES {
            return Self::Copied(text);
        }
        let most = bytes(MAX_COPY_BYTES as u64);
        Self::Failed(format!("That is more than the {most} that can be copied; e exports it."))
    }
}

pub struct Chores {
    syncer: Syncer,
    /// Where exports go.
    folder: PathBuf,
    sync: Task<Notice>,
    stop: Arc<AtomicBool>,
    progress: Arc<Mutex<Progress>>,
    /// Why the sync has not begun, such as that it waits for another process.
    delay: Option<String>,
    exports: Vec<Task<Notice>>,
}

impl Chores {
    pub fn new(syncer: Syncer, folder: PathBuf) -> Self {
        Self {
            syncer,
            folder,
            sync: Task::default(),
            stop: Arc::default(),
            progress: Arc::default(),
            delay: None,
            exports: Vec::new(),
        }
    }

    pub(super) fn start_or_stop_sync(&mut self, store: &Store) {
        self.stop.store(self.sync.is_running(), Relaxed);
        if self.sync.is_running() {
            return;
        }
        self.progress = Arc::default();
        self.delay = None;
        let (syncer, store) = (self.syncer.clone(), store.clone());
        let (stop, progress) = (self.stop.clone(), self.progress.clone());
        self.sync = Task::start(move || {
            let started = Instant::now();
            let control =
                Control::stopped_by(&stop).on_progress(|reached| *progress.lock() = reached);
            match syncer(&store, &control) {
                Ok(report) => summarise(&report, started),
                Err(Error::Stopped) => Notice::Done(STOPPED.into()),
                Err(error) => Notice::Failed(error.to_string()),
            }
        });
    }

    pub(super) fn export(&mut self, world: &World, id: &SessionId, format: Format) {
        let (world, id, folder) = (world.clone(), id.clone(), self.folder.clone());
        self.exports.push(Task::start(move || match export_into(&folder, &world, &id, format) {
            Ok(name) => Notice::Done(format!("Wrote {name} in {}", folder.display())),
            Err(error) => Notice::Failed(format!("Cannot export to {}: {error}", folder.display())),
        }));
    }

    pub(super) fn copy_conversation(&mut self, world: &World, id: &SessionId) {
        let (world, id) = (world.clone(), id.clone());
        self.exports.push(Task::start(move || {
            let mut text = Vec::new();
            match write(&mut text, &world, &id, Format::Markdown) {
                Ok(()) => Notice::copy(String::from_utf8_lossy(&text).into()),
                Err(error) => Notice::Failed(error.to_string()),
            }
        }));
    }

    /// Takes in a warning of the library. One that comes before a sync has found its files tells why
    /// that takes so long, and stays in the status. Any other is returned as a notice.
    pub(super) fn hear(&mut self, warning: String) -> Option<Notice> {
        if self.sync.is_running() && self.progress.lock().total == 0 {
            self.delay = Some(warning);
            return None;
        }
        Some(Notice::Failed(warning))
    }

    /// How a chore has just ended.
    pub(super) fn take(&mut self) -> Option<Notice> {
        let notice = self.sync.take().or_else(|| self.exports.iter_mut().find_map(Task::take));
        self.exports.retain(Task::is_running);
        notice
    }

    /// What is going on, if anything is.
    pub(super) fn status(&self) -> Option<String> {
        let Progress { done, total, .. } = *self.progress.lock();
        match (self.sync.is_running(), total) {
            (false, _) => self.exports.first().map(|_| "Exporting…".into()),
            (true, _) if self.stop.load(Relaxed) => Some("Stopping the sync…".into()),
            (true, 0) => Some(match &self.delay {
                Some(why) => format!("Syncing… s stops it: {why}"),
                None => "Syncing… s stops it".into(),
            }),
            (true, _) => Some(format!("Syncing {} of {}… s stops it", bytes(done), bytes(total))),
        }
    }
}

/// Quitting lets exports finish, and stops a sync, even one that is waiting for a lock.
impl Drop for Chores {
    fn drop(&mut self) {
        self.stop.store(true, Relaxed);
        self.sync.finish();
        for export in &mut self.exports {
            export.finish();
        }
    }
}

fn summarise(report: &SyncReport, started: Instant) -> Notice {
    if let Some(first) = report.failures.first() {
        let paths = counted(report.failures.len() as u64, "path");
        return Notice::Failed(format!("{paths} not synced: {first}"));
    }
    let mut summary = Vec::new();
    match overview::sync_summary(&mut summary, report, started.elapsed()) {
        Ok(()) if report.stopped => Notice::Done(STOPPED.into()),
        Ok(()) => {
            Notice::Done(String::from_utf8_lossy(&summary).lines().last().unwrap_or("").into())
        }
        Err(error) => Notice::Failed(error.to_string()),
    }
}

/// As `kinlog export` does by default.
fn write(
    out: &mut dyn Write,
    world: &World,
    id: &SessionId,
    format: Format,
) -> Result<(), export::Error> {
    let subagents = format == Format::Html;
    let options = Options { format, subagents, parts: Parts::default() };
    export::write(out, &world.store.snapshot()?, &world.screen, id, &options)
}

/// Returns the name of the file, which is a new one.
fn export_into(
    folder: &Path,
    world: &World,
    id: &SessionId,
    format: Format,
) -> Result<String, export::Error> {
    let mut out = BufWriter::new(tempfile::NamedTempFile::new_in(folder)?);
    write(&mut out, world, id, format)?;
    let mut file = out.into_inner().map_err(io::Error::from)?;
    // An id may hold anything, such as `../`.
    let last_part = id.rsplit(':').next().unwrap_or_default().chars();
    let stem: String = last_part
        .filter(|&letter| letter.is_ascii_alphanumeric() || letter == '-')
        .take(40)
        .collect();
    let mut copy = 1;
    loop {
        let suffix = if copy == 1 { String::new() } else { format!("-{copy}") };
        let name = format!("kinlog-{stem}{suffix}.{}", format.extension());
        match file.persist_noclobber(folder.join(&name)) {
            Ok(_) => return Ok(name),
            Err(taken) if taken.error.kind() == ErrorKind::AlreadyExists => file = taken.file,
            Err(failure) => return Err(failure.error.into()),
        }
        copy += 1;
    }
}
