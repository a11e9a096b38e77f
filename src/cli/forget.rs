use std::io::{self, IsTerminal, Write};
use std::path::{self, Path, PathBuf};

use clap::ArgGroup;
use clap::builder::NonEmptyStringValueParser;
use kinlog::maintenance::ForgetTarget;
use kinlog::{Error, Filter, ForgetPlan, Page, ProjectOrder, SessionId, Store};

use super::context::{Context, control};
use super::failure::{Failure, Outcome};
use crate::render::number::counted;
use crate::render::rewrite;

/// Remove sessions and their subagents from the store, for good
///
/// A tombstone keeps later syncs from bringing them back. The agents' own files are not touched.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(group = ArgGroup::new("what").required(true).multiple(true).args(["ids", "project", "file", "list"]))]
pub struct Args {
    /// A session's id, or any unique start of it. An appended session needs its whole id
    #[arg(value_name = "ID", value_parser = NonEmptyStringValueParser::new())]
    ids: Vec<String>,
    /// Every session of one project: its path, or a part of it that fits no other
    #[arg(long, value_name = "PROJECT", value_parser = NonEmptyStringValueParser::new())]
    project: Option<String>,
    /// An archived file that is no session, by the path that `kinlog problems` shows
    #[arg(long, value_name = "PATH")]
    file: Vec<PathBuf>,
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
    /// Show what would be removed, and remove nothing
    #[arg(long)]
    dry_run: bool,
    /// List the tombstones
    #[arg(long, conflicts_with_all = ["ids", "project", "file", "undo", "dry_run"])]
    list: bool,
    /// Lift tombstones, so that a sync takes the sessions in again. An ID is then a tombstone's, or
    /// a session's in full
    #[arg(long, conflicts_with_all = ["project", "file", "dry_run"])]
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
        let mut targets = Vec::new();
        for id in &self.ids {
            targets.push(ForgetTarget::Session(resolve(&store, id)?));
        }
        if let Some(name) = &self.project {
            targets.push(ForgetTarget::Project(project_path(&store, name)?));
        }
        for path in &self.file {
            targets.extend(files_at(&store, path)?);
        }
        let plan = store.plan_forget_targets(&targets)?;
        if !context.json {
            rewrite::plan(&mut context.out, &context.screen, &plan)?;
        }
        if !self.dry_run {
            if !self.yes {
                confirm(&plan, context)?;
            }
            store.forget(&plan, &control("Rewriting the log")?)?;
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
    match store.resolve_strictly(prefix) {
        Err(unknown @ Error::UnknownSession(_)) => Ok(prefix.parse().map_err(|_| unknown)?),
        resolved => Ok(resolved?),
    }
}

/// A listing takes every project that fits. This removes, so it takes exactly one.
fn project_path(store: &Store, name: &str) -> Outcome<String> {
    let mut filter = Filter::default();
    filter.project = Some(name.into());
    let projects = store.projects(ProjectOrder::Name, Page::ALL)?.items.into_iter();
    let mut paths: Vec<_> = projects.filter_map(|project| project.path).collect();
    paths.retain(|path| filter.admits_project(path));
    if let Some(exact) = paths.iter().find(|path| Path::new(path) == Path::new(name)) {
        return Ok(exact.clone());
    }
    match &paths[..] {
        [] => Err(Failure::with_hint(
            format_args!("no project matches {name:?}"),
            "`kinlog list-projects` lists them",
        )),
        [only] => Ok(only.clone()),
        _ => Err(Failure::with_hint(
            format_args!("{name:?} matches more than one project"),
            format_args!("give one's whole path:\n  {}", paths.join("\n  ")),
        )),
    }
}

/// The files that were last seen at `path`, or that belong there below an agent's home.
fn files_at(store: &Store, path: &Path) -> Outcome<Vec<ForgetTarget>> {
    let absolute = path::absolute(path).map_err(|error| Failure::cannot("find", path, error))?;
    let mut targets = Vec::new();
    for file in store.all_files()? {
        let was_there = file.last_seen.is_some_and(|seen| Path::new(&seen.path) == absolute);
        if !was_there && Path::new(&file.home_path) != path {
            continue;
        }
        if let Some(id) = file.session.filter(|id| store.session(id).is_ok()) {
            return Err(Failure::with_hint(
                format_args!("{} is a file of the session {id}", path.display()),
                format_args!("`kinlog forget {id}` removes that with all its files"),
            ));
        }
        targets.push(ForgetTarget::File(file.generation));
    }
    if targets.is_empty() {
        return Err(Failure::with_hint(
            format_args!("no archived file lay at {}", path.display()),
            "`kinlog problems` names the files that were not understood",
        ));
    }
    Ok(targets)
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
