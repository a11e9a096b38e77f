//! The list of sessions, and what is said of the selected one.

use kinlog::{Scope, Session};
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span, Text};
use ratatui::widgets::{Block, Borders, Padding};

use super::grid::{self, Column};
use super::{Chrome, inset, message, padded, place, split_bottom};
use crate::render::number::{self, brief, counted, exact};
use crate::render::text::fit;
use crate::render::{Screen, conversation, listing};
use crate::tui::document::{fields, markdown};
use crate::tui::theme;
use crate::tui::views::{Preview, Sessions, State};

const SIDE_WIDTH: u16 = 52;

const EMPTY: &str = "The archive is empty. Press s to archive what your agents have written.";

pub fn draw(frame: &mut Frame, area: Rect, screen: &Screen, view: &Sessions) -> Chrome {
    match (view.session(), &view.preview) {
        (None, _) if view.subject.is_none() => message(frame, area, EMPTY, theme::PLAIN),
        (None, _) => message(frame, area, "No sessions. A shows subagents too.", theme::PLAIN),
        (Some(selected), Some(preview)) => {
            let parts = [Constraint::Fill(1), Constraint::Length(SIDE_WIDTH)];
            let [rows, side] = Layout::horizontal(parts).areas(area);
            list(frame, rows, screen, view);
            beside(frame, side, screen, selected, preview);
        }
        (Some(selected), None) => {
            let rows = below(
                frame,
                area,
                &listing::title(screen.mask, selected),
                &in_brief(screen, selected),
            );
            list(frame, rows, screen, view);
        }
    }
    let is_all = view.scope == Scope::All;
    let title = if is_all { "Sessions and subagents" } else { "Sessions" };
    Chrome {
        title: view
            .subject
            .as_ref()
            .map_or(title.into(), |subject| format!("{title} of {subject}")),
        place: place(&view.cursor),
        hints: vec![
            ("enter", "read"),
            ("a", "subagents"),
            ("/", "search"),
            ("e", "export"),
            ("s", "sync"),
            ("A", if is_all { "hide subagents" } else { "list subagents" }),
        ],
    }
}

fn list(frame: &mut Frame, area: Rect, screen: &Screen, view: &Sessions) {
    let has_time = area.width >= 96;
    let columns = [
        Column::text("STARTED", if has_time { 16 } else { 10 }).styled(theme::FAINT).from(60),
        Column::text("PROJECT", (area.width / 8).min(20)).styled(theme::ACCENT).from(70),
        Column::rest("TITLE"),
        Column::text("SOURCE", 11).styled(theme::FAINT).from(135),
        Column::number("TURNS", 6).from(96),
        Column::number("SUBS", 5).styled(theme::SUBAGENT),
        Column::number("TOKENS", 6).from(115),
        Column::number("TREE COST", 10).from(40),
    ];
    grid::draw(frame, area, columns, &view.cursor, |row| {
        let session = view.get(row)?;
        let started = screen.minute(session.started_at);
        let day = started.split(' ').next().unwrap_or_default().to_owned();
        Some([
            if has_time { started } else { day },
            screen.mask.one_line(session.project_name().unwrap_or("-")),
            listing::marked_title(screen.mask, session),
            screen.mask.one_line(&session.source),
            exact(session.turn_count),
            exact(session.subagent_count),
            brief(session.tree.usage().total()),
            screen.cost(&session.tree),
        ])
    });
}

/// A session in a few words, the least needed last.
pub fn in_brief(screen: &Screen, session: &Session) -> String {
    let subagents =
        (session.subagent_count > 0).then(|| counted(session.subagent_count, "subagent"));
    let parts = [
        Some(counted(session.turn_count, "turn")),
        Some(number::duration(number::between(session.started_at, session.ended_at))),
        Some(screen.cost(&session.own)).filter(|_| session.own.usage().total() > 0),
        subagents,
        session.agent_type.clone(),
        session.model.clone().or_else(|| Some(session.source.clone())),
        session.project_name().map(str::to_owned),
        session.git_branch.clone(),
    ];
    screen.mask.one_line(&parts.into_iter().flatten().collect::<Vec<_>>().join(" · "))
}

/// Describes the selection at the bottom of `area`, and returns what is left of that.
pub fn below(frame: &mut Frame, area: Rect, title: &str, about: &str) -> Rect {
    let [rest, foot] = split_bottom(area, 3);
    let block = Block::new().borders(Borders::TOP).border_style(theme::FAINT);
    let inner = inset(block.inner(foot));
    let line = |text: &str, style| Line::styled(fit(text, inner.width.into()).into_owned(), style);
    let lines = [line(title, theme::PLAIN), line(about, theme::FAINT)];
    frame.render_widget(block, foot);
    frame.render_widget(Text::from_iter(lines), inner);
    rest
}

fn beside(frame: &mut Frame, area: Rect, screen: &Screen, session: &Session, preview: &Preview) {
    let block = Block::new()
        .borders(Borders::LEFT)
        .border_style(theme::FAINT)
        .padding(Padding::horizontal(1));
    let inner = block.inner(area);
    let width = usize::from(inner.width);
    let title = listing::title(screen.mask, session);
    let title =
        textwrap::wrap(&title, width).into_iter().map(|line| Line::styled(line, theme::STRONG));
    let facts = fields(screen.mask, &conversation::facts(screen, session), theme::FAINT, width);
    let children = preview.children.iter().map(|child| {
        let cost = format!(" {}", screen.cost(&child.tree));
        let room = width.saturating_sub(cost.chars().count());
        let title = padded(&format!("↳ {}", listing::title(screen.mask, child)), room);
        Line::from(vec![Span::styled(title, theme::SUBAGENT), Span::styled(cost, theme::FAINT)])
    });
    let answer =
        markdown(screen.mask, preview.last_answer.as_deref().unwrap_or_default(), width, None);
    let parts: [Vec<_>; 4] = [title.collect(), facts, children.collect(), answer];
    let parts: Vec<_> = parts.into_iter().filter(|part| !part.is_empty()).collect();
    frame.render_widget(block, area);
    frame.render_widget(Text::from(parts.join(&Line::default())), inner);
}
