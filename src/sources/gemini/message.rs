//! The fields of Gemini CLI's records, and a message's content.
//!
//! A message is a turn, followed by one for each tool's result in it.

use serde::Deserialize;

use crate::model::{Block, Usage};
use crate::sources::json::{Count, Flag, Object, Parts, Raw, Text, string, text_or_json};
use crate::sources::{Content, blocks, nested};

/// A header, a change to it, a rewind or a message.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"), expecting = "an object")]
pub(super) struct Line<'a> {
    pub session_id: Text<'a>,
    pub start_time: Text<'a>,
    pub last_updated: Text<'a>,
    pub summary: Text<'a>,
    pub messages: Raw<'a>,
    #[serde(rename = "$set")]
    pub change: Object<Box<Line<'a>>>,
    #[serde(rename = "$rewindTo")]
    pub rewind_to: Text<'a>,

    pub id: Text<'a>,
    #[serde(rename = "type")]
    pub kind: Text<'a>,
    pub timestamp: Text<'a>,
    pub model: Text<'a>,
    content: Parts<'a, Part<'a>>,
    thoughts: Parts<'a, Thought<'a>>,
    pub tool_calls: Parts<'a, Call<'a>>,
    pub tokens: Object<Tokens>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Part<'a> {
    text: Raw<'a>,
    thought: Flag,
    function_call: Object<Call<'a>>,
    function_response: Object<Answer<'a>>,
    #[serde(alias = "fileData")]
    inline_data: Object<Media<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Media<'a> {
    mime_type: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Thought<'a> {
    subject: Text<'a>,
    description: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(super) struct Call<'a> {
    pub id: Text<'a>,
    pub name: Text<'a>,
    pub agent_id: Text<'a>,
    pub args: Raw<'a>,
    status: Text<'a>,
    result: Parts<'a, Part<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Answer<'a> {
    id: Text<'a>,
    response: Object<Outcome<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Outcome<'a> {
    output: Raw<'a>,
    error: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Tokens {
    input: Count,
    output: Count,
    cached: Count,
    thoughts: Count,
    tool: Count,
}

impl Tokens {
    pub fn usage(&self) -> Usage {
        let input = Count(self.input.0.saturating_add(self.tool.0));
        let output = Count(self.output.0.saturating_add(self.thoughts.0));
        blocks::usage_within(input, output, Count(0), self.cached)
    }
}

/// What a tool answered. Both the calling message and the next one may hold it.
pub(super) struct ToolResult<'a> {
    pub call: &'a str,
    pub is_error: bool,
    text: &'a str,
    parts: Vec<&'a Part<'a>>,
}

impl Part<'_> {
    fn outcome(&self) -> Option<&Outcome<'_>> {
        self.function_response.get()?.response.get()
    }

    fn block(&self) -> Option<Block> {
        if let Some(call) = self.function_call.get() {
            return Some(call.block());
        }
        let media = self.inline_data.get().map(|media| Block::Media(media.mime_type.to_string()));
        let words = if self.thought.0 { blocks::thinking } else { blocks::text };
        media.or_else(|| words(&string(self.text)))
    }
}

impl Call<'_> {
    fn block(&self) -> Block {
        blocks::tool_call(&self.id, &self.name, self.args)
    }
}

impl Line<'_> {
    /// Its own turn's content.
    pub fn blocks(&self) -> Vec<Block> {
        let mut all = Vec::new();
        for thought in self.thoughts.list() {
            let text = format!("{}\n{}", &*thought.subject, &*string(thought.description));
            all.extend(blocks::thinking(text.trim()));
        }
        all.extend(blocks::text(&self.content.text));
        all.extend(self.content.list().filter_map(Part::block));
        all.extend(self.tool_calls.list().map(Call::block));
        if !self.rewind_to.is_empty() {
            all.push(Block::Text("The conversation was rewound.".into()));
        }
        all
    }

    pub fn results(&self) -> impl Iterator<Item = ToolResult<'_>> {
        let has_failed =
            |part: &Part| part.outcome().is_some_and(|outcome| outcome.error.is_some());
        let of_calls = self.tool_calls.list().map(move |call| ToolResult {
            call: &call.id,
            is_error: call.status.is("error") || call.result.list().any(has_failed),
            text: &call.result.text,
            parts: call.result.list().collect(),
        });
        of_calls.chain(self.content.list().filter_map(move |part| {
            let call = &part.function_response.get()?.id;
            Some(ToolResult { call, is_error: has_failed(part), text: "", parts: vec![part] })
        }))
    }
}

pub(super) fn content(record: &str, part: u32) -> Content {
    let list = || {
        let line: Line = serde_json::from_str(record).ok()?;
        line.change.0.as_deref().unwrap_or(&line).messages
    };
    let (message, turn) = nested::find(record, part, list);
    let message: Line = serde_json::from_str(message).unwrap_or_default();
    let Some(index) = turn.checked_sub(1) else {
        return Content { blocks: message.blocks(), model: message.model.owned() };
    };
    let Some(result) = message.results().nth(index as usize) else { return Content::default() };
    let mut parts = Vec::from_iter(blocks::text(result.text));
    for part in result.parts {
        parts.extend(match part.outcome() {
            Some(outcome) => blocks::text(&text_or_json(outcome.error.or(outcome.output))),
            None => part.block(),
        });
    }
    Content::of(blocks::tool_result_of(result.call, parts, result.is_error))
}
