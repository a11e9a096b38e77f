//! `HEAD`: how much of the log has been acknowledged, at the least.

use serde::{Deserialize, Serialize};

use super::frame::Chain;
use crate::model::{Epoch, Offset};

/// The end of a frame, with the checksum that vouches for everything before it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct LogEnd {
    pub offset: Offset,
    pub chain: Chain,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Head {
    pub end: LogEnd,
    /// Set on both epoch folders while `CURRENT` changes, and on the old one for good. It sends readers
    /// back to `CURRENT`, and makes a writer sync that before it appends.
    pub closed: bool,
}

impl Head {
    pub const BYTES: usize = 8 + 4 + 4 + 32 + 1 + 4;

    pub fn encode(self, epoch: Epoch) -> Vec<u8> {
        let LogEnd { offset, chain } = self.end;
        let mut bytes = Vec::with_capacity(Self::BYTES);
        bytes.extend(epoch.0.to_le_bytes());
        bytes.extend(offset.segment.to_le_bytes());
        bytes.extend(offset.byte.to_le_bytes());
        bytes.extend(chain);
        bytes.push(self.closed.into());
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        bytes
    }

    /// `None` if the bytes are torn, or another epoch's.
    pub fn decode(bytes: &[u8], epoch: Epoch) -> Option<Self> {
        let (body, checksum) = bytes.split_last_chunk()?;
        let rest = body.strip_prefix(&epoch.0.to_le_bytes())?;
        let (segment, rest) = rest.split_first_chunk()?;
        let (byte, rest) = rest.split_first_chunk()?;
        let (chain, closed) = rest.split_first_chunk()?;
        let offset =
            Offset { segment: u32::from_le_bytes(*segment), byte: u32::from_le_bytes(*byte) };
        (crc32fast::hash(body) == u32::from_le_bytes(*checksum))
            .then_some(Self { end: LogEnd { offset, chain: *chain }, closed: closed == [1] })
    }
}
