//! The `search` command.

use serde_json::json;

use crate::cli::Home;
use crate::sync::transcript::{ROOT, Transcript};

fn synced(main: &Transcript) -> Home {
    let home = Home::with_claude(main);
    home.json(&["sync"]);
    home
}

#[test]
fn hits_and_mistakes_on_screen() {
    let home = Home::with_claude(
        &Transcript::of(ROOT).user("Why does the \x1b]0;title\x07push fail?").calls(
            "Bash",
            "toolu_1",
            json!({"command": "git push --force"}),
        ),
    );
    let subagents = home.transcript_path().with_extension("").join("subagents");
    std::fs::create_dir_all(&subagents).unwrap();
    std::fs::write(
        subagents.join("agent-a1.jsonl"),
        Transcript::of_agent("a1").user("Check the push hook, and report").text(),
    )
    .unwrap();
    home.json(&["sync"]);
    insta::assert_snapshot!(home.session(&[
        &["search", "push"],
        &["search", "--force", "--limit", "1"],
        &["search", "push", "role:user", "--limit", "1", "--offset", "1", "--json"],
        &["search", "push", "--limit", "1"],
        &["search", "--regex", r"p.sh -+\w"],
        &["search", "push -git after:2027/1/15 tool:Bash"],
        &["search", "after:someday"],
        &["search", "--regex", "a("],
        &["search", "session:nobody"],
    ]));
}

#[test]
fn show_opens_a_hit() {
    let home = synced(&Transcript::of(ROOT).user("one").says("two", 1).user("日本 three"));
    let hit = home.json(&["search", "three"])["hits"][0].take();
    assert_eq!(hit["highlights"], json!([[3, 8]]));
    for from in [hit["ordinal"].to_string(), hit["turn_id"].as_str().unwrap().into()] {
        let shown = home.json(&["show", hit["session_id"].as_str().unwrap(), "--from", &from]);
        assert_eq!(shown["turns"][0]["text"], "日本 three");
    }
}

#[test]
fn no_cut_leaves_a_part_of_a_secret() {
    let secret = format!("ghp_{}", "Zq9".repeat(12));
    let before = (150..200).step_by(7).map(|gap| format!("needle {} {secret}", "x".repeat(gap)));
    let after = (10..50).step_by(7).map(|gap| format!("{secret}/{}/needle", "x".repeat(gap)));
    let home =
        synced(&before.chain(after).fold(Transcript::of(ROOT).user("start"), Transcript::user));
    for arguments in [&["needle"][..], &["needle", "--json"], &["--regex", "Zq9"], &[&secret]] {
        let shown = home.run(&[&["search"], arguments].concat());
        assert!(shown.contains("[masked]") && !shown.contains("Zq"), "{shown}");
    }
    assert!(home.run(&["search", &secret, "--no-mask"]).contains(&secret));
}
