//! Turns and their blocks.

use kinlog::{Block, CallId, Role, Time, Turn, TurnId, Usage};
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
    usage: Option<TokensJson>,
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
            usage: turn.usage.map(TokensJson::from),
            blocks: turn.blocks.iter().cloned().map(BlockJson::from).collect(),
        }
    }
}

/// A block of any type. It is one struct because serde cannot keep raw JSON inside a tagged enum.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a block, as an object")]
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
    #[serde(other)]
    Unknown,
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
            _ => of(BlockKind::Unknown, None),
        }
    }
}

impl TryFrom<BlockJson> for Block {
    type Error = String;

    /// Takes the fields that the block's type has. Any that is left would be lost, so it is an error.
    fn try_from(mut json: BlockJson) -> Result<Self, String> {
        let needed = |field: &mut Option<String>, name: &str| {
            field.take().ok_or_else(|| format!("a block of this type needs `{name}`"))
        };
        let block = match json.kind {
            BlockKind::Text => Self::Text(needed(&mut json.text, "text")?),
            BlockKind::Thinking => Self::Thinking(needed(&mut json.text, "text")?),
            BlockKind::ToolCall => Self::ToolCall {
                id: json.id.take(),
                name: needed(&mut json.name, "name")?,
                input: match (json.input.take(), json.text.take()) {
                    (Some(input), None) => input.get().to_owned(),
                    (None, Some(text)) => text,
                    (None, None) => "{}".into(),
                    _ => return Err("a tool_call block has `input` or `text`, not both".into()),
                },
            },
            BlockKind::ToolResult => Self::ToolResult {
                call: json.id.take(),
                text: needed(&mut json.text, "text")?,
                is_error: json.is_error.take().unwrap_or(false),
            },
            BlockKind::Media => Self::Media(needed(&mut json.media_type, "media_type")?),
            BlockKind::Unknown => {
                return Err("`type` must be text, thinking, tool_call, tool_result or media".into());
            }
        };
        let left = [
            ("id", json.id.is_some()),
            ("name", json.name.is_some()),
            ("input", json.input.is_some()),
            ("text", json.text.is_some()),
            ("is_error", json.is_error.is_some()),
            ("media_type", json.media_type.is_some()),
        ];
        for (name, is_left) in left {
            if is_left {
                return Err(format!("a block of this type cannot have `{name}`"));
            }
        }
        Ok(block)
    }
}

/// A turn's usage. On input, a count that is absent or null is 0.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "token counts, as an object")]
pub struct TokensJson {
    input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    cache_write_tokens: Option<u64>,
    cache_read_tokens: Option<u64>,
    cache_write_1h_tokens: Option<u64>,
}

impl From<Usage> for TokensJson {
    fn from(usage: Usage) -> Self {
        Self {
            input_tokens: Some(usage.input_tokens),
            output_tokens: Some(usage.output_tokens),
            cache_write_tokens: Some(usage.cache_write_tokens),
            cache_read_tokens: Some(usage.cache_read_tokens),
            cache_write_1h_tokens: Some(usage.cache_write_1h_tokens),
        }
    }
}

impl From<TokensJson> for Usage {
    fn from(json: TokensJson) -> Self {
        Self {
            input_tokens: json.input_tokens.unwrap_or(0),
            output_tokens: json.output_tokens.unwrap_or(0),
            cache_write_tokens: json.cache_write_tokens.unwrap_or(0),
            cache_read_tokens: json.cache_read_tokens.unwrap_or(0),
            cache_write_1h_tokens: json.cache_write_1h_tokens.unwrap_or(0),
        }
    }
}
