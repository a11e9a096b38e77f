//! A turn's content: from its original line, or else from the text that ccvault took out of it.

use serde::de::IgnoredAny;

use super::agent::Agent;
use super::row::{Row, ToolUse};
use crate::model::{Block, CallId};
use crate::sources::json::text_or_json;
use crate::sources::rows::Line;
use crate::sources::{Content, blocks};

/// A turn's part says whose original line it has, and is 0 if it has none.
pub(super) fn part_of(agent: Agent) -> u32 {
    agent as u32 + 1
}

pub(super) fn of(record: &str, part: u32) -> Content {
    let line: Line<Row> = serde_json::from_str(record).unwrap_or_default();
    let row = line.row.0.unwrap_or_default();
    let agent = Agent::ALL.into_iter().find(|agent| part_of(*agent) == part);
    let mut content = match agent.zip(row.raw_json) {
        Some((agent, original)) => agent.source().content(original.get(), 0),
        None => Content::of(blocks::text(&text_or_json(row.content))),
    };
    if agent.is_some_and(Agent::writes_as_claude) {
        return content;
    }
    // Other agents' tools have lines of their own, of which ccvault keeps only these columns.
    let has_calls = content.blocks.iter().any(|block| matches!(block, Block::ToolCall { .. }));
    for used in row.tool_uses.list() {
        if !has_calls {
            content.blocks.push(call(used));
        }
        if let Some(text) = used.result_content.get() {
            let is_error = used.is_error.is("1");
            content.blocks.push(blocks::tool_result(&used.tool_use_id, text, is_error));
        }
    }
    content
}

fn call(used: &ToolUse) -> Block {
    let field = |name: &str, text: &str| serde_json::json!({ name: text }).to_string();
    let input = match (used.input_json.get(), used.file_path.get()) {
        (Some(json), _) if serde_json::from_str::<IgnoredAny>(json).is_ok() => json.into(),
        (Some(text), _) => field("input", text),
        (None, Some(path)) => field("file_path", path),
        (None, None) => "{}".into(),
    };
    let id = CallId::new(&*used.tool_use_id).ok();
    Block::ToolCall { id, name: used.tool_name.to_string(), input }
}
