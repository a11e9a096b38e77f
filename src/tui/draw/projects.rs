//! The list of projects.

use kinlog::ProjectOrder;
use ratatui::Frame;
use ratatui::layout::Rect;

use super::grid::{self, Column};
use super::{Chrome, place};
use crate::render::Screen;
use crate::render::number::{brief, exact};
use crate::tui::theme;
use crate::tui::views::Projects;

pub fn draw(frame: &mut Frame, area: Rect, screen: &Screen, view: &Projects) -> Chrome {
    let columns = [
        Column::text("PROJECT", (area.width / 5).min(28)).styled(theme::ACCENT),
        Column::path("PATH").styled(theme::FAINT),
        Column::number("SESSIONS", 8),
        Column::number("SUBS", 6),
        Column::number("TOKENS", 6).from(110),
        Column::number("COST", 11),
        Column::text("LAST ACTIVE", 16).styled(theme::FAINT).from(100),
    ];
    grid::draw(frame, area, columns, &view.cursor, |row| {
        let project = view.rows.get(row)?;
        Some([
            screen.mask.one_line(project.name().unwrap_or("(none)")),
            screen.mask.one_line(project.path.as_deref().unwrap_or_default()),
            exact(project.counts.sessions),
            exact(project.counts.subagents),
            brief(project.bill.usage().total()),
            screen.cost(&project.bill),
            screen.minute(project.last_activity),
        ])
    });
    let order = match view.order {
        ProjectOrder::Activity => "the latest active first",
        ProjectOrder::Tokens => "the most tokens first",
        ProjectOrder::Sessions => "the most sessions first",
        ProjectOrder::Name => "by name",
    };
    Chrome {
        title: format!("Projects, {order}"),
        place: place(&view.cursor),
        hints: vec![("enter", "sessions"), ("o", "order"), ("/", "search")],
    }
}
