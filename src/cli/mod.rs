//! Arguments in, answers out. Each command is a file with its arguments and a `run`.

mod append;
mod audit;
mod backup;
mod completions;
mod config;
mod context;
mod demo;
mod export;
mod failure;
mod files;
mod filters;
mod forget;
mod interrupt;
mod list_projects;
mod list_sessions;
mod man;
mod mcp;
mod merge;
mod orient;
mod output;
mod problems;
mod rebuild;
mod replay;
mod restore;
mod resume;
mod salvage;
mod schedule;
mod search;
mod show;
mod stats;
mod sync;
pub mod trace;
mod tree;
mod tui;
mod usage;
mod vacuum;
mod watch;

use std::io::Write;
use std::process::ExitCode;
use std::time::Instant;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use context::{Context, GlobalArgs};
use failure::{Failure, Outcome, tell};

/// Keeps the sessions of coding agents for good, and knows which session spawned which.
#[derive(Parser)]
#[command(version, max_term_width = 100, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: GlobalArgs,
}

const EXAMPLES: &str = "\
Examples:
  kinlog demo             try it on a built-in sample
  kinlog sync             archive what your agents have written
  kinlog list-sessions    see the latest sessions
  kinlog tree 04fb        see one's subagents; any unique start of an id will do";

#[derive(Subcommand)]
enum Command {
    Sync(sync::Args),
    ListSessions(list_sessions::Args),
    ListProjects(list_projects::Args),
    Show(show::Args),
    Tree(tree::Args),
    Search(search::Args),
    Usage(usage::Args),
    Stats(stats::Args),
    Orient(orient::Args),
    Export(export::Args),
    Tui(tui::Args),
    Mcp(mcp::Args),
    Files(files::Args),
    Restore(restore::Args),
    Resume(resume::Args),
    Problems(problems::Args),
    Replay(replay::Args),
    Append(append::Args),
    Rebuild(rebuild::Args),
    Audit(audit::Args),
    Forget(forget::Args),
    Vacuum(vacuum::Args),
    Backup(backup::Args),
    Merge(merge::Args),
    Schedule(schedule::Args),
    Completions(completions::Args),
    Man(man::Args),
    Demo(demo::Args),
}

impl Command {
    fn run(self, context: &mut Context) -> Outcome {
        match self {
            Self::Sync(args) => args.run(context),
            Self::ListSessions(args) => args.run(context),
            Self::ListProjects(args) => args.run(context),
            Self::Show(args) => args.run(context),
            Self::Tree(args) => args.run(context),
            Self::Search(args) => args.run(context),
            Self::Usage(args) => args.run(context),
            Self::Stats(args) => args.run(context),
            Self::Orient(args) => args.run(context),
            Self::Export(args) => args.run(context),
            Self::Tui(args) => args.run(context),
            Self::Mcp(args) => args.run(context),
            Self::Files(args) => args.run(context),
            Self::Restore(args) => args.run(context),
            Self::Resume(args) => args.run(context),
            Self::Problems(args) => args.run(context),
            Self::Replay(args) => args.run(context),
            Self::Append(args) => args.run(context),
            Self::Rebuild(args) => args.run(context),
            Self::Audit(args) => args.run(context),
            Self::Forget(args) => args.run(context),
            Self::Vacuum(args) => args.run(context),
            Self::Backup(args) => args.run(context),
            Self::Merge(args) => args.run(context),
            Self::Schedule(args) => args.run(context),
            Self::Completions(args) => args.run(context),
            Self::Man(args) => args.run(context),
            Self::Demo(args) => args.run(context),
        }
    }
}

pub fn main() -> ExitCode {
    let mut matches = Cli::command().get_matches();
    // The arguments stay out of the trace, as they may hold a query.
    let name = matches.subcommand_name().unwrap_or_default().to_owned();
    let cli = Cli::from_arg_matches_mut(&mut matches).unwrap_or_else(|error| error.exit());
    let started = Instant::now();
    let outcome = run(cli, &name);
    for line in trace::take_held() {
        tell(line);
    }
    let ending = match &outcome {
        Ok(()) | Err(Failure::ClosedPipe) => "succeeded",
        Err(_) => "failed",
    };
    tracing::info!("{name} {ending} after {:.1?}", started.elapsed());
    outcome.map_or_else(Failure::report, |()| ExitCode::SUCCESS)
}

fn run(Cli { command, global }: Cli, name: &str) -> Outcome {
    global.start_tracing()?;
    tracing::info!("{name} started");
    let mut context = Context::new(global)?;
    tracing::debug!("the store is {}", context.data_dir.display());
    let outcome = command.run(&mut context);
    outcome.and(context.out.flush().map_err(Failure::from))
}
