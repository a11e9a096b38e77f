use std::fs;
use std::path::PathBuf;

use clap::CommandFactory;

use super::Cli;
use super::context::Context;
use super::failure::{Failure, Outcome};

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
            return Ok(clap_mangen::Man::new(Cli::command()).render(&mut context.out)?);
        };
        fs::create_dir_all(&dir)
            .and_then(|()| clap_mangen::generate_to(Cli::command(), &dir))
            .map_err(|error| Failure::cannot("write", &dir, error))
    }
}
