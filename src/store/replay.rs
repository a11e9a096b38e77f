//! Reads the log's events in order, and follows it as it grows.

use std::thread;
use std::time::{Duration, Instant};

use super::Store;
use crate::error::{Error, Result};
use crate::log::{Frames, HasTip, Tip};
use crate::model::{Frame, Position};
use crate::projection::decode_frame;

/// A follower looks at `HEAD` this often at first, and less often the longer nothing comes.
const FIRST_POLL: Duration = Duration::from_millis(1);
const LAST_POLL: Duration = Duration::from_millis(50);

/// The log's frames, in order. It ends at the tip, and can then [wait](Self::wait) for more.
pub struct Replay {
    store: Store,
    tip: Tip,
    frames: Frames,
    /// The first event wanted, until its frame has been read.
    from: Option<Position>,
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
        let tip = self.archive.log.tip()?;
        let start = tip.volume.start().offset;
        if let Some(from) = from {
            self.check_position(from)?;
        }
        let frames = tip.frames(from.map_or(start, |from| from.frame));
        Ok(Replay { store: self.clone(), tip, frames, from })
    }

    /// Fails with [`Error::StalePosition`] unless this log has an event at `position`.
    pub fn check_position(&self, position: Position) -> Result<()> {
        let Tip { volume, end } = self.archive.log.tip()?;
        let frame = (position.epoch == volume.epoch && position.frame < end.offset)
            .then(|| volume.frame(position.frame).ok());
        let frame = frame.flatten().map(|stored| decode_frame(&volume, &stored)).transpose()?;
        match frame.as_ref().and_then(|frame| frame.event(position.index)) {
            Some(_) => Ok(()),
            None => Err(Error::StalePosition(position)),
        }
    }
}

impl Replay {
    /// Waits until any process has appended more, and returns false if none does within `timeout`.
    ///
    /// Call it once the frames have run out. After a rewrite of the log it fails with
    /// [`Error::StalePosition`], and the reader has to start over.
    pub fn wait(&mut self, timeout: Duration) -> Result<bool> {
        let (started, mut pause) = (Instant::now(), FIRST_POLL);
        loop {
            let tip = self.store.archive.log.tip()?;
            if tip.volume.epoch != self.tip.volume.epoch {
                let reached =
                    Position { epoch: self.tip.volume.epoch, frame: self.tip.end.offset, index: 0 };
                return Err(Error::StalePosition(reached));
            }
            if tip.end != self.tip.end {
                self.frames = tip.frames(self.frames.next_offset().unwrap_or(self.tip.end.offset));
                self.tip = tip;
                return Ok(true);
            }
            let Some(left) = timeout.checked_sub(started.elapsed()) else { return Ok(false) };
            thread::sleep(pause.min(left));
            pause = LAST_POLL.min(pause * 2);
        }
    }
}

impl Iterator for Replay {
    type Item = Result<Frame>;

    fn next(&mut self) -> Option<Result<Frame>> {
        let frame = self.frames.next()?.and_then(|stored| decode_frame(&self.tip.volume, &stored));
        let skipped = self.from.take().map_or(0, |from| from.index);
        Some(frame.map(|frame| Frame { skipped, ..frame }))
    }
}
