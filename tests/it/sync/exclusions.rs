//! A glob keeps out a project, however its agent files it.

use std::path::Path;

use kinlog::sync::{Exclusions, SyncReport};
use kinlog::{Control, Store, SyncOptions};
use serde_json::json;

use super::transcript::{Agent, OTHER, ROOT, Transcript};
use crate::rewrite::files_holding;

const SECRET: &str = "quokkazebra";

fn sync_without(store: &Store, path: &Path, globs: &[&str]) -> SyncReport {
    let mut options = SyncOptions::new([path]);
    options.exclude = Exclusions::new(globs).unwrap();
    let report = store.sync(&options, &Control::default()).unwrap();
    assert!(report.failures.is_empty(), "{:?}", report.failures);
    report
}

fn in_folder(cwd: &str) -> Transcript {
    Transcript::of(ROOT).always(json!({"cwd": cwd})).user(SECRET)
}

#[test]
fn a_glob_matches_the_folder_that_a_session_worked_in() {
    for (glob, cwd) in [
        ("*client_y*", "/work/client_y"),
        ("/work/acme", "/work/acme/api"),
        ("ACME/", "/work/acme"),
        ("work/acme", r"C:\work\acme"),
    ] {
        let home = Agent::new();
        home.write_main(in_folder(cwd).text())
            .write(&format!("../-blog/{OTHER}.jsonl"), Transcript::of(OTHER).user("Stay.").text());
        let report = sync_without(&home.scratch.store, &home.home(), &[glob]);
        assert_eq!((report.files_excluded, report.unmatched_exclusions), (1, vec![]), "{glob}");
        assert_eq!(home.scratch.sessions().len(), 1, "{glob}");
        assert!(files_holding(home.scratch.store.dir(), SECRET).is_empty(), "{glob}");
    }
}

#[test]
fn files_that_name_no_folder_stay_out_too_even_if_they_come_later() {
    let home = Agent::new();
    let store = &home.scratch.store;
    home.write_main(in_folder("/work/acme").text());
    sync_without(store, &home.home(), &["acme"]);
    store.reparse(&Control::default()).unwrap();

    home.write(&format!("{ROOT}/tool-results/big.txt"), SECRET)
        .write_sub("agent-a.meta.json", json!({"description": SECRET}))
        .write_sub("agent-a.jsonl", Transcript::of_agent("a").user(SECRET).text())
        .write(
            &format!("{OTHER}.jsonl"),
            format!("{}\n", json!({"type": "summary", "summary": SECRET})),
        );
    for _ in 0..2 {
        let report = sync_without(store, &home.home(), &["acme", "nothing"]);
        assert_eq!((report.files_excluded, report.files_changed), (5, 0));
        assert_eq!(report.unmatched_exclusions, ["nothing"]);
    }
    assert_eq!(store.all_files().unwrap(), []);

    assert_eq!(home.sync().files_changed, 5, "without the glob they come in");
    let held = sync_without(store, &home.home(), &["acme"]);
    assert_eq!(held.unmatched_exclusions, [""; 0]);
}

#[cfg(feature = "sqlite")]
#[test]
fn every_agents_projects_stay_out_and_come_in_without_the_glob() {
    use crate::support::{Scratch, fixture};

    for agent in std::fs::read_dir(fixture("agents")).unwrap() {
        let agent = agent.unwrap().file_name().into_string().unwrap();
        let home = crate::sources::Home::of(&agent);
        let (whole, scratch) = (Scratch::of(home.path()), Scratch::new());
        let projects: Vec<_> = whole.sessions().into_iter().filter_map(|one| one.project).collect();
        let globs: Vec<_> = projects.iter().map(String::as_str).collect();
        assert!(!globs.is_empty(), "{agent}");

        sync_without(&scratch.store, home.path(), &globs);
        let mut nameless = whole.sessions();
        nameless.retain(|session| session.project.is_none());
        assert_eq!(scratch.sessions(), nameless, "{agent}");
        scratch.sync(home.path());
        assert_eq!(scratch.sessions(), whole.sessions(), "{agent}");
    }
}
