//! The quick way for files that this store has never seen: their entries are copied as they are.
//!
//! Generations are numbered within their stream, so those of a new stream keep their ids. Nothing is
//! parsed, and a frame that is wanted whole is not even unpacked. Whatever this passes over is left to
//! a reimport, which gives the same answers.

use foldhash::{HashMap, HashSet};

use super::OtherStore;
use crate::control::Control;
use crate::error::Result;
use crate::log::Compression;
use crate::model::{
    BlobId, CaptureProgress, Entry, EventGroup, Frame, GenerationId, Import, Piece,
};
use crate::projection::catalog::{self, tombstones};
use crate::projection::{Archive, FrameWriter, Tables};
use crate::sources::source_named;

/// A step is committed whole, so one that spans more frames would take too much memory.
const MAX_STEP_FRAMES: usize = 32;

/// What a log's frames say about which generations can be copied.
///
/// A sync writes a file in steps: some bytes, their events, and last an [`Entry::Progress`]. A copy
/// that is cut short can be resumed only if it ends between steps.
#[derive(Default)]
pub(super) struct FileSurvey {
    /// The generation whose step is unfinished, and how many frames the step spans so far.
    open_step: Option<(GenerationId, usize)>,
    /// Those with a step that is too long or has no end, as after a vacuum.
    not_resumable: HashSet<GenerationId>,
    adapter_versions: HashSet<(GenerationId, u32)>,
    blob_users: HashSet<(GenerationId, BlobId)>,
}

impl FileSurvey {
    pub fn note(&mut self, frame: &Frame) {
        if let Some((id, frames)) = &mut self.open_step {
            *frames += 1;
            if *frames > MAX_STEP_FRAMES {
                self.not_resumable.insert(*id);
            }
        }
        for entry in &frame.entries {
            let Some(id) = entry.generation() else { continue };
            if let Some((interrupted, _)) = self.open_step.take_if(|(open, _)| *open != id) {
                self.not_resumable.insert(interrupted);
            }
            if is_mid_step_after(entry, self.open_step.is_some()) {
                self.open_step.get_or_insert((id, 1));
            } else {
                self.open_step = None;
            }
            match entry {
                Entry::Evidence(.., Piece::Blob(blob)) => {
                    self.blob_users.insert((id, *blob));
                }
                Entry::Events(EventGroup {
                    import: Some(Import { adapter_version, .. }), ..
                })
                | Entry::Progress(_, CaptureProgress { adapter_version, .. }) => {
                    self.adapter_versions.insert((id, *adapter_version));
                }
                _ => {}
            }
        }
    }
}

fn is_mid_step_after(entry: &Entry, was_mid_step: bool) -> bool {
    match entry {
        Entry::Progress(..) => false,
        Entry::FileSeen(..) | Entry::Unverified(..) | Entry::Blob(..) => was_mid_step,
        _ => true,
    }
}

/// What is to be copied.
struct Wanted {
    generations: HashSet<GenerationId>,
    blobs: HashSet<BlobId>,
}

impl Wanted {
    fn of(OtherStore { file_index, survey, .. }: &OtherStore, tables: &Tables) -> Result<Self> {
        let names = file_index.generations.values().filter_map(|held| held.name.as_ref());
        let streams: HashMap<_, _> =
            names.map(|name| (name.id, (&name.source, &name.stream))).collect();

        // A stream's generations build on each other, so they come all or none.
        let mut left_out = HashSet::default();
        for (id, stream) in &streams {
            let is_unfinished = survey.open_step.is_some_and(|(open, _)| open == *id);
            if is_unfinished
                || survey.not_resumable.contains(id)
                || catalog::has_generation(tables, *id)?
            {
                left_out.insert(stream);
            }
        }
        for (id, version) in &survey.adapter_versions {
            if let Some(stream @ (source, _)) = streams.get(id)
                && source_named(source).is_none_or(|source| source.version() != *version)
            {
                left_out.insert(stream);
            }
        }
        let generations: HashSet<_> =
            streams.keys().filter(|id| !left_out.contains(&streams[*id])).copied().collect();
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
pub(super) fn copy(other: &OtherStore, into: &Archive, control: &Control) -> Result<()> {
    // Only a reimport screens files for what is forgotten.
    if !into.read_files(|tables, _| tombstones::standing(tables))?.is_empty() {
        return Ok(());
    }
    let mut wanted = into.read_files(|tables, _| Wanted::of(other, tables))?;
    if wanted.generations.is_empty() {
        return Ok(());
    }
    let (log_snapshot, epoch_dir) = (&other.log_snapshot, &*other.log_snapshot.epoch_dir);
    let total = log_snapshot.bytes_after(epoch_dir.start().offset);
    let mut frames = FrameWriter::new(into, Compression::Normal)?;
    let mut is_mid_step = false;
    for read in log_snapshot.decoded_frames_from(epoch_dir.start().offset) {
        let (stored, frame) = read?;
        frames.copy(epoch_dir, (&stored, frame), 0, |entry| {
            let is_wanted = wanted.takes(entry);
            if is_wanted {
                is_mid_step = is_mid_step_after(entry, is_mid_step);
            }
            is_wanted
        })?;
        if !is_mid_step {
            frames.commit_if_full(into)?;
        }
        control.report(total.saturating_sub(log_snapshot.bytes_after(stored.end().offset)), total);
        control.check()?;
    }
    frames.commit(into)
}
