//! The tree of subagents, with what each cost and when it ran.

use kinlog::Time;
use ratatui::Frame;
use ratatui::layout::Rect;

use super::grid::{self, Column};
use super::{Chrome, place, sessions};
use crate::render::Screen;
use crate::render::number::{self, brief, counted, exact};
use crate::render::tree::label;
use crate::tui::theme;
use crate::tui::views::{Row, Tree};

pub fn draw(frame: &mut Frame, area: Rect, screen: &Screen, view: &Tree) -> Chrome {
    let area = view.rows.get(view.cursor.selected).map_or(area, |row| {
        let about = match row.line.members.len() as u64 {
            1 => sessions::in_brief(screen, view.session_of(row)),
            count => format!("{} share this line. Enter parts them.", counted(count, "session")),
        };
        sessions::below(frame, area, &label(screen.mask, &view.tree, &row.line), &about)
    });
    let timeline_width = area.width / 6;
    let columns = [
        Column::rest("SESSION"),
        Column::number("TURNS", 6).from(70),
        Column::number("SUBS", 5).styled(theme::SUBAGENT).from(90),
        Column::number("TOKENS", 6).from(120),
        Column::number("COST", 9),
        Column::number("TREE COST", 10).from(50),
        Column::number("TIME", 8).styled(theme::FAINT).from(130),
        Column::text("WHEN", timeline_width).styled(theme::ACCENT).from(100),
    ];
    grid::draw(frame, area, columns, &view.cursor, |number| {
        let row = view.rows.get(number)?;
        let subagents = Some(view.session_of(row).subagent_count).filter(|&count| count > 0);
        let arrow = match (row.is_folded, subagents) {
            (true, _) => "▸ ",
            (false, Some(_)) => "▾ ",
            (false, None) => "",
        };
        Some([
            format!("{}{arrow}{}", row.branch, label(screen.mask, &view.tree, &row.line)),
            exact(row.line.turns),
            subagents.map(exact).unwrap_or_default(),
            brief(row.line.own.usage().total()),
            screen.cost(&row.line.own),
            subagents.map(|_| screen.cost(&row.line.tree)).unwrap_or_default(),
            number::duration(row.line.duration),
            timeline(view, row, timeline_width.into()),
        ])
    });
    let below = view.tree.nodes.len().saturating_sub(1) as u64;
    Chrome {
        title: format!("Tree of {}", counted(below, "subagent")),
        place: place(&view.cursor),
        hints: vec![
            ("enter", "read"),
            ("space", "fold"),
            ("z", "fold all"),
            ("p", "parent"),
            ("x", "export"),
            ("A", "every subagent"),
        ],
    }
}

/// When the sessions of `row` ran, within the time of the whole tree.
fn timeline(view: &Tree, row: &Row, width: usize) -> String {
    let (start, end) = view.span;
    let whole = number::between(start, end).as_secs_f64().max(1.0);
    let cell = |time: Time| {
        let fraction = number::between(start, time).as_secs_f64() / whole;
        ((fraction * width as f64) as usize).min(width.saturating_sub(1))
    };
    let mut cells = vec![' '; width];
    for session in row.line.members.iter().map(|&member| &view.tree.nodes[member].session) {
        cells
            .get_mut(cell(session.started_at)..=cell(session.ended_at))
            .unwrap_or_default()
            .fill('━');
    }
    cells.into_iter().collect()
}
