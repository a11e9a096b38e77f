//! Feeds the files that one log holds through the ordinary pipeline into another.
//!
//! Each generation is compared with what the other has of its stream and read by today's adapter, as
//! if it were found on disk. So doing it twice adds nothing, and doing it again resumes it.

mod file_index;
mod naming;

use std::io::{self, Read};
use std::path::Path;
use std::thread::{self, ThreadId};

use foldhash::HashMap;
use parking_lot::Mutex;

pub(crate) use file_index::FileIndex;

use super::failure::Failure;
use super::input::Input;
use super::job::{Job, Worker};
use super::locate::History;
use super::options::SyncOptions;
use super::pipeline;
use super::report::{SyncFailure, SyncReport};
use super::screen::Screener;
use crate::control::Control;
use crate::error::{Error, Result};
use crate::model::{Entry, FileSeen, GenerationId, PathKey, Time};
use crate::projection::catalog;
use crate::projection::catalog::{FrameCache, tombstones};
use crate::projection::{Archive, Tables};
use crate::sources::{Source, source_named};
use naming::PlacedFile;

/// What becomes of the files of forgotten sessions.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Tombstones {
    /// They stay out, as in a sync.
    Heed,
    /// The files were screened when they were first captured.
    Ignore,
}

/// Takes the generations of `from`, with where they were seen, into `into`, whose capture lock the
/// caller holds. After a stop, what was finished stays.
pub(crate) fn reimport(
    from: &FileIndex,
    into: &Archive,
    tombstones: Tombstones,
    control: &Control,
) -> Result<SyncReport> {
    let options = &SyncOptions::default();
    let known = into.read_files(|tables, _| AlreadyHeld::of(tables))?;
    let other_log =
        OtherLog { from, known, caches: Mutex::default(), unverified: Mutex::default() };
    let archived = other_log.jobs()?;
    let mut jobs: Vec<&dyn Job> = archived.iter().map(|job| job as _).collect();
    let mut report = SyncReport::default();
    if tombstones == Tombstones::Heed {
        let mut screen = Screener::new(into, options)?;
        jobs = screen.admit(&jobs, &mut report)?.jobs;
        if let Some(SyncFailure::Unreadable(path, cause)) = report.failures.pop() {
            return Err(Error::Io { action: "read the archived", path, cause });
        }
        let additions = screen.finish().additions;
        into.commit_entries(
            into.read_files(|tables, _| tombstones::entries_for(tables, &additions))?,
        )?;
    }
    pipeline::run(into, &jobs, options, &mut report, control)?;
    if report.stopped {
        return Err(Error::Stopped);
    }
    let mut entries = into.read_files(|tables, _| displaced_cursors(tables))?;
    entries.append(&mut other_log.unverified.lock());
    into.commit_entries(entries)?;
    Ok(report)
}

/// A path's cursor follows its last `FileSeen` in the log, and these came by generation, not by time.
fn displaced_cursors(tables: &Tables) -> Result<Vec<Entry>> {
    let mut latest = HashMap::<PathKey, (Time, GenerationId)>::default();
    for row in catalog::all_files_seen(tables) {
        let ((generation, path), file_seen) = row?;
        let seen = (file_seen.at, generation);
        latest.entry(path).and_modify(|best| *best = seen.max(*best)).or_insert(seen);
    }
    let mut entries = Vec::new();
    for row in catalog::cursors(tables) {
        let (path, cursor) = row?;
        if let Some(&(_, id)) = latest.get(&path).filter(|(_, id)| *id != cursor.generation)
            && let Some(seen) = catalog::file_seen(tables, id, path)?
        {
            entries.push(Entry::FileSeen(id, seen));
        }
    }
    Ok(entries)
}

/// What the receiving archive has already.
struct AlreadyHeld {
    /// By source, stream and digest.
    generations: HashMap<(String, String, [u8; 12]), GenerationId>,
    files_seen: HashMap<(GenerationId, PathKey), Time>,
}

impl AlreadyHeld {
    fn of(tables: &Tables) -> Result<Self> {
        let generations = catalog::generations(tables).map(|row| {
            let (id, row) = row?;
            Ok(((row.generation.source, row.generation.stream, row.progress.captured.digest), id))
        });
        let files_seen =
            catalog::all_files_seen(tables).map(|row| row.map(|(key, seen)| (key, seen.at)));
        Ok(Self {
            generations: generations.collect::<Result<_>>()?,
            files_seen: files_seen.collect::<Result<_>>()?,
        })
    }

    fn lacks(&self, generation: GenerationId, file_seen: &FileSeen) -> bool {
        let key = (generation, file_seen.path_key());
        self.files_seen.get(&key).is_none_or(|&at| at < file_seen.at)
    }
}

