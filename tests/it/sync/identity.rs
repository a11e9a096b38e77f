//! A name alone does not make two files one, and a session restores exactly its own.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use kinlog::sync::{ArchivedFile, Environment};
use kinlog::{Control, Store, SyncOptions};
use serde_json::json;

use super::transcript::{Agent, OTHER, ROOT, Transcript, agent};
use crate::sources::Home;
use crate::support::{files_in, fixture, id};

/// What `kinlog restore` writes of `files`.
fn restored(store: &Store, mut files: Vec<ArchivedFile>) -> BTreeMap<PathBuf, Vec<u8>> {
    let to = tempfile::tempdir().unwrap();
    files.retain(|file| file.is_newest);
    let report = store.restore(&files, &to).unwrap();
    assert!(report.failures.is_empty() && report.different.is_empty(), "{report:?}");
    files_in(to.path())
}

fn pi_session(name: &str) -> String {
    let header =
        json!({"type": "session", "id": name, "timestamp": "2026-05-01T10:00:00Z", "cwd": "/shop"});
    let said = json!({"role": "user", "content": format!("The job of {name}.")});
    format!("{header}\n{}\n", json!({"type": "message", "message": said}))
}

fn pi_path(helper: &str) -> String {
    format!("sessions/--shop--/2026-05-01T10-00-00-000Z_lead/{helper}/run-0/session.jsonl")
}

#[test]
fn pis_subagents_come_back_each_at_its_own_path() {
    let home = Home::new();
    for helper in ["a", "b", "c"] {
        home.write(pi_path(helper), pi_session(helper));
    }
    let scratch = home.synced();
    let store = &scratch.store;
    assert_eq!(restored(store, store.all_files().unwrap()), files_in(home.path()));
    let own = restored(store, store.tree_files(&id("pi:b")).unwrap());
    assert_eq!(own, [(pi_path("b").into(), pi_session("b").into())].into());
}

/// The released program wrote this store from the same three files, and took them for one.
#[test]
fn files_that_collided_in_an_earlier_release_come_right_by_one_sync() {
    let folder = tempfile::tempdir().unwrap();
    for (path, bytes) in files_in(&fixture("stores/collided")) {
        fs::create_dir_all(folder.path().join(&path).parent().unwrap()).unwrap();
        fs::write(folder.path().join(path), bytes).unwrap();
    }
    let store = Store::open(&folder).unwrap();
    assert_eq!(store.files(&id("pi:b")).unwrap()[0].home_path, "sessions/run-0/session.jsonl");

    store.sync(&SyncOptions::default(), &Control::default()).unwrap();

    let expected = ["a", "b", "c"].map(|name| (pi_path(name).into(), pi_session(name).into()));
    assert_eq!(restored(&store, store.all_files().unwrap()), expected.into());
    assert!(store.audit().unwrap().is_sound());
    let log = files_in(&folder.path().join("log"));
    store.sync(&SyncOptions::default(), &Control::default()).unwrap();
    assert!(files_in(&folder.path().join("log")) == log, "it is read again only once");
}

#[test]
fn a_session_does_not_restore_another_projects_file_of_the_same_name() {
    let ours = Transcript::of_agent("x").user("Ours.").text();
    let theirs =
        Transcript::of_agent("x").always(json!({"sessionId": OTHER})).user("Theirs.").text();
    // Either may be found before it has a whole line, when it is the start of any file.
    for (our_start, their_start) in [(0, 0), (ours.len(), 0), (ours.len(), 9), (9, theirs.len())] {
        let home = Agent::new();
        home.write_main(Transcript::of(ROOT).user("Go.").text())
            .write("agent-x.jsonl", &ours[..our_start])
            .write("../other/agent-x.jsonl", &theirs[..their_start])
            .sync();
        home.write("agent-x.jsonl", &ours).write("../other/agent-x.jsonl", &theirs).sync();
        let store = &home.scratch.store;

        let mut expected = files_in(&home.home());
        assert_eq!(restored(store, store.all_files().unwrap()), expected);
        expected.retain(|path, _| !path.starts_with("projects/other"));
        assert_eq!(restored(store, store.tree_files(&id(ROOT)).unwrap()), expected);
    }
}

