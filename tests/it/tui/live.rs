//! What takes a real terminal, or other processes.

use std::process::Command;

use super::Tui;
use crate::cli::Home;
use crate::cli::watch::Watcher;
use crate::sync::transcript::{ROOT, Transcript};

#[test]
fn it_follows_a_watcher_without_a_key() {
    let main = Transcript::of(ROOT).user("Hello");
    let home = Home::with_claude(&main);
    let _watcher = Watcher::start(&home);
    let mut tui = Tui::start(&home, &[]);
    tui.wait_for_totals(1, 0, 1);
    tui.wait_for_rows(&[("Hello", 0)]);
    tui.press("\r");
    let main = main.says("A kumquat.", 5);
    home.write_claude(&main);
    tui.wait_for("A kumquat.");
    tui.wait_for_totals(1, 0, 2);
    tui.press("/quince");
    tui.wait_for("No hits.");
    home.write_claude(&main.says("A quince.", 5));
    tui.wait_for("1 hit in 1 session.");
}

#[test]
fn it_follows_a_rewrite() {
    let home = Home::with("demo");
    let mut tui = Tui::start(&home, &["04fb"]);
    tui.wait_for("I will reproduce it first.");
    home.json(&["forget", "04fb", "--yes"]);
    assert!(!tui.wait_for("Cannot show this").contains("reproduce"));
    tui.press("q");
    tui.wait_for("1 of 2");
}

#[test]
fn s_fills_an_empty_archive() {
    let home = Home::with_claude(&Transcript::of(ROOT).user("Hello"));
    let mut tui = Tui::start(&home, &[]);
    tui.wait_for("The archive is empty");
    tui.press("s");
    tui.wait_for("New: 1 session");
    tui.wait_for_rows(&[("Hello", 0)]);
}

#[test]
fn a_sync_that_waits_for_another_process_says_so_and_can_be_stopped_or_quit() {
    let home = Home::with_claude(&Transcript::of(ROOT).user("Hello"));
    let stats = home.json(&["stats"]);
    let path = std::path::Path::new(stats["data_dir"].as_str().unwrap()).join("log/CAPTURE");
    let lock = std::fs::File::create(path).unwrap();
    lock.lock().unwrap();
    let mut tui = Tui::start(&home, &[]);
    tui.press("s");
    let screen = tui.wait_for("waiting for");
    assert!(screen.lines().last().unwrap().starts_with(" Syncing…"), "{screen}");
    assert!(screen.lines().next().unwrap().contains("1 Sessions"), "{screen}");
    tui.press("s");
    tui.wait_for("Stopped.");
    tui.press("s");
    tui.wait_for("Syncing…");
    tui.press("q");
    assert!(tui.finish().success());
}

#[test]
fn a_copy_reaches_the_terminal() {
    let home = Home::with_claude(&Transcript::of(ROOT).user("Hello"));
    home.json(&["sync"]);
    let mut tui = Tui::start(&home, &[ROOT]);
    tui.press("c");
    tui.wait_for("Sent 5 characters");
    assert!(String::from_utf8_lossy(&tui.written).contains("\x1b]52;c;SGVsbG8="));
}

#[test]
fn however_it_is_ended_it_gives_the_terminal_back() {
    let home = Home::with("demo");
    for keys in [Some("q"), Some("\rQ"), Some("/abc\x03"), None] {
        let mut tui = Tui::start(&home, &[]);
        assert!(tui.terminal.screen().alternate_screen());
        match keys {
            Some(keys) => tui.press(keys),
            None => {
                let terminate = format!("kill -TERM {}", tui.child.id());
                assert!(Command::new("sh").args(["-c", &terminate]).status().unwrap().success());
            }
        }
        assert!(tui.finish().success(), "{keys:?}");
        let screen = tui.terminal.screen();
        assert!(!screen.alternate_screen() && !screen.hide_cursor(), "{keys:?}");
    }
}

#[test]
fn it_refuses_a_pipe() {
    let refusal = Home::new().run(&["tui"]);
    assert!(refusal.contains("needs a terminal") && refusal.ends_with("exit 2\n"), "{refusal}");
}
