//! The browser as a terminal shows it: the program in a pseudo-terminal, read through an emulator.

mod live;

use std::io::{Read, Write};
use std::num::NonZeroU16;
use std::process::{Child, ExitStatus};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::Receiver;
use pty_process::blocking::{Command, Pty};

use crate::cli::Home;

/// Only so that a test that is broken ends.
const PATIENCE: Duration = Duration::from_secs(20);

const ROWS: u16 = 30;
const COLUMNS: u16 = 120;

/// A running browser, which is killed when dropped.
pub struct Tui {
    child: Child,
    pty: Arc<Pty>,
    output: Receiver<Vec<u8>>,
    terminal: vt100::Parser,
    /// Every byte that it has written.
    written: Vec<u8>,
}

impl Tui {
    /// Runs `kinlog tui ARGUMENTS`, and returns once it has painted.
    pub fn start(home: &Home, arguments: &[&str]) -> Self {
        let (pty, end) = pty_process::blocking::open().unwrap();
        pty.resize(pty_process::Size::new(ROWS, COLUMNS)).unwrap();
        let command = Command::from(home.command(&[&["tui"], arguments].concat()));
        let child = command.env("TERM", "xterm-256color").spawn(end).unwrap();
        let (pty, (send, output)) = (Arc::new(pty), crossbeam_channel::unbounded());
        let reader = pty.clone();
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(count @ 1..) = (&*reader).read(&mut buffer)
                && send.send(buffer[..count].to_vec()).is_ok()
            {}
        });
        let [rows, columns] = [ROWS, COLUMNS].map(|size| NonZeroU16::new(size).unwrap());
        let terminal = vt100::Parser::new(rows, columns, 0);
        let mut tui = Self { child, pty, output, terminal, written: Vec::new() };
        tui.wait_for("? help");
        tui
    }

    /// Sends bytes as a keyboard does: `\r` is Enter.
    pub fn press(&self, keys: &str) {
        (&*self.pty).write_all(keys.as_bytes()).unwrap();
    }

    /// Returns the screen once it passes `test`.
    #[track_caller]
    pub fn wait_until(&mut self, test: impl Fn(&str) -> bool) -> String {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let screen = self.terminal.screen().rows(0, COLUMNS).collect::<Vec<_>>().join("\n");
            if test(&screen) {
                return screen;
            }
            assert!(self.read(deadline), "the screen stayed as it is:\n{screen}");
        }
    }

    #[track_caller]
    pub fn wait_for(&mut self, text: &str) -> String {
        self.wait_until(|screen| screen.contains(text))
    }

    /// Waits for the totals on the top line. `sessions` includes the subagents.
    #[track_caller]
    pub fn wait_for_totals(&mut self, sessions: u64, subagents: u64, turns: u64) {
        self.wait_until(|screen| {
            let top = screen.lines().next().unwrap_or_default().replace([',', '('], "");
            let totals = top.split_once("Stats").unwrap_or_default().1.split_whitespace();
            totals.filter_map(|word| word.parse::<u64>().ok()).eq([sessions, subagents, turns])
        });
    }

    /// Waits until the list of sessions is exactly `rows`: the start of each title, and its SUBS.
    #[track_caller]
    pub fn wait_for_rows(&mut self, rows: &[(&str, u64)]) {
        self.wait_until(|screen| {
            let shown = screen.lines().skip_while(|line| !line.contains("SUBS")).skip(1);
            let shown: Vec<_> = shown.take_while(|line| !line.trim().is_empty()).collect();
            // Only TOKENS and TREE COST come after SUBS.
            let matches = |(line, (title, subs)): (&&str, &(&str, u64))| {
                line.contains(title)
                    && line.split_whitespace().nth_back(2) == Some(&subs.to_string())
            };
            shown.len() == rows.len() && shown.iter().zip(rows).all(matches)
        });
    }

    /// Waits for the program to end.
    fn finish(&mut self) -> ExitStatus {
        let deadline = Instant::now() + PATIENCE;
        while self.read(deadline) {}
        assert!(Instant::now() < deadline, "it did not end");
        self.child.wait().unwrap()
    }

    /// Returns false if nothing more comes.
    fn read(&mut self, deadline: Instant) -> bool {
        let Ok(bytes) = self.output.recv_deadline(deadline) else { return false };
        self.terminal.process(&bytes);
        self.written.extend(bytes);
        true
    }
}

impl Drop for Tui {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
