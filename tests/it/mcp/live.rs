//! A server that stays open while others change the store.

use std::fs;

use serde_json::json;

use super::client::{Client, synced};
use crate::sync::transcript::{OTHER, ROOT, Transcript};

#[test]
fn it_sees_syncs_rebuilds_and_rewrites() {
    let main = Transcript::of(ROOT).user("A kumquat");
    let home = synced(&main);
    let mut client = Client::start(&home);
    // Through the catalog, the index and the log: sessions, hits, and the turns of ROOT.
    let mut seen = || {
        let turns = client.call("get_turns", json!({"session_id": ROOT}))["turns"].take();
        json!([
            client.call("list_sessions", json!({}))["total"],
            client.call("search_conversations", json!({"query": "kumquat"}))["total"],
            turns.as_array().unwrap().len(),
        ])
    };
    assert_eq!(seen(), json!([1, 1, 1]));

    let main = main.says("Another kumquat", 1);
    home.write_claude(&main);
    let other = home.transcript_path().with_file_name(format!("{OTHER}.jsonl"));
    fs::write(other, Transcript::of(OTHER).user("A secret kumquat").text()).unwrap();
    for command in ["sync", "rebuild", "vacuum"] {
        home.json(&[command]);
        assert_eq!(seen(), json!([2, 3, 2]), "after {command}");
    }

    home.json(&["forget", OTHER, "--yes"]);
    assert_eq!(seen(), json!([1, 2, 2]));

    fs::remove_dir_all(home.data_dir().join("derived")).unwrap();
    assert_eq!(seen(), json!([1, 2, 2]));
    home.write_claude(&main.user("A last kumquat"));
    home.json(&["sync"]);
    assert_eq!(seen(), json!([1, 3, 3]));
    assert!(client.refusal("get_turns", json!({"session_id": OTHER})).starts_with("no session"));
}
