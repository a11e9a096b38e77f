//! Cuts text into tokens: the parts of words, and each other character on its own.
//!
//! Nothing but letter case, accents and the amount of white space is lost, so the index can find
//! `C++`, `--force` or a sentence of Chinese exactly, without reading the text again.

use std::ops::Range;

use unicode_normalization::char::{decompose_compatible, is_combining_mark};

/// A longer part, such as a stretch of hex, is cut into several.
const MAX_PART_CHARS: usize = 64;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Shape {
    /// Punctuation, or a character of a script that is written without spaces.
    Single,
    /// A word, or the last part of one.
    Word,
    /// A part that more of its word follows, as `use` and `Local` in `useLocalSearch`.
    Joined,
}

pub(super) struct Token<'a> {
    /// Without case or accents.
    pub folded: &'a str,
    pub shape: Shape,
    /// Whether white space comes before it.
    pub is_spaced: bool,
    pub source: Range<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    Space,
    Single,
    Upper,
    Lower,
    /// A digit, or a letter without case.
    Plain,
    /// It belongs to the character before it.
    Mark,
}

impl Class {
    fn of(character: char) -> Self {
        match character {
            'a'..='z' => Self::Lower,
            'A'..='Z' => Self::Upper,
            '0'..='9' => Self::Plain,
            '\0'..=' ' | '\x7f' => Self::Space,
            '!'..='~' => Self::Single,
            _ if is_drawing(character) => Self::Single,
            // Hangul's vowels and finals, and the voicing marks of half-width kana.
            '\u{1160}'..='\u{11ff}' | '\u{ff9e}'..='\u{ff9f}' => Self::Mark,
            _ if is_combining_mark(character) => Self::Mark,
            _ if character.is_whitespace() || character.is_control() => Self::Space,
            _ if is_unspaced_script(character) || !character.is_alphanumeric() => Self::Single,
            _ if character.is_uppercase() => Self::Upper,
            _ if character.is_lowercase() => Self::Lower,
            _ => Self::Plain,
        }
    }
}

/// Arrows and the lines of boxes, of which tool output is full. They need no look-up in any table.
fn is_drawing(character: char) -> bool {
    matches!(character, '←'..='↙' | '─'..='◿')
}

/// Thai to Myanmar, Khmer, and the Chinese, Japanese and Korean blocks.
fn is_unspaced_script(character: char) -> bool {
    matches!(
        u32::from(character),
        0xE00..=0x109F
            | 0x1100..=0x115F
            | 0x1780..=0x17FF
            | 0x2E80..=0xA4CF
            | 0xAC00..=0xD7FF
            | 0xF900..=0xFAFF
            | 0xFF66..=0xFFDC
            | 0x20000..=0x3FFFF
    )
}

/// Gives `each` the tokens of `text`, in order.
pub(super) fn tokenize(text: &str, mut each: impl FnMut(Token)) {
    let bytes = text.as_bytes();
    let (mut lowered, mut buffer) = (Lowered { text, ..Lowered::default() }, String::new());
    let (mut start, mut is_spaced) = (0, false);
    while let Some(&first) = bytes.get(start) {
        if first <= b' ' {
            (start, is_spaced) = (start + 1, true);
            continue;
        }
        let (end, shape, folded) = match plain_token(bytes, start) {
            Some((end, shape)) => (end, shape, lowered.get(start..end)),
            None => match any_token(text, start) {
                (end, Some(shape)) => (end, shape, fold(lowered.get(start..end), &mut buffer)),
                (end, None) => {
                    (start, is_spaced) = (end, true);
                    continue;
                }
            },
        };
        if !folded.is_empty() {
            each(Token { folded, shape, is_spaced, source: start..end });
            is_spaced = false;
        }
        start = end;
    }
}

/// A text in ASCII lower case, a window at a time: quicker than by token, and smaller than all at once.
#[derive(Default)]
struct Lowered<'a> {
    text: &'a str,
    window: String,
    start: usize,
}

impl Lowered<'_> {
    const WINDOW_BYTES: usize = 16 << 10;

    /// Each range has to start after the one before.
    #[inline]
    fn get(&mut self, range: Range<usize>) -> &str {
        if range.end > self.start + self.window.len() {
            let end = self.text.floor_char_boundary(range.end + Self::WINDOW_BYTES);
            (self.window, self.start) =
                (self.text[range.start..end].to_ascii_lowercase(), range.start);
        }
        &self.window[range.start - self.start..range.end - self.start]
    }
}

