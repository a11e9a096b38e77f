//! `backup` and `merge` as a user runs them.

use std::fs;

use serde_json::Value;

use super::chat;
use crate::cli::Home;
use crate::support::fixture;
use crate::sync::transcript::{OTHER, ROOT, Transcript};

/// A home that has synced `transcript` under the name `machine`.
pub fn home(machine: &str, transcript: &Transcript) -> Home {
    let home = Home::with_claude(transcript);
    fs::create_dir(home.data_dir()).unwrap();
    fs::write(home.data_dir().join("config.toml"), format!("machine = {machine:?}")).unwrap();
    home.json(&["sync"]);
    home
}

fn column<'a>(rows: &'a Value, name: &str) -> Vec<&'a Value> {
    rows.as_array().unwrap().iter().map(|row| &row[name]).collect()
}

#[test]
fn after_a_merge_queries_tell_the_machines_apart() {
    let (desk, laptop) = (home("desk", &chat(1)), home("Laptop", &chat(1)));
    let trip = Transcript::of(OTHER).user("Question on a train").says("Yes", 40);
    fs::write(laptop.transcript_path().with_file_name(format!("{OTHER}.jsonl")), trip.text())
        .unwrap();
    laptop.json(&["sync"]);
    let backup = desk.path().join("from-laptop");
    laptop.json(&["backup", backup.to_str().unwrap()]);
    assert_eq!(desk.json(&["import", "from-laptop"])["new_sessions"], 1);

    let listed = |machine| desk.json(&["list-sessions", "--machine", machine]);
    assert_eq!(column(&listed("desk"), "id"), [ROOT]);
    assert_eq!(column(&listed("laptop"), "id").len(), 2);
    assert_eq!(desk.json(&["search", "question machine:desk"])["total"], 1);
    assert_eq!(desk.json(&["search", "question machine:laptop"])["total"], 2);
    assert_eq!(desk.json(&["usage", "--machine", "desk"])["total"]["output_tokens"], 1);
    let rows = &desk.json(&["usage", "--by", "machine"])["rows"];
    assert_eq!(column(rows, "key"), ["Laptop"]);
    assert_eq!(column(rows, "output_tokens"), [41]);
}

#[test]
fn another_machines_tombstone_removes_nothing_unasked() {
    let (desk, laptop) = (home("desk", &chat(1)), home("laptop", &chat(1)));
    laptop.json(&["forget", ROOT, "--yes"]);
    let other = laptop.data_dir();
    let merge = |flags: &[&str]| desk.run(&[&["merge", other.to_str().unwrap()], flags].concat());
    let sessions = || desk.json(&["stats"])["sessions"].take();

    let refusal = merge(&[]);
    assert!(
        refusal.contains(ROOT) && refusal.contains("--keep merges without\n--- exit 1"),
        "{refusal}"
    );
    assert_eq!(merge(&["--keep"]), "No new sessions, turns or files.\n");
    assert_eq!(sessions(), 1);
    assert!(merge(&["--yes"]).contains("Forgot 1 session."));
    assert_eq!(sessions(), 0);
}

#[test]
fn a_wrong_folder_gets_its_cause_and_a_way_on() {
    let home = home("desk", &chat(1));
    let commands: &[&[&str]] =
        &[&["merge", "absent"], &["merge", ".claude"], &["merge", "store"], &["backup", ".claude"]];
    insta::assert_snapshot!(home.session(commands));
    assert!(!home.path().join("absent").exists() && !home.path().join(".claude/log").exists());
}

#[test]
fn a_ccvault_database_is_imported_by_its_name_or_its_folders() {
    let home = Home::new();
    let script = fs::read_to_string(fixture("agents/ccvault/ccvault.db.sql")).unwrap();
    fs::create_dir(home.path().join(".ccvault")).unwrap();
    let database = rusqlite::Connection::open(home.path().join(".ccvault/ccvault.db")).unwrap();
    database.execute_batch(&script).unwrap();

    let added = home.json(&["import", ".ccvault/ccvault.db"])["new_sessions"].take();
    assert!(added != 0 && added == home.json(&["stats"])["sessions"]);
    assert_eq!(home.json(&["merge", ".ccvault"])["new_sessions"], 0);
}
