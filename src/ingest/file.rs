//! Captures one file of an agent.

use std::cell::Cell;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::input::{FileInput, Input, Unpacked, open_unpacked};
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
    let jobs: Vec<_> =
        changed.iter().filter(|file| !is_database(file)).map(|file| file as _).collect();
    pipeline::run_screened(archive, &jobs, options, report, observe)?;
    #[cfg(feature = "sqlite")]
    for file in changed.iter().filter(is_database) {
        if !report.stopped {
            super::database::capture(archive, file, options, report, observe)?;
        }
    }
    Ok(())
}

impl ChangedFile {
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
        open_unpacked(&self.path, self.form == Form::Compressed)
    }

    fn run(&self, history: History, worker: &mut Worker) -> Result<u64, Failure> {
        let Self { path, stamp, cursor, .. } = self;
        let bytes_read = Cell::new(0);
        let file = FileInput::open(path, stamp.size, &bytes_read)?;
        let input: &dyn Input =
            if self.form == Form::Compressed { &Unpacked(&file) } else { &file };
        let grown = cursor.filter(|was| {
            !worker.options.full && was.stamp.inode == stamp.inode && was.stamp.size < stamp.size
        });
        let captured =
            worker.capture(self, history, input, grown.map(|was| (was.generation, was.len)))?;
        self.note_sighting(captured, worker);
        Ok(bytes_read.get())
    }
}
