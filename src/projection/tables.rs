//! Typed, ordered tables: unsaved changes in memory, laid over a snapshot of the saved ones.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::iter::Peekable;
use std::marker::PhantomData;
use std::ops::Bound;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Key;
use super::database::{SavedRow, Snapshot};
use crate::error::{Error, Result};
use crate::model::codec;

/// One table of a projection, from keys `K` to values `V`.
///
/// Values are stored with postcard, so they cannot use serde's `flatten`, `untagged` or `skip_serializing_if`.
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

/// Rows not yet saved. `None` removes a saved row.
pub(super) type Changes = BTreeMap<Box<[u8]>, Option<Box<[u8]>>>;

/// All the tables of one projection, at one position of the log.
#[derive(Default)]
pub struct Tables {
    pub(super) saved: Option<Snapshot>,
    pub(super) changes: Changes,
}

impl Tables {
    /// The value under `key`.
    pub fn get<K: Key, V: DeserializeOwned>(
        &self,
        table: Table<K, V>,
        key: &K,
    ) -> Result<Option<V>> {
        let key = table.key(key);
        match (self.changes.get(&key[..]), &self.saved) {
            (Some(changed), _) => changed.as_deref().map(decode).transpose(),
            (None, Some(saved)) => saved.get(&key, decode),
            (None, None) => Ok(None),
        }
    }

    /// Stores `value` under `key`.
    pub fn put<K: Key, V: Serialize>(
        &mut self,
        table: Table<K, V>,
        key: &K,
        value: &V,
    ) -> Result<()> {
        let value = codec::encode(value).map_err(|error| Error::Derived(error.to_string()))?;
        self.changes.insert(table.key(key)[..].into(), Some(value[..].into()));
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
            self.changes.insert(key[..].into(), None);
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
        self.rows(&start, after(&start).as_deref(), Direction::Up)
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
        self.rows(&table.key(start), after(&[table.number]).as_deref(), Direction::Up)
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
        self.rows(&start, end.as_deref(), Direction::Down)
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
        start: &[u8],
        end: Option<&[u8]>,
        direction: Direction,
    ) -> impl Iterator<Item = Result<(K, V)>> + use<'_, K, V> {
        self.raw_rows(start, end, direction).map(|row| row?.decoded())
    }

    fn raw_rows(&self, start: &[u8], end: Option<&[u8]>, direction: Direction) -> Rows<'_> {
        let bounds = (Bound::Included(start), end.map_or(Bound::Unbounded, Bound::Excluded));
        let changes = Directed(Some(self.changes.range::<[u8], _>(bounds)), direction);
        let saved = Directed(self.saved.as_ref().map(|saved| saved.range(bounds)), direction);
        Rows { changes: changes.peekable(), saved: saved.peekable(), direction }
    }
}

/// The first key that does not start with `prefix`.
fn after(prefix: &[u8]) -> Option<Vec<u8>> {
    let last = prefix.iter().rposition(|&byte| byte < u8::MAX)?;
    Some([&prefix[..last], &[prefix[last] + 1]].concat())
}

fn decode<V: DeserializeOwned>(bytes: &[u8]) -> Result<V> {
    codec::decode(bytes).map_err(|error| Error::Derived(format!("a row does not decode: {error}")))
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

    fn decoded<K: Key, V: DeserializeOwned>(&self) -> Result<(K, V)> {
        let key = self.key().get(1..).and_then(|mut key| K::read(&mut key));
        Ok((
            key.ok_or_else(|| Error::Derived("a key does not decode".into()))?,
            decode(self.value())?,
        ))
    }
}

#[derive(Clone, Copy)]
enum Direction {
    Up,
    Down,
}

struct Directed<I>(Option<I>, Direction);

impl<I: DoubleEndedIterator> Iterator for Directed<I> {
    type Item = I::Item;

    fn next(&mut self) -> Option<I::Item> {
        match self.1 {
            Direction::Up => self.0.as_mut()?.next(),
            Direction::Down => self.0.as_mut()?.next_back(),
        }
    }
}

type ChangedRows<'a> = std::collections::btree_map::Range<'a, Box<[u8]>, Option<Box<[u8]>>>;

/// Merges changed rows into saved ones.
struct Rows<'a> {
    changes: Peekable<Directed<ChangedRows<'a>>>,
    saved: Peekable<Directed<super::database::SavedRows<'a>>>,
    direction: Direction,
}

impl<'a> Iterator for Rows<'a> {
    type Item = Result<Row<'a>>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let change_first = match (self.changes.peek(), self.saved.peek(), self.direction) {
                (None, ..) | (_, Some(Err(_)), _) => Ordering::Greater,
                (_, None, _) => Ordering::Less,
                (Some((key, _)), Some(Ok(saved)), Direction::Up) => key[..].cmp(saved.key()),
                (Some((key, _)), Some(Ok(saved)), Direction::Down) => saved.key().cmp(key),
            };
            match change_first {
                Ordering::Greater => return self.saved.next().map(|row| row.map(Row::Saved)),
                Ordering::Equal => drop(self.saved.next()),
                Ordering::Less => {}
            }
            if let (key, Some(value)) = self.changes.next()? {
                return Some(Ok(Row::Changed(key, value)));
            }
        }
    }
}
