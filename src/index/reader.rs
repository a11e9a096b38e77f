//! Reads turns back from the log with their text, a frame at a time.

use std::borrow::Cow;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;
use zstd::zstd_safe::DCtx;

use super::passage::Passage;
use crate::error::{Error, Result};
use crate::log::{EpochDir, StoredFrame};
use crate::model::{
    Block, Entry, EventGroup, Fact, Frame, Generation, GenerationId, ImportedTurn, Offset, Piece,
    Position, Role, SessionId, Span, Time, TurnId,
};
use crate::projection::catalog::{self, EvidenceReader, FrameCache};
use crate::projection::{Archive, TablesSnapshot, decode_frame, unpacking_error};
use crate::sources::{repair_json, source_named};

/// Of an output that the agent kept in a file of its own, no more is searched.
const MAX_OVERFLOW_BYTES: u64 = 256 << 20;

/// The event that holds one copy of a turn.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct EventAddress {
    pub frame: Offset,
    pub index: u32,
}

pub(super) struct ReadTurn {
    pub place: EventAddress,
    pub session: SessionId,
    pub id: TurnId,
    pub role: Role,
    pub at: Time,
    pub passage: Passage,
    /// The rest of its output, which the agent kept apart and which may not be in the archive yet.
    pub overflow: Option<Overflow>,
}

pub(super) struct Overflow {
    pub stream: String,
    /// The generation with the preview, whose agent the stream is of.
    beside: GenerationId,
}

/// What the frames so far have said. It spares most look-ups in the catalog.
#[derive(Default)]
pub(super) struct FactsSoFar {
    generations: Mutex<HashMap<GenerationId, Arc<Generation>>>,
    sessions: Mutex<HashSet<SessionId>>,
}

impl FactsSoFar {
    pub fn learn(&self, frame: &Frame) {
        for entry in &frame.entries {
            match entry {
                Entry::Generation(generation) => {
                    self.generations.lock().insert(generation.id, Arc::new(generation.clone()));
                }
                Entry::Events(group)
                    if group.facts.iter().any(|fact| matches!(fact, Fact::SessionStarted(_))) =>
                {
                    self.sessions.lock().insert(group.session.clone());
                }
                _ => {}
            }
        }
    }
}

/// An event that is to be read.
struct Wanted<'a> {
    place: EventAddress,
    group: &'a EventGroup,
    fact: &'a Fact,
    /// Nearly every record lies whole in the data of its event's frame, and needs no catalog.
    record: Option<Range<usize>>,
}

/// A frame's data, unpacked only as far as it is read.
struct Data<'a> {
    stream: Box<dyn Read + 'a>,
    held: Range<usize>,
    bytes: Vec<u8>,
}

impl Data<'_> {
    /// `None` without a range, or if the stream has passed it.
    fn get(&mut self, range: Option<Range<usize>>) -> io::Result<Option<&[u8]>> {
        let Some(range) = range else { return Ok(None) };
        if let Some(gap) = range.start.checked_sub(self.held.end) {
            io::copy(&mut self.stream.by_ref().take(gap as u64), &mut io::sink())?;
            self.bytes.resize(range.len(), 0);
            self.stream.read_exact(&mut self.bytes)?;
            self.held = range.clone();
        }
        Ok((self.held == range).then_some(&self.bytes))
    }
}

/// Which state of the catalog a reader looks things up in.
#[derive(Clone, Copy)]
pub(super) enum CatalogAt<'a> {
    /// For indexing, which may follow a log that is growing.
    Latest(&'a Archive),
    Fixed(&'a TablesSnapshot),
}

pub(super) struct TurnReader<'a> {
    catalog: CatalogAt<'a>,
    epoch_dir: &'a EpochDir,
    cache: FrameCache,
    known: &'a FactsSoFar,
    /// Kept between frames, because fresh memory costs as much as unpacking does.
    unpacker: Option<DCtx<'static>>,
}

