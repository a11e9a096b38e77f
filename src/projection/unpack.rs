//! From a stored frame to its entries.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use crate::error::{Error, Result};
use crate::log::{StoredFrame, Volume};
use crate::model::{Frame, Offset, codec};

pub(crate) fn decode_frame(volume: &Volume, stored: &StoredFrame) -> Result<Frame> {
    let bytes = stored.entries().map_err(|error| unpacking_error(volume, stored.offset, error))?;
    let entries = codec::decode(&bytes).map_err(|error| volume.damage(stored.offset, error))?;
    Ok(Frame { epoch: volume.epoch, offset: stored.offset, entries, skipped: 0 })
}

/// Why a section of the frame at `offset` did not unpack: a lack of memory, or else damage.
pub(crate) fn unpacking_error(volume: &Volume, offset: Offset, error: io::Error) -> Error {
    if error.kind() != ErrorKind::OutOfMemory {
        return volume.damage(offset, error);
    }
    Error::Io { action: "unpack a frame of", path: volume.dir().into(), cause: Arc::new(error) }
}
