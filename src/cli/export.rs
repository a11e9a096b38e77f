mod parquet;

use std::io::Write;
use std::path::{Path, PathBuf};

use clap::{ArgAction, ValueEnum};
use kinlog::query::{self, Parts};

use super::context::Context;
use super::failure::{Failure, Outcome};
use super::output::{OutputFile, Protected, Readers};
use crate::export::{self, Format, Options};
use crate::render::number::counted;

/// Write a session as Markdown, JSON or one HTML page, or the archive as Parquet
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The session: its id, or any unique start of it or of its last part
    #[arg(required_unless_present = "parquet")]
    id: Option<String>,
    /// Write the whole archive to this folder as Parquet tables, in place of one session
    #[arg(long, value_name = "DIR", conflicts_with_all = ["id", "format", "output", "with_subagents", "thinking", "tool_results"])]
    parquet: Option<PathBuf>,
    /// [default: what the output file's name says, or else md]
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<FormatName>,
    /// The file to write, in place of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Put each subagent's conversation at the call that dispatched it [default: for HTML]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", ignore_case = true, hide_possible_values = true)]
    with_subagents: Option<bool>,
    /// Include the model's reasoning
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, num_args = 0..=1, require_equals = true, default_missing_value = "true", default_value_t = true, hide_possible_values = true)]
    thinking: bool,
    /// Include what tools answered
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, num_args = 0..=1, require_equals = true, default_missing_value = "true", default_value_t = true, hide_possible_values = true)]
    tool_results: bool,
}

const EXAMPLES: &str = "\
Examples:
  kinlog export 04fb -o session.html
  kinlog export 04fb --with-subagents --tool-results=false > session.md
  kinlog export --parquet exports";

#[derive(Clone, Copy, ValueEnum)]
enum FormatName {
    #[value(alias = "markdown")]
    Md,
    #[value(alias = "htm")]
    Html,
    Json,
}

impl Args {
    pub fn run(self, context: &mut Context) -> Outcome {
        if let Some(dir) = &self.parquet {
            return parquet::run(dir, context);
        }
        let format = self.format(context.json)?;
        let subagents = self.with_subagents.unwrap_or(format == Format::Html);
        let parts = Parts::default().thinking(self.thinking).tool_results(self.tool_results);
        let options = Options { format, subagents, parts };
        let snapshot = context.open_to_query()?;
        let session = query::session(&snapshot, self.id.as_deref().unwrap_or_default())?;
        let write = |out: &mut dyn Write| {
            export::write(out, &snapshot, &context.screen, &session.id, &options)
        };
        match self.output.filter(|path| path != Path::new("-")) {
            Some(path) => {
                let protected = Protected::new(context, Some(snapshot.store()));
                let mut file = OutputFile::create(&path, Readers::Owner, &protected)?;
                write(&mut file).map_err(|error| match error {
                    export::Error::Read(error) => error.into(),
                    export::Error::Write(error) => Failure::cannot("write", &path, error),
                })?;
                file.finish()?;
                context.note(format_args!("Wrote {}.", path.display()))?;
            }
            None => write(&mut context.out).map_err(|error| match error {
                export::Error::Read(error) => Failure::from(error),
                export::Error::Write(error) => error.into(),
            })?,
        }
        if !subagents && self.with_subagents.is_none() && session.descendant_count > 0 {
            let left_out = counted(session.descendant_count, "subagent");
            context.note(format_args!("{left_out} left out; --with-subagents includes them."))?;
        }
        Ok(())
    }

    fn format(&self, json: bool) -> Outcome<Format> {
        let extension =
            self.output.as_deref().and_then(Path::extension).and_then(|end| end.to_str());
        let implied = extension.and_then(|end| FormatName::from_str(end, true).ok());
        match (self.format.or(implied.filter(|_| !json)), json) {
            (Some(FormatName::Json), _) | (None, true) => Ok(Format::Json),
            (Some(_), true) => {
                Err(Failure::WrongCall("--json and --format name different formats".into()))
            }
            (Some(FormatName::Html), false) => Ok(Format::Html),
            (Some(FormatName::Md) | None, false) => Ok(Format::Markdown),
        }
    }
}
