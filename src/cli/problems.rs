use std::io::Write;

use super::context::{Context, page};
use super::failure::Outcome;
use crate::render::json::{self, ProblemJson};
use crate::render::listing;

/// List what was archived but not understood, by file and line
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kinlog problems --json --limit 0")]
pub struct Args {
    /// The most to list; 0 for all
    #[arg(long, value_name = "N", default_value_t = 100)]
    limit: u64,
}

impl Args {
    pub fn run(self, context: &mut Context) -> Outcome {
        let problems = context.open_to_query()?.problems(page(0, self.limit))?;
        if context.json {
            json::write_list(
                &mut context.out,
                context.screen.mask,
                problems.items.iter().map(ProblemJson::from),
            )?;
        } else if problems.total == 0 {
            writeln!(context.out, "No problems.")?;
        } else {
            listing::problems(&mut context.out, &context.screen, &problems.items)?;
        }
        context.note_rest(&problems, "problem", "--limit 0 lists all")
    }
}
