use std::io::Write;

use clap::CommandFactory;
use clap_complete::Shell;

use super::Cli;
use super::context::Context;
use super::failure::Outcome;

/// Print the script that completes kinlog's commands in a shell
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The shell to write it for
    #[arg(ignore_case = true)]
    shell: Shell,
}

const EXAMPLES: &str = "\
Examples:
  kinlog completions bash > ~/.local/share/bash-completion/completions/kinlog
  kinlog completions fish > ~/.config/fish/completions/kinlog.fish";

impl Args {
    pub fn run(self, context: &mut Context) -> Outcome {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "kinlog", &mut script);
        Ok(context.out.write_all(&script)?)
    }
}
