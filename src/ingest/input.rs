//! Where the bytes of a stream come from.

use std::cell::Cell;
use std::fs::{self, File, Metadata};
use std::io::{self, BufRead, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use crate::model::FileStamp;

pub(super) trait Input {
    /// The stream's bytes from `offset` to its end. Only one reader is in use at a time.
    fn read_from(&self, offset: u64) -> io::Result<Box<dyn Read + '_>>;
}

/// A file up to the size that it had when it was found, so that one that keeps growing still ends.
pub(super) struct FileInput<'a> {
    file: File,
    size: u64,
    bytes_read: &'a Cell<u64>,
}

impl<'a> FileInput<'a> {
    pub fn open(path: &Path, size: u64, bytes_read: &'a Cell<u64>) -> io::Result<Self> {
        Ok(Self { file: File::open(path)?, size, bytes_read })
    }
}

impl Input for FileInput<'_> {
    fn read_from(&self, offset: u64) -> io::Result<Box<dyn Read + '_>> {
        (&self.file).seek(SeekFrom::Start(offset))?;
        Ok(Box::new(Read::take(self, self.size.saturating_sub(offset))))
    }
}

impl Read for &FileInput<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (&self.file)
            .read(buffer)
            .inspect(|&read| self.bytes_read.update(|total| total + read as u64))
    }
}

/// What an input unpacks to. zstd cannot seek, so each reading starts from the first byte.
pub(super) struct Unpacked<'a>(pub &'a dyn Input);

impl Input for Unpacked<'_> {
    fn read_from(&self, offset: u64) -> io::Result<Box<dyn Read + '_>> {
        skipping(offset, zstd::Decoder::new(self.0.read_from(0)?)?)
    }
}

/// JSON files as one stream of rows: a line for each, with its kind and its content.
pub(super) struct Gathered<'a> {
    pub files: Vec<(&'static str, PathBuf)>,
    pub bytes_read: &'a Cell<u64>,
}

impl Input for Gathered<'_> {
    fn read_from(&self, offset: u64) -> io::Result<Box<dyn Read + '_>> {
        let count = |line: &Vec<u8>| self.bytes_read.update(|total| total + line.len() as u64);
        skipping(offset, joined(self.files.iter().map(move |file| row_of(file).inspect(count))))
    }
}

pub(super) fn row_of((kind, path): &(&str, PathBuf)) -> io::Result<Vec<u8>> {
    let file = fs::read(path)?;
    let json = file.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&file).trim_ascii();
    let mut line = format!(r#"{{"table":"{kind}","row":{{"data":"#).into_bytes();
    line.extend(json.iter().map(|&byte| if byte == b'\n' { b' ' } else { byte }));
    line.extend(b"}}\n");
    Ok(line)
}

/// Reads one stretch after another.
pub(super) fn joined(mut stretches: impl Iterator<Item = io::Result<Vec<u8>>>) -> impl Read {
    let mut current = io::Cursor::new(Vec::new());
    ReadWith(move |buffer: &mut [u8]| {
        while current.fill_buf()?.is_empty()
            && let Some(stretch) = stretches.next()
        {
            current = io::Cursor::new(stretch?);
        }
        current.read(buffer)
    })
}

pub(super) struct ReadWith<F>(pub F);

impl<F: FnMut(&mut [u8]) -> io::Result<usize>> Read for ReadWith<F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0(buffer)
    }
}

fn skipping<'a>(offset: u64, mut reader: impl Read + 'a) -> io::Result<Box<dyn Read + 'a>> {
    io::copy(&mut reader.by_ref().take(offset), &mut io::sink())?;
    Ok(Box::new(reader))
}

pub(super) fn open_unpacked(path: &Path, is_compressed: bool) -> io::Result<Box<dyn Read>> {
    let file = File::open(path)?;
    Ok(if is_compressed { Box::new(zstd::Decoder::new(file)?) } else { Box::new(file) })
}

/// Adds up to `len` bytes to `buffer`, and returns whether there were as many.
pub(super) fn read_more(
    reader: &mut dyn Read,
    len: usize,
    buffer: &mut Vec<u8>,
) -> io::Result<bool> {
    // Growing by an eighth, not by doubling, keeps a huge record within a bound close to its size.
    if buffer.capacity() - buffer.len() <= len {
        buffer.try_reserve_exact(len + 1 + buffer.len() / 8)?;
    }
    Ok(reader.take(len as u64).read_to_end(buffer)? == len)
}

pub(super) fn stamp_of(metadata: &Metadata) -> FileStamp {
    let modified = metadata.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    let stamp = FileStamp {
        size: metadata.len(),
        modified_ns: modified.unwrap_or_default().as_nanos() as i64,
        ..FileStamp::default()
    };
    #[cfg(unix)]
    let stamp = {
        use std::os::unix::fs::MetadataExt;
        let change = crate::model::ChangeToken::of_ctime(metadata.ctime(), metadata.ctime_nsec());
        FileStamp { change, inode: metadata.ino(), ..stamp }
    };
    stamp
}
