//! The index in `derived/search`, and the position of the log that its last commit stands for.

use std::fs::{File, TryLockError};

use tantivy::index::SegmentMeta;
use tantivy::indexer::IndexWriterOptions;
use tantivy::{Index, IndexSettings, IndexWriter, Segment};

use super::checksums::CheckedDirectory;
use super::faults::{checking, guarded};
use super::indexer::{IndexRun, Indexer};
use super::merging::SmallSegments;
use super::schema::{VERSION, schema};
use super::segment::{IndexSegment, OpenSegments};
use super::{MAX_TAIL_BYTES, TAIL_BYTES};
use crate::error::{Error, IoContext, Result};
use crate::log::{HasLogSnapshot, Lock, LogEnd, LogSnapshot, create_private_dir};
use crate::model::Epoch;
use crate::projection::{Archive, Checkpoint, DerivedFile};

/// The segments of one commit, open for reading.
pub(super) struct Commit {
    pub segments: Vec<IndexSegment>,
    pub epoch: Epoch,
    pub end: LogEnd,
    /// How much of the log followed it when it was opened.
    pub backlog: u64,
}

impl Commit {
    pub fn none(log_snapshot: &LogSnapshot) -> Self {
        Self::new(Vec::new(), log_snapshot.epoch_dir.start(), log_snapshot)
    }

    fn new(segments: Vec<IndexSegment>, end: LogEnd, log_snapshot: &LogSnapshot) -> Self {
        Self {
            segments,
            epoch: log_snapshot.epoch_dir.epoch,
            end,
            backlog: log_snapshot.bytes_after(end.offset),
        }
    }
}

/// What the last commit lists.
struct Manifest {
    index: Index,
    segments: Vec<SegmentMeta>,
    end: LogEnd,
}

impl Manifest {
    fn segments(&self) -> Vec<Segment> {
        self.segments.iter().map(|meta| self.index.segment(meta.clone())).collect()
    }
}

pub(super) struct SavedIndex<'a> {
    archive: &'a Archive,
    open_segments: &'a OpenSegments,
    pub file: DerivedFile,
}

impl<'a> SavedIndex<'a> {
    pub fn of(archive: &'a Archive, open_segments: &'a OpenSegments) -> Self {
        Self { archive, open_segments, file: archive.derived.folder("search") }
    }

    /// Held for the whole of a sync, which will index what it captures.
    pub fn sync_lock(&self) -> Result<Lock> {
        self.file.sibling("sync").lock()
    }

