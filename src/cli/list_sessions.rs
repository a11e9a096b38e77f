use kinlog::Filter;
use kinlog::query::ListSessions;

use super::context::{Context, page};
use super::failure::Outcome;
use super::filters::FilterArgs;
use crate::render::json::{self, SessionJson};
use crate::render::listing;

/// List sessions, newest first
///
/// Subagents are counted under SUBS, and listed only if their parent is not in the archive. TOKENS
/// and TREE COST include theirs, and COST is the session's own. A cost with ≥ is a floor.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// List subagents too
    #[arg(long)]
    include_subagents: bool,
    /// List only this session's children
    #[arg(long, value_name = "ID")]
    subagents_of: Option<String>,
    #[command(flatten)]
    filters: FilterArgs,
    /// The most to list; 0 for all
    #[arg(long, value_name = "N", default_value_t = 50)]
    limit: u64,
    /// How many to pass over
    #[arg(long, value_name = "N", default_value_t = 0)]
    offset: u64,
}

const EXAMPLES: &str = "\
Examples:
  kinlog list-sessions --project shop --since 7d
  kinlog list-sessions --subagents-of 04fb
  kinlog list-sessions --include-subagents --limit 0 --json";

impl Args {
    pub fn run(self, context: &mut Context) -> Outcome {
        let filter = self.filters.into_filter(&context.screen)?;
        let is_filtered = filter != Filter::default();
        let sessions = ListSessions::new(page(self.offset, self.limit))
            .filter(filter)
            .include_subagents(self.include_subagents)
            .subagents_of(self.subagents_of)
            .run(&context.open_to_query()?)?;
        if context.json {
            let json = |session| SessionJson::new(session, &context.screen.prices);
            json::write_list(
                &mut context.out,
                context.screen.mask,
                sessions.items.iter().map(json),
            )?;
        } else if sessions.total == 0 && is_filtered {
            context.note("No session matches the filters.")?;
        } else {
            listing::sessions(&mut context.out, &context.screen, &sessions.items)?;
        }
        context.note_rest(&sessions, "session", "--limit 0 lists all")
    }
}
