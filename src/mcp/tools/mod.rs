//! The tools. Their answers are shorter than the command line's JSON, because a model pays for each
//! token, and leave out what is false or absent where a row would only repeat it.

mod listing;
mod overview;
mod search;
mod summary;
mod tree;
mod turns;

use super::tool::Entry;

pub const ALL: [Entry; 9] = [
    Entry::of::<search::Search>(),
    Entry::of::<summary::GetSummary>(),
    Entry::of::<turns::GetTurns>(),
    Entry::of::<turns::GetSession>(),
    Entry::of::<tree::GetTree>(),
    Entry::of::<listing::ListSessions>(),
    Entry::of::<listing::ListProjects>(),
    Entry::of::<overview::GetStats>(),
    Entry::of::<overview::GetAnalytics>(),
];
