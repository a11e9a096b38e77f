//! The steps of a conversation.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{CallId, Span, Tagged, Time, TurnId, Usage};

/// Who a turn comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// A person or, in a subagent, whoever gave it its task.
    User,
    /// The model.
    Assistant,
    /// The result of a tool call.
    Tool,
    /// The agent's program: notices, injected context, summaries.
    System,
}

impl Role {
    /// The role's name in JSON and on screen.
    pub fn name(self) -> &'static str {
        match self {
            Self::User => "user",
            Self::Assistant => "assistant",
            Self::Tool => "tool",
            Self::System => "system",
        }
    }
}

impl fmt::Display for Role {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(self.name())
    }
}

/// One part of a turn's content.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Block {
    /// What was said.
    Text(String),
    /// The model's reasoning.
    Thinking(String),
    /// A request to run a tool.
    ToolCall {
        /// Joins the call to its result, and to any subagent that it spawned.
        id: Option<CallId>,
        /// The tool's name.
        name: String,
        /// The arguments, as JSON text.
        input: String,
    },
    /// What a tool answered.
    ToolResult {
        /// The call that it answers.
        call: Option<CallId>,
        /// The output.
        text: String,
        /// Whether the call failed.
        is_error: bool,
    },
    /// An image or a document. Only its media type is here; the archived file has its bytes.
    Media(String),
}

impl Block {
    /// The block's words: for a tool call its arguments, and for media none.
    pub fn text(&self) -> &str {
        match self {
            Self::Text(text) | Self::Thinking(text) | Self::ToolResult { text, .. } => text,
            Self::ToolCall { input, .. } => input,
            Self::Media(_) => "",
        }
    }
}

/// A turn with its content: what a runtime appends, and what a query returns.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Turn {
    /// Unique in the session. Appending the same turn again is a no-op.
    pub id: TurnId,
    /// Who it comes from.
    pub role: Role,
    /// When. Order comes from the order of appending, not from this.
    pub at: Time,
    /// The content.
    pub blocks: Vec<Block>,
    /// The model that wrote it.
    pub model: Option<String>,
    /// What it cost. Imported turns have none, because a [`Response`](super::Response) spans turns.
    pub usage: Option<Usage>,
    /// What a later release stored on the turn or on its blocks.
    #[serde(skip)]
    pub(crate) unknown_fields: Vec<Tagged>,
}

impl Turn {
    /// A turn with neither model nor usage.
    pub fn new(id: TurnId, role: Role, at: Time, blocks: Vec<Block>) -> Self {
        Self { id, role, at, blocks, model: None, usage: None, unknown_fields: Vec::new() }
    }

    /// A turn of one text block.
    pub fn text(id: TurnId, role: Role, at: Time, text: impl Into<String>) -> Self {
        Self::new(id, role, at, vec![Block::Text(text.into())])
    }

    /// The same turn, as a response of `model` that cost `usage`.
    #[must_use]
    pub fn costing(self, model: impl Into<String>, usage: Usage) -> Self {
        Self { model: Some(model.into()), usage: Some(usage), ..self }
    }

    /// Whether it holds the result of a failed tool call.
    pub fn has_error(&self) -> bool {
        self.blocks.iter().any(|block| matches!(block, Block::ToolResult { is_error: true, .. }))
    }
}

/// A turn read from an agent's file. Its content stays in the evidence that it points at.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ImportedTurn {
    /// The agent's own id for it, or else a hash of its content and occurrence.
    pub id: TurnId,
    /// Who it comes from.
    pub role: Role,
    /// When, or the last time that the file gave before it.
    pub at: Option<Time>,
    /// The record that holds it, in the generation that its event was imported from.
    pub record: Span,
    /// Which of the record's turns it is.
    pub part: u32,
    /// Of copies with one id, the highest revision is shown, in the place of the first copy.
    pub revision: u64,
    /// Whether it reports a failed tool call or request.
    pub is_error: bool,
    /// The stream with its full output, if the agent kept only a preview in the transcript.
    pub overflow: Option<String>,
}
