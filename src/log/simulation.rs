//! A disk that knows what a power cut would leave, and that can be made to fail.
//!
//! It changes the real files, so that the log can read them, and keeps a model of which changes
//! have been synced. Each name and each sector that has not may be kept or lost by itself.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use parking_lot::Mutex;

use super::disk::{Disk, LogFile, RealDisk};
use crate::error::{IoContext, Result};

const SECTOR_BYTES: usize = 512;

/// What becomes of all that was not synced.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Fate {
    Kept,
    Dropped,
    /// Of each file and folder, only the last change is kept.
    Overtaken,
    /// Each part is kept, dropped or overwritten with noise, as the seed decides.
    Garbled(u64),
}

/// What goes wrong from a given change on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fault {
    /// The process dies: a write is left half done, and nothing more happens.
    Kill,
    /// Nothing can be created or written. The first write is left half done.
    Full,
    /// One change fails. If it is a sync, the system forgets that the data was never written.
    Once,
    /// As `Once`, and so does every change after it.
    Lasting,
}

/// Folders (`None`) and files, by their path below the root.
pub(crate) type Image = BTreeMap<PathBuf, Option<Vec<u8>>>;

#[derive(Clone)]
enum Change {
    Write(usize, Arc<[u8]>),
    Truncate(usize),
    /// Names that change together, each to a node or to nothing.
    Link(Vec<(OsString, Option<usize>)>),
}

#[derive(Clone, Default)]
struct Node {
    is_dir: bool,
    bytes: Vec<u8>,
    names: BTreeMap<OsString, usize>,
    unsynced: Vec<Change>,
}

/// The disk at one moment. The first node is the root.
#[derive(Clone)]
pub(crate) struct Model(Vec<Node>);

impl Fate {
    /// 0 keeps, 1 drops and 2 garbles.
    fn roll(&mut self) -> u64 {
        match self {
            Self::Kept | Self::Overtaken => 0,
            Self::Dropped => 1,
            Self::Garbled(seed) => {
                *seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
                (*seed >> 33) % 3
            }
        }
    }
}

impl Node {
    fn settle(&mut self, fate: &mut Fate) {
        let overtaken =
            if matches!(fate, Fate::Overtaken) { self.unsynced.len().saturating_sub(1) } else { 0 };
        for change in std::mem::take(&mut self.unsynced).into_iter().skip(overtaken) {
            match change {
                Change::Write(at, bytes) => self.settle_write(at, &bytes, fate),
                _ if fate.roll() == 1 => {}
                Change::Truncate(len) => self.bytes.resize(len, 0),
                Change::Link(links) => {
                    for (name, node) in links {
                        match node {
                            Some(node) => self.names.insert(name, node),
                            None => self.names.remove(&name),
                        };
                    }
                }
            }
        }
    }

    /// Only bytes that the write changes can be garbled.
    fn settle_write(&mut self, mut at: usize, mut bytes: &[u8], fate: &mut Fate) {
        while !bytes.is_empty() {
            let (sector, rest) = bytes.split_at(bytes.len().min(SECTOR_BYTES - at % SECTOR_BYTES));
            let roll = fate.roll();
            if roll != 1 {
                self.bytes.resize(self.bytes.len().max(at + sector.len()), 0);
                for (old, &new) in self.bytes[at..].iter_mut().zip(sector) {
                    *old = if roll == 2 && *old != new { new.rotate_left(3) ^ 0x5A } else { new };
                }
            }
            (at, bytes) = (at + sector.len(), rest);
        }
    }
}

impl Model {
    pub fn image(&self, mut fate: Fate) -> Image {
        let (mut image, mut pending) = (Image::new(), vec![(PathBuf::new(), 0)]);
        while let Some((path, index)) = pending.pop() {
            let mut node = self.0[index].clone();
            node.settle(&mut fate);
            pending.extend(node.names.iter().map(|(name, &child)| (path.join(name), child)));
            image.insert(path, (!node.is_dir).then_some(node.bytes));
        }
        image
    }

