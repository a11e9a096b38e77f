//! Maka's lineage, and its storage as it moves from files to a database.

use kinlog::{Lifecycle, SpawnedBy};
use serde_json::{Value, json};

use super::{Home, problems};
use crate::support::Scratch;

fn with_header(mut header: Value) -> Scratch {
    let home = Home::new();
    header["id"] = "child".into();
    let prompt = json!({"type": "user", "id": "m1", "turnId": "t1", "ts": 5, "text": "Go."});
    home.write("workspaces/default/sessions/child/session.jsonl", format!("{header}\n{prompt}\n"));
    home.synced()
}

fn relation() -> Value {
    json!({"kind": "subagent", "parentSessionId": "lead", "lifecycle": "foreground",
        "spawnedBy": {"parentRunId": "r", "parentTurnId": "t", "toolCallId": "c"}})
}

#[test]
fn the_whole_relation_is_kept() {
    let scratch = with_header(json!({"subagentParent": relation()}));
    let child = scratch.session("child");
    let step = SpawnedBy {
        run_id: "r".parse().ok(),
        turn_id: "t".parse().ok(),
        tool_call_id: "c".parse().ok(),
    };
    assert_eq!(child.parent.as_deref(), Some("maka:lead"));
    assert_eq!((child.spawned_by, child.lifecycle), (Some(step), Some(Lifecycle::Foreground)));
    assert_eq!(problems(&scratch), Vec::<String>::new());
}

#[test]
fn a_header_without_a_relation_is_a_root() {
    let child = with_header(json!({})).session("child");
    assert_eq!((child.parent, child.origin), (None, None));
}

#[test]
fn mixed_lineage_is_archived_and_reported() {
    let mut crowded = relation();
    crowded["swarm"] = json!({"swarmId": "s", "itemId": "i"});
    crowded["graph"] = json!({"graphId": "g", "workId": "w", "operatorId": "o"});
    let copy = json!({"kind": "branch", "sourceSessionId": "other"});
    for (header, report) in [
        (json!({"subagentParent": relation(), "parentSessionId": "other"}), "also has an origin"),
        (json!({"subagentParent": relation(), "conversationCopy": copy}), "also has an origin"),
        (json!({"subagentParent": relation(), "revisionIndex": 2}), "a part of"),
        (json!({"branchOfTurnId": "t"}), "a part of"),
        (json!({"subagentParent": crowded}), "both a swarm and a graph"),
        (json!({"subagentRuntime": {}}), "without a parent"),
        (json!({"conversationCopy": copy, "revisionParentSessionId": "other"}), "in a revision"),
    ] {
        let scratch = with_header(header);
        assert_eq!(scratch.session("child").turn_count, 1);
        let problems = problems(&scratch);
        assert!(matches!(&problems[..], [problem] if problem.contains(report)), "{problems:?}");
    }
}

#[cfg(feature = "sqlite")]
#[test]
fn files_left_beside_their_imported_rows_count_once() {
    let scratch = Home::of("maka-runtime").synced();
    let before = super::answers(&scratch);
    scratch.sync(Home::of("maka-files").path());
    scratch.sync(Home::of("maka-sessions").path());
    assert_eq!(super::answers(&scratch), before);
}
