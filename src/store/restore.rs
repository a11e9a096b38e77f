//! Writes archived files back to disk, byte for byte.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Component, Path, PathBuf};

use foldhash::HashMap;
use tempfile::NamedTempFile;

use super::{ArchivedFile, Store};
use crate::error::{Error, IoContext, Result};
use crate::log::{FRAME_BYTES, create_private_dir};
use crate::model::{SessionId, Span, path_text};
use crate::projection::catalog::{EvidenceReader, FrameCache};

/// The folder for a file whose place another has taken, below which it is named by its generation.
const DISPLACED: &str = "same-name";

/// What a restore did.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct RestoreReport {
    /// The files that were written.
    pub written: u64,
    /// Their bytes.
    pub bytes: u64,
    /// Files that were there already, with the same bytes.
    pub identical: u64,
    /// Files that were there already with other bytes, and were left as they are.
    pub different: Vec<PathBuf>,
    /// Files that were written elsewhere, because another session's file has the same path.
    pub displaced: Vec<PathBuf>,
    /// Why others could not be written.
    pub failures: Vec<Error>,
}

impl Store {
    /// Writes `files` below the folder `to`, each at its [`home_path`](ArchivedFile::home_path).
    ///
    /// It replaces nothing, writes nothing outside `to`, and follows no link below it. A file appears
    /// whole or not at all, and only its owner can read it. Of different sessions' files with one
    /// path, the first gets it and the others go to `same-name/<generation>/<path>`.
    pub fn restore<'a>(
        &self,
        files: impl IntoIterator<Item = &'a ArchivedFile>,
        to: impl AsRef<Path>,
    ) -> Result<RestoreReport> {
        let mut restorer = Restorer::new(self);
        create_private_dir(to.as_ref())?;
        let mut taken = HashMap::<&str, (&str, Option<&SessionId>)>::default();
        for file in files {
            let whose = (&*file.source, file.session.as_ref());
            if *taken.entry(&file.home_path).or_insert(whose) == whose {
                restorer.restore(file, to.as_ref(), &file.home_path);
            } else {
                let below = format!("{DISPLACED}/{}/{}", file.generation, file.home_path);
                restorer.restore(file, to.as_ref(), &below);
                restorer.report.displaced.push(to.as_ref().join(path_text::decode(&below)));
            }
        }
        Ok(restorer.report)
    }
}

pub(super) struct Restorer<'a> {
    store: &'a Store,
    cache: FrameCache,
    /// The last folder found safe. Neighbouring files share it.
    checked: PathBuf,
    pub report: RestoreReport,
}

impl<'a> Restorer<'a> {
    pub fn new(store: &'a Store) -> Self {
        Self {
            store,
            cache: FrameCache::default(),
            checked: PathBuf::new(),
            report: RestoreReport::default(),
        }
    }

    /// A failure costs only this file, so that a damaged store still gives up all that it can.
    pub fn restore(&mut self, file: &ArchivedFile, root: &Path, below: &str) {
        if let Err(failure) = self.target(root, below).and_then(|path| self.write(file, path)) {
            self.report.failures.push(failure);
        }
    }

    /// Makes the folders on the way to `below`, which comes from the archive and is not trusted.
    fn target(&mut self, root: &Path, below: &str) -> Result<PathBuf> {
        let refuse = |why| Err(io::Error::other(why)).context("restore", Path::new(below));
        let is_name =
            |part: &str| Path::new(part).components().eq([Component::Normal(part.as_ref())]);
        if !below.split('/').all(is_name) {
            return refuse("its name leads out of the folder");
        }
        let mut path = root.to_owned();
        let mut parts = below.split('/');
        let name = parts.next_back().unwrap_or_default();
        for folder in parts {
            path.push(path_text::decode(folder));
            if !self.checked.starts_with(&path) {
                if path.is_symlink() {
                    return refuse("a folder on its way is a link");
                }
                create_private_dir(&path)?;
                self.checked.clone_from(&path);
            }
        }
        Ok(path.join(path_text::decode(name)))
    }

    fn write(&mut self, file: &ArchivedFile, path: PathBuf) -> Result<()> {
        match fs::symlink_metadata(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            there => {
                let there = there.context("read", &path)?;
                if there.is_file() && there.len() == file.bytes && self.is_same(file, &path)? {
                    self.report.identical += 1;
                } else {
                    self.report.different.push(path);
                }
                return Ok(());
            }
        }
        let mut draft = NamedTempFile::new_in(path.with_file_name("")).context("create", &path)?;
        self.each_chunk(file, |chunk| draft.write_all(chunk).context("write", &path))?;
        draft.persist_noclobber(&path).map_err(io::Error::from).context("create", &path)?;
        self.report.written += 1;
        self.report.bytes += file.bytes;
        Ok(())
    }

    fn is_same(&mut self, file: &ArchivedFile, path: &Path) -> Result<bool> {
        let mut there = File::open(path).context("read", path)?;
        let (mut is_same, mut found) = (true, Vec::new());
        self.each_chunk(file, |chunk| {
            found.resize(chunk.len(), 0);
            there.read_exact(&mut found).context("read", path)?;
            is_same &= found == chunk;
            Ok(())
        })?;
        Ok(is_same)
    }

    fn each_chunk(
        &mut self,
        file: &ArchivedFile,
        mut take: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        (0..file.bytes).step_by(FRAME_BYTES).try_for_each(|offset| {
            let span = Span { offset, len: (file.bytes - offset).min(FRAME_BYTES as u64) };
            take(&self.store.archive.read_files(|tables, log_snapshot| {
                EvidenceReader {
                    tables,
                    epoch_dir: &log_snapshot.epoch_dir,
                    cache: &mut self.cache,
                }
                .read(file.generation, span)
            })?)
        })
    }
}
