use std::io::Write;
use std::path::PathBuf;

use kinlog::sync::{ArchivedFile, RestoreReport};

use super::context::{Context, progress_bar};
use super::failure::{Failure, Outcome};
use crate::render::files;
use crate::render::number::counted;

/// Write the original files again, byte for byte, in their agent's layout
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Sessions, each with its subagents and side files [default: everything]
    #[arg(value_name = "ID")]
    ids: Vec<String>,
    /// The folder to write into. Nothing in it is overwritten
    #[arg(long, value_name = "DIR")]
    to: PathBuf,
    /// Write only this generation of a file, as `kinlog files` lists it; any unique start will do
    #[arg(long, value_name = "ID")]
    generation: Option<String>,
}

const EXAMPLES: &str = "\
Examples:
  kinlog restore --to recovered                     everything, as recovered/projects/...
  kinlog restore --to recovered 04fb                one session and its subagents
  kinlog restore --to before --generation 9c1e      a file as it was before a rewrite";

impl Args {
    pub fn run(self, context: &mut Context) -> Outcome {
        let store = context.open_to_query()?.store().clone();
        let mut files = if self.ids.is_empty() { store.all_files()? } else { Vec::new() };
        for id in &self.ids {
            files.extend(store.tree_files(&store.resolve(id)?)?);
        }
        let mut fuller = Vec::new();
        if let Some(prefix) = &self.generation {
            keep_generation(&mut files, prefix)?;
        } else {
            fuller.extend(files.iter().filter(|file| file.is_fuller).cloned());
            files.retain(|file| file.is_newest);
        }
        if files.is_empty() {
            return Err(Failure::with_hint(
                "there are no files to restore",
                "`kinlog sync` archives files; `kinlog replay` writes out appended sessions",
            ));
        }

        let bar = progress_bar("Restoring");
        bar.set_length(files.iter().map(|file| file.bytes).sum());
        let report = store.restore(files.iter().inspect(|file| bar.inc(file.bytes)), &self.to)?;
        drop(bar);
        if context.json {
            context.write_json(&files::restored_json(&report, &fuller))?;
        } else {
            writeln!(context.out, "{}", files::restored(&report))?;
        }
        for path in &report.displaced {
            context.note(format_args!(
                "Another session's file has the same path, so one is at {}.",
                path.display()
            ))?;
        }
        note_fuller(context, &fuller)?;
        check(context, &report)
    }
}

fn keep_generation(files: &mut Vec<ArchivedFile>, prefix: &str) -> Outcome {
    let lowercase = prefix.to_lowercase();
    files.retain(|file| file.generation.to_string().starts_with(&lowercase));
    let matches = match files.first() {
        Some(first) if files.iter().all(|file| file.generation == first.generation) => {
            return Ok(());
        }
        Some(_) => "more than one generation starts",
        None => "no generation starts",
    };
    Err(Failure::with_hint(
        format_args!("{matches} with {prefix:?}"),
        "`kinlog files ID` lists a session's generations",
    ))
}

/// Names the transcripts that once held more than they last did, and how to get that.
pub fn note_fuller(context: &mut Context, fuller: &[ArchivedFile]) -> Outcome {
    for ArchivedFile { home_path, generation, .. } in fuller {
        context.note(format_args!(
            "{home_path} held more before it was overwritten; \
             `kinlog restore --to DIR --generation {generation}` writes that."
        ))?;
    }
    Ok(())
}

/// Names what was not restored, and fails if there is any.
pub fn check(context: &mut Context, report: &RestoreReport) -> Outcome {
    for path in &report.different {
        context.note(format_args!("{} exists with other content, and was kept", path.display()))?;
    }
    report.failures.iter().try_for_each(|failure| context.note(failure))?;
    match (report.different.len() + report.failures.len()) as u64 {
        0 => Ok(()),
        left => Err(Failure::with_hint(
            format_args!("{} not restored", counted(left, "file")),
            "the others were; `kinlog restore --to DIR` with an empty folder avoids any clash",
        )),
    }
}
