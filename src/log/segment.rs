//! The header that makes a segment file self-contained, and ties it to the one before.

use super::LogEnd;
use super::frame::{CHAIN_BYTES, Chain};
use crate::model::{Epoch, Offset};

/// A segment takes no new batch once it is this long. Tests roll over sooner, to meet the case.
pub(super) const SEGMENT_BYTES: u32 = if cfg!(test) { 16 << 10 } else { 64 << 20 };

/// The version of this header. It is not the log's format: a segment may hold frames of several.
const LAYOUT: u8 = 1;

pub(super) const HEADER_BYTES: u32 = 6 + 1 + 8 + 4 + 4 + 2 * CHAIN_BYTES as u32;

/// What the first segment follows.
pub(super) const NOTHING: LogEnd =
    LogEnd { offset: Offset { segment: 0, byte: 0 }, chain: [0; CHAIN_BYTES] };

pub(super) fn file_name(number: u32) -> String {
    format!("{number:08}.seg")
}

pub(super) fn number(file_name: &str) -> Option<u32> {
    file_name.strip_suffix(".seg").filter(|digits| digits.len() == 8)?.parse().ok()
}

/// The header of the segment that follows `previous`, and the checksum that its first frame follows.
pub(super) fn header(epoch: Epoch, previous: LogEnd) -> (Vec<u8>, LogEnd) {
    let number = previous.offset.segment + 1;
    let mut bytes = b"kinlog".to_vec();
    bytes.push(LAYOUT);
    bytes.extend(epoch.0.to_le_bytes());
    bytes.extend(number.to_le_bytes());
    bytes.extend(previous.offset.byte.to_le_bytes());
    bytes.extend(previous.chain);
    let chain: Chain = *blake3::hash(&bytes).as_bytes();
    bytes.extend(chain);
    (bytes, LogEnd { offset: Offset { segment: number, byte: HEADER_BYTES }, chain })
}

/// Where the segment before this one ends, if `bytes` are a sound header of segment `number`.
pub(super) fn previous_end(bytes: &[u8], epoch: Epoch, number: u32) -> Option<LogEnd> {
    let (rest, _own_chain) = bytes.split_last_chunk::<CHAIN_BYTES>()?;
    let (rest, chain) = rest.split_last_chunk()?;
    let byte = u32::from_le_bytes(*rest.last_chunk()?);
    let previous =
        LogEnd { offset: Offset { segment: number.checked_sub(1)?, byte }, chain: *chain };
    (header(epoch, previous).0 == bytes).then_some(previous)
}
