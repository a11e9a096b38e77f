//! Lists every file below a folder, on all cores.
//!
//! A sync with nothing new is little else than this walk and one `stat` for each file. So files are
//! handed over a folder at a time, while it is open and a `stat` need not resolve a whole path.
//!
//! Each folder is read once. Files are recognised by the folders above them, so links to folders
//! are followed last, and only to those that were not found at their real place.

use std::fs::{self, DirEntry, Metadata};
use std::io::{self, ErrorKind};
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::{panic, thread};

use crossbeam_channel::{Receiver, Sender};
use foldhash::HashSet;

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

/// Returns the visitors, of which each thread has its own.
pub(super) fn walk<V: Visitor>(root: &Path, new_visitor: impl Fn() -> V + Sync) -> Vec<V> {
    let mut shares = walk_tree(root, &|_| false, &new_visitor);
    let mut links = take_links(&mut shares);
    // The real path of each folder that has been read. A walk without links never needs it.
    let mut seen = HashSet::default();
    if !links.is_empty() {
        let real_root = fs::canonicalize(root).unwrap_or_else(|_| root.into());
        seen.extend(real_folders(&shares, root, &real_root));
    }
    while !links.is_empty() {
        for (target, link) in links {
            if !seen.contains(&target) {
                let is_seen = |folder: &Path| seen.contains(&real_path(folder, &link, &target));
                let found = walk_tree(&link, &is_seen, &new_visitor);
                seen.extend(real_folders(&found, &link, &target));
                shares.extend(found);
            }
        }
        links = take_links(&mut shares);
    }
    shares.into_iter().map(|share| share.visitor).collect()
}

/// The links that were found, each after its target. They are sorted, so that a folder comes before
/// those inside it, and the choice among links to one folder does not depend on the threads.
fn take_links<V>(shares: &mut [Share<V>]) -> Vec<(PathBuf, PathBuf)> {
    let mut links = Vec::new();
    for share in shares {
        links.append(&mut share.links);
    }
    links.sort();
    links
}

fn real_folders<V>(shares: &[Share<V>], top: &Path, real_top: &Path) -> Vec<PathBuf> {
    let folders = shares.iter().flat_map(|share| &share.folders);
    folders.map(|folder| real_path(folder, top, real_top)).collect()
}

/// Where `folder` really is, given that no link lies between `top` and it.
fn real_path(folder: &Path, top: &Path, real_top: &Path) -> PathBuf {
    real_top.join(folder.strip_prefix(top).unwrap_or(folder))
}

type IsSeen<'a> = &'a (dyn Fn(&Path) -> bool + Sync);

/// Reads `top` and the folders below it, without following links to folders.
fn walk_tree<V: Visitor>(
    top: &Path,
    is_seen: IsSeen,
    new_visitor: &(impl Fn() -> V + Sync),
) -> Vec<Share<V>> {
    let new_share = || Share { visitor: new_visitor(), folders: Vec::new(), links: Vec::new() };
    let (queue, waiting) = crossbeam_channel::unbounded();
    let mut own = new_share();
    own.read(Folder { path: top.into(), queue }, is_seen);
    while waiting.len() < BUSY_FOLDERS {
        let Ok(folder) = waiting.recv() else { return vec![own] };
        own.read(folder, is_seen);
    }
    let threads = thread::available_parallelism().map_or(1, NonZero::get).min(MAX_THREADS);
    thread::scope(|scope| {
        let help = |_| scope.spawn(|| new_share().read_all(&waiting, is_seen));
        let helpers: Vec<_> = (1..threads).map(help).collect();
        let mut shares = vec![own.read_all(&waiting, is_seen)];
        for helper in helpers {
            shares.push(helper.join().unwrap_or_else(|bug| panic::resume_unwind(bug)));
        }
        shares
    })
}

/// Each waiting folder holds the queue open, so the walk ends with the last of them.
struct Folder {
    path: PathBuf,
    queue: Sender<Folder>,
}

/// One thread's part of the walk.
struct Share<V> {
    visitor: V,
    /// The folders that it has read.
    folders: Vec<PathBuf>,
    /// The real path of each linked folder that it found, and the link.
    links: Vec<(PathBuf, PathBuf)>,
}

impl<V: Visitor> Share<V> {
    fn read_all(mut self, waiting: &Receiver<Folder>, is_seen: IsSeen) -> Self {
        for folder in waiting {
            self.read(folder, is_seen);
        }
        self
    }

