//! Checking the log, copying it, joining another to it, and writing it anew.

pub(super) mod audit;
pub(super) mod backup;
pub(super) mod merge;
pub(super) mod rewrite;
