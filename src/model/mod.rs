//! Ids, events, lineage and usage. Nothing here does I/O.
//!
//! The log holds an `Entry` and the crate's private types as they derive `Serialize`, and the public
//! types as `stored.rs` mirrors them. postcard writes neither names nor types, so never add, reorder
//! or retype a stored field: `golden.rs` pins the bytes.

mod claim;
pub(crate) mod codec;
mod entry;
mod event;
mod evidence;
#[cfg(test)]
mod golden;
mod id;
mod lineage;
pub(crate) mod path_text;
mod position;
mod refusal;
mod stored;
mod tagged;
mod time;
mod tombstone;
mod turn;
mod usage;

pub(crate) use claim::{Attribute, Cue, CueKey, Task, TitleKind, title_of};
pub use claim::{Claim, Helper, Landmark};
pub use entry::Frame;
pub(crate) use entry::{Entry, EventGroup, Import};
pub use event::{Event, Fact, SessionStarted, StoredEvent};
pub(crate) use evidence::{
    BlobId, CaptureProgress, ChangeToken, FileSeen, FileStamp, Fingerprint, Generation, PathKey,
    Piece, Problem, Skip,
};
pub use evidence::{GenerationId, ProblemKind, Span};
pub use id::{CallId, RunId, SessionId, TurnId};
pub use lineage::{Group, Lifecycle, Origin, OriginKind, SpawnedBy, SubagentParent};
pub use position::Position;
pub(crate) use position::{Epoch, Offset};
pub use refusal::{IdFault, Refusal};
pub(crate) use stored::AsStored;
pub use tagged::Tagged;
pub(crate) use tagged::UnknownEntry;
pub use time::Time;
pub(crate) use tombstone::{Reason, SessionHash, Trace};
pub use tombstone::{Tombstone, TombstoneId};
pub use turn::{Block, ImportedTurn, Role, Turn};
pub use usage::{Bill, Rate, Response, Tally, Usage};
