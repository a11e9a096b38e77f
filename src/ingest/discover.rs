//! Finds the agents' files that differ from their cursors, without opening those that do not.

use std::cell::LazyCell;
use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::io::{self, ErrorKind, Read};
use std::path::Path;
use std::time::UNIX_EPOCH;

use foldhash::{HashMap, HashSet};
use walkdir::{DirEntry, WalkDir};

use super::file::{ChangedFile, Form};
use super::input::open_unpacked;
use super::{SyncFailure, SyncOptions, SyncReport};
use crate::error::Result;
use crate::model::FileStamp;
use crate::projection::Archive;
use crate::projection::catalog::schema::{CURSORS, Cursor};
use crate::projection::catalog::{path_key, tombstones};
use crate::sources::{Recognised, SOURCES, Source};

/// Folders that can be huge and never hold transcripts, for a sync that starts above an agent's home.
const NEVER_ENTERED: [&str; 2] = [".git", "node_modules"];

/// How much of a file an adapter may look at to recognise it.
const HEAD_BYTES: u64 = 64 << 10;

struct Discovery<'a> {
    options: &'a SyncOptions,
    report: &'a mut SyncReport,
    cursors: HashMap<[u8; 12], Cursor>,
    /// A part of each database's stamp, so that lifting a tombstone brings its sessions back.
    #[cfg_attr(not(feature = "sqlite"), expect(dead_code))]
    lifted_tombstones: u64,
    /// Paths may overlap.
    visited: HashSet<[u8; 12]>,
    changed: Vec<ChangedFile>,
}

pub(super) fn changed_files(
    archive: &Archive,
    options: &SyncOptions,
    report: &mut SyncReport,
) -> Result<Vec<ChangedFile>> {
    let cursors = archive.read(|tables, _| tables.scan(CURSORS, &()).collect())?;
    let tombstones = archive.read_files(|tables, _| tombstones::all(tables))?;
    let lifted_tombstones =
        tombstones.iter().filter(|tombstone| tombstone.is_lifted).count() as u64;
    let mut discovery = Discovery {
        options,
        report,
        cursors,
        lifted_tombstones,
        visited: HashSet::default(),
        changed: Vec::new(),
    };
    for path in &options.paths {
        let failures = discovery.report.failures.len();
        match fs::metadata(path).and_then(|_| std::path::absolute(path)) {
            Ok(root)
                if discovery.walk(&root, &archive.dir)
                    || discovery.report.failures.len() > failures => {}
            Ok(_) => discovery.report.failures.push(SyncFailure::NoTranscripts(path.clone())),
            Err(error) => discovery.fail(path, error),
        }
    }
    let mut changed = discovery.changed;
    // A session's files end up side by side, where they compress best.
    changed.sort_unstable_by(|a, b| a.path.as_os_str().cmp(b.path.as_os_str()));
    report.files_changed = changed.len() as u64;
    Ok(changed)
}

