//! Typed, ordered tables: unsaved changes in memory, laid over a snapshot of the saved ones.

use std::any::type_name;
use std::cmp::Ordering;
use std::fmt::Display;
use std::iter::Peekable;
use std::marker::PhantomData;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Key;
use super::changes::{Change, ChangedRows, Changes, Direction};
use super::database::{SavedRow, SavedRows, SavedTables};
use crate::error::{Error, Result};
use crate::model::codec;

/// One table of a projection, from keys `K` to values `V`.
///
/// Values are stored with postcard, so they cannot use serde's `flatten`, `untagged` or
/// `skip_serializing_if`, or hold a `serde_json::Value`. [`Tables::put`] refuses one that does.
#[derive(Debug)]
pub struct Table<K, V> {
    number: u8,
    types: PhantomData<fn(K) -> V>,
}

impl<K, V> Table<K, V> {
    /// Each table of a projection needs a number of its own.
    pub const fn new(number: u8) -> Self {
        Self { number, types: PhantomData }
    }

    fn key(&self, key: &impl Key) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(96);
        bytes.push(self.number);
        key.write(&mut bytes);
        bytes
    }
}

impl<K, V> Clone for Table<K, V> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<K, V> Copy for Table<K, V> {}

/// All the tables of one projection, at one position of the log.
#[derive(Default)]
pub struct Tables {
    pub(super) saved: Option<SavedTables>,
    pub(super) changes: Changes,
    /// The name of the caller's projection that they belong to. `None` for the catalog.
    pub(super) view: Option<&'static str>,
}

impl Tables {
    pub(super) fn empty(view: Option<&'static str>) -> Self {
        Self { view, ..Self::default() }
    }

    /// A copy that later changes do not reach. It costs two references.
    pub(super) fn frozen(&self) -> Self {
        Self { saved: self.saved.clone(), changes: self.changes.clone(), view: self.view }
    }

    /// The value under `key`.
    pub fn get<K: Key, V: DeserializeOwned>(
        &self,
        table: Table<K, V>,
        key: &K,
    ) -> Result<Option<V>> {
        let key = table.key(key);
        let decode = |bytes: &[u8]| self.decode(table, bytes);
        match (self.changes.get(&key[..]), &self.saved) {
            (Some(change), _) => change.value().map(decode).transpose(),
            (None, Some(saved)) => saved.get(&key, decode),
            (None, None) => Ok(None),
        }
    }

    /// Stores `value` under `key`.
    pub fn put<K: Key, V: Serialize + DeserializeOwned>(
        &mut self,
        table: Table<K, V>,
        key: &K,
        value: &V,
    ) -> Result<()> {
        let bytes = codec::encode(value).map_err(|error| self.misfit(table, "be stored", error))?;
        if self.view.is_some() {
            // Some types can be written and never read, which is better found out now.
            self.decode(table, &bytes)?;
        }
        self.changes.insert(Change::new(table.key(key), Some(&bytes)));
        Ok(())
    }

    /// Changes the value under `key`, starting from the default if there is none.
    pub fn update<K: Key, V: Serialize + DeserializeOwned + Default>(
        &mut self,
        table: Table<K, V>,
        key: &K,
        change: impl FnOnce(&mut V),
    ) -> Result<()> {
        let mut value = self.get(table, key)?.unwrap_or_default();
        change(&mut value);
        self.put(table, key, &value)
    }

    /// Removes the row under `key`, if there is one.
    pub fn remove<K: Key, V>(&mut self, table: Table<K, V>, key: &K) {
        let key = table.key(key);
        if self.saved.is_some() {
            self.changes.insert(Change::new(key, None));
        } else {
            self.changes.remove(&key[..]);
        }
    }

