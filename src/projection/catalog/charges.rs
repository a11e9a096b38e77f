//! Brings changes in what sessions used into the usage tables.
//!
//! A session's usage has up to two records: the turns that a runtime appended, and the responses in
//! transcripts. Where it has both, they tell of the same requests and nothing joins one to the other.
//! So the record with more tokens counts, and the other is set aside in case it overtakes that.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::ledger::{Postings, Quarter, SESSION_USAGE};
use super::numbers::Number;
use crate::error::Result;
use crate::model::{Bill, Rate, SessionId, Tally, Time, Turn};
use crate::projection::{Table, Tables};

/// Each session that used anything in a quarter, and the imported responses that it did so with.
pub(super) const OWNED_RESPONSES: Table<(Quarter, SessionId), BTreeSet<ResponseKey>> =
    Number::OwnedResponses.table();

pub(crate) type ResponseKey = [u8; 12];

/// Only for the sessions that own an imported response.
const RECORDED_TOKENS: Table<SessionId, Tokens> = Number::RecordedTokens.table();
/// The record that does not count, for the sessions that have two.
const SET_ASIDE: Table<(SessionId, Quarter), Change> = Number::SetAside.table();

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Record {
    Appended,
    Imported,
}

/// The tokens in each of a session's records, or a change in them.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Tokens {
    appended: i128,
    imported: i128,
}

impl Tokens {
    fn fuller(self) -> Record {
        if self.imported > 0 && self.imported >= self.appended {
            Record::Imported
        } else {
            Record::Appended
        }
    }
}

/// Changes in usage that are not yet in the tables.
#[derive(Default)]
pub(super) struct Charges(HashMap<(SessionId, Quarter, Record), Change>);

#[derive(Default, Serialize, Deserialize)]
struct Change {
    bill: Bill,
    /// The tokens of `bill`, whose own sums wrap where more is taken back than charged.
    tokens: i128,
    /// Responses that came (true) or went (false).
    responses: BTreeMap<ResponseKey, bool>,
}

impl Charges {
    pub fn add_appended(&mut self, session: &SessionId, turn: &Turn) {
        let Some(usage) = turn.usage else { return };
        let rate = Rate::of(turn.model.as_deref(), &usage);
        let change = self.change(session, turn.at, Record::Appended);
        change.bill.charge(&rate, Tally::of_response(usage, false));
        change.tokens += i128::from(usage.total());
    }

    /// Charges `session` for a response or, if it no longer `owns` it in this form, takes that back.
    pub fn set_imported(
        &mut self,
        (session, at): (&SessionId, Time),
        (key, rate, tally): (ResponseKey, &Rate, Tally),
        owns: bool,
    ) {
        let tokens = i128::from(tally.usage.total());
        let change = self.change(session, at, Record::Imported);
        change.bill.charge(rate, if owns { tally } else { -tally });
        change.tokens += if owns { tokens } else { -tokens };
        change.responses.insert(key, owns);
    }

    fn change(&mut self, session: &SessionId, at: Time, record: Record) -> &mut Change {
        self.0.entry((session.clone(), Quarter::of(at), record)).or_default()
    }

    /// Writes the changes to the usage tables, and returns the change in each session's bill.
    pub fn post(self, tables: &mut Tables) -> Result<HashMap<SessionId, Bill>> {
        let mut added = HashMap::<&SessionId, Tokens>::default();
        for ((session, _, record), change) in &self.0 {
            let tokens = added.entry(session).or_default();
            match record {
                Record::Appended => tokens.appended += change.tokens,
                Record::Imported => tokens.imported += change.tokens,
            }
        }
        let mut books = Books { tables, postings: Postings::default(), bills: HashMap::default() };
        let mut counted = HashMap::default();
        for (session, tokens) in added {
            counted.insert(session, books.choose_record(session, tokens)?);
        }
        for ((session, quarter, record), change) in &self.0 {
            let key = (session.clone(), *quarter);
            if counted[session] == *record {
                books.count(key, change)?;
            } else {
                books.set_aside(key, change)?;
            }
        }
        books.postings.post(books.tables)?;
        Ok(books.bills)
    }
}

/// The usage tables, while changes are written to them.
struct Books<'a> {
    tables: &'a mut Tables,
    postings: Postings,
    /// The change so far in each session's bill.
    bills: HashMap<SessionId, Bill>,
}

impl Books<'_> {
    /// Returns the record that counts once a session has `added` tokens more.
    fn choose_record(&mut self, session: &SessionId, added: Tokens) -> Result<Record> {
        let old = match self.tables.get(RECORDED_TOKENS, session)? {
            Some(old) => old,
            None if added.imported == 0 => return Ok(Record::Appended),
            None => {
                let appended = self.counted(session)?.iter().map(|(_, used)| used.tokens).sum();
                Tokens { appended, imported: 0 }
            }
        };
        let new = Tokens {
            appended: old.appended + added.appended,
            imported: old.imported + added.imported,
        };
        if new.imported == 0 {
            self.tables.remove(RECORDED_TOKENS, session);
        } else {
            self.tables.put(RECORDED_TOKENS, session, &new)?;
        }
        if new.fuller() != old.fuller() {
            self.swap_records(session)?;
        }
        Ok(new.fuller())
    }

    /// The record that counts, by quarter.
    fn counted(&self, session: &SessionId) -> Result<Vec<((SessionId, Quarter), Change)>> {
        let mut record = Vec::new();
        for row in self.tables.scan(SESSION_USAGE, session) {
            let ((session, quarter), bill) = row?;
            let owned = self.tables.get(OWNED_RESPONSES, &(quarter, session.clone()))?;
            let responses = owned.into_iter().flatten().map(|key| (key, true)).collect();
            let tokens = bill.usage().total().into();
            record.push(((session, quarter), Change { bill, tokens, responses }));
        }
        Ok(record)
    }

    fn swap_records(&mut self, session: &SessionId) -> Result<()> {
        let counted = self.counted(session)?;
        for (key, used) in &counted {
            self.count(key.clone(), &Change { bill: -&used.bill, ..Change::default() })?;
        }
        for (key, used) in self.tables.scan(SET_ASIDE, session).collect::<Result<Vec<_>>>()? {
            self.tables.remove(SET_ASIDE, &key);
            self.count(key, &used)?;
        }
        for (key, used) in counted {
            self.set_aside(key, &used)?;
        }
        Ok(())
    }

    fn count(&mut self, key: (SessionId, Quarter), change: &Change) -> Result<()> {
        let left = self.postings.charge(&key, &change.bill, self.tables)?;
        let (session, quarter) = key;
        *self.bills.entry(session.clone()).or_default() += &change.bill;
        if left.lines().is_empty() {
            self.tables.remove(OWNED_RESPONSES, &(quarter, session));
            return Ok(());
        }
        self.tables.update(OWNED_RESPONSES, &(quarter, session), |keys| {
            keys.extend(change.responses.keys());
            keys.retain(|key| change.responses.get(key) != Some(&false));
        })
    }

    fn set_aside(&mut self, key: (SessionId, Quarter), change: &Change) -> Result<()> {
        let mut used = self.tables.get(SET_ASIDE, &key)?.unwrap_or_default();
        used.bill += &change.bill;
        used.tokens += change.tokens;
        used.responses.extend(&change.responses);
        used.responses.retain(|_, is_owned| *is_owned);
        if used.bill.lines().is_empty() {
            self.tables.remove(SET_ASIDE, &key);
            return Ok(());
        }
        self.tables.put(SET_ASIDE, &key, &used)
    }
}
