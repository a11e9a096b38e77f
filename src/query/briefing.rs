//! What a store holds, in brief, and whether that is up to date.

use serde::Serialize;

use super::{ListSessions, Snapshot};
use crate::error::Result;
use crate::model::Time;
#[cfg(feature = "search")]
use crate::store;
use crate::store::Page;

/// After this long without a sync, a store is stale.
const STALE_AFTER: jiff::SignedDuration = jiff::SignedDuration::from_hours(24);

/// Whether an answer is likely to lack recent sessions.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Freshness {
    /// The store has no session.
    Empty,
    /// Its last sync is over a day old.
    Stale {
        /// The whole days since.
        days: u64,
    },
    /// Neither.
    Fresh,
}

impl Freshness {
    /// How fresh the store is at `now`.
    pub fn read(snapshot: &Snapshot, now: Time) -> Result<Self> {
        if ListSessions::new(Page::first(0)).run(snapshot)?.total == 0 {
            return Ok(Self::Empty);
        }
        let age = snapshot
            .store()
            .last_sync()
            .map(|last| now.timestamp().duration_since(last.timestamp()));
        Ok(match age {
            Some(age) if age > STALE_AFTER => Self::Stale { days: age.as_hours() as u64 / 24 },
            _ => Self::Fresh,
        })
    }
}

/// A store's totals, and what leads each of its lists.
#[cfg(feature = "search")]
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Briefing {
    /// The totals.
    pub stats: store::Stats,
    /// The tools that most turns call.
    pub tools: Vec<super::ToolCount>,
    /// The five costliest models.
    pub models: Vec<store::UsageRow>,
    /// The five most recently active projects.
    pub projects: Vec<store::Project>,
}

#[cfg(feature = "search")]
impl Briefing {
    const MODELS: usize = 5;
    const PROJECTS: Page = Page::first(5);

    /// Reads it, with models ranked by `prices`.
    pub fn read(snapshot: &Snapshot, prices: &store::Prices) -> Result<Self> {
        // Without dates or periods, the zone makes no difference.
        let (all, zone) = (store::Filter::default(), jiff::tz::TimeZone::UTC);
        let mut models = snapshot.usage(store::Grouping::Model, &all, &zone, prices)?.rows;
        models.truncate(Self::MODELS);
        Ok(Self {
            stats: snapshot.stats()?,
            tools: super::ToolCount::top(snapshot.tools()?),
            models,
            projects: snapshot.projects(store::ProjectOrder::Activity, Self::PROJECTS)?.items,
        })
    }
}
