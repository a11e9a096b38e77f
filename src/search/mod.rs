//! Full-text search, as a projection of the log.
//!
//! ```text
//! reader ─▶ passage ─▶ tokens ─▶ inverter ─▶ builder ─▶ segments       (indexer, saved)
//! query ─▶ phrase ─▶ lattice ─▶ select ─▶ rank ─▶ reader ─▶ snippet    (snapshot)
//! ```
//! A commit costs many syncs, so a short tail of the log stays out of the saved index, and whoever
//! searches indexes it in memory. An append is therefore searchable at once, and pays nothing for it.

mod builder;
mod dates;
mod indexer;
mod inverter;
mod lattice;
mod merging;
mod parallel;
mod part;
mod passage;
mod phrase;
mod query;
mod rank;
mod reader;
mod saved;
mod schema;
mod select;
mod snapshot;
mod snippet;
mod tokens;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::thread;

use parking_lot::Mutex;
use tantivy::Index;

pub use dates::{DateError, parse_date};
pub use passage::TextKind;
pub(crate) use query::SessionFilter;
pub use query::{MAX_QUERY_BYTES, Query, QueryError};
pub(crate) use schema::SessionKey;
pub(crate) use snapshot::{Excerpt, Snapshot};
pub use snippet::Snippet;

use crate::error::{Error, Result};
use crate::log::{HasTip, Mark, Tip};
use crate::projection::Archive;
use indexer::{Goal, Indexer};
use part::Part;
use saved::Home;

/// So much of the log is left for each search to index: a few milliseconds' work.
const TAIL_BYTES: u64 = 32 << 10;

/// So much is indexed in memory rather than wait for another process.
const MAX_TAIL_BYTES: u64 = 2 << 20;

/// What one process keeps between searches.
#[derive(Default)]
pub(crate) struct Search {
    latest: Mutex<Option<Arc<Snapshot>>>,
}

impl Search {
    /// Answers `query` from the index, and once more from a new one if that proves damaged.
    pub fn read<T>(
        &self,
        archive: &Archive,
        mut query: impl FnMut(&Snapshot) -> Result<T>,
    ) -> Result<T> {
        let epoch = archive.log.tip()?.volume.epoch;
        let mut answer = || query(&*self.snapshot(archive)?);
        match answer() {
            Err(_) if archive.log.tip()?.volume.epoch != epoch => answer(),
            Err(Error::Derived(_)) => self.rebuild(archive).and_then(|()| answer()),
            answered => answered,
        }
    }

    /// Runs `capture`, and indexes what it added. Searches meanwhile answer from the last commit.
    ///
    /// A capture with much to do calls its argument, to be indexed as it goes. It has to hold the
    /// capture lock by then, because a rewrite waits for the index's lock while holding that one.
    pub fn beside<T>(
        &self,
        archive: &Archive,
        stop: &AtomicBool,
        capture: impl FnOnce(&mut dyn FnMut()) -> Result<T>,
    ) -> Result<T> {
        let home = Home::of(archive);
        let sync_lock = home.sync_lock()?;
        let _syncing = sync_lock.acquire()?;
        let goal = Goal { stop: Some(stop), capture: None };
        let (capturing, done) = crossbeam_channel::bounded(0);
        let captured = thread::scope(|scope| {
            let _capturing = capturing;
            // Whatever it fails to do is done below, where an error is told.
            let follow =
                || drop(home.locked(|| home.update(Goal { capture: Some(&done), ..goal })));
            let mut follow = Some(follow);
            capture(&mut || {
                drop(follow.take().map(|follow| thread::Builder::new().spawn_scoped(scope, follow)))
            })
        })?;

        let tip = archive.log.tip()?;
        let end =
            home.open().map(|saved| saved.map_or_else(|| tip.volume.start(), |saved| saved.end));
        if !end.is_ok_and(|end| tip.bytes_after(end.offset) <= TAIL_BYTES) {
            home.locked(|| home.update(goal))?;
        }
        Ok(captured)
    }

    /// Builds the index again. Searches use the old one until it is done.
    pub fn rebuild(&self, archive: &Archive) -> Result<()> {
        Home::of(archive).rebuild()?;
        *self.latest.lock() = None;
        Ok(())
    }

    /// Builds the index again if any byte of it fails its checksum.
    pub fn mend(&self, archive: &Archive) -> Result<()> {
        let home = Home::of(archive);
        match home.locked(|| home.open()?.map_or(Ok(()), |saved| saved.verify())) {
            Err(Error::Derived(_)) => self.rebuild(archive),
            verified => verified,
        }
    }

    fn snapshot(&self, archive: &Archive) -> Result<Arc<Snapshot>> {
        let tip = archive.log.tip()?;
        let latest = self.latest.lock().clone();
        if let Some(latest) =
            latest.filter(|latest| latest.tip.end == tip.end && latest.unindexed_bytes == 0)
        {
            return Ok(latest);
        }
        let snapshot = Arc::new(open(archive)?);
        *self.latest.lock() = Some(snapshot.clone());
        Ok(snapshot)
    }
}

/// The saved segments, where they end, and the log's tip.
type Opened = (Vec<Part>, Mark, Tip);

fn open(archive: &Archive) -> Result<Snapshot> {
    let home = Home::of(archive);
    let saved = || -> Result<Opened> {
        let saved = home.open()?;
        let tip = archive.log.tip()?;
        let Some(saved) = saved else { return Ok((Vec::new(), tip.volume.start(), tip)) };
        Ok((saved.parts()?, saved.end, tip))
    };
    // A merge in another process may delete files between the reading of their names and of them.
    let mut opened = saved().or_else(|_| saved());
    let backlog = opened.as_ref().ok().map(|(_, end, tip)| tip.bytes_after(end.offset));
    if backlog.is_none_or(|bytes| bytes > TAIL_BYTES) {
        let lock = home.lock()?;
        let guard = match backlog {
            Some(_) if home.is_syncing() => None,
            Some(..=MAX_TAIL_BYTES) => lock.try_acquire()?,
            _ => Some(lock.acquire()?),
        };
        if guard.is_some() {
            home.update(Goal::default())?;
            opened = saved();
        }
    }
    with_tail(archive, opened?)
}

fn with_tail(archive: &Archive, (mut parts, end, tip): Opened) -> Result<Snapshot> {
    let backlog = tip.bytes_after(end.offset);
    if end == tip.end || backlog > MAX_TAIL_BYTES {
        return Ok(Snapshot { parts, tip, unindexed_bytes: backlog });
    }
    let index = Index::create_in_ram(schema::schema());
    let mut indexer =
        Indexer::new(archive, &index, parts.clone(), end, tip.clone(), Goal::default())?;
    while let Some((segments, _)) = indexer.round()? {
        parts.extend(Part::open_all(&segments)?);
    }
    Ok(Snapshot { parts, tip, unindexed_bytes: 0 })
}

/// tantivy does not check what it reads, and may panic on a damaged file. Either way the index heals.
fn guarded<T>(call: impl FnOnce() -> tantivy::Result<T>) -> Result<T> {
    match catch_unwind(AssertUnwindSafe(call)) {
        Ok(result) => result.map_err(|error| Error::Derived(format!("the search index: {error}"))),
        Err(_) => Err(Error::Derived("a file of the search index is malformed".into())),
    }
}