impl<'a> TurnReader<'a> {
    pub fn new(catalog: CatalogAt<'a>, epoch_dir: &'a EpochDir, known: &'a FactsSoFar) -> Self {
        Self { catalog, epoch_dir, cache: FrameCache::default(), known, unpacker: None }
    }

    /// The turns at `places`, which are sorted and all of one frame.
    pub fn read_at(&mut self, places: &[EventAddress]) -> Result<Vec<ReadTurn>> {
        let mut turns = Vec::new();
        if let Some(first) = places.first() {
            let stored = self.epoch_dir.frame(first.frame)?;
            let frame = decode_frame(self.epoch_dir, &stored)?;
            self.known.learn(&frame);
            self.read(
                &stored,
                &frame,
                |place| places.binary_search(&place).is_ok(),
                |turn| turns.push(turn),
            )?;
        }
        Ok(turns)
    }

    /// Gives `each` those turns of a frame that are wanted, in order and without their overflow.
    pub fn read(
        &mut self,
        stored: &StoredFrame,
        frame: &Frame,
        is_wanted: impl Fn(EventAddress) -> bool,
        mut each: impl FnMut(ReadTurn),
    ) -> Result<()> {
        let epoch_dir = self.epoch_dir;
        let failed = |error| unpacking_error(epoch_dir, stored.offset, error);
        let unpacker = self.unpacker.take().or_else(DCtx::try_create);
        let mut unpacker = unpacker.ok_or_else(|| failed(io::ErrorKind::OutOfMemory.into()))?;
        let mut data =
            Data { stream: stored.data_stream(&mut unpacker), held: 0..0, bytes: Vec::new() };
        for Wanted { place, group, fact, record } in wanted_turns(frame, is_wanted) {
            let (id, role, at, blocks, overflow) = match (fact, group.import) {
                (Fact::Turn(turn), _) => (&turn.id, turn.role, turn.at, turn.blocks.clone(), None),
                (Fact::ImportedTurn(turn), Some(import)) => {
                    let record = data.get(record).map_err(failed)?;
                    let blocks = self.imported_blocks(import.generation, turn, record)?;
                    let at = turn.at.map_or_else(|| self.start_of(&group.session), Ok)?;
                    let overflow = turn
                        .overflow
                        .clone()
                        .map(|stream| Overflow { stream, beside: import.generation });
                    (&turn.id, turn.role, at, blocks, overflow)
                }
                _ => continue,
            };
            let (session, passage) = (group.session.clone(), Passage::new(role, blocks));
            each(ReadTurn { place, session, id: id.clone(), role, at, passage, overflow });
        }
        drop(data);
        self.unpacker = Some(unpacker);
        Ok(())
    }

    /// Adds as much of a turn's overflow as the archive has.
    pub fn complete(&mut self, mut turn: ReadTurn) -> Result<ReadTurn> {
        if let Some(Overflow { stream, beside }) = &turn.overflow {
            let source = &self.generation(*beside)?.source;
            let outputs = self.look_up(|evidence| overflow(evidence, source, stream))?;
            for output in outputs {
                turn.passage.add_output(output);
            }
        }
        Ok(turn)
    }

    /// The ids that have turns in `frame` and are not sessions: their files hold no conversation yet.
    pub fn unstarted(&mut self, frame: &Frame) -> Result<HashSet<SessionId>> {
        let mut unstarted = HashSet::default();
        for (_, EventGroup { session, facts, .. }) in frame.event_groups() {
            let has_turns = facts.iter().any(|fact| matches!(fact, Fact::ImportedTurn(_)));
            if !has_turns || self.known.sessions.lock().contains(session) {
                continue;
            }
            let row = self.look_up(|evidence| catalog::session_row(evidence.tables, session))?;
            if row.is_some_and(|row| row.exists) {
                self.known.sessions.lock().insert(session.clone());
            } else {
                unstarted.insert(session.clone());
            }
        }
        Ok(unstarted)
    }

