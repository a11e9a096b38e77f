//! Making one log a copy of another, byte for byte.
//!
//! Every frame is verified on the way, so damage does not spread to the copy.

use std::sync::Arc;

use super::frame::CHAIN_BYTES;
use super::head::Head;
use super::{Disk, EpochDir, HasLogSnapshot, LockGuard, Log, LogEnd, LogSnapshot};
use crate::error::{Error, Result};

/// How much is gathered for one write.
const WRITE_BYTES: usize = 4 << 20;

/// Called after each batch with how far the copy has come. Returning false stops the copy.
type KeepGoing<'a> = &'a mut dyn FnMut(LogEnd) -> bool;

/// A log that is about to follow another. Its owner holds the capture lock.
pub(crate) struct Mirror<'a> {
    log: &'a Log,
    writers_excluded: LockGuard<'a>,
    log_snapshot: LogSnapshot,
    /// The format of the log that it follows.
    format: u8,
}

impl<'a> Mirror<'a> {
    pub fn of(log: &'a Log, format: u8) -> Result<Self> {
        let (log_snapshot, writers_excluded) = match log.writer() {
            Ok(writer) => (writer.log_snapshot().clone(), writer.into_guard()),
            // A copy syncs many batches at once, so a power cut can leave holes beyond `HEAD`.
            Err(Error::Damaged(_)) => (log.snapshot()?, log.exclude_writers()?),
            Err(error) => return Err(error),
        };
        Ok(Self { log, writers_excluded, log_snapshot, format })
    }

    pub fn log_snapshot(&self) -> &LogSnapshot {
        &self.log_snapshot
    }

    pub fn is_empty(&self) -> bool {
        self.log_snapshot.end == self.log_snapshot.epoch_dir.start()
    }

    /// Whether `source` starts with all that it holds.
    pub fn is_start_of(&self, source: &LogSnapshot) -> Result<bool> {
        let LogSnapshot { epoch_dir, end } = &self.log_snapshot;
        Ok(epoch_dir.epoch == source.epoch_dir.epoch && source.includes(*end)?)
    }

    /// Adds what `source` has beyond it, and returns how far it got.
    pub fn extend(&self, source: &LogSnapshot, keep_going: KeepGoing) -> Result<LogEnd> {
        let LogSnapshot { epoch_dir, end } = &self.log_snapshot;
        if !epoch_dir.has(*end)? {
            return Err(epoch_dir.damage(end.offset, "the log does not end as it was acknowledged"));
        }
        self.log.raise_format(&self.log_snapshot, self.format)?;
        let epoch_dir = EpochDir::open(&self.log.dir, epoch_dir.epoch);
        Transfer { disk: &*self.log.disk, epoch_dir: &epoch_dir, end: *end, pending: Vec::new() }
            .run(source, keep_going)
    }

    /// Copies `source` beside its own epoch folder and, if that is finished, switches to it. The
    /// old epoch folder is left. The two must differ in their epochs, which name their folders.
    pub fn replace(&mut self, source: &LogSnapshot, keep_going: KeepGoing) -> Result<()> {
        let (disk, epoch) = (&*self.log.disk, source.epoch_dir.epoch);
        let epoch_dir = EpochDir::open(&self.log.make_room(source.size())?, epoch);
        disk.create_dir(epoch_dir.dir())?;
        let start = epoch_dir.start_segment(disk, super::segment::NOTHING)?;
        let copy = Transfer { disk, epoch_dir: &epoch_dir, end: start, pending: Vec::new() };
        let end = copy.run(source, keep_going)?;
        if end != source.end {
            return Err(Error::Stopped);
        }
        // An earlier copy may have been moved in just before a crash.
        disk.remove_dir(EpochDir::open(&self.log.dir, epoch).dir())?;
        let next = LogSnapshot { epoch_dir: Arc::new(epoch_dir), end };
        self.log.switch_to(&self.writers_excluded, next, self.format)?;
        self.log_snapshot = LogSnapshot { epoch_dir: self.log.current_epoch_dir()?, end };
        Ok(())
    }
}

struct Transfer<'a> {
    disk: &'a dyn Disk,
    epoch_dir: &'a EpochDir,
    /// Where `pending` ends.
    end: LogEnd,
    pending: Vec<u8>,
}

impl Transfer<'_> {
    fn run(mut self, source: &LogSnapshot, keep_going: KeepGoing) -> Result<LogEnd> {
        let start = self.end.offset;
        self.disk.truncate(&*self.epoch_dir.segment(start.segment)?, start.byte.into())?;
        for frame in source.frames(start) {
            let frame = frame?;
            self.roll_to(frame.offset.segment)?;
            self.pending.extend(&frame.bytes[CHAIN_BYTES..]);
            self.end = frame.end();
            if self.pending.len() >= WRITE_BYTES {
                self.write()?;
            }
            if frame.ends_batch() && !keep_going(self.end) {
                return self.acknowledge();
            }
        }
        self.roll_to(source.end.offset.segment)?;
        self.acknowledge()
    }

    fn roll_to(&mut self, segment: u32) -> Result<()> {
        while self.end.offset.segment < segment {
            self.acknowledge()?;
            self.end = self.epoch_dir.start_segment(self.disk, self.end)?;
        }
        Ok(())
    }

    fn write(&mut self) -> Result<()> {
        let file = self.epoch_dir.segment(self.end.offset.segment)?;
        let at = u64::from(self.end.offset.byte) - self.pending.len() as u64;
        self.disk.write(&file, at, &self.pending)?;
        self.pending.clear();
        Ok(())
    }

    /// Makes all so far durable, and a part of the log.
    fn acknowledge(&mut self) -> Result<LogEnd> {
        self.write()?;
        self.disk.sync(&*self.epoch_dir.segment(self.end.offset.segment)?)?;
        self.epoch_dir.write_head(self.disk, Head { end: self.end, closed: false })?;
        self.epoch_dir.sync_head(self.disk).map(|()| self.end)
    }
}
