//! Says whom a thread is waiting for, once it has waited for a second.
//!
//! A thread that is blocked on a file lock cannot speak, and polling would slow down writers that
//! take turns. So one thread watches all waits, and ends when there have been none for a while.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tracing::Dispatch;

use super::lock::LockName;

const SILENT_FOR: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_millis(100);

static WAITS: Mutex<Waits> =
    Mutex::new(Waits { unreported: BTreeMap::new(), started: 0, is_watched: false });

struct Waits {
    unreported: BTreeMap<u64, Waiter>,
    /// How many there have been, which also numbers them.
    started: u64,
    is_watched: bool,
}

struct Waiter {
    lock: Arc<LockName>,
    since: Instant,
    /// Where the waiting thread's own traces go.
    subscriber: Dispatch,
}

/// A wait for a lock, which lasts until this is dropped.
pub(super) struct Wait(u64);

impl Wait {
    pub fn start(lock: &Arc<LockName>) -> Self {
        let subscriber = tracing::dispatcher::get_default(Dispatch::clone);
        let waiter = Waiter { lock: lock.clone(), since: Instant::now(), subscriber };
        let mut waits = WAITS.lock();
        waits.started += 1;
        let number = waits.started;
        waits.unreported.insert(number, waiter);
        if !waits.is_watched {
            // The wait works without a watcher, and the next one tries again.
            waits.is_watched = thread::Builder::new().spawn(watch).is_ok();
        }
        Self(number)
    }
}

impl Drop for Wait {
    fn drop(&mut self) {
        WAITS.lock().unreported.remove(&self.0);
    }
}

fn watch() {
    let mut seen = 0;
    loop {
        thread::sleep(POLL);
        let mut waits = WAITS.lock();
        if waits.unreported.is_empty() && waits.started == seen {
            waits.is_watched = false;
            return;
        }
        seen = waits.started;
        let is_due = |_: &u64, waiter: &mut Waiter| waiter.since.elapsed() >= SILENT_FOR;
        let due: Vec<_> = waits.unreported.extract_if(.., is_due).collect();
        drop(waits);
        for (_, Waiter { lock, subscriber, .. }) in due {
            tracing::dispatcher::with_default(&subscriber, || {
                tracing::warn!("waiting for {}", lock.holder());
            });
        }
    }
}
