//! A projection that many threads query, always as of the log's end.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, Weak};
use std::thread;
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender};
use parking_lot::{RwLock, RwLockReadGuard, RwLockWriteGuard};

use super::{Folded, Need, Projection, SaveWhen, Tables};
use crate::error::Result;
use crate::log::{HasLogSnapshot, Log, LogSnapshot};

/// How long the saved file stays open for the next query, which then needs no system call for it.
const IDLE_TIME: Duration = Duration::from_secs(1);

/// A projection's tables at one point of the log. It holds no lock, and never changes.
///
/// While it lives, redb cannot reuse the pages that later saves free, so it should not be kept idle.
pub(crate) struct TablesSnapshot {
    tables: Tables,
    log_snapshot: LogSnapshot,
}

impl Clone for TablesSnapshot {
    fn clone(&self) -> Self {
        Self { tables: self.tables.frozen(), log_snapshot: self.log_snapshot.clone() }
    }
}

impl TablesSnapshot {
    pub fn tables(&self) -> &Tables {
        &self.tables
    }

    pub fn log_snapshot(&self) -> &LogSnapshot {
        &self.log_snapshot
    }
}

pub(crate) struct Live<P> {
    folded: Arc<RwLock<Folded<P>>>,
    was_read: Arc<AtomicBool>,
    /// Wakes the thread that closes the file later, so that an idle process pins no pages.
    closer: OnceLock<Sender<()>>,
}

impl<P: Projection + Send + Sync + 'static> Live<P> {
    pub fn new(folded: Folded<P>) -> Self {
        Self {
            folded: Arc::new(RwLock::new(folded)),
            was_read: Arc::default(),
            closer: OnceLock::new(),
        }
    }

    /// The tables with every acknowledged event in them.
    pub fn snapshot(&self, log: &Log, need: Need) -> Result<TablesSnapshot> {
        self.was_read.store(true, Relaxed);
        let log_snapshot = log.snapshot()?;
        let folded = self.folded.read();
        if folded.is_level_with(&log_snapshot, need) {
            return Ok(TablesSnapshot { tables: folded.tables.frozen(), log_snapshot });
        }
        drop(folded);

        let mut folded = self.lock();
        let log_snapshot = folded.catch_up(log)?;
        if need == Need::Settled {
            folded.settle()?;
        }
        Ok(TablesSnapshot { tables: folded.tables.frozen(), log_snapshot })
    }

    /// Saves if that is due. Readers and appends go on while the file is written.
    pub fn save(&self, when: SaveWhen, log: &Log) -> Result<()> {
        if let Some(saved) = Folded::write_backlog(self.lock(), when, log)? {
            self.lock().continue_from(saved);
        }
        Ok(())
    }

    /// A glance at the projection as it stands. Folds wait for it.
    pub fn peek(&self) -> RwLockReadGuard<'_, Folded<P>> {
        self.folded.read()
    }

    /// Sole use of the projection, as it stands.
    pub fn lock(&self) -> RwLockWriteGuard<'_, Folded<P>> {
        let closer = self.closer.get_or_init(|| {
            let (wake, woken) = crossbeam_channel::bounded(1);
            let (folded, was_read) = (Arc::downgrade(&self.folded), self.was_read.clone());
            // Without the thread, the file merely stays open for longer.
            let _ = thread::Builder::new()
                .name("kinlog-idle".into())
                .spawn(move || close_later(&woken, &was_read, &folded));
            wake
        });
        let folded = self.folded.write();
        let _ = closer.try_send(());
        folded
    }
}

fn close_later<P: Projection>(
    woken: &Receiver<()>,
    was_read: &AtomicBool,
    folded: &Weak<RwLock<Folded<P>>>,
) {
    while woken.recv().is_ok() {
        thread::sleep(IDLE_TIME);
        // While the log stands still no pages are freed, so queries may keep their warm cache.
        while was_read.swap(false, Relaxed) && woken.is_empty() {
            thread::sleep(IDLE_TIME);
        }
        let Some(folded) = folded.upgrade() else { return };
        folded.write().detach();
    }
}
