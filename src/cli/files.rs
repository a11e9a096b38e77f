use super::context::Context;
use super::failure::Outcome;
use crate::render::{files, json};

/// List a session's archived files and their generations
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kinlog files 04fb --with-subagents")]
pub struct Args {
    /// The session, or any unique start of its id
    id: String,
    /// List its subagents' files too
    #[arg(long)]
    with_subagents: bool,
}

impl Args {
    pub fn run(self, context: &mut Context) -> Outcome {
        let snapshot = context.open_to_query()?;
        let id = snapshot.resolve(&self.id)?;
        let files =
            if self.with_subagents { snapshot.tree_files(&id) } else { snapshot.files(&id) }?;
        if context.json {
            Ok(json::write_list(
                &mut context.out,
                context.screen.mask,
                files.iter().map(files::file_json),
            )?)
        } else if files.is_empty() {
            context.note(format_args!("{id} was appended by a program, and has no files."))
        } else {
            Ok(files::table(&mut context.out, &context.screen, &files)?)
        }
    }
}
