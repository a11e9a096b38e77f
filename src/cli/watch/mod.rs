//! `sync --watch`: syncs the folders in which something changes, and everything now and then.

mod changes;
mod retries;

use std::io::Write;
use std::path::PathBuf;
use std::thread;
use std::time::{Duration, Instant};

use kinlog::sync::SyncReport;
use kinlog::{Control, Error, Store, Time};

use super::context::{Context, stop_flag};
use super::failure::Outcome;
use super::sync::{Plan, exclusions, note_problems};
use crate::render::json;
use crate::render::number::counted;
use changes::Changes;
use retries::Retries;

/// Changes that come within this of each other share a sync.
const BEAT: Duration = Duration::from_millis(250);

/// Between sweeps over everything, which find what the system did not announce.
const SWEEP_GAP: Duration = Duration::from_secs(300);

/// Where the system announces nothing, sweeps take up one part in this many of the time.
const POLL_SHARE: u32 = 50;

pub fn run(context: &mut Context, store: &Store, mut plan: Plan, first: &SyncReport) -> Outcome {
    plan.options.full = false;
    let control = Control::stopped_by(&stop_flag()?);
    let mut watch = Watch { context, store, plan, control, retries: Retries::default() };
    watch.note_failures(first)?;
    let mut changes = Changes::new(store.dir());
    let (mut next_sweep, mut sweep_cost) = (Instant::now(), Duration::ZERO);
    watch.context.note("Watching for changes. Ctrl-C stops.")?;

    while !watch.control.is_stopped() {
        let roots = watch.plan.roots();
        if let Some(error) = changes.follow(&roots) {
            watch.context.note(format_args!("Polling, as changes cannot be watched: {error}"))?;
        }
        let now = Instant::now();
        match changes.take() {
            Some(folders) if now < next_sweep => {
                watch.sync(folders)?;
            }
            _ => {
                // A sweep that had files to read says nothing of what an idle one costs.
                if watch.sync(roots)? == 0 {
                    sweep_cost = now.elapsed();
                }
                let gap = if changes.is_polling() { sweep_cost * POLL_SHARE } else { SWEEP_GAP };
                next_sweep = now + gap;
            }
        }
        thread::sleep(BEAT);
    }
    Ok(())
}

struct Watch<'a> {
    context: &'a mut Context,
    store: &'a Store,
    plan: Plan,
    control: Control<'a>,
    retries: Retries,
}

impl Watch<'_> {
    /// Returns how many files had changed.
    fn sync(&mut self, mut paths: Vec<PathBuf>) -> Outcome<u64> {
        let now = Instant::now();
        paths.extend(self.retries.due(now));
        if paths.is_empty() {
            return Ok(0);
        }
        let mut options = self.plan.options.clone();
        options.paths = paths;
        options.exclude =
            exclusions(&[&self.plan.excluded[..], &self.retries.resting(now)].concat())?;
        let report = match self.store.sync(&options, &self.control) {
            // Ctrl-C is how a watcher ends, also while it waits for its turn.
            Err(Error::Stopped) => return Ok(0),
            report => report?,
        };
        self.note_failures(&report)?;
        self.retries.forget_mended(now);
        self.announce(&report)?;
        Ok(report.files_changed)
    }

    fn note_failures(&mut self, report: &SyncReport) -> Outcome {
        let now = Instant::now();
        for failure in &report.failures {
            if self.retries.add(failure, now) {
                self.context.note(format_args!("{failure}; trying again later"))?;
            }
        }
        Ok(())
    }

    fn announce(&mut self, report: &SyncReport) -> Outcome {
        let Context { json, out, screen, .. } = self.context;
        if *json && report.files_changed > 0 {
            self.context.write_json(&json::sync_report(report))?;
        } else if report.added.turns > 0 {
            let turns = counted(report.added.turns, "turn");
            let sessions = match report.added.sessions {
                0 => String::new(),
                new => format!(", {}", counted(new, "new session")),
            };
            writeln!(out, "{}  {turns}{sessions}", screen.faint(screen.second(Time::now())))?;
        }
        self.context.out.flush()?;
        note_problems(self.context, report)
    }
}
