//! Leaves out the events of a rewritten file that earlier generations have given already.
//!
//! The catalog has to answer as if all were stated, or answers would depend on which version of a
//! file a store met first. So a repeated turn is still stated where the catalog needs it:
//!
//! - Turns of one *moment* (the same latest time so far) are ordered by offset, which a rewrite
//!   changes. If one turn of a moment is stated, so are those that lead it.
//! - Of copies of equal revision, the longest generation's is shown. If a turn differs from its copy
//!   in the longest that has it, both are stated. That generation is one of the stream's
//!   [peaks](crate::projection::catalog::files::peaks), so those are what a file is compared with.
//! - Of such copies within one generation, the first is shown. If a later one is stated, so is that.
//! - Each session's last moment is stated, which ties the session to the generation and gives the
//!   time that appended lines go on from.

use std::mem::take;

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use serde::Serialize;

use super::failure::Failure;
use super::records::Records;
use super::stored::StoredGeneration;
use crate::model::{
    CaptureProgress, Event, Fact, GenerationId, ImportedTurn, SessionId, Span, codec,
};
use crate::sources::{ReadMode, Source};

/// How many turns *lead* a moment. The rest of it, as in a file without times, are left out only if
/// they have not moved towards the start, which alone could change their order.
const LEADING_TURNS: usize = 16;

/// Bounds memory. Earlier events past so many are not remembered, and so are stated again.
const MAX_REMEMBERED: usize = 250_000;

type Hash = [u8; 16];

fn hash(value: &impl Serialize) -> Option<Hash> {
    Some(codec::truncated(blake3::hash(&codec::encode(value).ok()?)))
}

/// The bytes that events were just read from.
#[derive(Clone, Copy)]
pub(super) struct Stretch<'a> {
    pub offset: u64,
    pub bytes: &'a [u8],
}

impl Stretch<'_> {
    fn get(&self, span: Span) -> Option<&[u8]> {
        self.bytes.get(span.offset.checked_sub(self.offset)? as usize..)?.get(..span.len as usize)
    }
}

/// What one copy of a turn is compared by. No hash depends on where in the file it lies.
#[derive(Clone, Copy)]
struct Marks {
    /// Of its session, id and revision.
    name: Hash,
    /// Of all that it says.
    content: Hash,
    /// Of its content, its moment, and the turns before it there if it leads.
    placed: Hash,
    /// The offset of its record.
    offset: u64,
    /// How many turns of its moment come before it.
    index: usize,
}

impl Marks {
    fn leads(&self) -> bool {
        self.index < LEADING_TURNS
    }
}

/// Follows one generation's turns.
#[derive(Default)]
struct Marker {
    /// For each session: the latest time so far, and the marks of its last turn.
    last: HashMap<SessionId, (Option<i64>, Marks)>,
    /// One record may hold many turns.
    record: (Span, Option<Hash>),
}

impl Marker {
    fn mark(&mut self, session: &SessionId, turn: &ImportedTurn, read: Stretch) -> Option<Marks> {
        if self.record.0 != turn.record {
            let bytes = read.get(turn.record);
            self.record = (turn.record, bytes.map(|bytes| codec::truncated(blake3::hash(bytes))));
        }
        let anywhere = ImportedTurn { record: Span::default(), ..turn.clone() };
        let content = hash(&(session, anywhere, self.record.1?))?;

        let at = turn.at.map(|at| at.microseconds() / 1000);
        let (moment, previous) = match self.last.get(session) {
            Some(&(moment, previous)) if at <= moment => (moment, Some(previous)),
            _ => (at, None),
        };
        let index = previous.map_or(0, |previous| previous.index + 1);
        let before = (index < LEADING_TURNS).then(|| previous.map(|previous| previous.placed));
        let marks = Marks {
            name: hash(&(session, &turn.id, turn.revision))?,
            content,
            placed: hash(&(content, moment, before))?,
            offset: turn.record.offset,
            index,
        };
        self.last.insert(session.clone(), (moment, marks));
        Some(marks)
    }
}

/// What earlier generations have given.
#[derive(Default)]
pub(super) struct Earlier {
    /// Each turn by its `placed` hash, with the lowest offset that it had.
    turns: HashMap<Hash, u64>,
    other_facts: HashSet<Hash>,
    /// Each turn by name, as the longest generation that has it gives it.
    shown: HashMap<Hash, ShownCopy>,
}

struct ShownCopy {
    generation: GenerationId,
    content: Hash,
    event: Event,
}

