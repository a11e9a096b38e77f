//! The quick way for files that this store has never seen: their entries are copied as they are.
//!
//! Generations are numbered within their stream, so those of a new stream keep their ids. Nothing is
//! parsed, and a frame that is wanted whole is not even unpacked. Whatever this passes over is left to
//! a recapture, which gives the same answers.

use std::mem::take;

use foldhash::{HashMap, HashSet};

use super::Other;
use crate::control::Control;
use crate::error::{IoContext, Result};
use crate::log::{Sealer, StoredFrame, Volume};
use crate::model::{BlobId, Entry, Frame, Generation, GenerationId, Piece};
use crate::projection::catalog;
use crate::projection::catalog::tombstones;
use crate::projection::{Archive, Draft, Tables, decode_frame, unpacking_error};
use crate::sources::source_named;

/// About how many frames share one sync, and the most that one step of a capture may span.
const BATCH_FRAMES: usize = 32;

/// What a log's frames say about which generations can be copied.
#[derive(Default)]
pub(super) struct Survey {
    /// The generation whose step is not closed by its progress yet, and how many frames it spans.
    open: Option<(GenerationId, usize)>,
    /// Those whose steps are not short and closed, as after a vacuum. A copy of their entries could
    /// not be resumed if it were cut short.
    unfit: HashSet<GenerationId>,
    adapter_versions: HashSet<(GenerationId, u32)>,
    blob_users: HashSet<(GenerationId, BlobId)>,
}

impl Survey {
    pub fn note(&mut self, frame: &Frame) {
        if let Some((id, frames)) = &mut self.open {
            *frames += 1;
            self.unfit.extend((*frames > BATCH_FRAMES).then_some(*id));
        }
        for entry in &frame.entries {
            let Some(id) = entry.generation() else { continue };
            self.unfit.extend(self.open.take_if(|(open, _)| *open != id).map(|(open, _)| open));
            if is_open_after(entry, self.open.is_some()) {
                self.open.get_or_insert((id, 1));
            } else {
                self.open = None;
            }
            self.note_content(id, entry);
        }
    }

    fn note_content(&mut self, id: GenerationId, entry: &Entry) {
        match entry {
            Entry::Evidence(.., Piece::Blob(blob)) => drop(self.blob_users.insert((id, *blob))),
            Entry::Events(run) => {
                self.adapter_versions.extend(run.import.map(|import| (id, import.adapter_version)));
            }
            Entry::Progress(_, progress) => {
                self.adapter_versions.insert((id, progress.adapter_version));
            }
            _ => {}
        }
    }
}

/// Whether a step of a capture is unfinished after `entry`, which is about a generation.
fn is_open_after(entry: &Entry, was_open: bool) -> bool {
    match entry {
        Entry::Progress(..) => false,
        Entry::Sighting(..) | Entry::Unverified(..) => was_open,
        _ => true,
    }
}

/// What is to be copied.
struct Wanted {
    generations: HashSet<GenerationId>,
    blobs: HashSet<BlobId>,
}

impl Wanted {
    fn of(Other { holdings, survey, .. }: &Other, tables: &Tables) -> Result<Self> {
        let names = holdings.generations.values().filter_map(|held| held.name.as_ref());
        let names: HashMap<_, &Generation> = names.map(|name| (name.id, name)).collect();
        let mut barred: Vec<_> =
            survey.unfit.iter().chain(survey.open.iter().map(|(id, _)| id)).collect();
        for (id, version) in &survey.adapter_versions {
            let source = names.get(id).and_then(|name| source_named(&name.source));
            barred.extend(source.is_none_or(|source| source.version() != *version).then_some(id));
        }
        for id in names.keys() {
            if catalog::has_generation(tables, *id)? {
                barred.push(id);
            }
        }

        // A stream's generations build on each other, so they come all or none.
        let stream = |id| names.get(id).map(|name| (&name.source, &name.stream));
        let barred: HashSet<_> = barred.into_iter().map(stream).collect();
        let generations: HashSet<_> =
            names.keys().filter(|id| !barred.contains(&stream(id))).copied().collect();
        let mut blobs = HashSet::default();
        for (user, blob) in &survey.blob_users {
            if generations.contains(user) && !catalog::has_blob(tables, blob)? {
                blobs.insert(*blob);
            }
        }
        Ok(Self { generations, blobs })
    }

    fn takes(&mut self, entry: &Entry) -> bool {
        match entry {
            Entry::Blob(blob, _) => self.blobs.remove(blob),
            _ => entry.generation().is_some_and(|id| self.generations.contains(&id)),
        }
    }
}

/// The caller holds the capture lock of `into`.
pub(super) fn run(other: &Other, into: &Archive, control: &Control) -> Result<()> {
    // Only a recapture screens files for what is forgotten.
    if !into.read_files(|tables, _| tombstones::standing(tables))?.is_empty() {
        return Ok(());
    }
    let mut wanted = into.read_files(|tables, _| Wanted::of(other, tables))?;
    if wanted.generations.is_empty() {
        return Ok(());
    }
    let (tip, volume) = (&other.tip, &*other.tip.volume);
    let total = tip.bytes_after(volume.start().offset);
    let mut batch = Batch::new(into)?;
    for stored in tip.frames(volume.start().offset) {
        let stored = stored?;
        batch.add(volume, &stored, &mut wanted)?;
        if batch.drafts.len() >= BATCH_FRAMES && !batch.is_mid_step {
            batch.commit()?;
        }
        let done = total.saturating_sub(tip.bytes_after(stored.end().offset));
        control.report(done, total);
        control.check()?;
    }
    batch.commit()
}

struct Batch<'a> {
    into: &'a Archive,
    sealer: Sealer,
    drafts: Vec<Draft>,
    is_mid_step: bool,
}

impl<'a> Batch<'a> {
    fn new(into: &'a Archive) -> Result<Self> {
        let sealer = Sealer::thorough().context("compress for", &into.dir)?;
        Ok(Self { into, sealer, drafts: Vec::new(), is_mid_step: false })
    }

    /// Adds what is wanted of a frame.
    fn add(&mut self, volume: &Volume, stored: &StoredFrame, wanted: &mut Wanted) -> Result<()> {
        let all = decode_frame(volume, stored)?.entries;
        let (count, mut entries, mut ranges, mut end) = (all.len(), Vec::new(), Vec::new(), 0);
        for entry in all {
            let range = end..end + entry.data_len();
            end = range.end;
            if wanted.takes(&entry) {
                if entry.generation().is_some() {
                    self.is_mid_step = is_open_after(&entry, self.is_mid_step);
                }
                entries.push(entry);
                ranges.push(range);
            }
        }
        if entries.len() == count {
            self.drafts.push(Draft::copy_of(stored, entries));
        } else if !entries.is_empty() {
            let damage = |what: &dyn ToString| volume.damage(stored.offset, what.to_string());
            let data =
                stored.data().map_err(|error| unpacking_error(volume, stored.offset, error))?;
            let parts: Option<Vec<_>> = ranges.into_iter().map(|range| data.get(range)).collect();
            let data = parts.ok_or_else(|| damage(&"a frame lacks its data"))?.concat();
            let draft = Draft::seal(&mut self.sealer, entries, &data);
            self.drafts.push(draft.context("compress for", &self.into.dir)?);
        }
        Ok(())
    }

    fn commit(&mut self) -> Result<()> {
        if self.drafts.is_empty() {
            return Ok(());
        }
        self.into.commit(self.into.log.writer()?, take(&mut self.drafts))
    }
}
