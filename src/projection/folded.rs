//! Keeps one projection level with the log. Catching up and rebuilding are the same loop.

mod saving;

pub(crate) use saving::SaveWhen;

use std::sync::Arc;

use super::database::{self, SavedTables};
use super::{Checkpoint, DerivedFile, Projection, RebuildObserver, Tables, decode_frame, healing};
use crate::error::Result;
use crate::log::{HasLogSnapshot, LogEnd, LogSnapshot};
use crate::model::Frame;
use saving::temporary_file;

/// With this much to fold, it pays to look whether another process has saved since.
const RELOAD_BYTES: u64 = 256 << 10;

/// With this much to fold, one process does it and the others wait for its result.
const REBUILD_BYTES: u64 = 32 << 20;

/// Work is counted in events. A kilobyte of the log costs about as much as one, and a frame this.
const FRAME_WORK: usize = 8;

/// How far the tables that a query reads must have come.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Need {
    /// It reads only what `fold` itself writes.
    Folded,
    Settled,
}

pub(crate) struct Folded<P> {
    pub projection: P,
    pub tables: Tables,
    /// Where it is saved. `None` if it lives in memory.
    file: Option<DerivedFile>,
    observer: Option<RebuildObserver>,
    /// How far the log has been folded. `None` until the first catch-up.
    reached: Option<LogSnapshot>,
    /// What the changes in memory are laid over. `None` if they stand alone.
    base: Option<Checkpoint>,
    settled: bool,
    backlog: usize,
    /// Rows in the last save. Where one event changes many rows, saves are spaced out to match.
    last_save: usize,
}

impl<P: Projection> Folded<P> {
    /// A projection that has folded nothing yet.
    pub fn new(file: Option<DerivedFile>, observer: Option<RebuildObserver>) -> Self {
        Self {
            projection: P::default(),
            tables: Tables::default(),
            file,
            observer,
            reached: None,
            base: None,
            settled: true,
            backlog: 0,
            last_save: 0,
        }
    }

    /// The same for a caller's projection, whose tables check what they are given.
    pub fn of_view(file: Option<DerivedFile>, observer: Option<RebuildObserver>) -> Self {
        Self { tables: Tables::empty(Some(P::NAME)), ..Self::new(file, observer) }
    }

    /// How far the log has been folded.
    pub fn reached(&self) -> Option<&LogSnapshot> {
        self.reached.as_ref()
    }

    /// Whether a query can be answered as things stand.
    pub fn is_level_with(&self, log_snapshot: &LogSnapshot, need: Need) -> bool {
        (self.settled || need == Need::Folded)
            && self.is_attached()
            && self.has_reached(log_snapshot)
    }

    fn has_reached(&self, log_snapshot: &LogSnapshot) -> bool {
        self.reached.as_ref().is_some_and(|reached| reached.end == log_snapshot.end)
    }

    fn is_attached(&self) -> bool {
        self.base.is_some() == self.tables.saved.is_some()
    }

    /// Lets go of the file. While it is open, other processes cannot reuse its pages.
    pub fn detach(&mut self) {
        self.tables.saved = None;
    }

    /// Folds all that the log holds, and returns the snapshot that it folded. The result may still
    /// need settling.
    pub fn catch_up(&mut self, log: &impl HasLogSnapshot) -> Result<LogSnapshot> {
        let mut log_snapshot = log.snapshot()?;
        if !self.is_attached()
            || self.bytes_behind(&log_snapshot).is_none_or(|bytes| bytes > RELOAD_BYTES)
        {
            log_snapshot = self.reload(log)?;
        }
        if self.bytes_behind(&log_snapshot) > Some(REBUILD_BYTES)
            && let Some(file) = self.file.clone()
        {
            return match file.locked(|| self.build(&file, log)) {
                Err(error) if error.is_denied() && !file.is_temporary() => {
                    tracing::info!(%error, "deriving in a temporary folder");
                    self.leave_file();
                    self.catch_up(log)
                }
                built => built,
            };
        }
        self.fold_to(&log_snapshot, |_, _| Ok(()))?;
        Ok(log_snapshot)
    }

    /// Folds frames that this process has just appended after `before`, without reading them back.
    /// If the projection is elsewhere it catches up, or else a long sync would fold nothing more.
    pub fn fold_appended(
        &mut self,
        log: &impl HasLogSnapshot,
        before: &LogSnapshot,
        mut frames: impl Iterator<Item = (Frame, LogEnd)>,
    ) -> Result<()> {
        if self.is_attached() && self.has_reached(before) {
            frames.try_for_each(|(frame, end)| self.fold(&frame, end))
        } else {
            self.catch_up(log).map(drop)
        }
    }

    pub fn settle(&mut self) -> Result<()> {
        if !self.settled {
            self.projection.settle(&mut self.tables).inspect_err(|_| self.reset())?;
            self.settled = true;
        }
        Ok(())
    }