impl Earlier {
    /// Reads a generation's events again from its bytes. The longest comes first. `before_holding` is
    /// told how many bytes of an unfinished record are held, and may end the reading.
    pub fn learn(
        &mut self,
        source: &dyn Source,
        stored: &mut StoredGeneration,
        before_holding: &mut dyn FnMut(usize) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let reading = source.reading(&stored.row.generation.stream, None);
        let CaptureProgress { parsed: end, adapter_version, .. } = stored.row.progress;
        // What another version of the adapter put in the log is not what this one would read.
        if adapter_version != source.version() || matches!(reading, ReadMode::Opaque(_)) {
            return Ok(());
        }
        let mut records = Records::new(reading, CaptureProgress::default());
        let (mut marker, mut buffer, mut offset) = (Marker::default(), Vec::new(), 0);
        while offset < end && !self.is_full() {
            let fresh = buffer.len();
            before_holding(fresh)?;
            let bytes = stored.bytes_from(offset)?;
            let len = (end - offset).min(bytes.len() as u64);
            buffer.extend_from_slice(&bytes[..len as usize]);
            offset += len;

            let ready = if offset == end { buffer.len() } else { records.ready(&buffer, fresh) };
            let read = Stretch { offset: records.parsed(), bytes: &buffer[..ready] };
            records.read(read.bytes);
            records.problems.clear();
            for event in records.output.events.drain(..) {
                self.remember(event, &mut marker, read, stored.row.generation.id);
            }
            buffer.drain(..ready);
        }
        Ok(())
    }

    fn is_full(&self) -> bool {
        self.turns.len() + self.other_facts.len() >= MAX_REMEMBERED
    }

    fn remember(
        &mut self,
        event: Event,
        marker: &mut Marker,
        read: Stretch,
        generation: GenerationId,
    ) {
        let Fact::ImportedTurn(turn) = &event.fact else {
            if let Some(fact) = hash(&(&event.session, &event.fact)) {
                self.other_facts.insert(fact);
            }
            return;
        };
        let Some(marks) = marker.mark(&event.session, turn, read) else { return };
        let lowest = self.turns.entry(marks.placed).or_insert(marks.offset);
        *lowest = marks.offset.min(*lowest);
        self.shown.entry(marks.name).or_insert(ShownCopy {
            generation,
            content: marks.content,
            event,
        });
    }

    fn has_turn(&self, marks: Marks) -> bool {
        self.turns.get(&marks.placed).is_some_and(|&was| marks.leads() || was <= marks.offset)
    }
}

/// The events to state for one stretch of a new generation.
#[derive(Default)]
pub(super) struct Sifted {
    pub own: Vec<Event>,
    /// Copies that differ from the new generation's, by the generation that may have left them out.
    pub rivals: HashMap<GenerationId, Vec<Event>>,
}

/// Sifts the events of one new generation, in order.
#[derive(Default)]
pub(super) struct Sieve {
    earlier: Earlier,
    marker: Marker,
    /// The turns that have been left out, by name.
    left_out: HashMap<Hash, Event>,
    /// Of those, the ones that lead each session's current moment or are of its current record.
    recallable: IndexMap<SessionId, Vec<Marks>>,
    /// The sessions for which a response has been stated. One may have nothing else in the file.
    responded: HashSet<SessionId>,
    sifted: Sifted,
}

impl Sieve {
    pub fn new(earlier: Earlier) -> Self {
        Self { earlier, ..Self::default() }
    }

    pub fn sift(&mut self, events: Vec<Event>, read: Stretch) -> Sifted {
        for event in events {
            if let Fact::ImportedTurn(turn) = &event.fact {
                match self.marker.mark(&event.session, turn, read) {
                    Some(marks) => self.sift_turn(event, marks),
                    None => self.state_turn(event),
                }
            } else if self.is_needed(&event) {
                self.sifted.own.push(event);
            }
        }
        // Any stretch may be the last that is captured.
        for (_, turns) in take(&mut self.recallable) {
            self.recall(turns);
        }
        take(&mut self.sifted)
    }

    fn is_needed(&mut self, Event { session, fact }: &Event) -> bool {
        let ties_session_to_file = match fact {
            Fact::SessionStarted(_) => true,
            Fact::Response(_) => self.responded.insert(session.clone()),
            _ => false,
        };
        ties_session_to_file
            || hash(&(session, fact)).is_none_or(|fact| !self.earlier.other_facts.contains(&fact))
    }

    fn sift_turn(&mut self, event: Event, marks: Marks) {
        let is_second_copy = self.left_out.contains_key(&marks.name);
        if is_second_copy {
            self.recall_session(&event.session);
            self.recall([marks]);
        }
        let recallable = self.recallable.entry(event.session.clone()).or_default();
        if marks.index == 0 {
            recallable.clear();
        }
        recallable.retain(|turn| turn.leads() || turn.offset == marks.offset);

        let shown = self.earlier.shown.get(&marks.name);
        if let Some(rival) = shown.filter(|shown| shown.content != marks.content) {
            self.sifted.rivals.entry(rival.generation).or_default().push(rival.event.clone());
            self.state_turn(event);
        } else if is_second_copy || !self.earlier.has_turn(marks) {
            self.state_turn(event);
        } else {
            recallable.push(marks);
            self.left_out.insert(marks.name, event);
        }
    }

    fn state_turn(&mut self, event: Event) {
        self.recall_session(&event.session);
        self.sifted.own.push(event);
    }

    fn recall_session(&mut self, session: &SessionId) {
        let turns = self.recallable.get_mut(session).map(take).unwrap_or_default();
        self.recall(turns);
    }

    /// States, after all, those of `turns` that were left out.
    fn recall(&mut self, turns: impl IntoIterator<Item = Marks>) {
        for turn in turns {
            if let Some(event) = self.left_out.remove(&turn.name) {
                self.sifted.own.push(event);
            }
        }
    }
}
