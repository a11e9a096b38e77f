use kinlog::ProjectOrder;

use super::context::{Context, page};
use super::failure::Outcome;
use crate::render::json::{self, ProjectJson};
use crate::render::listing;

/// List the folders that sessions worked in
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kinlog list-projects --sort tokens --limit 10")]
pub struct Args {
    /// What to order by
    #[arg(long, value_enum, ignore_case = true, default_value_t = Sort::Activity)]
    sort: Sort,
    /// The most to list; 0 for all
    #[arg(long, value_name = "N", default_value_t = 50)]
    limit: u64,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Sort {
    Name,
    Activity,
    Tokens,
    Sessions,
}

impl Args {
    pub fn run(self, context: &mut Context) -> Outcome {
        let order = match self.sort {
            Sort::Name => ProjectOrder::Name,
            Sort::Activity => ProjectOrder::Activity,
            Sort::Tokens => ProjectOrder::Tokens,
            Sort::Sessions => ProjectOrder::Sessions,
        };
        let projects = context.open_to_query()?.projects(order, page(0, self.limit))?;
        if context.json {
            let json = |project| ProjectJson::new(project, &context.screen.prices);
            json::write_list(&mut context.out, projects.items.iter().map(json))?;
        } else {
            listing::projects(&mut context.out, &context.screen, &projects.items)?;
        }
        context.note_rest(&projects, "project", "--limit 0 lists all")
    }
}
