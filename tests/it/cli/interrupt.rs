//! Ctrl-C ends a command that cannot look at its stop flag.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use serde_json::json;

use super::Home;
use crate::support::files_in;

/// A shell's background job ignores Ctrl-C, and so would its children. A signal that is caught here
/// has its default effect in them.
fn let_children_hear_ctrl_c() {
    let always = Arc::new(AtomicBool::new(true));
    signal_hook::flag::register_conditional_default(signal_hook::consts::SIGINT, always).unwrap();
}

fn send(signal: &str, child: &Child) {
    let kill = format!("kill -{signal} {}", child.id());
    assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
}

#[test]
fn a_wait_for_a_lock_is_announced_and_a_signal_ends_it() {
    let home = Home::with("demo");
    home.json(&["export", "--parquet", "out"]);
    let out = home.path().join("out");
    let before = files_in(&out);
    let lock = before.keys().find(|path| path.extension().unwrap() == "lock").unwrap();
    let lock = File::open(out.join(lock)).unwrap();
    lock.lock().unwrap();

    for signal in ["INT", "TERM"] {
        let mut command = home.command(&["export", "--parquet", "out"]);
        let mut child = command.stdin(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
        let warning =
            format!("Waiting for another export to {}.", fs::canonicalize(&out).unwrap().display());
        assert_eq!(lines.next().unwrap(), warning);
        send(signal, &child);
        assert!(lines.next().unwrap().starts_with("error: interrupted"));
        assert_eq!(child.wait().unwrap().code(), Some(1));
    }
    assert!(files_in(&out) == before);
}

#[test]
fn append_ends_while_it_waits_for_input() {
    let_children_hear_ctrl_c();
    let home = Home::new();
    let mut command = home.command(&["append", "--batch", "1"]);
    let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
    let mut input = child.stdin.take().unwrap();
    writeln!(input, "{}", started("a")).unwrap();
    while home.json(&["stats"])["sessions"] == 0 {
        assert!(child.try_wait().unwrap().is_none());
    }
    send("INT", &child);
    assert_eq!(child.wait().unwrap().signal(), Some(2));
}

fn started(id: &str) -> String {
    json!({"type": "session_started", "session": id, "at": "2027-01-02T10:00:00Z"}).to_string()
}

/// Presses Ctrl-C at the command's question, and returns what it shows after that.
fn interrupt_prompt(home: &Home, arguments: &[&str]) -> String {
    let_children_hear_ctrl_c();
    let (mut pty, end) = pty_process::blocking::open().unwrap();
    let command = pty_process::blocking::Command::from(home.command(arguments));
    let mut child = command.spawn(end).unwrap();
    let mut shown = Vec::new();
    while !shown.ends_with(b"[y/N] ") {
        let mut byte = [0];
        assert!(pty.read_exact(&mut byte).is_ok(), "{}", String::from_utf8_lossy(&shown));
        shown.extend(byte);
    }
    pty.write_all(b"\x03").unwrap();
    shown.clear();
    // A terminal's end is an error on Linux.
    let _ = pty.read_to_end(&mut shown);
    assert!(!child.wait().unwrap().success());
    String::from_utf8(shown).unwrap()
}

#[test]
fn a_question_ends_without_a_wait_and_removes_nothing() {
    let (home, other) = (Home::new(), Home::new());
    let append = |home: &Home, id, parent| {
        let link = json!({"type": "subagent_parent", "session": id, "parent": parent});
        home.transcript(home.command(&["append"]), format!("{}\n{link}", started(id)));
    };
    home.transcript(home.command(&["append"]), started("root"));
    assert!(!interrupt_prompt(&home, &["forget", "root"]).contains("cut short"));
    assert_eq!(home.json(&["list-sessions"])[0]["id"], "root");

    // Only the merge shows that the grandchild descends from the forgotten root.
    home.json(&["forget", "root", "--yes"]);
    append(&home, "grandchild", "child");
    append(&other, "child", "root");
    let shown = interrupt_prompt(&home, &["merge", other.data_dir().to_str().unwrap()]);
    assert!(shown.contains("interrupted") && !shown.contains("cut short"), "{shown}");
    assert_eq!(home.json(&["tree", "grandchild"])["id"], "grandchild");
}
