//! The responses behind a session's bill.

use crate::error::Result;
use crate::model::{Bill, Rate, SessionId, Tally, Time, Turn, Usage, codec};
use crate::projection::catalog;
use crate::projection::catalog::{ResponseKey, ResponseRow};
use crate::store::read::session;
use crate::store::{Page, Snapshot};

/// A model's response as it is counted: once, however many files hold it, at its largest usage.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct CountedResponse {
    /// Identifies it in every archive: 24 hexadecimal digits.
    pub key: String,
    /// When the model answered, if that was recorded.
    pub at: Option<Time>,
    /// The model that answered.
    pub model: Option<String>,
    /// Its tokens.
    pub usage: Usage,
    /// Whether no copy records its end, so that its output is a floor.
    pub unfinished: bool,
    /// How good its session's claim to it is: 0 made the request, 1 holds it, 2 only inherited it.
    /// Among the sessions of several archives the lowest wins, and then the lowest id.
    pub standing: u8,
    rate: Rate,
}

impl CountedResponse {
    fn imported(key: ResponseKey, row: ResponseRow) -> Self {
        let (standing, rate) = (row.standing(), row.rate());
        let ResponseRow { at, model, usage, unfinished, .. } = row;
        Self { key: hex(key), at, model, usage, unfinished, standing, rate }
    }

    fn appended(session: &SessionId, Turn { id, at, model, usage, .. }: Turn) -> Option<Self> {
        let (key, usage) = (hex(codec::digest(&[session.as_bytes(), id.as_bytes()])), usage?);
        let rate = Rate::of(model.as_deref(), &usage);
        Some(Self { key, at: Some(at), model, usage, unfinished: false, standing: 0, rate })
    }

    /// A bill for it alone, to [price](crate::store::Prices::cost).
    pub fn bill(&self) -> Bill {
        let mut bill = Bill::default();
        bill.charge(&self.rate, Tally::of_response(self.usage, self.unfinished));
        bill
    }
}

fn hex(key: ResponseKey) -> String {
    key.iter().map(|byte| format!("{byte:02x}")).collect()
}

impl Snapshot {
    /// The responses that make up a session's [own](crate::store::Session::own) bill, earliest first.
    pub fn responses(&self, id: &SessionId) -> Result<Vec<CountedResponse>> {
        let (mut responses, billed) = self.read(|tables, _| {
            let billed = session::row(tables, id)?.1.own.total().responses;
            let rows = catalog::responses_of(tables, id)?.into_iter();
            let imported: Vec<_> =
                rows.map(|(key, row)| CountedResponse::imported(key, row)).collect();
            Ok((imported, billed))
        })?;
        // Otherwise the bill is that of its appended turns, which carry their own usage.
        if (responses.len() as u64) < billed {
            let turns = self.turns(id, Page::ALL)?.items.into_iter();
            responses.extend(turns.filter_map(|turn| CountedResponse::appended(id, turn)));
        }
        responses.sort_by(|a, b| (a.at, &a.key).cmp(&(b.at, &b.key)));
        Ok(responses)
    }
}
