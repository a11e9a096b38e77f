//! Tables that fit the screen without cutting an id.

use std::io::{self, Write};

use comfy_table::{CellAlignment, presets};
use console::measure_text_width;

use super::Screen;
use super::text::{fit, fit_end};

const GAP: usize = 2;

/// The column that gives way is not cut below this while anything else can go.
const MIN_ELASTIC_WIDTH: usize = 26;

/// Long ids stay in their rows only if they leave it this much.
const ROOMY_ELASTIC_WIDTH: usize = 36;

/// Its width where lines may be of any length.
const MAX_ELASTIC_WIDTH: usize = 100;

/// Ids up to this long, such as a UUID, can keep their column when longer ones do not fit.
const SHORT_ID_WIDTH: usize = 40;

/// Columns of this rank or above are left out to keep short ids in their rows.
const MINOR: u8 = 100;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Need {
    Always,
    /// Cut to the room that is left.
    Elastic,
    /// Left out if there is no room, the highest rank first, and those of one rank together.
    Optional(u8),
    /// Never cut. Without room, it goes on a line of its own.
    Id,
}

#[derive(Clone, Copy)]
pub struct Column {
    name: &'static str,
    alignment: CellAlignment,
    need: Need,
    /// Whether a cut takes its start, because its end says more.
    is_path: bool,
}

impl Column {
    pub const fn text(name: &'static str) -> Self {
        Self { name, alignment: CellAlignment::Left, need: Need::Always, is_path: false }
    }

    pub const fn number(name: &'static str) -> Self {
        Self { alignment: CellAlignment::Right, ..Self::text(name) }
    }

    pub const fn elastic(name: &'static str) -> Self {
        Self { need: Need::Elastic, ..Self::text(name) }
    }

    pub const fn path(name: &'static str) -> Self {
        Self { is_path: true, ..Self::elastic(name) }
    }

    pub const fn id(name: &'static str) -> Self {
        Self { need: Need::Id, ..Self::text(name) }
    }

    pub const fn optional(self, rank: u8) -> Self {
        Self { need: Need::Optional(rank), ..self }
    }

    /// Optional, and worth less than a row on one line.
    pub const fn minor(self, rank: u8) -> Self {
        self.optional(MINOR + rank)
    }
}

/// Writes a header and `rows`. Cells are sanitised here, and a column of empty cells is left out.
pub fn write<const N: usize>(
    out: &mut dyn Write,
    screen: &Screen,
    columns: [Column; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> io::Result<()> {
    let clean = |cell: String| screen.mask.sanitise(&cell).replace(['\n', '\t'], " ");
    let header = columns.map(|column| column.name.to_owned());
    let rows: Vec<_> = std::iter::once(header).chain(rows).map(|row| row.map(clean)).collect();
    let widths = allot(&columns, &rows, screen.width);
    let id = columns.iter().position(|column| column.need == Need::Id);
    let overflow =
        |row: &[String; N]| id.filter(|&id| measure_text_width(&row[id]) > widths[id].unwrap_or(0));

    let shown = || (0..N).filter_map(|index| Some((index, widths[index]?)));
    let mut table = comfy_table::Table::new();
    table.load_style(presets::NOTHING);
    table.add_rows(rows.iter().map(|row| {
        let cell = |index| if overflow(row) == Some(index) { "" } else { row[index].as_str() };
        let cut = |index: usize| if columns[index].is_path { fit_end } else { fit };
        shown().map(|(index, width)| cut(index)(cell(index), width)).collect::<Vec<_>>()
    }));
    for (column, (index, _)) in table.column_iter_mut().zip(shown()) {
        column.set_padding((0, GAP as u16)).set_cell_alignment(columns[index].alignment);
    }

    for (number, (line, row)) in table.lines().zip(&rows).enumerate() {
        let line = line.trim_end();
        match overflow(row) {
            _ if number == 0 => writeln!(out, "{}", screen.strong(line))?,
            None => writeln!(out, "{line}")?,
            Some(0) if widths[0].is_some() => writeln!(out, "{}\n{line}", row[0])?,
            Some(id) => {
                let room = screen.width.unwrap_or(0).saturating_sub(measure_text_width(&row[id]));
                let indent =
                    indent_between(&row[0], rows.get(number + 1).map_or("", |next| &next[0]));
                let indent: String = indent.take(room).collect();
                writeln!(out, "{line}\n{indent}{}", screen.faint(&row[id]))?;
            }
        }
    }
    Ok(())
}

/// What starts a line between two rows, so that the branches of a tree run through it.
fn indent_between<'a>(above: &str, below: &'a str) -> impl Iterator<Item = char> + use<'a> {
    let drawn =
        |row: &str| row.chars().take_while(|&character| "│├└─ ".contains(character)).count();
    let branches = below.chars().take(drawn(below));
    let through = branches.map(|character| if "│├└".contains(character) { '│' } else { ' ' });
    through.chain(std::iter::repeat(' ')).take(drawn(above) + GAP)
}

