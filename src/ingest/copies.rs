//! Finds the ranges of a rewritten file that its base has too, so that they are not stored again.
//!
//! A rolling hash picks *anchors*: places that depend only on the bytes just before them, and so move
//! with those. From an anchor that both have, the bytes are compared in each direction.

use foldhash::{HashMap, HashSet};

use super::failure::Failure;
use super::stored::StoredGeneration;
use crate::control::Control;
use crate::error::Result;
use crate::model::{Generation, GenerationId, Piece, Span};
use crate::projection::catalog::origins;

/// A shorter range costs less to store than to point at.
const MIN_COPY_BYTES: usize = 192;

/// The mean distance between anchors, unless the base is so long that they would be too many.
const ANCHOR_SPACING: u64 = 64;
const MAX_ANCHORS: u64 = 1 << 18;

/// An arbitrary number for each byte.
const GEAR: [u64; 256] = {
    let mut table = [0; 256];
    let (mut byte, mut state) = (0, 1_u64);
    while byte < table.len() {
        state = state.wrapping_mul(0x9E37_79B9_7F4A_7C15).rotate_left(29).wrapping_add(1);
        table[byte] = state;
        byte += 1;
    }
    table
};

/// A hash of the last 64 bytes.
#[derive(Clone, Copy)]
struct RollingHash {
    value: u64,
    /// A value below this makes an anchor.
    threshold: u64,
}

impl RollingHash {
    /// Takes in `bytes` up to the next anchor, and returns how many those are.
    fn advance(&mut self, bytes: &[u8]) -> Option<usize> {
        let mut taken = 0;
        while taken < bytes.len() {
            self.value = (self.value << 1).wrapping_add(GEAR[bytes[taken] as usize]);
            taken += 1;
            if self.value < self.threshold {
                return Some(taken);
            }
        }
        None
    }
}

/// A range of the new generation, and where the base has the same bytes.
#[derive(Clone, Copy, Default)]
struct Match {
    span: Span,
    in_base: u64,
}

pub(super) struct Copies<'a> {
    base: StoredGeneration<'a>,
    hash: RollingHash,
    /// Where each anchor is in the base. `None` if it recurs, and so says nothing.
    anchors: HashMap<u64, Option<u64>>,
    last: Match,
    skipped: HashSet<GenerationId>,
}

impl<'a> Copies<'a> {
    /// For the generation with this `number`.
    pub fn new(
        mut base: StoredGeneration<'a>,
        number: u32,
        control: &Control,
    ) -> Result<Self, Failure> {
        let spacing = ANCHOR_SPACING.max(base.len() / MAX_ANCHORS);
        let mut hash = RollingHash { value: 0, threshold: u64::MAX / spacing };
        let (mut anchors, mut offset) = (HashMap::default(), 0);
        while offset < base.len() && (anchors.len() as u64) < 2 * MAX_ANCHORS {
            if control.is_stopped() {
                return Err(Failure::Stopped);
            }
            let (bytes, mut at) = (base.bytes_from(offset)?, 0);
            while let Some(taken) = hash.advance(&bytes[at..]) {
                at += taken;
                let place = Some(offset + at as u64);
                anchors.entry(hash.value).and_modify(|known| *known = None).or_insert(place);
            }
            offset += bytes.len() as u64;
        }
        let skipped = skipped_by(&base.row.generation, number);
        Ok(Self { base, hash, anchors, last: Match::default(), skipped })
    }

    /// The ranges of `bytes`, which start at `offset`, that need not be stored, in order.
    pub fn find(&mut self, offset: u64, bytes: &[u8]) -> Result<Vec<(Span, Piece)>> {
        let matches = self.matches(offset, bytes)?;
        let (base, mut pieces) = (self.base.row.generation.id, Vec::new());
        self.base.archive.read_files(|tables, _| {
            pieces.clear();
            for &Match { span: Span { mut offset, len }, in_base } in &matches {
                let copied = Span { offset: in_base, len };
                for (origin, there) in origins(tables, base, copied, &self.skipped)? {
                    let piece = Piece::Copied(origin, there.offset);
                    pieces.push((Span { offset, len: there.len }, piece));
                    offset += there.len;
                }
            }
            Ok(())
        })?;
        Ok(pieces)
    }