    pub fn generation(&mut self, id: GenerationId) -> Result<Arc<Generation>> {
        if let Some(known) = self.known.generations.lock().get(&id) {
            return Ok(known.clone());
        }
        let row = self.look_up(|evidence| catalog::generation(evidence.tables, id))?;
        Ok(self.known.generations.lock().entry(id).or_insert(Arc::new(row.generation)).clone())
    }

    fn imported_blocks(
        &mut self,
        generation: GenerationId,
        turn: &ImportedTurn,
        record: Option<&[u8]>,
    ) -> Result<Vec<Block>> {
        let name = &self.generation(generation)?.source;
        let source = source_named(name).ok_or_else(|| Error::UnknownSource(name.clone()))?;
        let record: Cow<_> = match record {
            Some(record) => record.into(),
            None => self.look_up(|evidence| evidence.read(generation, turn.record))?.into(),
        };
        Ok(source.content(&repair_json(&record), turn.part).blocks)
    }

    fn start_of(&self, session: &SessionId) -> Result<Time> {
        let row = match self.catalog {
            CatalogAt::Latest(archive) => {
                archive.read(|tables, _| catalog::session_row(tables, session))?
            }
            CatalogAt::Fixed(snapshot) => catalog::session_row(snapshot.tables(), session)?,
        };
        Ok(row.and_then(|row| row.place).map(|place| place.listing.started).unwrap_or_default())
    }

    fn look_up<T>(&mut self, mut query: impl FnMut(&mut EvidenceReader) -> Result<T>) -> Result<T> {
        let Self { catalog, epoch_dir, cache, .. } = self;
        let archive = match *catalog {
            CatalogAt::Latest(archive) => archive,
            CatalogAt::Fixed(snapshot) => {
                return query(&mut EvidenceReader { tables: snapshot.tables(), epoch_dir, cache });
            }
        };
        archive.read_files(|tables, log_snapshot| {
            if log_snapshot.epoch_dir.epoch != epoch_dir.epoch {
                return Err(Error::StalePosition(Position {
                    epoch: epoch_dir.epoch,
                    frame: Offset::default(),
                    index: 0,
                }));
            }
            query(&mut EvidenceReader { tables, epoch_dir, cache })
        })
    }
}

fn wanted_turns(frame: &Frame, is_wanted: impl Fn(EventAddress) -> bool) -> Vec<Wanted<'_>> {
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
    let in_data = |group: &EventGroup, record: Span| {
        let mut pieces = pieces.get(&group.import?.generation)?.iter();
        let (span, start) =
            pieces.find(|(span, _)| span.offset <= record.offset && record.end() <= span.end())?;
        let start = start + (record.offset - span.offset) as usize;
        Some(start..start + record.len as usize)
    };
    let mut wanted = Vec::new();
    for (first, group) in frame.event_groups() {
        for (fact, index) in group.facts.iter().zip(first.index..) {
            let place = EventAddress { frame: frame.offset, index };
            let record = match fact {
                Fact::Turn(_) if is_wanted(place) => None,
                Fact::ImportedTurn(turn) if is_wanted(place) => in_data(group, turn.record),
                _ => continue,
            };
            wanted.push(Wanted { place, group, fact, record });
        }
    }
    wanted
}

/// Each generation of `stream`, as text.
fn overflow(evidence: &mut EvidenceReader, source: &str, stream: &str) -> Result<Vec<String>> {
    let mut outputs = Vec::new();
    for row in catalog::files::generations_of_stream(evidence.tables, source, stream)?.0 {
        let whole = Span { offset: 0, len: row.progress.captured.len.min(MAX_OVERFLOW_BYTES) };
        let text = String::from_utf8(evidence.read(row.generation.id, whole)?);
        outputs.push(
            text.unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()),
        );
    }
    outputs.sort();
    Ok(outputs)
}
