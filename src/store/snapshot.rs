//! One point of the log, from which any number of questions get answers that agree.

#[cfg(feature = "search")]
use std::collections::BTreeMap;
use std::fmt;
use std::sync::OnceLock;

use jiff::tz::TimeZone;

use super::*;
use crate::error::{Error, Result};
#[cfg(feature = "search")]
use crate::index::Query;
use crate::log::LogSnapshot;
use crate::model::{Bill, SessionId, Turn, TurnId};
use crate::projection::{self, Need, Tables};

/// A store as it was at one moment. It holds no lock, and what is added later does not change it.
///
/// Take one for each answer, and do not keep it idle: the catalog's file cannot reuse the space that
/// it refers to. If the log is rewritten meanwhile, a query may fail with [`Error::StalePosition`].
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # let store = kinlog::Store::open(&folder)?;
/// let snapshot = store.snapshot()?;
/// store.start_session(&"a".parse()?, kinlog::SessionStarted::default())?;
///
/// assert_eq!(snapshot.stats()?.counts.sessions, 0);
/// assert_eq!(store.stats()?.counts.sessions, 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Snapshot {
    pub(super) store: Store,
    catalog: projection::TablesSnapshot,
    /// The same point, derived again after the first proved damaged.
    healed: OnceLock<Box<projection::TablesSnapshot>>,
}

impl Store {
    /// The store as it is now, with all that any process has had acknowledged.
    pub fn snapshot(&self) -> Result<Snapshot> {
        let snapshot = self.archive.retrying(|| self.snapshot_for(Need::Settled))?;
        snapshot.catalog.log_snapshot().keep_open();
        Ok(snapshot)
    }

    /// Answers `query` from a snapshot, and again from a later one if the log is rewritten meanwhile.
    pub fn read<T>(&self, query: impl FnMut(&Snapshot) -> Result<T>) -> Result<T> {
        self.read_needing(Need::Settled, query)
    }

    fn read_needing<T>(
        &self,
        need: Need,
        mut query: impl FnMut(&Snapshot) -> Result<T>,
    ) -> Result<T> {
        self.archive.retrying(|| query(&self.snapshot_for(need)?))
    }

    fn snapshot_for(&self, need: Need) -> Result<Snapshot> {
        let catalog = self.archive.catalog.snapshot(&self.archive.log, need)?;
        Ok(Snapshot { store: self.clone(), catalog, healed: OnceLock::new() })
    }
}

impl Snapshot {
    /// The store that it is of.
    pub fn store(&self) -> &Store {
        &self.store
    }

    pub(super) fn read<T>(
        &self,
        mut query: impl FnMut(&Tables, &LogSnapshot) -> Result<T>,
    ) -> Result<T> {
        self.with_catalog(|catalog| query(catalog.tables(), catalog.log_snapshot()))
    }

    /// A damaged catalog is derived again. That answers for this snapshot if the log has not grown.
    pub(super) fn with_catalog<T>(
        &self,
        mut query: impl FnMut(&projection::TablesSnapshot) -> Result<T>,
    ) -> Result<T> {
        if let Some(healed) = self.healed.get() {
            return query(healed);
        }
        match query(&self.catalog) {
            Err(Error::Derived(_)) => {
                let archive = &self.store.archive;
                archive.catalog.lock().mend()?;
                let healed = archive.retrying(|| archive.snapshot())?;
                let LogSnapshot { epoch_dir, end } = self.catalog.log_snapshot();
                if healed.log_snapshot().end != *end {
                    let (epoch, frame) = (epoch_dir.epoch, end.offset);
                    return Err(Error::StalePosition(crate::Position { epoch, frame, index: 0 }));
                }
                query(self.healed.get_or_init(|| Box::new(healed)))
            }
            answer => answer,
        }
    }
}

impl fmt::Debug for Snapshot {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_tuple("Snapshot").field(&self.store.dir()).finish()
    }
}

/// Gives a store each query of a snapshot, for the caller who has only one question.
macro_rules! from_a_new_snapshot {
    ($need:ident: $(fn $name:ident($($argument:ident: $type:ty),*) -> $answer:ty;)*) => {
        impl Store {$(
            #[doc = concat!("[`Snapshot::", stringify!($name), "`], as the store is now.")]
            pub fn $name(&self, $($argument: $type),*) -> Result<$answer> {
                self.read_needing(Need::$need, |snapshot| snapshot.$name($($argument),*))
            }
        )*}
    };
}

from_a_new_snapshot! { Settled:
    fn session(id: &SessionId) -> Session;
    fn resolve(prefix: &str) -> SessionId;
    fn resolve_strictly(prefix: &str) -> SessionId;
    fn sessions(scope: &Scope, filter: &Filter, page: Page) -> Paged<Session>;
    fn sessions_after(scope: &Scope, filter: &Filter, last: &Session, limit: usize) -> Vec<Session>;
    fn session_offset(scope: &Scope, filter: &Filter, id: &SessionId) -> Option<u64>;
    fn children(id: &SessionId) -> Vec<SessionId>;
    fn ancestors(id: &SessionId) -> Vec<SessionId>;
    fn descendants(id: &SessionId) -> Vec<SessionId>;
    fn tree(id: &SessionId, max_depth: Option<usize>) -> Vec<TreeNode>;
    fn tree_usage(id: &SessionId) -> Bill;
    fn responses(id: &SessionId) -> Vec<CountedResponse>;
    fn usage(by: Grouping, filter: &Filter, zone: &TimeZone, prices: &Prices) -> UsageReport;
    fn stats() -> Stats;
    fn projects(order: ProjectOrder, page: Page) -> Paged<Project>;
    fn problems(page: Page) -> Paged<ArchiveProblem>;
    fn files(id: &SessionId) -> Vec<ArchivedFile>;
    fn tree_files(id: &SessionId) -> Vec<ArchivedFile>;
    fn all_files() -> Vec<ArchivedFile>;
}

// Turns do not depend on the sums of a session's ancestors, so these need not wait for those.
from_a_new_snapshot! { Folded:
    fn turns(id: &SessionId, page: Page) -> Paged<Turn>;
    fn turn_ordinal(id: &SessionId, turn: &TurnId) -> Option<u64>;
}

#[cfg(feature = "search")]
from_a_new_snapshot! { Settled:
    fn search(query: &Query, options: &SearchOptions) -> Found;
    fn tools() -> BTreeMap<String, u64>;
}
