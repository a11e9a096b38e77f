//! Reads archived bytes and events back from the log.

use std::sync::Arc;

use indexmap::IndexMap;

use super::files;
use super::schema::{DataPlace, EXTENTS, ExtentBytes};
use crate::error::{Error, Result};
use crate::log::{StoredFrame, Volume};
use crate::model::{Epoch, Frame, GenerationId, ImportedTurn, Offset, Span};
use crate::projection::{Tables, decode_frame, unpacking_error};
use crate::sources::{Content, mend, source_named};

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
    fn load(&mut self, volume: &Volume, offset: Offset) -> Result<&mut CachedFrame> {
        let key = (volume.epoch, offset);
        let frame = match self.0.shift_remove(&key) {
            Some(frame) => frame,
            None => CachedFrame { stored: volume.frame(offset)?, entries: None, data: None },
        };
        if self.0.len() == CACHED_FRAMES {
            self.0.shift_remove_index(0);
        }
        Ok(self.0.entry(key).or_insert(frame))
    }

    pub fn frame(&mut self, volume: &Volume, offset: Offset) -> Result<Arc<Frame>> {
        let cached = self.load(volume, offset)?;
        Ok(match &cached.entries {
            Some(frame) => frame.clone(),
            None => cached.entries.insert(Arc::new(decode_frame(volume, &cached.stored)?)).clone(),
        })
    }

    fn data(&mut self, volume: &Volume, offset: Offset) -> Result<&[u8]> {
        let cached = self.load(volume, offset)?;
        let data = match cached.data.take() {
            Some(data) => data,
            None => cached
                .stored
                .data()
                .map_err(|error| unpacking_error(volume, offset, error))?
                .into_owned(),
        };
        Ok(cached.data.insert(data))
    }
}

/// The archive's bytes, as of one state of the catalog.
pub(crate) struct Evidence<'a> {
    pub tables: &'a Tables,
    pub volume: &'a Volume,
    pub cache: &'a mut FrameCache,
}

impl Evidence<'_> {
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
        Ok(source.content(&mend(&self.read(generation, turn.record)?), turn.part))
    }

    /// The bytes from `from` up to `end`, or to the end of the extent that `from` lies in.
    pub fn extent(&mut self, generation: GenerationId, from: u64, end: u64) -> Result<&[u8]> {
        let missing = || Error::Bug(format!("generation {generation} has no byte {from}"));
        let (place, len) = self.find(generation, from, end)?;
        let place = place.ok_or_else(missing)?;
        let data = self.cache.data(self.volume, place.frame)?;
        data.get(place.start as usize..(place.start + len) as usize).ok_or_else(missing)
    }

    /// Where the byte at `from` is, unless damage took it, and how many up to `end` share its lot.
    pub fn find(
        &self,
        mut generation: GenerationId,
        from: u64,
        mut end: u64,
    ) -> Result<(Option<DataPlace>, u64)> {
        loop {
            let next =
                self.tables.scan_from(EXTENTS, &(generation, from + 1)).next().transpose()?;
            let Some(((_, extent_end), extent)) = next.filter(|((id, _), _)| *id == generation)
            else {
                return Ok((None, end - from));
            };
            if extent.start > from {
                return Ok((None, end.min(extent.start) - from));
            }
            end = end.min(extent_end);
            match extent.bytes {
                ExtentBytes::Shared(earlier) => generation = earlier,
                ExtentBytes::At(place) => {
                    let start = place.start + from - extent.start;
                    return Ok((Some(DataPlace { start, ..place }), end - from));
                }
            }
        }
    }
}
