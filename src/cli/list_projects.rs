use kinlog::ProjectOrder;

use super::context::{Context, page};
use super::failure::Outcome;
use super::filters::by_name;
use crate::render::json::{self, ProjectJson};
use crate::render::listing;

/// List the folders that sessions worked in
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kinlog list-projects --sort tokens --limit 10")]
pub struct Args {
    /// What to order by
    #[arg(long, ignore_case = true, value_parser = by_name::<ProjectOrder>(), default_value = "activity")]
    sort: ProjectOrder,
    /// The most to list; 0 for all
    #[arg(long, value_name = "N", default_value_t = 50)]
    limit: u64,
}

impl Args {
    pub fn run(self, context: &mut Context) -> Outcome {
        let projects = context.open_to_query()?.projects(self.sort, page(0, self.limit))?;
        if context.json {
            let json = |project| ProjectJson::new(project, &context.screen.prices);
            json::write_list(
                &mut context.out,
                context.screen.mask,
                projects.items.iter().map(json),
            )?;
        } else {
            listing::projects(&mut context.out, &context.screen, &projects.items)?;
        }
        context.note_rest(&projects, "project", "--limit 0 lists all")
    }
}
