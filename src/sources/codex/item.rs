//! A response item's content, and who is speaking in it.

use std::borrow::Cow;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::line::{Line, Part, Payload};
use crate::model::{Block, CallId};
use crate::sources::blocks;
use crate::sources::json::{Count, Object, Parts, Raw, parse, string, text_or_json};

/// Openings of texts that Codex puts into a user's message.
const INJECTED: &[&str] = &[
    "# AGENTS.md instructions",
    "</image>",
    "<environment_context>",
    "<goal_context>",
    "<hook_prompt",
    "<image",
    "<recommended_plugins>",
    "<skill>",
    "<subagent_notification>",
    "<turn_aborted>",
    "<user_action>",
    "<user_instructions>",
    "<user_shell_command>",
];

/// Openings of the results of calls that failed. Codex records no flag for that.
const FAILURES: &[&str] = &[
    "Script failed",
    "apply_patch verification failed",
    "exec_command failed",
    "failed to parse function arguments",
    "unsupported call",
    "write_stdin failed",
];

/// How the lines above a command's output give its exit code.
const EXIT_CODES: [&str; 2] = ["Process exited with code ", "Exit code: "];

/// An older result, which is JSON inside a string.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Wrapped<'a> {
    output: Raw<'a>,
    metadata: Object<Metadata>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    exit_code: Count,
}

pub(super) fn blocks(line: &Line) -> Vec<Block> {
    let item = &line.payload;
    match &*item.kind {
        _ if !line.kind.is("response_item") => {
            blocks::text(&string(item.message)).into_iter().collect()
        }
        "reasoning" => {
            thoughts(item).filter_map(|part| blocks::thinking(&string(part.text))).collect()
        }
        kind if kind.ends_with("_call") => vec![call(item)],
        kind if kind.ends_with("_output") => {
            let (parts, is_error) = result(item);
            blocks::tool_result_of(&item.call_id, parts, is_error)
        }
        _ => of_parts(&item.content),
    }
}

/// The parts of a reasoning item that are not encrypted.
pub(super) fn thoughts<'a>(item: &'a Payload) -> impl Iterator<Item = &'a Part<'a>> {
    item.summary.list().chain(item.content.list())
}

fn of_parts(parts: &Parts<Part>) -> Vec<Block> {
    let listed = parts.list().filter_map(|part| match &*part.kind {
        "input_image" => {
            let data = part.image_url.strip_prefix("data:").and_then(|url| url.split_once(';'));
            Some(Block::Media(data.map_or("image", |(media_type, _)| media_type).into()))
        }
        _ if part.text.is_some() => blocks::text(&string(part.text)),
        kind => Some(Block::Media(kind.into())),
    });
    blocks::text(&parts.text).into_iter().chain(listed).collect()
}

fn call(item: &Payload) -> Block {
    let arguments = text_or_json(item.arguments);
    let is_json =
        arguments.starts_with('{') && serde_json::from_str::<IgnoredAny>(&arguments).is_ok();
    let input = match item.arguments {
        Some(_) if is_json => arguments.into(),
        Some(free_form) => format!(r#"{{"input":{free_form}}}"#),
        None => "{}".into(),
    };
    let name = item.name.get().unwrap_or(item.kind.trim_end_matches("_call"));
    Block::ToolCall { id: CallId::new(&*item.call_id).ok(), name: name.into(), input }
}

/// What a tool answered, and whether it failed.
pub(super) fn result(item: &Payload) -> (Vec<Block>, bool) {
    if item.output.is_some_and(|output| output.get().starts_with('[')) {
        let parts = of_parts(&parse(item.output));
        let is_error = parts.first().is_some_and(|first| is_failure(first.text()));
        return (parts, is_error);
    }
    let text = text_or_json(item.output);
    if text.starts_with(r#"{"output":"#)
        && let Ok(Wrapped { output, metadata: Object(Some(metadata)) }) =
            serde_json::from_str(&text)
    {
        return (vec![Block::Text(text_or_json(output).into())], metadata.exit_code.0 != 0);
    }
    let is_error = is_failure(&text);
    (vec![Block::Text(text.into())], is_error)
}

fn is_failure(text: &str) -> bool {
    let status = text.split_once("\nOutput:").map_or("", |(status, _)| status);
    let mut codes = status
        .lines()
        .filter_map(|line| EXIT_CODES.iter().find_map(|label| line.strip_prefix(label)));
    codes.any(|code| code != "0") || FAILURES.iter().any(|opening| text.starts_with(opening))
}

pub(super) fn texts<'a>(message: &'a Payload) -> impl Iterator<Item = Cow<'a, str>> {
    let listed = message.content.list().map(|part| string(part.text).0);
    message.content.text.get().map(Cow::Borrowed).into_iter().chain(listed)
}

/// What a person asked, without what an editor put before it. `None` if all of `text` was injected.
pub(super) fn prompt(text: &str) -> Option<&str> {
    let text = text.trim_start();
    let is_injected = text.is_empty() || INJECTED.iter().any(|opening| text.starts_with(opening));
    let request = text.split_once("## My request for Codex:").map(|(_, request)| request);
    (!is_injected).then_some(request.unwrap_or(text))
}
