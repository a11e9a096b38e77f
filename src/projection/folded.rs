//! Keeps one projection level with the log. Catching up and rebuilding are the same loop.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::database::{self, Checkpoint, Snapshot};
use super::{Projection, Tables};
use crate::error::{Error, IoContext, Result};
use crate::log::{HasTip, Lock, Mark, StoredFrame, Tip, Volume, create_private_dir};
use crate::model::{Frame, codec};

/// With this much to fold, it pays to look whether another process has saved since.
const RELOAD_BYTES: u64 = 256 << 10;

/// With this much to fold, one process does it and the others wait for its result.
const REBUILD_BYTES: u64 = 32 << 20;

/// Work is counted in events. A kilobyte of the log costs about as much as one, and a frame this.
const FRAME_WORK: usize = 8;

/// Unsaved work that a busy writer may leave for each reader to repeat: some tens of milliseconds.
const BUSY_BACKLOG: usize = 64_000;

/// Unsaved work that may be left behind for good: well under a millisecond.
const IDLE_BACKLOG: usize = 200;

/// The same in rows, because one event at the end of a long chain changes every row above it.
const IDLE_ROWS: usize = 2_000;

/// Told the bytes done and the bytes in all, while a long stretch of the log is folded.
pub(crate) type RebuildObserver = Arc<dyn Fn(u64, u64) + Send + Sync>;

/// How far the tables that a query reads must have come.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Need {
    /// It reads only what `fold` itself writes.
    Folded,
    Settled,
}

/// Where a persisted projection is saved.
#[derive(Clone)]
pub(crate) struct Home {
    file: PathBuf,
    observer: Option<RebuildObserver>,
}

impl Home {
    pub fn new(derived: &Path, name: &str, observer: Option<RebuildObserver>) -> Self {
        Self { file: derived.join(format!("{name}.redb")), observer }
    }

    /// Held to change the file. It is opened each time, because `derived/` may be deleted.
    fn lock(&self) -> Result<Lock> {
        self.file.parent().map(create_private_dir).transpose()?;
        Lock::open(&self.file.with_extension("lock"))
    }

    fn remove(&self) -> Result<()> {
        match fs::remove_file(&self.file) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed.context("remove", &self.file),
        }
    }
}

pub(crate) struct Folded<P> {
    pub projection: P,
    pub tables: Tables,
    home: Option<Home>,
    /// How far the log has been folded. `None` until the first catch-up.
    reached: Option<Tip>,
    /// What the changes in memory are laid over. `None` if they stand alone.
    base: Option<Checkpoint>,
    settled: bool,
    backlog: usize,
    /// Rows in the last save. Where one event changes many rows, saves are spaced out to match.
    last_save: usize,
}

pub(crate) fn decode_frame(volume: &Volume, stored: &StoredFrame) -> Result<Frame> {
    let bytes = stored.entries().map_err(|error| volume.damage(stored.offset, error))?;
    let entries = codec::decode(&bytes).map_err(|error| volume.damage(stored.offset, error))?;
    Ok(Frame { epoch: volume.epoch, offset: stored.offset, entries, skipped: 0 })
}

impl<P: Projection> Folded<P> {
    /// A projection that has folded nothing yet. Without a home it lives in memory.
    pub fn new(home: Option<Home>) -> Self {
        Self {
            projection: P::default(),
            tables: Tables::default(),
            home,
            reached: None,
            base: None,
            settled: true,
            backlog: 0,
            last_save: 0,
        }
    }

    /// Folds the whole log into a new file, and then puts that in place of the old one.
    pub fn rebuild(home: &Home, log: &impl HasTip) -> Result<()> {
        let draft = Home { file: home.file.with_extension("new.redb"), ..home.clone() };
        let draft_lock = draft.lock()?;
        let _drafting = draft_lock.acquire()?;
        draft.remove()?;
        let mut folded = Self::new(Some(draft.clone()));
        folded.build(&draft, log)?;
        drop(folded);

        let lock = home.lock()?;
        let _guard = lock.acquire()?;
        fs::rename(&draft.file, &home.file).context("replace", &home.file)
    }

    /// Lends `compare` tables that were folded from the start of the log to `tip`, in a scratch file.
    pub fn afresh<T>(
        scratch: Home,
        tip: &Tip,
        compare: impl FnOnce(&Tables) -> Result<T>,
    ) -> Result<T> {
        let turn =
            Home { file: scratch.file.with_extension("turn.redb"), observer: None }.lock()?;
        let _guard = turn.acquire()?;
        let mut folded = Self::new(Some(scratch.clone()));
        folded.discard()?;
        let answer = folded
            .reload(tip)
            .and_then(|tip| folded.fold_saving(&scratch, &tip, |_| ()))
            .and_then(|()| folded.settle())
            .and_then(|()| compare(&folded.tables));
        folded.discard().and(answer)
    }