    fn read(&mut self, folder: Folder, is_seen: IsSeen) {
        if is_seen(&folder.path) {
            return;
        }
        let mut files = Vec::new();
        // Agents delete their folders at any time.
        if let Err(error) = self.list(&folder, &mut files)
            && error.kind() != ErrorKind::NotFound
        {
            self.visitor.fail(folder.path.clone(), error);
        }
        self.visitor.visit(files);
        self.folders.push(folder.path);
    }

    /// Adds a folder's files to `files`, and queues its folders.
    fn list(&mut self, folder: &Folder, files: &mut Vec<File>) -> io::Result<()> {
        for entry in fs::read_dir(&folder.path)? {
            let entry = entry?;
            let Ok(kind) = entry.file_type() else { continue };
            let path = entry.path();
            if kind.is_file() {
                files.push(File { path, entry: Some(entry) });
            } else if kind.is_symlink() {
                self.note_link(path, files);
            } else if kind.is_dir() && self.visitor.enters(&path) {
                let _ = folder.queue.send(Folder { path, queue: folder.queue.clone() });
            }
        }
        Ok(())
    }

    fn note_link(&mut self, link: PathBuf, files: &mut Vec<File>) {
        match fs::metadata(&link) {
            Ok(target) if target.is_file() => files.push(File::at(link)),
            Ok(target) if target.is_dir() && self.visitor.enters(&link) => {
                match fs::canonicalize(&link) {
                    Ok(real) => self.links.push((real, link)),
                    Err(error) if error.kind() == ErrorKind::NotFound => {}
                    Err(error) => self.visitor.fail(link, error),
                }
            }
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                self.visitor.fail(link, error);
            }
            // A link that leads in a circle or to nothing hides no file.
            _ => {}
        }
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    impl Visitor for Vec<PathBuf> {
        fn enters(&mut self, folder: &Path) -> bool {
            !folder.ends_with("skipped")
        }

        fn visit(&mut self, files: Vec<File>) {
            self.extend(files.into_iter().map(|file| file.path));
        }

        fn fail(&mut self, path: PathBuf, error: io::Error) {
            panic!("{path:?}: {error}");
        }
    }

    /// Makes `folders`, each with a file, and `links`. Returns where a walk of `root` finds the files.
    fn walked(folders: &[impl AsRef<Path>], links: &[(impl AsRef<Path>, &str)]) -> Vec<String> {
        let top = tempfile::tempdir().unwrap();
        let root = top.path().join("root");
        fs::create_dir(&root).unwrap();
        for folder in folders {
            fs::create_dir_all(top.path().join(folder)).unwrap();
            fs::write(top.path().join(folder).join("file"), "").unwrap();
        }
        for (link, target) in links {
            symlink(top.path().join(target), top.path().join(link)).unwrap();
        }
        let mut files = walk(&root, Vec::new).concat();
        files.sort();
        let folder = |file: &PathBuf| {
            file.parent().unwrap().strip_prefix(top.path()).unwrap().display().to_string()
        };
        files.iter().map(folder).collect()
    }

    #[test]
    fn folders_that_all_link_to_each_other_are_each_read_once_at_their_real_place() {
        let folders: Vec<_> = ('a'..='l').map(|name| format!("root/{name}")).collect();
        let mut links = Vec::new();
        for from in &folders {
            for (number, to) in folders.iter().enumerate() {
                links.push((format!("{from}/{number}"), to.as_str()));
            }
        }
        assert_eq!(walked(&folders, &links), folders);
    }

    #[test]
    fn a_folder_outside_is_read_once_with_as_many_of_its_real_parents_as_are_linked() {
        let links = [
            ("root/a", "out/inner"),
            ("root/c", "out"),
            ("root/b", "out"),
            ("out/on", "far"),
            ("far/back", "out"),
        ];
        let found = walked(&["out", "out/inner", "far"], &links);
        assert_eq!(found, ["root/b", "root/b/inner", "root/b/on"]);
    }

    #[test]
    fn a_link_to_a_folder_above_leads_to_nothing_twice() {
        let found = walked(&["root/own", "beside"], &[("root/up", "")]);
        assert_eq!(found, ["root/own", "root/up/beside"]);
    }

    #[test]
    fn a_link_is_followed_to_a_folder_that_the_walk_passed_over() {
        let found = walked(&["root/skipped/kept"], &[("root/link", "root/skipped/kept")]);
        assert_eq!(found, ["root/link"]);
    }
}
