//! Turns whose text is in an agent's files.

use kinlog::Control;
use kinlog::SyncOptions;
use serde_json::json;

use super::{find, marked, query, turns};
use crate::sync::transcript::{Agent, ROOT, Transcript, noise};

#[test]
fn every_kind_of_text_is_searchable_when_sync_returns() {
    let agent = Agent::new();
    let image =
        json!({"type": "image", "source": {"media_type": "image/png", "data": noise(1, 40_000)}});
    let thought = json!({"type": "assistant", "message": {"content": [{"type": "thinking", "thinking": "ponder"}]}});
    let main = Transcript::of(ROOT)
        .user(json!([image, {"type": "text", "text": "beside a picture"}]))
        .line(thought)
        .calls("Write", "toolu_1", json!({"content": "first\nsecond \"quoted\""}))
        .result("toolu_1", json!({}));
    agent.write_main(main.text());
    agent.write_sub("agent-a1.jsonl", Transcript::of_agent("a1").user("delegated").text());
    agent.sync();
    for (text, expected) in [
        ("picture", "1111-0"),
        ("ponder", "1111-1"),
        ("\"first second \"quoted\"\"", "1111-2"),
        ("done tool:write", "1111-3"),
        ("delegated", "a1-0"),
        ("sessionId", ""),
    ] {
        assert_eq!(turns(&agent.scratch.store, text), expected, "{text}");
    }
}

#[test]
fn a_persisted_result_is_found_whenever_its_file_arrives() {
    let (transcript, output) = (format!("{ROOT}.jsonl"), format!("{ROOT}/tool-results/big.txt"));
    let files =
        [(transcript, previewing().text()), (output, "Preview, and the buried rest".into())];
    for (first, second, is_saved_between) in [(0, 1, false), (0, 1, true), (1, 0, true)] {
        let agent = Agent::new();
        let store = &agent.scratch.store;
        agent.write(&files[first].0, &files[first].1).sync();
        assert_eq!(turns(store, "buried"), "");
        if is_saved_between {
            store.rebuild().unwrap();
        }
        agent.write(&files[second].0, &files[second].1).sync();
        assert_eq!(turns(store, "buried persisted"), "1111-1");
        assert_eq!(turns(store, "preview"), "1111-1");
        assert!(marked(&find(store, &query("buried")))[0].contains("the [buried] rest"));
    }
}

#[test]
fn a_turn_that_two_generations_hold_is_one_hit() {
    let agent = Agent::new();
    let kept = Transcript::of(ROOT).user("word kept");
    agent.write_main(kept.clone().user("word lost").text()).sync();
    agent.scratch.store.rebuild().unwrap();
    agent.write_main(kept.user("word new").with(json!({"uuid": "other"})).text()).sync();

    let hits = find(&agent.scratch.store, &query("word")).hits;
    assert_eq!(hits.total, 3);
    let shown = agent.said(ROOT);
    assert!(hits.items.iter().all(|hit| shown[hit.ordinal as usize] == hit.snippet.text));
}

#[test]
fn a_notice_is_found_once_its_file_holds_a_conversation() {
    let agent = Agent::new();
    let store = &agent.scratch.store;
    let notice = Transcript::of(ROOT).line(json!({"type": "system", "content": "hook ran"}));
    agent.write_main(notice.text()).sync();
    assert_eq!(turns(store, "hook"), "");
    store.rebuild().unwrap();
    assert_eq!(turns(store, "hook"), "");
    agent.write_main(notice.user("go").text()).sync();
    assert_eq!(turns(store, "hook"), "1111-0");
}

#[test]
fn a_machine_is_a_filter() {
    let agent = Agent::new();
    agent.write_main(Transcript::of(ROOT).user("word").text());
    let mut options = SyncOptions::new([agent.home()]);
    options.machine = "laptop".into();
    agent.scratch.store.sync(&options, &Control::default()).unwrap();
    assert_eq!(turns(&agent.scratch.store, "word machine:Laptop"), "1111-0");
    assert_eq!(turns(&agent.scratch.store, "word machine:desktop"), "");
}

#[test]
fn a_sync_long_enough_to_be_indexed_as_it_goes_misses_nothing() {
    let agent = Agent::new();
    let filler = json!({"type": "file-history-snapshot", "snapshot": "- ".repeat(1 << 20)});
    let main = (1..9).fold(previewing(), |main, _| main.bare(filler.clone()).user("word"));
    agent.write_main(main.bare(filler).text());
    agent.write(&format!("{ROOT}/tool-results/big.txt"), "the buried word");
    agent.sync();
    assert_eq!(find(&agent.scratch.store, &query("word")).hits.total, 9);
}

/// A transcript whose second turn has only a preview of `tool-results/big.txt`.
fn previewing() -> Transcript {
    let preview = format!(
        "<persisted-output>\nFull output saved to: /x/{ROOT}/tool-results/big.txt\n\nPreview"
    );
    let result = json!({"type": "tool_result", "tool_use_id": "toolu_1", "content": preview});
    Transcript::of(ROOT).user("go").user(json!([result]))
}
