//! A store and a backup of the corpus that the last release made, which `KINLOG_RELEASED` names.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use kinlog::{Control, Store, SyncOptions};

use super::{assert_matches, corpus, expected};
use crate::support::{Scratch, files_in};

fn run_released(home: &Path, arguments: &[&Path]) -> bool {
    let program =
        env::var_os("KINLOG_RELEASED").expect("KINLOG_RELEASED names the released program");
    let mut command = Command::new(program);
    command.env_clear().env("HOME", home).env("KINLOG_DATA_DIR", home.join("store"));
    command.args(arguments).output().unwrap().status.success()
}

fn assert_restores_the_corpus(store: &Store) {
    let to = tempfile::tempdir().unwrap();
    store.restore(&store.all_files().unwrap(), &to).unwrap();
    assert!(files_in(&to.path().join("projects")) == files_in(&corpus("claude/projects")));
}

#[test]
#[ignore = "needs the corpus and the released program"]
fn a_released_store_and_its_backup_open_whole_and_upgrade() {
    let folder = tempfile::tempdir().unwrap();
    let (home, backup) = (folder.path().to_owned(), folder.path().join("backup"));
    fs::create_dir(home.join("store")).unwrap();
    fs::write(home.join("store/config.toml"), "machine = \"laptop\"").unwrap();
    assert!(run_released(&home, &["sync".as_ref(), &corpus("claude")]));
    assert!(run_released(&home, &["backup".as_ref(), &backup]));

    let as_released = files_in(&backup.join("log"));
    let merged = Scratch::new();
    merged.store.merge(merged.store.plan_merge(&backup).unwrap(), &Control::default()).unwrap();
    assert_matches(&merged, &expected("claude"));
    assert_restores_the_corpus(&Store::open(&backup).unwrap());
    assert!(files_in(&backup.join("log")) == as_released, "reading changes no byte of the log");

    let upgraded = Scratch { store: Store::open(home.join("store")).unwrap(), folder };
    assert_matches(&upgraded, &expected("claude"));
    assert!(run_released(&home, &["stats".as_ref()]), "reading does not upgrade it");
    // A file that is seen on another machine would count as changed.
    let mut options = SyncOptions::new([corpus("claude")]);
    options.machine = "laptop".into();
    assert_eq!(upgraded.store.sync(&options, &Control::default()).unwrap().files_changed, 0);
    assert_matches(&upgraded, &expected("claude"));
    assert!(!run_released(&home, &["stats".as_ref()]), "the release refuses what it cannot read");

    assert!(upgraded.store.backup(&backup, &Control::default()).unwrap().replaced);
    let followed = Store::open(&backup).unwrap();
    assert!(followed.audit().unwrap().is_sound());
    assert_restores_the_corpus(&followed);
}
