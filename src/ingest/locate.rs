//! Decides how a file relates to what the archive holds of its stream.

use std::io;

use super::fingerprint::Fingerprinter;
use super::input::{Input, read_more};
use super::job::Failure;
use crate::error::Result;
use crate::log::FRAME_BYTES;
use crate::model::{GenerationId, Span};
use crate::projection::catalog::schema::{GENERATIONS, GenerationRow};
use crate::projection::catalog::{Evidence, FrameCache};
use crate::projection::{Archive, Tables};

pub(super) enum Relation {
    /// All of it is archived already, as the first so many bytes of a generation.
    Within(GenerationId, u64),
    /// It starts with the whole of a generation.
    Extends(Box<GenerationRow>, Fingerprinter),
    /// It is a new generation, which may share its first so many bytes with an earlier one.
    Diverges { id: GenerationId, shared: Option<(GenerationId, u64)> },
}

/// What the archive holds of one stream.
#[derive(Clone)]
pub(super) struct History {
    /// Oldest first.
    known: Vec<GenerationRow>,
    next: GenerationId,
}

impl History {
    pub fn of(tables: &Tables, source: &str, stream: &str) -> Result<Self> {
        let mut known = Vec::new();
        loop {
            let next = GenerationId::new(source, stream, known.len() as u32);
            match tables.get(GENERATIONS, &next)? {
                Some(row) => known.push(row),
                None => return Ok(Self { known, next }),
            }
        }
    }

    /// Oldest first.
    #[cfg(feature = "sqlite")]
    pub fn generations(&self) -> &[GenerationRow] {
        &self.known
    }
}

pub(super) struct Locator<'a> {
    archive: &'a Archive,
    cache: FrameCache,
}

impl<'a> Locator<'a> {
    pub fn new(archive: &'a Archive) -> Self {
        Self { archive, cache: FrameCache::default() }
    }

    /// `grown_from` is the generation that the same file ended with last time, if it has only grown
    /// since. Then two small windows are checked, and otherwise every byte.
    pub fn locate(
        &mut self,
        History { mut known, next: id }: History,
        input: &dyn Input,
        grown_from: Option<(GenerationId, u64)>,
    ) -> Result<Relation, Failure> {
        if let Some(row) = known
            .iter()
            .find(|row| Some((row.generation.id, row.progress.captured.len)) == grown_from)
            && let Some(fingerprinter) = Fingerprinter::resume(row.progress.captured, input)?
        {
            return Ok(Relation::Extends(Box::new(row.clone()), fingerprinter));
        }

        let mut shared: Option<(GenerationId, u64)> = None;
        while let Some(row) = known.pop() {
            let (common, is_all_of_input) = self.common_prefix(&row, input)?;
            if is_all_of_input {
                return Ok(Relation::Within(row.generation.id, common));
            }
            if common == row.progress.captured.len {
                let resumed = Fingerprinter::resume(row.progress.captured, input)?;
                let fingerprinter = resumed
                    .ok_or_else(|| io::Error::other("it changed while it was being read"))?;
                return Ok(Relation::Extends(Box::new(row), fingerprinter));
            }
            if common > shared.map_or(0, |(_, len)| len) {
                shared = Some((row.generation.id, common));
            }
        }
        Ok(Relation::Diverges { id, shared })
    }

    /// How many bytes `input` and a generation start with in common, and whether `input` has no more.
    fn common_prefix(
        &mut self,
        row: &GenerationRow,
        input: &dyn Input,
    ) -> Result<(u64, bool), Failure> {
        let mut reader = input.read_from(0)?;
        let (mut common, mut found) = (0, Vec::new());
        loop {
            found.clear();
            let has_more = read_more(&mut reader, FRAME_BYTES, &mut found)?;
            let span = Span {
                offset: common,
                len: (found.len() as u64).min(row.progress.captured.len - common),
            };
            let archived = self.archive.read_files(|tables, tip| {
                Evidence { tables, volume: &tip.volume, cache: &mut self.cache }
                    .read(row.generation.id, span)
            })?;
            if found != archived {
                let same = found
                    .iter()
                    .zip(&archived)
                    .take_while(|(found, archived)| found == archived)
                    .count();
                return Ok((common + same as u64, false));
            }
            common += span.len;
            if !has_more {
                return Ok((common, true));
            }
        }
    }
}
