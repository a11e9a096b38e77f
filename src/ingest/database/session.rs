//! Appends the rows that one session's stream lacks, so that a row's last line is its last state.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;
use std::sync::Arc;
use std::thread;

use foldhash::{HashMap, HashSet};

use super::line::row_key;
use super::sqlite::{Sqlite, Summary};
use crate::error::Result;
use crate::ingest::failure::Failure;
use crate::ingest::file::ChangedFile;
use crate::ingest::input::{Input, ReadWith, joined};
use crate::ingest::job::{Job, Worker};
use crate::ingest::locate::History;
use crate::ingest::options::SyncOptions;
use crate::model::{ChangeToken, FileStamp, GenerationId, PathKey, Span, codec, path_text};
use crate::projection::Archive;
use crate::projection::catalog;
use crate::projection::catalog::{EvidenceReader, FrameCache};
use crate::sources::{Source, rows};

/// Rows are handed over in chunks of about this size.
const CHUNK_BYTES: usize = 256 << 10;

type LineHash = [u8; 16];

pub(super) struct SessionRows<'a> {
    archive: &'a Archive,
    database: &'a Path,
    sqlite: &'a Arc<Sqlite>,
    session: String,
    /// The session as if it were a file, at `<database>#<session>`.
    file: ChangedFile,
}

/// The sessions whose rows differ from what their cursors stand for.
pub(super) fn changed<'a>(
    archive: &'a Archive,
    database: &'a ChangedFile,
    sqlite: &'a Arc<Sqlite>,
    sessions: BTreeMap<String, Summary>,
    options: &SyncOptions,
) -> Result<Vec<SessionRows<'a>>> {
    archive.read_files(|tables, _| {
        let mut changed = Vec::new();
        for (session, summary) in &sessions {
            let mut path = OsString::from(&database.path);
            path.push(format!("#{session}"));
            let cursor = catalog::cursor(
                tables,
                PathKey::new(&options.machine, &path_text::encode(path.as_ref())),
            )?;
            // The hash stands in for the time of the last change.
            let stamp = FileStamp {
                size: summary.bytes,
                change: ChangeToken::of_row_hash(summary.hash),
                ..database.stamp
            };
            if options.full || cursor.is_none_or(|was| was.stamp.change != stamp.change) {
                let name = rows::session_stream(database.source, session);
                let file = ChangedFile { path: path.into(), name, stamp, cursor, ..*database };
                let (database, session) = (&*database.path, session.clone());
                changed.push(SessionRows { archive, database, sqlite, session, file });
            }
        }
        Ok(changed)
    })
}

impl Job for SessionRows<'_> {
    fn source(&self) -> &'static dyn Source {
        self.file.source
    }

    fn stream(&self) -> &str {
        &self.file.name.stream
    }

    fn home_path(&self) -> &str {
        &self.file.name.home_path
    }

    /// The rest of its stamp is the database's, which changes with any session.
    fn skip_key(&self, machine: &str) -> Option<(PathKey, FileStamp)> {
        let stamp = FileStamp { modified_ns: 0, inode: 0, ..self.file.stamp };
        Some((self.file.key(machine), stamp))
    }

    fn path(&self) -> &Path {
        self.database
    }

    fn expected_bytes(&self) -> u64 {
        self.file.expected_bytes()
    }

    fn bytes(&self) -> io::Result<Box<dyn Read + '_>> {
        self.lines_but(HashSet::default(), Vec::new())
    }

    fn run(&self, history: History, worker: &mut Worker) -> Result<u64, Failure> {
        let seen = match self.file.cursor {
            Some(cursor) => worker.locator.generation(&history, cursor.generation)?,
            None => None,
        };
        let base = seen.as_ref().map(|seen| &seen.row).or(history.latest());
        let base = base.map(|row| (row.generation.id, row.progress.captured.len));
        let archived = Archived { archive: self.archive, base, cache: RefCell::default() };

        let (known, ends_mid_line) = self.known_lines(&archived)?;
        // A restored copy may have been cut short.
        let opening = if ends_mid_line { vec![b'\n'] } else { Vec::new() };
        let input =
            Continued { archived: &archived, fresh: RefCell::new(self.lines_but(known, opening)?) };
        let (generation, len) = worker.capture(self, &history, &input, base)?;
        self.file.note_file_seen((generation, len), worker);
        Ok(len - base.map_or(0, |(_, archived)| archived))
    }
}

