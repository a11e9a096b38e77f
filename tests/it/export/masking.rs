//! No surface shows a secret, or a part of one, unless asked to.

use serde_json::json;

use super::{AT, home_with, home_with_everywhere};

const PART: &str = "Zq7Zq7";

fn secret() -> String {
    format!("ghp_{}", PART.repeat(6))
}

#[test]
fn every_command_masks_every_field() {
    let home = home_with_everywhere(&secret());
    for command in [
        "list-sessions --include-subagents",
        "list-projects",
        "show a",
        "show a --full",
        "tree a",
        "usage --by model",
        "usage --by project",
        "usage --by session",
        "export a --with-subagents",
    ] {
        let html = command.starts_with("export").then_some("--format=html");
        for form in ["--timezone=UTC", "--json"].into_iter().chain(html) {
            let mut arguments: Vec<_> = command.split(' ').chain([form]).collect();
            let masked = home.run(&arguments);
            assert!(masked.contains("masked") && !masked.contains(PART), "{arguments:?}: {masked}");
            arguments.push("--no-mask");
            assert!(home.run(&arguments).contains(PART), "{arguments:?}");
        }
    }
    assert!(home.run(&["replay", "--json"]).contains(&secret()));
}

#[test]
fn a_cut_never_leaves_half_a_secret() {
    // A title ends at 200 characters, and a line on the screen wherever the screen does.
    let events = (0..190).step_by(9).flat_map(|length| {
        let (session, text) = (format!("s{length}"), format!("{} {}", "x".repeat(length), secret()));
        [
            json!({"type": "session_started", "session": session, "at": AT}),
            json!({"type": "turn", "session": session, "id": "1", "role": "user", "at": AT, "text": text}),
        ]
    });
    let home = home_with(events);
    for arguments in [&["list-sessions"][..], &["list-sessions", "--json"]] {
        let listing = home.run(arguments);
        assert!(listing.contains("ghp_[masked]") && !listing.contains("ghp_Z"), "{listing}");
    }
}
