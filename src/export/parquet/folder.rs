//! One store's files in an export's folder. Other stores' may lie beside them, and are left alone.
//!
//! New files are written in a hidden folder, under names that no reader's pattern matches, and are
//! then renamed into place. So a reader never meets half a file. All that is new is as private as
//! the store.

use std::collections::BTreeSet;
use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::Error;

pub struct Folder {
    dir: PathBuf,
    file_name: String,
    staging: PathBuf,
    /// Exports of one store to one folder take turns.
    _lock: File,
}

impl Folder {
    pub fn open(dir: &Path, identity: &str) -> Result<Self, Error> {
        create_private_dir(dir)?;
        let path = dir.join(format!(".{identity}.lock"));
        let lock = private_file().open(&path).map_err(at(&path))?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => {
                tracing::warn!("Waiting for another export to {}.", dir.display());
                lock.lock().map_err(at(&path))?;
            }
            Err(TryLockError::Error(error)) => return Err(at(&path)(error)),
        }
        let folder = Self {
            dir: dir.into(),
            file_name: format!("{identity}.parquet"),
            staging: dir.join(format!(".{identity}.new")),
            _lock: lock,
        };
        match fs::remove_dir_all(&folder.staging) {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            removed => removed.map_err(at(&folder.staging))?,
        }
        Ok(folder)
    }

    /// Adds to the new file of `partition`, a path below the folder.
    pub fn append(&self, partition: &Path, bytes: &[u8]) -> Result<File, Error> {
        let (dir, path) = (self.staging.join(partition), self.draft(partition));
        create_private_dir(&dir)?;
        let mut file = private_file().open(&path).map_err(at(&path))?;
        file.write_all(bytes).map_err(at(&path))?;
        Ok(file)
    }

    /// Puts the new files in place, and removes the store's older ones.
    pub fn publish(&self, tables: &[&str], partitions: &[PathBuf]) -> Result<Published, Error> {
        let mut published = Published::default();
        let mut new = BTreeSet::new();
        for partition in partitions {
            let dir = self.dir.join(partition);
            let path = dir.join(&self.file_name);
            create_private_dir(&dir)?;
            fs::rename(self.draft(partition), &path).map_err(at(&path))?;
            published.bytes += path.metadata().map_err(at(&path))?.len();
            new.insert(path);
        }
        let mut other_stores = BTreeSet::new();
        for table in tables.iter().map(|table| self.dir.join(table)) {
            for entry in WalkDir::new(&table).min_depth(3).max_depth(3) {
                let path = entry.map_err(|error| at(&table)(error.into()))?.into_path();
                if !path.ends_with(&self.file_name) {
                    if path.extension().is_some_and(|end| end == "parquet") {
                        other_stores.insert(path.file_name().unwrap_or_default().to_owned());
                    }
                } else if !new.contains(&path) {
                    fs::remove_file(&path).map_err(at(&path))?;
                    // Its month and machine go with it, unless they hold more.
                    for folder in path.ancestors().skip(1).take(2) {
                        let _ = fs::remove_dir(folder);
                    }
                }
            }
        }
        Ok(Published {
            files: new.len() as u64,
            other_stores: other_stores.len() as u64,
            ..published
        })
    }

    fn draft(&self, partition: &Path) -> PathBuf {
        self.staging.join(partition).join("draft")
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        // If this fails, the next export does it.
        let _ = fs::remove_dir_all(&self.staging);
    }
}

#[derive(Default)]
pub struct Published {
    pub files: u64,
    pub bytes: u64,
    /// How many other stores have files in the folder.
    pub other_stores: u64,
}

fn create_private_dir(path: &Path) -> Result<(), Error> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path).map_err(at(path))
}

/// Options to add to a file that, if it is new, only its owner can read.
fn private_file() -> OpenOptions {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.create(true).read(true).append(true);
    options
}

pub fn at(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error::Write(path.into(), cause)
}
