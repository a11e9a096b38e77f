//! A projection's redb file: its rows, and the position of the log that they stand for.
//!
//! Each page has a checksum, and only one that fails, or a file that redb finds malformed, is
//! [`Error::Derived`]. A panic in redb is caught, and is a bug unless [`verify`] proves otherwise.

mod pages;

use std::fs::File;
use std::io::ErrorKind;
use std::ops::Bound;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;

use redb::{ReadableDatabase, ReadableTable};

use super::Checkpoint;
use super::changes::{Changes, Direction};
use crate::error::{Error, IoContext, Result, is_system_fault, panic_message};
use crate::log::private_file;
use crate::model::codec;
use pages::CheckedPages;

type Bytes = &'static [u8];

const ROWS: redb::TableDefinition<Bytes, Bytes> = redb::TableDefinition::new("rows");

/// Every other key starts with its table's number.
const CHECKPOINT_KEY: &[u8] = b"";

const READ_CACHE_BYTES: usize = 32 << 20;
const WRITE_CACHE_BYTES: usize = 8 << 20;

/// The file as one commit left it.
#[derive(Clone)]
pub(super) struct SavedTables(Arc<ReadTransaction>);

struct ReadTransaction {
    rows: redb::ReadOnlyTable<Bytes, Bytes>,
    _database: redb::ReadOnlyDatabase,
    path: Box<Path>,
}

impl SavedTables {
    /// `None` if there is no file, if nothing was ever saved in it, or if it needs a repair first.
    pub fn open(path: &Path) -> Result<Option<(Self, Checkpoint)>> {
        let file = match File::open(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            file => file.context("open", path)?,
        };
        let opened = opening(path, || {
            let pages = CheckedPages::new(file);
            let database = match builder(READ_CACHE_BYTES).open_read_only_with_backend(pages) {
                Err(redb::DatabaseError::RepairAborted) => return Ok(None),
                database => database?,
            };
            let rows = match database.begin_read()?.open_table(ROWS) {
                Err(redb::TableError::TableDoesNotExist(_)) => return Ok(None),
                rows => rows?,
            };
            let checkpoint = read_checkpoint(&rows)?;
            let transaction = ReadTransaction { rows, _database: database, path: path.into() };
            Ok(checkpoint.map(|checkpoint| (transaction, checkpoint)))
        })?;
        Ok(opened.map(|(transaction, checkpoint)| (Self(Arc::new(transaction)), checkpoint)))
    }

    /// As `open`, for the holder of the file's lock. It lets redb finish what a killed writer left.
    pub fn open_repairing(path: &Path) -> Result<Option<(Self, Checkpoint)>> {
        match Self::open(path) {
            Ok(None) | Err(Error::Derived(_)) => repair(path).and_then(|()| Self::open(path)),
            opened => opened,
        }
    }

    pub fn get<T>(&self, key: &[u8], read: impl FnOnce(&[u8]) -> Result<T>) -> Result<Option<T>> {
        let stored = guarded("read", &self.0.path, || Ok(self.0.rows.get(key)?))?;
        stored.map(|stored| read(stored.value())).transpose()
    }

    pub fn range(&self, start: &[u8], end: Option<&[u8]>, direction: Direction) -> SavedRows<'_> {
        let bounds = (Bound::Included(start), end.map_or(Bound::Unbounded, Bound::Excluded));
        let path = &self.0.path;
        SavedRows {
            range: guarded("read", path, || Ok(self.0.rows.range(bounds)?)),
            direction,
            path,
        }
    }
}

pub(super) struct SavedRows<'a> {
    range: Result<redb::Range<'a, Bytes, Bytes>>,
    direction: Direction,
    path: &'a Path,
}

pub(super) struct SavedRow<'a>(redb::AccessGuard<'a, Bytes>, redb::AccessGuard<'a, Bytes>);

impl SavedRow<'_> {
    pub fn key(&self) -> &[u8] {
        self.0.value()
    }

    pub fn value(&self) -> &[u8] {
        self.1.value()
    }
}

impl<'a> Iterator for SavedRows<'a> {
    type Item = Result<SavedRow<'a>>;

    fn next(&mut self) -> Option<Self::Item> {
        let range = match &mut self.range {
            Ok(range) => range,
            Err(error) => return Some(Err(error.clone())),
        };
        let row = guarded("read", self.path, || {
            let row =
                if self.direction == Direction::Up { range.next() } else { range.next_back() };
            Ok(row.transpose()?.map(|(key, value)| SavedRow(key, value)))
        });
        row.transpose()
    }
}

