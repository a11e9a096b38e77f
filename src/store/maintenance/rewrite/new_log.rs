//! The one way to rewrite: a new store is written inside the log's folder, and then takes over.

use std::fs;
use std::ops::Range;

use foldhash::{HashMap, HashSet};

use super::RewriteReport;
use crate::control::Control;
use crate::error::Result;
use crate::ingest::reimport::{FileIndex, Tombstones, reimport};
use crate::log::{
    Compression, EpochDir, FRAME_BYTES, HasLogSnapshot, LockGuard, LogSnapshot, StoredFrame,
};
use crate::model::{BlobId, Entry, Frame, Offset, Piece};
use crate::projection::{Archive, FrameWriter, catalog, frame_data};

/// Beyond the size of the log and its catalog, for a new log that packs less well.
const SPARE_BYTES: u64 = 16 << 20;

/// Writers wait while the last of the tail is copied, so it is first copied without a lock until
/// only this much is left.
const LOCKED_TAIL_BYTES: u64 = 256 << 10;

/// A tail that grows faster than it is copied gets only so many passes without the lock.
const MAX_PASSES: usize = 8;

/// A frame with less data is joined with its neighbours, because they compress better together.
const MIN_INTACT_BYTES: usize = FRAME_BYTES / 2;

/// Says which entries go into the new log. Blobs are not asked about: they follow what refers to them.
type Keep<'a> = &'a dyn Fn(&Entry) -> bool;

/// Its owner holds the capture lock, so only appended events and tombstones can arrive meanwhile.
pub(super) struct NewLog<'a> {
    old: &'a Archive,
    new: Archive,
    frames: FrameWriter,
    keep: Keep<'a>,
    /// Where each blob is in the old log, or `None` once it has been copied.
    blobs: HashMap<BlobId, Option<(Offset, Range<usize>)>>,
    pub control: &'a Control<'a>,
    /// How far the old log has been copied, and the new one read back.
    copied: Offset,
    verified: Offset,
    /// Last, so that the new store is closed before it is removed.
    cleaner: Cleaner<'a>,
}

/// Removes a new store that did not take over. If that fails, the next to open the store does it.
struct Cleaner<'a>(&'a Archive);

impl Drop for Cleaner<'_> {
    fn drop(&mut self) {
        let _ = self.0.log.abandon_next();
    }
}

impl<'a> NewLog<'a> {
    /// Starts an empty log, into which [`finish`](Self::finish) copies what `keep` keeps.
    pub fn begin(old: &'a Archive, keep: Keep<'a>, control: &'a Control<'a>) -> Result<Self> {
        let epoch_dir = old.log.current_epoch_dir()?;
        let catalog_bytes = fs::metadata(old.catalog_file()).map_or(0, |file| file.len());
        let dir = old.log.make_room(epoch_dir.size()? + catalog_bytes + SPARE_BYTES)?;
        let cleaner = Cleaner(old);
        let new = Archive::open(&dir, old.log.disk(), None)?;
        // From here on the new catalog is folded as the log is written.
        let verified = new.read(|_, log_snapshot| Ok(log_snapshot.end.offset))?;
        let frames = FrameWriter::new(&new, Compression::Best)?;
        let (blobs, copied) = (HashMap::default(), epoch_dir.start().offset);
        Ok(Self { old, new, frames, keep, blobs, control, copied, verified, cleaner })
    }

    /// Adds an entry that the old log does not have.
    pub fn add(&mut self, entry: Entry) -> Result<()> {
        self.frames.add(entry, &[])?;
        self.frames.commit_if_full(&self.new)
    }

