//! A projection's redb file: its rows, and the position of the log that they stand for.
//!
//! Damage to the file becomes [`Error::Derived`], which heals: each page has a checksum, and a panic
//! that a damaged header causes in redb is caught.

mod pages;

use std::fs::File;
use std::io::ErrorKind;
use std::ops::Bound;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use redb::{ReadableDatabase, ReadableTable};
use serde::{Deserialize, Serialize};

use super::tables::Changes;
use crate::error::{Error, IoContext, Result};
use crate::log::{Mark, private_file};
use crate::model::{Epoch, codec};
use pages::CheckedPages;

type Bytes = &'static [u8];

const ROWS: redb::TableDefinition<Bytes, Bytes> = redb::TableDefinition::new("rows");

/// Every other key starts with its table's number.
const CHECKPOINT_KEY: &[u8] = b"";

const READ_CACHE_BYTES: usize = 32 << 20;
const WRITE_CACHE_BYTES: usize = 8 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Checkpoint {
    pub version: u32,
    pub epoch: Epoch,
    pub end: Mark,
}

/// The file as one commit left it.
pub(super) struct Snapshot {
    rows: redb::ReadOnlyTable<Bytes, Bytes>,
    _database: redb::ReadOnlyDatabase,
}

impl Snapshot {
    /// `None` if the file is missing or unusable.
    pub fn open(path: &Path) -> Option<(Self, Checkpoint)> {
        let open = || {
            let pages = CheckedPages::new(File::open(path)?);
            let database = builder(READ_CACHE_BYTES).open_read_only_with_backend(pages)?;
            Ok(Self { rows: database.begin_read()?.open_table(ROWS)?, _database: database })
        };
        let snapshot = guarded(open).ok()?;
        let checkpoint = read_checkpoint(&snapshot.rows).ok()??;
        Some((snapshot, checkpoint))
    }

    pub fn get<T>(&self, key: &[u8], read: impl FnOnce(&[u8]) -> Result<T>) -> Result<Option<T>> {
        get(&self.rows, key, read)
    }

    pub fn range(&self, bounds: (Bound<&[u8]>, Bound<&[u8]>)) -> SavedRows<'_> {
        SavedRows(guarded(|| Ok(self.rows.range(bounds)?)))
    }
}

pub(super) struct SavedRows<'a>(Result<redb::Range<'a, Bytes, Bytes>>);

pub(super) struct SavedRow<'a>(redb::AccessGuard<'a, Bytes>, redb::AccessGuard<'a, Bytes>);

impl SavedRow<'_> {
    pub fn key(&self) -> &[u8] {
        self.0.value()
    }

    pub fn value(&self) -> &[u8] {
        self.1.value()
    }
}

type RedbRow<'a> = redb::Result<(redb::AccessGuard<'a, Bytes>, redb::AccessGuard<'a, Bytes>)>;

impl<'a> SavedRows<'a> {
    fn step(
        &mut self,
        step: impl FnOnce(&mut redb::Range<'a, Bytes, Bytes>) -> Option<RedbRow<'a>>,
    ) -> Option<Result<SavedRow<'a>>> {
        let range = match &mut self.0 {
            Ok(range) => range,
            Err(error) => return Some(Err(error.clone())),
        };
        guarded(|| Ok(step(range).transpose()?.map(|(key, value)| SavedRow(key, value))))
            .transpose()
    }
}

impl<'a> Iterator for SavedRows<'a> {
    type Item = Result<SavedRow<'a>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.step(Iterator::next)
    }
}

impl DoubleEndedIterator for SavedRows<'_> {
    fn next_back(&mut self) -> Option<Self::Item> {
        self.step(DoubleEndedIterator::next_back)
    }
}

/// Lets redb finish what a killed writer left, which a read-only open cannot.
pub(super) fn repair(path: &Path) {
    // A file that this does not mend is replaced.
    let _ = guarded(|| Ok(open_to_write(path)?.close()?));
}

/// Packs the file's pages, unless someone is reading it. The caller holds its lock.
pub(super) fn compact(path: &Path) {
    // The file is as good without.
    let _ = guarded(|| {
        let mut database = open_to_write(path)?;
        database.compact(redb::CompactionMode::Maximum)?;
        Ok(database.close()?)
    });
}

fn open_to_write(path: &Path) -> Result<redb::Database, redb::Error> {
    let pages = CheckedPages::new(private_file().open(path)?);
    Ok(builder(WRITE_CACHE_BYTES).create_with_backend(pages)?)
}

/// Moves the file from checkpoint `from` (`None`: there is no file) to `to`, in one commit.
/// Returns false, and changes nothing, if the file is not at `from`.
pub(super) fn save(
    path: &Path,
    from: Option<Checkpoint>,
    to: Checkpoint,
    changes: &Changes,
) -> Result<bool> {
    let checkpoint = codec::encode(&to).map_err(|error| Error::Derived(error.to_string()))?;
    private_file().create(true).truncate(false).open(path).context("write", path)?;
    guarded(move || {
        let database = open_to_write(path)?;
        let transaction = database.begin_write()?;
        {
            let mut rows = transaction.open_table(ROWS)?;
            if read_checkpoint(&rows).ok() != Some(from) {
                return Ok(false);
            }
            let mut write = |key: &[u8], value: Option<&[u8]>| match value {
                Some(value) => rows.insert(key, value).map(drop),
                None => rows.remove(key).map(drop),
            };
            write(CHECKPOINT_KEY, Some(&checkpoint))?;
            changes.iter().try_for_each(|(key, value)| write(key, value.as_deref()))?;
        }
        transaction.commit()?;
        database.close()?;
        Ok(true)
    })
}

fn builder(cache_bytes: usize) -> redb::Builder {
    let mut builder = redb::Builder::new();
    builder.set_concurrency_mode(redb::ConcurrencyMode::MultiWriter).set_cache_size(cache_bytes);
    builder
}

fn read_checkpoint(rows: &impl ReadableTable<Bytes, Bytes>) -> Result<Option<Checkpoint>> {
    get(rows, CHECKPOINT_KEY, |bytes| {
        codec::decode(bytes).map_err(|error| Error::Derived(error.to_string()))
    })
}

fn get<T>(
    rows: &impl ReadableTable<Bytes, Bytes>,
    key: &[u8],
    read: impl FnOnce(&[u8]) -> Result<T>,
) -> Result<Option<T>> {
    guarded(|| Ok(rows.get(key)?.map(|stored| read(stored.value()))))?.transpose()
}

fn guarded<T>(call: impl FnOnce() -> Result<T, redb::Error>) -> Result<T> {
    match catch_unwind(AssertUnwindSafe(call)) {
        // Deriving the file again would not help, and would throw away what is saved.
        Ok(Err(redb::Error::Io(error)))
            if matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded) =>
        {
            Err(error).context("write", Path::new("derived data"))
        }
        Ok(result) => result.map_err(|error| Error::Derived(error.to_string())),
        Err(_) => Err(Error::Derived("the database's header is malformed".into())),
    }
}
