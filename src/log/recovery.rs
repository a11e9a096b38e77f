//! What lies beyond `HEAD`: whole batches are adopted, and a torn one is cut.

use super::disk::Disk;
use super::frame::{self, CHAIN_BYTES, HEADER_BYTES, MAGIC};
use super::segment::{self, SEGMENT_BYTES};
use super::{EpochDir, LogEnd, LogSnapshot};
use crate::error::Result;
use crate::model::Offset;

/// Whether nothing follows the end. It is an error if the log does not reach it.
pub(super) fn is_clean(log_snapshot: &LogSnapshot) -> Result<bool> {
    let LogSnapshot { epoch_dir, end } = log_snapshot;
    let mut bytes = [0; CHAIN_BYTES + HEADER_BYTES];
    let at = u64::from(end.offset.byte).saturating_sub(CHAIN_BYTES as u64);
    epoch_dir.segment(end.offset.segment)?.read(at, &mut bytes)?;
    let (chain, next) = bytes.split_at(CHAIN_BYTES);
    if chain != end.chain {
        return Err(epoch_dir.damage(end.offset, "the log does not end as it was acknowledged"));
    }
    Ok(next == [0; HEADER_BYTES] && !has_successor(epoch_dir, *end))
}

fn has_successor(epoch_dir: &EpochDir, end: LogEnd) -> bool {
    end.offset.byte >= SEGMENT_BYTES && epoch_dir.segment_path(end.offset.segment + 1).exists()
}

/// Finds the true end of a log that is sound up to `from`, and makes it durable.
pub(super) fn recover(epoch_dir: &EpochDir, disk: &dyn Disk, from: LogEnd) -> Result<LogEnd> {
    let (end, last_batch) = find_end(epoch_dir, from)?;
    let (file, len) = (epoch_dir.segment(end.offset.segment)?, u64::from(end.offset.byte));
    // Written again because a failed sync can leave pages clean that never reached the disk.
    disk.write(&file, len - last_batch.len() as u64, &last_batch)?;
    disk.truncate(&file, len)?;
    disk.sync(&file)?;
    disk.sync_dir(epoch_dir.dir())?;
    Ok(end)
}

/// The end of the last whole batch, and its bytes if it lies beyond `from`.
pub(super) fn find_end(epoch_dir: &EpochDir, from: LogEnd) -> Result<(LogEnd, Vec<u8>)> {
    let (mut start, last) = (from, epoch_dir.last_segment()?);
    loop {
        let number = start.offset.segment;
        let file = epoch_dir.segment(number)?;
        let base = start.offset.byte as usize - CHAIN_BYTES;
        let bytes = file.read_from(base as u64)?;
        let Scan { last_batch, chain, stop } = scan(&bytes, start.chain);
        let offset = |at: usize| Offset { segment: number, byte: (base + at) as u32 };
        let end = LogEnd { offset: offset(last_batch.end), chain };

        if number < last {
            if epoch_dir.end_before(number + 1)? != end {
                return Err(
                    epoch_dir.damage(offset(stop), "a frame is unsound, and a segment follows")
                );
            }
            start = segment::header(epoch_dir.epoch, end).1;
            continue;
        }
        // A batch starts only once the one before it is synced, so this is no torn write.
        if !epoch_dir.has(end)? || batch_starts_after(&bytes, stop) {
            return Err(epoch_dir.damage(offset(stop), "a frame is unsound, and batches follow"));
        }
        return Ok((end, bytes[last_batch].to_vec()));
    }
}

struct Scan {
    last_batch: std::ops::Range<usize>,
    /// The checksum that ends `last_batch`.
    chain: frame::Chain,
    /// Where the first unsound frame starts.
    stop: usize,
}

/// Follows sound frames through `bytes`, which start with the checksum `chain`.
fn scan(bytes: &[u8], chain: frame::Chain) -> Scan {
    let mut scan = Scan { last_batch: CHAIN_BYTES..CHAIN_BYTES, chain, stop: CHAIN_BYTES };
    while let Ok((header, chain)) = frame::verify(&bytes[scan.stop - CHAIN_BYTES..]) {
        scan.stop += header.frame_len();
        if header.ends_batch() {
            (scan.last_batch, scan.chain) = (scan.last_batch.end..scan.stop, chain);
        }
    }
    scan
}

fn batch_starts_after(bytes: &[u8], stop: usize) -> bool {
    memchr::memmem::find_iter(bytes, &MAGIC).filter(|&at| at > stop).any(|at| {
        frame::verify(&bytes[at - CHAIN_BYTES..]).is_ok_and(|(header, _)| header.starts_batch())
    })
}
