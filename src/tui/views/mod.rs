//! The state of each screen, and how actions change it.

mod conversation;
mod page;
mod projects;
mod search;
mod sessions;
mod tree;
mod usage;

use kinlog::{Result, Session};
use ratatui::layout::Size;

pub use conversation::Conversation;
pub use page::Page;
pub use projects::Projects;
pub use search::Search;
pub use sessions::{Preview, Sessions};
pub use tree::{Row, Tree};
pub use usage::{GROUPINGS, Usage};

use super::World;
use super::keys::{Action, Tab};

pub trait State {
    /// Reads what it lacks to fill `room`. It runs before each paint.
    fn load(&mut self, world: &World, room: Size) -> Result<()>;

    /// Takes in that the archive has changed, and keeps its place.
    fn refresh(&mut self, world: &World) -> Result<()>;

    /// Returns the view that the action opens, if it opens one.
    fn apply(&mut self, action: Action, world: &World) -> Result<Option<View>>;

    /// An action that had to wait for another thread, and need not any longer.
    fn postponed(&self) -> Option<Action> {
        None
    }

    /// The session that keys such as `a`, `p` and `e` act on.
    fn session(&self) -> Option<&Session> {
        None
    }

    /// Whether it has more to read, or waits for another thread.
    fn is_busy(&self) -> bool {
        false
    }

    /// Whether what it shows may change though the log does not.
    fn is_provisional(&self) -> bool {
        false
    }

    /// Whether letters go to a text box.
    fn is_typing(&self) -> bool {
        false
    }
}

pub enum View {
    Sessions(Sessions),
    Projects(Projects),
    Tree(Tree),
    Conversation(Conversation),
    Search(Search),
    Usage(Usage),
    Page(Page),
}

macro_rules! each_state {
    ($view:expr) => {
        match $view {
            View::Sessions(state) => state,
            View::Projects(state) => state,
            View::Tree(state) => state,
            View::Conversation(state) => state,
            View::Search(state) => state,
            View::Usage(state) => state,
            View::Page(state) => state,
        }
    };
}

impl View {
    pub fn of(tab: Tab) -> Self {
        match tab {
            Tab::Sessions => Self::Sessions(Sessions::default()),
            Tab::Projects => Self::Projects(Projects::default()),
            Tab::Search => Self::Search(Search::default()),
            Tab::Usage => Self::Usage(Usage::default()),
            Tab::Stats => Self::Page(Page::stats()),
        }
    }

    fn reading(session: &Session) -> Self {
        Self::Conversation(Conversation::new(session.clone()))
    }

    pub fn state(&self) -> &dyn State {
        each_state!(self)
    }

    pub fn state_mut(&mut self) -> &mut dyn State {
        each_state!(self)
    }
}

/// The lines of `room` that are left for rows.
fn rows_in(room: Size, taken: u16) -> usize {
    room.height.saturating_sub(taken).max(1).into()
}
