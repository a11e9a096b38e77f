//! The order of hits, and pages of them.

use kinlog::search::TextKind;
use kinlog::{Block, Page, Role, SearchOptions};
use serde_json::json;

use super::{add, call, find, holding, on_day, query, ranked, result, said, turn};
use crate::support::Scratch;

#[test]
fn what_was_said_comes_before_what_tools_made() {
    let scratch = Scratch::new();
    let long = format!("cache {}", "and more ".repeat(500));
    add(
        &scratch.store,
        "a",
        [
            turn("output", Role::Tool, vec![result("c", "cache cache cache", false)]),
            said("notice", Role::System, "cache cache"),
            turn("call", Role::Assistant, vec![call("c", "Grep", json!({"pattern": "cache"}))]),
            turn("thought", Role::Assistant, vec![Block::Thinking("the cache".into())]),
            said("reply", Role::Assistant, &long),
            said("prompt", Role::User, "is it the cache?"),
        ],
    );
    assert_eq!(
        ranked(&scratch.store, "cache"),
        ["prompt", "reply", "thought", "call", "notice", "output"]
    );
}

#[test]
fn a_turn_of_several_blocks_is_one_hit_of_the_kind_that_matched() {
    let scratch = Scratch::new();
    let blocks = vec![result("c", "apple pear", false), Block::Text("apple plum".into())];
    add(&scratch.store, "a", [turn("mixed", Role::Assistant, blocks)]);
    let kinds = |text| {
        Vec::from_iter(find(&scratch.store, &query(text)).hits.items.iter().map(|hit| hit.kind))
    };
    assert_eq!(kinds("apple"), [TextKind::Message]);
    assert_eq!(kinds("pear"), [TextKind::ToolResult]);
    assert_eq!(kinds("pear plum"), [TextKind::ToolResult]);
    assert_eq!(kinds("plum -pear"), []);
}

#[test]
fn repeats_of_a_text_follow_the_other_hits() {
    let scratch = Scratch::new();
    let prompts = [(1, "fix it"), (2, "fix it"), (3, "please fix the build"), (4, "fix it")];
    add(
        &scratch.store,
        "a",
        prompts.map(|(on, text)| on_day(on, said(&on.to_string(), Role::User, text))),
    );
    assert_eq!(ranked(&scratch.store, "fix"), ["4", "3", "2", "1"]);
    assert_eq!(ranked(&scratch.store, "it"), ["4", "2", "1"]);
}

#[test]
fn a_file_alone_lists_each_session_before_any_twice() {
    let scratch = Scratch::new();
    let read = |name, on| {
        on_day(on, turn(name, Role::Assistant, vec![call(name, "Read", json!({"path": "a.rs"}))]))
    };
    add(&scratch.store, "old", [read("old1", 1)]);
    add(&scratch.store, "new", [read("new2", 2), read("new3", 3)]);
    assert_eq!(ranked(&scratch.store, "file:a.rs"), ["new3", "old1", "new2"]);
    assert_eq!(ranked(&scratch.store, "tool:read"), ["new3", "new2", "old1"]);

    let mut options = SearchOptions::new(Page::ALL);
    options.one_per_session = true;
    let found = scratch.store.search(&query("a.rs"), &options).unwrap();
    assert_eq!(Vec::from_iter(found.hits.items.iter().map(|hit| &*hit.turn)), ["new3", "old1"]);
    assert_eq!((found.hits.total, found.sessions), (2, 2));
}

#[test]
fn pages_add_up_to_the_whole_answer() {
    let scratch =
        holding(&Vec::from_iter((0..25).map(|number| format!("word {}", "x ".repeat(number % 7)))));
    let page = |offset| {
        let hits = scratch
            .store
            .search(&query("word"), &SearchOptions::new(Page { offset, limit: 4 }))
            .unwrap()
            .hits;
        assert_eq!(hits.total, 25);
        hits.items
    };
    let paged: Vec<_> = (0..32).step_by(4).flat_map(page).collect();
    assert_eq!(paged, find(&scratch.store, &query("word")).hits.items);
    assert!(paged.iter().all(|hit| *hit.turn == hit.ordinal.to_string()));
}
