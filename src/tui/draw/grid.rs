//! The visible rows of a list, in columns that come and go with the width.

use ratatui::Frame;
use ratatui::layout::{Alignment, Constraint, Rect};
use ratatui::style::Style;
use ratatui::text::Line;
use ratatui::widgets::{Row, Table};

use super::inset;
use crate::render::text::{fit, fit_end};
use crate::tui::cursor::Cursor;
use crate::tui::theme;

const GAP: u16 = 2;

#[derive(Clone, Copy)]
pub struct Column {
    name: &'static str,
    /// `None` takes the room that is left.
    width: Option<u16>,
    alignment: Alignment,
    style: Style,
    /// The narrowest list that has it.
    from: u16,
    is_path: bool,
    /// The selection would invert its bar, and so ends before it.
    is_chart: bool,
}

impl Column {
    pub const fn rest(name: &'static str) -> Self {
        let (alignment, style) = (Alignment::Left, theme::PLAIN);
        Self { name, width: None, alignment, style, from: 0, is_path: false, is_chart: false }
    }

    /// As [`rest`](Self::rest), but a cut takes its start.
    pub const fn path(name: &'static str) -> Self {
        Self { is_path: true, ..Self::rest(name) }
    }

    pub const fn text(name: &'static str, width: u16) -> Self {
        Self { width: Some(width), ..Self::rest(name) }
    }

    /// It has to be the last column.
    pub const fn chart(name: &'static str, width: u16) -> Self {
        Self { is_chart: true, ..Self::text(name, width).styled(theme::ACCENT) }
    }

    /// A number is never cut: the column grows.
    pub const fn number(name: &'static str, width: u16) -> Self {
        Self { alignment: Alignment::Right, ..Self::text(name, width) }
    }

    pub const fn styled(self, style: Style) -> Self {
        Self { style, ..self }
    }

    pub const fn from(self, width: u16) -> Self {
        Self { from: width, ..self }
    }
}

/// Draws a header and the rows that `cursor` shows. `cells` gives a row's text, already sanitised.
pub fn draw<const N: usize>(
    frame: &mut Frame,
    area: Rect,
    mut columns: [Column; N],
    cursor: &Cursor,
    cells: impl Fn(usize) -> Option<[String; N]>,
) {
    let rows: Vec<_> = cursor.visible().map_while(cells).collect();
    for (index, column) in columns.iter_mut().enumerate() {
        if column.alignment == Alignment::Right {
            let widest = rows.iter().map(|row| row[index].chars().count() as u16).max();
            column.width = column.width.max(widest);
        }
    }
    let shown = || columns.iter().enumerate().filter(|(_, column)| column.from <= area.width);
    let fixed: u16 = shown().filter_map(|(_, column)| Some(column.width? + GAP)).sum();
    let width = |column: &Column| column.width.unwrap_or(inset(area).width.saturating_sub(fixed));
    let row = |cells: [String; N], is_header: bool| {
        Row::new(shown().map(|(index, column)| {
            let cut = if column.is_path { fit_end } else { fit };
            let text = cut(&cells[index], width(column).into()).into_owned();
            let style = if is_header || text == "0" { theme::FAINT } else { column.style };
            Line::styled(text, style).alignment(column.alignment)
        }))
    };
    let header = row(columns.map(|column| column.name.into()), true);
    let rows = rows.into_iter().map(|cells| row(cells, false));
    let widths = shown().map(|(_, column)| Constraint::Length(width(column)));
    frame.render_widget(Table::new(rows, widths).header(header).column_spacing(GAP), inset(area));
    if let Some(line) = cursor.visible().position(|index| index == cursor.selected) {
        let chart = shown().find(|(_, column)| column.is_chart);
        let width = area.width.saturating_sub(chart.map_or(0, |(_, column)| width(column) + GAP));
        let selected = Rect { y: area.y + 1 + line as u16, width, height: 1, ..area };
        frame.buffer_mut().set_style(selected.intersection(area), theme::SELECTED);
    }
}
