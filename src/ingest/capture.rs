//! Captures what is new in one stream: its bytes, the events in them, and the progress made.

use std::mem::take;

use super::copies::Copies;
use super::failure::Failure;
use super::fingerprint::Fingerprinter;
use super::input::{Input, read_more};
use super::locate::{Predecessors, Relation};
use super::pack::Packer;
use super::records::Records;
use super::repeats::{Earlier, Sieve, Stretch};
use super::torn;
use crate::control::Control;
use crate::model::{CaptureProgress, Entry, Event, Generation, GenerationId, Import};
use crate::projection::catalog::schema::GenerationRow;
use crate::sources::Source;

/// How much is read at a time. Each step leaves the archive consistent.
const STEP_BYTES: usize = 256 << 10;

/// A worker needs the permit to hold more than this.
const OVERSIZED_BYTES: usize = 8 << 20;

/// A rewritten file fills frames slowly, so what there is gets written after this much of it. That
/// moves the progress on, and is kept in a crash.
const CHECKPOINT_BYTES: u64 = 8 << 20;

struct Capture<'a> {
    source: &'a dyn Source,
    stream: &'a str,
    import: Import,
    /// Until it is in the log.
    opening: Option<Generation>,
    rewritten: Option<RewrittenFile<'a>>,
    fingerprinter: Fingerprinter,
    records: Records,
}

/// What spares a rewritten file the bytes and events that the archive has already.
struct RewrittenFile<'a> {
    copies: Copies<'a>,
    sieve: Sieve,
    peaks: Vec<GenerationRow>,
}

/// Returns the generation that `input` is now a part of, and how many bytes it has.
pub(super) fn capture(
    source: &dyn Source,
    stream: &str,
    input: &dyn Input,
    relation: Relation,
    packer: &mut Packer,
    control: &Control,
) -> Result<(GenerationId, u64), Failure> {
    let adapter_version = source.version();
    let (generation, opening, rewritten, fingerprinter, progress) = match relation {
        Relation::Within(generation, len) => return Ok((generation, len)),
        Relation::Extends(row, fingerprinter) => {
            // Another version's state is of no use, so the records are read again. They count once.
            let progress =
                Some(row.progress).filter(|progress| progress.adapter_version == adapter_version);
            (row.generation.id, None, None, fingerprinter, progress)
        }
        Relation::Diverges(number, predecessors) => {
            let id = GenerationId::new(source.name(), stream, number);
            let opening = Generation { id, source: source.name().into(), stream: stream.into() };
            let rewritten = match predecessors {
                Some(earlier) => {
                    Some(RewrittenFile::new(source, number, *earlier, packer, control)?)
                }
                None => None,
            };
            (id, Some(opening), rewritten, Fingerprinter::default(), None)
        }
    };
    let reading =
        source.reading(stream, progress.as_ref().map(|progress| &progress.adapter_state[..]));
    let records = Records::new(reading, progress.unwrap_or_default());
    let mut capture = Capture {
        source,
        stream,
        import: Import { generation, adapter_version },
        opening,
        rewritten,
        fingerprinter,
        records,
    };
    capture.run(input, packer, control)?;
    Ok((generation, capture.fingerprinter.len()))
}

/// Comes before each read that adds to `held` bytes of an unfinished record.
fn before_holding(held: usize, packer: &mut Packer, control: &Control) -> Result<(), Failure> {
    if control.is_stopped() {
        return Err(Failure::Stopped);
    }
    if held > OVERSIZED_BYTES {
        packer.wait_for_oversize_permit();
    }
    Ok(())
}