    /// Runs `job`, and once more from the log alone if the saved file proves damaged.
    pub fn healing<T>(&mut self, job: impl FnMut(&mut Self) -> Result<T>) -> Result<T> {
        healing(self, job, Self::mend)
    }

    /// Checks the saved file, and gives it up if it is damaged. Says whether it was.
    pub fn mend(&mut self) -> Result<bool> {
        self.reset();
        let Some(file) = self.file.clone() else { return Ok(false) };
        let was_damaged = file.mend(|| database::verify(&file.path(), file.is_writable()))?;
        if was_damaged && !file.is_writable() {
            self.leave_file();
        }
        Ok(was_damaged)
    }

    /// Starts over in a temporary file.
    fn leave_file(&mut self) {
        self.reset();
        self.file = temporary_file();
    }

    /// Drops all that is in memory. The next catch-up starts from the saved file.
    pub fn reset(&mut self) {
        let tables = Tables::empty(self.tables.view);
        *self = Self { tables, ..Self::new(self.file.take(), self.observer.take()) };
    }

    /// `None` if what has been folded is not a part of this log.
    fn bytes_behind(&self, log_snapshot: &LogSnapshot) -> Option<u64> {
        let reached = self.reached.as_ref()?;
        let is_start = if Arc::ptr_eq(&reached.epoch_dir, &log_snapshot.epoch_dir) {
            reached.end.offset <= log_snapshot.end.offset
        } else {
            // A backup can be replaced by a different log of the same epoch. If the log cannot be
            // read, starting over meets the error again and reports it.
            reached.epoch_dir.epoch == log_snapshot.epoch_dir.epoch
                && log_snapshot.includes(reached.end).unwrap_or(false)
        };
        is_start.then(|| log_snapshot.bytes_after(reached.end.offset))
    }

    /// Opens the file again, and starts over from it unless it is still the base.
    fn reload(&mut self, log: &impl HasLogSnapshot) -> Result<LogSnapshot> {
        self.detach();
        let opened = match self.file.as_ref().map(|file| SavedTables::open(&file.path())) {
            Some(Ok(opened)) => opened,
            // The log has the same answers. What becomes of the file is for its next writer to say.
            Some(Err(error)) => {
                tracing::debug!(%error, "folding without the saved file");
                None
            }
            None => None,
        };
        self.attach(opened, log)
    }

    fn attach(
        &mut self,
        opened: Option<(SavedTables, Checkpoint)>,
        log: &impl HasLogSnapshot,
    ) -> Result<LogSnapshot> {
        // Read after the file is opened, so that it cannot lie before the file's checkpoint.
        let log_snapshot = log.snapshot()?;
        let (saved, checkpoint) = match opened {
            Some((saved, at)) if at.fits(P::VERSION, &log_snapshot)? => (Some(saved), Some(at)),
            _ => (None, None),
        };
        if checkpoint != self.base || self.bytes_behind(&log_snapshot).is_none() {
            self.reset();
            let end = checkpoint.map_or_else(|| log_snapshot.epoch_dir.start(), |saved| saved.end);
            self.reached = Some(LogSnapshot { epoch_dir: log_snapshot.epoch_dir.clone(), end });
            self.base = checkpoint;
        }
        self.tables.saved = saved;
        Ok(log_snapshot)
    }

    /// `after_batch` is given the bytes that are left.
    fn fold_to(
        &mut self,
        log_snapshot: &LogSnapshot,
        mut after_batch: impl FnMut(&mut Self, u64) -> Result<()>,
    ) -> Result<()> {
        let Some(from) =
            self.reached.as_ref().map(|reached| reached.end).filter(|&end| end != log_snapshot.end)
        else {
            return Ok(());
        };
        for stored in log_snapshot.frames(from.offset) {
            let stored = stored?;
            self.fold(&decode_frame(&log_snapshot.epoch_dir, &stored)?, stored.end())?;
            if stored.ends_batch() {
                after_batch(self, log_snapshot.bytes_after(stored.end().offset))?;
            }
        }
        // The end may lie at the start of a segment that has no frame yet.
        self.reached = Some(log_snapshot.clone());
        Ok(())
    }

    fn fold(&mut self, frame: &Frame, end: LogEnd) -> Result<()> {
        // If the fold panics this stays empty, so the next catch-up starts over.
        let reached = self.reached.take();
        self.projection.fold(frame, &mut self.tables).inspect_err(|_| self.reset())?;
        let events: usize = frame.event_groups().map(|(_, run)| run.facts.len()).sum();
        let kilobytes = ((end.offset.byte - frame.offset.byte) >> 10) as usize;
        self.backlog += events + FRAME_WORK + kilobytes;
        self.settled = false;
        self.reached = reached.map(|reached| LogSnapshot { end, ..reached });
        Ok(())
    }
}
