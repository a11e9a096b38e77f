//! Copies chosen entries from one log to another, in full frames, with the blobs that they refer to.

use std::ops::Range;

use foldhash::HashMap;

use crate::error::Result;
use crate::log::{Compression, FRAME_BYTES, StoredFrame, Volume};
use crate::model::{BlobId, Entry, Frame, Offset, Piece};
use crate::projection::{Archive, FrameWriter, frame_data};

/// A frame with less data is joined with its neighbours, because they compress better together.
const MIN_INTACT_BYTES: usize = FRAME_BYTES / 2;

/// Says which entries go into the new log. Blobs are not asked about: they follow what refers to them.
pub(super) type Keep<'a> = &'a dyn Fn(&Entry) -> bool;

pub(super) struct Copier<'a> {
    pub frames: FrameWriter,
    keep: Keep<'a>,
    /// Where each blob is in the old log, or `None` once it has been copied.
    blobs: HashMap<BlobId, Option<(Offset, Range<usize>)>>,
}

impl<'a> Copier<'a> {
    pub fn new(into: &Archive, keep: Keep<'a>) -> Result<Self> {
        let frames = FrameWriter::new(into, Compression::Best)?;
        Ok(Self { frames, keep, blobs: HashMap::default() })
    }

    /// Copies what is to be kept of `frame`, which `stored` of `volume` decodes to.
    pub fn copy(
        &mut self,
        volume: &Volume,
        stored: &StoredFrame,
        frame: Frame,
        into: &Archive,
    ) -> Result<()> {
        let keep = self.keep;
        for (entry, range) in frame.entries_with_data() {
            match *entry {
                Entry::Blob(blob, _) => {
                    self.blobs.entry(blob).or_insert(Some((frame.offset, range)));
                }
                Entry::Evidence(.., Piece::Blob(blob)) if keep(entry) => {
                    self.copy_blob(blob, volume)?;
                    self.frames.commit_if_full(into)?;
                }
                _ => {}
            }
        }
        let keep = |entry: &Entry| !matches!(entry, Entry::Blob(..)) && keep(entry);
        self.frames.copy(volume, (stored, frame), MIN_INTACT_BYTES, keep)?;
        self.frames.commit_if_full(into)
    }

    fn copy_blob(&mut self, blob: BlobId, volume: &Volume) -> Result<()> {
        if let Some((offset, range)) = self.blobs.get_mut(&blob).and_then(Option::take) {
            let data = frame_data(volume, &volume.frame(offset)?, range.end)?;
            let draft = self.frames.blob_frame(blob, &data[range])?;
            self.frames.drafts.push(draft);
        }
        Ok(())
    }
}
