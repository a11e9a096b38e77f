//! `sync --watch`.

use std::fs;
use std::io::{BufRead, BufReader, Write};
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

#[cfg(unix)]
#[test]
fn ctrl_c_ends_it_with_success() {
    let home = Home::with_claude(&Transcript::of(ROOT).user("Hello"));
    let mut watcher = Watcher::start(&home);
    let interrupt = format!("kill -INT {}", watcher.child.id());
    assert!(std::process::Command::new("sh").args(["-c", &interrupt]).status().unwrap().success());
    assert!(watcher.child.wait().unwrap().success());
}
