//! Appending batches, under the log's lock.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::head::Head;
use super::segment::SEGMENT_BYTES;
use super::{CompressedFrame, FORMAT, LockGuard, Log, LogEnd, LogSnapshot, recovery};
use crate::error::Result;
use crate::model::Offset;

/// Syncing a write that lengthens a file also syncs its metadata, at about twice the cost. So a
/// run of small batches lays this many zeros ahead and overwrites them.
const PADDING_BYTES: usize = 512 << 10;
const SMALL_BATCH_BYTES: usize = PADDING_BYTES / 8;
const SMALL_BATCHES_BEFORE_PADDING: u32 = 8;

/// Counts this process's small batches, to tell a run of them from a one-off.
#[derive(Default)]
pub(super) struct Padding(AtomicU32);

impl Padding {
    pub fn has_begun(&self) -> bool {
        self.0.load(Relaxed) >= SMALL_BATCHES_BEFORE_PADDING
    }

    fn is_due(&self, batch_bytes: usize) -> bool {
        let is_small = batch_bytes <= SMALL_BATCH_BYTES;
        if is_small && !self.has_begun() {
            self.0.fetch_add(1, Relaxed);
        }
        is_small && self.has_begun()
    }
}

/// The sole right to append, until it is dropped.
pub(crate) struct Writer<'a> {
    log: &'a Log,
    log_snapshot: LogSnapshot,
    guard: LockGuard<'a>,
}

impl<'a> Writer<'a> {
    pub(super) fn new(log: &'a Log, guard: LockGuard<'a>) -> Result<Self> {
        let mut epoch_dir = log.epoch_dir.read().clone();
        let mut head = epoch_dir.head()?;
        if head.is_none_or(|head| head.closed) {
            epoch_dir = log.current_epoch_dir()?;
            head = epoch_dir.head()?;
        }
        let mut log_snapshot =
            LogSnapshot { end: head.map_or_else(|| epoch_dir.start(), |head| head.end), epoch_dir };
        if head.is_none_or(|head| head.closed) || !recovery::is_clean(&log_snapshot)? {
            let known = log_snapshot.end.offset;
            log_snapshot.end =
                recovery::recover(&log_snapshot.epoch_dir, &*log.disk, log_snapshot.end)?;
            tracing::info!(?known, end = ?log_snapshot.end.offset, "recovered the end of {}", log.dir.display());
            // Whoever made `CURRENT` name this epoch folder may have died before that was durable.
            log.disk.sync_dir(&log.dir)?;
            log_snapshot
                .epoch_dir
                .write_head(&*log.disk, Head { end: log_snapshot.end, closed: false })?;
        }
        Ok(Self { log, log_snapshot, guard })
    }

    pub fn log_snapshot(&self) -> &LogSnapshot {
        &self.log_snapshot
    }

    /// Stops appending, but keeps the lock.
    pub fn into_guard(self) -> LockGuard<'a> {
        self.guard
    }

    /// Appends `frames` as one atomic batch, and returns where each starts and ends once all are
    /// durable.
    pub fn append(&mut self, frames: &[CompressedFrame]) -> Result<Vec<(Offset, LogEnd)>> {
        let disk = &*self.log.disk;
        self.log.raise_format(&self.log_snapshot, FORMAT)?;
        if self.log_snapshot.end.offset.byte >= SEGMENT_BYTES {
            self.cut_tail()?;
            self.log_snapshot.end =
                self.log_snapshot.epoch_dir.start_segment(disk, self.log_snapshot.end)?;
        }
        let start = self.log_snapshot.end.offset;
        let mut bytes = Vec::with_capacity(frames.iter().map(CompressedFrame::len).sum());
        let mut end = self.log_snapshot.end;
        let mut positions = Vec::with_capacity(frames.len());
        for (index, frame) in frames.iter().enumerate() {
            let offset = end.offset;
            end.chain = frame.write(&end.chain, index == 0, index + 1 == frames.len(), &mut bytes);
            end.offset.byte = start.byte + bytes.len() as u32;
            positions.push((offset, end));
        }

        let file = self.log_snapshot.epoch_dir.segment(start.segment)?;
        if self.log.padding.is_due(bytes.len()) && file.len()? < end.offset.byte.into() {
            bytes.resize(bytes.len() + PADDING_BYTES.min(SEGMENT_BYTES as usize), 0);
        }
        if let Err(error) =
            disk.write(&file, start.byte.into(), &bytes).and_then(|()| disk.sync(&file))
        {
            // If even this fails, the next writer cuts the batch, or adopts it whole.
            let _ = self.cut_tail().and_then(|()| disk.sync(&file));
            return Err(error);
        }
        self.log_snapshot.epoch_dir.write_head(disk, Head { end, closed: false })?;
        self.log_snapshot.end = end;
        Ok(positions)
    }

    /// Removes whatever follows the end in its segment.
    pub(super) fn cut_tail(&self) -> Result<()> {
        let Offset { segment, byte } = self.log_snapshot.end.offset;
        self.log.disk.truncate(&*self.log_snapshot.epoch_dir.segment(segment)?, byte.into())
    }
}
