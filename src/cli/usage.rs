use kinlog::usage::UsageReport;
use kinlog::{Filter, Grouping};

use super::context::Context;
use super::failure::Outcome;
use super::filters::{FilterArgs, by_name};
use crate::render::json::UsageReportJson;
use crate::render::number::counted;
use crate::render::usage;

/// How many rows a table has, unless they are periods or more are asked for.
const DEFAULT_ROWS: usize = 30;

/// Show tokens and cost, by time or by who used them
///
/// Cost is at the providers' API prices, whatever plan paid for it. SUBAGENTS is their share of it.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// What each row stands for
    #[arg(long, ignore_case = true, value_parser = by_name::<Grouping>(), default_value = "day")]
    by: Grouping,
    /// With `--by session`, give each subagent a row instead of adding it to its root's
    #[arg(long)]
    include_subagents: bool,
    #[command(flatten)]
    filters: FilterArgs,
    /// The most rows to show, the latest periods or the costliest others; 0 for all [default: all
    /// periods, 30 others, and all in JSON]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
}

const EXAMPLES: &str = "\
Examples:
  kinlog usage --since 7d
  kinlog usage --by model --project shop
  kinlog usage --by session --limit 10";

impl Args {
    pub fn run(self, context: &mut Context) -> Outcome {
        let by = match self.by {
            Grouping::Tree if self.include_subagents => Grouping::Session,
            by => by,
        };
        let filter = self.filters.into_filter(&context.screen)?;
        let snapshot = context.open_to_query()?;
        let UsageReport { rows, total, .. } =
            snapshot.usage(by, &filter, &context.screen.zone, &context.screen.prices)?;
        let count = match self.limit {
            None if !context.json && !by.is_period() => DEFAULT_ROWS.min(rows.len()),
            None | Some(0) => rows.len(),
            Some(limit) => limit.min(rows.len()),
        };
        let left_out = rows.len() - count;
        let shown = if by.is_period() { &rows[left_out..] } else { &rows[..count] };

        if context.json {
            context.write_json(&UsageReportJson::new(shown, &total, &context.screen.prices))?;
        } else if rows.is_empty() {
            let is_filtered = filter != Filter::default();
            context.note(if is_filtered {
                "No usage matches the filters."
            } else {
                "No usage is recorded."
            })?;
        } else {
            usage::write(&mut context.out, &context.screen, by, shown, &total)?;
            for caveat in usage::caveats(&context.screen, &total.bill) {
                context.note(caveat)?;
            }
            if context.screen.prices.cost(&total.bill).unpriced_tokens > 0 {
                context.note("To price a model, add it under [prices] in the config file.")?;
            }
        }
        if left_out > 0 {
            let more = counted(left_out as u64, "more row");
            context.note(format_args!("The total includes {more}; --limit 0 shows all."))?;
        }
        Ok(())
    }
}
