//! Puts each archived file together again from the log alone, and compares it with its digest.

use foldhash::HashMap;
use indexmap::IndexMap;

use super::{Check, Violation};
use crate::error::Result;
use crate::ingest::Fingerprinter;
use crate::log::EpochDir;
use crate::model::{
    BlobId, Entry, Fact, Fingerprint, Frame, GenerationId, Offset, Piece, Position, SessionId, Span,
};
use crate::projection::catalog::FrameCache;

/// Where the log says that the bytes of each file are.
#[derive(Default)]
pub(super) struct Inventory {
    files: IndexMap<GenerationId, File, foldhash::fast::RandomState>,
    /// Each extent, as its file's index and its own, in the order of the log.
    order: Vec<(usize, usize)>,
    blobs: HashMap<BlobId, DataAddress>,
}

#[derive(Default)]
struct File {
    stream: String,
    owner: Option<SessionId>,
    first_event: Option<Position>,
    extents: Vec<(Span, Stored)>,
    stated: Option<Fingerprint>,
    /// The end of the last record that a turn points at.
    cited: u64,
}

/// A frame, and a byte of its data.
type DataAddress = (Offset, usize);

#[derive(Clone, Copy)]
enum Stored {
    Inline(DataAddress),
    Blob(BlobId),
    Copied(GenerationId, u64),
}

impl Inventory {
    /// How many files there are, and their bytes.
    pub fn size(&self) -> (u64, u64) {
        let stated = self.files.values().filter_map(|file| file.stated);
        (self.files.len() as u64, stated.map(|stated| stated.len).sum())
    }

    pub fn note(&mut self, frame: &Frame) {
        let mut next_data = 0;
        for entry in &frame.entries {
            let here = (frame.offset, next_data);
            next_data += entry.data_len();
            if let Entry::Blob(blob, _) = entry {
                self.blobs.insert(*blob, here);
            }
            let Some(slot) = entry.generation().map(|id| self.files.entry(id)) else { continue };
            let (index, file) = (slot.index(), slot.or_default());
            match entry {
                Entry::Generation(generation) => file.stream.clone_from(&generation.stream),
                Entry::Progress(_, progress) => {
                    (file.stated, file.owner) = (Some(progress.captured), progress.owner.clone());
                }
                Entry::Evidence(_, span, piece) => {
                    let whence = match *piece {
                        Piece::Here => Stored::Inline(here),
                        Piece::Blob(blob) => Stored::Blob(blob),
                        Piece::Shared(earlier) => Stored::Copied(earlier, span.offset),
                        Piece::Copied(earlier, offset) => Stored::Copied(earlier, offset),
                    };
                    self.order.push((index, file.extents.len()));
                    file.extents.push((*span, whence));
                }
                _ => {}
            }
        }
        for (first, run) in frame.event_groups() {
            let Some(import) = run.import else { continue };
            let file = self.files.entry(import.generation).or_default();
            file.first_event.get_or_insert(first);
            for fact in &run.facts {
                if let Fact::ImportedTurn(turn) = fact {
                    file.cited = file.cited.max(turn.record.end());
                }
            }
        }
    }

    /// It goes through the log once, and holds the hash of a file only until its last extent.
    pub fn verify(self, epoch_dir: &EpochDir) -> Result<Vec<Violation>> {
        let mut reader = Reassembler {
            inventory: &self,
            epoch_dir,
            inline: FrameCache::default(),
            elsewhere: FrameCache::default(),
        };
        let mut open = HashMap::<usize, Fingerprinter>::default();
        let mut found = vec![Fingerprinter::default().finish(); self.files.len()];
        for &(index, extent) in &self.order {
            let (file, hasher) = (&self.files[index], open.entry(index).or_default());
            let (span, whence) = file.extents[extent];
            if span.offset == hasher.len() {
                reader.feed(span, whence, hasher)?;
            }
            if extent + 1 == file.extents.len() {
                found[index] = hasher.finish();
                open.remove(&index);
            }
        }
        Ok(self
            .files
            .iter()
            .zip(found)
            .filter_map(|((id, file), found)| file.fault(*id, found))
            .collect())
    }
}

impl File {
    fn fault(&self, id: GenerationId, found: Fingerprint) -> Option<Violation> {
        let fault = match self.stated {
            None => "has no digest".into(),
            Some(stated) if stated.len != found.len => {
                format!("has {} of its {} bytes", found.len, stated.len)
            }
            Some(stated) if stated != found => "does not match its digest".into(),
            Some(_) if self.cited > found.len => "ends before a turn that was read from it".into(),
            Some(_) => return None,
        };
        let detail = format!("the archived {} (generation {id}) {fault}", self.stream);
        let (position, session) = (self.first_event, self.owner.clone());
        Some(Violation { check: Check::Evidence, position, session, detail })
    }
}

struct Reassembler<'a> {
    inventory: &'a Inventory,
    epoch_dir: &'a EpochDir,
    /// Follows the log, and is kept while blobs and copied bytes are fetched from `elsewhere`.
    inline: FrameCache,
    elsewhere: FrameCache,
}

impl Reassembler<'_> {
    /// Hashes as much of an extent as the log has.
    fn feed(&mut self, span: Span, whence: Stored, hasher: &mut Fingerprinter) -> Result<()> {
        while hasher.len() < span.end()
            && let Some(((frame, start), len)) = self.locate(span, whence, hasher.len())
        {
            let cache = if matches!(whence, Stored::Inline(_)) {
                &mut self.inline
            } else {
                &mut self.elsewhere
            };
            let data = cache.data(self.epoch_dir, frame)?;
            let Some(bytes) = data.get(start..).and_then(|rest| rest.get(..len)) else { break };
            hasher.update(bytes);
        }
        Ok(())
    }

    /// Where byte `from` of an extent is stored, and how many of its bytes follow it there.
    fn locate(
        &self,
        mut span: Span,
        mut whence: Stored,
        mut from: u64,
    ) -> Option<(DataAddress, usize)> {
        let Inventory { files, blobs, .. } = self.inventory;
        let mut len = span.end() - from;
        // Any longer way leads in a circle.
        for _ in 0..=files.len() {
            let into = from.checked_sub(span.offset)?;
            let (frame, start) = match whence {
                Stored::Inline(place) => place,
                Stored::Blob(blob) => *blobs.get(&blob)?,
                Stored::Copied(earlier, offset) => {
                    from = offset.checked_add(into)?;
                    let extents = &files.get(&earlier)?.extents;
                    let next = extents.partition_point(|(span, _)| span.end() <= from);
                    (span, whence) = *extents.get(next).filter(|(span, _)| span.end() > from)?;
                    len = len.min(span.end() - from);
                    continue;
                }
            };
            return Some(((frame, start + into as usize), len as usize));
        }
        None
    }
}
