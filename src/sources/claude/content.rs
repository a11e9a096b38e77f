//! A line's content, as blocks.

use std::borrow::Cow;

use super::line::{Line, Part};
use super::long::{abridged, unescaped};
use super::prompt::readable;
use crate::model::{Block, CallId};
use crate::sources::Content;
use crate::sources::json::{Parts, Raw, parse};

pub(super) fn of(record: &str) -> Content {
    let (record, long_text) = abridged(record);
    let line: Line = serde_json::from_str(&record).unwrap_or_default();
    let mut blocks = Vec::new();
    match &line.message.0 {
        Some(_) if long_text.is_some() => blocks.push(Block::Text(text_of(long_text))),
        Some(message) => push_blocks(&message.content, &mut blocks),
        None => push_blocks(&parse(line.aside()), &mut blocks),
    }
    Content { blocks, model: line.message.0.and_then(|message| message.model.owned()) }
}

fn push_blocks(parts: &Parts<Part>, blocks: &mut Vec<Block>) {
    blocks.extend(parts.text.get().map(|text| Block::Text(readable(text).into())));
    for part in parts.list() {
        match &*part.kind {
            "text" => blocks.push(Block::Text(text_of(part.text))),
            "thinking" | "redacted_thinking" => {
                blocks.push(Block::Thinking(text_of(part.thinking)))
            }
            "image" | "document" => {
                let media_type =
                    part.source.0.as_ref().and_then(|source| source.media_type.owned());
                blocks.push(Block::Media(media_type.unwrap_or_else(|| part.kind.to_string())));
            }
            "tool_reference" => blocks.push(Block::Text(part.tool_name.to_string())),
            kind if kind.ends_with("tool_use") => blocks.push(Block::ToolCall {
                id: CallId::new(&*part.id).ok(),
                name: part.name.to_string(),
                input: part.input.map_or("{}", |input| input.get()).into(),
            }),
            kind if kind.ends_with("tool_result") => push_result(part, blocks),
            kind => blocks.push(Block::Media(kind.into())),
        }
    }
}

fn push_result(part: &Part, blocks: &mut Vec<Block>) {
    let mut inner = Vec::new();
    if &*part.kind == "tool_result" {
        match part.content {
            Some(text) if text.get().starts_with('"') => {
                inner.push(Block::Text(text_of(Some(text))))
            }
            parts => push_inner(&parse(parts), &mut inner),
        }
    } else {
        // The provider's own tools answer in shapes of their own.
        inner.extend(part.content.map(|content| Block::Text(content.get().into())));
    }
    let mut text = String::new();
    let mut media = Vec::new();
    for block in inner {
        match block {
            Block::Text(first) if text.is_empty() => text = first,
            Block::Text(more) => text.extend(["\n", &more]),
            other => media.push(other),
        }
    }
    let call = CallId::new(&*part.tool_use_id).ok();
    blocks.push(Block::ToolResult { call, text, is_error: part.is_error.0 });
    blocks.append(&mut media);
}

/// Results do not nest, and following ones that did would let a file choose the depth of the stack.
fn push_inner(parts: &Parts<Part>, blocks: &mut Vec<Block>) {
    if !parts.list().any(|part| &*part.kind == "tool_result") {
        push_blocks(parts, blocks);
    }
}

fn text_of(raw: Raw) -> String {
    let text = unescaped(raw).unwrap_or_default();
    match readable(&text) {
        Cow::Borrowed(_) => text,
        Cow::Owned(changed) => changed,
    }
}
