//! A projection that many threads query, always as of the log's tip.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, Weak};
use std::thread;
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender};
use parking_lot::{RwLock, RwLockWriteGuard};

use super::{Folded, Home, Need, Projection, Tables};
use crate::error::{Error, Result};
use crate::log::{HasTip, Log, Tip};

/// How long a snapshot stays open for the next query, which then needs no system call for it.
const SNAPSHOT_LIFE: Duration = Duration::from_secs(1);

pub(crate) struct Live<P> {
    folded: Arc<RwLock<Folded<P>>>,
    was_read: Arc<AtomicBool>,
    /// Wakes the thread that closes the snapshot later, so that an idle process pins no pages.
    closer: OnceLock<Sender<()>>,
}

impl<P: Projection + Send + Sync + 'static> Live<P> {
    pub fn new(home: Option<Home>) -> Self {
        Self {
            folded: Arc::new(RwLock::new(Folded::new(home))),
            was_read: Arc::default(),
            closer: OnceLock::new(),
        }
    }

    /// Answers `query` from a state that holds every acknowledged event. It runs again if the saved
    /// file proves damaged, and must not call back into the same projection.
    pub fn read<T>(
        &self,
        log: &Log,
        need: Need,
        mut query: impl FnMut(&P, &Tables, &Tip) -> Result<T>,
    ) -> Result<T> {
        self.was_read.store(true, Relaxed);
        let mut answer = || {
            let (mut tip, mut folded) = (log.tip()?, self.folded.read());
            if !folded.is_level_with(&tip, need) {
                drop(folded);
                let mut behind = self.lock();
                tip = behind.catch_up(log)?;
                if need == Need::Settled {
                    behind.settle()?;
                }
                folded = RwLockWriteGuard::downgrade(behind);
            }
            query(&folded.projection, &folded.tables, &tip)
        };
        match answer() {
            Err(Error::Derived(_)) => {
                self.lock().discard()?;
                answer()
            }
            answered => answered,
        }
    }

    /// Sole use of the projection, as it stands.
    pub fn lock(&self) -> RwLockWriteGuard<'_, Folded<P>> {
        let closer = self.closer.get_or_init(|| {
            let (wake, woken) = crossbeam_channel::bounded(1);
            let (folded, was_read) = (Arc::downgrade(&self.folded), self.was_read.clone());
            // Without the thread, snapshots merely stay open for longer.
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
        thread::sleep(SNAPSHOT_LIFE);
        // While the log stands still no pages are freed, so queries may keep their warm cache.
        while was_read.swap(false, Relaxed) && woken.is_empty() {
            thread::sleep(SNAPSHOT_LIFE);
        }
        let Some(folded) = folded.upgrade() else { return };
        folded.write().detach();
    }
}
