//! A periodic sync, run by the user's service manager.

mod launchd;
mod systemd;

use std::ffi::OsStr;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use jiff::SignedDuration;
use kinlog::sync::Environment;

use super::context::{Context, environment};
use super::failure::{Failure, Outcome};
use super::output::{Protected, write_public};
use crate::render::table;
use crate::render::text::is_active;

/// Sync periodically, through systemd or launchd
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kinlog schedule install --every 10m")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    /// The service manager [default: this system's]
    #[arg(long, global = true, value_name = "NAME", ignore_case = true)]
    manager: Option<ManagerName>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Start syncing into this store, from the folders that `sync` would read now
    Install {
        /// The time between syncs, from a minute to a week
        #[arg(long, value_name = "TIME", default_value = "15m", value_parser = interval)]
        every: SignedDuration,
    },
    /// Say whether it is installed and running, and when the last sync was
    Status,
    /// Stop syncing. The archive stays
    Uninstall,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum ManagerName {
    Systemd,
    Launchd,
}

/// What the manager is to run. It gives a job none of the shell's environment.
struct Job {
    command: Vec<String>,
    variables: Vec<(String, String)>,
    every: SignedDuration,
}

trait Manager {
    /// The files that define the job.
    fn paths(&self) -> Vec<PathBuf>;
    /// Their contents, in the same order.
    fn definitions(&self, job: &Job) -> Outcome<Vec<String>>;
    fn start(&self) -> Outcome;
    fn stop(&self) -> Outcome;
    fn is_running(&self) -> bool;
}

impl Args {
    pub fn run(self, context: &mut Context) -> Outcome {
        let environment = environment()?;
        let manager: &dyn Manager = match self.manager.map_or_else(native_manager, Ok)? {
            ManagerName::Systemd => &systemd::Systemd::new()?,
            ManagerName::Launchd => &launchd::Launchd::new(&environment.home),
        };
        match self.action {
            Action::Install { every } => {
                let job = Job::new(context, environment, every)?;
                install(manager, &job, &Protected::new(context, None))?;
            }
            Action::Uninstall => uninstall(manager)?,
            Action::Status => {}
        }
        status(context, manager)
    }
}

fn native_manager() -> Outcome<ManagerName> {
    match env::consts::OS {
        "linux" => Ok(ManagerName::Systemd),
        "macos" => Ok(ManagerName::Launchd),
        system => Err(Failure::with_hint(
            format_args!("kinlog cannot schedule a sync on {system}"),
            "have the system's scheduler run `kinlog sync`, or leave `kinlog sync --watch` running",
        )),
    }
}

fn interval(text: &str) -> Result<SignedDuration, String> {
    let span: jiff::Span = text.parse().map_err(|_| "write a time such as 15m, 2h or 1d")?;
    let every = span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok();
    let allowed = SignedDuration::from_mins(1)..=SignedDuration::from_hours(7 * 24);
    every.filter(|every| allowed.contains(every)).ok_or("it must be from a minute to a week".into())
}

impl Job {
    fn new(
        context: &Context,
        mut environment: Environment,
        every: SignedDuration,
    ) -> Outcome<Self> {
        let absolute = |path: &Path| {
            text(
                std::path::absolute(path)
                    .map_err(|error| Failure::cannot("find", path, error))?
                    .as_ref(),
            )
        };
        let program =
            env::current_exe().map_err(|error| Failure::cannot("find", "kinlog", error))?;
        let mut command =
            vec![absolute(&program)?, "--data-dir".into(), absolute(&context.data_dir)?];
        if let Some(file) = &context.config_file {
            command.extend(["--config".into(), absolute(file)?]);
        }
        command.push("sync".into());

        // Only the variables that move an agent's folder are passed on: others may be secrets.
        let roots = environment.default_roots();
        let mut variables = Vec::new();
        for (name, value) in environment.variables.clone() {
            environment.variables.remove(&name);
            if environment.default_roots() != roots {
                variables.push((text(&name)?, text(&value)?));
                environment.variables.insert(name, value);
            }
        }
        Ok(Self { command, variables, every })
    }
}

fn text(value: &OsStr) -> Outcome<String> {
    let text = value.to_str().filter(|text| !text.contains(is_active));
    text.map(str::to_owned)
        .ok_or_else(|| Failure::new(format_args!("a service's definition cannot hold {value:?}")))
}

fn install(manager: &dyn Manager, job: &Job, protected: &Protected) -> Outcome {
    // An earlier job runs on until the new one's files are in place.
    for (path, definition) in manager.paths().iter().zip(manager.definitions(job)?) {
        write_public(path, definition.as_bytes(), protected)?;
    }
    if manager.is_running() {
        manager.stop()?;
    }
    // Files without a running job would pass for a schedule.
    manager.start().or_else(|failure| remove_files(manager).and(Err(failure)))
}

fn uninstall(manager: &dyn Manager) -> Outcome {
    if manager.is_running() {
        manager.stop()?;
    }
    remove_files(manager)
}

fn remove_files(manager: &dyn Manager) -> Outcome {
    for path in manager.paths() {
        if let Err(error) = fs::remove_file(&path)
            && error.kind() != ErrorKind::NotFound
        {
            return Err(Failure::cannot("remove", path, error));
        }
    }
    Ok(())
}

fn status(context: &mut Context, manager: &dyn Manager) -> Outcome {
    let mut files = manager.paths();
    files.retain(|path| path.exists());
    let files: Vec<_> = files.iter().map(|path| path.display().to_string()).collect();
    let (is_installed, is_running) = (!files.is_empty(), manager.is_running());
    let last_sync = context.open()?.last_sync();
    if context.json {
        return context.write_json(&serde_json::json!({
            "installed": is_installed,
            "running": is_running,
            "files": files,
            "last_sync_at": last_sync,
        }));
    }
    let state = match (is_installed, is_running) {
        (_, true) => "running",
        (true, false) => "installed but not running; `kinlog schedule install` starts it",
        (false, false) => return Ok(writeln!(context.out, "No sync is scheduled.")?),
    };
    let last_sync = last_sync.map_or_else(|| "none yet".into(), |time| context.screen.minute(time));
    let mut fields = vec![("Schedule", state.to_owned()), ("Last sync", last_sync)];
    fields.extend(files.into_iter().map(|file| ("File", file)));
    Ok(table::write_fields(&mut context.out, &context.screen, &fields)?)
}

/// Runs one of the manager's commands.
fn call(command: &mut Command) -> Outcome {
    let why = match command.output() {
        Ok(output) if output.status.success() => return Ok(()),
        Ok(output) => String::from_utf8_lossy(&output.stderr).trim().to_owned(),
        Err(error) => error.to_string(),
    };
    Err(Failure::with_hint(
        format_args!("{} failed: {why}", command.get_program().display()),
        "without a service manager, have cron run `kinlog sync`, or leave `kinlog sync --watch` running",
    ))
}
