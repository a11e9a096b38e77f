//! `get_stats` and `get_analytics`.

use jiff::{Span, Timestamp};
use kinlog::{Filter, Grouping, Prices, Time, UsageRow};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::listing::ambiguous_projects;
use crate::mcp::call::{Call, Mistake, Outcome, number};
use crate::mcp::tool::Tool;
use crate::render::json::UsageJson;
use crate::render::number::counted;
use crate::render::orient::{Briefing, BriefingJson, Share, Spend, to_the_second};
use crate::render::usage::caveats;

/// How many models, and how many projects, are named.
const TOP: usize = 10;

/// The archive's totals, its most used tools and models, its latest projects, and when it was last synced.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetStats {}

impl Tool for GetStats {
    const NAME: &str = "get_stats";

    type Answer = BriefingJson;

    fn answer(self, call: &mut Call) -> Outcome<BriefingJson> {
        let briefing = Briefing::new(call.store, call.screen)?;
        call.warnings.extend(briefing.caveats());
        Ok(briefing.into_json())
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
        let Call { store, screen, .. } = *call;
        let mut filter = Filter::default();
        filter.since = self.days.checked_sub(1).map(|ago| midnight(call, ago)).transpose()?;
        (filter.project, filter.project_path) = (self.project, self.project_path);
        ambiguous_projects(call, &filter)?;
        let (period, by) = match self.days {
            1..=31 => ("day", Grouping::Day),
            32..=200 => ("week", Grouping::Week),
            _ => ("month", Grouping::Month),
        };
        let report = |by| store.usage(by, &filter, &screen.zone, &screen.prices);
        let over_time = report(by)?;
        if over_time.rows.is_empty() && self.days > 0 {
            call.hints.push("Nothing was used in those days: days 0 covers all time.".into());
        }
        call.warnings.extend(caveats(&screen.prices, &over_time.total.bill));
        Ok(Analytics {
            since: filter.since.map(to_the_second),
            total: UsageJson::new(&over_time.total.bill, &screen.prices),
            subagents: Spend::new(&over_time.total.subagents, &screen.prices),
            period,
            by_period: Share::list(&over_time.rows, &screen.prices),
            by_model: top(call, &report(Grouping::Model)?.rows, "model"),
            by_project: top(call, &report(Grouping::Project)?.rows, "project"),
            prices_as_of: Prices::DATE,
        })
    }
}

/// The start of the day that was so many days ago.
fn midnight(call: &Call, days_ago: u64) -> Outcome<Time> {
    let zone = &call.screen.zone;
    let start = || {
        let span = Span::new().try_days(i64::try_from(days_ago).ok()?).ok()?;
        let day = zone.to_datetime(Timestamp::now()).date().checked_sub(span).ok()?;
        zone.to_timestamp(day.into()).ok()
    };
    start().map(Time::from).ok_or_else(|| Mistake::new("days is too great; 0 covers all time"))
}

fn top(call: &mut Call, rows: &[UsageRow], noun: &str) -> Vec<Share> {
    let (shown, rest) = rows.split_at(rows.len().min(TOP));
    if !rest.is_empty() {
        let rest = counted(rest.len() as u64, &format!("more {noun}"));
        call.hints.push(format!("{rest}: `kinlog usage --by {noun}` lists all."));
    }
    Share::list(shown, &call.screen.prices)
}
