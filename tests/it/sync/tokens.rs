//! Each response counts once, at its largest.

use kinlog::sync::ProblemKind;
use serde_json::{Value, json};

use super::transcript::{Agent, OTHER, ROOT, Transcript};
use crate::support::tokens;

const PROVIDERS_ID: &str = "msg_01AAAAAAAAAAAAAAAAAAAAAA";

fn response(main: Transcript, id: &str, output: u64) -> Transcript {
    main.says("Hello", output).with(json!({"message": {"id": id}}))
}

fn total(home: &Agent) -> [u64; 4] {
    tokens(&home.scratch.store.stats().unwrap().bill)
}

#[test]
fn a_later_line_of_a_response_raises_its_count() {
    let first = response(Transcript::of(ROOT), PROVIDERS_ID, 1);
    let home = Agent::new();
    home.write_main(first.text()).sync();
    home.write_main(response(first.says("Between", 5), PROVIDERS_ID, 300).text()).sync();
    assert_eq!(total(&home), [20, 305, 0, 0]);
}

#[test]
fn only_the_providers_ids_hold_across_sessions() {
    let output = |id| {
        let home = Agent::new();
        for (session, request) in [(ROOT, "req_1"), (OTHER, "req_2")] {
            let main = response(Transcript::of(session), id, 7).with(json!({"requestId": request}));
            home.write(&format!("{session}.jsonl"), main.text());
        }
        home.sync();
        total(&home)[1]
    };
    assert_eq!((output(PROVIDERS_ID), output("msg_mock_001")), (7, 14));
}

#[test]
fn a_response_relayed_in_progress_is_the_agents_once_that_is_known() {
    let worker = Transcript::of_agent("a1").user("Look").says("Found it.", 7);
    let data = json!({"agentId": "a1", "message": worker.lines[1]});
    let home = Agent::new();
    home.write_main(
        Transcript::of(ROOT).user("Go").line(json!({"type": "progress", "data": data})).text(),
    );
    home.sync();
    assert_eq!(home.output_tokens(ROOT), 7);

    home.write_sub("agent-a1.jsonl", worker.text()).sync();
    assert_eq!((home.output_tokens(ROOT), home.output_tokens("agent-a1")), (0, 7));
}

#[test]
fn compaction_calls_and_advisors_are_added() {
    let step = |kind: &str| json!({"type": kind, "model": "advisor", "output_tokens": 20});
    let steps = json!({"iterations": [step("message"), step("advisor_message")]});
    let call = |attachment: Value| json!({"type": "attachment", "attachment": attachment});
    let calls = Transcript::of_agent("model-calls")
        .line(call(json!({"sent": {"model": "claude-opus-4-6"}})))
        .line(call(json!({"came": {"requestId": "req_1", "usage": {"output_tokens": 400}}})));
    let home = Agent::new();
    home.write_main(
        Transcript::of(ROOT).says("Hello", 1).with(json!({"message": {"usage": steps}})).text(),
    );
    let report = home.write_sub("model-calls/calls.jsonl.record", calls.text()).sync();
    assert_eq!((report.added.sessions, home.output_tokens(ROOT)), (1, 421));
}

#[test]
fn totals_pass_32_bits_and_impossible_counts_are_reported() {
    let main =
        Transcript::of(ROOT).says("a", 3_000_000_000).says("b", 3_000_000_000).says("c", u64::MAX);
    let home = Agent::new();
    home.write_main(main.text()).sync();
    assert_eq!(total(&home)[1], 6_000_000_000);
    assert_eq!((home.problems(), home.said(ROOT).len()), (vec![(3, ProblemKind::Unknown)], 3));
}
