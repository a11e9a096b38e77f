//! Making one log a copy of another, byte for byte.
//!
//! Every frame is verified on the way, so damage does not spread to the copy.

use std::sync::Arc;

use super::frame::CHAIN_BYTES;
use super::head::Head;
use super::{Disk, HasTip, LockGuard, Log, Mark, Tip, Volume};
use crate::error::{Error, Result};

/// How much is gathered for one write.
const WRITE_BYTES: usize = 4 << 20;

/// Called after each batch with how far the copy has come. Returning false stops the copy.
type KeepGoing<'a> = &'a mut dyn FnMut(Mark) -> bool;

/// A log that is about to follow another. Its owner holds the capture lock.
pub(crate) struct Mirror<'a> {
    log: &'a Log,
    writers_excluded: LockGuard<'a>,
    tip: Tip,
    /// The format of the log that it follows.
    format: u8,
}

impl<'a> Mirror<'a> {
    pub fn of(log: &'a Log, format: u8) -> Result<Self> {
        let (tip, writers_excluded) = match log.writer() {
            Ok(writer) => (writer.tip().clone(), writer.into_guard()),
            // A copy syncs many batches at once, so a power cut can leave holes beyond `HEAD`.
            Err(Error::Damaged(_)) => (log.tip()?, log.exclude_writers()?),
            Err(error) => return Err(error),
        };
        Ok(Self { log, writers_excluded, tip, format })
    }

    pub fn tip(&self) -> &Tip {
        &self.tip
    }

    pub fn is_empty(&self) -> bool {
        self.tip.end == self.tip.volume.start()
    }

    /// Whether `source` starts with all that it holds.
    pub fn is_start_of(&self, source: &Tip) -> Result<bool> {
        let Tip { volume, end } = &self.tip;
        Ok(volume.epoch == source.volume.epoch && source.includes(*end)?)
    }

    /// Adds what `source` has beyond it, and returns how far it got.
    pub fn extend(&self, source: &Tip, keep_going: KeepGoing) -> Result<Mark> {
        let Tip { volume, end } = &self.tip;
        if !volume.has(*end)? {
            return Err(volume.damage(end.offset, "the log does not end as it was acknowledged"));
        }
        self.log.raise_format(&self.tip, self.format)?;
        let volume = Volume::open(&self.log.dir, volume.epoch);
        Transfer { disk: &*self.log.disk, volume: &volume, end: *end, pending: Vec::new() }
            .run(source, keep_going)
    }

    /// Copies `source` beside its own volume and, if that is finished, switches to it. The old volume
    /// is left. The two must differ in their epochs, which name their folders.
    pub fn replace(&mut self, source: &Tip, keep_going: KeepGoing) -> Result<()> {
        let (disk, epoch) = (&*self.log.disk, source.volume.epoch);
        let volume = Volume::open(&self.log.make_room(source.size())?, epoch);
        disk.create_dir(volume.dir())?;
        let start = volume.start_segment(disk, super::segment::NOTHING)?;
        let copy = Transfer { disk, volume: &volume, end: start, pending: Vec::new() };
        let end = copy.run(source, keep_going)?;
        if end != source.end {
            return Err(Error::Stopped);
        }
        // An earlier copy may have been moved in just before a crash.
        disk.remove_dir(Volume::open(&self.log.dir, epoch).dir())?;
        let next = Tip { volume: Arc::new(volume), end };
        self.log.switch_to(&self.writers_excluded, next, self.format)?;
        self.tip = Tip { volume: self.log.current_volume()?, end };
        Ok(())
    }
}

struct Transfer<'a> {
    disk: &'a dyn Disk,
    volume: &'a Volume,
    /// Where `pending` ends.
    end: Mark,
    pending: Vec<u8>,
}

impl Transfer<'_> {
    fn run(mut self, source: &Tip, keep_going: KeepGoing) -> Result<Mark> {
        let start = self.end.offset;
        self.disk.truncate(&*self.volume.segment(start.segment)?, start.byte.into())?;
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
            self.end = self.volume.start_segment(self.disk, self.end)?;
        }
        Ok(())
    }

    fn write(&mut self) -> Result<()> {
        let file = self.volume.segment(self.end.offset.segment)?;
        let at = u64::from(self.end.offset.byte) - self.pending.len() as u64;
        self.disk.write(&file, at, &self.pending)?;
        self.pending.clear();
        Ok(())
    }

    /// Makes all so far durable, and a part of the log.
    fn acknowledge(&mut self) -> Result<Mark> {
        self.write()?;
        self.disk.sync(&*self.volume.segment(self.end.offset.segment)?)?;
        self.volume.write_head(self.disk, Head { end: self.end, closed: false })?;
        self.volume.sync_head(self.disk).map(|()| self.end)
    }
}
