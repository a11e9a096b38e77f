//! The search box and its hits.

use kinlog::search::Hit;
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span, Text};
use ratatui::widgets::Paragraph;

use super::{Chrome, inset, padded, place, split_top};
use crate::render::text::fit;
use crate::render::{Screen, listing, search};
use crate::tui::document::fields;
use crate::tui::theme;
use crate::tui::views::{Search, State};

const SYNTAX: [(&str, &str); 8] = [
    ("word \"a phrase\"", "a turn has to hold them all; -word leaves turns out"),
    ("project: model:", "a part of its name"),
    ("source: machine:", "its whole name"),
    ("role:", "user, assistant, tool or system"),
    ("tool:", "calls of that tool, and their results"),
    ("file:", "calls that name that file"),
    ("after: before:", "2026-01-15, today, yesterday or 7d"),
    ("has:", "error, toolerror or subagent"),
];

pub fn draw(frame: &mut Frame, area: Rect, screen: &Screen, view: &Search) -> Chrome {
    let [top, body] = split_top(area, Search::TAKEN);
    let [input, status] = split_top(inset(top), 1);
    text_box(frame, input, view);
    let (text, style) = match &view.error {
        Some(error) => (&**error, theme::FAILURE),
        None if view.results.summary.is_empty()
            && view.is_busy()
            && !view.input.value().is_empty() =>
        {
            ("Searching…", theme::FAINT)
        }
        None => (&*view.results.summary, theme::FAINT),
    };
    let text = fit(&screen.mask.one_line(text), status.width.into()).into_owned();
    frame.render_widget(Line::styled(text, style), status);

    if view.input.value().is_empty() {
        let syntax = SYNTAX.map(|(form, meaning)| (form, meaning.to_owned()));
        let lines = fields(screen.mask, &syntax, theme::ACCENT, inset(body).width.into());
        frame.render_widget(Text::from(lines), inset(body));
    } else {
        let lines = view.cursor.visible().flat_map(|row| match view.results.hits.get(row) {
            Some(found) => hit(screen, found, row == view.cursor.selected, body.width.into()),
            None => Default::default(),
        });
        frame.render_widget(Text::from_iter(lines), body);
    }
    Chrome { title: title(screen, view), place: place(&view.cursor), hints: hints(view) }
}

fn text_box(frame: &mut Frame, area: Rect, view: &Search) {
    let style = if view.is_typing() { theme::ACCENT.bold() } else { theme::FAINT };
    frame.render_widget(Span::styled("/", style), area);
    let area = Rect { x: area.x + 2, ..area }.intersection(area);
    let scroll = view.input.visual_scroll(area.width.saturating_sub(1).into());
    frame.render_widget(Paragraph::new(view.input.value()).scroll((0, scroll as u16)), area);
    if view.is_typing() && !area.is_empty() {
        let column = view.input.visual_cursor().saturating_sub(scroll) as u16;
        frame.set_cursor_position((area.x + column, area.y));
    }
}

fn hit(
    screen: &Screen,
    hit: &Hit,
    is_selected: bool,
    width: usize,
) -> [Line<'static>; Search::LINES_PER_HIT] {
    let bar = || Span::styled(if is_selected { "▌ " } else { "  " }, theme::ACCENT);
    let project = hit
        .session
        .project_name()
        .map(|name| format!("{} · ", fit(&screen.mask.one_line(name), 16)));
    let about = format!(
        "  {}{} · {}",
        project.unwrap_or_default(),
        search::label(hit),
        screen.minute(hit.at)
    );
    let about = Span::styled(about, theme::FAINT);
    let title = listing::marked_title(screen.mask, &hit.session);
    let title = padded(&title, width.saturating_sub(about.width() + 3));
    let style = if hit.session.parent.is_some() { theme::SUBAGENT } else { theme::ACCENT };
    let title = Span::styled(title, if is_selected { style.bold() } else { style });
    let pieces = hit.snippet.pieces().map(|(piece, is_match)| {
        Span::styled(piece.to_owned(), if is_match { theme::MATCH } else { theme::PLAIN })
    });
    [Line::default(), vec![bar(), title, about].into(), [bar()].into_iter().chain(pieces).collect()]
}

fn title(screen: &Screen, view: &Search) -> String {
    let parts = [
        Some(if view.is_regex { "Search by regular expression" } else { "Search" }.to_owned()),
        view.one_per_session.then(|| ", one hit for each session".into()),
        view.within.as_ref().map(|session| format!(" in {}", listing::title(screen.mask, session))),
    ];
    parts.into_iter().flatten().collect()
}

fn hints(view: &Search) -> Vec<(&'static str, &'static str)> {
    if view.is_typing() {
        vec![
            ("↑↓", "choose"),
            ("enter", "open"),
            ("tab", "hits"),
            ("ctrl-r", "regex"),
            ("ctrl-g", "by session"),
        ]
    } else {
        vec![("enter", "open"), ("tab", "edit"), ("p", "parent"), ("t", "tree"), ("e", "export")]
    }
}
