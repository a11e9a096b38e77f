//! What a conversation is made of, once it is ready to read.

use serde::Serialize;

use crate::model::{Block, Role, SessionId, Time};

/// Names a step. It does not depend on the page that the step was read with, and ids are in the
/// order of the conversation.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct StepId {
    /// The ordinal of its turn.
    pub turn: u64,
    /// The index of its block in that turn. `None` is the place before the turn, where
    /// [subagents](Content::Subagents) may stand. Those after the last turn have the next ordinal.
    pub block: Option<usize>,
}

impl StepId {
    /// The lowest id of a turn.
    pub const fn start_of(turn: u64) -> Self {
        Self { turn, block: None }
    }
}

/// One thing to read.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Step {
    /// Where it is.
    pub id: StepId,
    /// When its turn was, or its first subagent started.
    pub at: Time,
    /// Who speaks from here on. Each prompt names its speaker, and a run of replies does so once.
    pub speaker: Option<Role>,
    /// Whether it stands apart from the step before. Speech does, and a run of tool calls does not.
    pub starts_paragraph: bool,
    /// What it shows.
    pub content: Content,
    /// The subagents that start here, the first first.
    pub subagents: Vec<SessionId>,
}

/// A block as something to show. A surface may put its own form of a tool's use in place of `T`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Content<T = ToolUse> {
    /// What a person typed, or the task that a subagent was given.
    Prompt(String),
    /// What the model said, in Markdown.
    Answer(String),
    /// The model's reasoning.
    Thinking(String),
    /// What the agent's program put in the conversation.
    Notice(String),
    /// The media type of an image or a document.
    Media(String),
    /// A tool's call and its result.
    Tool(T),
    /// Nothing but the step's subagents, which no call in the conversation dispatched.
    Subagents,
}

/// A call with its result. A transcript may lack either.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ToolUse {
    /// What was asked.
    pub call: Option<ToolCall>,
    /// What was answered.
    pub result: Option<ToolResult>,
}

/// A request to run a tool.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ToolCall {
    /// The tool's name.
    pub name: String,
    /// The arguments, as JSON text.
    pub input: String,
}

/// What a tool answered.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ToolResult {
    /// The output.
    pub text: String,
    /// Whether the call failed.
    pub is_error: bool,
}

impl Content {
    /// A block of a turn of `role`, by itself: a call has no result, and a result no call.
    pub fn of(role: Role, block: &Block) -> Self {
        match (block, role) {
            (Block::Text(text), Role::User) => Self::Prompt(text.clone()),
            (Block::Text(text), Role::Assistant) => Self::Answer(text.clone()),
            (Block::Text(text), Role::System) => Self::Notice(text.clone()),
            (Block::Thinking(text), _) => Self::Thinking(text.clone()),
            (Block::Media(media_type), _) => Self::Media(media_type.clone()),
            (Block::ToolCall { name, input, .. }, _) => {
                let call = ToolCall { name: name.clone(), input: input.clone() };
                Self::Tool(ToolUse { call: Some(call), result: None })
            }
            (Block::Text(_), Role::Tool) | (Block::ToolResult { .. }, _) => {
                let is_error = matches!(block, Block::ToolResult { is_error: true, .. });
                let result = ToolResult { text: block.text().into(), is_error };
                Self::Tool(ToolUse { call: None, result: Some(result) })
            }
        }
    }
}

/// What to read besides what was said and which tools were called. The default is everything.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[must_use]
#[non_exhaustive]
pub struct Parts {
    /// The model's reasoning.
    pub thinking: bool,
    /// What tools answered. Without it, a call's result has no text, and tells only whether it failed.
    pub tool_results: bool,
}

impl Default for Parts {
    fn default() -> Self {
        Self { thinking: true, tool_results: true }
    }
}

impl Parts {
    /// With or without the model's reasoning.
    pub fn thinking(self, thinking: bool) -> Self {
        Self { thinking, ..self }
    }

    /// With or without what tools answered.
    pub fn tool_results(self, tool_results: bool) -> Self {
        Self { tool_results, ..self }
    }

    /// Whether a block of a turn of `role` is wanted.
    pub fn admits(self, role: Role, block: &Block) -> bool {
        match (block, role) {
            (Block::Thinking(_), _) => self.thinking,
            (Block::ToolCall { .. }, _) => true,
            (Block::ToolResult { .. }, _) | (_, Role::Tool) => self.tool_results,
            _ => true,
        }
    }
}
