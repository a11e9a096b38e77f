use std::path::PathBuf;
use std::time::Instant;

use clap::builder::PossibleValuesParser;
use kinlog::{SyncFailure, SyncOptions, source_names};

use super::context::{Context, environment, machine_name, progress_bar, stop_flag};
use super::failure::{Failure, Outcome};
use crate::render::number::counted;
use crate::render::{json, overview};

/// Archive what is new in your agents' files
#[derive(clap::Args)]
pub struct Args {
    /// An agent's home, a folder in or above it, or one file [default: every known agent's folder]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Read only this agent's files
    #[arg(long, value_name = "NAME", ignore_case = true, value_parser = PossibleValuesParser::new(source_names()))]
    source: Option<String>,
    /// Compare every byte with the archive, even of files that look unchanged
    #[arg(long)]
    full: bool,
}

impl Args {
    pub fn run(self, context: &mut Context) -> Outcome {
        let started = Instant::now();
        let default_roots =
            if self.paths.is_empty() { environment()?.default_roots() } else { Vec::new() };
        let present = default_roots.iter().filter(|root| root.try_exists().unwrap_or(true));
        let mut options = SyncOptions::new(self.paths.iter().chain(present));
        options.source = self.source.map(|source| source.to_lowercase());
        options.full = self.full;
        options.machine = machine_name();
        options.stop = stop_flag()?;

        let bar = progress_bar("Syncing");
        let mut report = context.open()?.sync(&options, |progress| {
            bar.set_length(progress.total);
            bar.set_position(progress.done);
        })?;
        drop(bar);
        // An agent that has not been used yet is nobody's mistake.
        report.failures.retain(|failure| !matches!(failure, SyncFailure::NoTranscripts(root) if default_roots.contains(root)));

        if context.json {
            context.write_json(&json::sync_report(&report))?;
        } else if report.files > 0 {
            overview::sync_summary(&mut context.out, &report, started.elapsed())?;
        }
        if report.files == 0 && !default_roots.is_empty() {
            let roots = default_roots
                .iter()
                .fold(String::new(), |list, root| format!("{list}\n  {}", root.display()));
            context.note(format_args!(
                "Found no transcripts in:{roots}\n`kinlog sync PATH` reads another folder."
            ))?;
        }
        if report.new_problems > 0 {
            context.note(format_args!(
                "{} archived but not understood; `kinlog problems` lists them.",
                counted(report.new_problems, "line")
            ))?;
        }
        report.failures.iter().try_for_each(|failure| context.note(failure))?;
        match report.failures.len() as u64 {
            _ if report.stopped => Err(Failure::with_hint(
                "the sync was interrupted",
                "what it finished is kept, and `kinlog sync` goes on from there",
            )),
            0 => Ok(()),
            failed => Err(Failure::with_hint(
                format_args!("{} not synced", counted(failed, "path")),
                "everything else was; check the path and its permissions, then sync again",
            )),
        }
    }
}
