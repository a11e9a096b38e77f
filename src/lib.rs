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

mod control;
mod error;
#[cfg(fuzzing)]
pub mod fuzzing;
mod ingest;
mod kept_out;
mod log;
mod model;
mod projection;
pub mod query;
#[cfg(feature = "search")]
mod search;
mod sources;
mod store;

pub use control::{Control, Progress};
pub use error::{Damage, Error, Result};
pub use ingest::{BadGlob, Exclusions, MAX_RECORD_BYTES, SyncFailure, SyncOptions, SyncReport};
pub use model::*;
pub use projection::catalog::schema::Counts;
pub use projection::{Key, Projection, Table, Tables};
#[cfg(feature = "search")]
pub use search::{DateError, MAX_QUERY_BYTES, Query, QueryError, Snippet, TextKind, parse_date};
pub use sources::{Environment, source_names};
pub use store::*;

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
