//! Copies chosen entries from one log to another, in full frames.

use std::mem::take;
use std::ops::Range;

use foldhash::HashMap;

use crate::error::{IoContext, Result};
use crate::log::{FRAME_BYTES, Sealer, StoredFrame, Volume};
use crate::model::{BlobId, Entry, Frame, Offset, Piece};
use crate::projection::{Archive, Draft, unpacking_error};

/// As full as a sync makes a frame.
const FULL_BYTES: usize = FRAME_BYTES + FRAME_BYTES / 4;

/// The new log is synced about this often.
const BATCH_BYTES: usize = 8 << 20;

/// Says which entries go into the new log. Blobs are not asked about: they follow what refers to them.
pub(super) type Keep<'a> = &'a dyn Fn(&Entry) -> bool;

pub(super) struct Copier {
    sealer: Sealer,
    entries: Vec<Entry>,
    data: Vec<u8>,
    /// The size of `entries` and `data`, unpacked.
    held: usize,
    batch: Vec<Draft>,
    batch_bytes: usize,
    /// Where each blob is that nothing kept has referred to yet.
    waiting_blobs: HashMap<BlobId, Option<(Offset, Range<usize>)>>,
}

impl Copier {
    pub fn new(into: &Archive) -> Result<Self> {
        let sealer = Sealer::tight().context("compress for", &into.dir)?;
        let (entries, data, batch, waiting_blobs) = Default::default();
        Ok(Self { sealer, entries, data, held: 0, batch, batch_bytes: 0, waiting_blobs })
    }

    /// Copies what `keep` keeps of `frame`, which `stored` of `volume` decodes to.
    pub fn copy(
        &mut self,
        (volume, stored, frame): (&Volume, &StoredFrame, Frame),
        keep: Keep,
        into: &Archive,
    ) -> Result<()> {
        let (count, mut kept, mut data_len) = (frame.entries.len(), Vec::new(), 0);
        for entry in frame.entries {
            let range = data_len..data_len + entry.data_len();
            data_len = range.end;
            if let Entry::Blob(blob, _) = entry {
                self.waiting_blobs.entry(blob).or_insert(Some((frame.offset, range)));
            } else if keep(&entry) {
                if let Entry::Evidence(.., Piece::Blob(blob)) = entry {
                    self.copy_blob(blob, volume, into)?;
                }
                kept.push((entry, range));
            }
        }
        if kept.len() == count && data_len >= FRAME_BYTES / 2 {
            self.seal(into)?;
            let entries = kept.into_iter().map(|(entry, _)| entry).collect();
            return self.push(Draft::copy_of(stored, entries), into);
        }
        let needs_data = kept.iter().any(|(_, range)| !range.is_empty());
        let data = if needs_data { data_of(volume, stored, data_len)? } else { Vec::new() };
        kept.into_iter().try_for_each(|(entry, range)| {
            self.add(entry, data.get(range).unwrap_or_default(), into)
        })
    }

    /// Adds an entry, with the bytes of the frame's data that are its own.
    pub fn add(&mut self, entry: Entry, data: &[u8], into: &Archive) -> Result<()> {
        let size = data.len() + postcard::experimental::serialized_size(&entry).unwrap_or(0);
        if self.held + size > FULL_BYTES {
            self.seal(into)?;
        }
        self.held += size;
        self.entries.push(entry);
        self.data.extend(data);
        Ok(())
    }

    /// Writes all that has been added.
    pub fn flush(&mut self, into: &Archive) -> Result<()> {
        self.seal(into)?;
        self.commit(into)
    }

    /// A blob has a frame to itself, ahead of the one that is being filled.
    fn copy_blob(&mut self, blob: BlobId, volume: &Volume, into: &Archive) -> Result<()> {
        let Some((offset, range)) = self.waiting_blobs.get_mut(&blob).and_then(Option::take) else {
            return Ok(());
        };
        let data = data_of(volume, &volume.frame(offset)?, range.end)?;
        let entries = vec![Entry::Blob(blob, range.len() as u32)];
        let draft = Draft::seal(&mut self.sealer, entries, &data[range]);
        self.push(draft.context("compress for", &into.dir)?, into)
    }

    fn seal(&mut self, into: &Archive) -> Result<()> {
        if self.entries.is_empty() {
            return Ok(());
        }
        let draft = Draft::seal(&mut self.sealer, take(&mut self.entries), &self.data);
        self.data.clear();
        self.held = 0;
        self.push(draft.context("compress for", &into.dir)?, into)
    }

    fn push(&mut self, draft: Draft, into: &Archive) -> Result<()> {
        // Counted as at least this much, because its unpacked entries wait in memory too.
        self.batch_bytes += draft.len().max(FRAME_BYTES / 4);
        self.batch.push(draft);
        if self.batch_bytes >= BATCH_BYTES { self.commit(into) } else { Ok(()) }
    }

    fn commit(&mut self, into: &Archive) -> Result<()> {
        self.batch_bytes = 0;
        if self.batch.is_empty() {
            Ok(())
        } else {
            into.commit(into.log.writer()?, take(&mut self.batch))
        }
    }
}

/// A frame's data, which its entries say has at least `len` bytes.
fn data_of(volume: &Volume, stored: &StoredFrame, len: usize) -> Result<Vec<u8>> {
    match stored.data().map_err(|error| unpacking_error(volume, stored.offset, error))? {
        data if data.len() < len => Err(volume.damage(stored.offset, "a frame lacks its data")),
        data => Ok(data.into_owned()),
    }
}
