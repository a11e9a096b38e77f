//! Usage over time, summed so that no report has to visit responses or sessions.
//!
//! The unit is a quarter of an hour, on which every time zone's midnight falls. A row holds a whole
//! day of them, so a year's report reads 365 rows.

use std::collections::BTreeMap;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::numbers::Number;
use super::schema::Listing;
use super::sessions::{Link, SessionRow};
use crate::error::Result;
use crate::model::{Bill, Helper, Rate, SessionId, Tally, Time};
use crate::projection::{Key, Table, Tables};

/// What each session used in each quarter. The other tables are sums of this one.
pub(super) const SESSION_USAGE: Table<(SessionId, Quarter), Bill> = Number::SessionUsage.table();
pub(super) const FILINGS: Table<SessionId, Filing> = Number::Filings.table();
/// By [`Quarter::day`].
pub(super) const DAYS: Table<i64, Day> = Number::Days.table();
pub(super) const ACCOUNT_DAYS: Table<(Account, i64), Day> = Number::AccountDays.table();

/// A quarter of an hour, counted from 1970.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Quarter(i64);

impl Quarter {
    const MICROSECONDS: i64 = 15 * 60 * 1_000_000;
    const IN_A_DAY: i64 = 24 * 4;

    pub fn of(time: Time) -> Self {
        Self(time.microseconds().div_euclid(Self::MICROSECONDS))
    }

    pub fn within(day: i64, index: u8) -> Self {
        Self(day * Self::IN_A_DAY + i64::from(index))
    }

    pub fn start(self) -> Time {
        Time::from_microseconds(self.0.saturating_mul(Self::MICROSECONDS)).unwrap_or_default()
    }

    /// Its day in UTC, counted from 1970.
    pub fn day(self) -> i64 {
        self.0.div_euclid(Self::IN_A_DAY)
    }

    fn index(self) -> u8 {
        self.0.rem_euclid(Self::IN_A_DAY) as u8
    }
}

impl Key for Quarter {
    fn write(&self, out: &mut Vec<u8>) {
        self.0.write(out);
    }

    fn read(bytes: &mut &[u8]) -> Option<Self> {
        Key::read(bytes).map(Self)
    }
}

/// All that reports filter and group sessions by. Sessions that agree in it are summed together.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Account {
    /// Empty for an appended session.
    source: String,
    /// Empty if there is none.
    project: String,
    machines: Vec<String>,
    pub agent_type: String,
    pub is_subagent: bool,
}

impl Account {
    /// How its sessions are listed, but for their times.
    pub fn listing(&self) -> Listing {
        let unless_empty = |text: &String| (!text.is_empty()).then(|| text.clone());
        Listing {
            source: unless_empty(&self.source),
            project: unless_empty(&self.project),
            machines: self.machines.iter().cloned().collect(),
            ..Listing::default()
        }
    }
}

impl Key for Account {
    fn write(&self, out: &mut Vec<u8>) {
        (u8::from(self.is_subagent), self.machines.len() as u32).write(out);
        let texts = [&self.source, &self.project, &self.agent_type];
        for text in texts.into_iter().chain(&self.machines) {
            text.write(out);
        }
    }

    fn read(bytes: &mut &[u8]) -> Option<Self> {
        let (is_subagent, machines): (u8, u32) = Key::read(bytes)?;
        let (source, project, agent_type) = Key::read(bytes)?;
        let machines = (0..machines).map(|_| Key::read(bytes)).collect::<Option<_>>()?;
        Some(Self { source, project, machines, agent_type, is_subagent: is_subagent == 1 })
    }
}

/// Where a session's usage has been added.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Filing {
    pub account: Account,
    pub root: SessionId,
}

impl Filing {
    fn of(row: &SessionRow) -> Option<Self> {
        let place = row.place.as_ref()?;
        let is_subagent = matches!(place.link, Link::Under(_) | Link::Orphan(_));
        let agent_type = match (row.helper, row.agent_type()) {
            (Some(Helper::Warmup), _) => "warmup",
            (Some(Helper::Compaction), _) => "compaction",
            (None, Some(kind)) => kind,
            (None, None) if is_subagent => "subagent",
            (None, None) => "main",
        };
        let account = Account {
            source: place.listing.source.clone().unwrap_or_default(),
            project: place.listing.project.clone().unwrap_or_default(),
            machines: place.listing.machines.iter().cloned().collect(),
            agent_type: agent_type.into(),
            is_subagent,
        };
        Some(Self { account, root: place.root.clone() })
    }
}