    fn matches(&mut self, offset: u64, bytes: &[u8]) -> Result<Vec<Match>> {
        // The bytes before `settled` are dealt with.
        let (mut matches, mut settled, mut at) = (Vec::new(), 0, 0);
        // The base is tried first where it would be if nothing had moved since the last match.
        let mut in_base = Some(self.last.in_base + (offset - self.last.span.offset));
        loop {
            if let Some(in_base) = in_base.filter(|&in_base| in_base <= self.base.len()) {
                let before = self.base.matching_until(in_base, &bytes[settled..at])?;
                let after = self.base.matching_from(in_base, &bytes[at..])?;
                if before + after >= MIN_COPY_BYTES {
                    let start = offset + (at - before) as u64;
                    let span = Span { offset: start, len: (before + after) as u64 };
                    self.last = Match { span, in_base: in_base - before as u64 };
                    matches.push(self.last);
                    at += after;
                    settled = at;
                }
            }
            let Some(taken) = self.hash.advance(&bytes[at..]) else { return Ok(matches) };
            at += taken;
            in_base = self.anchors.get(&self.hash.value).copied().flatten();
        }
    }
}

/// The generations whose own copies the one with this `number` follows to their origin, and does not
/// point at: those after `number` with its lowest bit cleared.
///
/// If every generation pointed at its base, reading a byte would take a step for each rewrite. If
/// every one pointed only at stored bytes, it would need a range for each rewrite. As in a skip list,
/// this keeps the steps, and the mean number of ranges, logarithmic.
fn skipped_by(name: &Generation, number: u32) -> HashSet<GenerationId> {
    let kept = number & number.saturating_sub(1);
    (kept + 1..number).map(|number| GenerationId::new(&name.source, &name.stream, number)).collect()
}

#[cfg(test)]
mod tests {
    use crate::log::RealDisk;
    use crate::projection::Archive;
    use crate::projection::catalog::{EvidenceReader, FrameCache, files, rows_read};
    use crate::{Control, SyncOptions};

    #[test]
    fn after_many_rewrites_a_byte_is_a_few_steps_away_and_ranges_are_few() {
        const REWRITES: u64 = 127;
        let folder = tempfile::tempdir().unwrap();
        let chats = folder.path().join(".gemini/tmp/blog/chats");
        std::fs::create_dir_all(&chats).unwrap();
        let store = folder.path().join("store");
        let archive = Archive::open(&store, std::sync::Arc::new(RealDisk), None).unwrap();
        let mut body = String::new();
        for number in 0..=REWRITES {
            for line in 0..8 {
                body += &blake3::hash(&[number as u8, line]).to_hex();
            }
            let text = format!(r#"{{"lastUpdated":"{number}","sessionId":"s","notes":"{body}"}}"#);
            std::fs::write(chats.join("session-2.json"), text).unwrap();
            crate::ingest::sync(&archive, &SyncOptions::new([&chats]), &Control::default())
                .unwrap();
        }

        let check = |tables: &_, log_snapshot: &crate::log::LogSnapshot| {
            let cache = &mut FrameCache::default();
            let evidence = EvidenceReader { tables, epoch_dir: &log_snapshot.epoch_dir, cache };
            let (rows, _) = files::generations_of_stream(tables, "gemini", "blog/session-2.json")?;
            assert_eq!(rows.len() as u64, REWRITES + 1);
            let mut ranges = 0;
            for row in rows {
                let (id, len, mut at) = (row.generation.id, row.progress.captured.len, 0);
                while at < len {
                    let (found, steps) = rows_read::during(|| evidence.find(id, at, len));
                    assert!(steps <= 9, "{steps} steps");
                    at += found?.1;
                }
                let whole = crate::model::Span { offset: 0, len };
                ranges += super::origins(tables, id, whole, &[id].into_iter().collect())?.len();
            }
            // Pointing only at stored bytes would take over 8,000.
            assert!(ranges as u64 <= 12 * REWRITES, "{ranges} ranges");
            Ok(())
        };
        archive.read_files(check).unwrap();
    }
}
