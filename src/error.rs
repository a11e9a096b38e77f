//! What can go wrong, as types a caller can match on.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::model::{Position, Refusal, SessionId};

/// The result of anything that touches a store.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation on a store failed.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The batch breaks a rule, and none of it was appended.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// No session has this id, or an id that starts with it.
    #[error("no session matches {0:?}")]
    UnknownSession(String),
    /// The prefix fits several sessions.
    #[error("{prefix:?} matches more than one session")]
    AmbiguousSession {
        /// What was asked for.
        prefix: String,
        /// The first few sessions that fit.
        candidates: Vec<SessionId>,
    },
    /// This release has no adapter of that name.
    #[error("this release does not know the agent {0:?}")]
    UnknownSource(String),
    /// The position is not one of this log: the log was rewritten since, or is another store's.
    #[error("position {0} is not in this log, which may have been rewritten since")]
    StalePosition(Position),
    /// Bytes that the log once acknowledged are wrong or missing.
    #[error(transparent)]
    Damaged(#[from] Damage),
    /// A later release wrote the store. Nothing was changed.
    #[error("the store has format {found}, and this release reads formats up to {supported}")]
    NewerFormat {
        /// The store's format.
        found: u8,
        /// The newest format that this release reads.
        supported: u8,
    },
    /// The session's lines lie in another's file, and only whole files are removed.
    #[error("{session} has no file of its own: its lines lie in the file of {host}")]
    SharedFile {
        /// The session that was to be forgotten.
        session: SessionId,
        /// The one whose file holds it.
        host: SessionId,
    },
    /// Nothing by this name was forgotten.
    #[error("no tombstone matches {0:?}")]
    UnknownTombstone(String),
    /// The folder was to hold a store, or a backup of this one, and holds something else.
    #[error("{} {what}", dir.display())]
    WrongFolder {
        /// The folder.
        dir: PathBuf,
        /// What is wrong with it.
        what: &'static str,
    },
    /// The disk has too little room for a second log. Nothing was changed.
    #[error("this needs {needed} bytes of free space, and there are {free}")]
    NoSpace {
        /// What it would take.
        needed: u64,
        /// What the disk has.
        free: u64,
    },
    /// The caller asked for the work to stop before it was done.
    #[error("the work was interrupted")]
    Stopped,
    /// A file in `derived/` fails its checksum, lacks a part or is malformed, and deriving it again
    /// did not help.
    #[error("derived data is damaged: {0}")]
    Derived(String),
    /// A [`Projection`](crate::Projection) of the caller's cannot work as it is written.
    #[error("the view {name:?} is refused: {why}")]
    BadView {
        /// Its name.
        name: &'static str,
        /// What has to change.
        why: String,
    },
    /// kinlog broke one of its own rules. Nothing is deleted or derived again on account of it.
    #[error("a bug in kinlog: {0}")]
    Bug(String),
    /// The store cannot be written, or must not be by this user. Nothing was changed.
    #[error("the store in {} can only be read: {why}", dir.display())]
    ReadOnly {
        /// The store's folder.
        dir: PathBuf,
        /// What keeps it from being written.
        why: String,
    },
    /// The operating system refused.
    #[error("cannot {action} {}: {cause}", path.display())]
    Io {
        /// What was tried, as a verb.
        action: &'static str,
        /// What it was tried on.
        path: PathBuf,
        /// The system's answer.
        cause: Arc<io::Error>,
    },
}

impl Error {
    /// Whether this user may not read or write a file, as opposed to a fault that may pass.
    pub(crate) fn is_denied(&self) -> bool {
        match self {
            Self::ReadOnly { .. } => true,
            Self::Io { cause, .. } => matches!(
                cause.kind(),
                io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem
            ),
            _ => false,
        }
    }
}

/// Whether the system failed, by a full disk, say, or a lack of memory. Libraries also use
/// [`io::Error`] for bytes that they cannot make sense of.
pub(crate) fn is_system_fault(error: &io::Error) -> bool {
    use io::ErrorKind::{InvalidData, InvalidInput, NotFound, Other, UnexpectedEof};
    !matches!(error.kind(), InvalidData | InvalidInput | NotFound | Other | UnexpectedEof)
}

/// What a panic that was caught had to say.
pub(crate) fn panic_message(panic: &(dyn std::any::Any + Send)) -> &str {
    let owned = panic.downcast_ref::<String>().map(String::as_str);
    owned.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no reason given")
}

/// A place in the log that fails its checks.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("the log is damaged in {} at byte {byte}: {what}", file.display())]
#[non_exhaustive]
pub struct Damage {
    /// The file that holds the damage, or that is missing.
    pub file: PathBuf,
    /// Where the damaged frame or header starts in that file.
    pub byte: u64,
    /// Which check failed.
    pub what: String,
}

/// Adds the action and the path that a bare [`io::Error`] lacks.
pub(crate) trait IoContext<T> {
    fn context(self, action: &'static str, path: &Path) -> Result<T>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn context(self, action: &'static str, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::Io { action, path: path.to_owned(), cause: Arc::new(cause) })
    }
}
