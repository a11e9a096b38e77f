//! Usage reports, and what they cost.

#[cfg(feature = "cli")]
mod command;
mod prices;
mod reports;

use jiff::tz::TimeZone;
use kinlog::usage::{Bill, UsageReport};
use kinlog::{Filter, Grouping, Prices, Store};

const GROUPINGS: [Grouping; 10] = {
    use Grouping::*;
    [Day, Week, Month, Model, Project, Source, Machine, AgentType, Tree, Session]
};

fn report(store: &Store, by: Grouping, filter: &Filter, zone: &TimeZone) -> UsageReport {
    store.usage(by, filter, zone, &Prices::default()).unwrap()
}

/// Checks every grouping, and every session's responses, against the sessions' own bills.
pub fn assert_all_adds_up(store: &Store) {
    let sessions = store.sessions(&kinlog::Scope::All, &Filter::default(), kinlog::Page::ALL);
    let mut subagents = Bill::default();
    for session in sessions.unwrap().items {
        let mut itemised = Bill::default();
        store.responses(&session.id).unwrap().iter().for_each(|one| itemised += &one.bill());
        assert_eq!(itemised, session.own, "{}", session.id);
        if session.parent.is_some() {
            subagents += &session.own;
        }
    }
    let (prices, bill) = (Prices::default(), store.stats().unwrap().bill);
    let cost = |bill: &Bill| prices.cost(bill).amount.unwrap_or_default().picodollars();
    for by in GROUPINGS {
        let report = report(store, by, &Filter::default(), &TimeZone::UTC);
        assert_eq!((&report.total.bill, &report.total.subagents), (&bill, &subagents), "{by:?}");
        assert_eq!(report.rows.iter().map(|row| cost(&row.bill)).sum::<u128>(), cost(&bill));
    }
}
