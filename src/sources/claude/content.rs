//! A line's content, as blocks.

use std::borrow::Cow;

use super::line::{Line, Part};
use super::long::{truncated, unescaped};
use super::prompt::readable;
use crate::model::Block;
use crate::sources::json::{Parts, Raw, parse};
use crate::sources::{Content, blocks};

pub(super) fn of(record: &str) -> Content {
    let (record, long_text) = truncated(record);
    let line: Line = serde_json::from_str(&record).unwrap_or_default();
    let mut all = Vec::new();
    match &line.message.0 {
        Some(_) if long_text.is_some() => all.push(Block::Text(text_of(long_text))),
        Some(message) => push_blocks(&message.content, &mut all),
        None => push_blocks(&parse(line.text_outside_message()), &mut all),
    }
    Content { blocks: all, model: line.message.0.and_then(|message| message.model.owned()) }
}

fn push_blocks(parts: &Parts<Part>, all: &mut Vec<Block>) {
    if let Some(text) = parts.text.get() {
        all.push(Block::Text(readable(text).into()));
    }
    for part in parts.list() {
        match &*part.kind {
            "text" => all.push(Block::Text(text_of(part.text))),
            "thinking" | "redacted_thinking" => all.push(Block::Thinking(text_of(part.thinking))),
            "image" | "document" => {
                let media_type = part.source.get().and_then(|source| source.media_type.owned());
                all.push(Block::Media(media_type.unwrap_or_else(|| part.kind.to_string())));
            }
            "tool_reference" => all.push(Block::Text(part.tool_name.to_string())),
            kind if kind.ends_with("tool_use") => {
                all.push(blocks::tool_call(&part.id, &part.name, part.input))
            }
            kind if kind.ends_with("tool_result") => push_result(part, all),
            kind => all.push(Block::Media(kind.into())),
        }
    }
}

fn push_result(part: &Part, all: &mut Vec<Block>) {
    let mut inner = Vec::new();
    if &*part.kind == "tool_result" {
        match part.content {
            Some(text) if text.get().starts_with('"') => {
                inner.push(Block::Text(text_of(Some(text))))
            }
            parts => push_inner(&parse(parts), &mut inner),
        }
    } else if let Some(content) = part.content {
        // The provider's own tools answer in shapes of their own.
        inner.push(Block::Text(content.get().into()));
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
    all.push(blocks::tool_result(&part.tool_use_id, text, part.is_error.0));
    all.append(&mut media);
}

/// Results do not nest, and following ones that did would let a file choose the depth of the stack.
fn push_inner(parts: &Parts<Part>, all: &mut Vec<Block>) {
    if !parts.list().any(|part| &*part.kind == "tool_result") {
        push_blocks(parts, all);
    }
}

fn text_of(raw: Raw) -> String {
    let text = unescaped(raw).unwrap_or_default();
    match readable(&text) {
        Cow::Borrowed(_) => text,
        Cow::Owned(changed) => changed,
    }
}
