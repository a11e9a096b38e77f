//! Reports come from sums. They must equal what adding up each response gives.

use std::collections::BTreeMap;
use std::fs;

use jiff::ToSpan;
use jiff::tz::TimeZone;
use kinlog::{
    Control, Filter, Grouping, Role, Session, SessionStarted, SubagentParent, SyncOptions, Time,
    Turn, Usage,
};
use proptest::prelude::*;

use super::{GROUPINGS, assert_all_adds_up, report};
use crate::support::{Scratch, files_in, fixture, id, seeded};

/// The Saturday before New York's clocks go back, which is also the last day of a month.
fn minute(minutes: i64) -> Time {
    let start: Time = "2026-10-31T12:00:00Z".parse().unwrap();
    Time::from_microseconds(start.microseconds() + minutes * 60_000_000).unwrap()
}

/// Clustered, so that limits often fall inside a quarter of an hour that has usage.
fn minutes() -> impl Strategy<Value = i64> {
    (prop::sample::select(vec![0, 355, 940, 2440]), 0..40_i64).prop_map(|(base, more)| base + more)
}

fn key(by: Grouping, session: &Session, turn: &Turn, zone: &TimeZone) -> Option<String> {
    let date = zone.to_datetime(turn.at.timestamp()).date();
    match by {
        Grouping::Day => Some(date.to_string()),
        Grouping::Week => {
            let mut days = (0..7).map(|back| date.saturating_sub(back.days()));
            days.find(|day| day.strftime("%a").to_string() == "Mon").map(|day| day.to_string())
        }
        Grouping::Month => Some(date.to_string()[..7].into()),
        Grouping::Model => turn.model.clone(),
        Grouping::Project => session.project.clone(),
        Grouping::Source => Some(session.source.clone()),
        Grouping::AgentType => Some(session.parent.as_ref().map_or("main", |_| "subagent").into()),
        Grouping::Tree => Some(session.root.to_string()),
        Grouping::Session => Some(session.id.to_string()),
        _ => None,
    }
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn every_report_equals_the_sum_of_its_responses(
        order in Just(vec![0_usize, 1, 2, 3, 4]).prop_shuffle(),
        turns in prop::collection::vec((0..5_usize, minutes(), 0..2, 1..1000_u64), 1..25),
        (since, until) in (prop::option::of(minutes()), prop::option::of(minutes())),
        project in prop::option::of(0..2),
        zone in prop::sample::select(vec!["EST5EDT,M3.2.0,M11.1.0", "NPT-5:45", "UTC0"]),
    ) {
        let (scratch, zone) = (Scratch::new(), TimeZone::posix(zone).unwrap());
        let mut appended = Vec::new();
        // Children often come before their parents, so that their usage has to move.
        for number in order {
            let session = id(&format!("s{number}"));
            let start = SessionStarted::at(minute(0)).in_project(format!("/p{number}"));
            match number.checked_sub(2) {
                Some(parent) => scratch.store.spawn(&session, start, SubagentParent::new(id(&format!("s{parent}")))),
                None => scratch.store.start_session(&session, start),
            }.unwrap();
            for (index, &(_, at, model, tokens)) in turns.iter().enumerate().filter(|(_, turn)| turn.0 == number) {
                let turn = Turn::text(index.to_string().parse().unwrap(), Role::Assistant, minute(at), "")
                    .costing(format!("m{model}"), Usage { output_tokens: tokens, ..Usage::default() });
                scratch.store.append_turn(&session, turn.clone()).unwrap();
                appended.push((session.clone(), turn));
            }
            assert_all_adds_up(&scratch.store);
        }

        let mut filter = Filter::default();
        (filter.since, filter.until) = (since.map(minute), until.map(minute));
        filter.project = project.map(|number| format!("/p{number}"));
        for by in GROUPINGS {
            let mut expected = BTreeMap::<_, (u64, u64)>::new();
            for (session, turn) in &appended {
                let session = scratch.store.session(session).unwrap();
                if filter.since.is_none_or(|since| turn.at >= since)
                    && filter.until.is_none_or(|until| turn.at < until)
                    && (filter.project.is_none() || filter.project == session.project)
                {
                    let row = expected.entry(key(by, &session, turn, &zone)).or_default();
                    let tokens = turn.usage.unwrap().total();
                    *row = (row.0 + tokens, row.1 + session.parent.map_or(0, |_| tokens));
                }
            }
            let rows = report(&scratch.store, by, &filter, &zone).rows.into_iter();
            let found = rows.map(|row| (row.key, (row.bill.usage().total(), row.subagents.usage().total())));
            prop_assert_eq!(found.collect::<BTreeMap<_, _>>(), expected, "{:?}", by);
        }
    }
}

fn keys(scratch: &Scratch, by: Grouping, filter: &Filter) -> Vec<String> {
    let rows = report(&scratch.store, by, filter, &TimeZone::UTC).rows;
    rows.into_iter().map(|row| row.key.unwrap()).collect()
}

#[test]
fn files_that_arrive_line_by_line_give_the_same_reports() {
    let (whole, piecemeal) = (Scratch::of(&fixture("demo")), Scratch::new());
    let home = piecemeal.folder.path().join("home");
    for (name, bytes) in files_in(&fixture("demo")).into_iter().rev() {
        let path = home.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let line_ends = (1..bytes.len()).filter(|&end| bytes[end - 1] == b'\n');
        for end in line_ends.step_by(3).chain([bytes.len()]) {
            fs::write(&path, &bytes[..end]).unwrap();
            piecemeal.store.sync(&SyncOptions::new([&home]), &Control::default()).unwrap();
        }
        assert_all_adds_up(&piecemeal.store);
    }
    for by in GROUPINGS {
        let of = |scratch: &Scratch| report(&scratch.store, by, &Filter::default(), &TimeZone::UTC);
        assert_eq!(of(&piecemeal), of(&whole));
    }
    assert_eq!(
        keys(&whole, Grouping::AgentType, &Filter::default()),
        ["main", "general-purpose", "code-reviewer", "Explore"]
    );
}

#[test]
fn a_session_on_two_machines_counts_once() {
    let scratch = Scratch::new();
    for (machine, folder) in [("laptop", "demo"), ("desk", "demo/projects/-home-dev-blog")] {
        let mut options = SyncOptions::new([fixture(folder)]);
        options.machine = machine.into();
        scratch.store.sync(&options, &Control::default()).unwrap();
    }
    assert_all_adds_up(&scratch.store);
    assert_eq!(keys(&scratch, Grouping::Machine, &Filter::default()), ["laptop", "desk"]);
    let mut filter = Filter::default();
    filter.machine = Some("DESK".into());
    assert_eq!(keys(&scratch, Grouping::Project, &filter), ["/home/dev/blog"]);
}
