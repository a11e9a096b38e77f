use std::io::Write;

use kinlog::SyncProgress;

use super::context::{Context, progress_bar, stop_flag};
use super::failure::Outcome;
use crate::render::rewrite;

/// Repack the log to take less space, keeping everything
#[derive(clap::Args)]
pub struct Args {}

impl Args {
    pub fn run(self, context: &mut Context) -> Outcome {
        let report = context.open()?.vacuum(&stop_flag()?, progress("Repacking"))?;
        if context.json {
            return context.write_json(&rewrite::report_json(&report));
        }
        Ok(writeln!(context.out, "Repacked the log from {}.", rewrite::sizes(&report))?)
    }
}

/// The first half of `sync --reparse`.
pub fn reparse(context: &mut Context) -> Outcome {
    let report = context.open()?.reparse(&stop_flag()?, progress("Reparsing"))?;
    context.note(format_args!(
        "Read every archived file again; the log went from {}.",
        rewrite::sizes(&report)
    ))
}

/// Shows a rewrite's progress, until it is dropped.
pub fn progress(label: &'static str) -> impl FnMut(SyncProgress) {
    let bar = progress_bar(label);
    move |progress| {
        bar.set_length(progress.total);
        bar.set_position(progress.done);
    }
}
