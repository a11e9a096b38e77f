//! Usage as a table with a bar for each row.

use std::io::{self, Write};

use kinlog::usage::{Bill, Money, UsageRow};
use kinlog::{Grouping, Prices};

use super::number::{brief, counted, exact};
use super::table::{self, Column};
use super::{Mask, Screen};

/// Writes `rows`, which may be only some of those that make up `total`.
pub fn write(
    out: &mut dyn Write,
    screen: &Screen,
    by: Grouping,
    rows: &[UsageRow],
    total: &UsageRow,
) -> io::Result<()> {
    let columns = [
        if by == Grouping::Project { Column::path } else { Column::elastic }(heading(by)),
        Column::number("INPUT").minor(2),
        Column::number("OUTPUT").minor(2),
        Column::number("CACHE WRITE").minor(2),
        Column::number("CACHE READ").minor(2),
        Column::number("TOKENS").minor(1),
        Column::number("COST"),
        Column::number("SUBAGENTS").optional(1),
        Column::text("█ own ░ subagents").optional(2),
        Column::id("ID"),
    ];
    let scale = Scale::new(&screen.prices, rows);
    let bar_width = screen.width.map_or(30, |width| (width / 6).clamp(17, 40));
    let cells = |row: &UsageRow, (name, detail): (String, String), bar: String| {
        let [input, output, written, read, tokens, cost, share] = figures(screen, row);
        [name, input, output, written, read, tokens, cost, share, bar, detail]
    };
    let rows =
        rows.iter().map(|row| cells(row, names(screen.mask, by, row), scale.bar(row, bar_width)));
    let total = cells(total, ("Total".into(), String::new()), String::new());
    table::write(out, screen, columns, rows.chain([total]))
}

/// The four kinds of tokens, their sum, the cost, and the subagents' share.
pub fn figures(screen: &Screen, row: &UsageRow) -> [String; 7] {
    let usage = row.bill.usage();
    [
        brief(usage.input_tokens),
        brief(usage.output_tokens),
        brief(usage.cache_write_tokens),
        brief(usage.cache_read_tokens),
        brief(usage.total()),
        screen.cost(&row.bill),
        format!("{:.0}%", subagent_share(&screen.prices, row) * 100.0),
    ]
}

pub fn heading(by: Grouping) -> &'static str {
    match by {
        Grouping::Day => "DAY",
        Grouping::Week => "WEEK OF",
        Grouping::Month => "MONTH",
        Grouping::Model => "MODEL",
        Grouping::Project => "PROJECT",
        Grouping::Source => "SOURCE",
        Grouping::Machine => "MACHINE",
        Grouping::AgentType => "AGENT TYPE",
        _ => "SESSION",
    }
}

/// What to call a row, and its session's id if it has one.
pub fn names(mask: Mask, by: Grouping, row: &UsageRow) -> (String, String) {
    let Some(key) = &row.key else { return ("(not recorded)".into(), String::new()) };
    if by.is_session() {
        (mask.one_line(row.title.as_deref().unwrap_or("(untitled)")), key.clone())
    } else {
        (mask.one_line(key), String::new())
    }
}

/// From 0 to 1: of the cost or, if the row has none, of the tokens.
fn subagent_share(prices: &Prices, row: &UsageRow) -> f64 {
    Scale::new(prices, std::slice::from_ref(row)).fraction(&row.subagents)
}

/// Measures bills against the largest of some rows: by cost or, if none has a cost, by tokens.
pub struct Scale<'a> {
    prices: Option<&'a Prices>,
    largest: f64,
}

impl<'a> Scale<'a> {
    pub fn new(prices: &'a Prices, rows: &[UsageRow]) -> Self {
        let against_largest = |prices| {
            let sizes = rows.iter().map(|row| size(prices, &row.bill));
            Self { prices, largest: sizes.fold(0.0, f64::max) }
        };
        Some(against_largest(Some(prices)))
            .filter(|scale| scale.largest > 0.0)
            .unwrap_or_else(|| against_largest(None))
    }

    pub fn fraction(&self, bill: &Bill) -> f64 {
        if self.largest > 0.0 { size(self.prices, bill) / self.largest } else { 0.0 }
    }

    /// At most `width` cells: solid for the sessions' own part, and light for their subagents'.
    pub fn bar(&self, row: &UsageRow, width: usize) -> String {
        let cells = |bill| (self.fraction(bill) * width as f64).round() as usize;
        match (cells(&row.bill), cells(&row.subagents)) {
            (0, _) if self.fraction(&row.bill) > 0.0 => "▏".into(),
            (all, light) => "█".repeat(all.saturating_sub(light)) + &"░".repeat(light),
        }
    }
}

fn size(prices: Option<&Prices>, bill: &Bill) -> f64 {
    match prices {
        Some(prices) => prices.cost(bill).amount.map_or(0.0, Money::dollars),
        None => bill.usage().total() as f64,
    }
}

/// Why the cost of `bill` is a floor, a sentence for each reason.
pub fn caveats(Screen { prices, mask, .. }: &Screen, bill: &Bill) -> Vec<String> {
    let (cost, mut caveats) = (prices.cost(bill), Vec::new());
    if cost.unfinished_responses > 0 {
        caveats.push(format!(
            "≥ marks a floor: {} of {} were recorded before they ended, so some output is missing.",
            exact(cost.unfinished_responses),
            counted(bill.total().responses, "response"),
        ));
    }
    if cost.unpriced_tokens > 0 {
        let name = |model: &str| {
            if model.is_empty() { "an unnamed model".into() } else { mask.one_line(model) }
        };
        let models: Vec<_> = prices.unpriced_models(bill).into_iter().map(name).collect();
        caveats.push(format!(
            "The cost leaves out {} unpriced tokens of {}.",
            brief(cost.unpriced_tokens),
            models.join(", "),
        ));
    }
    caveats
}

/// A cost, and what it rests on. It is empty if nothing was used.
pub fn cost_in_words(screen: &Screen, bill: &Bill) -> String {
    let cost = screen.prices.cost(bill);
    let priced = format!("{} at API prices of {}", screen.cost(bill), Prices::DATE);
    match (cost.amount, cost.unpriced_tokens) {
        (None, 0) => String::new(),
        (None, _) => screen.cost(bill),
        (_, 0) => priced,
        (_, tokens) => format!("{priced}; {} tokens are unpriced", brief(tokens)),
    }
}
