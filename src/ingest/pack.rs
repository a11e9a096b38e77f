//! Turns what a worker has read into frames, and sends them to the thread that writes the log.

use crossbeam_channel::{Receiver, Sender};
use foldhash::HashSet;
use parking_lot::Mutex;

use super::blobs::base64_runs;
use super::failure::Failure;
use crate::error::Result;
use crate::log::{Compression, FRAME_BYTES};
use crate::model::{BlobId, Entry, Event, GenerationId, Import, Piece, Problem, Span};
use crate::projection::{Archive, FrameWriter, PendingFrame, catalog};

/// About what an imported event takes in a frame. It holds no text, so measuring each would not pay.
const EVENT_BYTES: usize = 128;

/// Frames that go into the log together or not at all: evidence never lands without its events.
pub(super) struct Batch {
    pub pending: Vec<PendingFrame>,
    /// How many bytes of input it stands for.
    pub input_bytes: u64,
    /// Released once the batch is written.
    _oversize_guard: Option<OversizeGuard>,
}

/// Only one worker at a time may hold an oversized record in memory. This is the guard of that
/// lock. Unlike a mutex's guard, it can be sent to the writer's thread.
struct OversizeGuard(Receiver<()>);

impl Drop for OversizeGuard {
    fn drop(&mut self) {
        let _ = self.0.try_recv();
    }
}

/// What the packers of one sync have in common.
pub(super) struct PackContext<'a> {
    archive: &'a Archive,
    /// Blobs that are on their way to the writer, ahead of any batch that is sent from now on.
    sent_blobs: Mutex<HashSet<BlobId>>,
    /// A channel with room for one message: sending locks, and receiving unlocks.
    oversize_lock: (Sender<()>, Receiver<()>),
}

impl<'a> PackContext<'a> {
    pub fn new(archive: &'a Archive) -> Self {
        Self { archive, sent_blobs: Mutex::default(), oversize_lock: crossbeam_channel::bounded(1) }
    }
}

pub(super) struct Packer<'a> {
    pub entries: FrameWriter,
    /// How many bytes of input have been added since the last batch.
    input_bytes: u64,
    oversize_guard: Option<OversizeGuard>,
    context: &'a PackContext<'a>,
    writer: Sender<Batch>,
}

impl<'a> Packer<'a> {
    pub fn new(context: &'a PackContext<'a>, writer: Sender<Batch>) -> Result<Self> {
        let entries = FrameWriter::new(context.archive, Compression::Normal)?;
        Ok(Self { entries, input_bytes: 0, oversize_guard: None, context, writer })
    }

    pub fn wait_for_oversize_permit(&mut self) {
        let (lock, unlock) = &self.context.oversize_lock;
        if self.oversize_guard.is_none() && lock.send(()).is_ok() {
            self.oversize_guard = Some(OversizeGuard(unlock.clone()));
        }
    }

    /// Marks a point at which the archive is consistent, before a step of `len` new bytes.
    pub fn begin_step(&mut self, len: usize) -> Result<(), Failure> {
        if !self.entries.has_room(len) {
            // A guard that is held now was taken for the step that follows.
            let guard = self.oversize_guard.take();
            self.flush()?;
            self.oversize_guard = guard;
        }
        self.input_bytes += len as u64;
        Ok(())
    }

    /// Sends a step that was oversized or took several frames at once, to free its memory.
    pub fn end_step(&mut self) -> Result<(), Failure> {
        if self.oversize_guard.is_some() || !self.entries.pending.is_empty() {
            self.flush()?;
        }
        Ok(())
    }

    pub fn add_evidence(
        &mut self,
        generation: GenerationId,
        mut offset: u64,
        bytes: &[u8],
    ) -> Result<(), Failure> {
        let mut entry = |chunk: &[u8], piece| {
            let span = Span { offset, len: chunk.len() as u64 };
            offset = span.end();
            Entry::Evidence(generation, span, piece)
        };
        let mut runs = base64_runs(bytes);
        // An empty run at the end, so that the loop also adds what follows the last real one.
        runs.push(bytes.len()..bytes.len());
        let mut done = 0;
        for run in runs {
            for chunk in bytes[done..run.start].chunks(FRAME_BYTES) {
                self.entries.add(entry(chunk, Piece::Here), chunk)?;
            }
            done = run.end;
            for chunk in bytes[run].chunks(FRAME_BYTES) {
                let blob = self.send_blob(chunk)?;
                self.entries.push(entry(chunk, Piece::Blob(blob)));
            }
        }
        Ok(())
    }

    pub fn add_events(&mut self, events: impl ExactSizeIterator<Item = Event>, import: Import) {
        for event in events {
            self.entries.push_event(event, Some(import), EVENT_BYTES);
        }
    }

    pub fn add_problems(
        &mut self,
        generation: GenerationId,
        problems: impl Iterator<Item = Problem>,
    ) {
        self.entries.extend(problems.map(|problem| Entry::Problem(generation, problem)));
    }

    /// Sends all that has been added.
    pub fn flush(&mut self) -> Result<(), Failure> {
        let batch = Batch {
            pending: self.entries.take_pending()?,
            input_bytes: std::mem::take(&mut self.input_bytes),
            _oversize_guard: self.oversize_guard.take(),
        };
        if batch.pending.is_empty() { Ok(()) } else { self.send(batch) }
    }

    /// Sends a blob ahead in a frame of its own, unless the archive has it.
    fn send_blob(&mut self, bytes: &[u8]) -> Result<BlobId, Failure> {
        let id = *blake3::hash(bytes).as_bytes();
        let PackContext { archive, sent_blobs, .. } = self.context;
        let is_sent = sent_blobs.lock().contains(&id);
        if !is_sent && !archive.read_files(|tables, _| catalog::has_blob(tables, &id))? {
            let pending = vec![self.entries.blob_frame(id, bytes)?];
            self.send(Batch { pending, input_bytes: 0, _oversize_guard: None })?;
            sent_blobs.lock().insert(id);
        }
        Ok(id)
    }

    fn send(&self, batch: Batch) -> Result<(), Failure> {
        // The writer hangs up only when it has failed, and it reports why.
        self.writer.send(batch).map_err(|_| Failure::Stopped)
    }
}
