//! One store's files in an export's folder. Other stores' may lie beside them, and are left alone.
//!
//! New files are written in a hidden folder, under names that no reader's pattern matches, and are
//! then renamed into place. So a reader never meets half a file.

use std::collections::BTreeSet;
use std::fs::{self, File};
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
        fs::create_dir_all(dir).map_err(at(dir))?;
        let path = dir.join(format!(".{identity}.lock"));
        let lock = File::create(&path).and_then(|file| file.lock().map(|()| file));
        let folder = Self {
            dir: dir.into(),
            file_name: format!("{identity}.parquet"),
            staging: dir.join(format!(".{identity}.new")),
            _lock: lock.map_err(at(&path))?,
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
        fs::create_dir_all(&dir).map_err(at(&dir))?;
        let file = File::options().create(true).append(true).open(&path);
        file.and_then(|mut file| file.write_all(bytes).map(|()| file)).map_err(at(&path))
    }

    /// Puts the new files in place, and removes the store's older ones.
    pub fn publish(&self, tables: &[&str], partitions: &[PathBuf]) -> Result<Published, Error> {
        let mut published = Published::default();
        let mut new = BTreeSet::new();
        for partition in partitions {
            let dir = self.dir.join(partition);
            let path = dir.join(&self.file_name);
            fs::create_dir_all(&dir).map_err(at(&dir))?;
            fs::rename(self.draft(partition), &path).map_err(at(&path))?;
            published.bytes += path.metadata().map_err(at(&path))?.len();
            new.insert(path);
        }
        let mut strangers = BTreeSet::new();
        for table in tables.iter().map(|table| self.dir.join(table)) {
            for entry in WalkDir::new(&table).min_depth(3).max_depth(3) {
                let path = entry.map_err(|error| at(&table)(error.into()))?.into_path();
                if !path.ends_with(&self.file_name) {
                    let is_table = path.extension().is_some_and(|end| end == "parquet");
                    strangers.extend(path.file_name().filter(|_| is_table).map(ToOwned::to_owned));
                } else if !new.contains(&path) {
                    fs::remove_file(&path).map_err(at(&path))?;
                    // Its month and machine go with it, unless they hold more.
                    let _ = path.ancestors().skip(1).take(2).try_for_each(fs::remove_dir);
                }
            }
        }
        Ok(Published { files: new.len() as u64, other_stores: strangers.len() as u64, ..published })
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

pub fn at(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error::Write(path.into(), cause)
}