/// Reads every row, so that each page that holds one is checked. The caller holds the file's lock,
/// unless it cannot be written.
pub(super) fn verify(path: &Path, is_writable: bool) -> Result<()> {
    // On a full disk a repair fails, and the rows can still be checked.
    if is_writable && let Err(damage @ Error::Derived(_)) = repair(path) {
        return Err(damage);
    }
    let Some((saved, _)) = SavedTables::open(path)? else { return Ok(()) };
    for row in saved.range(&[], None, Direction::Up) {
        row?;
    }
    Ok(())
}

fn repair(path: &Path) -> Result<()> {
    if !path.exists() {
        return Ok(());
    }
    opening(path, || Ok(open_to_write(path)?.close()?))
}

/// Packs the file's pages. Readers would have to wait for it, so it is for a file that has none.
pub(super) fn compact(path: &Path) -> Result<()> {
    guarded("compact", path, || {
        let mut database = open_to_write(path)?;
        database.compact(redb::CompactionMode::Maximum)?;
        Ok(database.close()?)
    })
}

pub(super) fn open_to_write(path: &Path) -> Result<redb::Database, redb::Error> {
    let pages = CheckedPages::new(private_file().open(path)?);
    Ok(builder(WRITE_CACHE_BYTES).create_with_backend(pages)?)
}

/// Moves the file from checkpoint `from` (`None`: there is no file) to `to`, in one commit.
/// The caller holds its lock.
pub(super) fn save(
    path: &Path,
    from: Option<Checkpoint>,
    to: Checkpoint,
    changes: &Changes,
) -> Result<SavedTables> {
    let checkpoint = codec::encode(&to).map_err(|error| Error::Bug(error.to_string()))?;
    private_file().create(true).truncate(false).open(path).context("write", path)?;
    let database = opening(path, || open_to_write(path))?;
    guarded("write", path, move || {
        let transaction = database.begin_write()?;
        let mut rows = transaction.open_table(ROWS)?;
        if read_checkpoint(&rows)? != from {
            return Ok(());
        }
        rows.insert(CHECKPOINT_KEY, &checkpoint[..])?;
        for change in changes.range(&[], None, Direction::Up) {
            match change.value() {
                Some(value) => rows.insert(change.key(), value)?,
                None => rows.remove(change.key())?,
            };
        }
        drop(rows);
        transaction.commit()?;
        Ok(database.close()?)
    })?;
    match SavedTables::open(path)? {
        Some((saved, checkpoint)) if checkpoint == to => Ok(saved),
        _ => Err(Error::Derived("it was deleted or replaced while it was being written".into())),
    }
}

fn builder(cache_bytes: usize) -> redb::Builder {
    let mut builder = redb::Builder::new();
    builder.set_concurrency_mode(redb::ConcurrencyMode::MultiWriter).set_cache_size(cache_bytes);
    builder
}

fn read_checkpoint(
    rows: &impl ReadableTable<Bytes, Bytes>,
) -> Result<Option<Checkpoint>, redb::Error> {
    let Some(stored) = rows.get(CHECKPOINT_KEY)? else { return Ok(None) };
    let malformed = |_| redb::Error::Corrupted("its checkpoint is malformed".into());
    codec::decode(stored.value()).map(Some).map_err(malformed)
}

/// Runs a call to redb, and tells damage from a fault of the system and from a bug.
fn guarded<T>(
    action: &'static str,
    path: &Path,
    call: impl FnOnce() -> Result<T, redb::Error>,
) -> Result<T> {
    match catch_unwind(AssertUnwindSafe(call)) {
        Ok(result) => result.map_err(|error| explain(action, path, error)),
        Err(panic) => Err(Error::Bug(format!("redb panicked: {}", panic_message(&*panic)))),
    }
}

/// As `guarded`, for a call that reads the header. That has no checksum, and all that shows it to be
/// malformed may be a panic.
fn opening<T>(path: &Path, call: impl FnOnce() -> Result<T, redb::Error>) -> Result<T> {
    match catch_unwind(AssertUnwindSafe(call)) {
        Ok(result) => result.map_err(|error| explain("open", path, error)),
        Err(_) => Err(Error::Derived("its header is malformed".into())),
    }
}

fn explain(action: &'static str, path: &Path, error: redb::Error) -> Error {
    use redb::Error::*;
    let cause = match error {
        Io(cause) if is_system_fault(&cause) => cause,
        Io(cause) if cause.kind() != ErrorKind::Other => return Error::Derived(cause.to_string()),
        Corrupted(_) | UpgradeRequired(_) | TableTypeMismatch(_) | TableIsMultimap(_) => {
            return Error::Derived(error.to_string());
        }
        Io(cause) => cause,
        PreviousIo
        | Unsupported
        | DatabaseAlreadyOpen
        | LockProtocolMismatch
        | TransactionInProgress => std::io::Error::other(error.to_string()),
        _ => return Error::Bug(format!("redb failed on {}: {error}", path.display())),
    };
    Error::Io { action, path: path.into(), cause: Arc::new(cause) }
}
