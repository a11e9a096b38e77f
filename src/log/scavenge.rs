//! Finds the sound frames of a damaged epoch folder, and the stretches between them.

use super::frame::{self, CHAIN_BYTES, Chain, Header, MAGIC};
use super::{EpochDir, FORMAT, LogEnd, StoredFrame, segment};
use crate::error::{Error, Result};
use crate::model::Offset;

pub(crate) enum Scavenged {
    Frame(StoredFrame),
    /// So many bytes from here on are missing or hold no sound frame. `None` if nothing says how many.
    Gap(Offset, Option<u64>),
}

impl EpochDir {
    /// Gives `visit` all that the epoch folder holds or should hold, in order.
    pub fn scavenge(&self, mut visit: impl FnMut(Scavenged) -> Result<()>) -> Result<()> {
        let head = self.head()?.map(|head| head.end);
        let last = self.last_segment()?.max(head.map_or(1, |end| end.offset.segment));
        let mut reached = segment::NOTHING;
        for number in 1..=last {
            let known_end = self.end_before(number + 1).ok();
            let known_end = known_end.or(head.filter(|end| end.offset.segment == number));
            let bytes = match self.segment(number) {
                Err(Error::Damaged(_)) => {
                    let len = known_end.map(|end| end.offset.byte.into());
                    visit(Scavenged::Gap(Offset { segment: number, byte: 0 }, len))?;
                    continue;
                }
                file => file?.read_from(0)?,
            };
            let mut scan = Scan { number, bytes, known_end };
            // The header follows from the segment before, so damage to it costs no frame.
            scan.mend(segment::HEADER_BYTES as usize, segment::header(self.epoch, reached).1.chain);
            reached = scan.run(&mut visit)?.unwrap_or(reached);
        }
        Ok(())
    }
}

struct Scan {
    number: u32,
    bytes: Vec<u8>,
    /// How far the segment is known to have reached.
    known_end: Option<LogEnd>,
}

impl Scan {
    /// Returns the end of the last sound frame.
    fn run(&mut self, visit: &mut impl FnMut(Scavenged) -> Result<()>) -> Result<Option<LogEnd>> {
        let (mut at, mut reached) = (segment::HEADER_BYTES as usize, None);
        while let Some(frame) = self.frame(at).or_else(|| self.mended(at)).or_else(|| self.next(at))
        {
            if frame.header.format > FORMAT {
                return Err(Error::NewerFormat { found: frame.header.format, supported: FORMAT });
            }
            if let Some(gap) = self.gap(at, frame.offset.byte as usize) {
                visit(gap)?;
            }
            (at, reached) = (frame.end().offset.byte as usize, Some(frame.end()));
            visit(Scavenged::Frame(frame))?;
        }
        // Zeros past the known end are padding.
        let written = self.bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
        let end = written.max(self.known_end.map_or(0, |end| end.offset.byte as usize));
        if let Some(gap) = self.gap(at, end) {
            visit(gap)?;
        }
        Ok(reached)
    }

    fn offset(&self, at: usize) -> Offset {
        Offset { segment: self.number, byte: at as u32 }
    }

    fn gap(&self, start: usize, end: usize) -> Option<Scavenged> {
        (start < end).then(|| Scavenged::Gap(self.offset(start), Some((end - start) as u64)))
    }

    fn frame(&self, at: usize) -> Option<StoredFrame> {
        let bytes = self.bytes.get(at - CHAIN_BYTES..)?;
        let (header, chain) = frame::verify(bytes).ok()?;
        let bytes = bytes[..CHAIN_BYTES + header.frame_len()].to_vec();
        Some(StoredFrame { offset: self.offset(at), header, chain, bytes })
    }

    fn next(&self, after: usize) -> Option<StoredFrame> {
        let starts = memchr::memmem::find_iter(self.bytes.get(after..)?, &MAGIC);
        starts.into_iter().find_map(|start| self.frame(after + start))
    }

    /// The frame at `at`, if only its checksum is damaged: the next frame confirms the recomputed one.
    fn mended(&mut self, at: usize) -> Option<StoredFrame> {
        let end = at + Header::parse(self.bytes.get(at..)?).ok()?.frame_len();
        let (previous, body) =
            self.bytes.get(at - CHAIN_BYTES..end - CHAIN_BYTES)?.split_first_chunk()?;
        self.mend(end, *blake3::keyed_hash(previous, body).as_bytes());
        self.frame(at)
    }

    /// Makes `chain` the checksum that ends at `end`, if what follows was chained to it.
    fn mend(&mut self, end: usize, chain: Chain) {
        let Some(place) = self.bytes.get_mut(end - CHAIN_BYTES..end) else { return };
        let mut found = chain;
        place.swap_with_slice(&mut found);
        let is_known = self.known_end == Some(LogEnd { offset: self.offset(end), chain });
        if !is_known && self.frame(end).is_none() {
            self.bytes[end - CHAIN_BYTES..end].copy_from_slice(&found);
        }
    }
}
