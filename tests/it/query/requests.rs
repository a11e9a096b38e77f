//! Filters, listings, scopes and summaries.

use jiff::tz::TimeZone;
use kinlog::query::{ListSessions, Named, Summary, Turns, start_of_last_days};
use kinlog::{Grouping, Page};

use super::{append, call, result, says, spawn};
use crate::support::Scratch;

#[test]
fn the_last_days_start_at_a_local_midnight_and_include_today() {
    // Clocks there went forward on 29 March.
    let zone = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
    let now = "2026-03-29T23:00:00Z".parse().unwrap();
    let start = |days| start_of_last_days(days, &zone, now).map(|start| start.to_string());
    assert_eq!(start(1).unwrap(), "2026-03-29T22:00:00Z");
    assert_eq!(start(2).unwrap(), "2026-03-28T23:00:00Z");
    assert_eq!([start(0), start(u64::MAX)], [None, None]);
}

#[test]
fn each_name_chooses_its_value() {
    for &grouping in Grouping::ALL {
        assert_eq!(Grouping::from_name(grouping.name()), Some(grouping));
    }
    assert_eq!(Grouping::from_name("Agent_Type"), Some(Grouping::AgentType));
    assert_eq!(Grouping::from_name("year"), None);
}

#[test]
fn a_listing_has_subagents_only_when_asked() {
    let Scratch { store, .. } = &Scratch::new();
    append(store, "a", [says("Hello")]);
    spawn(store, "b", 1, "", "");
    let ids = |request: ListSessions| -> Vec<_> {
        request
            .run(&store.snapshot().unwrap())
            .unwrap()
            .items
            .iter()
            .map(|session| session.id.to_string())
            .collect()
    };
    let all = ListSessions::new(Page::ALL);
    assert_eq!(ids(all.clone()), ["a"]);
    assert_eq!(ids(all.clone().include_subagents(true)), ["b", "a"]);
    assert_eq!(ids(all.include_subagents(true).subagents_of("a".to_owned())), ["b"]);
}

#[test]
fn turns_are_read_from_any_ordinal_up_to_where_the_session_ended() {
    let Scratch { store, .. } = &Scratch::new();
    let session = append(store, "a", (0..8).map(|_| says("Hello")));
    append(store, "a", [says("Later")]);
    let snapshot = store.snapshot().unwrap();
    let turns = Turns::of(&snapshot, &session).starting_at(3).in_batches_of(2).map(Result::unwrap);
    let turns: Vec<_> = turns.map(|(ordinal, turn)| format!("{ordinal} {}", turn.id)).collect();
    assert_eq!(turns, ["3 t3", "4 t4", "5 t5", "6 t6", "7 t7"]);
}

#[test]
fn a_summary_blames_the_right_tool_and_quotes_real_prompts() {
    let Scratch { store, .. } = &Scratch::new();
    let start = [says("/clear"), says("Why?"), call("c", "Bash"), call("d", "Read")];
    let end = [result("c", "failed"), result("x", "failed"), says("And?"), says("/exit")];
    let blocks = start.into_iter().chain((0..300).map(|_| says("Working"))).chain(end);
    let session = append(store, "a", blocks);
    let summary = Summary::read(&store.snapshot().unwrap(), &session).unwrap();
    assert_eq!(summary.calls_by_tool, [("Bash".into(), 1), ("Read".into(), 1)].into());
    assert_eq!(summary.failures_by_tool, [("(unknown)".into(), 1), ("Bash".into(), 1)].into());
    let quotes = [summary.first_prompt, summary.last_reply, summary.last_prompt];
    assert_eq!(quotes.map(|quote| quote.unwrap().0), [1, 303, 306]);
}

#[cfg(feature = "search")]
#[test]
fn a_filter_covers_whole_days_and_names_what_is_wrong() {
    use kinlog::query::FilterRequest;

    let day = || "2026-01-15".to_owned();
    let request = FilterRequest::default().source(" CODEX".to_owned());
    let filter = request.clone().since(day()).until(day()).build(|| TimeZone::UTC).unwrap();
    assert_eq!(filter.source.unwrap(), "codex");
    assert_eq!(filter.since.unwrap().to_string(), "2026-01-15T00:00:00Z");
    assert_eq!(filter.until.unwrap().to_string(), "2026-01-16T00:00:00Z");

    let why = |request: FilterRequest| request.build(|| TimeZone::UTC).unwrap_err().to_string();
    assert!(why(request.clone().until("soon".to_owned())).starts_with("until: \"soon\" is not"));
    assert!(why(request.source("clade".to_owned())).contains("does not know the agent"));
}

#[cfg(feature = "search")]
#[test]
fn a_scope_and_the_text_do_not_change_how_the_other_is_read() {
    use kinlog::query::Search;
    use kinlog::{Query, SearchOptions};

    let Scratch { store, .. } = &Scratch::new();
    let odd = append(store, "say \"hi\" twice", [says("rm -rf build"), says("Nothing")]);
    append(store, "other", [says("rm -rf build")]);
    let hits = |search: Search| -> Vec<_> {
        let found = search.run(&store.snapshot().unwrap(), &SearchOptions::new(Page::ALL)).unwrap();
        found.hits.items.into_iter().map(|hit| (hit.session.id, hit.ordinal)).collect()
    };
    let flag = Search::new(Query::parse("-rf", &TimeZone::UTC).unwrap());
    assert_eq!(hits(flag.clone().within(&odd.id)), [(odd.id, 0)]);
    assert_eq!(hits(flag.clone().of_source("appended").unwrap()).len(), 2);
    assert_eq!(hits(flag.of_source("codex").unwrap()), []);
}
