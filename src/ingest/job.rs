//! One stream to capture, and the worker that does it.

use std::io;
use std::path::Path;

use super::capture::capture;
use super::failure::Failure;
use super::input::Input;
use super::locate::{Clues, History, Locator};
use super::options::SyncOptions;
use super::pack::Packer;
use super::probe::Probe;
use crate::control::Control;
use crate::model::{FileStamp, GenerationId, PathKey};
use crate::projection::catalog::schema::FileCursor;
use crate::sources::Source;

/// The bytes of one stream, wherever they come from.
pub(super) trait Job: Sync {
    fn source(&self) -> &'static dyn Source;

    /// Jobs for the same stream run in the order given, each after the one before is in the log.
    fn stream(&self) -> &str;

    /// Where it belongs below its agent's home.
    fn home_path(&self) -> &str;

    /// What was last seen where it lies.
    fn cursor(&self) -> Option<FileCursor> {
        None
    }

    /// The generation that it is in the store that it comes from, if it comes from one.
    fn id_elsewhere(&self) -> Option<GenerationId> {
        None
    }

    /// How a later sync can tell, without reading it, that it is still what was left out.
    fn skip_key(&self, _machine: &str) -> Option<(PathKey, FileStamp)> {
        None
    }

    /// What a failure to read is reported under.
    fn path(&self) -> &Path;

    /// How many bytes are probably new.
    fn expected_bytes(&self) -> u64;

    /// The stream from its start, to tell whose it is.
    fn bytes(&self) -> io::Result<Box<dyn io::Read + '_>>;

    /// Reads from the start, until `is_enough` or the end, and stores nothing.
    fn probe(&self, is_enough: &dyn Fn(&Probe) -> bool) -> io::Result<Probe> {
        Probe::read(self.source(), self.stream(), || self.bytes(), is_enough)
    }

    /// Returns how many bytes it read.
    fn run(&self, history: History, worker: &mut Worker) -> Result<u64, Failure>;
}

/// What one thread keeps from job to job.
pub(super) struct Worker<'a> {
    pub options: &'a SyncOptions,
    pub control: &'a Control<'a>,
    pub locator: Locator<'a>,
    pub packer: Packer<'a>,
}

impl Worker<'_> {
    /// Archives what is new in `input`. Returns the generation that it is now a part of, and how many
    /// bytes it has. For `grown_from`, see [`Clues`].
    pub fn capture(
        &mut self,
        job: &dyn Job,
        history: &History,
        input: &dyn Input,
        grown_from: Option<(GenerationId, u64)>,
    ) -> Result<(GenerationId, u64), Failure> {
        let clues = Clues {
            home_path: job.home_path(),
            last_seen_as: job.cursor().map(|cursor| cursor.generation),
            id_elsewhere: job.id_elsewhere(),
            grown_from,
            owner: &|| Ok(job.probe(&|so_far| so_far.owner.is_some())?.owner),
        };
        let relation = self.locator.locate(history, &clues, input)?;
        capture(job.source(), job.stream(), input, relation, &mut self.packer, self.control)
    }
}
