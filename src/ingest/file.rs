//! Captures one file of an agent.

use std::cell::Cell;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::failure::Failure;
use super::fingerprint::Fingerprinter;
use super::input::{FileInput, Gathered, Input, Unpacked, joined, open_unpacked, row_of};
use super::job::{Job, Worker};
use super::locate::{History, Locator, Seen};
use super::options::SyncOptions;
use crate::model::{Entry, FileSeen, FileStamp, GenerationId, PathKey, Time, path_text};
use crate::projection::catalog::schema::FileCursor;
use crate::sources::{FileName, Source};

/// A file that has grown from no more than this is compared whole at once. Of a longer one only the
/// ends are, until a sync finds it at rest.
const COMPARED_AT_ONCE_BYTES: u64 = 256 << 10;

pub(super) struct ChangedFile {
    pub path: PathBuf,
    pub form: Form,
    pub source: &'static dyn Source,
    pub name: FileName,
    pub stamp: FileStamp,
    pub cursor: Option<FileCursor>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Plain,
    /// With zstd. Its stream is what it unpacks to.
    Compressed,
    /// It heads several files, which make one stream.
    Gathered,
    Database,
}

/// How a file is compared with what the archive has of it, cheapest first.
enum Comparison {
    /// The first and the last few kilobytes of what its cursor stands for.
    Ends(FileCursor),
    /// All of that, by its digest.
    Digest(FileCursor),
    /// Byte by byte.
    Bytes,
}

impl ChangedFile {
    pub fn key(&self, machine: &str) -> PathKey {
        PathKey::new(machine, &path_text::encode(&self.path))
    }

    /// Whether it is read only to make sure of what its cursor says.
    pub fn looks_unchanged(&self, options: &SyncOptions) -> bool {
        !options.full && self.cursor.is_some_and(|cursor| cursor.stamp == self.stamp)
    }

    /// What has to be compared before the archive's copy can be taken for the start of the file.
    fn comparison(&self, options: &SyncOptions) -> Comparison {
        let is_same_file = |was: &FileCursor| was.stamp.inode == self.stamp.inode;
        let Some(was) = self.cursor.filter(is_same_file) else { return Comparison::Bytes };
        let has_grown = was.stamp.size < self.stamp.size;
        if options.full || self.form != Form::Plain {
            Comparison::Bytes
        } else if has_grown && was.len > COMPARED_AT_ONCE_BYTES {
            Comparison::Ends(was)
        } else if has_grown || was.stamp == self.stamp {
            Comparison::Digest(was)
        } else {
            Comparison::Bytes
        }
    }

    fn session_files(&self) -> io::Result<GatheredFiles> {
        session_files(self.source, &self.path).unwrap_or(Ok(Vec::new()))
    }

    /// Moves the file's cursor to the first so many bytes of a generation.
    pub fn note_file_seen(&self, (generation, len): (GenerationId, u64), worker: &mut Worker) {
        let Self { path, name, stamp, cursor, .. } = self;
        if *cursor != Some(FileCursor { generation, stamp: *stamp, len, is_verified: true }) {
            let file_seen = FileSeen {
                machine: worker.options.machine.clone(),
                path: path_text::encode(path).into(),
                home_path: name.home_path.clone(),
                stamp: *stamp,
                len,
                at: Time::now(),
            };
            worker.packer.entries.push(Entry::FileSeen(generation, file_seen));
        }
    }
}

/// Whether `input` starts with the whole of the generation that its cursor is at the end of.
fn is_intact(
    cursor: FileCursor,
    history: &History,
    locator: &Locator,
    input: &dyn Input,
) -> Result<bool, Failure> {
    match locator.generation(history, cursor.generation)? {
        Some(Seen { row, .. }) if row.progress.captured.len == cursor.len => {
            Ok(Fingerprinter::starts_with(input, row.progress.captured)?)
        }
        _ => Ok(false),
    }
}

/// The files of one stream, each with its kind.
type GatheredFiles = Vec<(&'static str, PathBuf)>;

/// `None` unless `source` takes the file at `path` to head several.
pub(super) fn session_files(source: &dyn Source, path: &Path) -> Option<io::Result<GatheredFiles>> {
    let failure = Cell::new(None);
    let list = |folder: &Path| {
        json_files_in(folder).map_err(|error| failure.set(Some(error))).unwrap_or_default()
    };
    let files = source.session_files(path, &list)?;
    Some(failure.into_inner().map_or(Ok(files), Err))
}

/// In order of name. A folder that does not exist has none.
fn json_files_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    if folder.try_exists()? {
        for entry in folder.read_dir()? {
            files.push(entry?.path());
        }
    }
    files.retain(|file| file.extension() == Some("json".as_ref()) && file.is_file());
    files.sort();
    Ok(files)
}

impl Job for ChangedFile {
    fn source(&self) -> &'static dyn Source {
        self.source
    }

    fn stream(&self) -> &str {
        &self.name.stream
    }

    fn home_path(&self) -> &str {
        &self.name.home_path
    }

    fn cursor(&self) -> Option<FileCursor> {
        self.cursor
    }

    fn skip_key(&self, machine: &str) -> Option<(PathKey, FileStamp)> {
        Some((self.key(machine), self.stamp))
    }

    fn path(&self) -> &Path {
        &self.path
    }

    fn expected_bytes(&self) -> u64 {
        let known = self.cursor.map_or(0, |cursor| cursor.stamp.size);
        self.stamp.size.checked_sub(known).unwrap_or(self.stamp.size)
    }

    fn bytes(&self) -> io::Result<Box<dyn Read + '_>> {
        match self.form {
            Form::Gathered => {
                Ok(Box::new(joined(self.session_files()?.into_iter().map(|file| row_of(&file)))))
            }
            form => open_unpacked(&self.path, form == Form::Compressed),
        }
    }

    fn run(&self, history: History, worker: &mut Worker) -> Result<u64, Failure> {
        let Self { path, stamp, .. } = self;
        let bytes_read = Cell::new(0);
        let file = FileInput::open(path, stamp.size, &bytes_read)?;
        let input: &dyn Input = match self.form {
            Form::Compressed => &Unpacked(&file),
            Form::Gathered => &Gathered { files: self.session_files()?, bytes_read: &bytes_read },
            _ => &file,
        };
        let comparison = self.comparison(worker.options);
        let start = match comparison {
            Comparison::Ends(was) => Some(was),
            Comparison::Digest(was) => {
                is_intact(was, &history, &worker.locator, input)?.then_some(was)
            }
            Comparison::Bytes => None,
        };
        let (generation, len) = match start.map(|was| (was.generation, was.len)) {
            Some(whole @ (_, len)) if len == stamp.size => whole,
            start => worker.capture(self, &history, input, start)?,
        };
        self.note_file_seen((generation, len), worker);
        if matches!(comparison, Comparison::Ends(_)) {
            let path = self.key(&worker.options.machine);
            worker.packer.entries.push(Entry::Unverified(generation, path));
        }
        Ok(bytes_read.get())
    }
}
