//! A briefing for an agent: what the archive holds, in few tokens.

use std::io::{self, Write};
use std::path::Path;

use kinlog::query::{Briefing, Freshness, ToolCount};
use kinlog::usage::{Bill, UsageRow};
use kinlog::{Grouping, Prices, Project, Time};
use schemars::JsonSchema;
use serde::Serialize;

use super::json::StatsJson;
use super::number::{brief, bytes, counted, exact};
use super::{Screen, table, usage};

const COMMANDS: &str = "\
Commands (each takes --json, and any unique start of an id):
  kinlog search 'WORDS project:NAME after:7d'   every turn, subagents' included
  kinlog show ID --from TURN --limit 10         the turns at a hit
  kinlog list-sessions --project NAME           the latest sessions; SUBS counts their subagents
  kinlog tree ID                                a session's subagents, and what each cost
  kinlog usage --by model --since 7d            tokens and cost";

#[derive(Serialize, JsonSchema)]
pub struct BriefingJson {
    #[serde(flatten)]
    stats: StatsJson,
    /// The tools that most turns call.
    top_tools: Vec<ToolCount>,
    /// The costliest models.
    top_models: Vec<Share>,
    recent_projects: Vec<ProjectBrief>,
}

impl BriefingJson {
    pub fn new(briefing: Briefing, dir: &Path, prices: &Prices) -> Self {
        Self {
            stats: StatsJson::new(&briefing.stats, dir, prices),
            top_tools: briefing.tools,
            top_models: Share::list(&briefing.models, prices),
            recent_projects: ProjectBrief::list(&briefing.projects, prices),
        }
    }
}

/// Why a briefing's figures may fall short, apart from [`staleness`].
pub fn caveats(Briefing { stats, .. }: &Briefing, screen: &Screen) -> Vec<String> {
    let mut caveats = Vec::new();
    if stats.problems > 0 {
        let problems = counted(stats.problems, "problem");
        caveats.push(format!(
            "Syncs met {problems} in the agents' files. `kinlog problems` lists them."
        ));
    }
    caveats.extend(usage::caveats(screen, &stats.bill));
    caveats
}

pub fn write(
    out: &mut dyn Write,
    screen: &Screen,
    dir: &Path,
    briefing: &Briefing,
    warnings: Vec<String>,
) -> io::Result<()> {
    let stats = &briefing.stats;
    let used =
        |bill: &Bill| format!("{} tokens, {}", brief(bill.usage().total()), screen.cost(bill));
    let (sessions, subagents) = (exact(stats.counts.sessions), exact(stats.counts.subagents));
    let sources = stats.by_source.iter().map(|(name, all)| (name, all.sessions));
    let tools = briefing.tools.iter().map(|tool| (&tool.name, tool.count));
    let span = |(first, last)| format!("{} to {}", screen.minute(first), screen.minute(last));
    let size = bytes(stats.log_bytes + stats.derived_bytes);
    let model = |row: &UsageRow| {
        format!("{}: {}", usage::names(screen.mask, Grouping::Model, row).0, used(&row.bill))
    };
    let project = |project: &Project| {
        let path = project.path.as_deref().unwrap_or("(no project)");
        let sessions = counted(project.counts.sessions, "session");
        format!("{path}: {sessions}, until {}", screen.minute(project.last_activity))
    };
    let sections: [(_, Vec<String>); 10] = [
        ("Archive", vec![format!("{} ({size})", dir.display())]),
        ("Last sync", stats.last_sync.map(|time| screen.minute(time)).into_iter().collect()),
        (
            "Sessions",
            vec![format!(
                "{sessions} ({subagents} of them subagents), with {}, in {}",
                counted(stats.counts.turns, "turn"),
                counted(stats.projects, "project")
            )],
        ),
        ("Started", stats.started.map(span).into_iter().collect()),
        ("Agents", tally(sources)),
        ("Tools", tally(tools)),
        ("Usage", vec![used(&stats.bill)]),
        ("Models", briefing.models.iter().map(model).collect()),
        ("Recent", briefing.projects.iter().map(project).collect()),
        ("Warnings", warnings),
    ];
    // A label stands beside the first of its lines.
    let fields = sections
        .into_iter()
        .flat_map(|(label, lines)| [label].into_iter().chain(std::iter::repeat("")).zip(lines));
    table::write_fields(out, screen, &fields.collect::<Vec<_>>())?;
    writeln!(out, "\n{COMMANDS}")
}

/// One line of names with their counts, or no line if there are none.
fn tally<'a>(counts: impl Iterator<Item = (&'a String, u64)>) -> Vec<String> {
    let parts = counts.map(|(name, count)| format!("{name} {}", exact(count)));
    parts.reduce(|line, part| format!("{line}, {part}")).into_iter().collect()
}

/// Says so if the archive is empty, or its last sync is old.
pub fn staleness(freshness: Freshness) -> Option<String> {
    match freshness {
        Freshness::Empty => Some(
            "The archive is empty. `kinlog sync` fills it, and `kinlog demo` shows a sample."
                .into(),
        ),
        Freshness::Stale { days } => Some(format!(
            "The last sync was {} ago. `kinlog sync` takes in what is new.",
            counted(days, "day")
        )),
        Freshness::Fresh => None,
    }
}

/// Usage in two figures.
#[derive(Serialize, JsonSchema)]
pub struct Spend {
    /// Input, output, cache writes and cache reads together.
    tokens: u64,
    /// At API prices, to a hundredth of a cent. Null if unknown.
    cost_usd: Option<f64>,
    /// The real cost may be higher.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    cost_is_floor: bool,
}

impl Spend {
    pub fn new(bill: &Bill, prices: &Prices) -> Self {
        let cost = prices.cost(bill);
        // A known cost is never rounded to nothing.
        let round = |dollars: f64| (dollars * 1e4).round().max(dollars.ceil().min(1.0)) / 1e4;
        Self {
            tokens: bill.usage().total(),
            cost_usd: cost.amount.map(|amount| round(amount.dollars())),
            cost_is_floor: cost.is_floor(),
        }
    }
}

/// What one period, model or project used.
#[derive(Serialize, JsonSchema)]
pub struct Share {
    key: Option<String>,
    #[serde(flatten)]
    spend: Spend,
}

impl Share {
    pub fn list(rows: &[UsageRow], prices: &Prices) -> Vec<Self> {
        let new =
            |row: &UsageRow| Self { key: row.key.clone(), spend: Spend::new(&row.bill, prices) };
        rows.iter().map(new).collect()
    }
}

#[derive(Serialize, JsonSchema)]
pub struct ProjectBrief {
    project_path: Option<String>,
    /// Subagents included.
    sessions: u64,
    subagent_sessions: u64,
    last_activity_at: String,
    #[serde(flatten)]
    spend: Spend,
}

impl ProjectBrief {
    pub fn list(projects: &[Project], prices: &Prices) -> Vec<Self> {
        let new = |project: &Project| Self {
            project_path: project.path.clone(),
            sessions: project.counts.sessions,
            subagent_sessions: project.counts.subagents,
            last_activity_at: to_the_second(project.last_activity),
            spend: Spend::new(&project.bill, prices),
        };
        projects.iter().map(new).collect()
    }
}

/// RFC 3339, without the fraction.
pub fn to_the_second(time: Time) -> String {
    format!("{:.0}", time.timestamp())
}
