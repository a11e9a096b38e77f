use std::path::{Path, PathBuf};
use std::time::Instant;

use clap::builder::PossibleValuesParser;
use kinlog::sync::{Exclusions, SyncFailure, SyncReport, source_names};
use kinlog::{Control, Store, SyncOptions};

use super::context::{Context, control, environment, machine_name};
use super::failure::{Failure, Outcome};
use super::{vacuum, watch};
use crate::render::number::counted;
use crate::render::{json, overview};

/// Archive what is new in your agents' files
#[derive(Default, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// An agent's home, a folder in or above it, or one file [default: every known agent's folder,
    /// and the config file's sources]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Read only this agent's files
    #[arg(long, value_name = "NAME", ignore_case = true, value_parser = PossibleValuesParser::new(source_names()))]
    source: Option<String>,
    /// Pass over the files, folders and projects that match; may be given more than once
    #[arg(long, value_name = "GLOB", allow_hyphen_values = true)]
    exclude: Vec<String>,
    /// Compare every byte with the archive, even of files that look unchanged
    #[arg(long)]
    full: bool,
    /// First read all that is archived again, with this release's adapters
    #[arg(long)]
    reparse: bool,
    /// Keep running, and archive each change as it happens
    #[arg(long)]
    watch: bool,
}

const EXAMPLES: &str = "\
Examples:
  kinlog sync                          every agent, at its usual place
  kinlog sync /mnt/old-laptop/home     whatever agents' files are in there
  kinlog sync --exclude '*client-x*'   all but one project
  kinlog sync --watch                  until Ctrl-C";

/// What the arguments and the config file ask for.
#[derive(Clone)]
pub struct Plan {
    pub options: SyncOptions,
    /// The globs in `options`.
    pub excluded: Vec<String>,
    /// Paths that someone named, which must hold transcripts.
    pub named: Vec<PathBuf>,
    /// The agents' usual folders, which need not exist.
    pub usual: Vec<PathBuf>,
}

impl Args {
    /// As `kinlog sync PATH`.
    pub fn of(path: PathBuf) -> Self {
        Self { paths: vec![path], ..Self::default() }
    }

    pub fn run(self, context: &mut Context) -> Outcome {
        let Self { reparse, watch: is_watching, .. } = self;
        let has_paths = !self.paths.is_empty();
        let plan = self.plan(context)?;
        if reparse {
            vacuum::reparse(context)?;
        }
        let started = Instant::now();
        let store = context.open()?;
        let report = plan.sync(&store, &control("Syncing")?)?;
        if context.json || report.files > 0 {
            summarise(context, &report, started)?;
        }
        for glob in &report.unmatched_exclusions {
            context.note(format_args!("Nothing matches the exclusion {glob:?}."))?;
        }
        if report.files == 0 && plan.named.is_empty() {
            let list: String =
                plan.usual.iter().map(|root| format!("\n  {}", root.display())).collect();
            context.note(format_args!(
                "Found no transcripts in:{list}\n`kinlog sync PATH` reads another folder."
            ))?;
        }
        // A mistyped path ends it, but a source in the config file may be a drive that comes later.
        if is_watching
            && !report.stopped
            && (!has_paths || plan.named.iter().all(|path| path.exists()))
        {
            return watch::run(context, &store, plan, &report);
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

    pub fn plan(self, context: &Context) -> Outcome<Plan> {
        let (named, usual) = if self.paths.is_empty() {
            (context.config.sources.clone(), environment()?.default_roots())
        } else {
            (self.paths, Vec::new())
        };
        let excluded = self.exclude.iter().chain(&context.config.exclude);
        let excluded: Vec<_> = excluded.map(|glob| with_home(glob)).collect::<Outcome<_>>()?;

        let mut options = SyncOptions::default();
        options.exclude = exclusions(&excluded)?;
        options.source = self.source.map(|source| source.to_lowercase());
        options.full = self.full;
        options.machine = context.config.machine.clone().unwrap_or_else(machine_name);
        Ok(Plan { options, excluded, named, usual })
    }
}

impl Plan {
    /// The paths to read as of now.
    pub fn roots(&self) -> Vec<PathBuf> {
        let present = self.usual.iter().filter(|root| root.try_exists().unwrap_or(true));
        self.named.iter().chain(present).cloned().collect()
    }

    pub fn sync(&self, store: &Store, control: &Control) -> kinlog::Result<SyncReport> {
        let mut options = self.options.clone();
        options.paths = self.roots();
        let mut report = store.sync(&options, control)?;
        // An agent that has not been used yet is nobody's mistake.
        report.failures.retain(|failure| {
            !matches!(failure, SyncFailure::NoTranscripts(root) if self.usual.contains(root))
        });
        Ok(report)
    }
}

pub fn exclusions(globs: &[String]) -> Outcome<Exclusions> {
    Exclusions::new(globs).map_err(|error| Failure::WrongCall(error.to_string()))
}

/// A glob has to be quoted, so the shell has not expanded its `~`.
fn with_home(glob: &str) -> Outcome<String> {
    let Ok(rest) = Path::new(glob).strip_prefix("~") else { return Ok(glob.into()) };
    Ok(format!("{}/{}", Exclusions::literal(&environment()?.home), rest.display()))
}

fn summarise(context: &mut Context, report: &SyncReport, started: Instant) -> Outcome {
    if context.json {
        context.write_json(&json::sync_report(report))?;
    } else {
        overview::sync_summary(&mut context.out, report, started.elapsed())?;
    }
    note_problems(context, report)
}

pub fn note_problems(context: &mut Context, report: &SyncReport) -> Outcome {
    if report.sessions_removed > 0 {
        let sessions = counted(report.sessions_removed, "session");
        context.note(format_args!(
            "Removed {sessions} that a forgotten one turned out to have spawned."
        ))?;
    }
    if report.new_problems > 0 {
        let lines = counted(report.new_problems, "line");
        context.note(format_args!(
            "{lines} archived but not understood; `kinlog problems` lists them."
        ))?;
    }
    Ok(())
}
