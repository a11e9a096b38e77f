//! The places that no output may go to: stores, backups, and agents' files.

use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::path::{self, Component, Path, PathBuf};

use kinlog::Store;
use kinlog::sync::{ArchivedFile, Environment, source_names};

use crate::cli::context::{Context, environment};
use crate::cli::failure::{Failure, Outcome};

/// As many as Linux follows in one path.
const MAX_LINKS: u32 = 40;

pub struct Protected<'a> {
    /// Each place without links, and what a path at or below it is.
    places: Vec<(PathBuf, &'static str)>,
    /// Knows the transcripts that lie anywhere else.
    store: Option<&'a Store>,
}

impl<'a> Protected<'a> {
    pub fn new(context: &Context, store: Option<&'a Store>) -> Self {
        let mut places = Vec::new();
        for folder in ["", "log", "derived"] {
            if let Ok(real) = resolve(&context.data_dir.join(folder)) {
                places.push((real, "in the store"));
            }
        }
        if let Some(Ok(real)) = context.config_file.as_deref().map(resolve) {
            places.push((real, "the config file"));
        }
        let environment = environment().ok();
        let home = environment.as_ref().and_then(|known| resolve(&known.home).ok());
        let mut folders = environment.map(agent_folders).unwrap_or_default();
        folders.extend_from_slice(&context.config.sources);
        for real in folders.iter().filter_map(|folder| resolve(folder).ok()) {
            // A sync may be pointed at the whole home folder, which does not make that an agent's.
            if !home.as_ref().is_some_and(|home| home.starts_with(&real)) {
                places.push((real, "in an agent's folder"));
            }
        }
        Self { places, store }
    }

    /// Fails if `path` leads into a protected place. Returns it without links and `..`.
    pub fn check_place(&self, path: &Path) -> Outcome<PathBuf> {
        let real = resolve(path).map_err(|error| Failure::cannot("write", path, error))?;
        if let Some((place, what)) = self.places.iter().find(|(place, _)| real.starts_with(place)) {
            return Err(refusal(path, &format!("{what} ({})", place.display())));
        }
        if let Some(store) = real.ancestors().find(|folder| is_store(folder)) {
            return Err(refusal(path, &format!("in a store or a backup ({})", store.display())));
        }
        Ok(real)
    }

    /// As [`check_place`](Self::check_place), and fails too if a file there must not be replaced.
    pub fn check_file(&self, path: &Path) -> Outcome<PathBuf> {
        let real = self.check_place(path)?;
        if path.to_string_lossy().ends_with(path::is_separator) {
            return Err(refusal(path, "a folder's name"));
        }
        let Some(found) = real.metadata().ok().filter(Metadata::is_file) else { return Ok(real) };
        // There is no finding its other names, which may be in any store.
        #[cfg(unix)]
        if std::os::unix::fs::MetadataExt::nlink(&found) > 1 {
            return Err(refusal(path, "a hard link, perhaps to a store's or an agent's file"));
        }
        if let Some(store) = self.store
            && store.all_files()?.iter().any(|file| was_read_from(file, &real, found.len()))
        {
            return Err(refusal(path, "an agent's file that was synced"));
        }
        Ok(real)
    }
}

fn refusal(path: &Path, what: &str) -> Failure {
    let message = format!("will not write {}: it is {what}", path.display());
    Failure::with_hint(message, "name another place")
}

/// The folders with agents' sessions, and those right above, which hold their settings and logins.
fn agent_folders(mut environment: Environment) -> Vec<PathBuf> {
    let mut roots = environment.default_roots();
    // Where a variable moves an agent's folder, the usual one may be in use as well.
    environment.variables.clear();
    roots.extend(environment.default_roots());
    let mut folders = roots.clone();
    for mut root in roots {
        // Above a database, or a folder with the agent's own name, lie other programs' files.
        let is_whole =
            root.extension().is_some() || source_names().any(|name| root.ends_with(name));
        if !is_whole && root.pop() {
            folders.push(root);
        }
    }
    folders
}

/// Whether `folder` is a store, a backup, or the log of one.
fn is_store(folder: &Path) -> bool {
    ["log/CURRENT", "CURRENT", "BACKUP"].iter().any(|name| {
        let (path, mut start) = (folder.join(name), [0; 7]);
        path.is_file()
            && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
            && start == *b"kinlog "
    })
}

/// Whether a sync read `file` from the one at `real`, which has `len` bytes.
fn was_read_from(file: &ArchivedFile, real: &Path, len: u64) -> bool {
    // Of several copies, the archive names only the one that it saw last.
    let home_path = Path::new(&file.home_path);
    if real.ends_with(home_path) || (real.file_name() == home_path.file_name() && len == file.bytes)
    {
        return true;
    }
    let Some(seen) = &file.last_seen else { return false };
    // A session in a database is named as `path#session`.
    let databases = seen.path.match_indices('#').map(|(end, _)| &seen.path[..end]);
    databases.chain([&*seen.path]).map(Path::new).any(|seen| {
        // Comparing sizes first spares nearly every path from being resolved.
        seen.metadata().is_ok_and(|found| found.len() == len)
            && seen.canonicalize().is_ok_and(|seen| seen == real)
    })
}

/// As `canonicalize`, for a path whose end need not exist, and whose links may dangle.
fn resolve(path: &Path) -> io::Result<PathBuf> {
    resolve_within(&path::absolute(path)?, MAX_LINKS)
}

fn resolve_within(path: &Path, links_left: u32) -> io::Result<PathBuf> {
    if let Ok(real) = path.canonicalize() {
        return Ok(real);
    }
    let Some(parent) = path.parent() else { return Ok(path.into()) };
    let mut folder = resolve_within(parent, links_left)?;
    let Some(Component::Normal(name)) = path.components().next_back() else {
        folder.pop();
        return Ok(folder);
    };
    let joined = folder.join(name);
    match joined.read_link() {
        Ok(_) if links_left == 0 => Err(io::Error::other("its links form a loop")),
        Ok(target) => resolve_within(&folder.join(target), links_left - 1),
        Err(_) => Ok(joined),
    }
}