    /// The rows whose key starts with `prefix`, in order of key. The prefix is the first part or
    /// parts of a tuple key, or `()` for every row.
    pub fn scan<K: Key, V: DeserializeOwned, P: Key>(
        &self,
        table: Table<K, V>,
        prefix: &P,
    ) -> impl Iterator<Item = Result<(K, V)>> + use<'_, K, V, P> {
        let start = table.key(prefix);
        self.rows(table, &start, after(&start).as_deref(), Direction::Up)
    }

    /// As [`scan`](Self::scan), from the last key down.
    pub fn scan_back<K: Key, V: DeserializeOwned, P: Key>(
        &self,
        table: Table<K, V>,
        prefix: &P,
    ) -> impl Iterator<Item = Result<(K, V)>> + use<'_, K, V, P> {
        self.scan_back_before(table, prefix, None)
    }

    /// The rows from `start`, a key or a prefix of one, to the end of the table.
    pub fn scan_from<K: Key, V: DeserializeOwned, P: Key>(
        &self,
        table: Table<K, V>,
        start: &P,
    ) -> impl Iterator<Item = Result<(K, V)>> + use<'_, K, V, P> {
        self.rows(table, &table.key(start), after(&[table.number]).as_deref(), Direction::Up)
    }

    /// As [`scan_back`](Self::scan_back), from the last key that is below `end`.
    pub(crate) fn scan_back_before<K: Key, V: DeserializeOwned, P: Key>(
        &self,
        table: Table<K, V>,
        prefix: &P,
        end: Option<&K>,
    ) -> impl Iterator<Item = Result<(K, V)>> + use<'_, K, V, P> {
        let start = table.key(prefix);
        let end = end.map(|end| table.key(end)).or_else(|| after(&start));
        self.rows(table, &start, end.as_deref(), Direction::Down)
    }

    /// The keys, each with its table's number, under which `self` and `other` hold different things.
    pub(crate) fn differences<K, V>(
        &self,
        other: &Self,
        ignored: Table<K, V>,
        mut found: impl FnMut(u8, &[u8]),
    ) -> Result<()> {
        let [mut ours, mut theirs] =
            [self, other].map(|tables| tables.raw_rows(&[0], None, Direction::Up));
        let (mut our, mut their) = (ours.next().transpose()?, theirs.next().transpose()?);
        while let Some(key) = our.iter().chain(&their).map(Row::key).min() {
            let [our_value, their_value] = [&our, &their]
                .map(|row| row.as_ref().filter(|row| row.key() == key).map(Row::value));
            if let Some((&table, key)) = key.split_first()
                && table != ignored.number
                && our_value != their_value
            {
                found(table, key);
            }
            let (is_ours, is_theirs) = (our_value.is_some(), their_value.is_some());
            if is_ours {
                our = ours.next().transpose()?;
            }
            if is_theirs {
                their = theirs.next().transpose()?;
            }
        }
        Ok(())
    }

    fn rows<K: Key, V: DeserializeOwned>(
        &self,
        table: Table<K, V>,
        start: &[u8],
        end: Option<&[u8]>,
        direction: Direction,
    ) -> impl Iterator<Item = Result<(K, V)>> + use<'_, K, V> {
        self.raw_rows(start, end, direction).map(move |row| {
            let row = row?;
            let key = row.key().get(1..).and_then(|mut key| K::read(&mut key));
            let key =
                key.ok_or_else(|| self.misfit(table, "be read back", "a key does not fit"))?;
            Ok((key, self.decode(table, row.value())?))
        })
    }

    fn raw_rows(&self, start: &[u8], end: Option<&[u8]>, direction: Direction) -> Rows<'_> {
        Rows {
            changes: self.changes.range(start, end, direction).peekable(),
            saved: self.saved.as_ref().map(|saved| saved.range(start, end, direction).peekable()),
            direction,
        }
    }

    fn decode<K, V: DeserializeOwned>(&self, table: Table<K, V>, bytes: &[u8]) -> Result<V> {
        codec::decode(bytes).map_err(|error| self.misfit(table, "be read back", error))
    }

    /// A row has passed its checksum by now, so it is the type that is at fault and not the file.
    #[cold]
    fn misfit<K, V>(&self, table: Table<K, V>, fails_to: &str, cause: impl Display) -> Error {
        let (number, value) = (table.number, type_name::<V>());
        let why = format!("the {value} in table {number} cannot {fails_to} ({cause})");
        let Some(name) = self.view else { return Error::Bug(why) };
        let rule = "A value needs a type of fixed shape, and a changed type needs a new VERSION";
        Error::BadView { name, why: format!("{why}. {rule}") }
    }
}

/// The first key that does not start with `prefix`.
fn after(prefix: &[u8]) -> Option<Vec<u8>> {
    let last = prefix.iter().rposition(|&byte| byte < u8::MAX)?;
    Some([&prefix[..last], &[prefix[last] + 1]].concat())
}

enum Row<'a> {
    Changed(&'a [u8], &'a [u8]),
    Saved(SavedRow<'a>),
}

impl Row<'_> {
    fn key(&self) -> &[u8] {
        match self {
            Self::Changed(key, _) => key,
            Self::Saved(row) => row.key(),
        }
    }

    fn value(&self) -> &[u8] {
        match self {
            Self::Changed(_, value) => value,
            Self::Saved(row) => row.value(),
        }
    }
}

/// Merges changed rows into saved ones.
struct Rows<'a> {
    changes: Peekable<ChangedRows<'a>>,
    saved: Option<Peekable<SavedRows<'a>>>,
    direction: Direction,
}

impl<'a> Rows<'a> {
    fn next_saved(&mut self) -> Option<Result<Row<'a>>> {
        Some(self.saved.as_mut()?.next()?.map(Row::Saved))
    }
}

impl<'a> Iterator for Rows<'a> {
    type Item = Result<Row<'a>>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let Some(change) = self.changes.peek() else { return self.next_saved() };
            let order = match (self.saved.as_mut().and_then(Peekable::peek), self.direction) {
                (None, _) => Ordering::Less,
                (Some(Err(_)), _) => Ordering::Greater,
                (Some(Ok(saved)), Direction::Up) => change.key().cmp(saved.key()),
                (Some(Ok(saved)), Direction::Down) => saved.key().cmp(change.key()),
            };
            match order {
                Ordering::Greater => return self.next_saved(),
                Ordering::Equal => drop(self.next_saved()),
                Ordering::Less => {}
            }
            let change = self.changes.next()?;
            if let Some(value) = change.value() {
                return Some(Ok(Row::Changed(change.key(), value)));
            }
        }
    }
}
