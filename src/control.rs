//! Stopping long work, and hearing how far it has come.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::error::{Error, Result};

/// How far some work has come, in bytes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// How many have been dealt with.
    pub done: u64,
    /// How many are expected in all.
    pub total: u64,
}

/// Lets a caller stop a sync, a rewrite, a merge or a backup, and follow it. The default does neither.
///
/// ```
/// use kinlog::Control;
/// # let folder = tempfile::tempdir()?;
/// # let store = kinlog::Store::open(&folder)?;
///
/// let control = Control::default().on_progress(|at| println!("{} of {}", at.done, at.total));
/// // Another thread may call `control.stop()` meanwhile.
/// store.vacuum(&control)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Default)]
pub struct Control<'a> {
    stop: Arc<AtomicBool>,
    observer: Option<Box<dyn Fn(Progress) + Send + Sync + 'a>>,
}

impl<'a> Control<'a> {
    /// One that stops the work once `flag` is set, as a signal handler can.
    pub fn stopped_by(flag: &Arc<AtomicBool>) -> Self {
        Self { stop: flag.clone(), observer: None }
    }

    /// The same, which tells `observer` how far the work has come. Work in several stages starts
    /// from nothing in each.
    #[must_use]
    pub fn on_progress(self, observer: impl Fn(Progress) + Send + Sync + 'a) -> Self {
        Self { observer: Some(Box::new(observer)), ..self }
    }

    /// Asks the work to stop at its next chance.
    pub fn stop(&self) {
        self.stop.store(true, Relaxed);
    }

    /// Whether it has been asked to.
    pub fn is_stopped(&self) -> bool {
        self.stop.load(Relaxed)
    }

    /// Fails with [`Error::Stopped`] if it has been asked to.
    pub fn check(&self) -> Result<()> {
        if self.is_stopped() { Err(Error::Stopped) } else { Ok(()) }
    }

    /// Tells the observer, if there is one.
    pub fn report(&self, done: u64, total: u64) {
        if let Some(observer) = &self.observer {
            observer(Progress { done, total });
        }
    }

    /// One that stops when this does, and has no observer yet.
    pub(crate) fn unobserved<'b>(&self) -> Control<'b> {
        Control::stopped_by(&self.stop)
    }
}

impl fmt::Debug for Control<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Control").field("stop", &self.stop).finish_non_exhaustive()
    }
}
