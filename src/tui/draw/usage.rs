//! Usage as a chart over time, and as rows with a bar each.

use std::collections::BTreeMap;
use std::iter::{repeat_n, successors};

use jiff::civil::Date;
use kinlog::Grouping;
use kinlog::query::Named;
use kinlog::usage::UsageRow;
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Sparkline, SparklineBar};

use super::grid::{self, Column};
use super::{Chrome, inset, message, padded, place, split_bottom, split_top};
use crate::render::Screen;
use crate::render::number::brief;
use crate::render::text::fit;
use crate::render::usage::{Scale, caveats, figures, heading, names};
use crate::tui::theme;
use crate::tui::views::{GROUPINGS, Usage};

/// Its first day, and its row if anything was used in it.
type Period = (Date, Option<usize>);

pub fn draw(frame: &mut Frame, area: Rect, screen: &Screen, view: &Usage) -> Chrome {
    let [choices, area] = split_top(area, 1);
    let choice = |by: Grouping| {
        let mut name = by.name().replace('-', " ");
        name[..1].make_ascii_uppercase();
        Span::styled(
            format!(" {name} "),
            if by == view.chosen() { theme::SELECTED } else { theme::FAINT },
        )
    };
    frame.render_widget(Line::from_iter(GROUPINGS.map(choice)), inset(choices));
    let hints = vec![("←→", "grouping"), ("d", "dates"), ("enter", "sessions")];
    let Some((by, span)) = view.shown() else {
        return Chrome { title: "Usage".into(), place: String::new(), hints };
    };

    let [area, foot] = split_bottom(area, 1);
    let caveat = caveats(screen, &view.total.bill).join(" ");
    frame.render_widget(
        Line::styled(fit(&caveat, inset(foot).width.into()), theme::FAINT),
        inset(foot),
    );
    let scale = Scale::new(&screen.prices, &view.rows);
    if view.rows.is_empty() {
        message(frame, area, &format!("No usage is recorded for {span}."), theme::PLAIN);
    } else {
        let [above, below] = split_top(area, view.chart_height);
        chart(frame, inset(above), screen, view);
        table(frame, below, screen, view, by, &scale);
    }
    let (cost, tokens) = (screen.cost(&view.total.bill), brief(view.total.bill.usage().total()));
    let title = format!("Usage of {span}: {tokens} tokens, {cost} at API prices");
    Chrome { title, place: place(&view.cursor), hints }
}

/// The periods of the calendar, used or not, that the chart has room for around the selected one,
/// the earliest first; and the columns that each gets.
fn periods(view: &Usage, width: usize) -> Option<(Vec<Period>, usize)> {
    let rows = view.rows.iter().enumerate();
    let rows: BTreeMap<_, _> =
        rows.filter_map(|(index, row)| Some((view.period(row)?.0, index))).collect();
    let (latest, length) = view.rows.iter().find_map(|row| view.period(row))?;
    let earliest = *rows.first_key_value()?.0;
    let back = || {
        successors(Some(latest), |day| day.checked_sub(length).ok())
            .take_while(|day| *day >= earliest)
    };

    let step = (width / back().take(width).count().max(1)).clamp(2, 8);
    let count = (width / step).max(1);
    let selected = view.rows.get(view.cursor.selected).and_then(|row| view.period(row));
    let passed = selected.and_then(|(day, _)| back().position(|other| other == day)).unwrap_or(0);
    let days: Vec<_> = back().skip(passed / count * count).take(count).collect();
    Some((days.into_iter().rev().map(|day| (day, rows.get(&day).copied())).collect(), step))
}

fn chart(frame: &mut Frame, area: Rect, screen: &Screen, view: &Usage) {
    let width = usize::from(area.width);
    let Some((periods, step)) = periods(view, width) else { return };
    let rows: Vec<_> =
        periods.iter().filter_map(|(_, row)| Some(view.rows[(*row)?].clone())).collect();
    let scale = Scale::new(&screen.prices, &rows);
    let [top, area] = split_top(area, 1);
    let [plot, axis] = split_bottom(area, 1);
    if let Some(tallest) = rows.iter().find(|row| scale.fraction(&row.bill) >= 1.0) {
        let (cost, tokens) = (screen.cost(&tallest.bill), brief(tallest.bill.usage().total()));
        let label = format!("{cost}, {tokens} tokens {}", "┄".repeat(width));
        frame.render_widget(Line::styled(label, theme::FAINT), top);
    }

    // A line of the chart has eight steps, and the least that was used still gets one.
    let full = u64::from(plot.height) * 8;
    let bars = periods.iter().flat_map(|&(_, row)| {
        let fraction = row.map_or(0.0, |row| scale.fraction(&view.rows[row].bill));
        let style = if row == Some(view.cursor.selected) { theme::CODE } else { theme::ACCENT };
        let bar = SparklineBar::from((fraction * full as f64).ceil() as u64).style(style);
        repeat_n(bar, step - 1).chain([SparklineBar::from(0)])
    });
    frame.render_widget(Sparkline::default().data(bars).max(full), plot);

    let is_monthly = view.shown().is_some_and(|(by, _)| by == Grouping::Month);
    let label =
        |day: &Date| day.strftime(if is_monthly { "%Y-%m" } else { "%Y-%m-%d" }).to_string();
    let every = "2026-01-15  ".len().div_ceil(step);
    let labelled = periods.iter().step_by(every).take((width + 2) / (every * step));
    let labels: String = labelled.map(|(day, _)| padded(&label(day), every * step)).collect();
    frame.render_widget(Line::styled(labels, theme::FAINT), axis);
}

fn table(
    frame: &mut Frame,
    area: Rect,
    screen: &Screen,
    view: &Usage,
    by: Grouping,
    scale: &Scale,
) {
    let bar_width = (area.width / if by.is_period() { 3 } else { 5 }).max(17);
    let columns = [
        if by == Grouping::Project { Column::path } else { Column::rest }(heading(by)),
        Column::number("INPUT", 5).styled(theme::FAINT).from(130),
        Column::number("OUTPUT", 6).styled(theme::FAINT).from(130),
        Column::number("CACHE WRITE", 11).styled(theme::FAINT).from(150),
        Column::number("CACHE READ", 10).styled(theme::FAINT).from(150),
        Column::number("TOKENS", 6),
        Column::number("COST", 11),
        Column::number("SUBS", 4).styled(theme::SUBAGENT).from(70),
        Column::chart("█ own ░ subagents", bar_width).from(60),
    ];
    let cells = |row: &UsageRow| {
        let [input, output, written, read, tokens, cost, share] = figures(screen, row);
        let (name, bar) = (names(screen.mask, by, row).0, scale.bar(row, bar_width.into()));
        [name, input, output, written, read, tokens, cost, share, bar]
    };
    grid::draw(frame, area, columns, &view.cursor, |row| view.rows.get(row).map(cells));
}
