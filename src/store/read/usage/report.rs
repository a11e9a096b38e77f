//! Adds up the ledger for one report, from the smallest table that can answer it.

use std::collections::BTreeMap;

use jiff::ToSpan;
use jiff::tz::TimeZone;

use super::{Grouping, UsageRow};
use crate::error::Result;
use crate::model::{Bill, Rate, SessionId, Tally, Time};
use crate::projection::Tables;
use crate::projection::catalog;
use crate::projection::catalog::ledger::{Account, Day, Filing, Quarter};
use crate::store::{APPENDED, CountedResponse, Filter};

type RowKey = Option<String>;

pub(super) struct Report<'a> {
    by: Grouping,
    zone: &'a TimeZone,
    since: Option<Time>,
    until: Option<Time>,
    /// The filter without its times.
    sessions: Filter,
    /// The quarters that `since` or `until` falls inside. Only responses say what part of them counts.
    cut_quarters: Vec<Quarter>,
    rows: BTreeMap<RowKey, UsageRow>,
}

impl<'a> Report<'a> {
    pub fn new(by: Grouping, filter: &Filter, zone: &'a TimeZone) -> Self {
        let Filter { since, until, .. } = *filter;
        let inside =
            [since, until].into_iter().flatten().filter(|&at| Quarter::of(at).start() < at);
        Self {
            by,
            zone,
            since,
            until,
            sessions: Filter { since: None, until: None, ..filter.clone() },
            cut_quarters: inside.map(Quarter::of).collect(),
            rows: BTreeMap::new(),
        }
    }

    pub fn into_rows(self) -> Vec<UsageRow> {
        self.rows.into_iter().map(|(key, row)| UsageRow { key, ..row }).collect()
    }

    pub fn add_whole_quarters(&mut self, tables: &Tables) -> Result<()> {
        let needs_no_account = self.by.is_period() || self.by == Grouping::Model;
        if self.by.is_session() {
            self.add_sessions(tables)
        } else if needs_no_account && self.sessions == Filter::default() {
            let first = self.since.map_or(i64::MIN, |since| Quarter::of(since).day());
            for row in catalog::days_from(tables, first) {
                let (number, day) = row?;
                self.add_day(&None, number, &day);
            }
            Ok(())
        } else {
            self.add_accounts(tables)
        }
    }

    fn add_accounts(&mut self, tables: &Tables) -> Result<()> {
        let first = self.since.map_or(i64::MIN, |since| Quarter::of(since).day());
        for account in catalog::accounts(tables)? {
            if self.admits(&account) {
                let key = self.account_key(&account);
                for row in catalog::account_days_from(tables, &account, first) {
                    let (number, day) = row?;
                    self.add_day(&key, number, &day);
                }
            }
        }
        Ok(())
    }

    fn add_sessions(&mut self, tables: &Tables) -> Result<()> {
        for entry in catalog::usage_by_session(tables) {
            let ((id, quarter), bill) = entry?;
            if self.counts_whole(quarter)
                && let Some(filing) = catalog::filing(tables, &id)?
                && self.admits(&filing.account)
            {
                self.add_bill(&id, &filing, quarter.start(), &bill);
            }
        }
        Ok(())
    }

    pub fn sessions_in_cut_quarters(&self, tables: &Tables) -> Result<BTreeMap<SessionId, Filing>> {
        let mut sessions = BTreeMap::new();
        for &quarter in &self.cut_quarters {
            for id in catalog::sessions_active_in(tables, quarter)? {
                if let Some(filing) = catalog::filing(tables, &id)?
                    && self.admits(&filing.account)
                {
                    sessions.insert(id, filing);
                }
            }
        }
        Ok(sessions)
    }

    pub fn add_cut_quarters(&mut self, id: &SessionId, filing: &Filing, all: &[CountedResponse]) {
        for response in all {
            let at = response.at.unwrap_or_default();
            if self.cut_quarters.contains(&Quarter::of(at)) && self.includes(at) {
                self.add_bill(id, filing, at, &response.bill());
            }
        }
    }

    fn admits(&self, account: &Account) -> bool {
        self.sessions == Filter::default() || self.sessions.matcher()(&account.listing())
    }

    fn includes(&self, at: Time) -> bool {
        self.since.is_none_or(|since| at >= since) && self.until.is_none_or(|until| at < until)
    }

    fn counts_whole(&self, quarter: Quarter) -> bool {
        !self.cut_quarters.contains(&quarter) && self.includes(quarter.start())
    }

    /// `owner` is the key of its row, unless that depends on time or model.
    fn add_day(&mut self, owner: &RowKey, number: i64, Day(day): &Day) {
        for ((rate, is_subagent), quarters) in day {
            let quarters = quarters.iter().map(|&(at, tally)| (Quarter::within(number, at), tally));
            let mut runs: Vec<(Period, Tally)> = Vec::new();
            for (quarter, tally) in quarters.filter(|&(quarter, _)| self.counts_whole(quarter)) {
                match runs.last_mut() {
                    Some((period, sum)) if period.end.is_none_or(|end| quarter < end) => {
                        *sum += tally
                    }
                    _ => runs.push((self.period(quarter.start()), tally)),
                }
            }
            for (period, sum) in runs {
                self.add(period.key.or_else(|| owner.clone()), rate, *is_subagent, sum);
            }
        }
    }

    fn add_bill(&mut self, id: &SessionId, filing: &Filing, at: Time, bill: &Bill) {
        let key = match self.by {
            Grouping::Session => Some(id.to_string()),
            Grouping::Tree => Some(filing.root.to_string()),
            _ => self.period(at).key.or_else(|| self.account_key(&filing.account)),
        };
        for (rate, tally) in bill.lines() {
            self.add(key.clone(), rate, filing.account.is_subagent, *tally);
        }
    }

    fn add(&mut self, key: RowKey, rate: &Rate, is_subagent: bool, tally: Tally) {
        let is_model = self.by == Grouping::Model && !rate.model.is_empty();
        let row =
            self.rows.entry(if is_model { Some(rate.model.clone()) } else { key }).or_default();
        row.bill.charge(rate, tally);
        if is_subagent {
            row.subagents.charge(rate, tally);
        }
    }

    fn account_key(&self, account: &Account) -> RowKey {
        match self.by {
            Grouping::Project => account.listing().project,
            Grouping::Source => account.listing().source.or_else(|| Some(APPENDED.into())),
            Grouping::Machine => account.listing().machines.pop_first(),
            Grouping::AgentType => Some(account.agent_type.clone()),
            _ => None,
        }
    }

    fn period(&self, at: Time) -> Period {
        if !self.by.is_period() {
            return Period { key: None, end: None };
        }
        // A response without a time is kept in the very first quarter.
        if Quarter::of(at) == Quarter::within(0, 0) {
            return Period { key: None, end: Some(Quarter::within(0, 1)) };
        }
        let date = self.zone.to_datetime(at.timestamp()).date();
        let key = match self.by {
            Grouping::Week => {
                date.saturating_sub(date.weekday().to_monday_zero_offset().days()).to_string()
            }
            Grouping::Month => date.strftime("%Y-%m").to_string(),
            _ => date.to_string(),
        };
        let midnight = date.tomorrow().and_then(|date| self.zone.to_timestamp(date.into()));
        Period { key: Some(key), end: midnight.ok().map(|end| Quarter::of(end.into())) }
    }
}

/// The row that a time belongs to, and a quarter up to which later times share it.
struct Period {
    key: RowKey,
    end: Option<Quarter>,
}
