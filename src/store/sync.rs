//! Filling the store from agents' files, and deriving everything again.

use super::Store;
use crate::control::Control;
use crate::error::Result;
use crate::ingest::{self, SyncOptions, SyncReport};

/// A sync of so much is indexed as it goes, which fills the time that it waits for the disk.
const OVERLAPPED_BYTES: u64 = 16 << 20;

impl Store {
    /// Captures what is new in agents' files, all of which is searchable when this returns. Syncs of
    /// one store take turns; appends and queries go on. If it is stopped, it keeps what it has
    /// finished.
    ///
    /// It first [reparses](Self::reparse) if an earlier release's adapters read any of the archive. If
    /// the files show that something in the store goes with a forgotten session, it removes that.
    pub fn sync(&self, options: &SyncOptions, control: &Control) -> Result<SyncReport> {
        self.reparse_if_outdated(control)?;
        let (mut report, mut screened) = self.indexing_beside(control, |index_meanwhile| {
            let observed = control.unobserved().on_progress(|progress| {
                if progress.total >= OVERLAPPED_BYTES {
                    index_meanwhile();
                }
                control.report(progress.done, progress.total);
            });
            ingest::sync(&self.archive, options, &observed)
        })?;
        if !screened.additions.is_empty() && !report.stopped {
            let additions = std::mem::take(&mut screened.additions);
            report.sessions_removed = self.remove(additions, control)?;
            screened.commit_skips(&self.archive)?;
        }
        #[cfg(feature = "search")]
        if options.full && !report.stopped {
            self.search.mend(&self.archive)?;
        }
        Ok(report)
    }

    /// When a sync last finished, unless `derived/` has been deleted since.
    pub fn last_sync(&self) -> Option<crate::Time> {
        let marker = self.archive.derived_dir().join(ingest::LAST_SYNC);
        let modified = std::fs::metadata(marker).ok()?.modified().ok()?;
        jiff::Timestamp::try_from(modified).ok().map(crate::Time::from)
    }

    /// Derives everything again from the log alone. Readers use the old files until it is done.
    pub fn rebuild(&self) -> Result<()> {
        self.archive.rebuild()?;
        #[cfg(feature = "search")]
        self.search.rebuild(&self.archive)?;
        Ok(())
    }

    /// Runs `capture`, which may add much to the log, and makes that searchable unless told to stop.
    pub(super) fn indexing<T>(
        &self,
        control: &Control,
        capture: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        self.indexing_beside(control, |_| capture())
    }

    #[cfg_attr(not(feature = "search"), expect(unused_variables))]
    fn indexing_beside<T>(
        &self,
        control: &Control,
        capture: impl FnOnce(&(dyn Fn() + Sync)) -> Result<T>,
    ) -> Result<T> {
        #[cfg(feature = "search")]
        return self.search.beside(&self.archive, control, capture);
        #[cfg(not(feature = "search"))]
        capture(&|| ())
    }
}
