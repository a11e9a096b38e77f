use std::path::{Path, PathBuf};

use clap::{Command, CommandFactory};
use clap_mangen::Man;

use super::Cli;
use super::context::Context;
use super::failure::Outcome;
use super::output::{Protected, write_public};

/// Print the man page, or write one for each command
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kinlog man --to ~/.local/share/man/man1")]
pub struct Args {
    /// The folder to write the pages into
    #[arg(long, value_name = "DIR")]
    to: Option<PathBuf>,
}

impl Args {
    pub fn run(self, context: &mut Context) -> Outcome {
        let Some(dir) = self.to else {
            return Ok(Man::new(Cli::command()).render(&mut context.out)?);
        };
        let mut command = Cli::command().disable_help_subcommand(true);
        command.build();
        write_pages(&command, &dir, &Protected::new(context, None))
    }
}

/// Writes the page of `command`, and those of the commands below it.
fn write_pages(command: &Command, dir: &Path, protected: &Protected) -> Outcome {
    let (page, mut text) = (Man::new(command.clone()), Vec::new());
    page.render(&mut text)?;
    write_public(&dir.join(page.get_filename()), &text, protected)?;
    for subcommand in command.get_subcommands() {
        write_pages(subcommand, dir, protected)?;
    }
    Ok(())
}
