//! The fields of Copilot's events, and an event's content.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::usage::{Counts, Metrics};
use crate::sources::json::{Count, Object, Parts, Raw, Text, parse, string, text_or_json};
use crate::sources::{Content, blocks};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"), expecting = "an object")]
pub(super) struct Event<'a> {
    #[serde(rename = "type")]
    pub kind: Text<'a>,
    pub id: Text<'a>,
    pub timestamp: Text<'a>,
    pub agent_id: Text<'a>,
    pub data: Object<Data<'a>>,
}

/// The data of any event, or a tool's request, arguments or result in it.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(super) struct Data<'a> {
    pub session_id: Text<'a>,
    pub context: Object<Context<'a>>,
    pub title: Text<'a>,
    pub content: Raw<'a>,
    transformed_content: Raw<'a>,
    summary_content: Raw<'a>,
    message: Raw<'a>,
    reasoning_text: Raw<'a>,
    pub model: Text<'a>,
    pub output_tokens: Count,
    pub model_metrics: Object<BTreeMap<String, Object<Metrics>>>,
    pub compaction_tokens_used: Object<Counts>,

    pub tool_requests: Parts<'a, Data<'a>>,
    pub tool_call_id: Text<'a>,
    #[serde(alias = "toolName", alias = "agentName")]
    pub name: Text<'a>,
    pub arguments: Raw<'a>,
    pub description: Text<'a>,
    success: Raw<'a>,
    result: Raw<'a>,
    error: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Context<'a> {
    pub cwd: Text<'a>,
    pub branch: Text<'a>,
}

impl Data<'_> {
    fn text(&self) -> String {
        let fields = [
            self.content,
            self.transformed_content,
            self.summary_content,
            self.message,
            self.error,
        ];
        let mut texts = fields.into_iter().map(text_or_json);
        texts.find(|text| !text.is_empty()).unwrap_or_default().into()
    }

    pub fn has_failed(&self) -> bool {
        text_or_json(self.success) == "false"
    }
}

pub(super) fn content(record: &str) -> Content {
    let Event { kind, data, .. } = serde_json::from_str(record).unwrap_or_default();
    let data = data.0.unwrap_or_default();
    let call = |call: &Data| blocks::tool_call(&call.tool_call_id, &call.name, call.arguments);
    let mut all = Vec::new();
    match &*kind {
        "tool.user_requested" => all.push(call(&data)),
        "tool.execution_complete" => {
            let outcome: Data = parse(data.error.or(data.result));
            all.push(blocks::tool_result(&data.tool_call_id, outcome.text(), data.has_failed()));
        }
        _ => {
            all.extend(blocks::thinking(&string(data.reasoning_text)));
            all.extend(blocks::text(&data.text()));
            all.extend(data.tool_requests.list().map(call));
        }
    }
    Content { blocks: all, model: data.model.owned().filter(|_| kind.is("assistant.message")) }
}
