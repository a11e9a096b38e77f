//! Full-text search, as a projection of the log.

/// What one process keeps between searches.
#[derive(Default)]
pub(crate) struct Search {}
