//! Whatever happens to a file, what was seen stays, and counts once.

use std::fs;

use kinlog::sync::{Exclusions, SyncFailure};
use kinlog::{Control, SyncOptions};

use super::transcript::{Agent, OTHER, ROOT, Transcript, noise};

fn said(texts: &[&str]) -> String {
    let line = |text: &&str| {
        let alone = Transcript::of(ROOT).says(text, 1);
        let id = blake3::hash(text.as_bytes()).to_string();
        alone.with(serde_json::json!({"uuid": id, "message": {"id": id}})).text()
    };
    texts.iter().map(line).collect()
}

fn assert_holds(home: &Agent, texts: &[&str]) {
    let mut found = home.said(ROOT);
    found.sort();
    assert_eq!(found, texts);
    assert_eq!(home.output_tokens(ROOT), texts.len() as u64);

    let before = home.log_bytes();
    assert_eq!((home.sync().files_changed, home.log_bytes()), (0, before), "it does not settle");
}

/// Enough lines that their middle lies outside the windows that a routine sync checks.
fn long() -> Transcript {
    (0..200).fold(Transcript::of(ROOT), |main, seed| main.user(noise(seed, 4000)))
}

#[test]
fn one_more_line_costs_little_more_than_that_line() {
    let home = Agent::new();
    home.write_main(long().text()).sync();
    let before = home.log_bytes();
    let report = home.append_main(said(&["new"])).sync();
    assert_eq!(report.added.turns, 1);
    assert!(report.bytes_read < 20_000, "{report:?}");
    assert!(home.log_bytes() - before < 1500);
}

#[test]
fn a_deleted_file_stays() {
    let home = Agent::new();
    home.write_main(said(&["a", "b"])).write(&format!("{OTHER}.jsonl"), "").sync();
    fs::remove_file(home.main()).unwrap();
    home.scratch.store.rebuild().unwrap();
    assert_holds(&home, &["a", "b"]);
}

#[test]
fn a_file_that_is_cut_back_stays_whole() {
    let home = Agent::new();
    home.write_main(said(&["a", "b"])).sync();
    home.write_main(said(&["a"])).sync();
    assert_holds(&home, &["a", "b"]);
    assert_eq!(home.restored_main(), [said(&["a", "b"]).as_bytes()]);
}

#[test]
fn a_file_that_is_cut_back_and_regrown_between_syncs_is_a_new_generation() {
    let (before, after) = (said(&["a", "b"]), said(&["a", "c", "d"]));
    let home = Agent::new();
    home.write_main(&before).sync();
    home.write_main(&after).sync();
    assert_holds(&home, &["a", "b", "c", "d"]);
    assert_eq!(home.restored_main(), [after.as_bytes(), before.as_bytes()]);

    home.write_main(&before).sync();
    assert_eq!(home.restored_main(), [before.as_bytes(), after.as_bytes()]);
}

#[cfg(unix)]
#[test]
fn a_rewrite_of_the_same_size_and_time_is_noticed() {
    let home = Agent::new();
    home.write_main(said(&["a", "b"])).sync();
    let modified = fs::metadata(home.main()).unwrap().modified().unwrap();
    home.write_main(said(&["c", "b"]));
    fs::File::options().write(true).open(home.main()).unwrap().set_modified(modified).unwrap();
    home.sync();
    assert_holds(&home, &["a", "b", "c"]);
}

#[test]
fn a_full_sync_finds_a_change_in_the_middle_of_a_file_that_also_grew() {
    let home = Agent::new();
    home.write_main(long().text()).sync();
    let changed = long().text().replace(&noise(100, 4000), &noise(255, 4000)) + &said(&["new"]);
    home.write_main(&changed).sync();

    let mut options = SyncOptions::new([home.home()]);
    options.full = true;
    home.scratch.store.sync(&options, &Control::default()).unwrap();
    assert!(home.restored_main()[0] == changed.as_bytes());
}

#[test]
fn a_change_in_the_middle_is_found_once_the_file_is_at_rest_whatever_comes_between() {
    let between: [fn(&kinlog::Store); 3] = [
        |store| store.rebuild().unwrap(),
        |store| _ = store.vacuum(&Control::default()).unwrap(),
        |store| _ = store.reparse(&Control::default()).unwrap(),
    ];
    for upkeep in between {
        let home = Agent::new();
        home.write_main(long().text()).sync();
        let changed = long().text().replace(&noise(100, 4000), &noise(255, 4000)) + &said(&["new"]);
        home.write_main(&changed).sync();
        upkeep(&home.scratch.store);

        assert_eq!(home.sync().files_changed, 1);
        assert!(home.restored_main()[0] == changed.as_bytes());
        assert_eq!(home.sync().bytes_read, 0);
    }
}

