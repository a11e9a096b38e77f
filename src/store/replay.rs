//! Reads the log's events in order, and follows it as it grows.

use std::mem::take;
use std::thread;
use std::time::{Duration, Instant};

use super::Store;
use crate::error::{Error, Result};
use crate::log::{Frames, HasLogSnapshot, Log, LogSnapshot};
use crate::model::{Frame, Offset, Position};
use crate::projection::decode_frame;

/// A follower looks at `HEAD` this often at first, and less often the longer nothing comes.
const FIRST_POLL: Duration = Duration::from_millis(1);
const LAST_POLL: Duration = Duration::from_millis(50);

/// The log's frames, in order. It ends at the end, and can then [wait](Self::wait) for more.
pub struct Replay {
    store: Store,
    log_snapshot: LogSnapshot,
    frames: Frames,
    /// Where the first frame starts that has not been given out.
    next: Offset,
    /// How many events of that frame come before the first one wanted.
    skipped: u32,
}

impl Store {
    /// Reads the log from the event at `from`, or from its start.
    ///
    /// ```
    /// # let folder = tempfile::tempdir()?;
    /// # let store = kinlog::Store::open(&folder)?;
    /// # store.start_session(&"a".parse()?, kinlog::SessionStarted::default())?;
    /// for frame in store.replay(None)? {
    ///     for event in frame?.events() {
    ///         println!("{} {}: {:?}", event.position, event.session, event.fact);
    ///     }
    /// }
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn replay(&self, from: Option<Position>) -> Result<Replay> {
        let log_snapshot = self.archive.log.snapshot()?;
        if let Some(from) = from {
            check_position(&log_snapshot, from)?;
        }
        let (next, skipped) = from
            .map_or((log_snapshot.epoch_dir.start().offset, 0), |from| (from.frame, from.index));
        Ok(Replay {
            store: self.clone(),
            frames: log_snapshot.frames(next),
            log_snapshot,
            next,
            skipped,
        })
    }

    /// Fails with [`Error::StalePosition`] unless this log has an event at `position`.
    pub fn check_position(&self, position: Position) -> Result<()> {
        check_position(&self.archive.log.snapshot()?, position)
    }
}

fn check_position(log_snapshot: &LogSnapshot, position: Position) -> Result<()> {
    if position.epoch == log_snapshot.epoch_dir.epoch
        && let Some(stored) = log_snapshot.frame_at(position.frame)?
        && decode_frame(&log_snapshot.epoch_dir, &stored)?.event(position.index).is_some()
    {
        return Ok(());
    }
    Err(Error::StalePosition(position))
}

impl Replay {
    /// Waits until any process has appended more, and returns false if none does within `timeout`.
    ///
    /// The frames then go on to the new end. After a rewrite of the log it fails with
    /// [`Error::StalePosition`], and the reader has to start over.
    pub fn wait(&mut self, timeout: Duration) -> Result<bool> {
        let Some(log_snapshot) = wait_past(&self.store.archive.log, &self.log_snapshot, timeout)?
        else {
            return Ok(false);
        };
        let epoch = self.log_snapshot.epoch_dir.epoch;
        if log_snapshot.epoch_dir.epoch != epoch {
            return Err(Error::StalePosition(Position { epoch, frame: self.next, index: 0 }));
        }
        self.frames = log_snapshot.frames(self.next);
        self.log_snapshot = log_snapshot;
        Ok(true)
    }
}

impl Iterator for Replay {
    type Item = Result<Frame>;

    fn next(&mut self) -> Option<Result<Frame>> {
        Some(self.frames.next()?.and_then(|stored| {
            let frame = decode_frame(&self.log_snapshot.epoch_dir, &stored)?;
            self.next = stored.end().offset;
            Ok(Frame { skipped: take(&mut self.skipped), ..frame })
        }))
    }
}

/// The log's end once it is no longer `known`, or `None` if it still is after `timeout`.
pub(super) fn wait_past(
    log: &Log,
    known: &LogSnapshot,
    timeout: Duration,
) -> Result<Option<LogSnapshot>> {
    let (started, mut pause) = (Instant::now(), FIRST_POLL);
    loop {
        let log_snapshot = log.snapshot()?;
        if log_snapshot.end != known.end {
            return Ok(Some(log_snapshot));
        }
        let Some(left) = timeout.checked_sub(started.elapsed()) else { return Ok(None) };
        thread::sleep(pause.min(left));
        pause = LAST_POLL.min(pause * 2);
    }
}
