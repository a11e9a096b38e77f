//! Finds the agents' files that differ from their cursors, without opening those that do not.

mod cursors;
mod recognise;
mod walk;

use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use foldhash::HashSet;

use super::file::ChangedFile;
use super::{SyncFailure, SyncOptions, SyncReport};
use crate::error::{Error, Result};
use crate::model::FileStamp;
use crate::projection::Archive;
use crate::projection::catalog::schema::Cursor;
use crate::projection::catalog::{path_key, tombstones};
use crate::sources::SOURCES;
use cursors::{Cursors, PathKey};
use recognise::{may_be_database, recognise};
use walk::{File, Visitor};

/// Folders that can be huge and never hold transcripts, for a sync that starts above an agent's home.
const NEVER_ENTERED: [&str; 2] = [".git", "node_modules"];

struct Discovery<'a> {
    store: &'a Path,
    options: &'a SyncOptions,
    cursors: Cursors<'a>,
    /// A part of each database's stamp, so that lifting a tombstone brings its sessions back.
    #[cfg_attr(not(feature = "sqlite"), expect(dead_code))]
    lifted_tombstones: u64,
}

/// What one thread finds below one of the sync's paths.
struct Findings<'a> {
    discovery: &'a Discovery<'a>,
    /// Whether the path is itself a file.
    is_asked_for: bool,
    files: Vec<PathKey>,
    changed: Vec<ChangedFile>,
    failures: Vec<(PathBuf, io::Error)>,
    has_excluded: bool,
    fatal: Option<Error>,
}

pub(super) fn changed_files(
    archive: &Archive,
    options: &SyncOptions,
    report: &mut SyncReport,
) -> Result<Vec<ChangedFile>> {
    let tombstones = archive.read_files(|tables, _| tombstones::all(tables))?;
    let lifted_tombstones =
        tombstones.iter().filter(|tombstone| tombstone.is_lifted).count() as u64;
    let cursors = Cursors::of(archive)?;
    let discovery = Discovery { store: &archive.dir, options, cursors, lifted_tombstones };

    // Paths may overlap.
    let (mut files, mut changed) = (HashSet::default(), Vec::new());
    for path in &options.paths {
        let (mut is_empty, mut failures) = (true, Vec::new());
        for found in discovery.search(path) {
            found.fatal.map_or(Ok(()), Err)?;
            is_empty &= found.files.is_empty() && found.failures.is_empty() && !found.has_excluded;
            files.extend(found.files);
            changed.extend(found.changed);
            failures.extend(found.failures);
        }
        failures.sort_by(|a, b| a.0.cmp(&b.0));
        let unreadable =
            |(path, error): (_, io::Error)| SyncFailure::Unreadable(path, error.into());
        report.failures.extend(failures.into_iter().map(unreadable));
        report.failures.extend(is_empty.then(|| SyncFailure::NoTranscripts(path.clone())));
    }
    // A session's files end up side by side, where they compress best.
    changed.sort_unstable_by(|a, b| a.path.as_os_str().cmp(b.path.as_os_str()));
    changed.dedup_by(|a, b| a.path.as_os_str() == b.path.as_os_str());
    (report.files, report.files_changed) = (files.len() as u64, changed.len() as u64);
    Ok(changed)
}

impl Discovery<'_> {
    fn search(&self, path: &Path) -> Vec<Findings<'_>> {
        let mut found = self.findings();
        // `..` in a path would hide the folders that files are recognised by.
        let resolve = |path| match Path::iter(path).any(|part| part == "..") {
            true => fs::canonicalize(path),
            false => std::path::absolute(path),
        };
        match fs::metadata(path).and_then(|metadata| Ok((metadata, resolve(path)?))) {
            Ok((_, root)) if found.excludes(&root) => {}
            Ok((metadata, root)) if metadata.is_dir() => {
                return walk::walk(&root, || self.findings());
            }
            Ok((metadata, root)) if metadata.is_file() => {
                found.is_asked_for = true;
                found.visit(vec![File::at(root)]);
            }
            Ok(_) => {}
            Err(error) => found.fail(path.into(), error),
        }
        vec![found]
    }

    fn findings(&self) -> Findings<'_> {
        let (is_asked_for, files, changed, failures, has_excluded, fatal) = Default::default();
        Findings { discovery: self, is_asked_for, files, changed, failures, has_excluded, fatal }
    }
}

impl Visitor for Findings<'_> {
    fn enters(&mut self, folder: &Path) -> bool {
        let is_barren = NEVER_ENTERED.iter().any(|name| folder.file_name() == Some(name.as_ref()))
            || folder == self.discovery.store
            || SOURCES.iter().any(|source| source.is_barren(folder));
        !self.excludes(folder) && !is_barren
    }

    fn visit(&mut self, mut files: Vec<File>) {
        files.retain(|file| !self.excludes(&file.path));
        let Discovery { options, cursors, .. } = self.discovery;
        let key = |file: &File| path_key(&options.machine, &file.path.to_string_lossy());
        let keys: Vec<_> = files.iter().map(key).collect();
        match cursors.get(&keys) {
            Ok(cursors) => {
                for ((file, key), cursor) in files.into_iter().zip(keys).zip(cursors) {
                    let is_an_agents = self.judge(file, cursor);
                    self.files.extend(is_an_agents.then_some(key));
                }
            }
            Err(error) => self.fatal = Some(error),
        }
    }

    fn fail(&mut self, path: PathBuf, error: io::Error) {
        self.failures.push((path, error));
    }
}

impl Findings<'_> {
    fn excludes(&mut self, path: &Path) -> bool {
        let is_excluded = self.discovery.options.exclude.is_match(path);
        self.has_excluded |= is_excluded;
        is_excluded
    }

    /// Notes a file if it has changed, and returns whether it is an agent's.
    fn judge(&mut self, file: File, cursor: Option<Cursor>) -> bool {
        let SyncOptions { full, source: only, .. } = self.discovery.options;
        let known = cursor.filter(|_| !full).map(|cursor| cursor.stamp);
        let is_unchanged = known.is_some() && self.stamp(&file).ok() == known;
        if is_unchanged && only.is_none() {
            return true;
        }
        let found = recognise(&file.path, self.is_asked_for);
        let wanted =
            found.filter(|(source, ..)| only.as_ref().is_none_or(|only| only == source.name()));
        let Some((source, name, form)) = wanted else { return false };
        match self.stamp(&file) {
            _ if is_unchanged => {}
            Ok(stamp) => self.changed.push(ChangedFile {
                path: file.path,
                form,
                source,
                name,
                stamp,
                cursor,
            }),
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => self.fail(file.path, error),
        }
        true
    }

    fn stamp(&self, file: &File) -> io::Result<FileStamp> {
        match may_be_database(&file.path, self.is_asked_for) {
            #[cfg(feature = "sqlite")]
            true => super::database::stamp(&file.path).map(|stamp| FileStamp {
                inode: stamp.inode.wrapping_add(self.discovery.lifted_tombstones),
                ..stamp
            }),
            _ => file.metadata().map(|metadata| stamp_of(&metadata)),
        }
    }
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
        let changed_ns =
            metadata.ctime().wrapping_mul(1_000_000_000).wrapping_add(metadata.ctime_nsec());
        FileStamp { changed_ns, inode: metadata.ino(), ..stamp }
    };
    stamp
}
