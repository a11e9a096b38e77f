//! The line of a turn that shows why it is a hit.

use std::ops::Range;

use super::phrase::{FoldedText, Phrase};
use super::query::Query;

/// A long text is looked through in stretches of about this size, up to the first with a match.
const STRETCH_BYTES: usize = 4 << 10;

const ELLIPSIS: &str = "…";

/// A stretch of a turn's text, on one line.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Snippet {
    /// The text, with `…` at each end that was cut.
    pub text: String,
    /// The bytes of `text` that match the query, in order and apart.
    pub highlights: Vec<Range<usize>>,
}

impl Snippet {
    /// The whole text piece by piece, each with whether it is highlighted.
    pub fn pieces(&self) -> impl Iterator<Item = (&str, bool)> {
        let ends =
            self.highlights.iter().flat_map(|range| [(range.start, false), (range.end, true)]);
        let pieces = ends.chain([(self.text.len(), false)]).scan(0, |start, (end, is_match)| {
            Some((&self.text[std::mem::replace(start, end)..end], is_match))
        });
        pieces.filter(|(piece, _)| !piece.is_empty())
    }

    /// At most `width` characters of `shown`, which is `original` made fit to show.
    pub(super) fn of(shown: &str, original: &str, query: &Query, width: usize) -> Self {
        let matches = find(shown, query);
        let focus = match richest(&matches, width) {
            Some(start) => start,
            // The match is in text that was masked, so this shows where the two texts first differ.
            None if query.has_text() && shown != original => shown.floor_char_boundary(
                shown.bytes().zip(original.bytes()).take_while(|(one, other)| one == other).count(),
            ),
            None => 0,
        };
        let mut snippet = Self::default();
        snippet.fill(shown, lead_in(shown, focus, width / 4), &matches, width.max(2));
        snippet
    }

    fn fill(&mut self, text: &str, start: usize, matches: &[(Range<usize>, usize)], width: usize) {
        let is_cut = !text[..start].trim_end().is_empty();
        if is_cut {
            self.text.push_str(ELLIPSIS);
        }
        let mut room = width - usize::from(is_cut);
        let mut matches = matches.iter().map(|(range, _)| range).peekable();
        let text = text.trim_end();
        let mut follows_space = true;
        for (at, character) in text.get(start..).unwrap_or_default().char_indices() {
            let (at, is_space) = (start + at, character.is_whitespace());
            if std::mem::replace(&mut follows_space, is_space) && is_space {
                continue;
            }
            if room == 1 && at + character.len_utf8() < text.len() {
                return self.text.push_str(ELLIPSIS);
            }
            room -= 1;
            let from = self.text.len();
            self.text.push(if is_space { ' ' } else { character });
            while matches.next_if(|range| range.end <= at).is_some() {}
            if matches.peek().is_some_and(|range| range.start <= at) {
                let from =
                    self.highlights.pop_if(|last| last.end == from).map_or(from, |last| last.start);
                self.highlights.push(from..self.text.len());
            }
        }
    }
}

/// The matches in the first stretch that has any, in order, each with the number of its phrase.
fn find(text: &str, query: &Query) -> Vec<(Range<usize>, usize)> {
    if let Some(pattern) = &query.pattern {
        let mut matches = pattern.find_iter(text).map(|found| (found.range(), 0)).peekable();
        let end = matches.peek().map_or(0, |(first, _)| first.end + STRETCH_BYTES);
        return matches.take_while(|(range, _)| range.start < end).collect();
    }
    let files: Vec<_> = query.files().filter_map(Phrase::new).collect();
    let phrases = if query.wanted.is_empty() { &files } else { &query.wanted };
    // Folding is slow, so stretches that plainly hold a word of the query are tried first.
    let words: Vec<_> = phrases.iter().map(Phrase::longest_piece).collect();
    let is_likely = |stretch: &Range<usize>| {
        let lowered = text[stretch.clone()].to_ascii_lowercase();
        words.iter().any(|word| lowered.contains(word))
    };
    let Some(longest) = phrases.iter().map(|phrase| phrase.folded.len()).max() else {
        return Vec::new();
    };
    let stretches = || stretches(text, 256 + 4 * longest);
    for Range { start, end } in stretches().filter(is_likely).chain(stretches()) {
        let folded = FoldedText::new(&text[start..end]);
        let mut matches = Vec::new();
        for (number, phrase) in phrases.iter().enumerate() {
            for range in folded.find(phrase) {
                matches.push((start + range.start..start + range.end, number));
            }
        }
        if !matches.is_empty() {
            matches.sort_by_key(|(range, _)| range.start);
            return matches;
        }
    }
    Vec::new()
}

/// Cuts at white space. Stretches overlap, so that a phrase which crosses a cut is whole in one.
fn stretches(text: &str, overlap: usize) -> impl Iterator<Item = Range<usize>> {
    let cut = move |from: usize| {
        let rest = text.as_bytes().get(from..).unwrap_or_default();
        rest.iter().position(u8::is_ascii_whitespace).map_or(text.len(), |at| from + at)
    };
    let starts = std::iter::successors(Some(0), move |start| Some(cut(start + STRETCH_BYTES)));
    starts
        .take_while(|&start| start < text.len())
        .map(move |start| start..cut(cut(start + STRETCH_BYTES) + overlap))
}

/// The start of the first match that has the most different phrases close after it.
fn richest(matches: &[(Range<usize>, usize)], width: usize) -> Option<usize> {
    let variety = |first: usize| {
        let end = matches[first].0.start.saturating_add(width / 4 * 3);
        let near = matches[first..].iter().take_while(|(range, _)| range.end <= end).take(64);
        near.fold(0_u64, |phrases, (_, number)| phrases | 1 << (number % 64)).count_ones()
    };
    (0..matches.len()).rev().max_by_key(|&first| variety(first)).map(|first| matches[first].0.start)
}

/// A place up to `chars` before `focus`, at the start of a word if there is one.
fn lead_in(text: &str, focus: usize, chars: usize) -> usize {
    let Some((earliest, _)) = text[..focus].char_indices().rev().nth(chars) else { return 0 };
    text[earliest..focus].find(char::is_whitespace).map_or(earliest, |at| earliest + at)
}
