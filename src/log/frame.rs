//! One frame: a header, two sections, and a checksum chained to the frame before.
//!
//! The sections are compressed apart. Folds read only `entries`, and never pay to unpack `data`.

use std::borrow::Cow;
use std::io;

use super::FORMAT;
use crate::model::Offset;

/// A frame is closed once it holds about this much, so that reading one turn stays cheap.
pub(crate) const FRAME_BYTES: usize = 1 << 20;

/// No section is larger, packed or not. It bounds what a damaged length can make a reader allocate.
pub(super) const MAX_SECTION_BYTES: usize = 256 << 20;

pub(super) const MAGIC: [u8; 2] = [0xF7, b'k'];
pub(super) const HEADER_BYTES: usize = 12;
pub(super) const CHAIN_BYTES: usize = 32;

/// Below this, compression saves less than it costs.
const MIN_PACKED_BYTES: usize = 512;

const FIRST_OF_BATCH: u8 = 1;
const LAST_OF_BATCH: u8 = 2;
const ENTRIES_PACKED: u8 = 4;
const DATA_PACKED: u8 = 8;

pub(crate) type Chain = [u8; CHAIN_BYTES];

/// How hard to compress, as a level of zstd.
#[derive(Clone, Copy)]
pub(crate) enum Compression {
    /// For appends, where a caller is waiting. A vacuum compresses them again.
    Fast = -1,
    /// For syncs, which write most of the log.
    Normal = 3,
    /// For rewrites, whose frames are likely to stay.
    Best = 7,
}

/// Compresses frames. It is kept between frames because its tables are costly to set up.
pub(crate) struct Compressor(zstd::bulk::Compressor<'static>);

/// A frame that lacks only its place in the chain, so that any thread can prepare it.
pub(crate) struct CompressedFrame {
    flags: u8,
    entries: Vec<u8>,
    data: Vec<u8>,
}

impl Compressor {
    pub fn new(compression: Compression) -> io::Result<Self> {
        zstd::bulk::Compressor::new(compression as i32).map(Self)
    }

    pub fn compress(&mut self, entries: &[u8], data: &[u8]) -> io::Result<CompressedFrame> {
        let mut flags = 0;
        let mut pack = |section: &[u8], flag| match section.len() {
            ..MIN_PACKED_BYTES => Ok(section.to_vec()),
            MAX_SECTION_BYTES.. => Err(io::Error::other("a frame is over its size limit")),
            _ => {
                flags |= flag;
                let mut packed = self.0.compress(section)?;
                packed.shrink_to_fit();
                Ok(packed)
            }
        };
        let (entries, data) = (pack(entries, ENTRIES_PACKED)?, pack(data, DATA_PACKED)?);
        Ok(CompressedFrame { flags, entries, data })
    }
}

impl CompressedFrame {
    /// Its size in a segment.
    pub fn len(&self) -> usize {
        HEADER_BYTES + self.entries.len() + self.data.len() + CHAIN_BYTES
    }

    /// Writes the frame after one whose checksum is `previous`, and returns its own.
    pub(super) fn write(
        &self,
        previous: &Chain,
        first: bool,
        last: bool,
        out: &mut Vec<u8>,
    ) -> Chain {
        let start = out.len();
        let edges = u8::from(first) * FIRST_OF_BATCH + u8::from(last) * LAST_OF_BATCH;
        out.extend(MAGIC);
        out.extend([FORMAT, self.flags | edges]);
        out.extend((self.entries.len() as u32).to_le_bytes());
        out.extend((self.data.len() as u32).to_le_bytes());
        out.extend(&self.entries);
        out.extend(&self.data);
        let chain = *blake3::keyed_hash(previous, &out[start..]).as_bytes();
        out.extend(chain);
        chain
    }
}

#[derive(Clone, Copy)]
pub(super) struct Header {
    pub format: u8,
    flags: u8,
    entries_len: usize,
    data_len: usize,
}

impl Header {
    pub fn parse(bytes: &[u8]) -> Result<Self, &'static str> {
        let Some(&[m0, m1, format, flags, e0, e1, e2, e3, d0, d1, d2, d3]) = bytes.first_chunk()
        else {
            return Err("the segment ends where a frame should start");
        };
        let entries_len = u32::from_le_bytes([e0, e1, e2, e3]) as usize;
        let data_len = u32::from_le_bytes([d0, d1, d2, d3]) as usize;
        if [m0, m1] != MAGIC || entries_len.max(data_len) > MAX_SECTION_BYTES {
            return Err("there is no frame header");
        }
        Ok(Self { format, flags, entries_len, data_len })
    }

    pub fn frame_len(self) -> usize {
        HEADER_BYTES + self.entries_len + self.data_len + CHAIN_BYTES
    }

    pub fn starts_batch(self) -> bool {
        self.flags & FIRST_OF_BATCH != 0
    }

    pub fn ends_batch(self) -> bool {
        self.flags & LAST_OF_BATCH != 0
    }
}

