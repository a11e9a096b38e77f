//! A session at a glance.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use super::{Pairing, Snapshot, Turns};
use crate::error::Result;
use crate::model::{Block, Role, Turn};
use crate::store::Session;

const TOP_TOOLS: usize = 10;

/// Stands for the tool of a result whose call is not in the session.
const UNKNOWN_TOOL: &str = "(unknown)";

/// What a session's own turns add up to. Each quoted turn comes with its ordinal.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// How many turns each role has.
    pub turns_by_role: BTreeMap<Role, u64>,
    /// How often each tool was called.
    pub calls_by_tool: BTreeMap<String, u64>,
    /// How often each tool failed.
    pub failures_by_tool: BTreeMap<String, u64>,
    /// The first prompt. A bare command such as `/clear` counts only if there is no other.
    pub first_prompt: Option<(u64, Turn)>,
    /// The last prompt after that one.
    pub last_prompt: Option<(u64, Turn)>,
    /// The last turn in which the model said something.
    pub last_reply: Option<(u64, Turn)>,
}

impl Summary {
    /// Reads every turn of `session` once.
    pub fn read(snapshot: &Snapshot, session: &Session) -> Result<Self> {
        let (mut summary, mut tools) = (Self::default(), Pairing::default());
        for turn in Turns::of(snapshot, session) {
            let (ordinal, turn) = turn?;
            summary.count(&turn, &mut tools);
            summary.quote(ordinal, turn);
        }
        Ok(summary)
    }

    fn count(&mut self, turn: &Turn, tools: &mut Pairing<String>) {
        *self.turns_by_role.entry(turn.role).or_default() += 1;
        for block in &turn.blocks {
            match block {
                Block::ToolCall { id, name, .. } => {
                    *self.calls_by_tool.entry(name.clone()).or_default() += 1;
                    tools.call(id.as_ref(), name.clone());
                }
                Block::ToolResult { call, is_error, .. } => {
                    let tool = tools.result(call.as_ref());
                    if *is_error {
                        let tool = tool.unwrap_or_else(|| UNKNOWN_TOOL.into());
                        *self.failures_by_tool.entry(tool).or_default() += 1;
                    }
                }
                _ => {}
            }
        }
    }

    fn quote(&mut self, ordinal: u64, turn: Turn) {
        let is_speech =
            |block: &Block| matches!(block, Block::Text(text) if !text.trim().is_empty());
        if !turn.blocks.iter().any(is_speech) {
            return;
        }
        let lacks_first =
            self.first_prompt.as_ref().is_none_or(|(_, first)| is_bare_command(first));
        match turn.role {
            Role::User if lacks_first => self.first_prompt = Some((ordinal, turn)),
            Role::User if !is_bare_command(&turn) => self.last_prompt = Some((ordinal, turn)),
            Role::Assistant => self.last_reply = Some((ordinal, turn)),
            _ => {}
        }
    }
}

/// Such as `/clear` or `/exit`, which says less of a session than any other prompt.
fn is_bare_command(turn: &Turn) -> bool {
    let name = turn.blocks.first().and_then(|block| block.text().trim().strip_prefix('/'));
    turn.blocks.len() == 1 && name.is_some_and(|name| !name.contains(char::is_whitespace))
}

/// A tool and its count.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[non_exhaustive]
#[allow(missing_docs, reason = "a doc comment would be sent to models with each schema")]
pub struct ToolCount {
    pub name: String,
    pub count: u64,
}

impl ToolCount {
    /// The ten greatest counts, the greatest first.
    pub fn top(counts: BTreeMap<String, u64>) -> Vec<Self> {
        let mut all: Vec<_> =
            counts.into_iter().map(|(name, count)| Self { name, count }).collect();
        all.sort_by_key(|tool| Reverse(tool.count));
        all.truncate(TOP_TOOLS);
        all
    }
}
