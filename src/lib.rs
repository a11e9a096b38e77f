//! An event-sourced store for the sessions of coding agents.
//!
//! A [`Store`] appends every turn and every child-owned [`SubagentParent`] relation to a log, and
//! derives the session list, the child index and the token counts from it.
//!
//! ```
//! use kinlog::{Role, SessionId, SessionStarted, Store, SubagentParent, Time, Turn};
//!
//! # let folder = tempfile::tempdir()?;
//! let store = Store::open(&folder)?;
//! let (lead, scout) = (SessionId::new("lead")?, SessionId::new("scout")?);
//! let now = Time::now();
//!
//! store.start_session(&lead, SessionStarted::at(now).titled("Find the flaky test"))?;
//! store.spawn(&scout, SessionStarted::at(now), SubagentParent::new(lead.clone()))?;
//! store.append_turn(&scout, Turn::text("t1".parse()?, Role::Assistant, now, "It is the cache."))?;
//!
//! assert_eq!(store.children(&lead)?, [scout]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The root has sessions, events, projections, and what the calls of a [`Store`] take. The rest of
//! each larger job is in a module.

mod control;
mod error;
#[cfg(fuzzing)]
pub mod fuzzing;
#[cfg(feature = "search")]
mod index;
mod ingest;
mod kept_out;
mod log;
mod model;
mod projection;
pub mod query;
mod sources;
mod store;

pub use control::{Control, Progress};
pub use error::{Damage, Error, Result};
#[cfg(feature = "search")]
pub use index::Query;
pub use ingest::SyncOptions;
pub use jiff;
pub use model::{
    Block, CallId, Event, Fact, Frame, Group, Helper, IdFault, Lifecycle, Origin, OriginKind,
    Position, Refusal, Role, RunId, SessionId, SessionStarted, SpawnedBy, StoredEvent,
    SubagentParent, Tagged, Time, Turn, TurnId, Usage,
};
pub use projection::catalog::schema::Counts;
pub use projection::{Key, Projection, Table, Tables};
#[cfg(feature = "search")]
pub use store::SearchOptions;
pub use store::{
    APPENDED, Filter, ForgetPlan, Grouping, MAX_BATCH_BYTES, Page, Paged, Prices, Project,
    ProjectOrder, Replay, Scope, Session, Snapshot, Stats, Store, TreeNode, View,
};

/// The [facts](Fact) that only a sync writes.
pub mod imported {
    pub use crate::model::{Claim, ImportedTurn, Landmark, Response, Span};
}

/// Auditing, backing up, merging, forgetting and salvaging.
pub mod maintenance {
    pub use crate::model::{Tombstone, TombstoneId};
    pub use crate::store::{
        AuditReport, BackupReport, Check, Copies, ForgetTarget, Gap, Holder, MergePlan,
        MergeReport, RewriteReport, Salvage, ShortFile, ShortSession, Violation,
    };
}

/// What a [search](Snapshot::search) finds, and how its query can be wrong.
#[cfg(feature = "search")]
pub mod search {
    pub use crate::index::{DateError, MAX_QUERY_BYTES, QueryError, Snippet, TextKind, parse_date};
    pub use crate::store::{Found, Hit};
}

/// Archiving agents' files, and getting them back.
pub mod sync {
    pub use crate::ingest::{BadGlob, Exclusions, MAX_RECORD_BYTES, SyncFailure, SyncReport};
    pub use crate::model::{GenerationId, ProblemKind};
    pub use crate::sources::{Environment, source_names};
    pub use crate::store::{ArchiveProblem, ArchivedFile, LastSeen, RestoreReport, Resumption};
}

/// Tokens, and what they [cost](Prices::cost).
pub mod usage {
    pub use crate::model::{Bill, Rate, Tally};
    pub use crate::store::{
        Cost, CountedResponse, Money, Price, TokenPrices, UsageReport, UsageRow,
    };
}

/// Property tests run the same cases every time.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config {
        cases,
        rng_seed,
        failure_persistence: None,
        ..Default::default()
    }
}
