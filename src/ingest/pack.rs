//! Fills frames with evidence and events, and sends them to the writer in parcels.

use std::mem::take;

use crossbeam_channel::Sender;
use foldhash::HashSet;
use parking_lot::Mutex;

use super::blobs::base64_runs;
use super::job::Failure;
use crate::error::{IoContext, Result};
use crate::log::{FRAME_BYTES, Sealer};
use crate::model::{BlobId, Entry, Event, GenerationId, Import, Piece, Problem, Span};
use crate::projection::catalog;
use crate::projection::{Archive, Draft};

/// A frame may run over by this much, rather than split a step.
const SLACK_BYTES: usize = FRAME_BYTES / 4;

/// Bounds a frame that has many events or problems and little evidence.
const MAX_STATEMENTS: usize = 8192;

/// Frames that go into the log together or not at all: evidence never lands without its events.
pub(super) struct Parcel {
    pub drafts: Vec<Draft>,
    /// How many bytes of input it stands for.
    pub input_bytes: u64,
    permit: Option<Permit>,
}

/// The right to hold an oversized record. It travels with the parcel, and returns once that is written.
struct Permit(crossbeam_channel::Receiver<()>);

impl Drop for Permit {
    fn drop(&mut self) {
        let _ = self.0.try_recv();
    }
}

/// What the packers of one sync have in common.
pub(super) struct Shared<'a> {
    archive: &'a Archive,
    /// Blobs that are on their way to the writer, ahead of any parcel that is sent from now on.
    sent_blobs: Mutex<HashSet<BlobId>>,
    /// Holds a message while the permit is out.
    permit: (Sender<()>, crossbeam_channel::Receiver<()>),
}

impl<'a> Shared<'a> {
    pub fn new(archive: &'a Archive) -> Self {
        Self { archive, sent_blobs: Mutex::default(), permit: crossbeam_channel::bounded(1) }
    }
}

pub(super) struct Packer<'a> {
    pub entries: Vec<Entry>,
    data: Vec<u8>,
    statements: usize,
    parcel: Parcel,
    sealer: Sealer,
    shared: &'a Shared<'a>,
    writer: Sender<Parcel>,
}

impl Parcel {
    fn of(drafts: Vec<Draft>) -> Self {
        Self { drafts, input_bytes: 0, permit: None }
    }
}

impl<'a> Packer<'a> {
    pub fn new(shared: &'a Shared<'a>, writer: Sender<Parcel>) -> Result<Self> {
        let sealer = Sealer::thorough().context("compress for", &shared.archive.dir)?;
        Ok(Self {
            entries: Vec::new(),
            data: Vec::new(),
            statements: 0,
            parcel: Parcel::of(Vec::new()),
            sealer,
            shared,
            writer,
        })
    }

    pub fn wait_for_oversize_permit(&mut self) {
        let (take, give_back) = &self.shared.permit;
        if self.parcel.permit.is_none() && take.send(()).is_ok() {
            self.parcel.permit = Some(Permit(give_back.clone()));
        }
    }

    /// Marks a point at which the archive is consistent, before a step of `len` new bytes.
    pub fn begin_step(&mut self, len: usize) -> Result<(), Failure> {
        let is_full = self.data.len() + len > FRAME_BYTES + SLACK_BYTES
            || self.statements + self.entries.len() > MAX_STATEMENTS;
        if is_full {
            // A permit that is held now was taken for the step that follows.
            let permit = self.parcel.permit.take();
            self.flush()?;
            self.parcel.permit = permit;
        }
        self.parcel.input_bytes += len as u64;
        Ok(())
    }

    /// Sends a step that needed the permit or several frames at once, to free what it holds.
    pub fn end_step(&mut self) -> Result<(), Failure> {
        if self.parcel.permit.is_some() || !self.parcel.drafts.is_empty() {
            self.flush()
        } else {
            Ok(())
        }
    }

    pub fn add_evidence(
        &mut self,
        generation: GenerationId,
        offset: u64,
        bytes: &[u8],
    ) -> Result<(), Failure> {
        let mut done = 0;
        let end = bytes.len()..bytes.len();
        for run in base64_runs(bytes).into_iter().chain([end]) {
            let plain = bytes[done..run.start].chunks(FRAME_BYTES).map(|chunk| (chunk, false));
            for (chunk, is_blob) in
                plain.chain(bytes[run].chunks(FRAME_BYTES).map(|chunk| (chunk, true)))
            {
                let piece = if is_blob {
                    Piece::Blob(self.add_blob(chunk)?)
                } else {
                    self.add_data(chunk)?
                };
                let span = Span { offset: offset + done as u64, len: chunk.len() as u64 };
                self.entries.push(Entry::Evidence(generation, span, piece));
                done += chunk.len();
            }
        }
        Ok(())
    }

    pub fn add_events(&mut self, events: impl ExactSizeIterator<Item = Event>, import: Import) {
        self.statements += events.len();
        events.for_each(|event| Entry::push_event(&mut self.entries, event, Some(import)));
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
        if !self.entries.is_empty() {
            self.seal()?;
        }
        let parcel = std::mem::replace(&mut self.parcel, Parcel::of(Vec::new()));
        if parcel.drafts.is_empty() { Ok(()) } else { self.send(parcel) }
    }

    fn add_data(&mut self, chunk: &[u8]) -> Result<Piece> {
        if self.data.len() + chunk.len() > FRAME_BYTES + SLACK_BYTES {
            self.seal()?;
        }
        self.data.extend(chunk);
        Ok(Piece::Here)
    }

    /// Sends a blob ahead in a frame of its own, unless the archive has it.
    fn add_blob(&mut self, bytes: &[u8]) -> Result<BlobId, Failure> {
        let id = *blake3::hash(bytes).as_bytes();
        let Shared { archive, sent_blobs, .. } = self.shared;
        let is_sent = sent_blobs.lock().contains(&id);
        if !is_sent && !archive.read_files(|tables, _| catalog::has_blob(tables, &id))? {
            let draft =
                Draft::seal(&mut self.sealer, vec![Entry::Blob(id, bytes.len() as u32)], bytes);
            self.send(Parcel::of(vec![draft.context("compress for", &archive.dir)?]))?;
            sent_blobs.lock().insert(id);
        }
        Ok(id)
    }

    fn seal(&mut self) -> Result<()> {
        let draft = Draft::seal(&mut self.sealer, take(&mut self.entries), &self.data);
        self.parcel.drafts.push(draft.context("compress for", &self.shared.archive.dir)?);
        self.data.clear();
        self.statements = 0;
        Ok(())
    }

    fn send(&self, parcel: Parcel) -> Result<(), Failure> {
        // The writer hangs up only when it has failed, and it reports why.
        self.writer.send(parcel).map_err(|_| Failure::Stopped)
    }
}