    /// A copy of the settled tables at the log's tip, for a long read that should hold no lock.
    pub fn frozen(&mut self, log: &impl HasTip) -> Result<(Tables, Tip)> {
        // Another process may save between the two openings of the file, but not again and again.
        for _ in 0..8 {
            let tip = self.catch_up(log)?;
            self.settle()?;
            let home = self.home.as_ref().filter(|_| self.base.is_some());
            let (saved, checkpoint) = home.and_then(|home| Snapshot::open(&home.file)).unzip();
            if checkpoint == self.base {
                return Ok((Tables { saved, changes: self.tables.changes.clone() }, tip));
            }
            self.detach();
        }
        Err(Error::Derived("its file cannot be opened a second time".into()))
    }

    /// How far the log has been folded.
    pub fn reached(&self) -> Option<&Tip> {
        self.reached.as_ref()
    }

    /// Whether a query can be answered as things stand.
    pub fn is_level_with(&self, tip: &Tip, need: Need) -> bool {
        (self.settled || need == Need::Folded) && self.is_attached() && self.has_reached(tip)
    }

    fn has_reached(&self, tip: &Tip) -> bool {
        self.reached.as_ref().is_some_and(|reached| reached.end == tip.end)
    }

    fn is_attached(&self) -> bool {
        self.base.is_some() == self.tables.saved.is_some()
    }

    /// Lets go of the file. A snapshot that stays open keeps other processes from reusing its pages.
    pub fn detach(&mut self) {
        self.tables.saved = None;
    }

    /// Folds all that the log holds, and returns its tip. The result may still need settling.
    pub fn catch_up(&mut self, log: &impl HasTip) -> Result<Tip> {
        let mut tip = log.tip()?;
        if !self.is_attached() || self.bytes_behind(&tip).is_none_or(|bytes| bytes > RELOAD_BYTES) {
            tip = self.reload(log)?;
        }
        if let Some(home) = &self.home
            && self.bytes_behind(&tip) > Some(REBUILD_BYTES)
        {
            let home = home.clone();
            let lock = home.lock()?;
            let _guard = lock.acquire()?;
            return self.build(&home, log);
        }
        self.fold_to(&tip, |_, _| Ok(()))?;
        Ok(tip)
    }

    /// Folds frames that this process has just appended after `before`, without reading them back.
    /// If the projection is elsewhere it catches up, or else a long sync would fold nothing more.
    pub fn fold_appended(
        &mut self,
        log: &impl HasTip,
        before: &Tip,
        mut frames: impl Iterator<Item = (Frame, Mark)>,
    ) -> Result<()> {
        if self.is_attached() && self.has_reached(before) {
            frames.try_for_each(|(frame, end)| self.fold(&frame, end))
        } else {
            self.catch_up(log).map(drop)
        }
    }

    pub fn settle(&mut self) -> Result<()> {
        if !self.settled {
            self.projection.settle(&mut self.tables).inspect_err(|_| self.reset())?;
            self.settled = true;
        }
        Ok(())
    }

    /// Saves if the backlog is as long as a busy writer may leave.
    pub fn save_if_busy(&mut self, log: &impl HasTip) -> Result<()> {
        self.save_when(Self::is_overdue, log)
    }

    /// Saves unless the backlog is too short to be worth a commit.
    pub fn save_if_idle(&mut self, log: &impl HasTip) -> Result<()> {
        let is_due = |folded: &Self| {
            folded.backlog > folded.base.map_or(0, |_| IDLE_BACKLOG)
                || folded.tables.changes.len() > IDLE_ROWS
        };
        self.save_when(is_due, log)
    }

    fn is_overdue(&self) -> bool {
        self.backlog > BUSY_BACKLOG.max(self.last_save)
    }

    fn save_when(&mut self, is_due: impl Fn(&Self) -> bool, log: &impl HasTip) -> Result<()> {
        let Some(home) = self.home.as_ref().filter(|_| is_due(self)).cloned() else {
            return Ok(());
        };
        let lock = home.lock()?;
        // Whoever holds the lock is saving the same events.
        let Some(_guard) = lock.try_acquire()? else { return Ok(()) };
        let tip = self.reload_or_remove(&home, log)?;
        self.fold_saving(&home, &tip, |_| ())?;
        if is_due(self) { self.save(&home) } else { Ok(()) }
    }

    /// Throws away a damaged file, along with all that was folded on top of it.
    pub fn discard(&mut self) -> Result<()> {
        self.reset();
        let Some(home) = &self.home else { return Ok(()) };
        let lock = home.lock()?;
        let _guard = lock.acquire()?;
        home.remove()
    }

    fn reset(&mut self) {
        *self = Self::new(self.home.take());
    }

    /// `None` if what has been folded is not a part of this log.
    fn bytes_behind(&self, tip: &Tip) -> Option<u64> {
        let reached = self.reached.as_ref()?;
        (reached.volume.epoch == tip.volume.epoch && reached.end.offset <= tip.end.offset)
            .then(|| tip.bytes_after(reached.end.offset))
    }

