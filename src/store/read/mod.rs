//! The queries of a [`Snapshot`](super::Snapshot), a file for each kind of answer.

pub(super) mod files;
pub(super) mod lineage;
pub(super) mod listing;
mod log_order;
pub(super) mod overview;
pub(super) mod page;
pub(super) mod problems;
pub(super) mod responses;
#[cfg(feature = "search")]
pub(super) mod search;
pub(super) mod session;
mod turns;
pub(super) mod usage;
