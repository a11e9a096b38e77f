//! Fills frames with entries and their data, and compresses each when it is full.
//!
//! Syncs, appends, merges and rewrites all write through this, so frames have one size limit.

use std::io;
use std::mem::take;
use std::path::PathBuf;

use super::Archive;
use super::unpack::frame_data;
use crate::error::{IoContext, Result};
use crate::log::{CompressedFrame, Compression, Compressor, EpochDir, FRAME_BYTES, StoredFrame};
use crate::model::{AsStored, BlobId, Entry, Event, Frame, Import, codec};

/// Somewhat over the usual size, so that what a sync reads in one step is seldom split.
const MAX_DATA_BYTES: usize = FRAME_BYTES + FRAME_BYTES / 4;

/// How much a long copy writes with one sync of the disk.
const BATCH_BYTES: usize = 8 << 20;

/// A frame that is ready to append. Its entries are kept, so that the fold need not decode them.
pub(crate) struct PendingFrame {
    pub entries: Vec<Entry>,
    pub compressed: CompressedFrame,
}

pub(crate) struct FrameWriter {
    /// The finished frames, in order, until they are committed or taken.
    pub pending: Vec<PendingFrame>,
    /// Whether [`commit`](Self::commit) has appended anything yet.
    pub has_committed: bool,
    /// The frame that is being filled.
    entries: Vec<Entry>,
    entry_bytes: usize,
    data: Vec<u8>,
    compressor: Compressor,
    /// The store's folder, for error messages.
    dir: PathBuf,
}

impl FrameWriter {
    pub fn new(archive: &Archive, compression: Compression) -> Result<Self> {
        Ok(Self {
            pending: Vec::new(),
            has_committed: false,
            entries: Vec::new(),
            entry_bytes: 0,
            data: Vec::new(),
            compressor: Compressor::new(compression).context("compress for", &archive.dir)?,
            dir: archive.dir.clone(),
        })
    }

    /// Whether the open frame can take another entry with `data_len` bytes of data.
    pub fn has_room(&self, data_len: usize) -> bool {
        self.entry_bytes < FRAME_BYTES && self.data.len() + data_len <= MAX_DATA_BYTES
    }

    /// Adds an entry and its data, in a new frame if the open one is full.
    pub fn add(&mut self, entry: Entry, data: &[u8]) -> Result<()> {
        if !self.has_room(data.len()) {
            self.compress()?;
        }
        self.push(entry);
        self.data.extend(data);
        Ok(())
    }

    /// Adds an appended event of `bytes`, in a new frame if the open one is full.
    pub fn add_event(&mut self, event: Event, bytes: usize) -> Result<()> {
        if !self.has_room(0) {
            self.compress()?;
        }
        self.push_event(event, None, bytes);
        Ok(())
    }

    /// Adds an entry that has no data to the open frame, even if that is full.
    pub fn push(&mut self, entry: Entry) {
        self.entry_bytes += postcard::experimental::serialized_size(&entry).unwrap_or(0);
        self.entries.push(entry);
    }

    /// Adds an event of about `bytes` to the open frame, even if that is full.
    pub fn push_event(&mut self, event: Event, import: Option<Import>, bytes: usize) {
        self.entry_bytes = self.entry_bytes.saturating_add(bytes);
        Entry::push_event(&mut self.entries, event, import);
    }

    /// Copies the entries that `keep` accepts from another log's `frame`, which `stored` decodes to.
    ///
    /// If that is all of them and they have at least `min_intact_bytes` of data, the frame is copied
    /// as it is, without being compressed again. Otherwise they join the open frame.
    pub fn copy(
        &mut self,
        epoch_dir: &EpochDir,
        (stored, frame): (&StoredFrame, Frame),
        min_intact_bytes: usize,
        mut keep: impl FnMut(&Entry) -> bool,
    ) -> Result<()> {
        let (mut kept, mut data_end) = (Vec::with_capacity(frame.entries.len()), 0);
        for (entry, range) in frame.entries_with_data() {
            let is_kept = keep(entry);
            if is_kept && !range.is_empty() {
                data_end = range.end;
            }
            kept.push((is_kept, range));
        }
        if kept.iter().all(|(is_kept, _)| *is_kept) && data_end >= min_intact_bytes {
            self.compress()?;
            self.pending
                .push(PendingFrame { entries: frame.entries, compressed: stored.unchained() });
            return Ok(());
        }
        let data = if data_end > 0 { frame_data(epoch_dir, stored, data_end)? } else { Vec::new() };
        for (entry, (is_kept, range)) in frame.entries.into_iter().zip(kept) {
            if is_kept {
                // Only an empty range can lie beyond `data`.
                self.add(entry, data.get(range).unwrap_or_default())?;
            }
        }
        Ok(())
    }

    /// A frame with nothing but a blob. It has to reach the log before any entry that refers to it.
    pub fn blob_frame(&mut self, id: BlobId, bytes: &[u8]) -> Result<PendingFrame> {
        let entries = vec![Entry::Blob(id, bytes.len() as u32)];
        PendingFrame::compress(&mut self.compressor, entries, bytes)
            .context("compress for", &self.dir)
    }

    /// Finishes the open frame, unless it is empty.
    pub fn compress(&mut self) -> Result<()> {
        if !self.entries.is_empty() {
            let pending_frame =
                PendingFrame::compress(&mut self.compressor, take(&mut self.entries), &self.data);
            self.pending.push(pending_frame.context("compress for", &self.dir)?);
            self.entry_bytes = 0;
            self.data.clear();
        }
        Ok(())
    }

    /// All that has been added, as frames.
    pub fn take_pending(&mut self) -> Result<Vec<PendingFrame>> {
        self.compress()?;
        Ok(take(&mut self.pending))
    }

    /// Appends all that has been added to the log of `archive`, as one atomic batch.
    pub fn commit(&mut self, archive: &Archive) -> Result<()> {
        let pending = self.take_pending()?;
        if !pending.is_empty() {
            archive.commit(archive.log.writer()?, pending)?;
            self.has_committed = true;
        }
        Ok(())
    }

    /// Commits if enough frames are waiting. A long copy calls it wherever the log may end.
    pub fn commit_if_full(&mut self, archive: &Archive) -> Result<()> {
        // A small frame counts for more than its size, because its decoded entries take memory too.
        let sizes = self
            .pending
            .iter()
            .map(|pending_frame| pending_frame.compressed.len().max(FRAME_BYTES / 4));
        if sizes.sum::<usize>() >= BATCH_BYTES { self.commit(archive) } else { Ok(()) }
    }
}

impl Extend<Entry> for FrameWriter {
    fn extend<I: IntoIterator<Item = Entry>>(&mut self, entries: I) {
        for entry in entries {
            self.push(entry);
        }
    }
}

impl PendingFrame {
    fn compress(compressor: &mut Compressor, entries: Vec<Entry>, data: &[u8]) -> io::Result<Self> {
        let encoded = codec::encode(&entries).map_err(io::Error::other)?;
        Ok(Self { compressed: compressor.compress(&encoded, data)?, entries })
    }
}

/// The size of an event in a frame, before compression.
pub(crate) fn event_bytes(event: &Event) -> usize {
    postcard::experimental::serialized_size(&(&event.session, AsStored(&event.fact)))
        .unwrap_or(usize::MAX)
}
