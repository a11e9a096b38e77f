//! A panic takes a real terminal, so this test runs itself again in one.

use std::io::Read;

use pty_process::blocking::{Command, open};

use crate::tui::terminal::with_terminal;

const IS_CHILD: &str = "KINLOG_TEST_PANICS";

#[test]
fn the_terminal_is_given_back_before_the_message() {
    if std::env::var_os(IS_CHILD).is_some() {
        let _ = with_terminal(|terminal| {
            terminal.draw(|_| ()).map(drop).map(|()| panic!("on\npurpose"))
        });
    }
    let (mut pty, end) = open().unwrap();
    let this = std::thread::current().name().unwrap().to_owned();
    let command = Command::new(std::env::current_exe().unwrap()).env_clear().env(IS_CHILD, "1");
    pty.resize(pty_process::Size::new(24, 80)).unwrap();
    let mut child = command.args(["--exact", "--nocapture", &this]).spawn(end).unwrap();
    let mut output = Vec::new();
    // The end of a pseudo-terminal reads as an error.
    let _ = pty.read_to_end(&mut output);
    assert!(!child.wait().unwrap().success());

    let output = String::from_utf8(output).unwrap();
    let (before, after) = output.split_once("\x1b[?1049l").unwrap();
    assert!(before.contains("\x1b[?1049h"), "{output:?}");
    // Only outside raw mode does a line feed get its carriage return.
    assert!(after.contains("on\r\npurpose") && after.contains("\x1b[?25h"), "{output:?}");
}
