//! The columns of OpenCode's rows, and a part's content.

use serde::Deserialize;

use crate::model::{Block, Usage};
use crate::sources::json::{Count, Flag, Object, Raw, Text, text_or_json};
use crate::sources::rows::Line;
use crate::sources::{Content, blocks};

/// The turns that may follow a part's own in its row.
pub(super) const RESULT_PART: u32 = 1;
pub(super) const ERROR_PART: u32 = 2;

/// A row of any table.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Row<'a> {
    pub id: Text<'a>,
    pub time_created: Count,
    pub time_updated: Count,
    pub parent_id: Text<'a>,
    pub directory: Text<'a>,
    pub title: Text<'a>,
    pub agent: Text<'a>,
    pub data: Object<Data<'a>>,
    pub of_message: Text<'a>,
    pub message_error: Text<'a>,
    pub message_created: Count,
    pub message_role: Text<'a>,
    pub message_model: Text<'a>,
}

/// The data of a message or of a part. In the older storage it is a whole file, a session's too.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Data<'a> {
    #[serde(rename = "type")]
    pub kind: Text<'a>,
    pub text: Raw<'a>,
    pub prompt: Raw<'a>,
    pub synthetic: Flag,
    pub mime: Text<'a>,
    pub tool: Text<'a>,
    #[serde(rename = "callID")]
    pub call: Text<'a>,
    pub state: Object<ToolState<'a>>,
    #[serde(rename = "modelID")]
    pub model: Text<'a>,
    pub tokens: Object<Tokens>,
    pub time: Object<Times>,

    pub id: Text<'a>,
    pub role: Text<'a>,
    #[serde(rename = "parentID")]
    pub parent: Text<'a>,
    pub directory: Text<'a>,
    pub title: Text<'a>,
    error: Object<RequestError<'a>>,
}

/// A request's error, or the data of one.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct RequestError<'a> {
    name: Text<'a>,
    message: Text<'a>,
    data: Object<Box<RequestError<'a>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct ToolState<'a> {
    pub status: Text<'a>,
    pub input: Raw<'a>,
    pub output: Raw<'a>,
    pub error: Raw<'a>,
    pub metadata: Object<Dispatch<'a>>,
    pub time: Object<Times>,
}

/// The input or the metadata of a `task` call.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Dispatch<'a> {
    #[serde(rename = "sessionId")]
    pub session: Text<'a>,
    pub subagent_type: Text<'a>,
}

#[derive(Default, Clone, Copy, Deserialize)]
#[serde(default)]
pub(super) struct Times {
    #[serde(alias = "created")]
    pub start: Count,
    pub updated: Count,
    #[serde(alias = "completed")]
    pub end: Count,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Tokens {
    total: Count,
    input: Count,
    output: Count,
    reasoning: Count,
    cache: Object<Cache>,
}

#[derive(Default, Clone, Copy, Deserialize)]
#[serde(default)]
struct Cache {
    read: Count,
    write: Count,
}

impl Tokens {
    pub fn usage(&self) -> Usage {
        let Cache { read, write } = self.cache.0.unwrap_or_default();
        let usage = blocks::usage(self.input, self.output, write, read);
        // Older versions have the reasoning in the output too, which shows in their total.
        let apart = if usage.total() == self.total.0 { 0 } else { self.reasoning.0 };
        Usage { output_tokens: usage.output_tokens.saturating_add(apart), ..usage }
    }
}

impl Data<'_> {
    /// A tool's part has its times in its state.
    pub fn times(&self) -> Times {
        self.state.get().map_or(self.time.0, |state| state.time.0).unwrap_or_default()
    }
}

impl Row<'_> {
    /// Why the message's request failed, if it did.
    pub fn error(&self) -> Option<&str> {
        let of_file = self.data.get().filter(|data| !data.role.is_empty());
        self.message_error.get().or_else(|| {
            let error = of_file?.error.get()?;
            error.data.get().and_then(|data| data.message.get()).or(error.name.get())
        })
    }
}

pub(super) fn content(record: &str, part: u32) -> Content {
    let line: Line<Row> = serde_json::from_str(record).unwrap_or_default();
    let row = line.row.0.unwrap_or_default();
    if part == ERROR_PART {
        return Content::of(row.error().and_then(blocks::text));
    }
    let data = row.data.0.unwrap_or_default();
    let state = data.state.0.unwrap_or_default();
    let block = match &*data.kind {
        "tool" if part == RESULT_PART => {
            let text = text_or_json(state.error.or(state.output));
            Some(blocks::tool_result(&data.call, text, state.status.is("error")))
        }
        "tool" => Some(blocks::tool_call(&data.call, &data.tool, state.input)),
        "reasoning" => blocks::thinking(&text_or_json(data.text)),
        "file" => Some(Block::Media(data.mime.to_string())),
        _ => blocks::text(&text_or_json(data.text.or(data.prompt))),
    };
    Content { model: row.message_model.owned().filter(|_| part == 0), ..Content::of(block) }
}
