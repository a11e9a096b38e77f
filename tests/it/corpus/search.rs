//! Phrases that the corpus's sessions are known to hold.

use std::collections::BTreeSet;

use jiff::tz::TimeZone;
use kinlog::search::Found;
use kinlog::{Page, Query, SearchOptions};

use super::{corpus, expected};
use crate::search::{find, query};
use crate::support::Scratch;

#[test]
#[ignore = "needs the corpus"]
fn each_phrase_is_found_in_every_session_that_holds_it() {
    let scratch = Scratch::of(&corpus("claude"));
    let (store, expected) = (&scratch.store, expected("claude"));
    let turns = |found: &Found| {
        BTreeSet::from_iter(
            found.hits.items.iter().map(|hit| (hit.session.id.clone(), hit.ordinal)),
        )
    };
    for (phrase, holders) in expected["sessions_holding"].as_object().unwrap() {
        let found = find(store, &query(&format!("\"{phrase}\"")));
        for holder in holders.as_array().unwrap() {
            assert!(
                found.hits.items.iter().any(|hit| *holder == *hit.session.id),
                "{phrase} in {holder}"
            );
        }
        assert!(found.hits.items.iter().all(|hit| !hit.snippet.highlights.is_empty()), "{phrase}");
    }

    let scan = Query::parse_regex(r"(?i-u)\bpermission\s+denied\b", &TimeZone::UTC).unwrap();
    assert_eq!(turns(&find(store, &scan)), turns(&find(store, &query("\"permission denied\""))));

    let every_turn =
        store.search(&query("after:1970-01-01"), &SearchOptions::new(Page::first(0))).unwrap();
    assert_eq!(every_turn.hits.total, store.stats().unwrap().counts.turns);
}
