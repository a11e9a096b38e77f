//! What each command shows for the demo's sample.

use std::fs;

use insta::assert_snapshot;

use super::Home;
use crate::sync::transcript::{ROOT, Transcript};

const NESTED: &str = "agent-a7c3";

#[test]
fn demo() {
    assert_snapshot!(Home::new().run(&["demo"]));
}

#[test]
fn listings() {
    let home = Home::with("demo");
    assert_snapshot!(home.session(&[
        &["list-sessions"],
        &["list-sessions", "--limit", "1"],
        &["list-sessions", "--subagents-of", "04fb"],
        &["list-sessions", "--include-subagents", "--project", "SHOP", "--until", "2026-12-14"],
        &["list-sessions", "--timezone", "Asia/Tokyo", "--project", "blog"],
        &["list-projects", "--sort", "tokens"],
        &["tree", "04fb"],
        &["tree", "04fb", "--depth", "1"],
        &["problems"],
    ]));
}

#[test]
fn conversations() {
    assert_snapshot!(
        Home::with("demo")
            .session(&[&["show", "04fb", "--limit", "5"], &["show", NESTED, "--from", "2"],])
    );
}

#[test]
fn json_fields() {
    let home = Home::with("demo");
    let host = format!("{:?}", gethostname::gethostname());
    let pretty = |arguments: &[&str]| {
        home.portable(format!("{:#}", home.json(arguments))).replace(&host, "$HOST")
    };
    assert_snapshot!("show_json", pretty(&["show", NESTED, "--limit", "2"]));
    assert_snapshot!("projects_json", pretty(&["list-projects", "--limit", "1"]));

    let (tree, stats) = (home.json(&["tree", "04fb"]), home.json(&["stats"]));
    assert_eq!(tree["children"].as_array().unwrap().len(), tree["subagent_count"]);
    assert_eq!([&stats["sessions"], &stats["subagent_sessions"], &stats["turns"]], [7, 4, 43]);
    assert_eq!(home.run(&["replay", "--json"]).lines().count(), stats["events"]);
}

#[test]
fn mistakes() {
    assert_snapshot!(Home::with("demo").session(&[
        &["show", "zzz"],
        &["show", "agent-a"],
        &["list-sessions", "--since", "someday"],
        &["sync", "no-such-folder"],
        &["sync", "store"],
        &["sync", "--exclude", "a[b"],
        &["restore", "--to", "out", "--generation", "xyz"],
        &["--config", "none.toml", "stats"],
    ]));
}

#[test]
fn every_answer_outlives_the_transcripts_and_all_that_was_derived() {
    let home = Home::with_claude(&Transcript::of(ROOT).user("Fix the cart").says("Fixed.", 5));
    home.json(&["sync"]);
    let answers = || {
        home.session(&[
            &["list-sessions", "--json"],
            &["show", ROOT],
            &["replay"],
            &["files", ROOT],
        ])
    };
    let before = answers();
    fs::remove_dir_all(home.path().join(".claude")).unwrap();
    fs::remove_dir_all(home.data_dir().join("derived")).unwrap();
    home.json(&["rebuild"]);
    assert_eq!(answers(), before);
    assert_eq!(home.json(&["audit"])["ok"], true);
}

#[test]
fn completions_and_man_pages_know_the_commands() {
    let home = Home::new();
    assert!(home.run(&["completions", "zsh"]).contains("--include-subagents"));
    assert_eq!(home.run(&["man", "--to", "pages"]), "");
    assert!(
        fs::read_to_string(home.path().join("pages/kinlog-sync.1")).unwrap().contains("exclude")
    );
}