/// A day's usage, in order.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Day(pub Vec<(Series, Vec<(u8, Tally)>)>);

/// A rate, and whether it was subagents that used it.
pub(crate) type Series = (Rate, bool);

impl Day {
    fn add(&mut self, series: &Series, additions: &[(u8, Tally)]) {
        let at = slot(&mut self.0, series);
        let quarters = &mut self.0[at].1;
        for (index, tally) in additions {
            let at = slot(quarters, index);
            quarters[at].1 += *tally;
        }
    }
}

/// The index of `key` in `sorted`, where it is put if it is new.
fn slot<K: Ord + Clone, V: Default>(sorted: &mut Vec<(K, V)>, key: &K) -> usize {
    sorted.binary_search_by(|(known, _)| known.cmp(key)).unwrap_or_else(|at| {
        sorted.insert(at, (key.clone(), V::default()));
        at
    })
}

/// Changes to the days that are not yet in the tables, so that each row is written once.
#[derive(Default)]
pub(super) struct Postings(HashMap<(Account, i64), Day>);

impl Postings {
    /// Records a change in what a session used, and returns what it now has in that quarter.
    pub fn charge(
        &mut self,
        key: &(SessionId, Quarter),
        change: &Bill,
        tables: &mut Tables,
    ) -> Result<Bill> {
        // A new session is filed, with all that it has, once it has a place.
        if let Some(filing) = tables.get(FILINGS, &key.0)? {
            self.add(&filing.account, key.1, change);
        }
        let mut bill = tables.get(SESSION_USAGE, key)?.unwrap_or_default();
        bill += change;
        match bill.lines() {
            [] => tables.remove(SESSION_USAGE, key),
            _ => tables.put(SESSION_USAGE, key, &bill)?,
        }
        Ok(bill)
    }

    /// Moves a session's usage to the account that its new place puts it in.
    pub fn refile(&mut self, id: &SessionId, row: &SessionRow, tables: &mut Tables) -> Result<()> {
        let old = tables.get(FILINGS, id)?;
        let Some(new) = Filing::of(row).filter(|new| old.as_ref() != Some(new)) else {
            return Ok(());
        };
        for entry in tables.scan(SESSION_USAGE, id) {
            let ((_, quarter), bill) = entry?;
            if let Some(old) = &old {
                self.add(&old.account, quarter, &-&bill);
            }
            self.add(&new.account, quarter, &bill);
        }
        tables.put(FILINGS, id, &new)
    }

    fn add(&mut self, account: &Account, quarter: Quarter, change: &Bill) {
        let day = self.0.entry((account.clone(), quarter.day())).or_default();
        for (rate, tally) in change.lines() {
            day.add(&(rate.clone(), account.is_subagent), &[(quarter.index(), *tally)]);
        }
    }

    pub fn post(self, tables: &mut Tables) -> Result<()> {
        let mut by_day = BTreeMap::<i64, Vec<&Day>>::new();
        for (key, change) in &self.0 {
            add_to(tables, ACCOUNT_DAYS, key, &[change])?;
            by_day.entry(key.1).or_default().push(change);
        }
        for (day, changes) in &by_day {
            add_to(tables, DAYS, day, changes)?;
        }
        Ok(())
    }
}

fn add_to<K: Key>(
    tables: &mut Tables,
    table: Table<K, Day>,
    key: &K,
    changes: &[&Day],
) -> Result<()> {
    let mut day = tables.get(table, key)?.unwrap_or_default();
    for (series, quarters) in changes.iter().flat_map(|change| &change.0) {
        day.add(series, quarters);
    }
    day.0.retain_mut(|(_, quarters)| {
        quarters.retain(|(_, tally)| *tally != Tally::default());
        !quarters.is_empty()
    });
    if day.0.is_empty() {
        tables.remove(table, key);
        return Ok(());
    }
    tables.put(table, key, &day)
}
