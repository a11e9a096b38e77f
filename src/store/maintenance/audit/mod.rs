//! Checks the log, the archived bytes and the nine invariants.
//!
//! The catalog is what is being checked, so nothing here uses its folds to learn what is true.
//! `log_facts` gathers what the log says, `expected` works out the forest from that in the plainest
//! way, and `answers` holds the catalog against it. Only the ninth invariant runs the folds, as it
//! must.

mod answers;
mod evidence;
mod expected;
mod log_facts;
#[cfg(test)]
mod tests;

use std::panic::resume_unwind;
use std::thread::{self, Scope, ScopedJoinHandle};

use crate::error::{Damage, Error, IoContext, Result};
use crate::log::{HasLogSnapshot, LogSnapshot};
use crate::model::{Position, SessionId};
use crate::projection::catalog;
use crate::projection::catalog::Catalog;
use crate::projection::{Folded, Key, Tables};
use crate::store::Store;
use evidence::Inventory;
use expected::ExpectedForest;
use log_facts::LogFacts;

/// One wrong row makes many differ, so only the first are listed.
const MAX_DIFFERING_ROWS: usize = 100;

/// What an audit found.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct AuditReport {
    /// Frames whose checksums were verified.
    pub frames: u64,
    /// The events in them.
    pub events: u64,
    /// The sessions that those are about.
    pub sessions: u64,
    /// Archived files, each generation counted, that were compared with their digests.
    pub files: u64,
    /// Their size.
    pub archived_bytes: u64,
    /// Subagents whose parent is absent. They are no fault.
    pub orphans: u64,
    /// Sessions whose files or merged stores disagree about them. They are no fault either: each is
    /// settled by content, and is among the store's [problems](Store::problems).
    pub conflicts: u64,
    /// What is broken, in order of check and then of position.
    pub violations: Vec<Violation>,
    damage: Option<Damage>,
}

impl AuditReport {
    /// Whether the log is whole and every invariant holds.
    pub fn is_sound(&self) -> bool {
        self.violations.is_empty()
    }

    /// The damage at which the audit had to stop. Nothing but the log before it was checked.
    pub fn damage(&self) -> Option<&Damage> {
        self.damage.as_ref()
    }
}

/// One thing that is broken.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Violation {
    /// The check that fails.
    pub check: Check,
    /// The event at fault, or else the session's first. For damage, the last event before it.
    pub position: Option<Position>,
    /// The session that it concerns, unless it concerns the whole store.
    pub session: Option<SessionId>,
    /// What was found.
    pub detail: String,
}

/// What an audit checks: the log, the evidence, and the nine invariants in their order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Check {
    /// Each frame is there, and its checksum follows from the one before.
    Log,
    /// Each archived file has the bytes that its digest stands for.
    Evidence,
    /// The child index holds the links that children state, and no others.
    DerivedIndex,
    /// A child has one parent, which never changes.
    OneParent,
    /// A session is a subagent or has an origin, never both.
    UnmixedLineage,
    /// Nobody is their own ancestor.
    NoCycle,
    /// Every session is reachable exactly once from the top-level listing.
    Reachable,
    /// A session's count of subagents equals the rows listed under it.
    SubagentCount,
    /// Each response counts once, and trees and totals are sums of those.
    UsageOnce,
    /// Answers depend on what the log holds, not on its order.
    OrderFree,
    /// The caught-up catalog equals a rebuilt one.
    Rebuildable,
}

impl Check {
    /// The number of the invariant that it checks, from 1 to 9.
    pub fn invariant(self) -> Option<u8> {
        (self > Self::Evidence).then(|| self as u8 - Self::Evidence as u8)
    }
}

