//! Rollouts that are moved, compressed, migrated or forked.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use kinlog::Control;

use super::{Home, answers, files_of, problems};
use crate::support::{Scratch, id, tokens};

const ROOT: &str = "019e7044-8800-7000-8000-000000000001";
const CHILD: &str = "019e7044-af10-7000-8000-000000000002";

fn rollout(thread: &str) -> (PathBuf, String) {
    let is_its = |path: &PathBuf| path.to_string_lossy().contains(thread);
    let (path, bytes) = files_of("codex").into_iter().find(|(path, _)| is_its(path)).unwrap();
    (path, String::from_utf8(bytes).unwrap())
}

fn own(scratch: &Scratch, thread: &str) -> [u64; 4] {
    tokens(&scratch.store.session(&id(thread)).unwrap().own)
}

#[test]
fn an_archived_and_compressed_rollout_is_the_same_file() {
    let (home, (path, text)) = (Home::of("codex"), rollout(ROOT));
    let scratch = home.synced();
    let (before, stored) = (answers(&scratch), scratch.store.stats().unwrap().events);

    fs::remove_file(home.path().join(&path)).unwrap();
    let packed =
        Path::new("archived_sessions").join(path.file_name().unwrap()).with_extension("jsonl.zst");
    home.write(packed, zstd::encode_all(text.as_bytes(), 3).unwrap());
    assert_eq!(scratch.sync(home.path()).files_changed, 1);
    assert_eq!(scratch.store.stats().unwrap().events, stored);
    assert_eq!(answers(&scratch), before);
    assert_eq!(answers(&home.synced()), before);
}

#[test]
fn a_rollout_that_is_unpacked_and_resumed_counts_once() {
    let (home, (path, text)) = (Home::new(), rollout(ROOT));
    let opening = &text[..text.len() / 2];
    home.write(path.with_extension("jsonl.zst"), zstd::encode_all(opening.as_bytes(), 3).unwrap());
    let scratch = home.synced();
    home.write(path, &text);
    scratch.sync(home.path());
    assert_eq!(own(&scratch, ROOT), [1100, 130, 0, 1400]);
    assert_eq!(problems(&scratch), Vec::<String>::new());
}

#[test]
fn a_broken_compressed_file_is_a_failure_that_names_it() {
    let (home, scratch) = (Home::new(), Scratch::new());
    home.write(rollout(ROOT).0.with_extension("jsonl.zst"), "not zstd");
    let report =
        scratch.store.sync(&kinlog::SyncOptions::new([home.path()]), &Control::default()).unwrap();
    assert!(
        matches!(&report.failures[..], [failure] if failure.to_string().contains(".jsonl.zst"))
    );
}

#[test]
fn a_migration_in_place_changes_no_answer() {
    let home = Home::of("codex");
    let scratch = home.synced();
    let before = answers(&scratch);
    for (path, text) in [rollout(ROOT), rollout(CHILD)] {
        let mut lines: Vec<Value> = text.lines().map(|line| line.parse().unwrap()).collect();
        let header = lines.remove(0);
        lines.retain(|line| {
            line["type"] != "session_meta" && line["payload"]["type"] != "user_message"
        });
        let numbered = [header].into_iter().chain(lines).zip(0..).map(|(mut line, ordinal)| {
            line["ordinal"] = ordinal.into();
            format!("{line}\n")
        });
        home.write(path, numbered.collect::<String>());
    }
    assert_eq!(scratch.sync(home.path()).added.turns, 0);
    assert_eq!(answers(&scratch), before);
}

#[test]
fn copied_history_is_not_billed_even_without_the_parent() {
    let (home, (path, text)) = (Home::new(), rollout(CHILD));
    home.write(path, text);
    assert_eq!(own(&home.synced(), CHILD), [1100, 80, 0, 400]);
}

#[test]
fn siblings_that_spend_the_same_are_both_billed() {
    let (home, (path, text)) = (Home::of("codex"), rollout(CHILD));
    let twin = CHILD.replace("0002", "0007");
    let text = text.replace(CHILD, &twin).replace("b2f8-7000", "b2f9-7000");
    home.write(path.to_string_lossy().replace(CHILD, &twin), text);
    let scratch = home.synced();
    assert_eq!([own(&scratch, CHILD), own(&scratch, &twin)], [[1100, 80, 0, 400]; 2]);
}

#[test]
fn without_times_in_turn_ids_the_parent_decides_what_was_copied() {
    let home = Home::new();
    for (path, text) in [rollout(ROOT), rollout(CHILD)] {
        home.write(path, text.replace("-7000-8000-000000000009", ""));
    }
    let scratch = home.synced();
    assert_eq!(
        [own(&scratch, ROOT), own(&scratch, CHILD)],
        [[1100, 130, 0, 1400], [1100, 80, 0, 400]]
    );
}

#[test]
fn a_reverted_thread_is_one_session_of_two_files() {
    let (home, (path, text)) = (Home::of("codex"), rollout(ROOT));
    let prompt =
        r#"{"type":"response_item","payload":{"type":"message","role":"user","content":"Again."}}"#;
    let reverted =
        path.to_string_lossy().replace(".jsonl", "_019e7050-0000-7000-8000-000000000001.jsonl");
    let before = home.synced().store.session(&id(ROOT)).unwrap().turn_count;
    home.write(reverted, format!("{}\n{prompt}\n", text.lines().next().unwrap()));
    let scratch = home.synced();
    assert_eq!(scratch.store.session(&id(ROOT)).unwrap().turn_count, before + 1);
    assert_eq!(scratch.store.files(&id(ROOT)).unwrap().len(), 2);
}

#[test]
fn a_damaged_header_does_not_hand_the_file_to_the_parent() {
    let (home, (path, text)) = (Home::new(), rollout(CHILD));
    home.write(path, text.replacen(r#""}}}}}"#, "", 1));
    let scratch = home.synced();
    assert_eq!(problems(&scratch).len(), 1);
    let sessions = scratch.sessions();
    assert_eq!(sessions.iter().map(|session| &*session.id).collect::<Vec<_>>(), [CHILD]);
}
