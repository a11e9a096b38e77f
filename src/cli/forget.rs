use std::collections::BTreeSet;
use std::io::{self, IsTerminal, Write};

use clap::ArgGroup;
use clap::builder::NonEmptyStringValueParser;
use kinlog::{Error, Filter, ForgetPlan, Page, Scope, SessionId, Store};

use super::context::{Context, stop_flag};
use super::failure::{Failure, Outcome};
use super::vacuum::progress;
use crate::render::number::counted;
use crate::render::rewrite;

/// Remove sessions and their subagents from the store, for good
///
/// A tombstone keeps later syncs from bringing them back. The agents' own files are not touched.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(group = ArgGroup::new("what").required(true).multiple(true).args(["ids", "project", "list"]))]
pub struct Args {
    /// A session's id, or any unique start of it
    #[arg(value_name = "ID", value_parser = NonEmptyStringValueParser::new())]
    ids: Vec<String>,
    /// Every session of one project: its path, or a part of it that fits no other
    #[arg(long, value_name = "PROJECT", value_parser = NonEmptyStringValueParser::new())]
    project: Option<String>,
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
    /// Show what would be removed, and remove nothing
    #[arg(long)]
    dry_run: bool,
    /// List the tombstones
    #[arg(long, conflicts_with_all = ["ids", "project", "undo", "dry_run"])]
    list: bool,
    /// Lift tombstones, so that a sync takes the sessions in again. An ID is then a tombstone's, or
    /// a session's in full
    #[arg(long, conflicts_with_all = ["project", "dry_run"])]
    undo: bool,
}

const EXAMPLES: &str = "\
Examples:
  kinlog forget 04fb --dry-run        see what would go
  kinlog forget --project client-x    remove a whole project, after asking
  kinlog forget --list                see the tombstones";

impl Args {
    pub fn run(self, context: &mut Context) -> Outcome {
        let store = context.open()?;
        if self.list {
            return list(&store, context);
        }
        if self.undo {
            return undo(&store, &self.ids, context);
        }
        let mut ids = self.ids.iter().map(|id| resolve(&store, id)).collect::<Outcome<Vec<_>>>()?;
        ids.extend(
            self.project.map(|name| of_project(&store, &name)).transpose()?.into_iter().flatten(),
        );
        let plan = store.plan_forget(&ids)?;
        if !context.json {
            rewrite::plan(&mut context.out, &context.screen, &plan)?;
        }
        if !self.dry_run {
            if !self.yes {
                confirm(&plan, context)?;
            }
            store.forget(&plan, &stop_flag()?, progress("Rewriting the log"))?;
        }
        if context.json {
            return context.write_json(&rewrite::plan_json(&plan, !self.dry_run));
        }
        let verb = if self.dry_run { "Would forget" } else { "Forgot" };
        writeln!(context.out, "\n{verb} {}.", rewrite::extent(&plan))?;
        if !self.dry_run && plan.files > 0 {
            context.note("The agents' own files, and any backup or export, are as they were.")?;
        }
        Ok(())
    }
}

/// The whole id of a file's owner will do too, even if that is no session.
fn resolve(store: &Store, prefix: &str) -> Outcome<SessionId> {
    match store.resolve(prefix) {
        Err(unknown @ Error::UnknownSession(_)) => Ok(prefix.parse().map_err(|_| unknown)?),
        resolved => Ok(resolved?),
    }
}

/// A listing takes every project that fits. This removes, so it takes exactly one.
fn of_project(store: &Store, name: &str) -> Outcome<Vec<SessionId>> {
    let mut filter = Filter::default();
    filter.project = Some(name.into());
    let mut sessions = store.sessions(&Scope::TopLevel, &filter, Page::ALL)?.items;
    let is_exact = |session: &kinlog::Session| {
        session.project.as_deref().map(std::path::Path::new) == Some(name.as_ref())
    };
    if sessions.iter().any(is_exact) {
        sessions.retain(is_exact);
    }
    let projects: BTreeSet<_> =
        sessions.iter().filter_map(|session| session.project.as_ref()).collect();
    match projects.len() {
        0 => Err(Failure::with_hint(
            format_args!("no project matches {name:?}"),
            "`kinlog list-projects` lists them",
        )),
        1 => Ok(sessions.into_iter().map(|session| session.id).collect()),
        _ => Err(Failure::with_hint(
            format_args!("{name:?} matches more than one project"),
            projects.iter().fold("give one's whole path:".to_owned(), |list, path| {
                format!("{list}\n  {path}")
            }),
        )),
    }
}

/// Asks whether to carry out `plan`, and fails unless a person says yes.
pub fn confirm(plan: &ForgetPlan, context: &mut Context) -> Outcome {
    context.out.flush()?;
    let extent = rewrite::extent(plan);
    if !io::stdin().is_terminal() {
        let message = format!("this removes {extent} for good, and there is no terminal to ask on");
        return Err(Failure::with_hint(message, "add --yes to go ahead"));
    }
    write!(io::stderr(), "\nRemove {extent} for good? [y/N] ")?;
    let mut answer = String::new();
    let is_yes = io::stdin().read_line(&mut answer).is_ok()
        && matches!(&*answer.trim().to_lowercase(), "y" | "yes");
    if is_yes { Ok(()) } else { Err(Failure::new("nothing was removed")) }
}

fn list(store: &Store, context: &mut Context) -> Outcome {
    let tombstones = store.tombstones()?;
    if context.json {
        context.write_json(&rewrite::tombstones_json(&tombstones))
    } else if tombstones.is_empty() {
        context.note("Nothing is forgotten.")
    } else {
        Ok(rewrite::tombstones(&mut context.out, &context.screen, &tombstones)?)
    }
}

fn undo(store: &Store, names: &[String], context: &mut Context) -> Outcome {
    let lifted = store.lift_tombstones(names)?;
    if context.json {
        return context.write_json(&rewrite::tombstones_json(&lifted));
    }
    writeln!(context.out, "Lifted {}.", counted(lifted.len() as u64, "tombstone"))?;
    context.note("`kinlog sync` takes in again what the agents still have.")
}
