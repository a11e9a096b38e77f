//! Turns a stretch of the log into segments, on every core and in bounded memory.

use std::mem::take;
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError};
use foldhash::HashSet;
use parking_lot::{Mutex, MutexGuard};
use tantivy::{Index, Segment};

use super::builder::Builder;
use super::guarded;
use super::parallel::{CORES, on_threads};
use super::reader::{CatalogAt, EventAddress, FactsSoFar, TurnReader};
use super::schema::Tag;
use super::segment::IndexSegment;
use crate::control::Control;
use crate::error::Result;
use crate::log::{Frames, HasLogSnapshot, LogEnd, LogSnapshot, StoredFrame};
use crate::model::{Entry, Fact, Frame, GenerationId};
use crate::projection::{Archive, TablesSnapshot, decode_frame};

/// What the builders may hold together. More of it makes fewer segments, which a large archive needs.
const MEMORY_BYTES: usize = 56 << 20;
const LARGE_MEMORY_BYTES: usize = 72 << 20;
const LARGE_LOG_BYTES: u64 = 200 << 20;

/// More workers would make segments too small.
const MAX_WORKERS: usize = 4;

/// Less of the log than this is not worth another worker, and another segment.
const WORKER_BYTES: u64 = 1 << 20;

/// A worker takes about this much of the log at a time, because neighbouring frames repeat each other.
const CHUNK_BYTES: u64 = 512 << 10;

/// Reading a record takes three times its size, so a larger one is read alone.
const OVERSIZED_BYTES: u64 = 8 << 20;

/// With this much to index, progress is shown.
const REPORTED_BYTES: u64 = 4 << 20;

/// How long to let a capture get ahead, once it has been caught up with.
const PAUSE: Duration = Duration::from_millis(20);

/// When a run of the indexer ends, and what it reads.
#[derive(Clone, Copy, Default)]
pub(super) struct IndexRun<'a> {
    /// Ends the work early.
    pub control: Option<&'a Control<'a>>,
    /// Hangs up when a capture that is adding to the log is done. Until then the log is followed.
    pub capture: Option<&'a Receiver<()>>,
    /// The catalog to look things up in, if not the latest.
    pub catalog: Option<&'a TablesSnapshot>,
}

pub(super) struct Indexer<'a> {
    archive: &'a Archive,
    index: &'a Index,
    /// The segments before this round that hold previews. Others are closed, as each takes memory.
    with_previews: Vec<IndexSegment>,
    queue: Mutex<Queue<'a>>,
    /// Held to read an oversized record.
    oversize_lock: Mutex<()>,
}

/// Hands out frames.
struct Queue<'a> {
    log_snapshot: LogSnapshot,
    frames: Frames,
    reached: LogEnd,
    run: IndexRun<'a>,
    /// What there was to index when the end last moved.
    backlog: u64,
    is_round_over: bool,
}

impl<'a> Indexer<'a> {
    /// `segments` cover the log up to `from`.
    pub fn new(
        archive: &'a Archive,
        index: &'a Index,
        segments: Vec<IndexSegment>,
        from: LogEnd,
        log_snapshot: LogSnapshot,
        run: IndexRun<'a>,
    ) -> Result<Self> {
        let with_previews = with_previews(segments)?;
        let queue = Mutex::new(Queue::new(log_snapshot, from, run));
        Ok(Self { archive, index, with_previews, queue, oversize_lock: Mutex::default() })
    }

    /// Indexes until memory is full or the run ends. Returns the new segments and how far they
    /// reach, or `None` if there was nothing left to do.
    pub fn round(&mut self) -> Result<Option<(Vec<Segment>, LogEnd)>> {
        let queue = self.queue.get_mut();
        let is_following = queue.run.capture.is_some();
        if queue.is_stopped() || (queue.reached == queue.log_snapshot.end && !is_following) {
            return Ok(None);
        }
        queue.is_round_over = false;
        let worthwhile =
            if is_following { MAX_WORKERS } else { (queue.left() / WORKER_BYTES) as usize };
        let workers = worthwhile.clamp(1, MAX_WORKERS.min(*CORES));
        let log_snapshot = queue.log_snapshot.clone();
        let catalog = queue.run.catalog.map_or(CatalogAt::Latest(self.archive), CatalogAt::Fixed);
        let memory =
            if log_snapshot.size() > LARGE_LOG_BYTES { LARGE_MEMORY_BYTES } else { MEMORY_BYTES };

        let known = FactsSoFar::default();
        let built = on_threads(workers, || {
            let reader = TurnReader::new(catalog, &log_snapshot.epoch_dir, &known);
            let worked = self.work(reader, &known, memory / workers);
            worked.inspect_err(|_| self.queue.lock().is_round_over = true)
        });
        let segments = built.into_iter().collect::<Result<Vec<_>>>()?.concat();
        self.with_previews.extend(with_previews(IndexSegment::open_all(&segments)?)?);
        Ok(Some((segments, self.queue.get_mut().reached)))
    }

