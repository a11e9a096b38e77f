//! What a model wrote, as styled lines.

use pulldown_cmark::{Event, Options, Parser};
use ratatui::text::{Line, Span, Text};
use regex::Regex;

use super::wrap::{mark, wrap};
use crate::render::Mask;
use crate::tui::theme;

/// A text that is longer, or nested deeper, is shown as it was written.
const MAX_BYTES: usize = 200_000;
const MAX_DEPTH: usize = 24;

/// Renders `text`, which is already sanitised, and highlights `marks` in it.
pub fn markdown(mask: Mask, text: &str, width: usize, marks: Option<&Regex>) -> Vec<Line<'static>> {
    let source = with_hard_breaks(text);
    let options = tui_markdown::Options::new(theme::Markdown).table_width(width as u16);
    let rendered = match &source {
        Some(source) => tui_markdown::from_str_with_options(source, &options),
        None => Text::raw(text),
    };
    // Markdown's escapes and entities can spell what the source did not.
    let clean =
        |span: &Span| Span::styled(mask.sanitise(&span.content).replace('\t', "    "), span.style);
    let lines =
        rendered.iter().map(|line| Line::from_iter(line.iter().map(clean)).style(line.style));
    lines.flat_map(|line| wrap(&mark(line, marks), width)).collect()
}

/// Agents end a line where they mean it to end, but Markdown would join it to the next. `None` if the
/// text is past a limit.
fn with_hard_breaks(text: &str) -> Option<String> {
    if text.len() > MAX_BYTES {
        return None;
    }
    let (mut source, mut done, mut depth) = (String::new(), 0, 0);
    for (event, at) in Parser::new_ext(text, Options::ENABLE_TABLES).into_offset_iter() {
        match event {
            Event::Start(_) if depth == MAX_DEPTH => return None,
            Event::Start(_) => depth += 1,
            Event::End(_) => depth -= 1,
            Event::SoftBreak => {
                source.extend([&text[done..at.start], "  "]);
                done = at.start;
            }
            _ => {}
        }
    }
    Some(source + &text[done..])
}
