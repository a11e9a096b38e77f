//! Decides how a file relates to what the archive holds of its stream.

use std::io;

use foldhash::HashMap;

use super::fingerprint::Fingerprinter;
use super::input::{Input, read_more};
use super::job::{Failure, Job};
use super::probe::Probe;
use crate::error::Result;
use crate::log::FRAME_BYTES;
use crate::model::{GenerationId, Sighting, Span};
use crate::projection::catalog::schema::GenerationRow;
use crate::projection::catalog::{Evidence, FrameCache, files};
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
    sightings: HashMap<GenerationId, Vec<Sighting>>,
    next: GenerationId,
}

impl History {
    pub fn of(tables: &Tables, source: &str, stream: &str) -> Result<Self> {
        let (known, next) = files::generations_of_stream(tables, source, stream)?;
        let mut sightings = HashMap::default();
        for GenerationRow { generation, .. } in &known {
            sightings.insert(generation.id, files::sightings(tables, generation.id)?);
        }
        Ok(Self { known, sightings, next })
    }

    /// Oldest first.
    pub fn generations(&self) -> &[GenerationRow] {
        &self.known
    }

    pub fn sightings(&self, generation: GenerationId) -> &[Sighting] {
        self.sightings.get(&generation).map_or(&[], Vec::as_slice)
    }

    /// The generations that are of the job's own file, oldest first. A name alone does not make
    /// them so: they have to have lain in the same place, or to belong to the same session.
    fn of_same_file(&self, job: &dyn Job) -> io::Result<Vec<&GenerationRow>> {
        let lay_there = |row: &GenerationRow| match self.sightings(row.generation.id) {
            [] => row.progress.owner.is_none(),
            sightings => sightings.iter().any(|seen| seen.home_path == job.home_path()),
        };
        if self.known.iter().all(lay_there) {
            return Ok(self.known.iter().collect());
        }
        let owner = Probe::read(job, |so_far| so_far.owner.is_some())?.owner;
        let has_same_owner = |row: &GenerationRow| owner.is_some() && row.progress.owner == owner;
        Ok(self.known.iter().filter(|row| lay_there(row) || has_same_owner(row)).collect())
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
        job: &dyn Job,
        history: History,
        input: &dyn Input,
        grown_from: Option<(GenerationId, u64)>,
    ) -> Result<Relation, Failure> {
        if let Some(row) = history
            .known
            .iter()
            .find(|row| Some((row.generation.id, row.progress.captured.len)) == grown_from)
            && let Some(fingerprinter) = Fingerprinter::resume(row.progress.captured, input)?
        {
            return Ok(Relation::Extends(Box::new(row.clone()), fingerprinter));
        }

        let mut shared: Option<(GenerationId, u64)> = None;
        for row in history.of_same_file(job)?.into_iter().rev() {
            let (common, is_all_of_input) = self.common_prefix(row, input)?;
            if is_all_of_input {
                return Ok(Relation::Within(row.generation.id, common));
            }
            if common == row.progress.captured.len {
                let resumed = Fingerprinter::resume(row.progress.captured, input)?;
                let fingerprinter = resumed
                    .ok_or_else(|| io::Error::other("it changed while it was being read"))?;
                return Ok(Relation::Extends(Box::new(row.clone()), fingerprinter));
            }
            if common > shared.map_or(0, |(_, len)| len) {
                shared = Some((row.generation.id, common));
            }
        }
        Ok(Relation::Diverges { id: history.next, shared })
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
