//! The public handle: appending, queries, and upkeep.

mod append;
#[cfg(test)]
mod crash_tests;
mod maintenance;
mod pricing;
mod read;
mod replay;
mod restore;
mod resume;
mod snapshot;
mod sync;
mod view;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

pub use append::MAX_BATCH_BYTES;
pub use maintenance::audit::{AuditReport, Check, Violation};
pub use maintenance::backup::BackupReport;
pub use maintenance::merge::{MergePlan, MergeReport};
pub use maintenance::rewrite::{
    Copies, ForgetPlan, ForgetTarget, Gap, Holder, RewriteReport, Salvage, ShortFile, ShortSession,
};
pub use pricing::{Cost, Money, Price, Prices, TokenPrices};
pub use read::files::{ArchivedFile, LastSeen};
pub use read::lineage::TreeNode;
pub use read::listing::{Filter, Scope};
pub use read::overview::{Project, ProjectOrder, Stats};
pub use read::page::{Page, Paged};
pub use read::problems::ArchiveProblem;
pub use read::responses::CountedResponse;
#[cfg(feature = "search")]
pub use read::search::{Found, Hit, SearchOptions};
pub use read::session::{APPENDED, Session};
pub use read::usage::{Grouping, UsageReport, UsageRow};
pub use replay::Replay;
pub use restore::RestoreReport;
pub use resume::Resumption;
pub use snapshot::Snapshot;
pub use view::View;

use crate::error::Result;
use crate::log::{Disk, RealDisk};
use crate::projection::{Archive, RebuildObserver};
use append::CommitQueue;

/// A store, open for reading and writing.
///
/// Clones share one handle, and any number of threads and processes may use a store at once. Every
/// query sees all that any of them has had acknowledged.
#[derive(Clone)]
pub struct Store {
    archive: Arc<Archive>,
    commits: Arc<CommitQueue>,
    #[cfg(feature = "search")]
    search: Arc<crate::index::Search>,
}

impl Store {
    /// Opens the store in the folder `dir`, and creates it if there is none.
    pub fn open(dir: impl AsRef<Path>) -> Result<Self> {
        Self::open_on(dir.as_ref(), Arc::new(RealDisk), None)
    }

    /// As [`open`](Self::open). Whenever a call has to derive much from the log, `observer` is told
    /// the bytes done and the bytes in all.
    pub fn open_observed(
        dir: impl AsRef<Path>,
        observer: impl Fn(u64, u64) + Send + Sync + 'static,
    ) -> Result<Self> {
        Self::open_on(dir.as_ref(), Arc::new(RealDisk), Some(Arc::new(observer)))
    }

    /// Opens the store in `dir` for queries, audits and restores. Nothing there is created or changed,
    /// and a folder that holds no store is refused. Whatever writes fails with
    /// [`Error::ReadOnly`](crate::Error::ReadOnly).
    ///
    /// What `derived/` lacks is derived in memory, or in a private temporary folder.
    pub fn open_read_only(dir: impl AsRef<Path>) -> Result<Self> {
        Archive::open_read_only(dir.as_ref(), Arc::new(RealDisk)).map(Self::around)
    }

    pub(crate) fn open_on(
        dir: &Path,
        disk: Arc<dyn Disk>,
        observer: Option<RebuildObserver>,
    ) -> Result<Self> {
        Archive::open(dir, disk, observer).map(Self::around)
    }

    fn around(archive: Archive) -> Self {
        Self {
            archive: Arc::new(archive),
            commits: Arc::default(),
            #[cfg(feature = "search")]
            search: Arc::default(),
        }
    }

    /// The store's folder.
    pub fn dir(&self) -> &Path {
        &self.archive.dir
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_tuple("Store").field(&self.dir()).finish()
    }
}
