//! One stream to capture, and the worker that does it.

use std::io;
use std::path::Path;

use super::SyncOptions;
use super::capture::capture;
use super::input::Input;
use super::locate::{History, Locator};
use super::pack::Packer;
use crate::control::Control;
use crate::error::Error;
use crate::model::{FileStamp, GenerationId, PathKey};
use crate::projection::catalog::schema::Cursor;
use crate::sources::Source;

/// The bytes of one stream, wherever they come from.
pub(super) trait Job: Sync {
    fn source(&self) -> &'static dyn Source;

    /// Jobs for the same stream run in the order given, each after the one before is in the log.
    fn stream(&self) -> &str;

    /// Where it belongs below its agent's home.
    fn home_path(&self) -> &str;

    /// What was last seen where it lies.
    fn cursor(&self) -> Option<Cursor> {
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

    /// Returns how many bytes it read.
    fn run(&self, history: History, worker: &mut Worker) -> Result<u64, Failure>;
}

/// Why a job ended early.
#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    /// Only this job is affected.
    #[error(transparent)]
    File(#[from] io::Error),
    #[error(transparent)]
    Store(#[from] Error),
    #[error("the sync was stopped")]
    Stopped,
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
    /// bytes it has. For `grown_from`, see [`Locator::locate`].
    pub fn capture(
        &mut self,
        job: &dyn Job,
        history: History,
        input: &dyn Input,
        grown_from: Option<(GenerationId, u64)>,
    ) -> Result<(GenerationId, u64), Failure> {
        let relation = self.locator.locate(job, history, input, grown_from)?;
        capture(job.source(), job.stream(), input, relation, &mut self.packer, self.control)
    }
}
