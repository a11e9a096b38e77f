//! Captures one file of an agent.

use std::cell::Cell;
use std::path::Path;

use super::discover::ChangedFile;
use super::input::FileInput;
use super::job::{Failure, Job, Worker};
use super::locate::History;
use super::{SyncOptions, SyncProgress, SyncReport, pipeline};
use crate::error::Result;
use crate::model::{Entry, Sighting, Time};
use crate::projection::Archive;
use crate::sources::Source;

pub(super) fn capture_all(
    archive: &Archive,
    changed: &[ChangedFile],
    options: &SyncOptions,
    report: &mut SyncReport,
    observe: &mut dyn FnMut(SyncProgress),
) -> Result<()> {
    let jobs: Vec<_> = changed.iter().map(|file| file as _).collect();
    pipeline::run_screened(archive, &jobs, options, report, observe)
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

    fn run(&self, history: History, worker: &mut Worker) -> Result<u64, Failure> {
        let Self { path, name, stamp, cursor, .. } = self;
        let bytes_read = Cell::new(0);
        let input = FileInput::open(path, stamp.size, &bytes_read)?;
        let grown = cursor.filter(|was| {
            !worker.options.full && was.stamp.inode == stamp.inode && was.stamp.size < stamp.size
        });
        let (generation, len) =
            worker.capture(self, history, &input, grown.map(|was| (was.generation, was.len)))?;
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
        Ok(bytes_read.get())
    }
}
