//! The files of one epoch, and reading frames from them.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use indexmap::IndexMap;
use parking_lot::Mutex;

use super::disk::{Access, Disk, LogFile};
use super::frame::{self, CHAIN_BYTES, Header, StoredFrame};
use super::head::Head;
use super::{FORMAT, LogEnd, LogSnapshot, current, segment};
use crate::error::{Damage, Error, IoContext, Result};
use crate::model::{Epoch, Offset, Position};

const HEAD: &str = "HEAD";
const MAX_OPEN_SEGMENTS: usize = 32;

/// A read that overlaps a write of `HEAD` may be torn, so it is tried this many times.
const HEAD_READS: usize = 4;

pub(crate) struct EpochDir {
    pub epoch: Epoch,
    dir: PathBuf,
    access: Access,
    head: OnceLock<LogFile>,
    segments: Mutex<IndexMap<u32, Arc<LogFile>>>,
}

/// The epochs that have a folder in the log's folder.
pub(super) fn epochs_in(log_dir: &Path) -> Result<Vec<Epoch>> {
    let entries = fs::read_dir(log_dir).context("read", log_dir)?;
    Ok(entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()).collect())
}

impl EpochDir {
    pub(super) fn open(log_dir: &Path, epoch: Epoch) -> Self {
        let dir = log_dir.join(epoch.to_string());
        Self {
            epoch,
            dir,
            access: Access::Write,
            head: OnceLock::new(),
            segments: Mutex::default(),
        }
    }

    pub(super) fn read_only(self) -> Self {
        Self { access: Access::Read, ..self }
    }

    /// Creates an empty, closed epoch folder of a new epoch, durably.
    pub(super) fn create(log_dir: &Path, disk: &dyn Disk) -> Result<Self> {
        let epoch = getrandom::u64().map_err(io::Error::other).context("name", log_dir)?;
        let epoch_dir = Self::open(log_dir, Epoch(epoch));
        disk.create_dir(&epoch_dir.dir)?;
        let end = epoch_dir.start_segment(disk, segment::NOTHING)?;
        epoch_dir.write_head(disk, Head { end, closed: true })?;
        disk.sync_dir(log_dir)?;
        Ok(epoch_dir)
    }

    /// The point that the first frame follows.
    pub fn start(&self) -> LogEnd {
        segment::header(self.epoch, segment::NOTHING).1
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub(super) fn holds_frames(&self) -> bool {
        self.size().is_ok_and(|size| size > segment::HEADER_BYTES.into())
    }

    /// The highest number among the segments that are there, or 0.
    pub(super) fn last_segment(&self) -> Result<u32> {
        let entries = match fs::read_dir(&self.dir) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(0),
            entries => entries.context("read", &self.dir)?,
        };
        let numbers =
            entries.filter_map(|entry| segment::number(entry.ok()?.file_name().to_str()?));
        Ok(numbers.max().unwrap_or(0))
    }

    /// The size of its segment files, whatever they hold.
    pub fn size(&self) -> Result<u64> {
        Ok((1..=self.last_segment()?).map(|number| self.segment_len(number)).sum())
    }

    fn segment_len(&self, number: u32) -> u64 {
        fs::metadata(self.segment_path(number)).map_or(0, |file| file.len())
    }

    /// `None` if `HEAD` is missing or garbled.
    pub(super) fn head(&self) -> Result<Option<Head>> {
        let Some(file) = self.head_file()? else { return Ok(None) };
        let mut bytes = [0; Head::BYTES];
        for _ in 0..HEAD_READS {
            let filled = file.read(0, &mut bytes)?;
            if let Some(head) = Head::decode(&bytes[..filled], self.epoch) {
                return Ok(Some(head));
            }
        }
        Ok(None)
    }

    pub(super) fn write_head(&self, disk: &dyn Disk, head: Head) -> Result<()> {
        let bytes = head.encode(self.epoch);
        match self.head_file()? {
            Some(file) => disk.write(file, 0, &bytes),
            None => disk.write(&disk.create(&self.dir.join(HEAD))?, 0, &bytes),
        }
    }

