use std::io::Write;

use kinlog::Session;
use kinlog::sync::Resumption;

use super::context::{Context, environment};
use super::failure::{Failure, Outcome};
use super::restore;
use crate::render::number::counted;
use crate::render::text::is_active;
use crate::render::{Mask, files};

/// Print the agent's own command that continues a session
#[derive(clap::Args)]
#[command(after_help = "Example:\n  eval \"$(kinlog resume --restore 04fb)\"")]
pub struct Args {
    /// The session, or any unique start of its id. A subagent's top-level session is resumed
    id: String,
    /// First put back the files that the agent has deleted
    #[arg(long)]
    restore: bool,
}

impl Args {
    pub fn run(self, context: &mut Context) -> Outcome {
        // The line is to be run, and holds nothing but an id and a folder.
        context.screen.mask = Mask::Off;
        let (store, environment) = (context.open_to_query()?.store().clone(), environment()?);
        let id = store.resolve(&self.id)?;
        let Some(resumption) = store.resumption(&id, &environment)? else {
            return Err(cannot_resume(&store.session(&store.session(&id)?.root)?));
        };
        let Resumption { session, command, missing, fuller, can_put_back, .. } = &resumption;
        let line = shell_line(&resumption).ok_or_else(|| {
            Failure::new("the session's id or folder cannot be put in a command safely")
        })?;
        if session.id != id {
            context
                .note(format_args!("That is a subagent of {}, which this resumes.", session.id))?;
        }
        if self.restore && !can_put_back {
            context.note("Nothing is put back: kinlog does not write to an agent's database.")?;
        } else if self.restore && !missing.is_empty() {
            let report = store.put_back(missing, &environment)?;
            context.note(files::restored(&report))?;
            restore::check(context, &report)?;
        } else if !missing.is_empty() {
            let gone = counted(missing.len() as u64, "file");
            context
                .note(format_args!("The agent lacks {gone} of it; --restore puts that right."))?;
        }
        restore::note_fuller(context, fuller)?;
        if !context.json {
            return Ok(writeln!(context.out, "{line}")?);
        }
        context.write_json(&serde_json::json!({
            "session_id": session.id,
            "cwd": session.cwd,
            "command": command,
            "shell": line,
            "missing_files": if self.restore { 0 } else { missing.len() },
        }))
    }
}

/// The id and the folder come from a transcript, so they must not become syntax, options or controls.
fn shell_line(Resumption { session, command, .. }: &Resumption) -> Option<String> {
    let run = shlex::try_join(command.iter().map(String::as_str)).ok()?;
    let line = match &session.cwd {
        Some(folder) => format!("cd -- {} && {run}", shlex::try_quote(folder).ok()?),
        None => run,
    };
    let is_option = session.id.rsplit(':').next().is_some_and(|native| native.starts_with('-'));
    (!is_option && !line.contains(is_active)).then_some(line)
}

fn cannot_resume(top: &Session) -> Failure {
    let hint =
        format!("`kinlog export {}` writes the conversation for another agent to read", top.id);
    match &top.parent {
        Some(parent) => Failure::with_hint(
            format_args!("it is a subagent of {parent}, which is not in the archive"),
            hint,
        ),
        None => Failure::with_hint(
            format_args!("there is no command that resumes {} sessions", top.source),
            hint,
        ),
    }
}
