//! The files that a log holds, learnt from its frames alone.

use std::io::{self, Read};
use std::sync::Arc;

use foldhash::HashSet;
use indexmap::IndexMap;

use crate::error::{IoContext, Result};
use crate::ingest::fingerprint::Fingerprinter;
use crate::log::{EpochDir, FRAME_BYTES, LogSnapshot};
use crate::model::{BlobId, Entry, FileSeen, Fingerprint, Frame, Generation, GenerationId, Piece};
use crate::projection::catalog;
use crate::projection::catalog::schema::Totals;
use crate::projection::catalog::{EvidenceReader, FrameCache, files};
use crate::projection::{Tables, decode_frame};

/// It needs no `derived/`, so it serves for another's store, and for a log that lacks some frames.
pub(crate) struct FileIndex {
    epoch_dir: Arc<EpochDir>,
    /// Only extents, blobs and `FileSeen` entries.
    tables: Tables,
    blobs: HashSet<BlobId>,
    /// In the order of the log, so that a stream's come oldest first.
    pub generations: IndexMap<GenerationId, IndexedGeneration>,
}

#[derive(Default)]
pub(crate) struct IndexedGeneration {
    /// `None` if damage took the entry that opened it.
    pub name: Option<Generation>,
    pub len: u64,
    pub captured: Fingerprint,
    /// Of the adapter that last read it.
    pub adapter_version: u32,
}

impl FileIndex {
    pub fn new(epoch_dir: Arc<EpochDir>) -> Self {
        Self {
            epoch_dir,
            tables: Tables::default(),
            blobs: HashSet::default(),
            generations: IndexMap::new(),
        }
    }

    /// Reads a whole log. `also` sees each of its frames.
    pub fn of(
        log_snapshot: &LogSnapshot,
        mut also: impl FnMut(&Frame) -> Result<()>,
    ) -> Result<Self> {
        let mut file_index = Self::new(log_snapshot.epoch_dir.clone());
        for stored in log_snapshot.frames(log_snapshot.epoch_dir.start().offset) {
            let frame = decode_frame(&log_snapshot.epoch_dir, &stored?)?;
            also(&frame)?;
            file_index.note(&frame)?;
        }
        Ok(file_index)
    }

    /// Takes in the log's next sound frame.
    pub fn note(&mut self, frame: &Frame) -> Result<()> {
        let entries = frame.entries.iter().filter(|entry| self.learn(entry)).cloned().collect();
        files::fold(&Frame { entries, ..*frame }, &mut self.tables, &mut Totals::default())
    }

    /// Returns whether `entry` belongs in the tables.
    fn learn(&mut self, entry: &Entry) -> bool {
        if let Entry::Blob(blob, _) = entry {
            self.blobs.insert(*blob);
            return true;
        }
        let Some(id) = entry.generation() else { return false };
        let held = self.generations.entry(id).or_default();
        match entry {
            Entry::Generation(name) => held.name = Some(name.clone()),
            Entry::Progress(_, progress) => {
                held.len = held.len.max(progress.captured.len);
                held.captured = progress.captured;
                held.adapter_version = progress.adapter_version;
            }
            Entry::FileSeen(_, file_seen) => held.len = held.len.max(file_seen.len),
            Entry::Evidence(_, span, _) => held.len = held.len.max(span.end()),
            _ => {}
        }
        match entry {
            Entry::Evidence(.., Piece::Blob(blob)) => self.blobs.contains(blob),
            _ => matches!(entry, Entry::Evidence(..) | Entry::FileSeen(..) | Entry::Unverified(..)),
        }
    }

    /// The latest at each path.
    pub fn files_seen(&self, id: GenerationId) -> Result<Vec<FileSeen>> {
        files::files_seen(&self.tables, id)
    }

    /// Whether all of the file's bytes had been compared when it was last seen there.
    pub(super) fn is_verified(&self, file_seen: &FileSeen) -> Result<bool> {
        Ok(catalog::cursor(&self.tables, file_seen.path_key())?.is_none_or(|at| at.is_verified))
    }

    /// Whether a generation's bytes are those that its digest stands for.
    pub fn matches_digest(&self, id: GenerationId, held: &IndexedGeneration) -> Result<bool> {
        let (mut whole, mut cache, mut bytes) =
            (Fingerprinter::default(), FrameCache::default(), Vec::new());
        while whole.len() < held.len {
            bytes.clear();
            self.read(id, whole.len()..held.len, &mut cache, &mut bytes)
                .context("read", self.epoch_dir.dir())?;
            whole.update(&bytes);
        }
        Ok(whole.finish() == held.captured)
    }

    /// How many of a generation's first `len` bytes damage has taken.
    pub fn lost_bytes(&self, id: GenerationId, len: u64) -> Result<u64> {
        let cache = &mut FrameCache::default();
        let evidence = self.evidence(cache);
        let (mut at, mut lost) = (0, 0);
        while at < len {
            let (place, stretch) = evidence.find(id, at, len)?;
            lost += if place.is_none() { stretch } else { 0 };
            at += stretch;
        }
        Ok(lost)
    }

    /// Adds the next stretch of a generation to `bytes`. What damage has taken reads as NULs, which
    /// every parser steps over and reports.
    pub(super) fn read(
        &self,
        id: GenerationId,
        span: std::ops::Range<u64>,
        cache: &mut FrameCache,
        bytes: &mut Vec<u8>,
    ) -> io::Result<()> {
        let mut evidence = self.evidence(cache);
        match evidence.find(id, span.start, span.end).map_err(io::Error::other)? {
            (None, lost) => {
                io::repeat(0).take(lost.min(FRAME_BYTES as u64)).read_to_end(bytes).map(drop)
            }
            (Some(_), _) => {
                bytes.extend(evidence.extent(id, span.start, span.end).map_err(io::Error::other)?);
                Ok(())
            }
        }
    }

    fn evidence<'a>(&'a self, cache: &'a mut FrameCache) -> EvidenceReader<'a> {
        EvidenceReader { tables: &self.tables, epoch_dir: &self.epoch_dir, cache }
    }
}
