//! Reads turns back from the log with their text, a frame at a time.

use std::borrow::Cow;
use std::cell::OnceCell;

use foldhash::HashMap;

use super::passage::Passage;
use crate::error::{Error, Result};
use crate::log::{StoredFrame, Volume};
use crate::model::{
    Block, Entry, Fact, Frame, GenerationId, ImportedTurn, Offset, Piece, Position, Role, Run,
    SessionId, Span, Time, TurnId,
};
use crate::projection::catalog::schema::{GENERATIONS, SESSIONS};
use crate::projection::catalog::{self, Evidence, FrameCache};
use crate::projection::{Archive, Tables, decode_frame};
use crate::sources::{Source, mend, source_named};

/// Of an output that the agent kept in a file of its own, no more is searched.
const MAX_OVERFLOW_BYTES: u64 = 256 << 20;

/// The event that holds one copy of a turn.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Place {
    pub frame: Offset,
    pub index: u32,
}

pub(super) struct ReadTurn {
    pub place: Place,
    pub session: SessionId,
    pub id: TurnId,
    pub role: Role,
    pub at: Time,
    pub passage: Passage,
    /// The stream with the rest of its output, which may not be in the archive yet.
    pub overflow: Option<String>,
}

pub(super) struct OpenFrame {
    pub frame: Frame,
    stored: StoredFrame,
    data: OnceCell<Vec<u8>>,
    /// The evidence in its data: whose it is, and where it starts.
    pieces: Vec<(GenerationId, Span, usize)>,
}

pub(super) struct Reader<'a> {
    archive: &'a Archive,
    volume: &'a Volume,
    cache: FrameCache,
    sources: HashMap<GenerationId, &'static dyn Source>,
}

impl<'a> Reader<'a> {
    pub fn new(archive: &'a Archive, volume: &'a Volume) -> Self {
        Self { archive, volume, cache: FrameCache::default(), sources: HashMap::default() }
    }

    pub fn open_at(&self, offset: Offset) -> Result<OpenFrame> {
        self.open(self.volume.frame(offset)?)
    }

    pub fn open(&self, stored: StoredFrame) -> Result<OpenFrame> {
        let frame = decode_frame(self.volume, &stored)?;
        let (mut pieces, mut next) = (Vec::new(), 0);
        for entry in &frame.entries {
            match *entry {
                Entry::Blob(_, len) => next += len as usize,
                Entry::Evidence(generation, span, Piece::Here) => {
                    pieces.push((generation, span, next));
                    next += span.len as usize;
                }
                _ => {}
            }
        }
        Ok(OpenFrame { frame, stored, data: OnceCell::new(), pieces })
    }

    /// The turn that the index says is at `index`.
    pub fn turn_at(&mut self, open: &OpenFrame, index: u32) -> Result<ReadTurn> {
        let turn = open.frame.event(index).map(|(run, fact)| self.turn(open, index, run, fact));
        turn.transpose()?
            .flatten()
            .ok_or_else(|| Error::Derived("the search index points at no turn".into()))
    }

    /// `None` if the event is no turn.
    pub fn turn(
        &mut self,
        open: &OpenFrame,
        index: u32,
        run: &Run,
        fact: &Fact,
    ) -> Result<Option<ReadTurn>> {
        let (id, role, at, blocks, overflow) = match (fact, run.import) {
            (Fact::Turn(turn), _) => (&turn.id, turn.role, turn.at, turn.blocks.clone(), None),
            (Fact::ImportedTurn(turn), Some(import)) => {
                let blocks = self.imported_blocks(open, import.generation, turn)?;
                let at = turn.at.map_or_else(|| self.start_of(&run.session), Ok)?;
                (&turn.id, turn.role, at, blocks, turn.overflow.clone())
            }
            _ => return Ok(None),
        };
        Ok(Some(ReadTurn {
            place: Place { frame: open.frame.offset, index },
            session: run.session.clone(),
            id: id.clone(),
            role,
            at,
            passage: Passage::new(role, blocks),
            overflow,
        }))
    }