impl Discovery<'_> {
    /// Returns whether `root` holds any agent's file, or something that was excluded.
    fn walk(&mut self, root: &Path, store: &Path) -> bool {
        // `..` in a path would hide the folders that files are recognised by.
        let root = if root.iter().any(|part| part == "..") {
            &fs::canonicalize(root).unwrap_or_else(|_| root.into())
        } else {
            root
        };
        let exclude = &self.options.exclude;
        let (mut has_found, mut has_excluded) = (false, false);
        let is_wanted = |entry: &DirEntry| {
            let is_excluded = exclude.is_match(entry.path());
            has_excluded |= is_excluded;
            let is_barren = || {
                NEVER_ENTERED.iter().any(|name| entry.file_name() == *name)
                    || entry.path() == store
                    || SOURCES.iter().any(|source| source.is_barren(entry.path()))
            };
            !(is_excluded || (entry.depth() > 0 && entry.file_type().is_dir() && is_barren()))
        };
        for entry in WalkDir::new(root).follow_links(true).into_iter().filter_entry(is_wanted) {
            match entry {
                // Pipes and devices are not files, and opening one could block for ever.
                Ok(entry) if entry.file_type().is_file() => has_found |= self.visit(entry),
                Ok(_) => {}
                Err(error) => {
                    let path = error.path().unwrap_or(root).to_owned();
                    // A link that leads in a circle or to nothing hides no file, nor does a folder just deleted.
                    let is_bad_link = || {
                        path.is_symlink()
                            && fs::metadata(&path)
                                .is_err_and(|error| error.kind() != ErrorKind::PermissionDenied)
                    };
                    if let Some(error) = error
                        .into_io_error()
                        .filter(|error| error.kind() != ErrorKind::NotFound && !is_bad_link())
                    {
                        self.fail(&path, error);
                    }
                }
            }
        }
        has_found || has_excluded
    }

    /// Returns whether the file is an agent's.
    fn visit(&mut self, entry: DirEntry) -> bool {
        let path = entry.path();
        let key = path_key(&self.options.machine, &path.to_string_lossy());
        let cursor = self.cursors.get(&key).copied();
        let is_asked_for = entry.depth() == 0;
        let may_be_database = match path.extension().and_then(OsStr::to_str) {
            Some("db" | "sqlite") => true,
            Some("json" | "jsonl" | "zst") => false,
            _ => is_asked_for,
        };
        let stamp = || match may_be_database {
            #[cfg(feature = "sqlite")]
            true => super::database::stamp(path).map(|stamp| FileStamp {
                inode: stamp.inode.wrapping_add(self.lifted_tombstones),
                ..stamp
            }),
            _ => fs::metadata(path).map(|metadata| stamp_of(&metadata)),
        };
        let may_skip = !self.options.full && self.options.source.is_none();
        let is_unchanged = |stamp: FileStamp| {
            !self.options.full && cursor.is_some_and(|cursor| cursor.stamp == stamp)
        };
        if may_skip && cursor.is_some() && stamp().is_ok_and(is_unchanged) {
            self.report.files += u64::from(self.visited.insert(key));
            return true;
        }

        let found = recognise(path).or_else(|| match may_be_database {
            #[cfg(feature = "sqlite")]
            true => super::database::recognise(path, is_asked_for),
            _ => None,
        });
        let only = self.options.source.as_deref();
        let wanted = found.filter(|(source, ..)| only.is_none_or(|only| only == source.name()));
        let Some((source, name, form)) = wanted else { return false };
        if self.visited.insert(key) {
            self.report.files += 1;
            match stamp() {
                Ok(stamp) if is_unchanged(stamp) => {}
                Ok(stamp) => {
                    let path = entry.into_path();
                    self.changed.push(ChangedFile { path, form, source, name, stamp, cursor });
                }
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) => self.fail(path, error),
            }
        }
        true
    }

    fn fail(&mut self, path: &Path, error: io::Error) {
        self.report.failures.push(SyncFailure::Unreadable(path.to_owned(), error.into()));
    }
}

fn recognise(path: &Path) -> Option<(&'static dyn Source, Recognised, Form)> {
    let unpacked = path.with_extension("");
    let is_compressed =
        path.extension() == Some("zst".as_ref()) && unpacked.extension() == Some("jsonl".as_ref());
    let (form, named) =
        if is_compressed { (Form::Compressed, &*unpacked) } else { (Form::Plain, path) };
    let head = LazyCell::new(|| {
        let mut head = Vec::new();
        // What cannot be read cannot be recognised by its content.
        let _ = open_unpacked(path, is_compressed)
            .and_then(|file| file.take(HEAD_BYTES).read_to_end(&mut head));
        head
    });
    SOURCES.iter().find_map(|&source| {
        let name = source.recognise(named, &|| head.to_vec())?;
        let is_gathered = source.gather(path, &|_| Vec::new()).is_some();
        Some((source, name, if is_gathered { Form::Gathered } else { form }))
    })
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
