//! From a stored frame to its entries and their data.

use std::io::{self, ErrorKind};
use std::ops::Range;
use std::sync::Arc;

use crate::error::{Error, Result};
use crate::log::{EpochDir, LogSnapshot, StoredFrame};
use crate::model::{Entry, Frame, Offset, codec};

impl LogSnapshot {
    /// Every frame of the log, in order.
    pub fn decoded_frames(&self) -> impl Iterator<Item = Result<Frame>> {
        self.decoded_frames_from(self.epoch_dir.start().offset).map(|read| Ok(read?.1))
    }

    /// The frames from `from` on, each both as it is stored and decoded.
    pub fn decoded_frames_from(
        &self,
        from: Offset,
    ) -> impl Iterator<Item = Result<(StoredFrame, Frame)>> {
        self.frames(from).map(|stored| {
            let stored = stored?;
            let frame = decode_frame(&self.epoch_dir, &stored)?;
            Ok((stored, frame))
        })
    }
}

impl Frame {
    /// Its entries, each with the range of the frame's data that belongs to it.
    pub(crate) fn entries_with_data(&self) -> impl Iterator<Item = (&Entry, Range<usize>)> {
        let mut end = 0;
        self.entries.iter().map(move |entry| {
            let start = end;
            end += entry.data_len();
            (entry, start..end)
        })
    }
}

pub(crate) fn decode_frame(epoch_dir: &EpochDir, stored: &StoredFrame) -> Result<Frame> {
    let bytes =
        stored.entries().map_err(|error| unpacking_error(epoch_dir, stored.offset, error))?;
    let entries = codec::decode(&bytes).map_err(|error| epoch_dir.damage(stored.offset, error))?;
    Ok(Frame { epoch: epoch_dir.epoch, offset: stored.offset, entries, skipped: 0 })
}

/// A frame's data, of which its entries need at least `len` bytes.
pub(crate) fn frame_data(
    epoch_dir: &EpochDir,
    stored: &StoredFrame,
    len: usize,
) -> Result<Vec<u8>> {
    let data = stored.data().map_err(|error| unpacking_error(epoch_dir, stored.offset, error))?;
    if data.len() < len {
        return Err(epoch_dir.damage(stored.offset, "a frame lacks its data"));
    }
    Ok(data.into_owned())
}

/// Why a section of the frame at `offset` did not unpack: a lack of memory, or else damage.
pub(crate) fn unpacking_error(epoch_dir: &EpochDir, offset: Offset, error: io::Error) -> Error {
    if error.kind() != ErrorKind::OutOfMemory {
        return epoch_dir.damage(offset, error);
    }
    Error::Io { action: "unpack a frame of", path: epoch_dir.dir().into(), cause: Arc::new(error) }
}
