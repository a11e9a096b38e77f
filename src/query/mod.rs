//! The questions that people and programs ask of a store, each answered in one place.
//!
//! The command line, the terminal browser, the MCP server and the exports only parse a request, call
//! this module and draw the answer, so they agree. Text in an answer is as it was recorded: neither
//! masked nor safe for a terminal.

mod briefing;
mod conversation;
mod dates;
#[cfg(feature = "search")]
mod filter;
mod listing;
mod names;
mod pairing;
#[cfg(feature = "search")]
mod search;
mod summary;
mod tree;
mod turns;

#[cfg(feature = "search")]
pub use briefing::Briefing;
pub use briefing::Freshness;
pub use conversation::{
    Content, Conversation, Parts, Step, StepId, StepPage, ToolCall, ToolResult, ToolUse, TreeWalk,
    Visit,
};
pub use dates::{start_of_day, start_of_last_days};
#[cfg(feature = "search")]
pub use filter::{FilterError, FilterRequest};
pub use listing::{ListSessions, known_source, known_sources, matching_projects, session};
pub use names::Named;
pub use pairing::Pairing;
#[cfg(feature = "search")]
pub use search::Search;
pub use summary::{Summary, ToolCount};
pub use tree::{Tree, TreeLine};
pub use turns::{Turns, dispatching_turn, turn_at};

use crate::store::Snapshot;
