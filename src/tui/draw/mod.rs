//! Paints the state: the tabs and a title, the view, and a line of keys or news.

mod conversation;
mod grid;
mod projects;
mod search;
mod sessions;
mod tree;
mod usage;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Margin, Rect};
use ratatui::style::{Color, Style};
use ratatui::text::{Line, Span, Text};
use ratatui::widgets::{Paragraph, Wrap};

use super::app::App;
use super::chores::Notice;
use super::cursor::Cursor;
use super::keys::Tab;
use super::theme;
use super::views::{Page, View};
use crate::render::Screen;
use crate::render::number::{brief, counted, exact};
use crate::render::text::{fit, one_line};

/// What a view puts around itself.
struct Chrome {
    title: String,
    /// Where in the view the selection is.
    place: String,
    /// The keys that matter most there, each with what it does. The last give way first.
    hints: Vec<(&'static str, &'static str)>,
}

/// The tabs, the title, the view and the bottom line.
fn areas(screen: Rect) -> [Rect; 4] {
    let line = Constraint::Length(1);
    Layout::vertical([line, line, Constraint::Fill(1), line]).areas(screen)
}

/// Lets the view read what fits in its room, and paints it.
pub fn prepared(frame: &mut Frame, app: &mut App) {
    let [_, _, body, _] = areas(frame.area());
    app.prepare(body.as_size());
    paint(frame, app);
}

fn paint(frame: &mut Frame, app: &App) {
    let [top, title, body, bottom] = areas(frame.area());
    let screen = &app.world.screen;
    let chrome = match (&app.fault, app.view()) {
        (Some(fault), _) => {
            message(frame, body, fault, theme::FAILURE);
            Chrome { title: "Cannot show this".into(), place: String::new(), hints: Vec::new() }
        }
        (_, View::Sessions(view)) => sessions::draw(frame, body, screen, view),
        (_, View::Projects(view)) => projects::draw(frame, body, screen, view),
        (_, View::Tree(view)) => tree::draw(frame, body, screen, view),
        (_, View::Conversation(view)) => conversation::draw(frame, body, screen, view),
        (_, View::Search(view)) => search::draw(frame, body, screen, view),
        (_, View::Usage(view)) => usage::draw(frame, body, screen, view),
        (_, View::Page(view)) => page(frame, body, view),
    };
    tabs(frame, top, app);
    title_line(frame, title, screen, &chrome);
    frame.render_widget(bottom_line(app, &chrome, bottom.width.into()), inset(bottom));
    if !screen.has_colour {
        for cell in &mut frame.buffer_mut().content {
            cell.fg = Color::Reset;
        }
    }
}

fn tabs(frame: &mut Frame, area: Rect, app: &App) {
    let tab = |(tab, number): (Tab, u8)| {
        let is_current = app.tab() == Some(tab);
        let (key, name) = if is_current {
            (theme::SELECTED, theme::SELECTED)
        } else {
            (theme::FAINT, theme::PLAIN)
        };
        [Span::styled(format!(" {number} "), key), Span::styled(format!("{tab:?} "), name)]
    };
    let tabs: Line = Tab::ALL.into_iter().zip(1..).flat_map(tab).collect();
    let room = usize::from(area.width).saturating_sub(tabs.width() + 2);
    frame.render_widget(tabs, area);
    let Some(totals) = app.totals else { return };
    let (sessions, subagents) =
        (counted(totals.sessions, "session"), counted(totals.subagents, "subagent"));
    let forms = [
        format!("{sessions} ({subagents}), {}", counted(totals.turns, "turn")),
        format!("{sessions} ({} subs)", brief(totals.subagents)),
        sessions,
    ];
    if let Some(form) = forms.into_iter().find(|form| form.len() <= room) {
        frame.render_widget(
            Line::from(Span::styled(form, theme::FAINT)).right_aligned(),
            inset(area),
        );
    }
}

fn title_line(
    frame: &mut Frame,
    area: Rect,
    screen: &Screen,
    Chrome { title, place, .. }: &Chrome,
) {
    let place = if place.is_empty() { String::new() } else { format!(" {place} ─") };
    let room = usize::from(area.width).saturating_sub(place.chars().count() + 4);
    let title =
        Span::styled(format!(" {} ", fit(&screen.mask.one_line(title), room)), theme::STRONG);
    let rule = format!("{}{place}", "─".repeat((room + 3).saturating_sub(title.width())));
    let faint = |text| Span::styled(text, theme::FAINT);
    frame.render_widget(Line::from(vec![faint("─".to_owned()), title, faint(rule)]), area);
}

fn bottom_line(app: &App, chrome: &Chrome, width: usize) -> Line<'static> {
    let news = |text: &str, style| {
        Line::styled(fit(&one_line(text), width.saturating_sub(2)).into_owned(), style)
    };
    match (&app.notice, app.chores.status()) {
        (Some(Notice::Failed(text)), _) => return news(text, theme::FAILURE),
        (Some(Notice::Done(text)), _) => return news(text, theme::CODE),
        (_, Some(status)) => return news(&status, theme::CODE),
        _ => {}
    }
    let last = match app.view().state().is_typing() {
        true => vec![("esc", "back")],
        false => vec![("?", "help"), ("q", if app.has_only_tabs() { "quit" } else { "back" })],
    };
    let line = |count: usize| -> Line {
        let hints = chrome.hints[..count].iter().chain(&last);
        let spans = hints.flat_map(|(key, what)| {
            [Span::styled(*key, theme::ACCENT), Span::styled(format!(" {what}  "), theme::FAINT)]
        });
        spans.collect()
    };
    (0..=chrome.hints.len()).rev().map(line).find(|line| line.width() <= width).unwrap_or_default()
}

fn page(frame: &mut Frame, area: Rect, view: &Page) -> Chrome {
    let lines = view.lines.iter().skip(view.top).take(area.height.into());
    frame.render_widget(Text::from_iter(lines.cloned()), inset(area));
    let has_more = view.top + usize::from(area.height) < view.lines.len();
    let place = if has_more { "more ↓" } else { "" }.into();
    Chrome { title: view.title.clone(), place, hints: vec![("↑↓", "scroll")] }
}

/// A few words in place of a view that has nothing to show.
fn message(frame: &mut Frame, area: Rect, text: &str, style: Style) {
    let text = Paragraph::new(one_line(text)).style(style).wrap(Wrap { trim: true });
    frame.render_widget(text, area.inner(Margin::new(2, 1)));
}

/// `area` without its first and last column.
fn inset(area: Rect) -> Rect {
    area.inner(Margin::new(1, 0))
}

/// The first `height` lines of `area`, and the rest.
fn split_top(area: Rect, height: u16) -> [Rect; 2] {
    Layout::vertical([Constraint::Length(height), Constraint::Fill(1)]).areas(area)
}

/// All but the last `height` lines of `area`, and those.
fn split_bottom(area: Rect, height: u16) -> [Rect; 2] {
    Layout::vertical([Constraint::Fill(1), Constraint::Length(height)]).areas(area)
}

/// `text` cut or filled to `width` columns.
fn padded(text: &str, width: usize) -> String {
    console::pad_str(&fit(text, width), width, console::Alignment::Left, None).into()
}

fn place(cursor: &Cursor) -> String {
    match cursor.len {
        0 => String::new(),
        len => format!("{} of {}", exact(cursor.selected as u64 + 1), exact(len as u64)),
    }
}
