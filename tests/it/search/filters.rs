//! Filters, alone, together and negated.

use jiff::tz::{TimeZone, offset};
use kinlog::search::QueryError;
use kinlog::{Error, Page, Query, Role, SearchOptions, SessionStarted, SubagentParent, Usage};
use serde_json::json;

use super::{add, call, day, find, on_day, query, result, said, turn, turns};
use crate::support::{Scratch, id};

/// `shop` with its child `scout`, and `blog`. Each turn's id starts with its session's first letters.
fn archive() -> Scratch {
    let scratch = Scratch::new();
    let store = &scratch.store;
    let edit =
        call("c1", "Edit", json!({"file_path": "/home/dev/shop/src/main.rs", "new": "a\ncart"}));
    let test = call("c2", "Bash", json!({"command": "cargo test >out/Log.txt"}));
    let usage = Usage { output_tokens: 1, ..Usage::default() };
    add(
        store,
        "shop",
        [
            said("sh1", Role::User, "mend the cart"),
            turn("sh2", Role::Assistant, vec![edit, test]).costing("claude-opus-4-6", usage),
            turn("sh3", Role::Tool, vec![result("c1", "edited", false)]),
            turn("sh4", Role::Tool, vec![result("c2", "cart failed", true)]),
        ],
    );
    store.spawn(&id("scout"), SessionStarted::at(day(2)), SubagentParent::new(id("shop"))).unwrap();
    store
        .append_turn(&id("scout"), on_day(2, said("sc1", Role::Assistant, "the cart is here")))
        .unwrap();
    let patch = "*** Begin Patch\n*** Update File: src\\domain.rs\n+ see src/main.rs";
    add(
        store,
        "blog",
        [
            on_day(3, said("b1", Role::User, "no cart")),
            on_day(3, turn("b2", Role::Assistant, vec![call("c2", "apply_patch", json!(patch))])),
        ],
    );
    scratch
}

#[test]
fn each_filter_keeps_what_it_names() {
    let scratch = archive();
    for (text, expected) in [
        ("cart", "b1 sc1 sh1 sh2 sh4"),
        ("cart role:USER", "b1 sh1"),
        ("cart -role:tool -role:user", "sc1 sh2"),
        ("cart project:SHOP", "sc1 sh1 sh2 sh4"),
        ("-project:shop", "b1 b2"),
        ("cart session:sh", "sc1 sh1 sh2 sh4"),
        ("session:scout", "sc1"),
        ("cart session:shop -session:scout", "sh1 sh2 sh4"),
        ("cart model:Opus", "sh1 sh2 sh4"),
        ("cart source:appended role:user", "b1 sh1"),
        ("cart source:claude-code", ""),
        ("cart -has:error", "b1 sc1"),
        ("has:subagent role:user", "sh1"),
        ("has:toolerror", "sh2 sh4"),
        ("tool:bash", "sh2 sh4"),
        ("tool:Edit role:tool", "sh3"),
        ("tool:bas", ""),
        ("role:user -mend", "b1"),
        ("after:2026-01-02", "b1 b2 sc1"),
        ("after:2026-01-02 before:2026-01-03", "sc1"),
        ("-before:\"Jan 3, 2026\"", "b1 b2"),
    ] {
        assert_eq!(turns(&scratch.store, text), expected, "{text}");
    }
}

#[test]
fn a_file_is_named_by_whole_parts_of_its_path() {
    let scratch = archive();
    for (text, expected) in [
        ("file:src/main.rs", "sh2"),
        ("file:./src/main.rs", "sh2"),
        ("file:main", "sh2"),
        ("file:ain.rs", ""),
        ("file:.rs", "b2 sh2"),
        ("file:src/", "b2 sh2"),
        ("file:src/domain.rs", "b2"),
        ("file:log.txt", "sh2"),
    ] {
        assert_eq!(turns(&scratch.store, text), expected, "{text}");
    }
}

#[test]
fn a_day_starts_at_local_midnight() {
    let query = Query::parse("after:2026-01-03", &TimeZone::fixed(offset(13))).unwrap();
    assert_eq!(find(&archive().store, &query).hits.total, 3);
}

#[test]
fn a_hit_in_a_subagent_names_its_parent() {
    let hits = find(&archive().store, &query("here")).hits.items;
    assert_eq!((&hits[0].session.id, &hits[0].session.parent), (&id("scout"), &Some(id("shop"))));
}

#[test]
fn tools_are_counted_by_the_turns_that_call_them() {
    let tools = archive().store.tools().unwrap();
    assert_eq!(
        Vec::from_iter(tools),
        [("Bash".into(), 1), ("Edit".into(), 1), ("apply_patch".into(), 1)]
    );
}

#[test]
fn a_filter_that_can_mean_nothing_is_an_error() {
    let parse = |text| Query::parse(text, &TimeZone::UTC).unwrap_err();
    assert!(matches!(parse("a after:2026-02-30"), QueryError::Date(_)));
    assert!(matches!(parse("a before:01/02/2026"), QueryError::Date(_)));
    assert!(matches!(parse("role:robot"), QueryError::UnknownValue { .. }));
    assert!(matches!(parse("has:cake"), QueryError::UnknownValue { .. }));

    let scratch = archive();
    let search =
        |text| scratch.store.search(&query(text), &SearchOptions::new(Page::ALL)).unwrap_err();
    assert!(matches!(search("session:nobody"), Error::UnknownSession(_)));
    assert!(matches!(search("session:s"), Error::AmbiguousSession { .. }));
    assert!(matches!(search("source:claud"), Error::UnknownSource(_)));
}
