//! `search_conversations`.

use kinlog::query;
use kinlog::search::Hit;
use kinlog::{Page, Query, Snapshot};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::mcp::call::{Call, Mistake, Outcome, number};
use crate::mcp::paging::Paging;
use crate::mcp::tool::Tool;
use crate::render::search;

const SIMILAR_TOOLS: usize = 5;

/// The Jaro-Winkler similarity from which one name may be a slip for another.
const SIMILAR_FROM: f64 = 0.8;

/// Search every turn of every past session, subagents included. What was said ranks before tool calls
/// and their output. To read a hit, call get_turns with its session_id, and its ordinal as offset.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Search {
    /// Words, "phrases" and filters, all of which one turn must meet; a leading - negates. Punctuation
    /// is literal. Filters: project:TEXT model:TEXT tool:NAME file:PATH session:ID (with its subagents)
    /// role:user|assistant|tool|system after:DATE before:DATE (2026-01-15, yesterday, 7d)
    /// has:error|toolerror|subagent. Filters alone give the latest turns.
    query: String,
    /// At most 50.
    #[serde(default = "number::<10>")]
    limit: u64,
    #[serde(default)]
    offset: u64,
    /// Only this agent's sessions, such as claude-code or codex.
    source: Option<String>,
    /// Only the best hit of each session.
    #[serde(default)]
    one_per_session: bool,
    /// At most 1000.
    #[serde(default = "number::<140>")]
    snippet_chars: u64,
}

#[derive(Serialize, JsonSchema)]
pub struct Hits {
    hits: Vec<HitRow>,
    /// How many sessions have a hit, on any page.
    sessions: u64,
    /// The filters that applied. There are no others.
    filters: Vec<String>,
    /// Tools that were called, if a tool: filter names none.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    similar_tool_names: Vec<String>,
    #[serde(flatten)]
    paging: Paging,
}

#[derive(Serialize, JsonSchema)]
struct HitRow {
    session_id: String,
    /// Null unless the session is a subagent.
    parent_session_id: Option<String>,
    project_name: Option<String>,
    ordinal: u64,
    /// user, assistant, system, thinking, tool call or tool result.
    kind: &'static str,
    /// In the server's time zone, as after: and before: are.
    date: String,
    snippet: String,
}

impl Tool for Search {
    const NAME: &str = "search_conversations";

    type Answer = Hits;

    fn answer(self, call: &mut Call) -> Outcome<Hits> {
        let zone = &call.screen.zone;
        let query =
            Query::parse(&self.query, zone).map_err(|why| Mistake(format!("query: {why}")))?;
        let mut request = query::Search::new(query);
        if let Some(name) = &self.source {
            request = request.of_source(name)?;
        }
        let page = Page { offset: self.offset, limit: call.at_most(50, "limit", self.limit) };
        let mut options = search::options(call.screen.mask, page);
        options.one_per_session = self.one_per_session;
        options.snippet_chars = call.at_most(1000, "snippet_chars", self.snippet_chars) as usize;
        let found = request.run(call.snapshot, &options)?;

        call.warnings.extend(search::warning(&found));
        let mut similar_tool_names = Vec::new();
        if found.hits.total == 0 {
            similar_tool_names = similar_tools(call.snapshot, &request)?;
            call.hints.push("No one turn meets it all: try fewer words or filters.".into());
        }
        let row = |hit: Hit| HitRow {
            session_id: hit.session.id.to_string(),
            parent_session_id: hit.session.parent.as_deref().map(Into::into),
            project_name: hit.session.project_name().map(Into::into),
            ordinal: hit.ordinal,
            kind: search::label(&hit),
            date: zone.to_datetime(hit.at.timestamp()).date().to_string(),
            snippet: hit.snippet.text,
        };
        Ok(Hits {
            paging: Paging::new(call, page, found.hits.total, "hit"),
            hits: found.hits.items.into_iter().map(row).collect(),
            sessions: found.sessions,
            filters: request.filters().into(),
            similar_tool_names,
        })
    }
}

/// The names nearest to that of a `tool:` filter, unless a tool has that very name.
fn similar_tools(snapshot: &Snapshot, request: &query::Search) -> Outcome<Vec<String>> {
    let Some(wanted) = request.tool() else { return Ok(Vec::new()) };
    let mut similar = Vec::new();
    for name in snapshot.tools()?.into_keys() {
        let folded = name.to_lowercase();
        if folded == wanted {
            return Ok(Vec::new());
        }
        let similarity = strsim::jaro_winkler(&folded, &wanted);
        if similarity >= SIMILAR_FROM || folded.contains(&wanted) {
            similar.push((similarity, name));
        }
    }
    similar.sort_by(|(one, _), (other, _)| other.total_cmp(one));
    Ok(similar.into_iter().take(SIMILAR_TOOLS).map(|(_, name)| name).collect())
}
