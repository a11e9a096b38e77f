//! Projections of the caller's own.

use std::time::Duration;

use super::Store;
use super::replay::wait_past;
use crate::error::{Error, Result};
use crate::projection::{Folded, Projection, SaveWhen, Tables};

/// A [`Projection`] that is brought level with its store's log whenever it is read.
pub struct View<P: Projection> {
    store: Store,
    folded: Folded<P>,
    /// Why it cannot be read.
    refusal: Option<Error>,
}

impl Store {
    /// A view that folds the log from its start, and is never saved.
    pub fn view_in_memory<P: Projection>(&self) -> View<P> {
        View { store: self.clone(), folded: Folded::of_view(None, None), refusal: None }
    }

    /// A view whose tables are saved in `derived/` with their position, so that the next one folds
    /// only what is new. It is built again if `P::VERSION` changes or the log is rewritten.
    pub fn view<P: Projection>(&self) -> View<P> {
        let file = self.archive.derived.view(P::NAME);
        let folded = Folded::of_view(file.clone().ok(), self.archive.observer.clone());
        View { store: self.clone(), folded, refusal: file.err() }
    }
}

impl<P: Projection> View<P> {
    /// Folds what is new, and then answers `query`. The query runs again if the saved file proves
    /// damaged.
    pub fn read<T>(&mut self, mut query: impl FnMut(&P, &Tables) -> Result<T>) -> Result<T> {
        if let Some(refusal) = &self.refusal {
            return Err(refusal.clone());
        }
        let (archive, log) = (&self.store.archive, &self.store.archive.log);
        let answer = archive.across_rewrites(|| {
            self.folded.healing(|folded| {
                folded.catch_up(log)?;
                folded.save(SaveWhen::Busy, log)?;
                folded.settle()?;
                query(&folded.projection, &folded.tables)
            })
        });
        self.folded.detach();
        answer
    }

    /// Waits until the log holds something that the last [`read`](Self::read) did not, whichever
    /// process appends it. Returns false if it still does not after `timeout`.
    pub fn wait(&self, timeout: Duration) -> Result<bool> {
        let Some(reached) = self.folded.reached() else { return Ok(true) };
        Ok(wait_past(&self.store.archive.log, reached, timeout)?.is_some())
    }
}

impl<P: Projection> Drop for View<P> {
    fn drop(&mut self) {
        // What is not saved is folded again.
        if !std::thread::panicking() {
            let _ = self.folded.save(SaveWhen::Idle, &self.store.archive.log);
        }
    }
}
