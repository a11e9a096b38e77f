//! Finding an agent's files, and naming them.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::SOURCES;

/// The half of an adapter that works with paths. [`Source`](super::Source) is the half that reads.
pub(crate) trait Discovery: Sync {
    /// Where a sync looks when it is given no path.
    fn default_roots(&self, environment: &Environment) -> Vec<PathBuf>;

    /// Whether the file at an absolute `path` is this agent's. `head` reads its first bytes, which is
    /// for the cases that the path leaves open.
    fn recognise(&self, path: &Path, head: &dyn Fn() -> Vec<u8>) -> Option<FileName>;

    /// The start of a home path that is the folder of one project, if the agent has such folders.
    fn project_folder<'a>(&self, _home_path: &'a str) -> Option<&'a str> {
        None
    }

    /// The SQLite file that the agent keeps sessions in, if it has one.
    #[cfg(feature = "sqlite")]
    fn database(&self) -> Option<&'static super::rows::Database> {
        None
    }

    /// For a session that is spread over many small JSON files, of which `path` is the first: all of
    /// them in order. They become one stream of [rows](super::rows).
    fn session_files(&self, _path: &Path, _list: ListJsonFiles) -> Option<Vec<RowFile>> {
        None
    }

    /// Whether a folder in the agent's home is too large to walk, and holds nothing to recognise.
    fn skips_folder(&self, _folder: &Path) -> bool {
        false
    }
}

/// Gives the JSON files of a folder.
pub(crate) type ListJsonFiles<'a> = &'a dyn Fn(&Path) -> Vec<PathBuf>;

/// A file that is read as one row, after the name of that row's table.
pub(crate) type RowFile = (&'static str, PathBuf);

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct FileName {
    /// The same wherever the file is moved or copied. It holds all that parsing needs of the path.
    /// Files of different sessions may share it, and are then told apart by their owners.
    pub stream: String,
    /// Where the file belongs below the agent's home, with `/` between its parts.
    pub home_path: String,
}

/// What decides where agents keep their files. The caller supplies it; the library reads none of it
/// from the process.
#[derive(Debug, Clone, Default)]
pub struct Environment {
    /// The user's home folder.
    pub home: PathBuf,
    /// The environment variables.
    pub variables: BTreeMap<OsString, OsString>,
}

impl Environment {
    /// Every folder in which a known agent would keep its sessions, whether it exists or not.
    pub fn default_roots(&self) -> Vec<PathBuf> {
        SOURCES.iter().flat_map(|source| source.default_roots(self)).collect()
    }

    /// The folder that a variable names, unless it is unset or empty.
    pub(super) fn folder(&self, variable: &str) -> Option<PathBuf> {
        let value = self.variables.get(&OsString::from(variable))?;
        (!value.is_empty()).then(|| value.into())
    }

    /// The folder that a variable names, or else the one at `usual` in the home folder.
    pub(super) fn folder_or(&self, variable: &str, usual: &str) -> PathBuf {
        self.folder(variable).unwrap_or_else(|| self.home.join(usual))
    }
}

/// Gives `look` the last few parts of a path, which are all that any layout depends on.
pub(crate) fn with_parts<T>(path: &Path, look: impl FnOnce(&[&str]) -> T) -> T {
    let mut parts: Vec<_> = path.iter().rev().take(6).map(|part| part.to_string_lossy()).collect();
    parts.reverse();
    look(&parts.iter().map(|part| &**part).collect::<Vec<_>>())
}

/// The first `count` parts of a home path that has more.
pub(super) fn first_parts(home_path: &str, count: usize) -> Option<&str> {
    let (end, _) = home_path.match_indices('/').nth(count - 1)?;
    Some(&home_path[..end])
}

pub(super) fn has_all(bytes: &[u8], words: &[&str]) -> bool {
    words.iter().all(|word| memchr::memmem::find(bytes, word.as_bytes()).is_some())
}

/// Whether the first line of JSON in a file holds each of `words`.
pub(super) fn first_line_has(head: &dyn Fn() -> Vec<u8>, words: &[&str]) -> bool {
    let head = head();
    let first = head.split(|&byte| byte == b'\n').find(|line| line.contains(&b'{'));
    has_all(first.unwrap_or_default(), words)
}
