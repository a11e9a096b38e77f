//! `get_session_summary`.

use std::collections::BTreeMap;

use kinlog::Turn;
use kinlog::query::{self, ToolCount, dispatching_turn};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::turns::speech;
use crate::mcp::call::{Call, Outcome};
use crate::mcp::paging::excerpt;
use crate::mcp::tool::Tool;
use crate::render::json::UsageJson;
use crate::render::orient::{Spend, to_the_second};
use crate::render::{Mask, listing};

const QUOTE_CHARS: u64 = 500;

/// One session at a glance: its first and last prompt, its last reply, the tools that it called and
/// those that failed, what it cost, and its parent or its count of subagents.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetSummary {
    session_id: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Summary {
    id: String,
    title: String,
    source: String,
    project_path: Option<String>,
    git_branch: Option<String>,
    model: Option<String>,
    started_at: String,
    ended_at: String,
    /// Null unless it is a subagent.
    parent_session_id: Option<String>,
    /// Its parent is not in the archive.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    parent_missing: bool,
    /// The turn of its parent that dispatched it, if that is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    spawned_at_ordinal: Option<u64>,
    /// The session that it is a branch or revision of.
    #[serde(skip_serializing_if = "Option::is_none")]
    origin_session_id: Option<String>,
    subagent_count: u64,
    descendant_count: u64,
    #[serde(flatten)]
    own: UsageJson,
    /// What it used together with its subagents.
    tree: Spend,
    turn_count: u64,
    turns_by_role: BTreeMap<&'static str, u64>,
    tool_calls: u64,
    top_tools: Vec<ToolCount>,
    failed_tool_calls: u64,
    failed_tools: Vec<ToolCount>,
    first_prompt: Option<Quote>,
    /// Null if it has no prompt after the first.
    last_prompt: Option<Quote>,
    last_reply: Option<Quote>,
}

#[derive(Serialize, JsonSchema)]
struct Quote {
    ordinal: u64,
    text: String,
    /// How many characters follow.
    #[serde(skip_serializing_if = "Option::is_none")]
    cut_chars: Option<u64>,
}

impl Tool for GetSummary {
    const NAME: &str = "get_session_summary";

    type Answer = Summary;

    fn answer(self, call: &mut Call) -> Outcome<Summary> {
        let (session, prices) = (call.session(&self.session_id)?, &call.screen.prices);
        let summary = query::Summary::read(call.snapshot, &session)?;
        let quotes = [summary.first_prompt, summary.last_prompt, summary.last_reply];
        let quotes = quotes.map(|turn| turn.map(|turn| Quote::new(call.screen.mask, turn)));
        if quotes.iter().flatten().any(|quote| quote.cut_chars.is_some()) {
            call.hints
                .push("For all of a cut text, call get_turns with its ordinal as offset.".into());
        }
        let [first_prompt, last_prompt, last_reply] = quotes;
        Ok(Summary {
            id: session.id.to_string(),
            title: listing::title(call.screen.mask, &session),
            started_at: to_the_second(session.started_at),
            ended_at: to_the_second(session.ended_at),
            parent_session_id: session.parent.as_deref().map(Into::into),
            parent_missing: session.parent_missing,
            spawned_at_ordinal: dispatching_turn(call.snapshot, &session)?,
            origin_session_id: session.origin.map(|origin| origin.from.to_string()),
            subagent_count: session.subagent_count,
            descendant_count: session.descendant_count,
            own: UsageJson::new(&session.own, prices),
            tree: Spend::new(&session.tree, prices),
            turn_count: session.turn_count,
            source: session.source,
            project_path: session.project,
            git_branch: session.git_branch,
            model: session.model,
            turns_by_role: summary
                .turns_by_role
                .iter()
                .map(|(role, turns)| (role.name(), *turns))
                .collect(),
            tool_calls: summary.calls_by_tool.values().sum(),
            top_tools: ToolCount::top(summary.calls_by_tool),
            failed_tool_calls: summary.failures_by_tool.values().sum(),
            failed_tools: ToolCount::top(summary.failures_by_tool),
            first_prompt,
            last_prompt,
            last_reply,
        })
    }
}

impl Quote {
    fn new(mask: Mask, (ordinal, turn): (u64, Turn)) -> Self {
        let said = speech(mask, &turn);
        let (text, cut) = excerpt(&said, 0, QUOTE_CHARS);
        Self { ordinal, text: text.into(), cut_chars: Some(cut).filter(|&cut| cut > 0) }
    }
}
