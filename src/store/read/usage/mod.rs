//! Tokens and their cost, by time and by who used them.

mod report;

use std::cmp::Reverse;

use jiff::tz::TimeZone;

use crate::store::Prices;

use crate::error::Result;
use crate::model::{Bill, SessionId};
use crate::projection::catalog;
use crate::store::{Filter, Snapshot};
use report::Report;

/// What each row of a [`UsageReport`] stands for.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Grouping {
    /// A day, as `2026-01-15`.
    #[default]
    Day,
    /// A week, named by the date of its Monday.
    Week,
    /// A month, as `2026-01`.
    Month,
    /// A model, as the agent named it.
    Model,
    /// A project's path.
    Project,
    /// A [source](crate::store::Session::source).
    Source,
    /// A machine. A session that several captured counts for the first by name.
    Machine,
    /// A kind of agent, such as `Explore`; or else `main`, `subagent`, `warmup` or `compaction`.
    AgentType,
    /// A top-level session, with all its subagents.
    Tree,
    /// A session of any kind, without its subagents.
    Session,
}

impl Grouping {
    /// Whether rows are spans of time.
    pub fn is_period(self) -> bool {
        matches!(self, Self::Day | Self::Week | Self::Month)
    }

    /// Whether a row's key is a session's id.
    pub fn is_session(self) -> bool {
        matches!(self, Self::Tree | Self::Session)
    }
}

/// Usage, divided into rows that add up to the total.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct UsageReport {
    /// Periods are in order of time, and other rows have the costliest first.
    pub rows: Vec<UsageRow>,
    /// All rows together.
    pub total: UsageRow,
}

/// What one group used.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct UsageRow {
    /// Names the group. `None` gathers what has no recorded time, model, project or machine.
    pub key: Option<String>,
    /// The title, if the group is a session.
    pub title: Option<String>,
    /// All that it used.
    pub bill: Bill,
    /// The part of that which subagents used.
    pub subagents: Bill,
}

impl UsageRow {
    /// `rows` together, without a key.
    pub fn sum(rows: &[Self]) -> Self {
        rows.iter().fold(Self::default(), |mut sum, row| {
            sum.bill += &row.bill;
            sum.subagents += &row.subagents;
            sum
        })
    }
}

impl Snapshot {
    /// What the sessions that match `filter` used, with periods taken in `zone` and other rows
    /// ordered by `prices`.
    ///
    /// The filter's times select responses, not sessions: one that runs past midnight counts on both
    /// days. Only grouping by session costs more with more sessions.
    pub fn usage(
        &self,
        by: Grouping,
        filter: &Filter,
        zone: &TimeZone,
        prices: &Prices,
    ) -> Result<UsageReport> {
        let (mut report, straddlers) = self.read(|tables, _| {
            let mut report = Report::new(by, filter, zone);
            report.add_whole_quarters(tables)?;
            let straddlers = report.sessions_in_cut_quarters(tables)?;
            Ok((report, straddlers))
        })?;
        for (id, filing) in &straddlers {
            report.add_cut_quarters(id, filing, &self.responses(id)?);
        }
        let mut rows = report.into_rows();
        if by.is_session() {
            self.add_titles(&mut rows)?;
        }
        if !by.is_period() {
            let size = |row: &UsageRow| (prices.cost(&row.bill).amount, row.bill.usage().total());
            rows.sort_by_cached_key(|row| Reverse(size(row)));
        }
        Ok(UsageReport { total: UsageRow::sum(&rows), rows })
    }

    fn add_titles(&self, rows: &mut [UsageRow]) -> Result<()> {
        self.read(|tables, _| {
            rows.iter_mut().try_for_each(|row| {
                let id = SessionId::new(row.key.as_deref().unwrap_or_default())?;
                let session = catalog::session_row(tables, &id)?;
                row.title = session.and_then(|session| session.title().map(str::to_owned));
                Ok(())
            })
        })
    }
}
