//! Turns and their blocks.

use kinlog::{Block, CallId, Role, Time, Turn, TurnId};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::render::text::is_active;

#[derive(Serialize)]
pub struct TurnJson<'a> {
    id: &'a TurnId,
    ordinal: u64,
    role: Role,
    at: Time,
    /// What was said, and what tools answered.
    text: String,
    model: Option<&'a str>,
    usage: Option<kinlog::Usage>,
    blocks: Vec<BlockJson>,
}

impl<'a> From<(u64, &'a Turn)> for TurnJson<'a> {
    fn from((ordinal, turn): (u64, &'a Turn)) -> Self {
        let spoken = turn
            .blocks
            .iter()
            .filter(|block| matches!(block, Block::Text(_) | Block::ToolResult { .. }));
        Self {
            id: &turn.id,
            ordinal,
            role: turn.role,
            at: turn.at,
            text: spoken.map(Block::text).collect::<Vec<_>>().join("\n"),
            model: turn.model.as_deref(),
            usage: turn.usage,
            blocks: turn.blocks.iter().cloned().map(BlockJson::from).collect(),
        }
    }
}

/// A block of any type. It is one struct because serde cannot keep raw JSON inside a tagged enum.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BlockJson {
    #[serde(rename = "type")]
    kind: BlockKind,
    #[serde(skip_serializing_if = "Option::is_none", alias = "tool_call_id")]
    id: Option<CallId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    /// A call's arguments, exactly as they were written.
    #[serde(skip_serializing_if = "Option::is_none")]
    input: Option<Box<RawValue>>,
    /// Also a call's arguments, if they are not one line of JSON.
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    is_error: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    media_type: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum BlockKind {
    #[default]
    Text,
    Thinking,
    ToolCall,
    ToolResult,
    Media,
}

impl From<Block> for BlockJson {
    fn from(block: Block) -> Self {
        let of = |kind, text| Self { kind, text, ..Self::default() };
        match block {
            Block::Text(text) => of(BlockKind::Text, Some(text)),
            Block::Thinking(text) => of(BlockKind::Thinking, Some(text)),
            Block::ToolCall { id, name, input: text } => {
                // Only JSON that would come back byte for byte is written as JSON.
                let is_exact = |raw: &RawValue| {
                    raw.get() == text && text != "null" && !text.contains(is_active)
                };
                let input =
                    serde_json::from_str::<Box<RawValue>>(&text).ok().filter(|raw| is_exact(raw));
                let text = input.is_none().then_some(text);
                Self { id, name: Some(name), input, ..of(BlockKind::ToolCall, text) }
            }
            Block::ToolResult { call, text, is_error } => {
                Self { id: call, is_error: Some(is_error), ..of(BlockKind::ToolResult, Some(text)) }
            }
            Block::Media(media_type) => {
                Self { media_type: Some(media_type), ..of(BlockKind::Media, None) }
            }
        }
    }
}

impl TryFrom<BlockJson> for Block {
    type Error = &'static str;

    fn try_from(block: BlockJson) -> Result<Self, Self::Error> {
        const NO_TEXT: &str = "a block of this type needs `text`";
        let BlockJson { kind, id, name, input, text, is_error, media_type } = block;
        Ok(match kind {
            BlockKind::Text => Self::Text(text.ok_or(NO_TEXT)?),
            BlockKind::Thinking => Self::Thinking(text.ok_or(NO_TEXT)?),
            BlockKind::ToolCall => Self::ToolCall {
                id,
                name: name.ok_or("a tool_call block needs `name`")?,
                input: input
                    .map(|raw| raw.get().to_owned())
                    .or(text)
                    .unwrap_or_else(|| "{}".into()),
            },
            BlockKind::ToolResult => Self::ToolResult {
                call: id,
                text: text.ok_or(NO_TEXT)?,
                is_error: is_error.unwrap_or(false),
            },
            BlockKind::Media => Self::Media(media_type.ok_or("a media block needs `media_type`")?),
        })
    }
}
