//! Collects the folders in which the system says that something changed.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use notify::{Config, Event, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use parking_lot::Mutex;

/// Past this, one sweep is cheaper than a visit to each folder.
const MAX_PATHS: usize = 1024;

/// What has changed since it was last asked. `None` stands for anything.
type Pending = Option<BTreeSet<PathBuf>>;

pub struct Changes {
    state: State,
    pending: Arc<Mutex<Pending>>,
    /// Each root as a sync names it, and as the system does.
    roots: Vec<(PathBuf, PathBuf)>,
}

enum State {
    Watching(RecommendedWatcher),
    /// Nobody has been told yet.
    Failed(notify::Error),
    Polling,
}

impl Changes {
    /// Changes in `store` do not count, since a sync makes them.
    pub fn new(store: &Path) -> Self {
        let pending = Arc::<Mutex<Pending>>::default();
        let (noted, store) =
            (pending.clone(), store.canonicalize().unwrap_or_else(|_| store.into()));
        let note = move |event: notify::Result<Event>| {
            let mut pending = noted.lock();
            match (event, &mut *pending) {
                (Ok(event), Some(paths)) if !event.need_rescan() && paths.len() < MAX_PATHS => {
                    paths.extend(event.paths.into_iter().filter(|path| !path.starts_with(&store)));
                }
                _ => *pending = None,
            }
        };
        let config = Config::default().with_event_kinds(EventKindMask::CORE);
        let state =
            RecommendedWatcher::new(note, config).map_or_else(State::Failed, State::Watching);
        Self { state, pending, roots: Vec::new() }
    }

    pub fn is_watching(&self) -> bool {
        matches!(self.state, State::Watching(_))
    }

    /// Watches any of `roots` that is new. Returns, once, the error that has ended watching.
    pub fn follow(&mut self, roots: &[PathBuf]) -> Option<notify::Error> {
        self.roots.retain(|(root, _)| root.exists());
        for root in roots {
            let (Ok(root), Ok(real)) = (std::path::absolute(root), root.canonicalize()) else {
                continue;
            };
            let State::Watching(watcher) = &mut self.state else { break };
            if self.roots.iter().any(|(known, _)| *known == root) {
                continue;
            }
            // A file may be replaced, and a database writes to files beside its own.
            let watched = match real.parent().filter(|_| real.is_file()) {
                Some(folder) => watcher.watch(folder, RecursiveMode::NonRecursive),
                None => watcher.watch(&real, RecursiveMode::Recursive),
            };
            self.roots.push((root, real));
            *self.pending.lock() = None;
            if let Err(error) = watched {
                self.state = State::Failed(error);
            }
        }
        match std::mem::replace(&mut self.state, State::Polling) {
            State::Failed(error) => return Some(error),
            state => self.state = state,
        }
        None
    }

    /// The paths to sync for what has changed since the last call, or `None` for all.
    pub fn take(&mut self) -> Option<Vec<PathBuf>> {
        let changed = self.pending.lock().replace(BTreeSet::new())?;
        let mut paths = BTreeSet::new();
        for (root, real) in &self.roots {
            paths.extend(changed.iter().filter_map(|path| {
                let folder = path.parent()?;
                match folder.strip_prefix(real) {
                    Ok(below) => Some(root.join(below)),
                    Err(_) => (real.parent() == Some(folder)).then(|| root.clone()),
                }
            }));
        }
        let mut paths: Vec<_> = paths.into_iter().collect();
        paths.dedup_by(|below, above| below.starts_with(above));
        Some(paths)
    }
}
