//! A snapshot answers from one point of the log, whatever happens to the store meanwhile.

use kinlog::{Control, Page, Snapshot};

use super::{append, says, spawn};
use crate::support::{Scratch, fixture, id};

fn answers(snapshot: &Snapshot) -> (u64, usize, Vec<String>) {
    let turns = snapshot.turns(&id("a"), Page::ALL).unwrap().items;
    let texts = turns.iter().map(|turn| turn.blocks[0].text().to_owned()).collect();
    (snapshot.stats().unwrap().counts.sessions, snapshot.children(&id("a")).unwrap().len(), texts)
}

#[test]
fn appends_syncs_and_rewrites_neither_wait_for_it_nor_change_it() {
    let scratch = Scratch::new();
    let store = &scratch.store;
    append(store, "a", [says("First")]);
    let snapshot = store.snapshot().unwrap();

    append(store, "a", [says("Second")]);
    spawn(store, "b", 1, "", "");
    scratch.sync(&fixture("demo"));
    store.rebuild().unwrap();
    store.vacuum(&Control::default()).unwrap();

    assert_eq!(answers(&snapshot), (1, 0, vec!["First".into()]));
    assert_eq!(answers(&store.snapshot().unwrap()), (9, 1, vec!["First".into(), "Second".into()]));
}

#[cfg(feature = "search")]
#[test]
fn a_search_finds_nothing_that_was_indexed_later() {
    let scratch = Scratch::new();
    let store = &scratch.store;
    append(store, "a", [says("The checkout works")]);
    let snapshot = store.snapshot().unwrap();
    append(store, "a", [says("The checkout is broken")]);
    scratch.sync(&fixture("demo"));
    store.rebuild().unwrap();

    let query = kinlog::Query::parse("checkout", &jiff::tz::TimeZone::UTC).unwrap();
    let options = kinlog::SearchOptions::new(Page::ALL);
    assert!(store.search(&query, &options).unwrap().hits.total > 2);
    assert_eq!(snapshot.search(&query, &options).unwrap().hits.total, 1);
}
