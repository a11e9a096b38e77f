//! What a sync is asked to do.

use std::path::PathBuf;

use super::exclusions::Exclusions;

/// What a sync reads, and how.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct SyncOptions {
    /// Each is an agent's home, a folder in or above it, or one file.
    pub paths: Vec<PathBuf>,
    /// Reads only this agent's files.
    pub source: Option<String>,
    /// Passes over files and folders whose absolute path matches, and sessions that started in a
    /// folder that does.
    pub exclude: Exclusions,
    /// Compares every byte with the archive, where a routine sync trusts sizes, times and windows.
    pub full: bool,
    /// The name recorded with each capture.
    pub machine: String,
}

impl SyncOptions {
    /// A routine sync of `paths`.
    pub fn new(paths: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        Self { paths: paths.into_iter().map(Into::into).collect(), ..Self::default() }
    }
}
