//! Filling the store from agents' files, and deriving everything again.

use super::Store;
use crate::error::Result;
use crate::ingest::{self, SyncOptions, SyncProgress, SyncReport};

impl Store {
    /// Captures what is new in agents' files. Syncs of one store take turns; appends and queries go on.
    pub fn sync(
        &self,
        options: &SyncOptions,
        mut observe: impl FnMut(SyncProgress),
    ) -> Result<SyncReport> {
        ingest::sync(&self.archive, options, &mut observe)
    }

    /// Derives everything again from the log alone. Readers use the old files until it is done.
    pub fn rebuild(&self) -> Result<()> {
        self.archive.rebuild()
    }
}
