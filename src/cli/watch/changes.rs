//! Collects the folders in which the system says that something changed.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use notify::{Config, ErrorKind, Event, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use parking_lot::Mutex;

/// Past this, one sweep is cheaper than a visit to each folder.
const MAX_PATHS: usize = 1024;

pub struct Changes {
    store: PathBuf,
    roots: Vec<Root>,
    watcher: Option<RecommendedWatcher>,
    /// Whether the system has refused to watch. It is not asked again.
    is_polling: bool,
    pending: Arc<Mutex<Pending>>,
}

/// What the system has reported since the last look.
#[derive(Default)]
struct Pending {
    /// `None` stands for anything.
    paths: Option<BTreeSet<PathBuf>>,
    /// Something happened to a watched folder itself, which may have ended its watch.
    must_renew: bool,
}

/// A root as it is at one moment. A watch is on a folder and not on its name, so it has to be
/// renewed whenever any of this changes.
#[derive(PartialEq)]
struct Root {
    /// As a sync names it.
    path: PathBuf,
    /// As the system names it.
    real: PathBuf,
    /// Itself or, for a file, its folder: a file may be replaced, and a database writes beside it.
    watched: PathBuf,
    created: Option<SystemTime>,
    #[cfg(unix)]
    device_and_inode: (u64, u64),
}

impl Root {
    fn find(path: &Path) -> io::Result<Self> {
        #[cfg(unix)]
        use std::os::unix::fs::MetadataExt;

        let real = path.canonicalize()?;
        let watched = real.parent().filter(|_| real.is_file()).unwrap_or(&real).to_owned();
        let folder = watched.metadata()?;
        Ok(Self {
            path: std::path::absolute(path)?,
            real,
            watched,
            created: folder.created().ok(),
            #[cfg(unix)]
            device_and_inode: (folder.dev(), folder.ino()),
        })
    }
}

impl Changes {
    /// Changes in `store` do not count, since a sync makes them.
    pub fn new(store: &Path) -> Self {
        Self {
            store: store.canonicalize().unwrap_or_else(|_| store.into()),
            roots: Vec::new(),
            watcher: None,
            is_polling: false,
            pending: Arc::default(),
        }
    }

    pub fn is_polling(&self) -> bool {
        self.is_polling
    }

    /// Watches the folders that `roots` now lead to. Returns, once, the error that has ended watching.
    pub fn follow(&mut self, roots: &[PathBuf]) -> Option<notify::Error> {
        let roots: Vec<_> = roots.iter().filter_map(|root| Root::find(root).ok()).collect();
        if self.is_polling || (roots == self.roots && !self.pending.lock().must_renew) {
            return None;
        }
        tracing::debug!(roots = roots.len(), "renewing the watches");
        self.roots = roots;
        self.watcher = None;
        // No paths are listed, so a sweep comes next, and finds what changed meanwhile.
        self.pending = Arc::default();
        match self.watch() {
            Ok(watcher) => self.watcher = Some(watcher),
            // A folder has gone since it was found.
            Err(error) if is_not_found(&error) => self.pending.lock().must_renew = true,
            Err(error) => {
                self.is_polling = true;
                return Some(error);
            }
        }
        None
    }

    fn watch(&self) -> notify::Result<RecommendedWatcher> {
        let (pending, store) = (self.pending.clone(), self.store.clone());
        let watched: Vec<_> = self.roots.iter().map(|root| root.watched.clone()).collect();
        let note = move |event: notify::Result<Event>| {
            let mut pending = pending.lock();
            let Some(event) = event.ok().filter(|event| !event.need_rescan()) else {
                pending.paths = None;
                return;
            };
            pending.must_renew |= event.paths.iter().any(|path| watched.contains(path));
            match &mut pending.paths {
                Some(paths) if paths.len() < MAX_PATHS => {
                    paths.extend(event.paths.into_iter().filter(|path| !path.starts_with(&store)));
                }
                _ => pending.paths = None,
            }
        };
        let config = Config::default().with_event_kinds(EventKindMask::CORE);
        let mut watcher = RecommendedWatcher::new(note, config)?;
        for Root { real, watched, .. } in &self.roots {
            let mode = if real == watched {
                RecursiveMode::Recursive
            } else {
                RecursiveMode::NonRecursive
            };
            watcher.watch(watched, mode)?;
        }
        Ok(watcher)
    }

    /// The paths to sync for what has changed since the last call, or `None` for all.
    pub fn take(&mut self) -> Option<Vec<PathBuf>> {
        let changed = self.pending.lock().paths.replace(BTreeSet::new())?;
        let mut paths = BTreeSet::new();
        for root in &self.roots {
            for folder in changed.iter().filter_map(|path| path.parent()) {
                if let Ok(below) = folder.strip_prefix(&root.real) {
                    paths.insert(root.path.join(below));
                } else if root.real.parent() == Some(folder) {
                    paths.insert(root.path.clone());
                }
            }
        }
        let mut paths: Vec<_> = paths.into_iter().collect();
        paths.dedup_by(|below, above| below.starts_with(above));
        Some(paths)
    }
}

fn is_not_found(error: &notify::Error) -> bool {
    match &error.kind {
        ErrorKind::Io(error) => error.kind() == io::ErrorKind::NotFound,
        kind => matches!(kind, ErrorKind::PathNotFound),
    }
}