impl Store {
    /// Checks the whole store, while appends and queries go on. Damage to the log is a finding of
    /// the report, not an error.
    ///
    /// ```
    /// # let folder = tempfile::tempdir()?;
    /// # let store = kinlog::Store::open(&folder)?;
    /// let report = store.audit()?;
    /// assert!(report.is_sound(), "{:#?}", report.violations);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn audit(&self) -> Result<AuditReport> {
        self.archive.retrying(|| self.audit_once())
    }

    fn audit_once(&self) -> Result<AuditReport> {
        let (mut report, mut log_facts) = (AuditReport::default(), LogFacts::default());
        match self.examine(&mut log_facts, &mut report) {
            Err(Error::Damaged(damage)) => {
                let (position, detail) = (log_facts.last_position, damage.to_string());
                report.violations.push(Violation {
                    check: Check::Log,
                    position,
                    session: None,
                    detail,
                });
                report.damage = Some(damage);
            }
            examined => examined?,
        }
        report.events = log_facts.events;
        report.sessions = log_facts.sessions().count() as u64;
        report.violations.sort();
        Ok(report)
    }

    fn examine(&self, log_facts: &mut LogFacts, report: &mut AuditReport) -> Result<()> {
        let log = &self.archive.log;
        let snapshot = match self.archive.snapshot() {
            Err(damaged @ Error::Damaged(_)) => {
                return read_log(&log.snapshot()?, log_facts, report).and(Err(damaged));
            }
            snapshot => snapshot?,
        };
        let (tables, log_snapshot) = (snapshot.tables(), snapshot.log_snapshot());
        thread::scope(|scope| {
            let differing = self.start(scope, || self.rows_unlike_rebuilt(tables, log_snapshot))?;
            let inventory = read_log(log_snapshot, log_facts, report)?;
            (report.files, report.archived_bytes) = inventory.size();
            let evidence = self.start(scope, || inventory.verify(&log_snapshot.epoch_dir))?;

            let expected = ExpectedForest::of(log_facts);
            (report.orphans, report.conflicts) = (expected.orphans(), expected.conflicts());
            report.violations.extend(expected.broken_rules());
            report.violations.extend(answers::check(tables, &expected)?);
            report.violations.extend(finish(evidence)?);
            report.violations.extend(finish(differing)?.iter().map(|row| row.violation(log_facts)));
            Ok::<_, Error>(())
        })?;
        #[cfg(feature = "search")]
        self.search.mend(&self.archive)?;
        log.checked_snapshot().map(drop)
    }

    fn start<'scope, T: Send + 'scope>(
        &self,
        scope: &'scope Scope<'scope, '_>,
        work: impl FnOnce() -> T + Send + 'scope,
    ) -> Result<ScopedJoinHandle<'scope, T>> {
        thread::Builder::new().spawn_scoped(scope, work).context("start a thread for", self.dir())
    }

    fn rows_unlike_rebuilt(
        &self,
        tables: &Tables,
        log_snapshot: &LogSnapshot,
    ) -> Result<Vec<DifferingRow>> {
        let scratch = self.archive.derived.database("audit");
        Folded::<Catalog>::afresh(scratch, log_snapshot, |rebuilt| {
            let mut rows = Vec::new();
            catalog::differences(tables, rebuilt, |table, key| {
                if rows.len() < MAX_DIFFERING_ROWS {
                    rows.push(DifferingRow { table, key: key.into() });
                }
            })?;
            Ok(rows)
        })
    }
}

fn read_log(
    log_snapshot: &LogSnapshot,
    log_facts: &mut LogFacts,
    report: &mut AuditReport,
) -> Result<Inventory> {
    let mut inventory = Inventory::default();
    for frame in log_snapshot.decoded_frames() {
        let frame = frame?;
        for event in frame.events() {
            log_facts.note(event);
        }
        inventory.note(&frame);
        report.frames += 1;
    }
    Ok(inventory)
}

fn finish<T>(thread: ScopedJoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| resume_unwind(panic))
}

struct DifferingRow {
    table: u8,
    key: Vec<u8>,
}

impl DifferingRow {
    /// It names the session that the key starts with or ends with, if there is one.
    fn violation(&self, log_facts: &LogFacts) -> Violation {
        let mut ids = (0..self.key.len()).filter_map(|at| SessionId::read(&mut &self.key[at..]));
        let known = ids.find_map(|id| log_facts.sessions.get(&id).map(|facts| (id, facts.first)));
        let (session, position) = known.unzip();
        let detail =
            format!("a row of the catalog's table {} differs from a rebuilt one", self.table);
        Violation { check: Check::Rebuildable, position, session, detail }
    }
}