fn hash(line: &[u8]) -> LineHash {
    codec::truncated(blake3::hash(line))
}

impl SessionRows<'_> {
    /// The archived lines that need not be written again, and whether the last is unfinished.
    fn known_lines(&self, archived: &Archived) -> io::Result<(HashSet<LineHash>, bool)> {
        // If this file has changed, a row in one of its earlier states has gone back to that.
        // Otherwise the file is an older copy of the database, which must undo nothing.
        let has_changed =
            self.file.cursor.is_some_and(|was| was.stamp.change != self.file.stamp.change);
        let tables = self.file.source.database().map_or(&[][..], |database| database.tables);

        let mut reader = BufReader::with_capacity(CHUNK_BYTES, archived.read_from(0)?);
        let (mut last_states, mut line, mut ends_mid_line) =
            (HashMap::default(), Vec::new(), false);
        while reader.read_until(b'\n', &mut line)? > 0 {
            let state = hash(&line);
            let row = if has_changed { row_key(tables, &line) } else { None };
            last_states.insert(row.unwrap_or(state), state);
            ends_mid_line = line.last() != Some(&b'\n');
            line.clear();
        }
        Ok((last_states.into_values().collect(), ends_mid_line))
    }

    /// `opening`, and then the session's lines that are not `known`. They are read on a thread of
    /// their own, a little ahead of their reader, so a session of any size takes little memory.
    fn lines_but(&self, known: HashSet<LineHash>, opening: Vec<u8>) -> io::Result<Box<dyn Read>> {
        let (sqlite, session) = (self.sqlite.clone(), self.session.clone());
        let (send, chunks) = crossbeam_channel::bounded(1);
        thread::Builder::new().spawn(move || {
            let mut chunk = opening;
            let outcome = sqlite.lines(&session, |line| {
                if known.is_empty() || !known.contains(&hash(line)) {
                    chunk.append(line);
                }
                if chunk.len() >= CHUNK_BYTES {
                    sqlite.check()?;
                    let full = Chunk { bytes: std::mem::take(&mut chunk), is_last: false };
                    send.send(Ok(full)).map_err(|_| io::ErrorKind::BrokenPipe)?;
                }
                Ok(())
            });
            let last = sqlite.check().and(outcome).map(|()| Chunk { bytes: chunk, is_last: true });
            // The file is closed by the time that the sync returns.
            drop(sqlite);
            let _ = send.send(last);
        })?;
        let mut has_ended = false;
        Ok(Box::new(joined(std::iter::from_fn(move || {
            if has_ended {
                return None;
            }
            let received = chunks.recv().map_err(io::Error::other);
            Some(received.flatten().map(|Chunk { bytes, is_last }| {
                has_ended = is_last;
                bytes
            }))
        }))))
    }
}

struct Chunk {
    bytes: Vec<u8>,
    /// Tells the end of the rows from the end of a thread that panicked.
    is_last: bool,
}

/// The stream as it is about to be: what the archive has of it, and then the new rows. Those can be
/// read only once, which is all that extending a generation takes.
struct Continued<'a> {
    archived: &'a Archived<'a>,
    fresh: RefCell<Box<dyn Read>>,
}

impl Input for Continued<'_> {
    fn read_from(&self, offset: u64) -> io::Result<Box<dyn Read + '_>> {
        let fresh = ReadWith(|buffer: &mut [u8]| self.fresh.borrow_mut().read(buffer));
        Ok(Box::new(self.archived.read_from(offset)?.chain(fresh)))
    }
}

struct Archived<'a> {
    archive: &'a Archive,
    /// The generation to extend and its length, if there is one.
    base: Option<(GenerationId, u64)>,
    cache: RefCell<FrameCache>,
}

impl Input for Archived<'_> {
    fn read_from(&self, mut offset: u64) -> io::Result<Box<dyn Read + '_>> {
        Ok(Box::new(ReadWith(move |buffer: &mut [u8]| {
            let Some((generation, end)) = self.base else { return Ok(0) };
            let span = Span { offset, len: end.saturating_sub(offset).min(buffer.len() as u64) };
            let cache = &mut *self.cache.borrow_mut();
            let bytes = self.archive.read_files(|tables, log_snapshot| {
                EvidenceReader { tables, epoch_dir: &log_snapshot.epoch_dir, cache }
                    .read(generation, span)
            });
            offset += span.len;
            bytes.map_err(io::Error::other)?.as_slice().read(buffer)
        })))
    }
}
