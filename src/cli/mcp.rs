use std::io::{self, IsTerminal};

use super::context::Context;
use super::failure::{Failure, Outcome, tell};
use crate::mcp;

const REGISTER: &str = "\
Register it with an agent:
  claude mcp add --scope user kinlog -- kinlog mcp
  codex mcp add kinlog -- kinlog mcp";

/// Let an agent search and read the archive, as an MCP server on standard input and output
#[derive(clap::Args)]
#[command(after_help = REGISTER)]
pub struct Args {}

impl Args {
    pub fn run(self, context: &mut Context) -> Outcome {
        if io::stdin().is_terminal() {
            tell(format_args!("Waiting for an MCP client; Ctrl-D ends it. {REGISTER}"));
        }
        mcp::serve(context.open()?, context.screen.clone())
            .map_err(|error| Failure::new(format_args!("the MCP server stopped: {error}")))
    }
}
