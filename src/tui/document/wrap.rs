//! Highlighting and wrapping a line of styled text.

use std::collections::VecDeque;

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use regex::Regex;
use textwrap::WordSeparator;
use textwrap::core::{Word, break_words};
use textwrap::wrap_algorithms::wrap_first_fit;

use crate::tui::theme;

/// Gives out a line's spans from its start, cut at any byte.
struct Cutter<'a> {
    rest: VecDeque<(&'a str, Style)>,
}

impl<'a> Cutter<'a> {
    fn new(line: &'a Line) -> Self {
        Self {
            rest: line.iter().map(|span| (&*span.content, line.style.patch(span.style))).collect(),
        }
    }

    fn take(&mut self, mut bytes: usize) -> Vec<Span<'static>> {
        let mut spans = Vec::new();
        while bytes > 0
            && let Some((text, style)) = self.rest.pop_front()
        {
            let (taken, left) = text.split_at(bytes.min(text.len()));
            spans.push(Span::styled(taken.to_owned(), style));
            bytes -= taken.len();
            if !left.is_empty() {
                self.rest.push_front((left, style));
            }
        }
        spans
    }
}

pub fn mark(line: Line<'static>, marks: Option<&Regex>) -> Line<'static> {
    let Some(marks) = marks else { return line };
    let (mut cutter, mut spans, mut done) = (Cutter::new(&line), Vec::new(), 0);
    for found in marks.find_iter(&line.to_string()) {
        spans.extend(cutter.take(found.start() - done));
        spans.extend(cutter.take(found.len()).into_iter().map(|span| span.style(theme::MATCH)));
        done = found.end();
    }
    spans.extend(cutter.take(usize::MAX));
    spans.into()
}

/// One or more lines of at most `width` columns. The later ones start below the first word, after any
/// list marker.
pub fn wrap(line: &Line, width: usize) -> Vec<Line<'static>> {
    let (text, mut cutter) = (line.to_string(), Cutter::new(line));
    if line.width() <= width {
        return vec![cutter.take(usize::MAX).into()];
    }
    let indent = hanging_indent(&text).min(width / 2);
    let words = break_words(WordSeparator::AsciiSpace.find_words(&text), (width - indent).max(2));
    let rows = wrap_first_fit(&words, &[width as f64, (width - indent) as f64]);
    let row = |(number, words): (usize, &[Word])| {
        let bytes = words.iter().map(|word| word.len() + word.whitespace.len()).sum();
        let margin = Span::raw(" ".repeat(if number == 0 { 0 } else { indent }));
        [margin].into_iter().chain(cutter.take(bytes)).collect()
    };
    rows.into_iter().enumerate().map(row).collect()
}

fn hanging_indent(text: &str) -> usize {
    let content = text.trim_start_matches(' ');
    let marker = content.split_once(' ').map(|(first, _)| first).filter(|first| {
        matches!(*first, "-" | "*" | ">")
            || first.strip_suffix('.').is_some_and(|number| number.parse::<u16>().is_ok())
    });
    text.len() - content.len() + marker.map_or(0, |marker| marker.len() + 1)
}