    /// Makes `HEAD` durable, which only an epoch folder that is about to take another's place needs.
    pub(super) fn sync_head(&self, disk: &dyn Disk) -> Result<()> {
        if let Some(file) = self.head_file()? {
            disk.sync(file)?;
        }
        disk.sync_dir(&self.dir)
    }

    fn head_file(&self) -> Result<Option<&LogFile>> {
        if let Some(file) = self.head.get() {
            return Ok(Some(file));
        }
        Ok(LogFile::open(self.dir.join(HEAD), self.access)?
            .map(|file| self.head.get_or_init(|| file)))
    }

    /// Creates the segment that follows `previous`, whole or not at all.
    pub(super) fn start_segment(&self, disk: &dyn Disk, previous: LogEnd) -> Result<LogEnd> {
        let (header, start) = segment::header(self.epoch, previous);
        disk.replace(&self.dir, &segment::file_name(start.offset.segment), &header)?;
        Ok(start)
    }

    pub(super) fn segment_path(&self, number: u32) -> PathBuf {
        self.dir.join(segment::file_name(number))
    }

    pub(super) fn segment(&self, number: u32) -> Result<Arc<LogFile>> {
        let mut open = self.segments.lock();
        if let Some(file) = open.get(&number) {
            return Ok(file.clone());
        }
        let file = LogFile::open(self.segment_path(number), self.access)?;
        let file = Arc::new(file.ok_or_else(|| self.missing(number))?);
        if open.len() == MAX_OPEN_SEGMENTS {
            open.shift_remove_index(0);
        }
        open.insert(number, file.clone());
        Ok(file)
    }

    /// A segment is missing either through damage, or because a rewrite has replaced the epoch folder.
    fn missing(&self, number: u32) -> Error {
        let frame = Offset { segment: number, byte: 0 };
        match self.dir.parent().map(current::read) {
            Some(Ok(Some(current))) if current.epoch != self.epoch => {
                Error::StalePosition(Position { epoch: self.epoch, frame, index: 0 })
            }
            _ => self.damage(frame, "the segment is missing"),
        }
    }

    /// Where segment `number` says that the one before it ends.
    pub(super) fn end_before(&self, number: u32) -> Result<LogEnd> {
        let mut header = [0; segment::HEADER_BYTES as usize];
        let filled = self.segment(number)?.read(0, &mut header)?;
        segment::previous_end(&header[..filled], self.epoch, number).ok_or_else(|| {
            self.damage(Offset { segment: number, byte: 0 }, "the segment's header is unsound")
        })
    }

    /// Whether the log has this very checksum at this offset. Checksums are chained, so the log then
    /// also has all that came before that point.
    pub fn has(&self, log_end: LogEnd) -> Result<bool> {
        let mut chain = [0; CHAIN_BYTES];
        let at = u64::from(log_end.offset.byte).saturating_sub(CHAIN_BYTES as u64);
        self.segment(log_end.offset.segment)?.read(at, &mut chain)?;
        Ok(chain == log_end.chain)
    }

    /// Reads and verifies the frame at `offset`.
    pub fn frame(&self, offset: Offset) -> Result<StoredFrame> {
        const LEAD: usize = CHAIN_BYTES + frame::HEADER_BYTES;
        let damage = |what| self.damage(offset, what);
        let file = self.segment(offset.segment)?;
        let at = u64::from(offset.byte).saturating_sub(CHAIN_BYTES as u64);
        let mut lead = [0; LEAD];
        let filled = file.read(at, &mut lead)?;
        let header =
            Header::parse(lead.get(CHAIN_BYTES..filled).unwrap_or_default()).map_err(damage)?;

        let mut bytes = vec![0; CHAIN_BYTES + header.frame_len()];
        let filled = file.read(at, &mut bytes)?;
        let (header, chain) = frame::verify(&bytes[..filled]).map_err(damage)?;
        if header.format > FORMAT {
            return Err(Error::NewerFormat { found: header.format, supported: FORMAT });
        }
        Ok(StoredFrame { offset, header, chain, bytes })
    }

    pub fn damage(&self, at: Offset, what: impl ToString) -> Error {
        let file = self.segment_path(at.segment);
        Damage { file, byte: at.byte.into(), what: what.to_string() }.into()
    }
}

