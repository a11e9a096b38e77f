//! Whatever a transcript holds, the terminal gets text that fits.

use std::process::Stdio;

use console::measure_text_width;
use serde_json::json;

use super::Home;
use crate::sync::transcript::{ROOT, Transcript};

#[test]
fn no_control_reaches_the_terminal() {
    let text = "a\x1b[2Jb\x1b]0;title\x07c\x08\u{9b}\u{202e}d";
    let main = Transcript::of(ROOT)
        .always(json!({"cwd": text, "gitBranch": text}))
        .user(text)
        .calls(text, "call", json!({text: text}))
        .with(json!({"message": {"model": text}}))
        .line(json!({"type": text}));
    let home = Home::with_claude(&main);
    home.json(&["sync"]);
    let commands: [&[&str]; 9] = [
        &["list-sessions"],
        &["list-projects"],
        &["show", ROOT],
        &["tree", ROOT],
        &["problems"],
        &["replay"],
        &["resume", ROOT],
        &["usage", "--by", "model"],
        &["search", "role:user"],
    ];
    for command in commands {
        for format in [&[][..], &["--json"]] {
            let shown = home.run(&[command, format].concat());
            assert!(!shown.contains(['\x1b', '\x07', '\x08', '\u{9b}', '\u{202e}']), "{shown:?}");
            assert!(!shown.contains("panicked"), "{shown}");
        }
    }
    assert!(home.run(&["list-sessions"]).contains("abcd"));
}

#[test]
fn tables_fit_and_align_with_wide_characters_and_whole_ids() {
    let wide =
        Transcript::of(ROOT).always(json!({"cwd": "/home/dev/日本語"})).user("修正🙂".repeat(40));
    let home = Home::with_claude(&wide);
    home.json(&["sync", ".claude", crate::support::fixture("demo").to_str().unwrap()]);
    let ids = home.json(&["list-sessions", "--include-subagents"]);
    for width in [80, 120, 200] {
        let mut command = home.command(&["list-sessions", "--include-subagents"]);
        command.env("COLUMNS", width.to_string());
        let shown = home.transcript(command, "");
        assert!(shown.lines().all(|line| measure_text_width(line) <= width), "{shown}");
        assert!(
            ids.as_array().unwrap().iter().all(|row| shown.contains(row["id"].as_str().unwrap()))
        );

        let column = |text| {
            shown.lines().find_map(|line| Some(measure_text_width(line.split_once(text)?.0)))
        };
        assert_eq!(column("修正").unwrap(), column("TITLE").unwrap(), "{shown}");
    }
}

#[test]
fn no_color_wins() {
    let home = Home::with("demo");
    let has_colour = |variables: &[(&str, &str)]| {
        let mut command = home.command(&["list-sessions"]);
        command.envs(variables.iter().copied());
        home.transcript(command, "").contains('\x1b')
    };
    assert!(has_colour(&[("CLICOLOR_FORCE", "1")]));
    assert!(!has_colour(&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")]) && !has_colour(&[]));
}

#[test]
fn a_closed_pipe_is_success() {
    let (home, (reader, writer)) = (Home::with("demo"), std::io::pipe().unwrap());
    drop(reader);
    let output = home.command(&["replay"]).stdout(writer).stderr(Stdio::piped()).output().unwrap();
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &b""[..]));
}
