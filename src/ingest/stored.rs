//! Reads one archived generation at any offset, to compare a file with it.

use std::cell::RefCell;

use indexmap::IndexMap;

use crate::error::Result;
use crate::model::Span;
use crate::projection::Archive;
use crate::projection::catalog::schema::GenerationRow;
use crate::projection::catalog::{EvidenceReader, FrameCache};

const PAGE_BYTES: u64 = 64 << 10;

/// A generation that fits in these is fetched from the log only once.
const CACHED_PAGES: usize = 64;

pub(super) struct StoredGeneration<'a> {
    pub row: GenerationRow,
    pub archive: &'a Archive,
    frames: &'a RefCell<FrameCache>,
    /// By number, the last used last.
    pages: IndexMap<u64, Vec<u8>>,
}

impl<'a> StoredGeneration<'a> {
    pub fn new(row: GenerationRow, archive: &'a Archive, frames: &'a RefCell<FrameCache>) -> Self {
        Self { row, archive, frames, pages: IndexMap::new() }
    }

    pub fn len(&self) -> u64 {
        self.row.progress.captured.len
    }

    /// Some of the bytes that start at `offset`. It is empty only at the end.
    pub fn bytes_from(&mut self, offset: u64) -> Result<&[u8]> {
        if offset >= self.len() {
            return Ok(&[]);
        }
        Ok(&self.page(offset / PAGE_BYTES)?[(offset % PAGE_BYTES) as usize..])
    }

    /// How many of the first of `bytes` are those that start at `offset`.
    pub fn matching_from(&mut self, offset: u64, bytes: &[u8]) -> Result<usize> {
        let mut matched = 0;
        while matched < bytes.len() {
            let (stored, rest) = (self.bytes_from(offset + matched as u64)?, &bytes[matched..]);
            let len = stored.len().min(rest.len());
            if len == 0 || stored[..len] != rest[..len] {
                return Ok(matched + stored.iter().zip(rest).take_while(|(a, b)| a == b).count());
            }
            matched += len;
        }
        Ok(matched)
    }

    /// How many of the last of `bytes` are those that end at `end`, which lies within the generation.
    pub fn matching_until(&mut self, end: u64, bytes: &[u8]) -> Result<usize> {
        let mut matched = 0;
        while matched < bytes.len() && (matched as u64) < end {
            let last = end - matched as u64 - 1;
            let stored = &self.page(last / PAGE_BYTES)?[..=(last % PAGE_BYTES) as usize];
            let pairs = stored.iter().rev().zip(bytes[..bytes.len() - matched].iter().rev());
            let same = pairs.take_while(|(a, b)| a == b).count();
            matched += same;
            if same < stored.len() {
                break;
            }
        }
        Ok(matched)
    }

    fn page(&mut self, number: u64) -> Result<&[u8]> {
        let page = match self.pages.shift_remove(&number) {
            Some(page) => page,
            None => self.fetch(number)?,
        };
        if self.pages.len() == CACHED_PAGES {
            self.pages.shift_remove_index(0);
        }
        Ok(self.pages.entry(number).or_insert(page))
    }

    fn fetch(&self, number: u64) -> Result<Vec<u8>> {
        let offset = number * PAGE_BYTES;
        let span = Span { offset, len: PAGE_BYTES.min(self.len() - offset) };
        let cache = &mut *self.frames.borrow_mut();
        self.archive.read_files(|tables, log_snapshot| {
            EvidenceReader { tables, epoch_dir: &log_snapshot.epoch_dir, cache }
                .read(self.row.generation.id, span)
        })
    }
}
