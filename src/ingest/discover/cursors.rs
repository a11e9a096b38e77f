//! Looks cursors up one by one for a small walk, and loads them all for a large one.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use foldhash::HashMap;

use crate::error::Result;
use crate::model::PathKey;
use crate::projection::Archive;
use crate::projection::catalog;
use crate::projection::catalog::schema::FileCursor;

/// All are loaded once a walk has met one in so many of the archive's files.
const LARGE_SHARE: u64 = 16;

pub(super) struct Cursors<'a> {
    archive: &'a Archive,
    /// How many may be looked up one by one, and how many have been asked for.
    allowance: u64,
    asked: AtomicU64,
    all: OnceLock<Result<HashMap<PathKey, FileCursor>>>,
}

impl<'a> Cursors<'a> {
    pub fn of(archive: &'a Archive) -> Result<Self> {
        let totals = archive.read(|tables, _| catalog::totals(tables))?;
        let allowance = totals.generations / LARGE_SHARE;
        Ok(Self { archive, allowance, asked: AtomicU64::new(0), all: OnceLock::new() })
    }

    pub fn get(&self, keys: &[PathKey]) -> Result<Vec<Option<FileCursor>>> {
        let count = keys.len() as u64;
        if self.asked.fetch_add(count, Relaxed) + count <= self.allowance {
            return self.archive.read_files(|tables, _| {
                keys.iter().map(|&key| catalog::cursor(tables, key)).collect()
            });
        }
        let load = || self.archive.read_files(|tables, _| catalog::cursors(tables).collect());
        let all = self.all.get_or_init(load).as_ref().map_err(Clone::clone)?;
        Ok(keys.iter().map(|key| all.get(key).copied()).collect())
    }
}
