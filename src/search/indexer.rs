//! Turns a stretch of the log into segments, on every core and in bounded memory.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use foldhash::HashSet;
use parking_lot::Mutex;
use tantivy::{Index, Segment};

use super::builder::Builder;
use super::guarded;
use super::parallel::{CORES, on_threads};
use super::part::Part;
use super::reader::Reader;
use super::schema::Tag;
use crate::error::Result;
use crate::log::{Frames, Mark, StoredFrame, Tip};
use crate::model::{Entry, GenerationId};
use crate::projection::Archive;

/// What the builders may hold together. More of it makes fewer segments, which a large archive needs.
const MEMORY_BYTES: usize = 56 << 20;
const LARGE_MEMORY_BYTES: usize = 104 << 20;
const LARGE_LOG_BYTES: u64 = 200 << 20;

/// More workers would make segments too small.
const MAX_WORKERS: usize = 4;

/// Less of the log than this is not worth another worker, and another segment.
const WORKER_BYTES: u64 = 1 << 20;

/// A worker takes about this much of the log at a time, because neighbouring frames repeat each other.
const SHARE_BYTES: u64 = 512 << 10;

pub(super) struct Indexer<'a> {
    pub archive: &'a Archive,
    pub tip: &'a Tip,
    pub index: &'a Index,
    /// The segments that cover the log up to where this starts.
    pub earlier: &'a [Part],
    pub stop: &'a AtomicBool,
    /// Told how many bytes of the log are left.
    pub report: &'a (dyn Fn(u64) + Sync),
}

/// Hands out frames until the round is over.
struct Queue {
    frames: Frames,
    reached: Mark,
    is_closed: bool,
}

impl Indexer<'_> {
    /// Indexes from `from` on, until memory is full or the log ends. Returns how far it came.
    pub fn round(&self, from: Mark) -> Result<(Vec<Segment>, Mark)> {
        let backlog = self.tip.bytes_after(from.offset);
        let workers = ((backlog / WORKER_BYTES) as usize).clamp(1, MAX_WORKERS).min(*CORES);
        let is_large = self.tip.bytes_after(self.tip.volume.start().offset) > LARGE_LOG_BYTES;
        let memory = if is_large { LARGE_MEMORY_BYTES } else { MEMORY_BYTES } / workers;
        let queue = Mutex::new(Queue {
            frames: self.tip.frames(from.offset),
            reached: from,
            is_closed: false,
        });
        let built = on_threads(workers, || {
            self.work(&queue, memory).inspect_err(|_| queue.lock().is_closed = true)
        });
        let segments = built.into_iter().filter_map(Result::transpose).collect::<Result<_>>()?;
        Ok((segments, queue.into_inner().reached))
    }

    fn work(&self, queue: &Mutex<Queue>, memory: usize) -> Result<Option<Segment>> {
        let mut reader = Reader::new(self.archive, &self.tip.volume);
        let (mut builder, mut grown) = (Builder::default(), HashSet::default());
        loop {
            let share = self.take(&mut queue.lock(), builder.memory() >= memory)?;
            if share.is_empty() {
                break;
            }
            for stored in share {
                let frame = reader.read(&stored, |_| true, |turn| builder.add(&turn))?;
                for entry in &frame.entries {
                    if let Entry::Progress(generation, _) = entry
                        && !self.earlier.is_empty()
                        && grown.insert(*generation)
                    {
                        self.add_previews_again(*generation, &mut reader, &mut builder)?;
                    }
                }
            }
        }
        (!builder.is_empty()).then(|| guarded(|| builder.write(self.index))).transpose()
    }

    fn take(&self, queue: &mut Queue, is_full: bool) -> Result<Vec<StoredFrame>> {
        queue.is_closed |= is_full || self.stop.load(Relaxed);
        let left = |queue: &Queue| self.tip.bytes_after(queue.reached.offset);
        let until = left(queue).saturating_sub(SHARE_BYTES);
        let mut share = Vec::new();
        while !queue.is_closed && left(queue) >= until {
            let frame = queue.frames.next().transpose()?;
            queue.reached = frame.as_ref().map_or(self.tip.end, StoredFrame::end);
            queue.is_closed = frame.is_none();
            share.extend(frame);
        }
        (self.report)(left(queue));
        Ok(share)
    }

    /// A turn with a preview may have been indexed before the file with all of its output came.
    fn add_previews_again(
        &self,
        generation: GenerationId,
        reader: &mut Reader,
        builder: &mut Builder,
    ) -> Result<()> {
        let stream = reader.stream(generation)?;
        let mut places = HashSet::default();
        for part in self.earlier {
            guarded(|| {
                if let Some(postings) = part.find_tag(Tag::Overflow, &stream)? {
                    places.extend(part.tagged(&postings)?.map(|doc| part.place(doc)));
                }
                Ok(())
            })?;
        }
        places.into_iter().try_for_each(|place| reader.read_at(&[place], |turn| builder.add(&turn)))
    }
}
