//! `sync --watch`.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Stdio};
use std::time::Duration;

use crossbeam_channel::Receiver;
use serde_json::Value;

use super::Home;
use crate::sync::transcript::{ROOT, Transcript};

/// Only so that a test that is broken ends.
const PATIENCE: Duration = Duration::from_secs(60);

/// A running watcher, which is killed when dropped.
pub struct Watcher {
    child: Child,
    reports: Receiver<Value>,
}

impl Watcher {
    /// Returns once the first sync is done.
    pub fn start(home: &Home) -> Self {
        let mut command = home.command(&["sync", "--watch", "--json"]);
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map_while(Result::ok);
        let (send, reports) = crossbeam_channel::unbounded();
        std::thread::spawn(move || lines.try_for_each(|line| send.send(line.parse().unwrap())));
        reports.recv_timeout(PATIENCE).unwrap();
        Self { child, reports }
    }

    /// Returns once it has reported exactly so many more turns.
    pub fn wait_for_turns(&self, turns: u64) {
        let mut seen = 0;
        while seen < turns {
            seen += self.reports.recv_timeout(PATIENCE).unwrap()["new_turns"].as_u64().unwrap();
        }
        assert_eq!(seen, turns);
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

#[test]
fn it_follows_new_homes_new_lines_and_new_folders() {
    let home = Home::new();
    let watcher = Watcher::start(&home);
    let main = Transcript::of(ROOT).user("Hello");
    home.write_claude(&main);
    watcher.wait_for_turns(1);

    let mut file = fs::File::options().append(true).open(home.transcript_path()).unwrap();
    writeln!(file, "{}", main.says("A kumquat.", 5).lines[1]).unwrap();
    watcher.wait_for_turns(1);
    assert_eq!(home.json(&["search", "kumquat"])["total"], 1);

    let folder = home.transcript_path().with_extension("").join("subagents/workflows/wf_1");
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("agent-a1.jsonl"), Transcript::of_agent("a1").user("Look").text())
        .unwrap();
    watcher.wait_for_turns(1);
    assert_eq!(home.json(&["list-sessions"])[0]["subagent_count"], 1);
}

/// Writes a new session below `root` twice over. A sweep may find the first turn, but only a watch
/// finds the second.
fn assert_heard(watcher: &Watcher, root: &Path, number: u8) {
    let id = format!("{number:08}{}", &ROOT[8..]);
    let (path, main) = (root.join(format!("-shop/{id}.jsonl")), Transcript::of(&id).user("Hello"));
    fs::create_dir_all(root.join("-shop")).unwrap();
    fs::write(&path, main.text()).unwrap();
    watcher.wait_for_turns(1);
    let mut file = fs::File::options().append(true).open(path).unwrap();
    writeln!(file, "{}", main.says("Hello again.", 5).lines[1]).unwrap();
    watcher.wait_for_turns(1);
}

#[cfg(unix)]
#[test]
fn it_hears_a_root_that_is_replaced_made_again_or_linked_elsewhere() {
    let home = Home::new();
    let (claude, root) = (home.path().join(".claude"), home.path().join(".claude/projects"));
    let watcher = Watcher::start(&home);
    assert_heard(&watcher, &root, 1);

    fs::rename(&claude, home.path().join("aside")).unwrap();
    assert_heard(&watcher, &root, 2);

    fs::remove_dir_all(&root).unwrap();
    assert_heard(&watcher, &root, 3);

    fs::remove_dir_all(&claude).unwrap();
    for number in [4, 5] {
        let (disk, link) = (home.path().join(format!("disk-{number}")), home.path().join("link"));
        fs::create_dir(&disk).unwrap();
        std::os::unix::fs::symlink(disk, &link).unwrap();
        fs::rename(link, &claude).unwrap();
        assert_heard(&watcher, &root, number);
    }
}

#[cfg(unix)]
#[test]
fn ctrl_c_ends_it_with_success() {
    let home = Home::with_claude(&Transcript::of(ROOT).user("Hello"));
    let mut watcher = Watcher::start(&home);
    let interrupt = format!("kill -INT {}", watcher.child.id());
    assert!(std::process::Command::new("sh").args(["-c", &interrupt]).status().unwrap().success());
    assert!(watcher.child.wait().unwrap().success());
}