    fn child(&self, dir: usize, name: &OsStr) -> Option<usize> {
        let mut dir = self.0[dir].clone();
        dir.settle(&mut Fate::Kept);
        dir.names.get(name).copied()
    }

    fn find(&self, path: &Path) -> Option<usize> {
        path.iter().try_fold(0, |dir, name| self.child(dir, name))
    }

    /// Finds or creates a node, and the folders above it.
    fn make(&mut self, path: &Path, is_dir: bool) -> usize {
        self.find(path).unwrap_or_else(|| {
            self.0.push(Node { is_dir, ..Node::default() });
            let node = self.0.len() - 1;
            self.link(&[(path, Some(node))]);
            node
        })
    }

    /// The paths have one parent.
    fn link(&mut self, links: &[(&Path, Option<usize>)]) {
        let dir = self.make(links[0].0.parent().unwrap(), true);
        let named = links.iter().map(|(path, node)| (path.file_name().unwrap().into(), *node));
        self.0[dir].unsynced.push(Change::Link(named.collect()));
    }

    fn change(&mut self, path: &Path, change: Change) {
        if let Some(node) = self.find(path) {
            self.0[node].unsynced.push(change);
        }
    }

    fn settle(&mut self, path: &Path, mut fate: Fate) {
        if let Some(node) = self.find(path) {
            self.0[node].settle(&mut fate);
        }
    }
}

type Watcher = Box<dyn FnMut(&Model) + Send>;

struct State {
    model: Model,
    changes: usize,
    fault: Option<(usize, Fault)>,
    watcher: Option<Watcher>,
}

pub(crate) struct SimulatedDisk {
    root: PathBuf,
    state: Mutex<State>,
}

impl SimulatedDisk {
    /// All that `root` holds now counts as synced. `derived/` is not modelled.
    pub fn new(root: &Path) -> Arc<Self> {
        let mut model = Model(vec![Node { is_dir: true, ..Node::default() }]);
        let entries = walkdir::WalkDir::new(root).into_iter();
        for entry in entries.filter_entry(|entry| entry.file_name() != "derived") {
            let path = entry.unwrap().into_path();
            let node = model.make(path.strip_prefix(root).unwrap(), path.is_dir());
            model.0[node].bytes = fs::read(&path).unwrap_or_default();
        }
        for node in &mut model.0 {
            node.settle(&mut Fate::Kept);
        }
        let state = Mutex::new(State { model, changes: 0, fault: None, watcher: None });
        Arc::new(Self { root: root.into(), state })
    }

    pub fn model(&self) -> Model {
        self.state.lock().model.clone()
    }

    /// Shows `watcher` the disk before each change.
    pub fn watch(&self, watcher: impl FnMut(&Model) + Send + 'static) {
        self.state.lock().watcher = Some(Box::new(watcher));
    }

    pub fn fail_at(&self, change: usize, fault: Fault) {
        self.state.lock().fault = Some((change, fault));
    }

    /// Ends the fault, and returns whether it had begun.
    pub fn heal(&self) -> bool {
        let mut state = self.state.lock();
        state.fault.take().is_some_and(|(at, _)| at < state.changes)
    }

    fn below_root<'a>(&self, path: &'a Path) -> &'a Path {
        path.strip_prefix(&self.root).unwrap_or(Path::new("elsewhere"))
    }

    /// Makes a change by `act`, which is given the path below the root and any fault that hits it.
    fn change<T>(
        &self,
        path: &Path,
        needs_space: bool,
        act: impl FnOnce(&mut Model, &Path, Option<Fault>) -> Option<Result<T>>,
    ) -> Result<T> {
        let State { model, changes, fault, watcher } = &mut *self.state.lock();
        if let Some(watcher) = watcher {
            watcher(model);
        }
        *changes += 1;
        let hit = fault.filter(|&(at, fault)| match fault {
            Fault::Once => at + 1 == *changes,
            Fault::Full => at < *changes && needs_space,
            Fault::Kill | Fault::Lasting => at < *changes,
        });
        let is_dead = hit.is_some_and(|(at, fault)| fault == Fault::Kill && at + 1 < *changes);
        let done =
            if is_dead { None } else { act(model, self.below_root(path), hit.map(|hit| hit.1)) };
        done.unwrap_or_else(|| Err(io::Error::other("a simulated fault")).context("change", path))
    }

    /// A change that a fault prevents altogether.
    fn atomic<T>(
        &self,
        path: &Path,
        needs_space: bool,
        act: impl FnOnce(&mut Model, &Path) -> Result<T>,
    ) -> Result<T> {
        self.change(path, needs_space, |model, path, fault| {
            fault.is_none().then(|| act(model, path))
        })
    }
}

