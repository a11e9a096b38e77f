//! Reads archived bytes and events back from the log.

use std::sync::Arc;

use foldhash::HashSet;
use indexmap::IndexMap;

use super::schema::{DataPlace, EXTENTS, ExtentBytes};
use super::{files, rows_read};
use crate::error::{Error, Result};
use crate::log::{EpochDir, StoredFrame};
use crate::model::{Epoch, Frame, GenerationId, ImportedTurn, Offset, Span};
use crate::projection::{Tables, decode_frame, unpacking_error};
use crate::sources::{Content, repair_json, source_named};

const CACHED_FRAMES: usize = 4;

/// The frames last read. Neighbouring turns share a frame, and unpacking it is most of their cost.
#[derive(Default)]
pub(crate) struct FrameCache(IndexMap<(Epoch, Offset), CachedFrame>);

struct CachedFrame {
    stored: StoredFrame,
    entries: Option<Arc<Frame>>,
    data: Option<Vec<u8>>,
}

impl FrameCache {
    fn load(&mut self, epoch_dir: &EpochDir, offset: Offset) -> Result<&mut CachedFrame> {
        let key = (epoch_dir.epoch, offset);
        let frame = match self.0.shift_remove(&key) {
            Some(frame) => frame,
            None => CachedFrame { stored: epoch_dir.frame(offset)?, entries: None, data: None },
        };
        if self.0.len() == CACHED_FRAMES {
            self.0.shift_remove_index(0);
        }
        Ok(self.0.entry(key).or_insert(frame))
    }

    pub fn frame(&mut self, epoch_dir: &EpochDir, offset: Offset) -> Result<Arc<Frame>> {
        let cached = self.load(epoch_dir, offset)?;
        Ok(match &cached.entries {
            Some(frame) => frame.clone(),
            None => {
                cached.entries.insert(Arc::new(decode_frame(epoch_dir, &cached.stored)?)).clone()
            }
        })
    }

    pub fn data(&mut self, epoch_dir: &EpochDir, offset: Offset) -> Result<&[u8]> {
        let cached = self.load(epoch_dir, offset)?;
        let data = match cached.data.take() {
            Some(data) => data,
            None => cached
                .stored
                .data()
                .map_err(|error| unpacking_error(epoch_dir, offset, error))?
                .into_owned(),
        };
        Ok(cached.data.insert(data))
    }
}

/// The archive's bytes, as of one state of the catalog.
pub(crate) struct EvidenceReader<'a> {
    pub tables: &'a Tables,
    pub epoch_dir: &'a EpochDir,
    pub cache: &'a mut FrameCache,
}

impl EvidenceReader<'_> {
    /// The bytes that `span` of a generation holds.
    pub fn read(&mut self, generation: GenerationId, span: Span) -> Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(span.len.min(1 << 30) as usize);
        while (bytes.len() as u64) < span.len {
            let from = span.offset + bytes.len() as u64;
            bytes.extend(self.extent(generation, from, span.end())?);
        }
        Ok(bytes)
    }

    /// The content of an imported turn, as its agent's adapter reads it today.
    pub fn content(&mut self, generation: GenerationId, turn: &ImportedTurn) -> Result<Content> {
        let name = files::generation(self.tables, generation)?.generation.source;
        let source = source_named(&name).ok_or(Error::UnknownSource(name))?;
        Ok(source.content(&repair_json(&self.read(generation, turn.record)?), turn.part))
    }

    /// The bytes from `from` up to `end`, or to the end of the extent that `from` lies in.
    pub fn extent(&mut self, generation: GenerationId, from: u64, end: u64) -> Result<&[u8]> {
        let missing = || Error::Bug(format!("generation {generation} has no byte {from}"));
        let (place, len) = self.find(generation, from, end)?;
        let place = place.ok_or_else(missing)?;
        let data = self.cache.data(self.epoch_dir, place.frame)?;
        data.get(place.start as usize..(place.start + len) as usize).ok_or_else(missing)
    }

    /// Where the byte at `from` is, or `None` if damage took it; and for how many bytes, up to `end`,
    /// the same holds.
    pub fn find(
        &self,
        mut generation: GenerationId,
        mut from: u64,
        end: u64,
    ) -> Result<(Option<DataPlace>, u64)> {
        let mut len = end - from;
        loop {
            let (bytes, in_extent) = extent_from(self.tables, generation, from)?;
            len = len.min(in_extent);
            match bytes {
                None => return Ok((None, len)),
                Some(ExtentBytes::At(place)) => return Ok((Some(place), len)),
                Some(ExtentBytes::Copied(earlier, offset)) => {
                    (generation, from) = (earlier, offset)
                }
            }
        }
    }
}

/// Where a generation's bytes are from `from` on, and for how many bytes that holds.
fn extent_from(
    tables: &Tables,
    generation: GenerationId,
    from: u64,
) -> Result<(Option<ExtentBytes>, u64)> {
    rows_read::note();
    let next = tables.scan_from(EXTENTS, &(generation, from + 1)).next().transpose()?;
    let Some(((_, end), extent)) = next.filter(|((id, _), _)| *id == generation) else {
        return Ok((None, u64::MAX));
    };
    let Some(into) = from.checked_sub(extent.start) else { return Ok((None, extent.start - from)) };
    let bytes = match extent.bytes {
        ExtentBytes::At(place) => ExtentBytes::At(DataPlace { start: place.start + into, ..place }),
        ExtentBytes::Copied(earlier, offset) => ExtentBytes::Copied(earlier, offset + into),
    };
    Ok((Some(bytes), end - from))
}

/// The ranges that make up `span` of a generation, in order. What one of the `skipped` generations
/// only copies is given as the range that it is a copy of.
pub(crate) fn origins(
    tables: &Tables,
    generation: GenerationId,
    span: Span,
    skipped: &HashSet<GenerationId>,
) -> Result<Vec<(GenerationId, Span)>> {
    let (mut ranges, mut done) = (Vec::<(GenerationId, Span)>::new(), 0);
    while done < span.len {
        let mut origin = generation;
        let mut range = Span { offset: span.offset + done, len: span.len - done };
        while skipped.contains(&origin) {
            let (bytes, in_extent) = extent_from(tables, origin, range.offset)?;
            range.len = range.len.min(in_extent);
            let Some(ExtentBytes::Copied(earlier, offset)) = bytes else { break };
            (origin, range.offset) = (earlier, offset);
        }
        done += range.len;
        match ranges.last_mut() {
            Some((id, last)) if *id == origin && last.end() == range.offset => {
                last.len += range.len
            }
            _ => ranges.push((origin, range)),
        }
    }
    Ok(ranges)
}