    /// Copies what is to be kept of `frame`, which `stored` of `epoch_dir` decodes to.
    pub fn copy_frame(
        &mut self,
        epoch_dir: &EpochDir,
        stored: &StoredFrame,
        frame: Frame,
    ) -> Result<()> {
        for (entry, range) in frame.entries_with_data() {
            if let Entry::Blob(blob, _) = *entry {
                self.blobs.entry(blob).or_insert(Some((frame.offset, range)));
            } else if let Entry::Evidence(.., Piece::Blob(blob)) = *entry
                && (self.keep)(entry)
                && let Some((offset, range)) = self.blobs.get_mut(&blob).and_then(Option::take)
            {
                let data = frame_data(epoch_dir, &epoch_dir.frame(offset)?, range.end)?;
                let pending_frame = self.frames.blob_frame(blob, &data[range])?;
                self.frames.pending.push(pending_frame);
                self.frames.commit_if_full(&self.new)?;
            }
        }
        let keep = |entry: &Entry| !matches!(entry, Entry::Blob(..)) && (self.keep)(entry);
        self.frames.copy(epoch_dir, (stored, frame), MIN_INTACT_BYTES, keep)?;
        self.frames.commit_if_full(&self.new)
    }

    /// Captures archived files as if they were found on disk.
    pub fn reimport(&mut self, file_index: &FileIndex) -> Result<()> {
        self.frames.commit(&self.new)?;
        reimport(file_index, &self.new, Tombstones::Ignore, self.control).map(drop)
    }

    /// As [`reimport`](Self::reimport), and checks each generation against its recorded digest.
    pub fn reimport_exactly(&mut self, file_index: &FileIndex) -> Result<()> {
        self.reimport(file_index)?;
        let captured: HashSet<_> = self.new.read_files(|tables, _| {
            catalog::generations(tables).map(|row| Ok(row?.1.progress.captured.digest)).collect()
        })?;
        for (&id, held) in &file_index.generations {
            // A generation that is only the start of another has no digest of its own in the new log.
            if !captured.contains(&held.captured.digest) && !file_index.matches_digest(id, held)? {
                let stream = held.name.as_ref().map_or("a file", |name| &name.stream);
                let what = format!("the archived bytes of {stream} do not match their digest");
                return Err(self.old.log.current_epoch_dir()?.damage(self.copied, what));
            }
        }
        Ok(())
    }

    /// Copies the old log and whatever is appended meanwhile, and switches.
    pub fn finish(mut self) -> Result<RewriteReport> {
        let log = &self.old.log;
        for _ in 0..MAX_PASSES {
            self.copy_to(&log.snapshot()?)?;
            self.verify()?;
            self.new.save()?;
            if log.snapshot()?.bytes_after(self.copied) <= LOCKED_TAIL_BYTES {
                break;
            }
        }
        let writer = log.writer()?;
        self.copy_to(writer.log_snapshot())?;
        let (old, bytes_before) = (self.old, writer.log_snapshot().size());
        let bytes_after = self.switch(writer.into_guard())?;
        old.clear_leftovers()?;
        Ok(RewriteReport { bytes_before, bytes_after })
    }

    /// Switches to the new log as it stands, and returns its size. The old epoch folder is left.
    pub fn switch(mut self, writers_excluded: LockGuard) -> Result<u64> {
        self.verify()?;
        let Self { old, new, cleaner: _cleaner, .. } = self;
        let size = new.log.snapshot()?.size();
        old.succeed(writers_excluded, new).map(|()| size)
    }

    fn copy_to(&mut self, log_snapshot: &LogSnapshot) -> Result<()> {
        let total = log_snapshot.bytes_after(log_snapshot.epoch_dir.start().offset);
        for read in log_snapshot.decoded_frames_from(self.copied) {
            let (stored, frame) = read?;
            self.copy_frame(&log_snapshot.epoch_dir, &stored, frame)?;
            let done = total.saturating_sub(log_snapshot.bytes_after(stored.end().offset));
            self.control.report(done, total);
            self.control.check()?;
        }
        self.copied = log_snapshot.end.offset;
        Ok(())
    }

    /// Writes what is pending, and reads back all that has not been.
    fn verify(&mut self) -> Result<()> {
        self.frames.commit(&self.new)?;
        let log_snapshot = self.new.log.snapshot()?;
        for read in log_snapshot.decoded_frames_from(self.verified) {
            read?;
            self.control.check()?;
        }
        self.verified = log_snapshot.end.offset;
        // A log that cannot be folded must not take over.
        self.new.read(|_, _| self.control.check())
    }
}
