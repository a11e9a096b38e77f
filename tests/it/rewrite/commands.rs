//! `forget`, `vacuum` and `audit --salvage` as a user runs them.

use std::fs;

use serde_json::json;

use super::files_holding;
use crate::cli::Home;
use crate::durability::segments;
use crate::support::fixture;

fn count(home: &Home) -> usize {
    home.json(&["list-sessions", "--include-subagents"]).as_array().unwrap().len()
}

#[test]
fn forget_shows_its_plan_and_removes_nothing_without_a_yes() {
    let home = Home::with("demo");
    let dry_run = home.run(&["forget", "agent-a42", "--dry-run"]);
    insta::assert_snapshot!(dry_run + &home.run(&["forget", "e91a"]));
    assert_eq!(count(&home), 7);
}

#[test]
fn a_project_is_forgotten_and_taken_in_again() {
    let (home, demo) = (Home::with("demo"), fixture("demo"));
    let sync = || home.json(&["sync", demo.to_str().unwrap()]);
    assert!(home.run(&["forget", "--project", "dev", "-y"]).contains("more than one project"));
    assert!(home.run(&["forget", "--project", "", "-y"]).ends_with("--- exit 2\n"));

    let forgotten = home.json(&["forget", "--project", "shop", "--yes"]);
    assert_eq!((&forgotten["forgotten"], &forgotten["files"]), (&json!(true), &json!(10)));
    sync();
    assert_eq!(count(&home), 1);
    assert!(files_holding(&home.data_dir(), "checkout").is_empty());

    for tombstone in home.json(&["forget", "--list"]).as_array().unwrap() {
        home.json(&["forget", "--undo", tombstone["id"].as_str().unwrap()]);
    }
    sync();
    assert_eq!(count(&home), 7);
}

#[test]
fn a_salvage_lists_its_losses_and_a_sync_makes_them_good() {
    let home = Home::with("demo");
    let before = home.json(&["list-sessions", "--include-subagents"]);
    assert_eq!(home.run(&["audit", "--salvage"]), "The log is whole. Nothing was changed.\n");
    let segment = &segments(&home.data_dir())[0];
    let mut bytes = fs::read(segment).unwrap();
    bytes[4000] ^= 1;
    fs::write(segment, bytes).unwrap();
    for refused in [&["audit"][..], &["vacuum"], &["forget", "e91a", "-y"]] {
        assert!(home.run(refused).ends_with("--- exit 1\n"), "{refused:?}");
    }

    let salvage = home.json(&["audit", "--salvage"]);
    assert_eq!(salvage["files"].as_array().unwrap().len(), 11);
    assert_eq!(salvage["sessions"].as_array().unwrap().len(), 7);
    home.json(&["sync", fixture("demo").to_str().unwrap()]);
    home.json(&["vacuum"]);
    home.json(&["audit"]);
    assert_eq!(home.json(&["list-sessions", "--include-subagents"]), before);
}

#[test]
fn an_appended_session_is_forgotten_only_by_its_whole_id() {
    let home = Home::with("demo");
    super::say(&kinlog::Store::open(home.data_dir()).unwrap(), "worker-10", None, "Hello.");
    assert!(home.run(&["forget", "worker-1", "--yes"]).ends_with("--- exit 1\n"));
    assert_eq!(count(&home), 8);
    assert!(
        home.run(&["forget", "worker-10", "--yes"]).contains("only copy of 1 appended session")
    );
}
