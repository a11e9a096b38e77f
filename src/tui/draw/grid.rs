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
}

impl Column {
    pub const fn rest(name: &'static str) -> Self {
        let (alignment, style) = (Alignment::Left, theme::PLAIN);
        Self { name, width: None, alignment, style, from: 0, is_path: false }
    }

    /// As [`rest`](Self::rest), but a cut takes its start.
    pub const fn path(name: &'static str) -> Self {
        Self { is_path: true, ..Self::rest(name) }
    }

    pub const fn text(name: &'static str, width: u16) -> Self {
        Self { width: Some(width), ..Self::rest(name) }
    }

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
    columns: [Column; N],
    cursor: &Cursor,
    cells: impl Fn(usize) -> Option<[String; N]>,
) {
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
    let rows = cursor.visible().map_while(|index| Some(row(cells(index)?, false)));
    let widths = shown().map(|(_, column)| Constraint::Length(width(column)));
    frame.render_widget(Table::new(rows, widths).header(header).column_spacing(GAP), inset(area));
    if let Some(line) = cursor.visible().position(|index| index == cursor.selected) {
        let selected = Rect { y: area.y + 1 + line as u16, height: 1, ..area };
        frame.buffer_mut().set_style(selected.intersection(area), theme::SELECTED);
    }
}
