//! A word or phrase of a query, and where it stands in a text.
//!
//! It matches text that folds to the same characters, and that starts and ends where tokens do. How
//! the query's own letters are cased plays no part.

use std::ops::Range;

use memchr::memmem;

use super::tokens::{Shape, tokenize};

/// A shorter start of a word would match too much to be of use.
pub(super) const MIN_PREFIX_BYTES: usize = 3;

/// As git abbreviates a hash.
const MIN_HASH_DIGITS: usize = 7;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Phrase {
    /// Its folded tokens, with one space for any white space.
    pub folded: String,
    /// Its whole words and single characters, as ranges of `folded`.
    pub pieces: Vec<Range<usize>>,
    /// Whether its last word may be only the start of one.
    pub is_open: bool,
}

impl Phrase {
    /// `None` if `text` is blank.
    pub fn new(text: &str) -> Option<Self> {
        let (mut folded, mut pieces) = (String::new(), Vec::new());
        let mut start = None;
        tokenize(text, |token| {
            if token.is_spaced && !folded.is_empty() {
                folded.push(' ');
            }
            let piece_start = *start.get_or_insert(folded.len());
            folded.push_str(token.folded);
            if token.shape != Shape::Joined {
                pieces.push(piece_start..folded.len());
                start = None;
            }
        });
        let last = &folded[pieces.last()?.clone()];
        let is_hash =
            last.len() >= MIN_HASH_DIGITS && last.bytes().all(|byte| byte.is_ascii_hexdigit());
        let is_open = is_hash && last.contains(char::is_alphabetic);
        Some(Self { folded, pieces, is_open })
    }

    pub fn longest_piece(&self) -> &str {
        self.pieces
            .iter()
            .max_by_key(|piece| piece.len())
            .map_or("", |piece| &self.folded[piece.clone()])
    }
}

/// A text, folded as a phrase is.
pub(super) struct FoldedText {
    folded: String,
    /// Each token's range in `folded`, and in the text.
    tokens: Vec<(Range<usize>, Range<usize>)>,
}

impl FoldedText {
    pub fn new(text: &str) -> Self {
        let (mut folded, mut tokens) = (String::with_capacity(text.len()), Vec::new());
        tokenize(text, |token| {
            if token.is_spaced {
                folded.push(' ');
            }
            tokens.push((folded.len()..folded.len() + token.folded.len(), token.source));
            folded.push_str(token.folded);
        });
        Self { folded, tokens }
    }

    /// The ranges of the text that `phrase` matches.
    pub fn find(&self, phrase: &Phrase) -> Vec<Range<usize>> {
        let finder = memmem::Finder::new(&phrase.folded);
        let (mut found, mut from) = (Vec::new(), 0);
        while let Some(start) = finder.find(&self.folded.as_bytes()[from..]).map(|at| from + at) {
            let end = start + phrase.folded.len();
            let source = self.source(start..end, phrase.is_open);
            from = if source.is_some() { end } else { start + 1 };
            found.extend(source);
        }
        found
    }

    fn source(&self, folded: Range<usize>, is_open: bool) -> Option<Range<usize>> {
        let first =
            self.tokens.binary_search_by_key(&folded.start, |(token, _)| token.start).ok()?;
        let (last, source) =
            self.tokens.get(self.tokens.partition_point(|(token, _)| token.end < folded.end))?;
        let ends_well =
            last.end == folded.end || (is_open && folded.end >= last.start + MIN_PREFIX_BYTES);
        ends_well.then(|| self.tokens[first].1.start..source.end)
    }
}
