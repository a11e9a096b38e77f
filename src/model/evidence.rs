//! The exact bytes of agents' files, and what is known about where they came from.
//!
//! A *stream* is one file, wherever it lies. Bytes that extend what was captured of it are the same
//! *generation*; bytes that diverge start another.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::codec::digest;
use super::{Reason, SessionId, Time, Trace};

/// Names one generation of one archived file, within one store.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct GenerationId(pub(crate) [u8; 12]);

impl GenerationId {
    /// The id of the `number`th generation that this store has seen of a stream.
    pub(crate) fn new(source: &str, stream: &str, number: u32) -> Self {
        Self(digest(&[source.as_bytes(), stream.as_bytes(), &number.to_le_bytes()]))
    }
}

impl fmt::Display for GenerationId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        for byte in self.0 {
            write!(formatter, "{byte:02x}")?;
        }
        Ok(())
    }
}

/// A range of a generation's bytes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Span {
    /// Where it starts.
    pub offset: u64,
    /// How many bytes it has.
    pub len: u64,
}

impl Span {
    pub(crate) fn end(self) -> u64 {
        self.offset.saturating_add(self.len)
    }
}

/// Opens a generation.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Generation {
    pub id: GenerationId,
    /// The adapter that reads it.
    pub source: String,
    /// The adapter's name for the file, which does not change when the file moves.
    pub stream: String,
}

impl Generation {
    /// The id of its stream's first generation, which stands for the stream.
    pub fn first_of_stream(&self) -> GenerationId {
        GenerationId::new(&self.source, &self.stream, 0)
    }
}

/// The hash of a long base64 run that is stored once, however often it occurs.
pub(crate) type BlobId = [u8; 32];

/// Where the bytes of one range of a generation are.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Piece {
    /// Next in this frame's data.
    Here,
    Blob(BlobId),
    /// At the same offset in an earlier generation. Only format 1 writes it.
    Shared(GenerationId),
    /// At this offset in an earlier generation of the same stream.
    Copied(GenerationId, u64),
}

/// Identifies a generation's bytes so far, and can be carried on without reading them all again.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Fingerprint {
    pub len: u64,
    /// The hash of the first block, once there is a block before the last two.
    pub head: [u8; 8],
    /// The hash chained over every block but the last two.
    pub chain: [u8; 32],
    /// The hash of everything. Equal bytes give an equal digest on every machine.
    pub digest: [u8; 12],
}

/// How far a generation has been captured and understood.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct CaptureProgress {
    pub captured: Fingerprint,
    /// Bytes from here on are an unfinished record.
    pub parsed: u64,
    /// Line ends before `parsed`.
    pub lines: u64,
    /// Whether `parsed` lies inside a line that is too long to parse.
    pub skipping: bool,
    /// The session whose file this is, once known.
    pub owner: Option<SessionId>,
    pub adapter_version: u32,
    /// What the adapter remembers at `parsed`. Only that version of it can read this.
    #[serde(with = "serde_bytes")]
    pub adapter_state: Vec<u8>,
}

/// Says that a path held the first `len` bytes of a generation.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct FileSeen {
    pub machine: String,
    /// The absolute path.
    pub path: String,
    /// The path below the agent's home, with `/` between its parts.
    pub home_path: String,
    pub stamp: FileStamp,
    pub len: u64,
    pub at: Time,
}

impl FileSeen {
    pub fn path_key(&self) -> PathKey {
        PathKey::new(&self.machine, &self.path)
    }
}

/// Stands for a path on one machine.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct PathKey(pub [u8; 12]);

impl PathKey {
    pub fn new(machine: &str, path: &str) -> Self {
        Self(digest(&[machine.as_bytes(), path.as_bytes()]))
    }
}

/// Says that a file has nothing more to archive while its stamp is the same and every one of its
/// reasons stands. It holds only hashes, and saves later syncs from opening the file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Skip {
    pub path: PathKey,
    pub stamp: FileStamp,
    /// Why it was left out, or some of its sessions if it is a database.
    pub reasons: Vec<Reason>,
    /// What is excluded along with it. For a forgotten file, the tombstone has that.
    pub traces: Vec<Trace>,
}

/// What the file system says about a file. While it stays the same, the file is not opened.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct FileStamp {
    pub size: u64,
    pub modified_ns: i64,
    pub change: ChangeToken,
    pub inode: u64,
}

impl FileStamp {
    /// A stamp that no file has, so that the next sync compares the whole file again.
    pub fn voided(self) -> Self {
        Self { change: ChangeToken::VOID, inode: 0, ..self }
    }
}

/// Differs whenever the content may, even if the size and the modification time do not. What it was
/// made from cannot be read back.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct ChangeToken(pub(super) i64);

impl ChangeToken {
    const VOID: Self = Self(-1);

    /// For a file: when its inode last changed. A later one is greater.
    #[cfg(unix)]
    pub fn of_ctime(seconds: i64, nanoseconds: i64) -> Self {
        Self(seconds.wrapping_mul(1_000_000_000).wrapping_add(nanoseconds))
    }

    /// For one session in a database.
    #[cfg(feature = "sqlite")]
    pub fn of_row_hash(hash: i64) -> Self {
        Self(hash)
    }

    /// For what is still being written `now`: no token that is made later equals it.
    #[cfg(feature = "sqlite")]
    pub fn unsettled(now: Time) -> Self {
        Self(-now.microseconds())
    }
}

/// A part of a file that was archived but not understood.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Problem {
    pub offset: u64,
    /// Counted from 1.
    pub line: u64,
    pub kind: ProblemKind,
    pub detail: String,
}

/// Why something in the archive was not understood.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ProblemKind {
    /// Bytes that are not a whole record.
    Damaged,
    /// A record of a type or shape that the adapter does not know.
    Unknown,
    /// A line past the limit on what is parsed.
    TooLong,
    /// The file ends inside a record. It clears when the rest arrives.
    Unfinished,
    /// Lineage that contradicts itself: a cycle, rival parents, or a subagent with an origin.
    Lineage,
}

impl fmt::Display for ProblemKind {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(match self {
            Self::Damaged => "damaged",
            Self::Unknown => "unknown",
            Self::TooLong => "too long",
            Self::Unfinished => "unfinished",
            Self::Lineage => "lineage",
        })
    }
}
