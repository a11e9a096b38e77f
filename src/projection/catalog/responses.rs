//! Counts each response once, at its largest usage, for the session with the best claim to it.

use std::collections::BTreeMap;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::schema::{AWAITED, RESPONSES, SESSION_USAGE, SESSIONS, USAGE};
use crate::error::Result;
use crate::model::{Bill, Rate, Response, SessionId, Tally, Time, Usage, codec};
use crate::projection::{Key, Table, Tables};

const QUARTER_HOUR_MICROSECONDS: i64 = 15 * 60 * 1_000_000;

pub(super) type ResponseKey = [u8; 12];

/// How good a session's claim to a response is, best first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Standing {
    Requester,
    Holder,
    Heir,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct ResponseRow {
    owner: (Standing, SessionId),
    usage: Usage,
    model: Option<String>,
    at: Option<Time>,
    unfinished: bool,
}

impl ResponseRow {
    fn merged(&self, other: Self) -> Self {
        let size = |row: &Self| (row.usage.output_tokens, row.usage.total(), row.usage);
        let largest =
            if (size(self), &self.model) > (size(&other), &other.model) { self } else { &other };
        Self {
            owner: (&self.owner).min(&other.owner).clone(),
            usage: largest.usage,
            model: largest.model.clone(),
            at: self.at.into_iter().chain(other.at).min(),
            unfinished: self.unfinished && other.unfinished,
        }
    }

    fn charge(&self, charges: &mut Charges, sign: fn(Tally) -> Tally) {
        let tally = sign(Tally::of_response(self.usage, self.unfinished));
        let rate = Rate::of(self.model.as_deref(), &self.usage);
        charges.add(&self.owner.1, self.at.unwrap_or_default(), &rate, tally);
    }
}

pub(super) fn fold(
    holder: &SessionId,
    copy: &Response,
    charges: &mut Charges,
    tables: &mut Tables,
) -> Result<()> {
    let key = codec::truncated(blake3::hash(copy.key.as_bytes()));
    let mut owner =
        (if copy.inherited { Standing::Heir } else { Standing::Holder }, holder.clone());
    if let Some(requester) = &copy.requested_by {
        if tables.get(SESSIONS, requester)?.is_some_and(|row| row.exists) {
            owner = (Standing::Requester, requester.clone());
        } else {
            tables.put(AWAITED, &(requester.clone(), key), &())?;
        }
    }
    let Response { usage, at, unfinished, .. } = *copy;
    merge(
        key,
        ResponseRow { owner, usage, model: copy.model.clone(), at, unfinished },
        charges,
        tables,
    )
}

/// Hands a session that has just arrived the responses that others held for it.
pub(super) fn claim_awaited(
    session: &SessionId,
    charges: &mut Charges,
    tables: &mut Tables,
) -> Result<()> {
    for (awaited, ()) in tables.scan(AWAITED, session).collect::<Result<Vec<_>>>()? {
        tables.remove(AWAITED, &awaited);
        if let Some(row) = tables.get(RESPONSES, &awaited.1)? {
            merge(
                awaited.1,
                ResponseRow { owner: (Standing::Requester, awaited.0), ..row },
                charges,
                tables,
            )?;
        }
    }
    Ok(())
}

fn merge(
    key: ResponseKey,
    mut row: ResponseRow,
    charges: &mut Charges,
    tables: &mut Tables,
) -> Result<()> {
    if let Some(known) = tables.get(RESPONSES, &key)? {
        row = known.merged(row);
        if row == known {
            return Ok(());
        }
        known.charge(charges, |tally| -tally);
    }
    row.charge(charges, |tally| tally);
    tables.put(RESPONSES, &key, &row)
}

/// Changes in usage that are not yet in the tables, by session and quarter of an hour.
#[derive(Default)]
pub(super) struct Charges(HashMap<(SessionId, Time), Bill>);

impl Charges {
    pub fn add(&mut self, session: &SessionId, at: Time, rate: &Rate, tally: Tally) {
        let microseconds =
            at.microseconds() - at.microseconds().rem_euclid(QUARTER_HOUR_MICROSECONDS);
        let quarter = Time::from_microseconds(microseconds).unwrap_or(at);
        self.0.entry((session.clone(), quarter)).or_default().charge(rate, tally);
    }

    /// Writes the changes to the usage tables, and returns their sum for each session.
    pub fn post(self, tables: &mut Tables) -> Result<HashMap<SessionId, Bill>> {
        let mut by_session = HashMap::<SessionId, Bill>::default();
        let mut by_time = BTreeMap::<Time, Bill>::new();
        for (key, change) in self.0 {
            add_to(tables, SESSION_USAGE, &key, &change)?;
            *by_time.entry(key.1).or_default() += &change;
            *by_session.entry(key.0).or_default() += &change;
        }
        by_time.iter().try_for_each(|(quarter, change)| add_to(tables, USAGE, quarter, change))?;
        Ok(by_session)
    }
}

fn add_to<K: Key>(
    tables: &mut Tables,
    table: Table<K, Bill>,
    key: &K,
    change: &Bill,
) -> Result<()> {
    let mut bill = tables.get(table, key)?.unwrap_or_default();
    bill += change;
    if bill.lines().is_empty() {
        tables.remove(table, key);
        return Ok(());
    }
    tables.put(table, key, &bill)
}
