//! Captures what is new in one stream: its bytes, the events in them, and the progress made.

use super::fingerprint::Fingerprinter;
use super::input::{Input, read_more};
use super::job::Failure;
use super::locate::Relation;
use super::pack::Packer;
use super::records::Records;
use crate::control::Control;
use crate::model::{Entry, Generation, GenerationId, Import, Piece, Progress, Span};
use crate::sources::Source;

/// How much is read at a time. Each step leaves the archive consistent.
const STEP_BYTES: usize = 256 << 10;

/// A worker needs the permit to hold more than this.
const OVERSIZED_BYTES: usize = 8 << 20;

pub(super) struct Capture {
    import: Import,
    /// Until it is in the log.
    opening: Option<Generation>,
    shared: Option<(GenerationId, u64)>,
    fingerprinter: Fingerprinter,
    records: Records,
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
    let (generation, opening, shared, fingerprinter, progress) = match relation {
        Relation::Within(generation, len) => return Ok((generation, len)),
        Relation::Extends(row, fingerprinter) => {
            // Another version's state is of no use, so the records are read again. They count once.
            let progress =
                Some(row.progress).filter(|progress| progress.adapter_version == adapter_version);
            (row.generation.id, None, None, fingerprinter, progress)
        }
        Relation::Diverges { id, shared } => {
            let opening = Generation { id, source: source.name().into(), stream: stream.into() };
            (id, Some(opening), shared, Fingerprinter::default(), None)
        }
    };
    let reading =
        source.reading(stream, progress.as_ref().map(|progress| &progress.adapter_state[..]));
    let records = Records::new(reading, progress.unwrap_or_default());
    let mut capture = Capture {
        import: Import { generation, adapter_version },
        opening,
        shared,
        fingerprinter,
        records,
    };
    capture.run(input, packer, control)?;
    Ok((generation, capture.fingerprinter.len()))
}

impl Capture {
    fn run(
        &mut self,
        input: &dyn Input,
        packer: &mut Packer,
        control: &Control,
    ) -> Result<(), Failure> {
        let mut reader = input.read_from(self.records.parsed())?;
        let mut buffer = Vec::new();
        loop {
            if control.is_stopped() {
                return Err(Failure::Stopped);
            }
            let fresh = buffer.len();
            if fresh > OVERSIZED_BYTES {
                packer.wait_for_oversize_permit();
            }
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
        packer.begin_step(new.len())?;
        packer.entries.extend(self.opening.take().map(Entry::Generation));

        let mut shared_len = 0;
        if let Some((earlier, end)) =
            self.shared.filter(|&(_, end)| end > offset && !new.is_empty())
        {
            shared_len = (end - offset).min(new.len() as u64);
            packer.entries.push(Entry::Evidence(
                id,
                Span { offset, len: shared_len },
                Piece::Shared(earlier),
            ));
        }
        packer.add_evidence(id, offset + shared_len, &new[shared_len as usize..])?;
        self.fingerprinter.update(new);

        self.records.read(bytes);
        packer.add_events(self.records.output.events.drain(..), self.import);
        packer.add_problems(id, self.records.problems.drain(..));
        let Import { adapter_version, .. } = self.import;
        let progress = Progress {
            captured: self.fingerprinter.finish(),
            adapter_version,
            ..self.records.progress()
        };
        packer.entries.push(Entry::Progress(id, progress));
        packer.end_step()
    }
}