struct OtherLog<'a> {
    from: &'a FileIndex,
    known: AlreadyHeld,
    /// Neighbouring files share a frame, so each worker keeps its frames from job to job.
    caches: Mutex<HashMap<ThreadId, FrameCache>>,
    /// These go in last, because any later `FileSeen` would undo them.
    unverified: Mutex<Vec<Entry>>,
}

impl OtherLog<'_> {
    fn jobs(&self) -> Result<Vec<Archived<'_>>> {
        let mut jobs = Vec::new();
        for (&id, held) in &self.from.generations {
            let Some(name) = &held.name else { continue };
            let source = source_named(&name.source);
            let source = source.ok_or_else(|| Error::UnknownSource(name.source.clone()))?;
            let mut files_seen = self.from.files_seen(id)?;
            if self.from.lost_bytes(id, held.len)? > 0 {
                for seen in &mut files_seen {
                    seen.stamp = seen.stamp.voided();
                }
            }
            // Earlier releases never compared the middle of a file that had grown.
            let is_outdated = held.adapter_version < source.version();
            for file in naming::files_of(self.from, source, (name, held), files_seen) {
                let key = (name.source.clone(), file.name.stream.clone(), held.captured.digest);
                let twin =
                    self.known.generations.get(&key).copied().filter(|_| file.len == held.len);
                let lacks_any =
                    |twin| file.files_seen.iter().any(|seen| self.known.lacks(twin, seen));
                if twin.is_none_or(lacks_any) {
                    jobs.push(Archived { other_log: self, source, id, file, twin, is_outdated });
                }
            }
        }
        Ok(jobs)
    }
}

/// One file of the other log.
struct Archived<'a> {
    other_log: &'a OtherLog<'a>,
    source: &'static dyn Source,
    /// The generation that holds its bytes there.
    id: GenerationId,
    file: PlacedFile,
    /// The receiving archive's generation of the very same bytes.
    twin: Option<GenerationId>,
    is_outdated: bool,
}

impl Job for Archived<'_> {
    fn source(&self) -> &'static dyn Source {
        self.source
    }

    fn stream(&self) -> &str {
        &self.file.name.stream
    }

    fn home_path(&self) -> &str {
        &self.file.name.home_path
    }

    fn id_elsewhere(&self) -> Option<GenerationId> {
        Some(self.id)
    }

    fn path(&self) -> &Path {
        self.stream().as_ref()
    }

    fn expected_bytes(&self) -> u64 {
        self.twin.map_or(self.file.len, |_| 0)
    }

    fn bytes(&self) -> io::Result<Box<dyn Read + '_>> {
        self.read_from(0)
    }

    fn run(&self, history: History, worker: &mut Worker) -> Result<u64, Failure> {
        let generation = match self.twin {
            Some(twin) => twin,
            None => worker.capture(self, &history, self, None).map_err(as_fatal)?.0,
        };
        // A generation that is new to the archive has not been seen anywhere by it.
        let known = worker.locator.generation(&history, generation)?;
        let known = known.map(|known| known.files_seen).unwrap_or_default();
        for seen in &self.file.files_seen {
            let path = seen.path_key();
            if known.iter().any(|known| known.path_key() == path && known.at >= seen.at) {
                continue;
            }
            worker.packer.entries.push(Entry::FileSeen(generation, seen.clone()));
            if self.is_outdated || !self.other_log.from.is_verified(seen)? {
                self.other_log.unverified.lock().push(Entry::Unverified(generation, path));
            }
        }
        Ok(self.expected_bytes())
    }
}

/// A sync goes on past a file that it cannot read. Here that would lose the file.
fn as_fatal(failure: Failure) -> Failure {
    let Failure::File(error) = failure else { return failure };
    Failure::Store(error.downcast().unwrap_or_else(|cause| Error::Io {
        action: "read",
        path: "an archived file".into(),
        cause: cause.into(),
    }))
}

impl Input for Archived<'_> {
    fn read_from(&self, offset: u64) -> io::Result<Box<dyn Read + '_>> {
        Ok(Box::new(GenerationReader { job: self, next: offset, stretch: io::Cursor::default() }))
    }
}

struct GenerationReader<'a> {
    job: &'a Archived<'a>,
    /// Where `stretch` ends.
    next: u64,
    stretch: io::Cursor<Vec<u8>>,
}

impl Read for GenerationReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Archived { other_log, id, file: PlacedFile { len, .. }, .. } = self.job;
        if self.stretch.position() == self.stretch.get_ref().len() as u64 && self.next < *len {
            let (worker, mut bytes) =
                (thread::current().id(), std::mem::take(self.stretch.get_mut()));
            bytes.clear();
            let mut cache = other_log.caches.lock().remove(&worker).unwrap_or_default();
            other_log.from.read(*id, self.next..*len, &mut cache, &mut bytes)?;
            other_log.caches.lock().insert(worker, cache);
            self.next += bytes.len() as u64;
            self.stretch = io::Cursor::new(bytes);
        }
        self.stretch.read(buffer)
    }
}