    /// Opens the file again, and starts over from it unless it is still the base.
    fn reload(&mut self, log: &impl HasTip) -> Result<Tip> {
        self.detach();
        let opened = self.home.as_ref().and_then(|home| Snapshot::open(&home.file));
        // Read after the snapshot, so that it cannot lie before the snapshot's checkpoint.
        let tip = log.tip()?;
        let (snapshot, checkpoint) = opened.filter(|(_, saved)| Self::fits(saved, &tip)).unzip();
        if checkpoint != self.base || self.bytes_behind(&tip).is_none() {
            self.reset();
            let end = checkpoint.map_or_else(|| tip.volume.start(), |saved| saved.end);
            self.reached = Some(Tip { volume: tip.volume.clone(), end });
            self.base = checkpoint;
        }
        self.tables.saved = snapshot;
        Ok(tip)
    }

    fn fits(saved: &Checkpoint, tip: &Tip) -> bool {
        (saved.version, saved.epoch) == (P::VERSION, tip.volume.epoch)
            && saved.end.offset <= tip.end.offset
            && (saved.end == tip.end || tip.volume.has(saved.end).unwrap_or(false))
    }

    /// As `reload`, for the holder of the lock, who may repair the file or else remove it.
    fn reload_or_remove(&mut self, home: &Home, log: &impl HasTip) -> Result<Tip> {
        if home.file.exists() && Snapshot::open(&home.file).is_none() {
            database::repair(&home.file);
        }
        let tip = self.reload(log)?;
        if self.base.is_none() {
            home.remove()?;
        }
        Ok(tip)
    }

    /// Folds and saves a long stretch, with progress shown.
    fn build(&mut self, home: &Home, log: &impl HasTip) -> Result<Tip> {
        let tip = self.reload_or_remove(home, log)?;
        let total = self.bytes_behind(&tip).unwrap_or_default();
        let report = |left: u64| {
            home.observer.iter().for_each(|observer| observer(total.saturating_sub(left), total))
        };
        let is_new = self.base.is_none();
        self.fold_saving(home, &tip, report)?;
        self.save(home)?;
        if is_new {
            self.detach();
            database::compact(&home.file);
            self.reload(&tip)?;
        }
        report(0);
        Ok(tip)
    }

    /// Saves as it goes, so that memory stays bounded and a crash loses little.
    fn fold_saving(&mut self, home: &Home, tip: &Tip, report: impl Fn(u64)) -> Result<()> {
        self.fold_to(tip, |folded, left| {
            report(left);
            if folded.is_overdue() { folded.save(home) } else { Ok(()) }
        })
    }

    /// `after_batch` is given the bytes that are left.
    fn fold_to(
        &mut self,
        tip: &Tip,
        mut after_batch: impl FnMut(&mut Self, u64) -> Result<()>,
    ) -> Result<()> {
        let Some(from) =
            self.reached.as_ref().map(|reached| reached.end).filter(|&end| end != tip.end)
        else {
            return Ok(());
        };
        for stored in tip.frames(from.offset) {
            let stored = stored?;
            self.fold(&decode_frame(&tip.volume, &stored)?, stored.end())?;
            if stored.ends_batch() {
                after_batch(self, tip.bytes_after(stored.end().offset))?;
            }
        }
        // The tip may lie at the start of a segment that has no frame yet.
        self.reached = Some(tip.clone());
        Ok(())
    }

    fn fold(&mut self, frame: &Frame, end: Mark) -> Result<()> {
        // If the fold panics this stays empty, so the next catch-up starts over.
        let reached = self.reached.take();
        self.projection.fold(frame, &mut self.tables).inspect_err(|_| self.reset())?;
        let events: usize = frame.runs().map(|(_, run)| run.facts.len()).sum();
        let kilobytes = ((end.offset.byte - frame.offset.byte) >> 10) as usize;
        self.backlog += events + FRAME_WORK + kilobytes;
        self.settled = false;
        self.reached = reached.map(|reached| Tip { end, ..reached });
        Ok(())
    }

    /// The caller holds the lock, and has reloaded under it.
    fn save(&mut self, home: &Home) -> Result<()> {
        self.settle()?;
        let Some(Tip { volume, end }) = &self.reached else { return Ok(()) };
        let checkpoint = Checkpoint { version: P::VERSION, epoch: volume.epoch, end: *end };
        if self.base == Some(checkpoint) {
            return Ok(());
        }
        self.detach();
        let is_saved = database::save(&home.file, self.base, checkpoint, &self.tables.changes)?;
        let Some((snapshot, _)) =
            Snapshot::open(&home.file).filter(|(_, saved)| is_saved && *saved == checkpoint)
        else {
            self.reset();
            return Err(Error::Derived(format!("{} changed under its lock", home.file.display())));
        };
        self.last_save = self.tables.changes.len();
        self.tables = Tables { saved: Some(snapshot), changes: Default::default() };
        (self.base, self.backlog) = (Some(checkpoint), 0);
        Ok(())
    }

    /// Runs `job`, and once more from the log alone if the saved file turns out to be damaged.
    pub fn healing<T>(&mut self, mut job: impl FnMut(&mut Self) -> Result<T>) -> Result<T> {
        match job(self) {
            Err(Error::Derived(_)) => self.discard().and_then(|()| job(self)),
            result => result,
        }
    }
}
