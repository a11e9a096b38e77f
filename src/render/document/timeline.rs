//! Who worked when: a row for each line of the tree, on an axis that shortens long pauses.

use jiff::SignedDuration;
use kinlog::query::TreeLine;
use kinlog::{Session, Time};

use super::Document;
use crate::render::{number, tree};

/// A longer time in which no session began, ended or had a response is a pause.
const MAX_QUIET_MICROSECONDS: i64 = 20 * 60 * 1_000_000;

/// The share of the axis that one pause gets, and that all get together.
const PAUSE_SHARE: f64 = 0.02;
const MAX_PAUSES_SHARE: f64 = 0.2;

const MAX_INDENT: usize = 8;

pub struct Timeline {
    pub rows: Vec<Row>,
    pub ticks: Vec<Tick>,
    pub pauses: Vec<Bar>,
}

pub struct Row {
    /// The index of its first session among the nodes.
    pub node: usize,
    pub indent: usize,
    pub label: String,
    pub bars: Vec<Bar>,
    pub time: String,
    pub tokens: String,
    pub cost: String,
}

impl Row {
    /// Chooses its colour: the top, its children, or any below.
    pub fn level(&self) -> usize {
        self.indent.min(2)
    }
}

/// A stretch of the axis, in percent.
pub struct Bar {
    pub left: f64,
    pub width: f64,
    pub title: String,
}

pub struct Tick {
    pub left: f64,
    pub label: String,
}

impl Timeline {
    /// `times` are those at which the sessions had responses.
    pub fn new(document: Document, mut times: Vec<Time>) -> Self {
        let Document { screen, tree, .. } = document;
        for node in &tree.nodes {
            times.extend([node.session.started_at, node.session.ended_at]);
        }
        let axis = Axis::new(times);
        let bar = |start: Time, end: Time, what: &str| Bar {
            left: axis.place(start),
            width: axis.place(end) - axis.place(start),
            title: format!(
                "{what} {}, for {}",
                screen.second(start),
                number::duration(number::between(start, end))
            ),
        };
        let work = |session: &Session| bar(session.started_at, session.ended_at, "From");
        let row = |line: &TreeLine| Row {
            node: line.members[0],
            indent: line.depth.min(MAX_INDENT),
            label: tree::label(screen.mask, tree, line),
            bars: line.members.iter().map(|&member| work(document.session(member))).collect(),
            time: number::duration(line.duration),
            tokens: number::brief(line.own.usage().total()),
            cost: screen.cost(&line.own),
        };
        let (format, ticks) = labelling(number::between(axis.time(0.0), axis.time(100.0)));
        let tick = |index: u8| {
            let left = f64::from(index) * 100.0 / f64::from(ticks);
            let clock = screen.zone.to_datetime(axis.time(left).timestamp());
            Tick { left, label: clock.strftime(format).to_string() }
        };
        Self {
            rows: tree.lines(true).iter().map(row).collect(),
            ticks: (0..=ticks).map(tick).collect(),
            pauses: axis.pauses().map(|(start, end)| bar(start, end, "A pause from")).collect(),
        }
    }
}

/// How to write the times of an axis, and into how many parts they divide it.
fn labelling(whole: SignedDuration) -> (&'static str, u8) {
    match whole.as_mins() {
        ..20 => ("%H:%M:%S", 4),
        20..720 => ("%H:%M", 4),
        _ => ("%-d %b %H:%M", 2),
    }
}

/// Times at which something happened, in order, each with its place in percent.
struct Axis(Vec<(Time, f64)>);

impl Axis {
    fn new(mut times: Vec<Time>) -> Self {
        times.sort();
        times.dedup();
        let gaps = || times.windows(2).map(|pair| pair[1].microseconds() - pair[0].microseconds());
        let busy: i64 = gaps().filter(|&gap| gap <= MAX_QUIET_MICROSECONDS).sum();
        let pauses = gaps().filter(|&gap| gap > MAX_QUIET_MICROSECONDS).count() as f64;
        let all_pauses = if busy == 0 { 1.0 } else { (pauses * PAUSE_SHARE).min(MAX_PAUSES_SHARE) };
        let places = gaps().scan(0.0, |place, gap| {
            *place += match gap {
                ..=MAX_QUIET_MICROSECONDS => gap as f64 / busy as f64 * (1.0 - all_pauses),
                _ => all_pauses / pauses,
            };
            Some(*place * 100.0)
        });
        Self(times.iter().copied().zip([0.0].into_iter().chain(places)).collect())
    }

    /// The place of one of its times.
    fn place(&self, time: Time) -> f64 {
        self.0
            .get(self.0.partition_point(|&(known, _)| known < time))
            .map_or(100.0, |point| point.1)
    }

    fn time(&self, place: f64) -> Time {
        let next = self.0.partition_point(|&(_, known)| known <= place);
        match self.0[next.saturating_sub(1)..] {
            [(before, from), (after, to), ..] => {
                let gap = (after.microseconds() - before.microseconds()) as f64;
                let passed = (gap * (place - from) / (to - from)).round() as i64;
                Time::from_microseconds(before.microseconds() + passed).unwrap_or(before)
            }
            [(last, _)] => last,
            [] => Time::default(),
        }
    }

    fn pauses(&self) -> impl Iterator<Item = (Time, Time)> {
        let gaps = self.0.windows(2).map(|pair| (pair[0].0, pair[1].0));
        gaps.filter(|(start, end)| {
            end.microseconds() - start.microseconds() > MAX_QUIET_MICROSECONDS
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_night_takes_as_little_room_as_any_pause() {
        let minute = |minute: i64| Time::from_microseconds(minute * 60_000_000).unwrap();
        let times = [0, 10, 610, 620].map(minute);
        let axis = Axis::new(times.into());
        assert_eq!(times.map(|time| axis.place(time).round()), [0.0, 49.0, 51.0, 100.0]);
        assert_eq!([24.5, 100.0].map(|place| axis.time(place)), [5, 620].map(minute));
        assert_eq!(axis.pauses().collect::<Vec<_>>(), [(minute(10), minute(610))]);
        assert_eq!(Axis::new(vec![minute(3)]).time(50.0), minute(3));
    }
}
