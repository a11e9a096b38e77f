//! The index at one point of the log: the saved segments, and this process's own for what follows them.

use tantivy::Index;

use super::indexer::{IndexRun, Indexer};
use super::saved::Commit;
use super::schema::schema;
use super::segment::IndexSegment;
use super::{MAX_TAIL_BYTES, TAIL_BYTES, guarded};
use crate::error::Result;
use crate::log::{LogEnd, LogSnapshot};
use crate::projection::{Archive, DerivedDir, TablesSnapshot};

/// Each search after an append adds a small segment. Once there are this many, they are replaced by
/// one.
const MAX_SMALL_SEGMENTS: usize = 16;

#[derive(Clone)]
pub(super) struct IndexSnapshot {
    pub segments: Vec<IndexSegment>,
    /// How far they cover the log.
    pub end: LogEnd,
    /// How far the saved ones do.
    saved_end: LogEnd,
    /// How many segments, from the first, are too large to be indexed again, and how far they reach.
    large: (usize, LogEnd),
}

impl IndexSnapshot {
    /// The segments of `commit`. If `earlier` has indexed what follows the same commit, that is kept.
    pub fn starting_from(
        commit: Commit,
        earlier: Option<&Self>,
        log_snapshot: &LogSnapshot,
    ) -> Result<Self> {
        let Commit { segments, epoch, end, .. } = commit;
        log_snapshot.refuse_unless_of(epoch)?;
        let mut index = match earlier {
            // A backup can be replaced by a different log that has the same start.
            Some(earlier) if earlier.saved_end == end && log_snapshot.includes(earlier.end)? => {
                earlier.clone()
            }
            _ => return Ok(Self { large: (segments.len(), end), segments, end, saved_end: end }),
        };
        let (large, large_end) = index.large;
        if index.segments.len() >= large + MAX_SMALL_SEGMENTS {
            index.segments.truncate(large);
            index.end = large_end;
        }
        Ok(index)
    }

    /// How much of the log before `log_snapshot` it does not cover.
    pub fn backlog(&self, log_snapshot: &LogSnapshot) -> u64 {
        log_snapshot.bytes_after(self.end.offset)
    }

    /// Indexes the rest of the log up to the point that the catalog has reached, and saves nothing.
    pub fn extend(&mut self, archive: &Archive, catalog: &TablesSnapshot) -> Result<()> {
        let log_snapshot = catalog.log_snapshot();
        if self.end == log_snapshot.end {
            return Ok(());
        }
        let backlog = self.backlog(log_snapshot);
        // The folder is removed when this returns, but its files stay mapped while the segments are
        // open.
        let folder = if backlog > MAX_TAIL_BYTES { DerivedDir::temporary().ok() } else { None };
        let index = match &folder {
            Some(folder) => guarded(|| Index::create_in_dir(folder.path(), schema()))?,
            None => Index::create_in_ram(schema()),
        };
        let run = IndexRun { catalog: Some(catalog), ..IndexRun::default() };
        let mut indexer = Indexer::new(
            archive,
            &index,
            self.segments.clone(),
            self.end,
            log_snapshot.clone(),
            run,
        )?;
        while let Some((built, _)) = indexer.round()? {
            self.segments.extend(IndexSegment::open_all(&built)?);
        }
        self.end = log_snapshot.end;
        if backlog > TAIL_BYTES {
            self.large = (self.segments.len(), self.end);
        }
        Ok(())
    }
}
