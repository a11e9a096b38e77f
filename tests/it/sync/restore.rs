//! Files come back as they were, and only where they were asked for.

use std::fs;

use kinlog::sync::Environment;
use serde_json::json;

use super::transcript::{Agent, OTHER, ROOT, Transcript, agent};
use crate::support::{files_in, id};

fn family() -> Agent {
    let home = Agent::new();
    home.write_main(Transcript::of(ROOT).user("Go").text());
    home.write_sub("agent-a1.jsonl", Transcript::of_agent("a1").user("Look").text());
    home.write_sub("agent-a1.meta.json", json!({"agentType": "Explore"}));
    home.write_sub("agent-silent.meta.json", json!({"agentType": "Plan"}));
    home.write(&format!("{ROOT}/tool-results/shots/1.png"), [0x89, 0, 0xff]);
    home.write(&format!("{ROOT}/tool-results/empty.txt"), "");
    home.write("agent-flat.jsonl", Transcript::of_agent("flat").user("Look").text()).sync();
    home
}

#[test]
fn a_session_brings_its_subagents_and_side_files_and_nothing_else() {
    let (home, to) = (family(), tempfile::tempdir().unwrap());
    let (store, before) = (&home.scratch.store, files_in(&home.home()));
    home.write(&format!("{OTHER}.jsonl"), Transcript::of(OTHER).user("Other").text()).sync();

    store.restore(&store.tree_files(&id(ROOT)).unwrap(), &to).unwrap();
    assert_eq!(files_in(to.path()), before);
    assert_eq!(store.files(&agent("a1")).unwrap().len(), 2);
}

#[test]
fn nothing_is_overwritten() {
    let home = family();
    let store = &home.scratch.store;
    let edited = Transcript::of(ROOT).user("No").text();
    fs::remove_file(home.write_main(&edited).path("agent-flat.jsonl")).unwrap();

    let report = store.restore(&store.all_files().unwrap(), home.home()).unwrap();
    assert_eq!((report.written, report.identical, report.different), (1, 5, vec![home.main()]));
    assert_eq!(fs::read_to_string(home.main()).unwrap(), edited);
}

#[test]
fn no_name_leads_out_of_the_folder() {
    let (home, outer) = (family(), tempfile::tempdir().unwrap());
    let store = &home.scratch.store;
    let absolute = outer.path().join("absolute").display().to_string();
    let names = ["../up", "a/../../up", &absolute, "a//b", "./a", "a/", "", ".."];
    let files = names.map(|name| {
        let mut file = store.all_files().unwrap().remove(0);
        file.home_path = name.into();
        file
    });
    let report = store.restore(&files, outer.path().join("to")).unwrap();
    assert_eq!((report.failures.len(), files_in(outer.path()).len()), (names.len(), 0));
}

#[cfg(unix)]
#[test]
fn no_link_is_followed() {
    let (home, to, outside) =
        (family(), tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let (store, project) = (&home.scratch.store, to.path().join("projects/-home-dev-shop"));
    fs::create_dir_all(&project).unwrap();
    std::os::unix::fs::symlink(&outside, project.join(ROOT)).unwrap();
    std::os::unix::fs::symlink(outside.path().join("file"), project.join("agent-flat.jsonl"))
        .unwrap();

    let report = store.restore(&store.all_files().unwrap(), &to).unwrap();
    assert_eq!((report.written, report.different.len(), report.failures.len()), (1, 1, 5));
    assert_eq!(fs::read_dir(&outside).unwrap().count(), 0);
}

#[cfg(unix)]
#[test]
fn what_is_restored_is_private() {
    use std::os::unix::fs::PermissionsExt;

    let (home, outer) = (family(), tempfile::tempdir().unwrap());
    let (store, to) = (&home.scratch.store, outer.path().join("to"));
    store.restore(&store.all_files().unwrap(), &to).unwrap();
    for entry in walkdir::WalkDir::new(&to) {
        let path = entry.unwrap().into_path();
        assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o077, 0, "{path:?}");
    }
}

#[test]
fn resuming_a_subagent_puts_back_what_its_tree_has_lost() {
    let home = family();
    let (store, before) = (&home.scratch.store, files_in(&home.home()));
    let variables = [("CLAUDE_CONFIG_DIR".into(), home.home().into())].into();
    let environment = Environment { home: home.scratch.folder.path().into(), variables };
    fs::remove_dir_all(home.path(ROOT)).unwrap();

    let resumption = store.resumption(&agent("a1"), &environment).unwrap().unwrap();
    assert_eq!(resumption.command, ["claude", "--resume", ROOT]);
    assert_eq!(store.put_back(&resumption.missing, &environment).unwrap().written, 5);
    assert_eq!(files_in(&home.home()), before);
}
