//! Makes transcript text safe to show: whatever it holds, it stays text.

use std::borrow::Cow;

use super::mask;

/// Whether a terminal would act on `character` rather than show it.
pub fn is_active(character: char) -> bool {
    let reorders_text = matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    character.is_control() || reorders_text || matches!(character, '\u{2028}' | '\u{2029}')
}

/// Without controls, and always masked. It is for messages. An answer goes through its screen's
/// [`Mask`](mask::Mask), which `--no-mask` turns off.
pub fn sanitise(text: &str) -> Cow<'_, str> {
    match without_controls(text) {
        Cow::Borrowed(text) => mask::secrets(text),
        Cow::Owned(text) => mask::secrets(&text).into_owned().into(),
    }
}

/// Removes whole escape sequences and every other control but line feeds and tabs.
pub fn without_controls(text: &str) -> Cow<'_, str> {
    let is_kept = |character: char| matches!(character, '\n' | '\t') || !is_active(character);
    let is_plain = |byte| matches!(byte, b' '..=b'~' | b'\n' | b'\t');
    if all_bytes(text, is_plain) || text.chars().all(is_kept) {
        return text.into();
    }
    // Line by line, so that a sequence that never ends cannot swallow the rest.
    let lines = text
        .split('\n')
        .map(|line| anstream::adapter::strip_str(line).to_string().replace(|c| !is_kept(c), ""));
    lines.collect::<Vec<_>>().join("\n").into()
}

/// For a test that mostly passes: without an early exit, it is vectorised.
pub fn all_bytes(text: &str, test: impl Fn(u8) -> bool) -> bool {
    text.bytes().fold(true, |all, byte| all & test(byte))
}

/// As [`sanitise`], on one line.
pub fn one_line(text: &str) -> String {
    joined_words(&sanitise(text))
}

pub(super) fn joined_words(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Cuts `line` to `width` columns, with an ellipsis if anything is lost.
pub fn fit(line: &str, width: usize) -> Cow<'_, str> {
    console::truncate_str(line, width.max(1), "…")
}

/// As [`fit`], but it keeps the end.
pub fn fit_end(line: &str, width: usize) -> Cow<'_, str> {
    let mut used = 0;
    let mut widths = line.char_indices().rev().map(|(at, character)| {
        used += console::measure_text_width(character.encode_utf8(&mut [0; 4]));
        (at + character.len_utf8(), used)
    });
    match widths.find(|&(_, used)| used >= width) {
        Some((after, _)) if console::measure_text_width(line) > width => {
            format!("…{}", &line[after..]).into()
        }
        _ => line.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_keeps_its_end() {
        assert_eq!(
            [7, 6, 5, 4].map(|width| fit_end("/a/日本", width)),
            ["/a/日本", "…/日本", "…日本", "…本"]
        );
    }

    #[test]
    fn sequences_are_removed_whole() {
        assert_eq!(sanitise("a\x1b[2J\x1b[1;31mb\x1b]0;title\x07c"), "abc");
        assert_eq!(sanitise("a\x08\r\u{9b}b\u{202e}c\td"), "abc\td");
        assert_eq!(sanitise("a\x1b]0;never ends\n日本語"), "a\n日本語");
    }
}
