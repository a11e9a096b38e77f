//! Stores each of redb's pages with a checksum after it.
//!
//! redb trusts the pages that it reads: a damaged one can hide rows, or make it panic or loop. Its
//! own check reads the whole file, which is too slow for every command.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::ops::Bound;

use redb::backends::FileBackend;
use redb::{BackendError, StorageBackend};

const PAGE_BYTES: usize = 4096;
const STORED_BYTES: usize = PAGE_BYTES + 4;

type Result<T> = std::result::Result<T, BackendError>;

#[derive(Debug)]
pub(super) struct CheckedPages(FileBackend);

impl CheckedPages {
    pub fn new(file: File) -> Self {
        Self(FileBackend::new(file))
    }
}

fn checksum(number: u64, page: &[u8]) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new_with_initial(number as u32);
    hasher.update(page);
    hasher.finalize().to_le_bytes()
}

/// The first page holds redb's header, which it writes in parts and checks for itself.
fn is_header(offset: u64, len: usize) -> bool {
    offset + len as u64 <= PAGE_BYTES as u64
}

/// The number of the first page of a range, and how many it has.
fn pages(offset: u64, len: usize) -> Result<(u64, usize)> {
    if offset == 0 || !offset.is_multiple_of(PAGE_BYTES as u64) || !len.is_multiple_of(PAGE_BYTES) {
        return Err(unsound("a range is not whole pages"));
    }
    Ok((offset / PAGE_BYTES as u64, len / PAGE_BYTES))
}

fn unsound(what: &str) -> BackendError {
    io::Error::new(ErrorKind::InvalidData, what).into()
}

/// Locks lie on the header or far beyond the file, so they need no translation.
macro_rules! pass_on {
    ($($lock:ident -> $answer:ty),*) => {$(
        fn $lock(&self, start: Bound<u64>, end: Bound<u64>) -> Result<$answer> {
            self.0.$lock(start, end)
        }
    )*};
}

impl StorageBackend for CheckedPages {
    fn len(&self) -> Result<u64> {
        Ok(self.0.len()? / STORED_BYTES as u64 * PAGE_BYTES as u64)
    }

    fn set_len(&self, len: u64) -> Result<()> {
        self.0.set_len(len.div_ceil(PAGE_BYTES as u64) * STORED_BYTES as u64)
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<()> {
        if is_header(offset, out.len()) {
            return self.0.read(offset, out);
        }
        let (first, count) = pages(offset, out.len())?;
        let mut stored = vec![0; count * STORED_BYTES];
        self.0.read(first * STORED_BYTES as u64, &mut stored)?;
        let pairs = stored.chunks(STORED_BYTES).zip(out.chunks_mut(PAGE_BYTES));
        for (number, (stored, page)) in (first..).zip(pairs) {
            page.copy_from_slice(&stored[..PAGE_BYTES]);
            if stored[PAGE_BYTES..] != checksum(number, page) {
                return Err(unsound("a page fails its checksum"));
            }
        }
        Ok(())
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<()> {
        if is_header(offset, data.len()) {
            return self.0.write(offset, data);
        }
        let (first, count) = pages(offset, data.len())?;
        let mut stored = Vec::with_capacity(count * STORED_BYTES);
        for (number, page) in (first..).zip(data.chunks(PAGE_BYTES)) {
            stored.extend(page);
            stored.extend(checksum(number, page));
        }
        self.0.write(first * STORED_BYTES as u64, &stored)
    }

    fn sync_data(&self) -> Result<()> {
        self.0.sync_data()
    }

    fn close(&self) -> Result<()> {
        self.0.close()
    }

    pass_on!(
        try_lock_range -> bool,
        try_lock_shared_range -> bool,
        lock_range -> (),
        lock_shared_range -> (),
        unlock_range -> (),
        query_lock_range -> bool
    );
}