#[test]
fn two_sessions_with_one_path_in_different_homes_are_both_restored() {
    let line = |name: &str| {
        let data = json!({"content": name});
        format!(
            "{}\n",
            json!({"entry_type": "user_message", "conversation_id": name, "data": data})
        )
    };
    let home = Home::new();
    for name in ["desk", "lap"] {
        home.write(format!("{name}/.jeff/sessions/20260501_100000.jsonl"), line(name));
    }
    let scratch = home.synced();
    let store = &scratch.store;
    let mut contents: Vec<_> = restored(store, store.all_files().unwrap()).into_values().collect();
    contents.sort();
    assert_eq!(contents, [line("desk").into_bytes(), line("lap").into_bytes()]);
    let alone = restored(store, store.tree_files(&id("jeff:desk")).unwrap());
    assert_eq!(alone, [("sessions/20260501_100000.jsonl".into(), line("desk").into())].into());
}

#[cfg(target_os = "linux")]
#[test]
fn names_that_are_not_text_come_back_as_they_were() {
    use std::os::unix::ffi::OsStrExt;

    let home = Agent::new();
    home.write_main(Transcript::of(ROOT).user("Go.").text());
    for name in [&b"\xE8.txt"[..], b"\xE9.txt", "\u{FFFD}E9.txt".as_bytes(), b"\xFF/in.txt"] {
        let path = home.path(ROOT).join("tool-results").join(std::ffi::OsStr::from_bytes(name));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, name).unwrap();
    }
    assert_eq!((home.sync().files_changed, home.sync().files_changed), (5, 0));
    let store = &home.scratch.store;
    assert_eq!(restored(store, store.all_files().unwrap()), files_in(&home.home()));
}

#[test]
fn a_side_file_is_listed_with_the_subagent_that_made_it() {
    let home = Agent::new();
    let lister = format!("Untracked:\n{ROOT}/tool-results/b1.txt");
    let result = json!([{"type": "tool_result", "tool_use_id": "ls", "content": lister}]);
    home.write_main(Transcript::of(ROOT).saves("own.txt").user(result).text()).write_sub(
        "agent-a.jsonl",
        Transcript::of_agent("a").saves("b1.txt").saves("pdf-1/").text(),
    );
    for name in ["own.txt", "b1.txt", "pdf-1/page-1.jpg", "unclaimed.txt"] {
        home.write(&format!("{ROOT}/tool-results/{name}"), name);
    }
    home.sync();
    let store = &home.scratch.store;
    let names = |files: Vec<ArchivedFile>| -> Vec<String> {
        files.iter().map(|file| file.home_path.rsplit('/').next().unwrap().into()).collect()
    };
    let own = store.files(&agent("a")).unwrap();
    assert!(own.iter().all(|file| file.session == Some(agent("a"))));
    assert_eq!(names(own), ["agent-a.jsonl", "b1.txt", "page-1.jpg"]);
    let roots = names(store.files(&id(ROOT)).unwrap());
    assert_eq!(roots, [&format!("{ROOT}.jsonl"), "own.txt", "unclaimed.txt"]);
    assert_eq!(restored(store, store.tree_files(&id(ROOT)).unwrap()), files_in(&home.home()));
}

#[test]
fn the_fullest_generation_of_an_overwritten_transcript_is_marked() {
    let whole = pi_session("a");
    let one_line = whole.lines().next().unwrap().replace("/shop", "/blog") + "\n";
    for replacement in [one_line.into_bytes(), vec![0; whole.len()]] {
        let (home, path) = (Home::new(), "sessions/--shop--/2026-05-01T10-00-00-000Z_a.jsonl");
        home.write(path, &whole);
        let scratch = home.synced();
        home.write(path, &replacement);
        scratch.sync(home.path());
        let files = scratch.store.files(&id("pi:a")).unwrap();
        let marks: Vec<_> = files.iter().map(|file| (file.is_newest, file.is_fuller)).collect();
        assert_eq!(marks, [(true, false), (false, true)]);
        assert_eq!(files[1].bytes, whole.len() as u64);
    }
}

#[test]
fn a_project_that_has_moved_lacks_nothing_and_is_put_back_where_it_last_lay() {
    let home = Agent::new();
    let store = &home.scratch.store;
    home.write_main(Transcript::of(ROOT).user("Go.").text()).sync();
    fs::remove_file(home.main()).unwrap();
    let moved = Transcript::of(ROOT).always(json!({"cwd": "/new"})).user("Go.").says("On.", 1);
    let path = format!("../-new/{ROOT}.jsonl");
    home.write(&path, moved.text()).sync();
    let variables = [("CLAUDE_CONFIG_DIR".into(), home.home().into())].into();
    let environment = Environment { home: home.scratch.folder.path().into(), variables };
    let missing = || store.resumption(&id(ROOT), &environment).unwrap().unwrap().missing;
    assert_eq!(missing(), []);

    let before = files_in(&home.home());
    fs::remove_file(home.path(&path)).unwrap();
    store.put_back(&missing(), &environment).unwrap();
    assert_eq!(files_in(&home.home()), before);
}
