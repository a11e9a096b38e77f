//! The files that commands write are private, whole, and never in place of something precious.

use std::fs::{self, File};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use walkdir::WalkDir;

use super::Home;
use crate::support::files_in;
use crate::sync::transcript::{ROOT, Transcript};

fn synced_home() -> Home {
    let home = Home::with_claude(&Transcript::of(ROOT).user("A kumquat. ".repeat(9000)));
    home.json(&["sync"]);
    home
}

/// Runs the program after a shell has run `setup`.
fn run_after(home: &Home, setup: &str, arguments: &[&str]) -> String {
    let program = home.command(arguments);
    let mut shell = Command::new("/bin/sh");
    shell.env_clear().envs(program.get_envs().map(|(name, value)| (name, value.unwrap())));
    shell.args(["-c", &format!("{setup}; exec \"$@\""), "sh"]).arg(program.get_program());
    shell.args(arguments).current_dir(home.path());
    home.transcript(shell, "")
}

#[test]
fn exports_are_private_and_man_pages_are_not() {
    let home = synced_home();
    fs::write(home.path().join("a.md"), "earlier").unwrap();
    for (command, folder_mode, file_mode) in [
        (&["export", ROOT, "-o", "a.md"][..], 0, 0o600),
        (&["export", "--parquet", "tables"], 0o700, 0o600),
        (&["man", "--to", "pages"], 0o755, 0o644),
    ] {
        assert!(!run_after(&home, "umask 022", command).contains("--- exit"));
        for entry in WalkDir::new(home.path().join(command.last().unwrap())) {
            let found = fs::metadata(entry.unwrap().path()).unwrap();
            let expected = if found.is_dir() { folder_mode } else { file_mode };
            assert_eq!(found.permissions().mode() & 0o777, expected, "{command:?}");
        }
    }
    assert!(fs::read_to_string(home.path().join("a.md")).unwrap().contains("kumquat"));
}

#[test]
fn a_write_that_fails_leaves_the_earlier_file_and_no_draft() {
    let home = synced_home();
    let out = home.path().join("out");
    home.run(&["man", "--to", "out"]);
    fs::write(out.join("a.md"), "earlier").unwrap();
    let before = files_in(&out);
    for command in [&["export", ROOT, "-o", "out/a.md"][..], &["man", "--to", "out"]] {
        let shown = run_after(&home, "trap '' XFSZ; ulimit -f 1", command);
        assert!(shown.contains("cannot write out/") && shown.ends_with("exit 1\n"), "{shown}");
        assert!(files_in(&out) == before);
    }
}

#[test]
fn stores_backups_and_agents_files_are_refused_by_any_way_to_them() {
    let (home, other) = (synced_home(), Home::with("demo"));
    let at = |path: &str| home.path().join(path);
    let stray = Transcript::of("00000000-0000-4000-8000-000000000001").user("Elsewhere");
    fs::create_dir_all(at("team")).unwrap();
    fs::write(at("stray.jsonl"), stray.text()).unwrap();
    home.json(&["sync", "stray.jsonl"]);
    home.json(&["backup", "copy"]);
    fs::write(at("store/config.toml"), "sources = ['~/team']").unwrap();
    fs::hard_link(at("copy/log/CURRENT"), at("hard")).unwrap();
    symlink("store/log", at("to-log")).unwrap();
    symlink("store/log/absent", at("dangling")).unwrap();
    symlink("stray.jsonl", at("to-stray")).unwrap();
    fs::create_dir_all(at("tables/turns")).unwrap();
    symlink("../../store/log", at("tables/turns/machine=x")).unwrap();

    let kept = ["store/log", "copy", ".claude", "team"].map(at);
    let before = kept.clone().map(|folder| files_in(&folder));
    let assert_refused = |command: &[&str]| {
        let shown = home.run(command);
        assert!(
            shown.contains("will not write") && shown.ends_with("exit 1\n"),
            "{command:?}: {shown}"
        );
    };
    let (transcript, others) = (home.transcript_path(), other.data_dir().join("log/CURRENT"));
    for place in [
        "store/log/CURRENT",
        "copy/new",
        others.to_str().unwrap(),
        transcript.to_str().unwrap(),
        ".claude/settings.json",
        ".codex/sessions/new",
        "team/new",
        "to-log/new",
        "to-log/../new",
        "absent/../to-log/new",
        "dangling",
    ] {
        assert_refused(&["export", ROOT, "-o", place]);
        assert_refused(&["export", "--parquet", place]);
        assert_refused(&["man", "--to", place]);
    }
    for file in ["hard", "stray.jsonl", "to-stray"] {
        assert_refused(&["export", ROOT, "-o", file]);
    }
    assert_refused(&["export", "--parquet", "tables"]);
    assert!(kept.map(|folder| files_in(&folder)) == before);
    assert_eq!(fs::read_to_string(at("stray.jsonl")).unwrap(), stray.text());
    assert_eq!(home.run(&["man", "--to", ".local/share/man/man1"]), "");
}

#[test]
fn links_pipes_and_open_files_are_written_through() {
    let home = synced_home();
    let at = |path: &str| home.path().join(path);
    let document = home.run(&["export", ROOT]);
    assert_eq!(home.run(&["export", ROOT, "-o", "-"]), document);
    assert!(home.run(&["export", ROOT, "-o", "/dev/stdout"]).starts_with(&document));

    symlink("target.md", at("link.md")).unwrap();
    home.run(&["export", ROOT, "-o", "link.md"]);
    assert!(at("link.md").is_symlink());
    assert_eq!(fs::read_to_string(at("target.md")).unwrap(), document);

    let open = File::options().append(true).open(at("target.md")).unwrap();
    let mut command = home.command(&["export", ROOT, "-o", "/dev/stdout"]);
    assert!(command.stdout(open).output().unwrap().status.success());
    assert_eq!(fs::read_to_string(at("target.md")).unwrap(), document.repeat(2));
}
