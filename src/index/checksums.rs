//! Stores the index's files with checksums, and checks each block when it is first read.
//!
//! tantivy trusts what it reads, and its own checksum covers a whole file, which is too much to read
//! for each search. Here a file is followed by a CRC for each of its blocks.

use std::io::{self, BufWriter, ErrorKind, Write};
use std::mem::take;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crc32fast::Hasher;
use tantivy::directory::error::{DeleteError, LockError, OpenReadError, OpenWriteError};
use tantivy::directory::{
    AntiCallToken, DirectoryLock, FileHandle, Lock, MmapDirectory, OwnedBytes, TerminatingWrite,
    WatchCallback, WatchHandle, WritePtr,
};
use tantivy::{Directory, HasLen};

const BLOCK_BYTES: usize = 8 << 10;
const CRC_BYTES: usize = 4;

#[derive(Debug, Clone)]
pub(super) struct CheckedDirectory(MmapDirectory);

impl CheckedDirectory {
    pub fn open(dir: &Path) -> tantivy::Result<Self> {
        Ok(Self(MmapDirectory::open(dir)?))
    }
}

fn unsound() -> io::Error {
    io::Error::new(ErrorKind::InvalidData, "a block fails its checksum")
}

/// What follows a small file that is read whole.
fn last_line(contents: &[u8]) -> Vec<u8> {
    format!("{:08x}\n", crc32fast::hash(contents)).into()
}

impl Directory for CheckedDirectory {
    fn get_file_handle(&self, path: &Path) -> Result<Arc<dyn FileHandle>, OpenReadError> {
        let failed = |error| OpenReadError::wrap_io_error(error, path.into());
        let stored = self.0.open_read(path)?.read_bytes().map_err(failed)?;
        let blocks = stored.len().div_ceil(BLOCK_BYTES + CRC_BYTES);
        let len = stored.len().checked_sub(blocks * CRC_BYTES).ok_or_else(|| failed(unsound()))?;
        let (data, crcs) = stored.split(len);
        let is_checked = (0..blocks).map(|_| AtomicBool::new(false)).collect();
        Ok(Arc::new(CheckedFile { data, crcs, is_checked }))
    }

    fn open_write(&self, path: &Path) -> Result<WritePtr, OpenWriteError> {
        let file = self.0.open_write(path)?;
        let writer = CheckedWriter { file, block: Hasher::new(), block_len: 0, crcs: Vec::new() };
        Ok(BufWriter::new(Box::new(writer)))
    }

    fn atomic_read(&self, path: &Path) -> Result<Vec<u8>, OpenReadError> {
        let mut stored = self.0.atomic_read(path)?;
        // An earlier version's file is JSON alone. Its checkpoint will show it to be out of date.
        if stored.ends_with(b"}\n") || stored.ends_with(b"]\n") {
            return Ok(stored);
        }
        let line = stored.split_off(stored.len().saturating_sub(last_line(&[]).len()));
        if line != last_line(&stored) {
            return Err(OpenReadError::wrap_io_error(unsound(), path.into()));
        }
        Ok(stored)
    }

    fn atomic_write(&self, path: &Path, data: &[u8]) -> io::Result<()> {
        self.0.atomic_write(path, &[data, &last_line(data)].concat())
    }

    fn delete(&self, path: &Path) -> Result<(), DeleteError> {
        self.0.delete(path)
    }

    fn exists(&self, path: &Path) -> Result<bool, OpenReadError> {
        self.0.exists(path)
    }

    fn sync_directory(&self) -> io::Result<()> {
        self.0.sync_directory()
    }

    fn acquire_lock(&self, lock: &Lock) -> Result<DirectoryLock, LockError> {
        self.0.acquire_lock(lock)
    }

    fn watch(&self, callback: WatchCallback) -> tantivy::Result<WatchHandle> {
        self.0.watch(callback)
    }
}

#[derive(Debug)]
struct CheckedFile {
    data: OwnedBytes,
    crcs: OwnedBytes,
    is_checked: Vec<AtomicBool>,
}

impl HasLen for CheckedFile {
    fn len(&self) -> usize {
        self.data.len()
    }
}

impl FileHandle for CheckedFile {
    fn read_bytes(&self, range: Range<usize>) -> io::Result<OwnedBytes> {
        for number in range.start / BLOCK_BYTES..range.end.div_ceil(BLOCK_BYTES) {
            if self.is_checked[number].load(Relaxed) {
                continue;
            }
            let start = number * BLOCK_BYTES;
            let block = &self.data[start..self.data.len().min(start + BLOCK_BYTES)];
            if crc32fast::hash(block).to_le_bytes() != self.crcs[number * CRC_BYTES..][..CRC_BYTES]
            {
                return Err(unsound());
            }
            self.is_checked[number].store(true, Relaxed);
        }
        Ok(self.data.slice(range))
    }
}

struct CheckedWriter {
    file: WritePtr,
    block: Hasher,
    block_len: usize,
    crcs: Vec<u8>,
}

impl CheckedWriter {
    fn end_block(&mut self) {
        self.crcs.extend(take(&mut self.block).finalize().to_le_bytes());
        self.block_len = 0;
    }
}

impl Write for CheckedWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.file.write(bytes)?;
        let mut rest = &bytes[..written];
        while !rest.is_empty() {
            let (piece, after) = rest.split_at(rest.len().min(BLOCK_BYTES - self.block_len));
            self.block.update(piece);
            self.block_len += piece.len();
            if self.block_len == BLOCK_BYTES {
                self.end_block();
            }
            rest = after;
        }
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

impl TerminatingWrite for CheckedWriter {
    fn terminate_ref(&mut self, token: AntiCallToken) -> io::Result<()> {
        if self.block_len > 0 {
            self.end_block();
        }
        self.file.write_all(&self.crcs)?;
        self.file.terminate_ref(token)
    }
}
