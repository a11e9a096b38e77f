//! Reads turns back from the log with their text, a frame at a time.

use std::borrow::Cow;
use std::io::{self, Read};
use std::ops::Range;

use foldhash::HashMap;
use zstd::zstd_safe::DCtx;

use super::passage::Passage;
use crate::error::{Error, Result};
use crate::log::{FRAME_BYTES, StoredFrame, Volume};
use crate::model::{
    Block, Entry, Fact, Frame, GenerationId, ImportedTurn, Offset, Piece, Position, Role, Run,
    SessionId, Span, Time, TurnId,
};
use crate::projection::catalog::schema::{GENERATIONS, SESSIONS};
use crate::projection::catalog::{self, Evidence, FrameCache};
use crate::projection::{Archive, decode_frame};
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

/// An event that is to be read.
struct Wanted<'a> {
    place: Place,
    run: &'a Run,
    fact: &'a Fact,
    /// Nearly every record lies whole in the data of its event's frame, and needs no catalog.
    record: Option<Range<usize>>,
}

pub(super) struct Reader<'a> {
    archive: &'a Archive,
    volume: &'a Volume,
    cache: FrameCache,
    sources: HashMap<GenerationId, &'static dyn Source>,
    /// Kept between frames, because fresh memory costs as much as unpacking does.
    unpacker: DCtx<'static>,
}

impl<'a> Reader<'a> {
    pub fn new(archive: &'a Archive, volume: &'a Volume) -> Self {
        let (cache, sources, unpacker) = Default::default();
        Self { archive, volume, cache, sources, unpacker }
    }

    /// Gives `each` the turns at `places`, which are sorted and all of one frame.
    pub fn read_at(&mut self, places: &[Place], mut each: impl FnMut(ReadTurn)) -> Result<()> {
        let Some(first) = places.first() else { return Ok(()) };
        let stored = self.volume.frame(first.frame)?;
        self.read(&stored, |place| places.binary_search(&place).is_ok(), &mut each).map(drop)
    }

    /// Gives `each` those turns of a frame that are wanted, in order. Returns the frame's entries.
    pub fn read(
        &mut self,
        stored: &StoredFrame,
        is_wanted: impl Fn(Place) -> bool,
        mut each: impl FnMut(ReadTurn),
    ) -> Result<Frame> {
        let frame = decode_frame(self.volume, stored)?;
        let wanted = wanted_turns(&frame, is_wanted);
        let records = wanted.iter().filter_map(|turn| turn.record.clone());
        let needed = records
            .reduce(|all, one| all.start.min(one.start)..all.end.max(one.end))
            .unwrap_or_default();
        let (start, data) = self
            .unpack(stored, needed)
            .map_err(|error| self.volume.damage(stored.offset, error))?;
        for Wanted { place, run, fact, record } in wanted {
            let (id, role, at, blocks, overflow) = match (fact, run.import) {
                (Fact::Turn(turn), _) => (&turn.id, turn.role, turn.at, turn.blocks.clone(), None),
                (Fact::ImportedTurn(turn), Some(import)) => {
                    let record = record.map(|at| &data[at.start - start..at.end - start]);
                    let blocks = self.imported_blocks(import.generation, turn, record)?;
                    let at = turn.at.map_or_else(|| self.start_of(&run.session), Ok)?;
                    (&turn.id, turn.role, at, blocks, turn.overflow.clone())
                }
                _ => continue,
            };
            let (session, passage) = (run.session.clone(), Passage::new(role, blocks));
            each(ReadTurn { place, session, id: id.clone(), role, at, passage, overflow });
        }
        Ok(frame)
    }

    /// The stream that a generation is of.
    pub fn stream(&mut self, generation: GenerationId) -> Result<String> {
        self.look_up(|evidence| {
            Ok(catalog::generation(evidence.tables, generation)?.generation.stream)
        })
    }

    /// Data that covers `range`, and where it starts.
    ///
    /// Streaming ends early but copies what it unpacks, so it pays only for a part of a frame.
    fn unpack(
        &mut self,
        stored: &StoredFrame,
        range: Range<usize>,
    ) -> io::Result<(usize, Vec<u8>)> {
        if range.len() > FRAME_BYTES / 2 {
            let whole = stored.data()?.into_owned();
            return if whole.len() < range.end {
                Err(io::ErrorKind::UnexpectedEof.into())
            } else {
                Ok((0, whole))
            };
        }
        let mut stream = stored.data_stream(&mut self.unpacker);
        io::copy(&mut stream.by_ref().take(range.start as u64), &mut io::sink())?;
        let mut bytes = vec![0; range.len()];
        stream.read_exact(&mut bytes)?;
        Ok((range.start, bytes))
    }

    fn imported_blocks(
        &mut self,
        generation: GenerationId,
        turn: &ImportedTurn,
        record: Option<&[u8]>,
    ) -> Result<Vec<Block>> {
        let source = self.source(generation)?;
        let record: Cow<_> = match record {
            Some(record) => record.into(),
            None => self.look_up(|evidence| evidence.read(generation, turn.record))?.into(),
        };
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
        let row = self.archive.read(|tables, _| tables.get(SESSIONS, session))?;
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

fn wanted_turns(frame: &Frame, is_wanted: impl Fn(Place) -> bool) -> Vec<Wanted<'_>> {
    let (mut pieces, mut next) = (HashMap::<_, Vec<_>>::default(), 0);
    for entry in &frame.entries {
        match *entry {
            Entry::Blob(_, len) => next += len as usize,
            Entry::Evidence(generation, span, Piece::Here) => {
                pieces.entry(generation).or_default().push((span, next));
                next += span.len as usize;
            }
            _ => {}
        }
    }
    let in_data = |run: &Run, record: Span| {
        let mut pieces = pieces.get(&run.import?.generation)?.iter();
        let (span, start) =
            pieces.find(|(span, _)| span.offset <= record.offset && record.end() <= span.end())?;
        let start = start + (record.offset - span.offset) as usize;
        Some(start..start + record.len as usize)
    };
    let mut wanted = Vec::new();
    for (first, run) in frame.runs() {
        for (fact, index) in run.facts.iter().zip(first.index..) {
            let place = Place { frame: frame.offset, index };
            let record = match fact {
                Fact::Turn(_) if is_wanted(place) => None,
                Fact::ImportedTurn(turn) if is_wanted(place) => in_data(run, turn.record),
                _ => continue,
            };
            wanted.push(Wanted { place, run, fact, record });
        }
    }
    wanted
}

/// Each generation of `stream`, as text.
fn overflow(evidence: &mut Evidence, source: &str, stream: &str) -> Result<Vec<String>> {
    let mut outputs = Vec::new();
    while let Some(row) = evidence
        .tables
        .get(GENERATIONS, &GenerationId::new(source, stream, outputs.len() as u32))?
    {
        let whole = Span { offset: 0, len: row.progress.captured.len.min(MAX_OVERFLOW_BYTES) };
        let text = String::from_utf8(evidence.read(row.generation.id, whole)?);
        outputs.push(
            text.unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()),
        );
    }
    outputs.sort();
    Ok(outputs)
}
