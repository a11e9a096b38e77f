//! `schedule`, against stand-ins for the service managers.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::Home;

/// Notes each call, and remembers whether the job was started.
const STAND_IN: &str = r#"#!/bin/sh
echo "${0##*/} $*" >> "$HOME/calls"
case "$*" in
  *enable*|load*) echo 1 > "$HOME/state" ;;
  *disable*|remove*) : > "$HOME/state" ;;
  *is-active*|list*) test -s "$HOME/state" ;;
esac
"#;

/// Installs, shows and removes a schedule, and returns all that was printed, written and called.
fn life_cycle(manager: &str, program: &str) -> String {
    let home = Home::new();
    fs::write(home.path().join(program), STAND_IN).unwrap();
    fs::set_permissions(home.path().join(program), fs::Permissions::from_mode(0o755)).unwrap();
    let run = |arguments: &[&str]| {
        let mut command = home.command(&[&["schedule", "--manager", manager], arguments].concat());
        command.env("API_KEY", "not for the job");
        command.env("CLAUDE_CONFIG_DIR", "/odd \"<name>\" 100% $x");
        format!("$ {}\n{}", arguments.join(" "), home.transcript(command, ""))
    };

    let mut shown = run(&["status"]) + &run(&["install"]) + &run(&["install", "--every", "2h"]);
    let files = home.json(&["schedule", "--manager", manager, "status"])["files"].take();
    let files: Vec<_> =
        files.as_array().unwrap().iter().map(|file| file.as_str().unwrap()).collect();
    shown.extend(files.iter().map(|file| format!("=====\n{}", fs::read_to_string(file).unwrap())));
    shown += &run(&["uninstall"]);
    assert!(files.iter().all(|file| !fs::exists(file).unwrap()));
    shown += &fs::read_to_string(home.path().join("calls")).unwrap();
    home.portable(shown.replace(env!("CARGO_BIN_EXE_kinlog"), "$KINLOG"))
}

#[test]
fn systemd() {
    insta::assert_snapshot!(life_cycle("systemd", "systemctl"));
}

#[test]
fn launchd() {
    insta::assert_snapshot!(life_cycle("launchd", "launchctl"));
}

#[test]
fn without_a_manager_nothing_is_left_installed() {
    let home = Home::new();
    let shown = home.run(&["schedule", "--manager", "systemd", "install"]);
    assert!(shown.contains("systemctl failed") && shown.ends_with("--- exit 1\n"), "{shown}");
    assert_eq!(home.json(&["schedule", "--manager", "systemd", "status"])["installed"], false);
    assert!(home.run(&["schedule", "install", "--every", "5s"]).ends_with("--- exit 2\n"));
}