/// Checks the frame in `bytes`, which start with the checksum before it and may go on after it.
pub(super) fn verify(bytes: &[u8]) -> Result<(Header, Chain), &'static str> {
    const CUT_SHORT: &str = "the segment ends inside a frame";
    let (previous, rest) = bytes.split_first_chunk().ok_or(CUT_SHORT)?;
    let header = Header::parse(rest)?;
    let frame = rest.get(..header.frame_len()).ok_or(CUT_SHORT)?;
    let (body, chain) = frame.split_last_chunk().ok_or(CUT_SHORT)?;
    if blake3::keyed_hash(previous, body).as_bytes() != chain {
        return Err("a frame fails its checksum");
    }
    Ok((header, *chain))
}

/// A frame read back from a segment, its checksum verified.
pub(crate) struct StoredFrame {
    pub offset: Offset,
    pub(super) header: Header,
    pub(super) chain: Chain,
    /// As [`verify`] takes them.
    pub(super) bytes: Vec<u8>,
}

impl StoredFrame {
    pub fn end(&self) -> super::LogEnd {
        let byte = self.offset.byte + self.header.frame_len() as u32;
        super::LogEnd { offset: Offset { byte, ..self.offset }, chain: self.chain }
    }

    pub fn ends_batch(&self) -> bool {
        self.header.ends_batch()
    }

    /// The same frame, to be appended to another log without being packed again.
    pub fn unchained(&self) -> CompressedFrame {
        let Header { flags, entries_len, data_len, .. } = self.header;
        let (entries, rest) = self.bytes[CHAIN_BYTES + HEADER_BYTES..].split_at(entries_len);
        let flags = flags & (ENTRIES_PACKED | DATA_PACKED);
        CompressedFrame { flags, entries: entries.to_vec(), data: rest[..data_len].to_vec() }
    }

    pub fn entries(&self) -> io::Result<Cow<'_, [u8]>> {
        self.section(0, self.header.entries_len, ENTRIES_PACKED)
    }

    pub fn data(&self) -> io::Result<Cow<'_, [u8]>> {
        self.section(self.header.entries_len, self.header.data_len, DATA_PACKED)
    }

    /// Its data as a stream, for a reader that needs only a part. What lies after that stays packed.
    #[cfg(feature = "search")]
    pub fn data_stream<'a>(
        &'a self,
        context: &'a mut zstd::zstd_safe::DCtx<'static>,
    ) -> Box<dyn io::Read + 'a> {
        let start = CHAIN_BYTES + HEADER_BYTES + self.header.entries_len;
        let section = &self.bytes[start..][..self.header.data_len];
        match self.header.flags & DATA_PACKED {
            0 => Box::new(section),
            _ => Box::new(zstd::stream::read::Decoder::with_context(section, context)),
        }
    }

    fn section(&self, start: usize, len: usize, packed: u8) -> io::Result<Cow<'_, [u8]>> {
        let section = &self.bytes[CHAIN_BYTES + HEADER_BYTES + start..][..len];
        if self.header.flags & packed == 0 {
            return Ok(section.into());
        }
        match zstd::zstd_safe::get_frame_content_size(section) {
            Ok(Some(size)) if size <= MAX_SECTION_BYTES as u64 => {
                zstd::bulk::decompress(section, size as usize).map(Cow::Owned)
            }
            _ => Err(io::Error::other("a section does not state its size")),
        }
    }
}
