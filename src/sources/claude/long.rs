//! Very long strings. serde_json holds one twice to unescape it, so it is given a piece at a time.

use std::borrow::Cow;

use serde::Deserialize;

use crate::sources::json::{Object, Raw};

const PIECE_BYTES: usize = 1 << 20;

/// The length of `\uXXXX`.
const LONGEST_ESCAPE: usize = 6;

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Outline<'a> {
    message: Object<Message<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Message<'a> {
    content: Raw<'a>,
}

/// If a record's message is one long string: the record with only its start, and the whole string.
pub(super) fn truncated(record: &str) -> (Cow<'_, str>, Raw<'_>) {
    if record.len() > 4 * PIECE_BYTES
        && let Ok(Outline { message: Object(Some(message)) }) = serde_json::from_str(record)
        && let Some(text) = message.content.and_then(|whole| between_quotes(whole.get()))
    {
        let start = text.as_ptr().addr() - record.as_ptr().addr();
        let kept = &record[..start + first_piece(text)];
        return ([kept, &record[start + text.len()..]].concat().into(), message.content);
    }
    (record.into(), None)
}

/// The text of a string, or `None` for any other value.
pub(super) fn unescaped(raw: Raw) -> Option<String> {
    let literal = raw?.get();
    let mut rest = between_quotes(literal)?;
    if rest.len() <= PIECE_BYTES {
        return serde_json::from_str(literal).ok();
    }
    let mut text = String::with_capacity(rest.len());
    while !rest.is_empty() {
        let piece;
        (piece, rest) = rest.split_at(first_piece(rest));
        text += &serde_json::from_str::<String>(&format!("\"{piece}\"")).ok()?;
    }
    Some(text)
}

fn between_quotes(literal: &str) -> Option<&str> {
    literal.strip_prefix('"')?.strip_suffix('"')
}

/// Where `escaped` can be cut without splitting a character, an escape or a surrogate pair.
fn first_piece(escaped: &str) -> usize {
    let bytes = escaped.as_bytes();
    let is_edge = |&at: &usize| match bytes[at..] {
        [b'\\', b'u', b'd' | b'D', b'c'..=b'f' | b'C'..=b'F', ..] => false,
        [b'\\', ..] => bytes[at - 1] != b'\\',
        _ => escaped.is_char_boundary(at) && !bytes[at - LONGEST_ESCAPE..at].contains(&b'\\'),
    };
    (PIECE_BYTES..bytes.len()).find(is_edge).unwrap_or(bytes.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_give_the_same_text_wherever_they_end() {
        let tail = r#"é\\\n\ud83d\ude00\u00e9\\u00e9 plain words\""#;
        for lead in PIECE_BYTES - tail.len()..=PIECE_BYTES {
            let literal = format!("\"{}{tail}\"", "a".repeat(lead));
            let raw = serde_json::from_str(&literal).unwrap();
            assert!(unescaped(raw) == serde_json::from_str(&literal).unwrap(), "{lead}");
        }
    }
}
