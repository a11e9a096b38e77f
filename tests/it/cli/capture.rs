//! Where `sync` looks, and how `restore` and `resume` give files back.

use std::fs;

use serde_json::json;

use super::Home;
use crate::support::{files_in, fixture};
use crate::sync::transcript::{ROOT, Transcript};

fn hello() -> Transcript {
    Transcript::of(ROOT).user("Hello")
}

#[test]
fn claude_config_dir_takes_the_place_of_the_usual_folder() {
    let home = Home::with_claude(&hello());
    let mut command = home.command(&["sync"]);
    command.env("CLAUDE_CONFIG_DIR", fixture("demo"));
    assert!(home.transcript(command, "").contains("New: 7 sessions (4 subagents)"));
    assert_eq!(home.json(&["sync"])["new_sessions"], 1);
    assert_eq!(home.run(&["sync"]), "Nothing new in 1 file.\n");
}

#[test]
fn an_empty_home_is_told_where_sync_looked() {
    let shown = Home::new().run(&["sync"]);
    assert!(shown.contains("$HOME/.claude/projects") && !shown.contains("--- exit"), "{shown}");
}

#[test]
fn the_config_file_adds_sources_and_exclusions_however_it_is_saved() {
    let home = Home::with_claude(&hello());
    let config = format!(
        "\u{feff}sources = [{:?}]\r\n\r\nexclude = [\"*BLOG\", \"~/.claude\"]\r\nmachine = \"desk\"\r\n",
        fixture("demo")
    );
    fs::create_dir(home.data_dir()).unwrap();
    fs::write(home.data_dir().join("config.toml"), config).unwrap();
    assert_eq!(home.json(&["sync", "--exclude", "subagents"])["new_sessions"], 2);
    assert_eq!(home.json(&["files", "04fb"])[0]["machine"], "desk");
}

#[test]
fn a_line_that_is_not_understood_is_reported_and_is_no_failure() {
    let home = Home::with_claude(&hello().line(json!({"type": "hologram"})));
    let shown = home.run(&["sync"]);
    assert!(shown.ends_with("1 line archived but not understood; `kinlog problems` lists them.\n"));
    let expected = format!("{ROOT}.jsonl:2: unknown: a record of unknown type \"hologram\"\n");
    assert!(home.run(&["problems"]).ends_with(&expected));
}

#[test]
fn restore_gives_the_same_tree_and_fails_rather_than_overwrite() {
    let home = Home::with("demo");
    assert_eq!(home.json(&["restore", "--to", "out"])["written"], 11);
    assert_eq!(files_in(&home.path().join("out")), files_in(&fixture("demo")));

    let file = home.json(&["files", "b7e2"])[0]["path"].take();
    fs::write(home.path().join("out").join(file.as_str().unwrap()), "mine").unwrap();
    insta::assert_snapshot!(home.run(&["restore", "--to", "out", "b7e2", "e91a"]));
}

#[test]
fn an_earlier_generation_can_be_restored() {
    let home = Home::with_claude(&hello());
    home.json(&["sync"]);
    fs::write(home.transcript_path(), Transcript::of(ROOT).user("Goodbye").text()).unwrap();
    home.json(&["sync"]);

    let earlier = home.json(&["files", ROOT])[1].take();
    let prefix = earlier["generation"].as_str().unwrap()[..6].to_uppercase();
    home.json(&["restore", "--to", "out", "--generation", &prefix]);
    let restored = home.path().join("out").join(earlier["path"].as_str().unwrap());
    assert_eq!(fs::read_to_string(restored).unwrap(), hello().text());
}

#[test]
fn resume_quotes_the_folder_and_puts_deleted_files_back_when_asked() {
    let main = Transcript::of(ROOT).always(json!({"cwd": "/home/dev/a b;$(c)"})).user("Hello");
    let home = Home::with_claude(&main);
    home.json(&["sync"]);
    fs::remove_dir_all(home.path().join(".claude")).unwrap();
    insta::assert_snapshot!(home.session(&[
        &["resume", "1111"],
        &["resume", "1111", "--restore"],
        &["resume", "1111"],
    ]));
    assert_eq!(fs::read_to_string(home.transcript_path()).unwrap(), main.text());
}
