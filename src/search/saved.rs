//! The index in `derived/search`, and the position of the log that its last commit stands for.

use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use tantivy::indexer::IndexWriterOptions;
use tantivy::{Index, IndexWriter, Segment};

use super::guarded;
use super::indexer::{Goal, Indexer};
use super::merging::SmallSegments;
use super::part::Part;
use super::schema::{VERSION, schema};
use crate::error::{Error, IoContext, Result};
use crate::log::{HasTip, Lock, Mark, Tip, create_private_dir};
use crate::model::Epoch;
use crate::projection::Archive;

const SYNC_LOCK: &str = ".sync.lock";

/// The payload of each commit.
#[derive(Serialize, Deserialize)]
struct Checkpoint {
    version: u32,
    epoch: Epoch,
    end: Mark,
}

/// The index as one commit left it.
pub(super) struct Saved {
    index: Index,
    segments: Vec<Segment>,
    pub end: Mark,
}

impl Saved {
    pub fn parts(&self) -> Result<Vec<Part>> {
        Part::open_all(&self.segments)
    }

    /// Checks every byte, which reading does not.
    pub fn verify(&self) -> Result<()> {
        match guarded(|| self.index.validate_checksum())?.into_iter().min() {
            Some(file) => Err(Error::Derived(format!(
                "{} of the search index fails its checksum",
                file.display()
            ))),
            None => Ok(()),
        }
    }
}

pub(super) struct Home<'a> {
    archive: &'a Archive,
    dir: PathBuf,
}

impl<'a> Home<'a> {
    pub fn of(archive: &'a Archive) -> Self {
        Self { archive, dir: archive.derived_dir().join("search") }
    }

    /// Held to change the index.
    pub fn lock(&self) -> Result<Lock> {
        self.lock_named(".lock")
    }

    /// Held for the whole of a sync, which will index what it captures.
    pub fn sync_lock(&self) -> Result<Lock> {
        self.lock_named(SYNC_LOCK)
    }

    /// It asks for a shared lock, so that two who ask do not take each other for a sync.
    pub fn is_syncing(&self) -> bool {
        let lock = File::open(self.beside(SYNC_LOCK));
        lock.is_ok_and(|lock| matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// It is opened each time, because `derived/` may be deleted.
    fn lock_named(&self, suffix: &str) -> Result<Lock> {
        create_private_dir(&self.archive.derived_dir())?;
        Lock::open(&self.beside(suffix))
    }

    fn beside(&self, suffix: &str) -> PathBuf {
        let mut path = self.dir.clone().into_os_string();
        path.push(suffix);
        path.into()
    }

    /// `None` if there is no index. One that is damaged, or not of this log, is [`Error::Derived`].
    pub fn open(&self) -> Result<Option<Saved>> {
        if !self.dir.exists() {
            return Ok(None);
        }
        let index = guarded(|| Index::open_in_dir(&self.dir))?;
        let commit = guarded(|| index.load_metas())?;
        // Read after the commit, so that it cannot lie before the commit's checkpoint.
        let tip = self.archive.log.tip()?;
        let end = match commit.payload.and_then(|payload| serde_json::from_str(&payload).ok()) {
            None if commit.segments.is_empty() && commit.schema == schema() => tip.volume.start(),
            Some(Checkpoint { version: VERSION, epoch, end })
                if epoch == tip.volume.epoch && holds(&tip, end) =>
            {
                end
            }
            _ => return Err(Error::Derived("the search index is not of this log".into())),
        };
        let segments = commit.segments.into_iter().map(|meta| index.segment(meta)).collect();
        Ok(Some(Saved { index, segments, end }))
    }

    /// Brings the index level with the log, from nothing if it is unusable. The caller holds the lock.
    pub fn update(&self, goal: Goal) -> Result<()> {
        match self.extend(goal) {
            Err(Error::Derived(_) | Error::StalePosition(_)) => {
                self.remove().and_then(|()| self.extend(goal))
            }
            extended => extended,
        }
    }

    /// Builds a new index beside the old, and swaps them.
    pub fn rebuild(&self) -> Result<()> {
        let draft = Self { archive: self.archive, dir: self.beside(".new") };
        draft.locked(|| {
            draft.remove()?;
            draft.update(Goal::default())?;
            self.locked(|| {
                self.remove()?;
                fs::rename(&draft.dir, &self.dir).context("replace", &self.dir)
            })
        })
    }

    /// Waits for the lock, and holds it while `change` runs.
    pub fn locked<T>(&self, change: impl FnOnce() -> Result<T>) -> Result<T> {
        let lock = self.lock()?;
        let _guard = lock.acquire()?;
        change()
    }

    /// The caller holds the lock.
    pub fn remove(&self) -> Result<()> {
        match fs::remove_dir_all(&self.dir) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed.context("remove", &self.dir),
        }
    }

    fn extend(&self, goal: Goal) -> Result<()> {
        let tip = self.archive.log.tip()?;
        let saved = match self.open()? {
            Some(saved) => saved,
            None => {
                create_private_dir(&self.dir)?;
                let index = guarded(|| Index::create_in_dir(&self.dir, schema()))?;
                Saved { index, segments: Vec::new(), end: tip.volume.start() }
            }
        };
        let parts = saved.parts()?;
        let Saved { index, segments, end } = saved;
        // While they are held, the files of those that get merged stay on disk.
        drop(segments);

        let epoch = tip.volume.epoch;
        let mut indexer = Indexer::new(self.archive, &index, parts, end, tip, goal)?;
        let options = IndexWriterOptions::builder().num_merge_threads(1).build();
        let mut writer = guarded(|| index.writer_with_options(options))?;
        writer.set_merge_policy(Box::new(SmallSegments { dir: self.dir.clone() }));
        while let Some((segments, end)) = indexer.round()? {
            guarded(|| {
                commit(&mut writer, segments, &Checkpoint { version: VERSION, epoch, end })
            })?;
        }
        drop(indexer);
        guarded(|| writer.wait_merging_threads())
    }
}

fn holds(tip: &Tip, mark: Mark) -> bool {
    mark == tip.end || (mark.offset < tip.end.offset && tip.volume.has(mark).unwrap_or(false))
}

fn commit(
    writer: &mut IndexWriter,
    segments: Vec<Segment>,
    checkpoint: &Checkpoint,
) -> tantivy::Result<()> {
    segments.into_iter().try_for_each(|segment| writer.add_segment(segment.meta().clone()))?;
    let mut commit = writer.prepare_commit()?;
    commit.set_payload(&serde_json::to_string(checkpoint)?);
    commit.commit().map(drop)
}