    /// The stream that a generation is of.
    pub fn stream(&mut self, generation: GenerationId) -> Result<String> {
        self.look_up(|evidence| {
            Ok(catalog::generation(evidence.tables, generation)?.generation.stream)
        })
    }

    fn imported_blocks(
        &mut self,
        open: &OpenFrame,
        generation: GenerationId,
        turn: &ImportedTurn,
    ) -> Result<Vec<Block>> {
        let source = self.source(generation)?;
        let record = self.record(open, generation, turn.record)?;
        let mut blocks = source.content(&mend(&record), turn.part).blocks;
        if let Some(stream) = &turn.overflow {
            let outputs = self.look_up(|evidence| overflow(evidence, source.name(), stream))?;
            blocks.extend(outputs.into_iter().map(|text| Block::ToolResult {
                call: None,
                text,
                is_error: false,
            }));
        }
        Ok(blocks)
    }

    /// Nearly every record lies whole in the frame of its events, and is found without the catalog.
    fn record<'f>(
        &mut self,
        open: &'f OpenFrame,
        generation: GenerationId,
        record: Span,
    ) -> Result<Cow<'f, [u8]>> {
        let here = open.pieces.iter().find(|(id, span, _)| {
            span.offset <= record.offset && record.end() <= span.end() && *id == generation
        });
        let Some((_, span, start)) = here else {
            return self.look_up(|evidence| evidence.read(generation, record)).map(Cow::Owned);
        };
        let damage = |what: String| self.volume.damage(open.frame.offset, what);
        let data = match open.data.get() {
            Some(data) => data,
            None => {
                let data = open.stored.data().map_err(|error| damage(error.to_string()))?;
                open.data.get_or_init(|| data.into_owned())
            }
        };
        let start = start + (record.offset - span.offset) as usize;
        let bytes = data.get(start..start + record.len as usize);
        bytes.map(Cow::Borrowed).ok_or_else(|| damage("a frame lacks its data".into()))
    }

    fn source(&mut self, generation: GenerationId) -> Result<&'static dyn Source> {
        if let Some(&source) = self.sources.get(&generation) {
            return Ok(source);
        }
        let name = self.look_up(|evidence| {
            Ok(catalog::generation(evidence.tables, generation)?.generation.source)
        })?;
        let source = source_named(&name).ok_or(Error::UnknownSource(name))?;
        self.sources.insert(generation, source);
        Ok(source)
    }

    fn start_of(&self, session: &SessionId) -> Result<Time> {
        let row = self.archive.read(|tables: &Tables, _| tables.get(SESSIONS, session))?;
        Ok(row.and_then(|row| row.place).map(|place| place.listing.started).unwrap_or_default())
    }

    /// Holds the catalog only for the one look-up, so that appends go on beside a long read.
    fn look_up<T>(&mut self, mut query: impl FnMut(&mut Evidence) -> Result<T>) -> Result<T> {
        let Self { archive, volume, cache, .. } = self;
        archive.read_files(|tables, tip| {
            if tip.volume.epoch != volume.epoch {
                return Err(Error::StalePosition(Position {
                    epoch: volume.epoch,
                    frame: Offset::default(),
                    index: 0,
                }));
            }
            query(&mut Evidence { tables, volume, cache })
        })
    }
}

/// Each generation of `stream`, as text.
fn overflow(evidence: &mut Evidence, source: &str, stream: &str) -> Result<Vec<String>> {
    let mut outputs = Vec::new();
    while let Some(row) = evidence
        .tables
        .get(GENERATIONS, &GenerationId::new(source, stream, outputs.len() as u32))?
    {
        let whole = Span { offset: 0, len: row.progress.captured.len.min(MAX_OVERFLOW_BYTES) };
        outputs
            .push(String::from_utf8_lossy(&evidence.read(row.generation.id, whole)?).into_owned());
    }
    outputs.sort();
    Ok(outputs)
}
