//! Lists every file below a folder, on all cores.
//!
//! A sync with nothing new is little else than this walk and one `stat` for each file. So files are
//! handed over a folder at a time, while it is open and a `stat` need not resolve a whole path.

use std::fs::{self, DirEntry, Metadata};
use std::io::{self, ErrorKind};
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::{panic, thread};

use crossbeam_channel::{Receiver, Sender};

const MAX_THREADS: usize = 8;

/// Threads are started once this many folders wait, so that a small walk pays for none.
const BUSY_FOLDERS: usize = 8;

/// A regular file, or a link to one. Pipes and devices are left out, since opening one could block.
pub(super) struct File {
    pub path: PathBuf,
    /// `None` for a link, and for the file that the walk started at.
    entry: Option<DirEntry>,
}

impl File {
    pub fn at(path: PathBuf) -> Self {
        Self { path, entry: None }
    }

    pub fn metadata(&self) -> io::Result<Metadata> {
        self.entry.as_ref().map_or_else(|| fs::metadata(&self.path), DirEntry::metadata)
    }
}

/// What one thread does with its share of the walk.
pub(super) trait Visitor: Send {
    fn enters(&mut self, folder: &Path) -> bool;

    /// The files of one folder.
    fn visit(&mut self, files: Vec<File>);

    fn fail(&mut self, path: PathBuf, error: io::Error);
}

/// Each waiting folder holds the queue open, so the walk ends with the last of them.
struct Folder {
    path: PathBuf,
    depth: usize,
    queue: Sender<Folder>,
}

/// Returns each thread's visitor. Links are followed.
pub(super) fn walk<V: Visitor>(root: &Path, new_visitor: impl Fn() -> V + Sync) -> Vec<V> {
    let (queue, waiting) = crossbeam_channel::unbounded();
    let mut visitor = new_visitor();
    Folder { path: root.into(), depth: 0, queue }.read(&mut visitor);
    while waiting.len() < BUSY_FOLDERS {
        let Ok(folder) = waiting.recv() else { return vec![visitor] };
        folder.read(&mut visitor);
    }
    let threads = thread::available_parallelism().map_or(1, NonZero::get).min(MAX_THREADS);
    thread::scope(|scope| {
        let help = |_| scope.spawn(|| read_all(&waiting, new_visitor()));
        let helpers: Vec<_> = (1..threads).map(help).collect();
        let own = read_all(&waiting, visitor);
        let joined = helpers.into_iter().map(|helper| helper.join());
        joined
            .map(|ended| ended.unwrap_or_else(|bug| panic::resume_unwind(bug)))
            .chain([own])
            .collect()
    })
}

fn read_all<V: Visitor>(waiting: &Receiver<Folder>, mut visitor: V) -> V {
    waiting.iter().for_each(|folder| folder.read(&mut visitor));
    visitor
}

impl Folder {
    fn read(self, visitor: &mut impl Visitor) {
        let mut files = Vec::new();
        let listed = fs::read_dir(&self.path).and_then(|mut entries| {
            entries.try_for_each(|entry| entry.map(|entry| files.extend(self.sort(entry, visitor))))
        });
        // Agents delete their folders at any time.
        if let Some(error) = listed.err().filter(|error| error.kind() != ErrorKind::NotFound) {
            visitor.fail(self.path, error);
        }
        visitor.visit(files);
    }

    /// Queues a folder, and returns a file.
    fn sort(&self, entry: DirEntry, visitor: &mut impl Visitor) -> Option<File> {
        let (path, own_type) = (entry.path(), entry.file_type().ok()?);
        let is_link = own_type.is_symlink();
        let kind = match is_link.then(|| fs::metadata(&path)) {
            None => own_type,
            Some(Ok(target)) => target.file_type(),
            Some(Err(error)) if error.kind() == ErrorKind::PermissionDenied => {
                visitor.fail(path, error);
                return None;
            }
            // A link that leads in a circle or to nothing hides no file.
            Some(Err(_)) => return None,
        };
        if kind.is_file() {
            return Some(File { path, entry: (!is_link).then_some(entry) });
        }
        if kind.is_dir() && visitor.enters(&path) && !(is_link && self.lies_in(&path)) {
            let _ =
                self.queue.send(Folder { path, depth: self.depth + 1, queue: self.queue.clone() });
        }
        None
    }

    /// Whether `link` leads back to a folder that the walk has come through.
    fn lies_in(&self, link: &Path) -> bool {
        let real = |path: &Path| fs::canonicalize(path).ok();
        let target = real(link);
        self.path.ancestors().take(self.depth + 1).any(|folder| real(folder) == target)
    }
}