impl Disk for SimulatedDisk {
    fn create(&self, path: &Path) -> Result<LogFile> {
        self.atomic(path, true, |model, below| {
            model.make(below, false);
            model.change(below, Change::Truncate(0));
            RealDisk.create(path)
        })
    }

    fn create_dir(&self, path: &Path) -> Result<()> {
        self.atomic(path, true, |model, below| {
            model.make(below, true);
            RealDisk.create_dir(path)
        })
    }

    fn write(&self, file: &LogFile, at: u64, bytes: &[u8]) -> Result<()> {
        // Overwriting `HEAD` needs no space, and no kill can tear so short a write.
        let is_short = bytes.len() < 64;
        self.change(file.path(), !is_short || file.len()? == 0, |model, below, fault| {
            let done =
                &bytes[..fault.map_or(bytes.len(), |_| if is_short { 0 } else { bytes.len() / 2 })];
            model.change(below, Change::Write(at as usize, done.into()));
            Some(RealDisk.write(file, at, done)).filter(|_| fault.is_none())
        })
    }

    fn truncate(&self, file: &LogFile, len: u64) -> Result<()> {
        self.atomic(file.path(), false, |model, below| {
            model.change(below, Change::Truncate(len as usize));
            RealDisk.truncate(file, len)
        })
    }

    fn sync(&self, file: &LogFile) -> Result<()> {
        self.change(file.path(), false, |model, below, fault| {
            match fault {
                None => model.settle(below, Fate::Kept),
                Some(Fault::Once | Fault::Lasting) => model.settle(below, Fate::Dropped),
                Some(Fault::Kill | Fault::Full) => {}
            }
            fault.is_none().then_some(Ok(()))
        })
    }

    fn sync_dir(&self, path: &Path) -> Result<()> {
        self.atomic(path, false, |model, below| {
            model.settle(below, Fate::Kept);
            Ok(())
        })
    }

    fn rename(&self, from: &Path, to: &Path) -> Result<()> {
        self.atomic(from, false, |model, below| {
            let links = [(self.below_root(to), model.find(below)), (below, None)];
            // Only a rename within one folder is atomic.
            for links in links.chunks(if from.parent() == to.parent() { 2 } else { 1 }) {
                model.link(links);
            }
            RealDisk.rename(from, to)
        })
    }

    fn remove_dir(&self, path: &Path) -> Result<()> {
        self.atomic(path, false, |model, below| {
            let files = model.image(Fate::Kept).into_keys().filter(|path| path.starts_with(below));
            for path in files.rev() {
                model.link(&[(&path, None)]);
            }
            RealDisk.remove_dir(path)
        })
    }

    fn free_space(&self, _: &Path) -> Result<u64> {
        let State { changes, fault, .. } = *self.state.lock();
        Ok(if matches!(fault, Some((at, Fault::Full)) if at < changes) { 0 } else { u64::MAX })
    }
}

/// Writes `image` into the folder `root`.
pub(crate) fn unpack(image: &Image, root: &Path) {
    for (path, bytes) in image {
        match bytes {
            Some(bytes) => fs::write(root.join(path), bytes).unwrap(),
            None => fs::create_dir_all(root.join(path)).unwrap(),
        }
    }
}
