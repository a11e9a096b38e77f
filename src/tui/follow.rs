//! Notices that the archive has changed, whichever process changed it.

use std::time::Duration;

use kinlog::{Replay, Result, Stats, Store};

use super::task::Task;

#[derive(Default)]
pub struct Follower {
    /// Only its place at the log's end is used.
    log: Option<Replay>,
    /// Reading the totals folds what is new, so that the key loop does not have to.
    reading: Task<Result<Stats>>,
}

impl Follower {
    /// Starts to read the totals if the log has grown or been rewritten.
    pub fn look(&mut self, store: &Store) {
        if self.is_busy() {
            return;
        }
        match self.log.as_mut().map(|log| log.wait(Duration::ZERO)) {
            Some(Ok(false)) => return,
            Some(Ok(true)) => {}
            // If the log cannot be read, the totals say why.
            Some(Err(_)) | None => self.log = store.replay(None).ok(),
        }
        let store = store.clone();
        self.reading = Task::start(move || store.stats());
    }

    /// The totals after a change.
    pub fn take(&mut self) -> Option<Result<Stats>> {
        self.reading.take()
    }

    pub fn is_busy(&self) -> bool {
        self.reading.is_running()
    }
}
