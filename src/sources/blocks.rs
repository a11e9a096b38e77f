//! Blocks, and the token counts of responses, from the fields that most formats have.

use super::json::{Count, Raw};
use crate::model::{Block, CallId, Usage};

pub(super) fn text(text: &str) -> Option<Block> {
    (!text.is_empty()).then(|| Block::Text(text.into()))
}

pub(super) fn thinking(text: &str) -> Option<Block> {
    (!text.is_empty()).then(|| Block::Thinking(text.into()))
}

pub(super) fn tool_call(id: &str, name: &str, input: Raw) -> Block {
    let input = input.map_or("{}", |input| input.get()).into();
    Block::ToolCall { id: CallId::new(id).ok(), name: name.into(), input }
}

pub(super) fn tool_result(call: &str, text: impl Into<String>, is_error: bool) -> Block {
    Block::ToolResult { call: CallId::new(call).ok(), text: text.into(), is_error }
}

/// A result that holds the texts among `parts`, and then the other parts.
pub(super) fn tool_result_of(call: &str, parts: Vec<Block>, is_error: bool) -> Vec<Block> {
    let (texts, others): (Vec<_>, Vec<_>) =
        parts.into_iter().partition(|part| matches!(part, Block::Text(_)));
    let text = texts.iter().map(Block::text).collect::<Vec<_>>().join("\n");
    std::iter::once(tool_result(call, text, is_error)).chain(others).collect()
}

/// Counts that do not overlap.
pub(super) fn usage(input: Count, output: Count, written: Count, read: Count) -> Usage {
    Usage {
        input_tokens: input.0,
        output_tokens: output.0,
        cache_write_tokens: written.0,
        cache_read_tokens: read.0,
        cache_write_1h_tokens: 0,
    }
}

/// Counts whose input includes what was written to the cache and read from it.
pub(super) fn usage_within(input: Count, output: Count, written: Count, read: Count) -> Usage {
    usage(Count(input.0.saturating_sub(written.0.saturating_add(read.0))), output, written, read)
}
