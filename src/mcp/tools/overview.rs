//! `get_stats` and `get_analytics`.

use kinlog::query::{Briefing, FilterRequest, Named, start_of_last_days};
use kinlog::usage::UsageRow;
use kinlog::{Grouping, Prices, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::listing::ambiguous_projects;
use crate::mcp::call::{Call, Mistake, Outcome, number};
use crate::mcp::tool::Tool;
use crate::render::json::UsageJson;
use crate::render::number::counted;
use crate::render::orient::{self, BriefingJson, Share, Spend, to_the_second};
use crate::render::usage::caveats;

/// How many models, and how many projects, are named.
const TOP: usize = 10;

/// The archive's totals, its most used tools and models, its latest projects, and when it was last
/// synced.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetStats {}

impl Tool for GetStats {
    const NAME: &str = "get_stats";

    type Answer = BriefingJson;

    fn answer(self, call: &mut Call) -> Outcome<BriefingJson> {
        let prices = &call.screen.prices;
        let briefing = Briefing::read(call.snapshot, prices)?;
        call.warnings.extend(orient::caveats(&briefing, call.screen));
        Ok(BriefingJson::new(briefing, call.snapshot.store().dir(), prices))
    }
}

/// Tokens and their cost at API prices over the last days: in all, over time, by model and by project.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetAnalytics {
    /// How many days, today included; 0 for all time.
    #[serde(default = "number::<30>")]
    days: u64,
    /// Only projects whose path contains this.
    project: Option<String>,
    /// Only the project with exactly this path.
    project_path: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Analytics {
    /// Null for all time.
    since: Option<String>,
    total: UsageJson,
    /// The part of the total that subagents used.
    subagents: Spend,
    /// day, week or month. A week is named by its Monday.
    period: &'static str,
    /// The periods in which anything was used.
    by_period: Vec<Share>,
    /// The costliest first.
    by_model: Vec<Share>,
    /// The costliest first.
    by_project: Vec<Share>,
    prices_as_of: &'static str,
}

impl Tool for GetAnalytics {
    const NAME: &str = "get_analytics";

    type Answer = Analytics;

    fn answer(self, call: &mut Call) -> Outcome<Analytics> {
        let Call { snapshot, screen, .. } = *call;
        let request =
            FilterRequest::default().project(self.project).project_path(self.project_path);
        let mut filter = request.build(|| screen.zone.clone())?;
        filter.since = start_of_last_days(self.days, &screen.zone, Time::now());
        if filter.since.is_none() && self.days > 0 {
            return Err(Mistake::new("days is too great; 0 covers all time"));
        }
        ambiguous_projects(call, &filter)?;
        let period = match self.days {
            1..=31 => Grouping::Day,
            32..=200 => Grouping::Week,
            _ => Grouping::Month,
        };
        let report = |by| snapshot.usage(by, &filter, &screen.zone, &screen.prices);
        let over_time = report(period)?;
        if over_time.rows.is_empty() && self.days > 0 {
            call.hints.push("Nothing was used in those days: days 0 covers all time.".into());
        }
        call.warnings.extend(caveats(screen, &over_time.total.bill));
        Ok(Analytics {
            since: filter.since.map(to_the_second),
            total: UsageJson::new(&over_time.total.bill, &screen.prices),
            subagents: Spend::new(&over_time.total.subagents, &screen.prices),
            period: period.name(),
            by_period: Share::list(&over_time.rows, &screen.prices),
            by_model: top(call, &report(Grouping::Model)?.rows, "model"),
            by_project: top(call, &report(Grouping::Project)?.rows, "project"),
            prices_as_of: Prices::DATE,
        })
    }
}

fn top(call: &mut Call, rows: &[UsageRow], noun: &str) -> Vec<Share> {
    let (shown, rest) = rows.split_at(rows.len().min(TOP));
    if !rest.is_empty() {
        let rest = counted(rest.len() as u64, &format!("more {noun}"));
        call.hints.push(format!("{rest}: `kinlog usage --by {noun}` lists all."));
    }
    Share::list(shown, &call.screen.prices)
}
