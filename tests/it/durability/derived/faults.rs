//! Only damage makes the program delete a derived file, and it says when it does.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};

use crate::cli::Home;
use crate::support::files_in;
use crate::sync::transcript::{ROOT, Transcript, noise};

/// Enough to be saved in the index, and "word".
fn words(seed: u8) -> String {
    format!("{} word", noise(seed, 100 << 10).replace('+', " "))
}

/// A home with a saved catalog and index.
fn synced() -> Home {
    let home = Home::with_claude(&Transcript::of(ROOT).user(words(0)));
    home.json(&["sync"]);
    home
}

/// The files of the index's segments, which never change.
fn segments(home: &Home) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut files = files_in(&home.data_dir().join("derived/search"));
    files.retain(|file, _| file.extension().is_some_and(|end| end == "idx" || end == "pos"));
    assert!(!files.is_empty());
    files
}

/// Another name for the catalog's file, which tells whether that has been deleted or replaced.
fn link_to_catalog(home: &Home) -> impl Fn() -> bool {
    let link = home.path().join("link");
    fs::hard_link(home.data_dir().join("derived/catalog.redb"), &link).unwrap();
    move || std::os::unix::fs::MetadataExt::nlink(&link.metadata().unwrap()) == 2
}

/// Runs the program under a limit of the shell's `ulimit`.
fn limited(home: &Home, limit: &str, arguments: &[&str]) -> Output {
    let program = home.command(arguments);
    let mut shell = Command::new("/bin/sh");
    shell.arg("-c").arg(format!(r#"trap '' XFSZ; ulimit {limit} && exec "$0" "$@""#));
    shell.arg(program.get_program()).args(program.get_args()).current_dir(home.path());
    shell.env_clear().envs(program.get_envs().filter_map(|(name, value)| Some((name, value?))));
    shell.output().unwrap()
}

fn stderr(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into()
}

fn hits(home: &Home) -> u64 {
    home.json(&["search", "word"])["total"].as_u64().unwrap()
}

#[test]
fn writes_that_fail_delete_nothing() {
    let home = synced();
    let (before, has_catalog) = (segments(&home), link_to_catalog(&home));
    // This reaches the log without being indexed.
    let store = kinlog::Store::open(home.data_dir()).unwrap();
    store.append(super::session("a", &words(1), 0)).unwrap();
    drop(store);

    // No file can grow beyond a few kilobytes, as on a full disk.
    let search = limited(&home, "-f 8", &["search", "word"]);
    assert!(search.status.success() && stderr(&search).contains("2 hits"), "{}", stderr(&search));
    for command in ["sync", "rebuild"] {
        let failed = stderr(&limited(&home, "-f 8", &[command]));
        assert!(
            failed.contains("too large") && !failed.contains("damaged") && !failed.contains("bug"),
            "{failed}"
        );
    }
    let after = segments(&home);
    assert!(has_catalog() && before.iter().all(|(file, bytes)| after.get(file) == Some(bytes)));
    home.json(&["sync"]);
    assert_eq!(hits(&home), 2);
}

#[test]
fn a_lack_of_file_descriptors_deletes_nothing() {
    let home = synced();
    let (before, has_catalog) = (segments(&home), link_to_catalog(&home));
    let mut outcomes = Vec::new();
    for most in 4..16 {
        for command in [&["search", "word"][..], &["sync", "--full"]] {
            let output = limited(&home, &format!("-n {most}"), command);
            assert!(!stderr(&output).contains("damaged"), "{most}: {}", stderr(&output));
            assert!(has_catalog() && segments(&home) == before, "{command:?} with {most}");
            outcomes.push(output.status.success());
        }
    }
    assert!(outcomes.contains(&true) && outcomes.contains(&false));
}

#[test]
fn healing_is_announced_once() {
    let home = synced();
    let derived = home.data_dir().join("derived");
    let segment = segments(&home).into_keys().next().unwrap();
    for (file, name) in [
        (derived.join("catalog.redb"), "derived/catalog.redb is damaged"),
        (derived.join("search").join(segment), "derived/search is damaged"),
    ] {
        fs::write(file, [7; 9_000]).unwrap();
        let healed = home.run(&["search", "word"]);
        assert!(healed.contains("1 hit") && healed.matches(name).count() == 1, "{healed}");
        assert!(!home.run(&["search", "word"]).contains("damaged"));
    }
}
