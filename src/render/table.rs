//! Tables that fit the screen without cutting an id.

use std::io::{self, Write};

use comfy_table::{CellAlignment, presets};
use console::measure_text_width;

use super::Screen;
use super::text::{fit, sanitise};

const GAP: usize = 2;

/// The column that gives way is not cut below this while anything else can go.
const MIN_ELASTIC_WIDTH: usize = 28;

/// Its width where lines may be of any length.
const MAX_ELASTIC_WIDTH: usize = 100;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Need {
    Always,
    /// Cut to the room that is left.
    Elastic,
    /// Left out if there is no room, the highest number first.
    Optional(u8),
    /// Never cut. Without room, it goes on a line of its own below each row.
    Id,
}

#[derive(Clone, Copy)]
pub struct Column {
    name: &'static str,
    alignment: CellAlignment,
    need: Need,
}

impl Column {
    pub const fn text(name: &'static str) -> Self {
        Self { name, alignment: CellAlignment::Left, need: Need::Always }
    }

    pub const fn number(name: &'static str) -> Self {
        Self { alignment: CellAlignment::Right, ..Self::text(name) }
    }

    pub const fn elastic(name: &'static str) -> Self {
        Self { need: Need::Elastic, ..Self::text(name) }
    }

    pub const fn id(name: &'static str) -> Self {
        Self { need: Need::Id, ..Self::text(name) }
    }

    pub const fn optional(self, rank: u8) -> Self {
        Self { need: Need::Optional(rank), ..self }
    }
}

/// Writes a header and `rows`. Cells are sanitised here.
pub fn write<const N: usize>(
    out: &mut dyn Write,
    screen: &Screen,
    columns: [Column; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> io::Result<()> {
    let clean = |cell: String| sanitise(&cell).replace(['\n', '\t'], " ");
    let header = columns.map(|column| column.name.to_owned());
    let rows: Vec<_> = std::iter::once(header).chain(rows).map(|row| row.map(clean)).collect();
    let natural = std::array::from_fn(|index| {
        rows.iter().map(|row| measure_text_width(&row[index])).max().unwrap_or(0)
    });
    let widths = allot(&columns, natural, screen.width);

    let shown = || (0..N).filter_map(|index| Some((index, widths[index]?)));
    let mut table = comfy_table::Table::new();
    table.load_style(presets::NOTHING);
    table.add_rows(
        rows.iter()
            .map(|row| shown().map(|(index, width)| fit(&row[index], width)).collect::<Vec<_>>()),
    );
    for (column, (index, _)) in table.column_iter_mut().zip(shown()) {
        column.set_padding((0, GAP as u16)).set_cell_alignment(columns[index].alignment);
    }

    let id_below = (0..N).find(|&index| columns[index].need == Need::Id && widths[index].is_none());
    let mut lines = table.lines().zip(&rows);
    lines
        .next()
        .into_iter()
        .try_for_each(|(header, _)| writeln!(out, "{}", screen.strong(header.trim_end())))?;
    for (line, row) in lines {
        writeln!(out, "{}", line.trim_end())?;
        if let Some(id) = id_below.map(|index| &row[index]).filter(|id| !id.is_empty()) {
            writeln!(out, "  {}", screen.faint(id))?;
        }
    }
    Ok(())
}

/// The width of each column, or `None` for one that is not in the table.
fn allot<const N: usize>(
    columns: &[Column; N],
    natural: [usize; N],
    screen: Option<usize>,
) -> [Option<usize>; N] {
    let elastic = columns.iter().position(|column| column.need == Need::Elastic);
    let capped = |cap: usize| {
        std::array::from_fn(|index| {
            Some(natural[index].min(if elastic == Some(index) { cap } else { usize::MAX }))
        })
    };
    let Some(screen) = screen else { return capped(MAX_ELASTIC_WIDTH) };
    let used = |widths: &[Option<usize>; N]| {
        widths.iter().flatten().map(|width| width + GAP).sum::<usize>().saturating_sub(GAP)
    };

    let mut widths = capped(MIN_ELASTIC_WIDTH);
    if used(&widths) > screen {
        (0..N)
            .filter(|&index| columns[index].need == Need::Id)
            .for_each(|index| widths[index] = None);
    }
    while used(&widths) > screen {
        let rank = |index: usize| match (columns[index].need, widths[index]) {
            (Need::Optional(rank), Some(_)) => Some((rank, index)),
            _ => None,
        };
        let Some((_, dropped)) = (0..N).filter_map(rank).max() else { break };
        widths[dropped] = None;
    }
    if let Some(index) = elastic {
        widths[index] = Some(0);
        widths[index] = Some(natural[index].min(screen.saturating_sub(used(&widths))));
    }
    widths
}

/// Writes each label beside its value.
pub fn write_fields(
    out: &mut dyn Write,
    screen: &Screen,
    fields: &[(&str, String)],
) -> io::Result<()> {
    let width = fields.iter().map(|(label, _)| label.len()).max().unwrap_or(0);
    fields.iter().try_for_each(|(label, value)| {
        writeln!(
            out,
            "{}  {}",
            screen.faint(format!("{label:width$}")),
            sanitise(value).replace('\n', " ")
        )
    })
}
