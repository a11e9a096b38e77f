//! Finds the agents' files that differ from their cursors, without opening those that do not.

mod cursors;
pub(super) mod recognise;
mod walk;

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};

use super::file::{ChangedFile, Form, session_files};
use super::input::stamp_of;
use super::options::SyncOptions;
use super::report::{SyncFailure, SyncReport};
use super::screen::Screener;
use crate::error::{Error, Result};
use crate::model::{FileStamp, PathKey, Reason, path_text};
use crate::projection::Archive;
use crate::projection::catalog::schema::FileCursor;
use crate::sources::SOURCES;
use cursors::Cursors;
use recognise::{may_be_database, recognise};
use walk::{File, Visitor};

/// Folders that can be huge and never hold transcripts, for a sync that starts above an agent's home.
const NEVER_ENTERED: [&str; 2] = [".git", "node_modules"];

struct Discovery<'a> {
    store: &'a Path,
    options: &'a SyncOptions,
    cursors: Cursors<'a>,
    screen: &'a Screener<'a>,
}

/// What one thread finds below one of the sync's paths.
struct Findings<'a> {
    discovery: &'a Discovery<'a>,
    /// Whether the path is itself a file.
    is_asked_for: bool,
    files: Vec<PathKey>,
    changed: Vec<ChangedFile>,
    /// Those that an earlier sync left out, and why.
    skipped: Vec<(PathKey, &'a [Reason])>,
    failures: Vec<(PathBuf, io::Error)>,
    has_excluded: bool,
    fatal: Option<Error>,
}

pub(super) fn changed_files(
    archive: &Archive,
    screen: &Screener,
    options: &SyncOptions,
    report: &mut SyncReport,
) -> Result<Vec<ChangedFile>> {
    let cursors = Cursors::of(archive)?;
    let discovery = Discovery { store: &archive.dir, options, cursors, screen };

    // Paths may overlap.
    let (mut files, mut changed) = (HashSet::default(), Vec::new());
    let mut skipped = HashMap::default();
    for path in &options.paths {
        let (mut is_empty, mut failures) = (true, Vec::new());
        for found in discovery.search(path) {
            if let Some(error) = found.fatal {
                return Err(error);
            }
            skipped.extend(found.skipped);
            is_empty &= found.files.is_empty() && found.failures.is_empty() && !found.has_excluded;
            files.extend(found.files);
            changed.extend(found.changed);
            failures.extend(found.failures);
        }
        failures.sort_by(|a, b| a.0.cmp(&b.0));
        let unreadable =
            |(path, error): (_, io::Error)| SyncFailure::Unreadable(path, error.into());
        report.failures.extend(failures.into_iter().map(unreadable));
        if is_empty {
            report.failures.push(SyncFailure::NoTranscripts(path.clone()));
        }
    }
    // A session's files end up side by side, where they compress best.
    changed.sort_unstable_by(|a, b| a.path.as_os_str().cmp(b.path.as_os_str()));
    changed.dedup_by(|a, b| a.path.as_os_str() == b.path.as_os_str());
    report.files = files.len() as u64;
    for reasons in skipped.into_values() {
        report.count_left_out(reasons);
    }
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
        Findings {
            discovery: self,
            is_asked_for: false,
            files: Vec::new(),
            changed: Vec::new(),
            skipped: Vec::new(),
            failures: Vec::new(),
            has_excluded: false,
            fatal: None,
        }
    }
}

impl Visitor for Findings<'_> {
    fn enters(&mut self, folder: &Path) -> bool {
        let skips_folder =
            NEVER_ENTERED.iter().any(|name| folder.file_name() == Some(name.as_ref()))
                || folder == self.discovery.store
                || SOURCES.iter().any(|source| source.skips_folder(folder));
        !self.excludes(folder) && !skips_folder
    }

    fn visit(&mut self, mut files: Vec<File>) {
        files.retain(|file| !self.excludes(&file.path));
        let Discovery { options, cursors, .. } = self.discovery;
        let key = |file: &File| PathKey::new(&options.machine, &path_text::encode(&file.path));
        let keys: Vec<_> = files.iter().map(key).collect();
        match cursors.get(&keys) {
            Ok(cursors) => {
                for ((file, key), cursor) in files.into_iter().zip(keys).zip(cursors) {
                    if self.judge(file, key, cursor) {
                        self.files.push(key);
                    }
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
        let globs = self.discovery.options.exclude.matching(path);
        self.discovery.screen.note_applied(&globs);
        self.has_excluded |= !globs.is_empty();
        !globs.is_empty()
    }

    /// Notes a file if it has to be read, and returns whether it is an agent's.
    fn judge(&mut self, file: File, key: PathKey, cursor: Option<FileCursor>) -> bool {
        let Discovery { options, screen, .. } = self.discovery;
        let skip = screen.earlier_skip(key);
        // Most files that are not known are no agent's, and are not worth a `stat`.
        let stamp = if cursor.is_some() || skip.is_some() { self.stamp(&file).ok() } else { None };
        let skip = skip.filter(|skip| Some(skip.stamp) == stamp);
        let is_archived =
            !options.full && cursor.is_some_and(|was| was.is_verified && Some(was.stamp) == stamp);
        // Only a skip says that a database has no more to give.
        let may_be_database = may_be_database(&file.path, self.is_asked_for);
        let is_settled = skip.is_some() || (is_archived && !may_be_database);

        if !is_settled || options.source.is_some() {
            let Some((source, name, form)) = recognise(&file.path, self.is_asked_for) else {
                return false;
            };
            if options.source.as_ref().is_some_and(|only| only != source.name()) {
                return false;
            }
            if skip.is_none() && (!is_archived || form == Form::Database) {
                match self.stamp(&file) {
                    Ok(stamp) => {
                        let path = file.path;
                        self.changed.push(ChangedFile { path, form, source, name, stamp, cursor });
                    }
                    Err(error) if error.kind() == ErrorKind::NotFound => {}
                    Err(error) => self.fail(file.path, error),
                }
            }
        }
        if let Some(skip) = skip {
            screen.note_applied(&skip.reasons);
            if !may_be_database {
                self.skipped.push((key, &skip.reasons));
            }
        }
        true
    }

    fn stamp(&self, file: &File) -> io::Result<FileStamp> {
        #[cfg(feature = "sqlite")]
        if may_be_database(&file.path, self.is_asked_for) {
            return super::database::stamp(&file.path);
        }
        if file.path.extension() == Some("json".as_ref())
            && let Some(files) =
                SOURCES.iter().find_map(|source| session_files(*source, &file.path))
        {
            return joint_stamp(files?.iter().map(|(_, path)| path));
        }
        file.metadata().map(|metadata| stamp_of(&metadata))
    }
}

/// A stamp that changes when any of several files does.
fn joint_stamp<'a>(paths: impl Iterator<Item = &'a PathBuf>) -> io::Result<FileStamp> {
    let mut joint = FileStamp::default();
    for path in paths {
        let stamp = stamp_of(&fs::metadata(path)?);
        joint.size += stamp.size;
        joint.modified_ns = joint.modified_ns.max(stamp.modified_ns);
        joint.change = joint.change.max(stamp.change);
    }
    Ok(joint)
}
