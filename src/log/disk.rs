//! Every change that the log makes to the disk, behind one interface so that tests can crash it.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, ErrorKind, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use crate::error::{IoContext, Result};

pub(crate) trait Disk: Send + Sync {
    /// Creates an empty file, in place of any that is there.
    fn create(&self, path: &Path) -> Result<LogFile>;
    fn create_dir(&self, path: &Path) -> Result<()>;
    fn write(&self, file: &LogFile, at: u64, bytes: &[u8]) -> Result<()>;
    fn truncate(&self, file: &LogFile, len: u64) -> Result<()>;
    fn sync(&self, file: &LogFile) -> Result<()>;
    fn sync_dir(&self, path: &Path) -> Result<()>;
    fn rename(&self, from: &Path, to: &Path) -> Result<()>;
    /// Removes a folder with all that is in it, if there is one.
    fn remove_dir(&self, path: &Path) -> Result<()>;
    fn free_space(&self, path: &Path) -> Result<u64>;
}

impl dyn Disk + '_ {
    /// Writes a small file whole or not at all, by way of `NAME.new`.
    pub fn replace(&self, dir: &Path, name: &str, bytes: &[u8]) -> Result<()> {
        let draft = self.create(&dir.join(name).with_extension("new"))?;
        self.write(&draft, 0, bytes)?;
        self.sync(&draft)?;
        self.rename(draft.path(), &dir.join(name))?;
        self.sync_dir(dir)
    }
}

pub(crate) struct RealDisk;

impl Disk for RealDisk {
    fn create(&self, path: &Path) -> Result<LogFile> {
        let file = private_file().create(true).truncate(true).open(path).context("create", path)?;
        Ok(LogFile { path: path.to_owned(), file })
    }

    fn create_dir(&self, path: &Path) -> Result<()> {
        create_private_dir(path)
    }

    fn write(&self, file: &LogFile, at: u64, bytes: &[u8]) -> Result<()> {
        write_all_at(&file.file, bytes, at).context("write", &file.path)
    }

    fn truncate(&self, file: &LogFile, len: u64) -> Result<()> {
        file.file.set_len(len).context("truncate", &file.path)
    }

    fn sync(&self, file: &LogFile) -> Result<()> {
        file.file.sync_data().context("sync", &file.path)
    }

    fn sync_dir(&self, path: &Path) -> Result<()> {
        // Windows cannot open a folder as a file; NTFS journals changes to folders by itself.
        if cfg!(windows) {
            return Ok(());
        }
        File::open(path).and_then(|dir| dir.sync_all()).context("sync", path)
    }

    fn rename(&self, from: &Path, to: &Path) -> Result<()> {
        fs::rename(from, to).context("replace", to)
    }

    fn remove_dir(&self, path: &Path) -> Result<()> {
        match fs::remove_dir_all(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed.context("remove", path),
        }
    }

    fn free_space(&self, path: &Path) -> Result<u64> {
        fs4::available_space(path).context("measure", path)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    Read,
    Write,
}

/// An open file that knows its path, for errors. Reading changes nothing, so it needs no [`Disk`].
pub(crate) struct LogFile {
    path: PathBuf,
    file: File,
}

impl LogFile {
    /// `None` if there is no such file.
    pub(super) fn open(path: PathBuf, access: Access) -> Result<Option<Self>> {
        match private_file().write(access == Access::Write).open(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            opened => Ok(Some(Self { file: opened.context("open", &path)?, path })),
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn len(&self) -> Result<u64> {
        (&self.file).seek(SeekFrom::End(0)).context("read", &self.path)
    }

    /// Fills as much of `buffer` as the file has from `at`, and says how much that was.
    pub fn read(&self, at: u64, buffer: &mut [u8]) -> Result<usize> {
        let mut filled = 0;
        while filled < buffer.len() {
            match read_at(&self.file, &mut buffer[filled..], at + filled as u64) {
                Ok(0) => break,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                read => filled += read.context("read", &self.path)?,
            }
        }
        Ok(filled)
    }

    /// Everything from `at` to the end.
    pub fn read_from(&self, at: u64) -> Result<Vec<u8>> {
        let mut bytes = vec![0; self.len()?.saturating_sub(at) as usize];
        let filled = self.read(at, &mut bytes)?;
        bytes.truncate(filled);
        Ok(bytes)
    }
}

/// Creates a folder, and any above it, that only its owner can enter.
pub(crate) fn create_private_dir(path: &Path) -> Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path).context("create", path)
}

/// Options to read and write a file that, if it is created, only its owner can read.
pub(crate) fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.read(true).write(true);
    options
}

#[cfg(unix)]
fn read_at(file: &File, buffer: &mut [u8], at: u64) -> io::Result<usize> {
    std::os::unix::fs::FileExt::read_at(file, buffer, at)
}

#[cfg(unix)]
fn write_all_at(file: &File, bytes: &[u8], at: u64) -> io::Result<()> {
    std::os::unix::fs::FileExt::write_all_at(file, bytes, at)
}

#[cfg(windows)]
fn read_at(file: &File, buffer: &mut [u8], at: u64) -> io::Result<usize> {
    std::os::windows::fs::FileExt::seek_read(file, buffer, at)
}

#[cfg(windows)]
fn write_all_at(file: &File, bytes: &[u8], at: u64) -> io::Result<()> {
    let mut done = 0;
    while done < bytes.len() {
        done += std::os::windows::fs::FileExt::seek_write(file, &bytes[done..], at + done as u64)?;
    }
    Ok(())
}