/// The quick way to what nearly every token is: ASCII punctuation, or a short ASCII word of one part.
#[inline]
fn plain_token(bytes: &[u8], start: usize) -> Option<(usize, Shape)> {
    if !bytes[start].is_ascii_alphanumeric() {
        return (bytes[start] < 0x7f).then_some((start + 1, Shape::Single));
    }
    // Testing a whole window at once spares a mispredicted branch at the end of each word.
    let window: &[u8; 16] = bytes[start + 1..].first_chunk()?;
    let stops = window.map(|byte| u8::from(!(byte.is_ascii_lowercase() | byte.is_ascii_digit())));
    let more = u128::from_le_bytes(stops).trailing_zeros() as usize / 8;
    let next = window.get(more)?;
    let goes_on = next.is_ascii_uppercase() || !next.is_ascii();
    (!goes_on && !is_escape(bytes, start)).then_some((start + 1 + more, Shape::Word))
}

/// In `"one\ntwo"`, as source code has it, `two` is a word.
fn is_escape(bytes: &[u8], at: usize) -> bool {
    matches!(bytes[..=at], [.., b'\\', b'n' | b't'])
}

/// Where the token at `start` ends, and its shape unless it is white space.
fn any_token(text: &str, start: usize) -> (usize, Option<Shape>) {
    let mut classes =
        text[start..].char_indices().map(|(at, c)| (start + at, Class::of(c))).peekable();
    let mut previous = classes.next().map_or(Class::Space, |(_, class)| class);
    if matches!(previous, Class::Space | Class::Single | Class::Mark) {
        let end = classes.find(|&(_, class)| class != Class::Mark).map_or(text.len(), |(at, _)| at);
        return (end, (previous != Class::Space).then_some(Shape::Single));
    }
    let mut room = if is_escape(text.as_bytes(), start) { 0 } else { MAX_PART_CHARS - 1 };
    while let Some((at, class)) = classes.next() {
        let starts_part = match class {
            Class::Space | Class::Single => return (at, Some(Shape::Word)),
            Class::Mark => continue,
            Class::Upper => {
                previous == Class::Lower || matches!(classes.peek(), Some((_, Class::Lower)))
            }
            Class::Lower | Class::Plain => false,
        };
        if starts_part || room == 0 {
            return (at, Some(Shape::Joined));
        }
        (previous, room) = (class, room - 1);
    }
    (text.len(), Some(Shape::Word))
}

/// Folds each character apart from its neighbours, so that a word folds as its parts do.
fn fold<'a>(lowered: &'a str, buffer: &'a mut String) -> &'a str {
    if lowered.is_ascii() || lowered.chars().all(is_drawing) {
        return lowered;
    }
    buffer.clear();
    for character in lowered.chars() {
        decompose_compatible(character, |plain| match plain {
            '\u{300}'..='\u{36f}' | '\u{fe00}'..='\u{fe0f}' => {}
            // By way of upper case, ß meets ss and ς meets σ.
            _ => buffer.extend(
                plain.to_lowercase().flat_map(char::to_uppercase).flat_map(char::to_lowercase),
            ),
        });
    }
    buffer
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Tokens as `|` parts them, with `+` after a joined one.
    fn cut(text: &str) -> String {
        let mut tokens = Vec::new();
        tokenize(text, |token| {
            let space = if token.is_spaced { " " } else { "" };
            let joint = if token.shape == Shape::Joined { "+" } else { "" };
            tokens.push(format!("{space}{}{joint}", token.folded));
        });
        tokens.join("|")
    }

    #[test]
    fn identifiers_are_cut_into_their_parts() {
        assert_eq!(cut("useLocalSearch HTTPServer"), "use+|local+|search| http+|server");
        assert_eq!(cut("max_len sha256Sum 3F2A"), "max|_|len| sha256+|sum| 3f2a");
        assert_eq!(cut(r"one\ntwo"), r"one|\|n+|two");
    }

    #[test]
    fn punctuation_and_unspaced_scripts_go_character_by_character() {
        assert_eq!(cut("std::io\n\t C++"), "std|:|:|io| c|.|.".replace('.', "+"));
        assert_eq!(cut("用Rust写。"), "用|rust|写|。");
    }

    #[test]
    fn spellings_of_one_text_fold_alike() {
        for (one, other) in [
            ("Café", "CAFE\u{301}"),
            ("Straße", "STRASSE"),
            ("ΟΔΟΣ", "οδος"),
            ("Ｒｕｓｔ", "rust"),
            ("한", "\u{1112}\u{1161}\u{11ab}"),
            ("ガ", "ｶﾞ"),
            ("a\u{a0}b", "a b"),
        ] {
            assert_eq!(cut(one), cut(other));
        }
    }

    #[test]
    fn no_part_of_a_long_word_is_dropped() {
        assert_eq!(cut(&"a".repeat(130)), format!("{0}+|{0}+|aa", "a".repeat(64)));
    }
}
