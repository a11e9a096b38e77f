//! Folds over the log, and the tables that they fill.
//!
//! A fold writes to memory, on top of the last state saved in `derived/`. Saving is only a
//! shortcut for the next reader, who folds whatever the log holds beyond it. So an append costs no
//! database commit. A query runs on a snapshot, which holds no lock.

mod archive;
pub(crate) mod catalog;
mod changes;
mod database;
mod derived;
mod folded;
mod frame_writer;
mod key;
mod live;
mod tables;
mod unpack;

pub(crate) use archive::Archive;
pub(crate) use derived::{Checkpoint, DerivedDir, DerivedFile, RebuildObserver, healing};
pub(crate) use folded::{Folded, Need, SaveWhen};
pub(crate) use frame_writer::{FrameWriter, PendingFrame, event_bytes};
pub use key::Key;
pub(crate) use live::{Live, TablesSnapshot};
pub use tables::{Table, Tables};
pub(crate) use unpack::{decode_frame, frame_data, unpacking_error};

use crate::error::Result;
use crate::model::Frame;

/// A view derived from the log: a name, a version and a fold.
///
/// The store's own session list, child index and usage are one of these. An in-memory projection
/// may keep its state in its own fields. A persisted one keeps it in [`Tables`], because its fields
/// start from `Default` whenever it is loaded from its file.
///
/// ```
/// use kinlog::{Fact, Frame, Projection, Result, SessionId, Table, Tables};
/// # use kinlog::{Role, SessionStarted, Time, Turn};
///
/// const PROMPTS: Table<SessionId, u64> = Table::new(0);
///
/// #[derive(Default)]
/// struct Prompts;
///
/// impl Projection for Prompts {
///     const NAME: &'static str = "prompts";
///     const VERSION: u32 = 1;
///
///     fn fold(&mut self, frame: &Frame, tables: &mut Tables) -> Result<()> {
///         for event in frame.events() {
///             if matches!(event.fact, Fact::Turn(turn) if turn.role == Role::User) {
///                 tables.update(PROMPTS, event.session, |count| *count += 1)?;
///             }
///         }
///         Ok(())
///     }
/// }
///
/// # let folder = tempfile::tempdir()?;
/// # let store = kinlog::Store::open(&folder)?;
/// # let session = SessionId::new("a")?;
/// # store.start_session(&session, SessionStarted::default())?;
/// let mut view = store.view::<Prompts>();
/// store.append_turn(&session, Turn::text("t1".parse()?, Role::User, Time::now(), "Go"))?;
/// assert_eq!(view.read(|_, tables| tables.get(PROMPTS, &session))?, Some(1));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub trait Projection: Default {
    /// Names its file in `derived/`: letters, digits, `-` and `_`. Any other name is refused.
    const NAME: &'static str;

    /// Raise it whenever the fold or its tables change, and the projection is built again.
    const VERSION: u32;

    /// Takes in the next frame of the log. It must depend on nothing but the frame and the state.
    fn fold(&mut self, frame: &Frame, tables: &mut Tables) -> Result<()>;

    /// Finishes work that `fold` put off to do in bulk. It runs before each query and each save.
    fn settle(&mut self, _tables: &mut Tables) -> Result<()> {
        Ok(())
    }
}