impl LogSnapshot {
    /// Fails with [`Error::StalePosition`] if it is not in the log of `epoch`.
    #[cfg(feature = "search")]
    pub fn refuse_unless_of(&self, epoch: Epoch) -> Result<()> {
        if self.epoch_dir.epoch == epoch {
            return Ok(());
        }
        Err(Error::StalePosition(Position {
            epoch: self.epoch_dir.epoch,
            frame: self.end.offset,
            index: 0,
        }))
    }

    /// Opens its latest segments, as many as stay open. They can then be read after a rewrite.
    pub fn keep_open(&self) {
        let last = self.end.offset.segment;
        for number in (1..=last).rev().take(MAX_OPEN_SEGMENTS) {
            // Whoever reads that segment meets the same error.
            let _ = self.epoch_dir.segment(number);
        }
    }

    /// The frames from `from` to the end, in order. It ends after the first error.
    pub fn frames(&self, from: Offset) -> Frames {
        Frames { log_snapshot: self.clone(), next: Some(from), chain: None, segment_end: None }
    }

    /// The frame that starts at `offset`, or `None` if none does.
    pub fn frame_at(&self, offset: Offset) -> Result<Option<StoredFrame>> {
        if offset < self.epoch_dir.start().offset || offset >= self.end.offset {
            return Ok(None);
        }
        match self.epoch_dir.frame(offset) {
            Err(Error::Damaged(_)) => {}
            read => return read.map(Some),
        }
        // A damaged frame looks like the middle of a sound one. The frames before it tell which it is.
        for frame in self.frames(Offset { byte: segment::HEADER_BYTES, ..offset }) {
            if frame?.end().offset > offset {
                break;
            }
        }
        Ok(None)
    }

    /// Whether the log up to the end passes through `log_end`, and so starts with all that led to it.
    pub fn includes(&self, log_end: LogEnd) -> Result<bool> {
        Ok(log_end == self.end
            || (log_end.offset < self.end.offset && self.epoch_dir.has(log_end)?))
    }

    /// The size of the segments up to the end.
    pub fn size(&self) -> u64 {
        let Offset { segment: last, byte } = self.end.offset;
        (1..last).map(|number| self.epoch_dir.segment_len(number)).sum::<u64>() + u64::from(byte)
    }

    /// About how many bytes lie between `from` and the end.
    pub fn bytes_after(&self, from: Offset) -> u64 {
        let flat = |at: Offset| {
            u64::from(at.segment) * u64::from(segment::SEGMENT_BYTES) + u64::from(at.byte)
        };
        flat(self.end.offset).saturating_sub(flat(from))
    }
}

pub(crate) struct Frames {
    log_snapshot: LogSnapshot,
    next: Option<Offset>,
    /// The checksum of the last frame read.
    chain: Option<frame::Chain>,
    segment_end: Option<LogEnd>,
}

impl Frames {
    fn read(&mut self, mut at: Offset) -> Result<Option<StoredFrame>> {
        let LogSnapshot { epoch_dir, end: log_snapshot } = &self.log_snapshot;
        loop {
            let end = match self.segment_end {
                Some(end) => end,
                None => {
                    epoch_dir.end_before(at.segment)?;
                    let is_last = at.segment >= log_snapshot.offset.segment;
                    if is_last { *log_snapshot } else { epoch_dir.end_before(at.segment + 1)? }
                }
            };
            self.segment_end = Some(end);
            if at < end.offset {
                let frame = epoch_dir.frame(at)?;
                (self.next, self.chain) = (Some(frame.end().offset), Some(frame.chain));
                return Ok(Some(frame));
            }
            if self.chain.is_some_and(|chain| chain != end.chain) {
                return Err(epoch_dir.damage(at, "the chain of checksums breaks"));
            }
            if end == *log_snapshot {
                return Ok(None);
            }
            at = Offset { segment: at.segment + 1, byte: segment::HEADER_BYTES };
            (self.chain, self.segment_end) = (None, None);
        }
    }
}

impl Iterator for Frames {
    type Item = Result<StoredFrame>;

    fn next(&mut self) -> Option<Self::Item> {
        let at = self.next.take()?;
        self.read(at).transpose()
    }
}