/// The width of each column, or `None` for one that is not in the table.
fn allot<const N: usize>(
    columns: &[Column; N],
    rows: &[[String; N]],
    screen: Option<usize>,
) -> [Option<usize>; N] {
    let cells = |index: usize| rows.iter().map(move |row| measure_text_width(&row[index]));
    let natural: [_; N] = std::array::from_fn(|index| {
        let is_used = rows.len() == 1 || cells(index).skip(1).any(|width| width > 0);
        cells(index).max().filter(|_| is_used)
    });
    let find = |need| columns.iter().position(|column| column.need == need);
    let (elastic, id) = (find(Need::Elastic), find(Need::Id));
    let with = |mut widths: [_; N], index: Option<usize>, width: Option<usize>| {
        if let Some(index) = index {
            widths[index] = natural[index].min(width);
        }
        widths
    };
    let Some(screen) = screen else { return with(natural, elastic, Some(MAX_ELASTIC_WIDTH)) };
    let used = |widths: &[Option<usize>; N]| {
        widths.iter().flatten().map(|width| width + GAP).sum::<usize>().saturating_sub(GAP)
    };
    // Leaves out columns, down to the rank `lowest`, until the rest fit.
    let thinned = |mut widths: [_; N], lowest: u8| {
        while used(&widths) > screen {
            let rank = |index: usize| match (columns[index].need, widths[index]) {
                (Need::Optional(rank), Some(_)) if rank >= lowest => Some(rank),
                _ => None,
            };
            let Some(highest) = (0..N).filter_map(rank).max() else { break };
            widths =
                std::array::from_fn(|index| widths[index].filter(|_| rank(index) != Some(highest)));
        }
        widths
    };

    let roomy = with(natural, elastic, Some(ROOMY_ELASTIC_WIDTH));
    let tight = with(natural, elastic, Some(MIN_ELASTIC_WIDTH));
    let short_ids =
        id.filter(|&id| id == 0 || natural[id] <= Some(SHORT_ID_WIDTH)).and_then(|id| {
            cells(id).skip(1).filter(|width| (1..=SHORT_ID_WIDTH).contains(width)).max()
        });
    let short_ids = short_ids.map(|width| thinned(with(tight, id, Some(width.max(2))), MINOR));
    let widths = std::iter::once(roomy).chain(short_ids).find(|widths| used(widths) <= screen);
    let widths = widths.unwrap_or_else(|| thinned(with(tight, id, None), 0));
    let room = screen.saturating_sub(used(&with(widths, elastic, Some(0))));
    with(widths, elastic, Some(room))
}

/// Writes each label beside its value.
pub fn write_fields(
    out: &mut dyn Write,
    screen: &Screen,
    fields: &[(&str, String)],
) -> io::Result<()> {
    let width = fields.iter().map(|(label, _)| label.len()).max().unwrap_or(0);
    for (label, value) in fields {
        let value = screen.mask.sanitise(value).replace('\n', " ");
        writeln!(out, "{}  {value}", screen.faint(format!("{label:width$}")))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const SHORT: &str = "short-id";
    const LONG: &str = "a-very-long-id-that-is-longer-than-any-uuid-is";

    fn laid_out(width: usize) -> Vec<String> {
        let screen = Screen { width: Some(width), ..Screen::plain(None, Default::default()) };
        let columns = [
            Column::id("ID"),
            Column::number("MINOR").minor(1),
            Column::number("EMPTY"),
            Column::elastic("TITLE"),
        ];
        let rows = [SHORT, LONG].map(|id| [id.into(), "1".into(), String::new(), "x".repeat(26)]);
        let mut out = Vec::new();
        write(&mut out, &screen, columns, rows).unwrap();
        let text = String::from_utf8(out).unwrap().replace(&"x".repeat(26), "x");
        text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
    }

    #[test]
    fn ids_leave_their_rows_only_when_they_must_and_are_never_cut() {
        assert_eq!(laid_out(81), ["ID MINOR TITLE", "short-id 1 x", &format!("{LONG} 1 x")]);
        assert_eq!(laid_out(80), ["ID MINOR TITLE", "short-id 1 x", LONG, "1 x"]);
        assert_eq!(laid_out(36), ["ID TITLE", "short-id x", LONG, "x"]);
        assert_eq!(laid_out(35), ["MINOR TITLE", "1 x", SHORT, "1 x", LONG]);
    }
}
