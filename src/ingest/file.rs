//! Captures one file of an agent.

use std::cell::Cell;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::input::{FileInput, Gathered, Input, Unpacked, joined, open_unpacked, row_of};
use super::job::{Failure, Job, Worker};
use super::locate::History;
use super::{SyncOptions, SyncProgress, SyncReport, pipeline};
use crate::error::Result;
use crate::model::{Entry, FileStamp, GenerationId, Sighting, Time};
use crate::projection::Archive;
use crate::projection::catalog::schema::Cursor;
use crate::sources::{Recognised, Source};

pub(super) struct ChangedFile {
    pub path: PathBuf,
    pub form: Form,
    pub source: &'static dyn Source,
    pub name: Recognised,
    pub stamp: FileStamp,
    pub cursor: Option<Cursor>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Plain,
    /// With zstd. Its stream is what it unpacks to.
    Compressed,
    /// It heads several files, which make one stream. Only its own stamp is watched.
    Gathered,
    Database,
}

pub(super) fn capture_all(
    archive: &Archive,
    changed: &[ChangedFile],
    options: &SyncOptions,
    report: &mut SyncReport,
    observe: &mut dyn FnMut(SyncProgress),
) -> Result<()> {
    let is_database = |file: &&ChangedFile| file.form == Form::Database;
    // Databases first: one may hold the only word that a file's session descends from a forgotten one.
    #[cfg(feature = "sqlite")]
    for file in changed.iter().filter(is_database) {
        super::database::capture(archive, file, options, report, observe)?;
        if report.stopped {
            return Ok(());
        }
    }
    let jobs: Vec<_> =
        changed.iter().filter(|file| !is_database(file)).map(|file| file as _).collect();
    pipeline::run_screened(archive, &jobs, options, report, observe)
}

impl ChangedFile {
    fn gather(&self) -> io::Result<Vec<(&'static str, PathBuf)>> {
        let failure = Cell::new(None);
        let list = |folder: &Path| {
            json_files_in(folder).map_err(|error| failure.set(Some(error))).unwrap_or_default()
        };
        let files = self.source.gather(&self.path, &list).unwrap_or_default();
        failure.into_inner().map_or(Ok(files), Err)
    }

    /// Moves the file's cursor to the first so many bytes of a generation.
    pub fn note_sighting(&self, (generation, len): (GenerationId, u64), worker: &mut Worker) {
        let Self { path, name, stamp, cursor, .. } = self;
        if cursor
            .is_none_or(|was| (was.generation, was.stamp, was.len) != (generation, *stamp, len))
        {
            let sighting = Sighting {
                machine: worker.options.machine.clone(),
                path: path.to_string_lossy().into(),
                home_path: name.home_path.clone(),
                stamp: *stamp,
                len,
                at: Time::now(),
            };
            worker.packer.entries.push(Entry::Sighting(generation, sighting));
        }
    }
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
                Ok(Box::new(joined(self.gather()?.into_iter().map(|file| row_of(&file)))))
            }
            form => open_unpacked(&self.path, form == Form::Compressed),
        }
    }

    fn run(&self, history: History, worker: &mut Worker) -> Result<u64, Failure> {
        let Self { path, stamp, cursor, .. } = self;
        let bytes_read = Cell::new(0);
        let file = FileInput::open(path, stamp.size, &bytes_read)?;
        let input: &dyn Input = match self.form {
            Form::Compressed => &Unpacked(&file),
            Form::Gathered => &Gathered { files: self.gather()?, bytes_read: &bytes_read },
            _ => &file,
        };
        let grown = cursor.filter(|was| {
            self.form == Form::Plain
                && !worker.options.full
                && was.stamp.inode == stamp.inode
                && was.stamp.size < stamp.size
        });
        let captured =
            worker.capture(self, history, input, grown.map(|was| (was.generation, was.len)))?;
        self.note_sighting(captured, worker);
        Ok(bytes_read.get())
    }
}