impl<'a> RewrittenFile<'a> {
    fn new(
        source: &dyn Source,
        number: u32,
        Predecessors { mut base, peaks }: Predecessors<'a>,
        packer: &mut Packer,
        control: &Control,
    ) -> Result<Self, Failure> {
        let before_holding = &mut |held| before_holding(held, packer, control);
        let (mut earlier, mut rows) = (Earlier::default(), Vec::new());
        for mut peak in peaks {
            // What is read of the base now need not be fetched again for its bytes.
            let is_base = peak.row.generation.id == base.row.generation.id;
            earlier.learn(source, if is_base { &mut base } else { &mut peak }, before_holding)?;
            rows.push(peak.row);
        }
        let copies = Copies::new(base, number, control)?;
        Ok(Self { copies, sieve: Sieve::new(earlier), peaks: rows })
    }

    /// Returns those of `events` that the new generation has to state.
    fn sift(&mut self, events: Vec<Event>, read: Stretch, packer: &mut Packer) -> Vec<Event> {
        let mut sifted = self.sieve.sift(events, read);
        for GenerationRow { generation, progress } in &self.peaks {
            let Some(rivals) = sifted.rivals.remove(&generation.id) else { continue };
            let import =
                Import { generation: generation.id, adapter_version: progress.adapter_version };
            packer.add_events(rivals.into_iter(), import);
            // Every step ends with its generation's progress.
            packer.entries.push(Entry::Progress(generation.id, progress.clone()));
        }
        sifted.own
    }
}

impl Capture<'_> {
    fn run(
        &mut self,
        input: &dyn Input,
        packer: &mut Packer,
        control: &Control,
    ) -> Result<(), Failure> {
        let mut reader = input.read_from(self.records.parsed())?;
        let mut buffer = Vec::new();
        loop {
            let fresh = buffer.len();
            before_holding(fresh, packer, control)?;
            if !read_more(&mut reader, STEP_BYTES, &mut buffer)? {
                return self.step(&buffer, packer);
            }
            let ready = self.records.ready(&buffer, fresh);
            if ready > 0 {
                self.step(&buffer[..ready], packer)?;
                buffer.drain(..ready);
                buffer.shrink_to(4 * STEP_BYTES);
            }
        }
    }

    /// Takes in `bytes`, which start where parsing stopped and so may be archived in part.
    fn step(&mut self, bytes: &[u8], packer: &mut Packer) -> Result<(), Failure> {
        let id = self.import.generation;
        let offset = self.fingerprinter.len();
        let new = bytes.get((offset - self.records.parsed()) as usize..).unwrap_or_default();
        let copied = match &mut self.rewritten {
            Some(rewritten) => rewritten.copies.find(offset, new)?,
            None => Vec::new(),
        };
        packer.begin_step(new.len())?;

        let read = Stretch { offset: self.records.parsed(), bytes };
        self.records.read(bytes);
        let mut events = take(&mut self.records.output.events);
        if let Some(rewritten) = &mut self.rewritten {
            events = rewritten.sift(events, read, packer);
        }

        if let Some(opening) = self.opening.take() {
            packer.entries.push(Entry::Generation(opening));
        }
        let mut done = 0;
        for (span, piece) in copied {
            let start = (span.offset - offset) as usize;
            packer.add_evidence(id, offset + done as u64, &new[done..start])?;
            packer.entries.push(Entry::Evidence(id, span, piece));
            done = start + span.len as usize;
        }
        packer.add_evidence(id, offset + done as u64, &new[done..])?;
        self.fingerprinter.update(new);

        packer.add_events(events.into_iter(), self.import);
        packer.add_problems(id, self.records.problems.drain(..));
        let Import { adapter_version, .. } = self.import;
        let mut progress = CaptureProgress {
            captured: self.fingerprinter.finish(),
            adapter_version,
            ..self.records.progress()
        };
        if progress.owner.is_none() && progress.parsed == 0 {
            progress.owner = torn::owner(self.source, self.stream, bytes);
        }
        packer.entries.push(Entry::Progress(id, progress));
        let is_checkpoint = offset / CHECKPOINT_BYTES < self.fingerprinter.len() / CHECKPOINT_BYTES;
        if self.rewritten.is_some() && is_checkpoint { packer.flush() } else { packer.end_step() }
    }
}