    fn work(
        &self,
        mut reader: TurnReader,
        known: &FactsSoFar,
        memory: usize,
    ) -> Result<Vec<Segment>> {
        let (mut builder, mut previews, mut grown) =
            (Builder::default(), Vec::new(), HashSet::default());
        loop {
            let chunk = self.queue.lock().take(self.archive, known, builder.memory() >= memory)?;
            if chunk.is_empty() {
                break;
            }
            for (stored, frame) in chunk {
                let is_oversized = has_oversized_record(&frame);
                let _guard = if is_oversized { Some(self.lock_for_oversized()) } else { None };
                for id in reader.unstarted(&frame)? {
                    builder.note_unstarted(&id);
                }
                reader.read(
                    &stored,
                    &frame,
                    |_| true,
                    |turn| match turn.overflow {
                        Some(_) => previews.push(turn),
                        None => builder.add(&turn),
                    },
                )?;
                for entry in &frame.entries {
                    if let Entry::Progress(generation, _) = entry
                        && !self.with_previews.is_empty()
                    {
                        grown.insert(*generation);
                    }
                }
            }
        }

        // Previews come last, when the catalog knows every file of this round. If the rest of an
        // output arrives in a later round, that round indexes the turn again.
        let mut segments = Vec::new();
        for place in self.earlier_previews(grown, &mut reader)? {
            previews.extend(reader.read_at(&[place])?);
        }
        for preview in previews {
            if builder.memory() >= 2 * memory {
                segments.push(guarded(|| take(&mut builder).write(self.index))?);
            }
            builder.add(&reader.complete(preview)?);
        }
        if !builder.is_empty() {
            segments.push(guarded(|| builder.write(self.index))?);
        }
        Ok(segments)
    }

    /// A capture may hold such a record too, so this also waits for its end.
    fn lock_for_oversized(&self) -> MutexGuard<'_, ()> {
        let capture = self.queue.lock().run.capture;
        if let Some(capture) = capture {
            // Nothing is ever sent, so this returns when the capture hangs up.
            let _ = capture.recv();
        }
        self.oversize_lock.lock()
    }

    /// The turns that were indexed before these files, which hold the rest of their output.
    fn earlier_previews(
        &self,
        files: HashSet<GenerationId>,
        reader: &mut TurnReader,
    ) -> Result<HashSet<EventAddress>> {
        let mut places = HashSet::default();
        for file in files {
            let stream = &reader.generation(file)?.stream;
            guarded(|| {
                for segment in &self.with_previews {
                    if let Some(postings) = segment.find_tag(Tag::Overflow, stream)? {
                        places.extend(segment.tagged(&postings)?.map(|doc| segment.place(doc)));
                    }
                }
                Ok(())
            })?;
        }
        Ok(places)
    }
}

/// A preview is a tool's output that its transcript cuts short. The rest is in another file.
fn with_previews(segments: Vec<IndexSegment>) -> Result<Vec<IndexSegment>> {
    let mut kept = Vec::new();
    for segment in segments {
        if guarded(|| segment.has_tag(Tag::Overflow))? {
            kept.push(segment);
        }
    }
    Ok(kept)
}

fn has_oversized_record(frame: &Frame) -> bool {
    frame.events().any(
        |event| matches!(event.fact, Fact::ImportedTurn(turn) if turn.record.len > OVERSIZED_BYTES),
    )
}

impl<'a> Queue<'a> {
    fn new(log_snapshot: LogSnapshot, from: LogEnd, run: IndexRun<'a>) -> Self {
        let (frames, backlog) =
            (log_snapshot.frames(from.offset), log_snapshot.bytes_after(from.offset));
        Self { log_snapshot, frames, reached: from, run, backlog, is_round_over: false }
    }

    /// The next frames, or none if the round is over, as it is once any worker is full.
    fn take(
        &mut self,
        archive: &Archive,
        known: &FactsSoFar,
        is_full: bool,
    ) -> Result<Vec<(StoredFrame, Frame)>> {
        self.is_round_over |= is_full || self.is_stopped();
        let (mut chunk, mut bytes) = (Vec::new(), 0);
        while !self.is_round_over && bytes < CHUNK_BYTES {
            match self.frames.next().transpose()? {
                Some(stored) => {
                    let frame = decode_frame(&self.log_snapshot.epoch_dir, &stored)?;
                    known.learn(&frame);
                    self.reached = stored.end();
                    bytes += u64::from(self.reached.offset.byte - stored.offset.byte);
                    chunk.push((stored, frame));
                }
                None if !chunk.is_empty() => break,
                None => self.follow(archive)?,
            }
        }
        // A capture shows its own progress.
        if let Some(observer) = &archive.observer
            && self.run.capture.is_none()
            && self.backlog >= REPORTED_BYTES
        {
            observer(self.backlog.saturating_sub(self.left()), self.backlog);
        }
        Ok(chunk)
    }

    /// At the snapshot's end: goes on to where a capture has moved it, or else ends the round.
    fn follow(&mut self, archive: &Archive) -> Result<()> {
        self.reached = self.log_snapshot.end;
        let Some(capture) = self.run.capture else {
            self.is_round_over = true;
            return Ok(());
        };
        let pause =
            if archive.log.snapshot()?.end == self.reached { PAUSE } else { Duration::ZERO };
        if capture.recv_timeout(pause) == Err(RecvTimeoutError::Disconnected) {
            self.run.capture = None;
        }
        // If a rewrite came after the capture, it makes an index of its own.
        let log_snapshot = archive.log.snapshot()?;
        if log_snapshot.epoch_dir.epoch == self.log_snapshot.epoch_dir.epoch {
            *self = Self::new(log_snapshot, self.reached, self.run);
        }
        Ok(())
    }

    fn left(&self) -> u64 {
        self.log_snapshot.bytes_after(self.reached.offset)
    }

    fn is_stopped(&self) -> bool {
        self.run.control.is_some_and(Control::is_stopped)
    }
}