#[test]
fn a_long_file_that_only_grew_is_compared_once_and_a_short_one_at_once() {
    let home = Agent::new();
    home.write_main(long().text()).sync();
    home.append_main(said(&["new"])).sync();
    let at_rest = home.sync();
    assert_eq!(
        (at_rest.files_changed, at_rest.bytes_read),
        (0, home.main().metadata().unwrap().len())
    );
    assert_eq!(home.sync().bytes_read, 0);

    let home = Agent::new();
    let short: String = long().text().split_inclusive('\n').take(20).collect();
    home.write_main(&short).sync();
    let changed = short.replace(&noise(5, 4000), &noise(255, 4000)) + &said(&["new"]);
    home.write_main(&changed).sync();
    assert!(home.restored_main()[0] == changed.as_bytes());
}

#[test]
fn a_moved_file_is_the_same_session_and_stores_nothing_again() {
    let home = Agent::new();
    home.write_main(long().text()).sync();
    let before = home.log_bytes();
    fs::rename(home.path(""), home.home().join("projects/-home-dev-store")).unwrap();
    let report = home.sync();
    assert_eq!((report.files_changed, report.added.turns), (1, 0));
    assert!(home.log_bytes() - before < 1000);
    assert!(home.session(ROOT).source_file.unwrap().contains("-home-dev-store"));
}

#[test]
fn copies_that_differ_count_once_and_do_not_displace_each_other() {
    let home = Agent::new();
    home.write_main(said(&["a", "b"]));
    home.write(&format!("../-copy/{ROOT}.jsonl"), said(&["a", "c"]));
    home.write(&format!("../-short/{ROOT}.jsonl"), said(&["a"])).sync();
    assert_holds(&home, &["a", "b", "c"]);
    let restored = [said(&["a", "c"]), said(&["a", "b"]), said(&["a"])].map(String::into_bytes);
    assert_eq!(home.restored_main(), restored);
}

#[cfg(unix)]
#[test]
fn loops_dangling_links_and_pipes_neither_hang_nor_fail_a_sync() {
    use std::os::unix::fs::symlink;

    let home = Agent::new();
    home.write_main(said(&["a"]));
    symlink(home.home(), home.path("loop")).unwrap();
    symlink("itself", home.path("itself")).unwrap();
    symlink("nowhere", home.path("agent-gone.jsonl")).unwrap();
    let pipe =
        std::process::Command::new("mkfifo").arg(home.path(&format!("{OTHER}.jsonl"))).status();
    assert!(pipe.unwrap().success());
    assert_eq!(home.sync().files, 1);
    assert_holds(&home, &["a"]);
}

/// More files than the workers can have opened by the time of the first batch.
fn many_files() -> Agent {
    let home = Agent::new();
    for name in 0..150 {
        home.write(&format!("{ROOT}/tool-results/{name}.txt"), format!("{name} ").repeat(300_000));
    }
    home.write_main(said(&["a"]));
    home
}

#[test]
fn files_that_vanish_in_the_middle_of_a_sync_are_passed_over() {
    let home = many_files();
    let vanish = |_| drop(fs::remove_dir_all(home.path(ROOT)));
    let report = home
        .scratch
        .store
        .sync(&SyncOptions::new([home.home()]), &Control::default().on_progress(vanish))
        .unwrap();
    assert!(report.failures.is_empty(), "{:?}", report.failures);
    assert!(home.scratch.store.all_files().unwrap().len() < 151);
    assert_holds(&home, &["a"]);
}

#[test]
fn a_sync_that_is_stopped_keeps_its_work_and_the_next_does_the_rest() {
    let home = many_files();
    let options = SyncOptions::new([home.home()]);
    let first = home.scratch.store.sync(&options, &crate::support::stopping_after(1)).unwrap();
    assert!(first.stopped);
    assert!((1..151).contains(&home.sync().files_changed));

    let archived = home.scratch.store.all_files().unwrap();
    assert_eq!(home.scratch.store.restore(&archived, home.home()).unwrap().identical, 151);
}

#[test]
fn a_bad_path_is_named_and_the_others_are_synced() {
    let home = Agent::new();
    home.write_main(said(&["a"])).write("../../empty/notes.txt", "");
    let (missing, empty) = (home.home().join("missing"), home.home().join("empty"));
    let options = SyncOptions::new([&missing, &empty, &home.main()]);
    let report = home.scratch.store.sync(&options, &Control::default()).unwrap();
    let [SyncFailure::Unreadable(first, _), SyncFailure::NoTranscripts(second)] =
        &report.failures[..]
    else {
        panic!("{:?}", report.failures)
    };
    assert_eq!((first, second, report.added.turns), (&missing, &empty, 1));
}

#[test]
fn an_excluded_folder_is_not_read_even_when_a_path_leads_into_it() {
    let home = Agent::new();
    home.write_main(said(&["a"]));
    let blog = Transcript::of(OTHER).always(serde_json::json!({"cwd": "/blog"})).user("b");
    home.write(&format!("../-blog/{OTHER}.jsonl"), blog.text());
    let mut options = SyncOptions::new([home.main(), home.home()]);
    options.exclude = Exclusions::new(["*shop"]).unwrap();
    let report = home.scratch.store.sync(&options, &Control::default()).unwrap();
    assert!(report.failures.is_empty());
    assert_eq!(
        home.scratch.sessions().iter().map(|session| &*session.id).collect::<Vec<_>>(),
        [OTHER]
    );
}
