//! Tokens and cost, by time or by who used them.

use jiff::ToSpan;
use jiff::civil::Date;
use kinlog::query::{start_of_day, start_of_last_days};
use kinlog::usage::UsageRow;
use kinlog::{Filter, Grouping, Result, SessionId, Time};
use ratatui::layout::Size;

use super::{Sessions, State, View, projects, rows_in};
use crate::render::usage::heading;
use crate::tui::World;
use crate::tui::cursor::Cursor;
use crate::tui::keys::{Action, Move};
use crate::tui::task::Latest;

/// In the order of their tabs.
pub const GROUPINGS: [Grouping; 9] = [
    Grouping::Day,
    Grouping::Week,
    Grouping::Month,
    Grouping::Project,
    Grouping::Model,
    Grouping::Tree,
    Grouping::AgentType,
    Grouping::Source,
    Grouping::Machine,
];

/// How many days back a report goes, today among them.
const SPANS: [(Option<u64>, &str); 4] = [
    (None, "all time"),
    (Some(30), "the last 30 days"),
    (Some(7), "the last 7 days"),
    (Some(1), "today"),
];

/// Indexes of [`GROUPINGS`] and [`SPANS`].
#[derive(Clone, Copy, Default, PartialEq)]
struct Choice {
    grouping: usize,
    span: usize,
}

#[derive(Default)]
pub struct Usage {
    chosen: Choice,
    /// What the rows answer, which lags behind what was chosen.
    shown: Option<Choice>,
    /// The latest or the costliest first.
    pub rows: Vec<UsageRow>,
    pub total: UsageRow,
    pub cursor: Cursor,
    pub chart_height: u16,
    reading: Latest<Choice, Result<kinlog::usage::UsageReport>>,
}

impl Usage {
    /// The groupings, the header and the line of caveats.
    const TAKEN: u16 = 3;

    pub fn chosen(&self) -> Grouping {
        GROUPINGS[self.chosen.grouping]
    }

    /// How the rows are grouped, and the time that they cover.
    pub fn shown(&self) -> Option<(Grouping, &'static str)> {
        self.shown.map(|shown| (GROUPINGS[shown.grouping], SPANS[shown.span].1))
    }

    /// The first day of a row that is a period, and the length of that period.
    pub fn period(&self, row: &UsageRow) -> Option<(Date, jiff::Span)> {
        let key = row.key.as_ref()?;
        match self.shown()?.0 {
            Grouping::Day => Some((key.parse().ok()?, 1.day())),
            Grouping::Week => Some((key.parse().ok()?, 1.week())),
            Grouping::Month => Some((format!("{key}-01").parse().ok()?, 1.month())),
            _ => None,
        }
    }

    /// The sessions behind the selected row, where a list can be narrowed to them.
    fn open(&self, world: &World) -> Result<Option<View>> {
        let Some((shown, row)) = self.shown.zip(self.rows.get(self.cursor.selected)) else {
            return Ok(None);
        };
        let (by, mut filter) = (GROUPINGS[shown.grouping], filter(world, shown));
        match (by, &row.key, self.period(row)) {
            (Grouping::Project, path, _) => {
                return Ok(Some(View::Sessions(projects::sessions_in(path.as_deref(), filter))));
            }
            (Grouping::Tree, Some(id), _) => {
                return Ok(Some(View::reading(&world.store.session(&SessionId::new(id)?)?)));
            }
            (Grouping::Source, Some(_), _) => filter.source = row.key.clone(),
            (Grouping::Machine, Some(_), _) => filter.machine = row.key.clone(),
            (.., Some((first, length))) => {
                filter.since = filter.since.max(start_of_day(first, &world.screen.zone));
                filter.until = start_of_day(first.saturating_add(length), &world.screen.zone);
            }
            _ => return Ok(None),
        }
        let subject =
            format!("{} {}", heading(by).to_lowercase(), row.key.as_deref().unwrap_or(""));
        Ok(Some(View::Sessions(Sessions::matching(subject, filter))))
    }
}

fn filter(world: &World, choice: Choice) -> Filter {
    let mut filter = Filter::default();
    if let Some(days) = SPANS[choice.span].0 {
        filter.since = start_of_last_days(days, &world.screen.zone, Time::now());
    }
    filter
}

impl State for Usage {
    fn load(&mut self, world: &World, room: Size) -> Result<()> {
        if let Some((choice, report)) = self.reading.take() {
            let kinlog::usage::UsageReport { mut rows, total, .. } =
                report.inspect_err(|_| self.reading.expire())?;
            if GROUPINGS[choice.grouping].is_period() {
                rows.reverse();
            }
            if self.shown.replace(choice) != Some(choice) {
                self.cursor.step(Move::First);
            } else if let Some(selected) = self.rows.get(self.cursor.selected)
                && let Some(row) = rows.iter().position(|row| row.key == selected.key)
            {
                self.cursor.shift_to(row);
            }
            (self.rows, self.total) = (rows, total);
        }
        let world = world.clone();
        self.reading.ask(self.chosen, move |&choice| {
            let (by, screen) = (GROUPINGS[choice.grouping], &world.screen);
            world.store.usage(by, &filter(&world, choice), &screen.zone, &screen.prices)
        });
        let has_chart = self.shown().is_some_and(|(by, _)| by.is_period()) && room.height >= 16;
        self.chart_height = if has_chart { (room.height * 2 / 5).min(16) } else { 0 };
        self.cursor.fit(self.rows.len(), rows_in(room, Self::TAKEN + self.chart_height));
        Ok(())
    }

    fn refresh(&mut self, _: &World) -> Result<()> {
        self.reading.expire();
        Ok(())
    }

    fn apply(&mut self, action: Action, world: &World) -> Result<Option<View>> {
        let Choice { grouping, span } = &mut self.chosen;
        match action {
            Action::Move(step) => self.cursor.step(step),
            Action::Right | Action::Order | Action::Focus => {
                *grouping = (*grouping + 1) % GROUPINGS.len()
            }
            Action::Left => *grouping = grouping.checked_sub(1).unwrap_or(GROUPINGS.len() - 1),
            Action::Dates => *span = (*span + 1) % SPANS.len(),
            Action::Open => return self.open(world),
            _ => {}
        }
        Ok(None)
    }

    fn is_busy(&self) -> bool {
        self.reading.is_running()
    }
}
