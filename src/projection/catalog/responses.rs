//! Counts each response once, at its largest usage, for the session with the best claim to it.

use serde::{Deserialize, Serialize};

use super::charges::{Charges, ResponseKey};
use super::numbers::Number;
use super::sessions::SESSIONS;
use crate::error::Result;
use crate::model::{Rate, Response, SessionId, Tally, Time, Usage, codec};
use crate::projection::{Table, Tables};

pub(super) const RESPONSES: Table<ResponseKey, ResponseRow> = Number::Responses.table();
/// An absent session, then each response that it is said to have requested.
pub(super) const AWAITED: Table<(SessionId, ResponseKey), ()> = Number::Awaited.table();

/// How good a session's claim to a response is, best first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Standing {
    Requester,
    Holder,
    Heir,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ResponseRow {
    owner: (Standing, SessionId),
    pub usage: Usage,
    pub model: Option<String>,
    pub at: Option<Time>,
    pub unfinished: bool,
    is_sum: bool,
}

impl ResponseRow {
    fn merged(&self, other: Self) -> Self {
        // A copy without tokens withdraws a sum that the session's own file itemises.
        let size = |row: &Self| {
            (row.is_withdrawn(), row.usage.output_tokens, row.usage.total(), row.usage)
        };
        let largest =
            if (size(self), &self.model) > (size(&other), &other.model) { self } else { &other };
        Self {
            owner: (&self.owner).min(&other.owner).clone(),
            usage: largest.usage,
            model: largest.model.clone(),
            at: self.at.into_iter().chain(other.at).min(),
            unfinished: self.unfinished && other.unfinished,
            is_sum: self.is_sum,
        }
    }

    fn is_withdrawn(&self) -> bool {
        self.usage == Usage::default()
    }

    pub fn standing(&self) -> u8 {
        self.owner.0 as u8
    }

    pub fn rate(&self) -> Rate {
        let request = if self.is_sum { Usage::default() } else { self.usage };
        Rate::of(self.model.as_deref(), &request)
    }

    /// Charges the owner for it or, if it is no longer `owned` in this form, takes that back.
    fn charge(&self, key: ResponseKey, owned: bool, charges: &mut Charges) {
        if self.is_withdrawn() {
            return;
        }
        let tally = Tally::of_response(self.usage, self.unfinished);
        let at = self.at.unwrap_or_default();
        charges.set_imported((&self.owner.1, at), (key, &self.rate(), tally), owned);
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
    let is_sum = copy.is_sum();
    merge(
        key,
        ResponseRow { owner, usage, model: copy.model.clone(), at, unfinished, is_sum },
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
        known.charge(key, false, charges);
    }
    row.charge(key, true, charges);
    tables.put(RESPONSES, &key, &row)
}
