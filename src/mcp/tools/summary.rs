//! `get_session_summary`.

use std::collections::{BTreeMap, HashMap};

use kinlog::{Block, CallId, Role, Turn};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::tree::spawned_at_ordinal;
use super::turns::{read_from, speech};
use crate::mcp::call::{Call, Outcome};
use crate::mcp::paging::excerpt;
use crate::mcp::tool::Tool;
use crate::render::json::UsageJson;
use crate::render::listing;
use crate::render::orient::{Spend, ToolCount, to_the_second};

const QUOTE_CHARS: u64 = 500;

/// One session at a glance: its first and last prompt, its last reply, the tools that it called and those
/// that failed, what it cost, and its parent or its count of subagents.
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
        let mut tally = Tally::default();
        for turn in read_from(call.store, &session, 0, 256) {
            tally.add(turn?);
        }
        let quotes = [tally.first_prompt, tally.last_prompt, tally.last_reply];
        let quotes = quotes.map(|turn| turn.map(Quote::from));
        if quotes.iter().flatten().any(|quote| quote.cut_chars.is_some()) {
            call.hints
                .push("For all of a cut text, call get_turns with its ordinal as offset.".into());
        }
        let [first_prompt, last_prompt, last_reply] = quotes;
        Ok(Summary {
            id: session.id.to_string(),
            title: listing::title(&session),
            started_at: to_the_second(session.started_at),
            ended_at: to_the_second(session.ended_at),
            parent_session_id: session.parent.as_deref().map(Into::into),
            parent_missing: session.parent_missing,
            spawned_at_ordinal: spawned_at_ordinal(call.store, &session)?,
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
            turns_by_role: tally.roles,
            tool_calls: tally.calls.values().sum(),
            top_tools: ToolCount::top(tally.calls),
            failed_tool_calls: tally.failures.values().sum(),
            failed_tools: ToolCount::top(tally.failures),
            first_prompt,
            last_prompt,
            last_reply,
        })
    }
}

impl From<(u64, Turn)> for Quote {
    fn from((ordinal, turn): (u64, Turn)) -> Self {
        let said = speech(&turn);
        let (text, cut) = excerpt(&said, 0, QUOTE_CHARS);
        Self { ordinal, text: text.into(), cut_chars: Some(cut).filter(|&cut| cut > 0) }
    }
}

#[derive(Default)]
struct Tally {
    roles: BTreeMap<&'static str, u64>,
    calls: BTreeMap<String, u64>,
    failures: BTreeMap<String, u64>,
    /// A result names only its call.
    tool_of: HashMap<CallId, String>,
    first_prompt: Option<(u64, Turn)>,
    last_prompt: Option<(u64, Turn)>,
    last_reply: Option<(u64, Turn)>,
}

impl Tally {
    fn add(&mut self, (ordinal, turn): (u64, Turn)) {
        *self.roles.entry(turn.role.name()).or_default() += 1;
        let mut speaks = false;
        for block in &turn.blocks {
            match block {
                Block::Text(text) => speaks |= !text.trim().is_empty(),
                Block::ToolCall { id, name, .. } => {
                    *self.calls.entry(name.clone()).or_default() += 1;
                    self.tool_of.extend(id.clone().map(|id| (id, name.clone())));
                }
                Block::ToolResult { call, is_error: true, .. } => {
                    let tool = call.as_ref().and_then(|call| self.tool_of.get(call));
                    *self
                        .failures
                        .entry(tool.map_or("(unknown)", |name| name).into())
                        .or_default() += 1;
                }
                _ => {}
            }
        }
        let lacks_first =
            self.first_prompt.as_ref().is_none_or(|(_, first)| is_bare_command(first));
        let kept = match turn.role {
            Role::User if speaks && lacks_first => &mut self.first_prompt,
            Role::User if speaks && !is_bare_command(&turn) => &mut self.last_prompt,
            Role::Assistant if speaks => &mut self.last_reply,
            _ => return,
        };
        *kept = Some((ordinal, turn));
    }
}

/// Such as `/clear` or `/exit`, which says less of a session than any other prompt.
fn is_bare_command(turn: &Turn) -> bool {
    let name = turn.blocks.first().and_then(|block| block.text().trim().strip_prefix('/'));
    turn.blocks.len() == 1 && name.is_some_and(|name| !name.contains(char::is_whitespace))
}
