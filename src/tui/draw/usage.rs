//! Usage as a chart over time, and as rows with a bar each.

use std::collections::HashMap;

use kinlog::{Grouping, UsageRow};
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Sparkline, SparklineBar};

use super::grid::{self, Column};
use super::{Chrome, inset, message, place, split_bottom, split_top};
use crate::render::Screen;
use crate::render::number::brief;
use crate::render::text::fit;
use crate::render::usage::{Scale, caveats, heading, names, subagent_share};
use crate::tui::theme;
use crate::tui::views::{GROUPINGS, Usage};

/// The height of the tallest bar, in the chart's units.
const FULL_BAR: f64 = 10_000.0;

pub fn draw(frame: &mut Frame, area: Rect, screen: &Screen, view: &Usage) -> Chrome {
    let [choices, area] = split_top(area, 1);
    let choice = |(by, name): (Grouping, &str)| {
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
    let caveat = caveats(&screen.prices, &view.total.bill).join(" ");
    frame.render_widget(
        Line::styled(fit(&caveat, inset(foot).width.into()), theme::FAINT),
        inset(foot),
    );
    let scale = Scale::new(&screen.prices, &view.rows);
    if view.rows.is_empty() {
        message(frame, area, &format!("No usage is recorded for {span}."), theme::PLAIN);
    } else {
        let [above, below] = split_top(area, view.chart_height);
        chart(frame, inset(above), view, &scale);
        table(frame, below, screen, view, by, &scale);
    }
    let (cost, tokens) = (screen.cost(&view.total.bill), brief(view.total.bill.usage().total()));
    let title = format!("Usage of {span}: {tokens} tokens, {cost} at API prices");
    Chrome { title, place: place(&view.cursor), hints }
}

/// A bar for each period of the calendar, used or not, around the selected one.
fn chart(frame: &mut Frame, area: Rect, view: &Usage, scale: &Scale) {
    let rows = view.rows.iter().enumerate();
    let periods: HashMap<_, _> =
        rows.filter_map(|(index, row)| Some((view.period(row)?.0, index))).collect();
    let Some((latest, length)) = view.rows.iter().find_map(|row| view.period(row)) else { return };
    let earliest = periods.keys().min().copied().unwrap_or(latest);
    let selected = view.rows.get(view.cursor.selected).and_then(|row| view.period(row));
    let back = || std::iter::successors(Some(latest), |day| day.checked_sub(length).ok());

    let width = usize::from(area.width);
    let all = back().take(width).take_while(|day| *day >= earliest).count();
    let step = (width / all.max(1)).clamp(2, 8);
    let count = (width / step).max(1);
    let passed = selected.and_then(|(day, _)| back().position(|other| other == day)).unwrap_or(0);
    let mut days: Vec<_> = back()
        .skip(passed / count * count)
        .take(count)
        .take_while(|day| *day >= earliest)
        .collect();
    days.reverse();

    let bars = days.iter().flat_map(|day| {
        let index = periods.get(day).copied();
        let height = index.map_or(0.0, |index| scale.fraction(&view.rows[index].bill) * FULL_BAR);
        let style = if index == Some(view.cursor.selected) { theme::CODE } else { theme::ACCENT };
        // The least that was used still shows.
        let least =
            index.map_or(0.0, |_| FULL_BAR / 8.0 / f64::from(area.height.saturating_sub(1).max(1)));
        let bar = SparklineBar::from(height.max(least).ceil() as u64).style(style);
        std::iter::repeat_n(bar, step - 1).chain([SparklineBar::from(0)])
    });
    let [plot, axis] = split_bottom(area, 1);
    frame.render_widget(Sparkline::default().data(bars).max(FULL_BAR as u64), plot);
    let every = "2026-01-15  ".len().div_ceil(step);
    let label = |day: &jiff::civil::Date| format!("{:1$}", day.to_string(), every * step);
    let labels: String =
        days.iter().step_by(every).take((width + 2) / (every * step)).map(label).collect();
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
        Column::text("█ own ░ subagents", bar_width).styled(theme::ACCENT).from(60),
    ];
    let cells = |row: &UsageRow| {
        let usage = row.bill.usage();
        [
            names(by, row).0,
            brief(usage.input_tokens),
            brief(usage.output_tokens),
            brief(usage.cache_write_tokens),
            brief(usage.cache_read_tokens),
            brief(usage.total()),
            screen.cost(&row.bill),
            format!("{:.0}%", subagent_share(&screen.prices, row) * 100.0),
            scale.bar(row, bar_width.into()),
        ]
    };
    grid::draw(frame, area, columns, &view.cursor, |row| view.rows.get(row).map(cells));
}