    /// It tries a shared lock, so that two searches that check at once do not mistake each other
    /// for a sync.
    pub fn is_syncing(&self) -> bool {
        let lock = File::open(self.file.sibling("sync").lock_path());
        lock.is_ok_and(|lock| matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// How much of the log follows the last commit.
    pub fn backlog(&self) -> Result<u64> {
        let (manifest, log_snapshot) = self.manifest()?;
        let end = manifest.map_or_else(|| log_snapshot.epoch_dir.start(), |manifest| manifest.end);
        Ok(log_snapshot.bytes_after(end.offset))
    }

    /// The last commit. If much of the log follows it, and no sync is seeing to that, another is made.
    pub fn commit_for_search(&self) -> Result<Commit> {
        // A merge in another process may delete files between the reading of their names and of them.
        let commit = match self.last_commit().or_else(|_| self.last_commit()) {
            Err(_) if self.file.is_writable() => self.file.locked(|| self.last_commit())?,
            commit => commit?,
        };
        if commit.backlog <= TAIL_BYTES || self.is_syncing() || !self.file.is_writable() {
            return Ok(commit);
        }
        let update = || self.update(IndexRun::default()).and_then(|()| self.last_commit());
        if commit.backlog > MAX_TAIL_BYTES {
            return self.file.locked(update);
        }
        match self.file.try_locked(update) {
            // So short a tail can be indexed in memory, even if the disk is full.
            Err(error @ Error::Io { .. }) => {
                tracing::info!(%error, "the search index is not saved");
                Ok(commit)
            }
            updated => Ok(updated?.unwrap_or(commit)),
        }
    }

    /// Checks every byte, where a search checks only those that it reads.
    pub fn verify(&self) -> Result<()> {
        let (Some(manifest), _) = self.manifest()? else { return Ok(()) };
        let failing = checking("a segment", || manifest.index.validate_checksum())?;
        match failing.into_iter().min() {
            Some(file) => Err(Error::Derived(format!("{} fails its checksum", file.display()))),
            None => Ok(()),
        }
    }

    /// Waits for the lock, and brings the index level with the log. It ends early if told to stop.
    pub fn lock_and_update(&self, run: IndexRun) -> Result<()> {
        let lock = self.file.lock()?;
        let _guard = match run.control {
            Some(control) => match lock.acquire_unless_stopped(control) {
                Err(Error::Stopped) => return Ok(()),
                guard => guard?,
            },
            None => lock.acquire()?,
        };
        self.update(run)
    }

    /// Builds a new index beside the old, and swaps them.
    pub fn rebuild(&self) -> Result<()> {
        self.file.rebuild(|draft| Self { file: draft.clone(), ..*self }.update(IndexRun::default()))
    }

    fn last_commit(&self) -> Result<Commit> {
        let (manifest, log_snapshot) = self.manifest()?;
        let Some(manifest) = manifest else { return Ok(Commit::none(&log_snapshot)) };
        Ok(Commit::new(self.open_segments.open(&manifest.segments())?, manifest.end, &log_snapshot))
    }

    /// `None` if there is no index, or one of another version or log. The snapshot reaches at least
    /// as far as it.
    fn manifest(&self) -> Result<(Option<Manifest>, LogSnapshot)> {
        let dir = self.file.path();
        let exists = match dir.try_exists() {
            Err(error) if error.kind() == std::io::ErrorKind::NotADirectory => false,
            exists => exists.context("read", &dir)?,
        };
        if !exists {
            return Ok((None, self.archive.log.snapshot()?));
        }
        let (commit, index) = checking("its list of segments", || {
            let index = Index::open(CheckedDirectory::open(&dir)?)?;
            Ok((index.load_metas()?, index))
        })?;
        let log_snapshot = self.archive.log.snapshot()?;
        let checkpoint = commit.payload.and_then(|payload| serde_json::from_str(&payload).ok());
        let end = match checkpoint {
            _ if commit.schema != schema() => None,
            Some(checkpoint @ Checkpoint { end, .. }) => {
                checkpoint.fits(VERSION, &log_snapshot)?.then_some(end)
            }
            None if commit.segments.is_empty() => Some(log_snapshot.epoch_dir.start()),
            None => return Err(Error::Derived("its checkpoint is missing or malformed".into())),
        };
        Ok((end.map(|end| Manifest { index, segments: commit.segments, end }), log_snapshot))
    }

    /// Brings the index level with the log. The caller holds the lock.
    fn update(&self, run: IndexRun) -> Result<()> {
        let (manifest, log_snapshot) = self.manifest()?;
        let manifest = match manifest {
            Some(manifest) => manifest,
            None => self.create(&log_snapshot)?,
        };
        let opened = self.open_segments.open(&manifest.segments())?;
        let Manifest { index, segments, end } = manifest;
        // tantivy does not delete the files of a merged segment while its metadata is held.
        drop(segments);

        let epoch = log_snapshot.epoch_dir.epoch;
        let mut indexer = Indexer::new(self.archive, &index, opened, end, log_snapshot, run)?;
        let options = IndexWriterOptions::builder().num_merge_threads(1).build();
        let mut writer = guarded(|| index.writer_with_options(options))?;
        writer.set_merge_policy(Box::new(SmallSegments { dir: self.file.path() }));
        while let Some((segments, end)) = indexer.round()? {
            guarded(|| {
                commit(&mut writer, segments, &Checkpoint { version: VERSION, epoch, end })
            })?;
        }
        drop(indexer);
        guarded(|| writer.wait_merging_threads())
    }

    /// An empty index, in place of any of another version or log.
    fn create(&self, log_snapshot: &LogSnapshot) -> Result<Manifest> {
        self.file.remove()?;
        create_private_dir(&self.file.path())?;
        let created = guarded(|| {
            let dir = CheckedDirectory::open(&self.file.path())?;
            Index::create(dir, schema(), IndexSettings::default())
        });
        // Half an index would pass for a damaged one.
        let index = created.inspect_err(|_| drop(self.file.remove()))?;
        Ok(Manifest { index, segments: Vec::new(), end: log_snapshot.epoch_dir.start() })
    }
}

fn commit(
    writer: &mut IndexWriter,
    segments: Vec<Segment>,
    checkpoint: &Checkpoint,
) -> tantivy::Result<()> {
    for segment in segments {
        writer.add_segment(segment.meta().clone())?;
    }
    let mut commit = writer.prepare_commit()?;
    commit.set_payload(&serde_json::to_string(checkpoint)?);
    commit.commit().map(drop)
}
