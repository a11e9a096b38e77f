//! What goes with a forgotten subagent goes in whichever order its files arrive.

use std::fs;

use serde_json::json;

use super::{assert_sound, files_holding, forget};
use crate::support::id;
use crate::sync::transcript::{Agent, OTHER, ROOT, Transcript, agent};

const SECRET: &str = "quokkazebra";

fn root() -> Transcript {
    Transcript::of(ROOT).user("Go.").calls("Agent", "to-a", json!({"prompt": "A."}))
}

fn subagent() -> Transcript {
    Transcript::of_agent("a").user("A.")
}

/// A store that has forgotten the subagent `a`, when its transcript was `so_far`.
fn without_a(so_far: &Transcript) -> Agent {
    let home = Agent::new();
    home.write_main(root().text()).write_sub("agent-a.jsonl", so_far.text()).sync();
    forget(&home.scratch.store, &agent("a"));
    home
}

fn assert_only_the_root_is_left(home: &Agent) {
    let store = &home.scratch.store;
    let files: Vec<_> = store.all_files().unwrap().into_iter().map(|file| file.session).collect();
    assert_eq!(files, [Some(id(ROOT))]);
    assert!(files_holding(store.dir(), SECRET).is_empty());
    assert_sound(store);
}

#[test]
fn its_side_files_go_with_it_and_stay_out() {
    let home = Agent::new();
    home.write_main(root().text())
        .write_sub("agent-a.jsonl", subagent().saves("big.txt").text())
        .write(&format!("{ROOT}/tool-results/big.txt"), SECRET)
        .sync();
    assert_eq!(forget(&home.scratch.store, &agent("a")).files, 2);
    fs::remove_file(home.path(&format!("{ROOT}/subagents/agent-a.jsonl"))).unwrap();
    home.sync();
    assert_only_the_root_is_left(&home);
}

#[test]
fn a_side_file_that_a_survivor_also_made_stays() {
    let home = Agent::new();
    home.write_main(root().saves("big.txt").text())
        .write_sub("agent-a.jsonl", subagent().saves("big.txt").text())
        .write(&format!("{ROOT}/tool-results/big.txt"), "Shared.")
        .sync();
    assert_eq!(forget(&home.scratch.store, &agent("a")).files, 1);
    assert_eq!(home.scratch.store.files(&id(ROOT)).unwrap().len(), 2);
}

#[test]
fn a_later_child_and_side_file_go_in_any_order_of_syncs() {
    let grown = subagent().calls("Agent", "to-b", json!({"prompt": SECRET})).saves("big.txt");
    let writes = [
        (format!("{ROOT}/subagents/agent-a.jsonl"), grown.text()),
        (format!("{ROOT}/subagents/agent-b.jsonl"), Transcript::of_agent("b").user(SECRET).text()),
        (
            format!("{ROOT}/subagents/agent-b.meta.json"),
            json!({"toolUseId": "to-b", "description": SECRET}).to_string(),
        ),
        (format!("{ROOT}/tool-results/big.txt"), SECRET.into()),
    ];
    for order in [[0, 1, 2, 3], [0, 2, 3, 1], [1, 2, 3, 0], [2, 0, 1, 3], [3, 1, 0, 2]] {
        let home = without_a(&subagent());
        let mut removed = 0;
        for (name, text) in order.map(|index| &writes[index]) {
            removed += home.write(name, text).sync().sessions_removed;
        }
        assert_only_the_root_is_left(&home);
        let position = |wanted| order.iter().position(|&index| index == wanted);
        assert_eq!(removed, u64::from(position(1) < position(0)), "{order:?}");
    }
}

#[test]
fn a_child_that_was_dispatched_before_the_forgetting_stays_out_without_its_parents_file() {
    let home = without_a(&subagent().calls("Agent", "to-b", json!({"prompt": SECRET})));
    fs::remove_file(home.path(&format!("{ROOT}/subagents/agent-a.jsonl"))).unwrap();
    home.write_sub("agent-b.jsonl", Transcript::of_agent("b").user(SECRET).text()).sync();
    assert_only_the_root_is_left(&home);
}

#[test]
fn a_survivors_child_with_the_same_prompt_comes_in() {
    let home = without_a(&subagent().calls("Agent", "to-b", json!({"prompt": "Test."})));
    home.write_main(root().calls("Agent", "to-c", json!({"prompt": "Test."})).text())
        .write_sub("agent-c.jsonl", Transcript::of_agent("c").user("Test.").text())
        .sync();
    assert_eq!(home.session("agent-c").parent, Some(id(ROOT)));
}

#[test]
fn bytes_that_were_archived_before_they_named_their_session_go_once_they_do() {
    let home = Agent::new();
    home.write_main(root().text())
        .write(&format!("{OTHER}.jsonl"), Transcript::of(OTHER).user("Other.").text())
        .sync();
    forget(&home.scratch.store, &id(OTHER));
    let flat = Transcript::of_agent("x").always(json!({"sessionId": OTHER})).user(SECRET).text();
    home.write("agent-x.jsonl", &flat[..flat.len() - 3]).sync();
    assert!(!files_holding(home.scratch.store.dir(), SECRET).is_empty());
    home.write("agent-x.jsonl", flat).sync();
    assert_only_the_root_is_left(&home);
}

#[test]
fn a_forgotten_file_is_read_once_and_then_only_when_it_changes() {
    let home = without_a(&subagent());
    home.sync();
    let (store, log) = (&home.scratch.store, home.log_bytes());
    let report = home.sync();
    assert_eq!((report.files_forgotten, report.files_examined, home.log_bytes()), (1, 0, log));

    home.write_sub("agent-a.jsonl", subagent().says(SECRET, 1).text());
    assert_eq!((home.sync().files_examined, home.sync().files_examined), (1, 0));
    store.lift_tombstones(&[agent("a").as_str()]).unwrap();
    assert_eq!(home.sync().added.subagents, 1);
}
