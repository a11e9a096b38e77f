//! `append`, `replay` and `audit`.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use kinlog::{Block, Event, Role, Store, Turn, Usage};
use proptest::prelude::*;
use serde_json::{Value, json};

use super::{logged, second, start};
use crate::cli::Home;
use crate::support::{id, seeded};

const EVENTS: &str = r#"{"type": "session_started", "session": "a", "at": "2027-01-02T10:00:00Z", "project": "/home/dev/demo", "title": "Refactor"}
{"type": "turn", "session": "a", "id": "t1", "role": "assistant", "at": "2027-01-02T10:00:05Z", "text": "On it.", "model": "m", "usage": {"input_tokens": 5, "output_tokens": 7}}
{"type": "session_started", "session": "b", "at": "2027-01-02T10:00:06Z"}
{"type": "subagent_parent", "session": "b", "parent": "a", "spawned_by": {"run_id": "r1", "turn_id": "t1", "tool_call_id": "c1"}, "swarm": {"swarm_id": "s", "item_id": "1"}, "lifecycle": "foreground"}
{"type": "session_started", "session": "c", "at": "2027-01-02T10:01:00Z"}
{"type": "origin", "session": "c", "kind": "branch", "from": "a", "turn_id": "t1"}
{"type": "session_started", "session": "d", "at": "2027-01-02T10:02:00Z"}
{"type": "subagent_parent", "session": "d", "parent": "gone", "graph": {"graph_id": "g", "work_id": "w", "operator_id": "o"}, "inherits_context": true}
"#;

fn append(home: &Home, input: impl Into<Vec<u8>>) -> String {
    home.transcript(home.command(&["append"]), input)
}

fn events(home: &Home) -> Vec<Event> {
    logged(&Store::open(home.data_dir()).unwrap())
}

fn replayed(home: &Home, options: &[&str]) -> Vec<Value> {
    let output = home.run(&[&["replay", "--json"], options].concat());
    output.lines().map(|line| line.parse().unwrap()).collect()
}

#[test]
fn a_replay_appended_to_a_new_store_gives_the_same_appended_sessions() {
    let (home, copy) = (Home::with("demo"), Home::new());
    let imported = events(&home).len();
    assert_eq!(append(&home, EVENTS), "Appended 8 events; 0 stored already.\n");
    assert_eq!(append(&home, EVENTS), "Appended 0 events; 8 stored already.\n");

    let output = home.command(&["replay", "--json"]).output().unwrap().stdout;
    let answer = append(&copy, output);
    assert!(answer.contains(&format!("Left out {imported} events")), "{answer}");
    assert_eq!(events(&copy), events(&home)[imported..]);
    assert_eq!(copy.json(&["tree", "a"]), home.json(&["tree", "a"]));
}

fn block() -> impl Strategy<Value = Block> {
    let inputs = [
        "null",
        " {}",
        "{\"a\":\n1}",
        "{\"a\": 1e400, \"a\": \"\\u00e9\u{202e}\"}",
        "[1,  2]",
        "{",
    ];
    let text = || {
        prop_oneof![
            "[\\x00-\\x20a\"\\\\\\x7f-\\xa0\u{2028}\u{feff}🦀]{0,8}",
            prop::sample::select(inputs.to_vec()).prop_map(String::from),
            Just(format!("key sk-ant-api03-{}", "Ab3dEf7h".repeat(12))),
        ]
    };
    let call = || prop::option::of(Just("c1".parse().unwrap()));
    prop_oneof![
        text().prop_map(Block::Text),
        text().prop_map(Block::Thinking),
        text().prop_map(Block::Media),
        (call(), text(), text()).prop_map(|(id, name, input)| Block::ToolCall { id, name, input }),
        (call(), text(), any::<bool>()).prop_map(|(call, text, is_error)| Block::ToolResult {
            call,
            text,
            is_error
        }),
    ]
}

proptest! {
    #![proptest_config(seeded(2))]

    #[test]
    fn any_turn_comes_back_from_a_replay_exactly(
        contents in prop::collection::vec(prop::collection::vec(block(), 0..4), 150),
    ) {
        let usage = Usage { cache_write_tokens: Usage::MAX_TOKENS, cache_write_1h_tokens: 1, ..Usage::default() };
        let turns = contents.into_iter().zip(0..).map(|(blocks, number)| {
            let mut turn = Turn::new(number.to_string().parse().unwrap(), Role::Tool, second(number), blocks);
            turn.usage = Some(usage);
            Event::new(&id("a"), turn)
        });
        let (home, copy) = (Home::new(), Home::new());
        Store::open(home.data_dir()).unwrap().append([start("a")].into_iter().chain(turns)).unwrap();
        append(&copy, home.command(&["replay", "--json"]).output().unwrap().stdout);
        prop_assert_eq!(events(&copy), events(&home));
    }
}

#[test]
fn input_as_people_save_it_gives_the_same_events() {
    let clean = Home::new();
    append(&clean, EVENTS);
    let windows = format!("\u{feff}\r\n{}", EVENTS.trim_end().replace('\n', "\r\n \r\n"));
    let utf16: Vec<_> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let elsewhere = EVENTS.replace("T10:", " 12:").replace("Z\"", "+02:00\"");
    for input in [windows.into_bytes(), utf16, elsewhere.into_bytes()] {
        let home = Home::new();
        append(&home, input);
        assert_eq!(events(&home), events(&clean));
    }
}

#[test]
fn a_bad_line_is_named_and_nothing_is_appended() {
    let home = Home::new();
    for (line, cause) in [
        (&b"[]"[..], "line 9: invalid length 0, expected an event, as an object"),
        (b"\xff", "line 9: stream did not contain valid UTF-8"),
        (br#"{"type":"fork","session":"a"}"#, "line 9: `type` must be"),
        (br#"{"type":"origin","session":""}"#, r#"line 9: the id "" is empty"#),
        (br#"{"type":"subagent_parent","session":"c","parnet":"a"}"#, "unknown field `parnet`"),
        (br#"{"type":"session_started","session":"e","at":"2027-01-02T10:00:00"}"#, "offset"),
        (br#"{"type":"subagent_parent","session":"a","parent":"b"}"#, "its own ancestor"),
    ] {
        let answer = append(&home, [EVENTS.as_bytes(), line].concat());
        assert!(answer.contains(cause) && answer.contains("nothing was appended"), "{answer}");
        assert!(answer.ends_with("--- exit 1\n"));
    }
    assert_eq!(events(&home), []);
}

#[test]
fn a_field_that_would_not_be_stored_is_refused_by_name() {
    let home = Home::new();
    let turn = r#""type":"turn","session":"a","id":"t9","role":"user","at":"2027-01-02T10:00:00Z""#;
    let start = r#""type":"session_started","session":"e","at":"2027-01-02T10:00:00Z""#;
    let parent = r#""type":"subagent_parent","session":"a","parent":"z""#;
    let block = |fields: &str| format!(r#"{turn},"blocks":[{{{fields}}}]"#);
    for (fields, name) in [
        (block(r#""type":"media","media_type":"image/png","text":"A cat""#), "text"),
        (block(r#""type":"thinking","text":"Hm","id":"c1""#), "id"),
        (block(r#""type":"tool_result","text":"ok","name":"grep""#), "name"),
        (block(r#""type":"tool_result","text":"ok","input":{}"#), "input"),
        (block(r#""type":"text","text":"Hi","is_error":true"#), "is_error"),
        (block(r#""type":"tool_call","name":"grep","media_type":"x""#), "media_type"),
        (block(r#""type":"tool_call","name":"grep","input":{},"text":"x""#), "text"),
        (block(r#""type":"tool_result","text":"ok","id":"c1","tool_call_id":"c2""#), "id"),
        (block(r#""type":"thinking","text":"Hm","signature":"x""#), "signature"),
        (block(r#""type":"text","text":"one","text":"two""#), "text"),
        (format!(r#"{turn},"generation":"0123456789abcdef01234567""#), "generation"),
        (format!(r#"{start},"generation":2"#), "generation"),
        (format!(r#"{turn},"position":3"#), "position"),
        (format!(r#"{turn},"session":"b""#), "session"),
        (format!(r#"{turn},"usage":{{"reasoning_tokens":1}}"#), "reasoning_tokens"),
        (format!(r#"{turn},"usage":{{"input_tokens":1,"input_tokens":2}}"#), "input_tokens"),
        (format!(r#"{parent},"spawned_by":{{"step":1}}"#), "step"),
        (format!(r#"{parent},"workflow":{{"run_id":"r","name":"n"}}"#), "name"),
    ] {
        let answer = append(&home, format!("{EVENTS}{{{fields}}}"));
        assert!(answer.contains("line 9: ") && answer.contains(&format!("`{name}`")), "{answer}");
        assert!(answer.ends_with("--- exit 1\n"), "{answer}");
    }
    assert_eq!(events(&home), []);
}

#[test]
fn a_follower_waits_for_its_own_session_and_not_one_with_a_longer_id() {
    let started = |id: &str| json!({"type": "session_started", "session": id, "at": second(0)});
    for others in [&["worker-10"][..], &["worker-10", "worker-11"]] {
        let home = Home::new();
        for other in others {
            append(&home, started(other).to_string());
        }
        let mut command = home.command(&["replay", "--json", "--follow", "--session", "worker-1"]);
        let (reader, writer) = std::io::pipe().unwrap();
        let mut follower =
            command.stdout(writer.try_clone().unwrap()).stderr(writer).spawn().unwrap();
        drop(command);
        let mut lines = BufReader::new(reader).lines().map(Result::unwrap);
        let note = lines.next().unwrap();
        append(&home, format!("{}\n{}", started("worker-12"), started("worker-1")));
        let event = note.contains("waiting").then(|| lines.next().unwrap());
        follower.kill().and_then(|()| follower.wait()).unwrap();
        assert_eq!(event.expect(&note).parse::<Value>().unwrap()["session"], "worker-1");
    }
}

#[test]
fn batches_before_a_bad_line_stay_and_a_retry_completes_them() {
    let home = Home::new();
    let in_threes =
        |input: String| home.transcript(home.command(&["append", "--batch", "3"]), input);
    assert!(in_threes(format!("{EVENTS}oops")).contains("earlier batches appended 6 events"));
    assert_eq!(in_threes(EVENTS.into()), "Appended 2 events; 6 stored already.\n");
}

#[test]
fn a_replay_is_bounded_by_positions_and_by_session() {
    let home = Home::new();
    append(&home, EVENTS);
    let all = replayed(&home, &[]);
    let position = |index: usize| all[index]["position"].as_str().unwrap();
    assert_eq!(replayed(&home, &["--from", position(1), "--to", position(4)]), all[1..=4]);
    assert_eq!(replayed(&home, &["--session", "b"]), all[2..4]);
    assert!(home.run(&["replay", "--from", "0:1:87:0"]).contains("is not in this log"));
}

#[test]
fn a_follower_prints_what_other_processes_append() {
    let home = Home::new();
    append(&home, EVENTS.lines().next().unwrap());
    let mut follower =
        home.command(&["replay", "--json", "--follow"]).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(follower.stdout.take().unwrap()).lines();
    let mut next = || lines.next().unwrap().unwrap().parse::<Value>().unwrap();
    let mut followed = vec![next()];
    for event in EVENTS.lines().skip(1) {
        assert_eq!(append(&home, event), "Appended 1 event; 0 stored already.\n");
        followed.push(next());
    }
    follower.kill().and_then(|()| follower.wait()).unwrap();
    assert_eq!(followed, replayed(&home, &[]));
}

#[test]
fn of_two_processes_with_different_parents_exactly_one_wins() {
    let home = Home::new();
    for child in (0..10).map(|round| format!("child-{round}")) {
        let mut rivals = ["left", "right"].map(|parent| {
            let mut command = home.command(&["append"]);
            let mut rival = command
                .stdin(Stdio::piped())
                .stdout(Stdio::null())
                .stderr(Stdio::piped())
                .spawn()
                .unwrap();
            let start = json!({"type": "session_started", "session": child, "at": second(0)});
            let link = json!({"type": "subagent_parent", "session": child, "parent": parent});
            writeln!(rival.stdin.as_ref().unwrap(), "{start}\n{link}").unwrap();
            rival.stdin.take().map(|input| (rival, Some(input))).unwrap()
        });
        // Each appends when its input ends.
        for (_, input) in &mut rivals {
            drop(input.take());
        }
        let [left, right] = rivals.map(|(rival, _)| rival.wait_with_output().unwrap());
        assert_ne!(left.status.success(), right.status.success());
        let (winner, loser) = if left.status.success() { ("left", right) } else { ("right", left) };
        assert!(String::from_utf8(loser.stderr).unwrap().contains(&format!("under {winner}")));
        assert_eq!(home.json(&["tree", &child])["parent_session_id"], winner);
    }
    assert_eq!(home.json(&["audit"])["orphans"], 10);
}

#[test]
fn an_audit_passes_with_orphans_and_fails_at_damage() {
    let home = Home::new();
    home.transcript(home.command(&["append", "--batch", "4"]), EVENTS);
    insta::assert_snapshot!(home.run(&["audit"]), @r"
    Log        8 events in 2 frames
    Evidence   0 files, 0 B
    Sessions   4
    Orphans    1
    Conflicts  0

    The log and the evidence are whole, and all nine invariants hold.
    ");

    let last_intact = replayed(&home, &[])[3]["position"].as_str().unwrap().to_owned();
    let epoch = last_intact.split(':').next().unwrap();
    let segment = home.data_dir().join("log").join(epoch).join("00000001.seg");
    let mut bytes = fs::read(&segment).unwrap();
    *bytes.iter_mut().nth_back(40).unwrap() ^= 1;
    fs::write(segment, bytes).unwrap();
    let answer = home.run(&["audit"]);
    for part in
        ["4 events in 1 frame before", &format!("(after {last_intact})"), "--salvage", "exit 1"]
    {
        assert!(answer.contains(part), "{answer}");
    }
    let report: Value = home.run(&["audit", "--json"]).lines().next().unwrap().parse().unwrap();
    assert_eq!((&report["ok"], &report["violations"][0]["check"]), (&json!(false), &json!("log")));
}

#[test]
fn null_counts_as_absent_and_times_are_kept_to_the_microsecond() {
    let home = Home::new();
    let lines = [
        r#"{"type":"session_started","session":"a","at":"2027-01-02T10:00:00.123456789Z","title":null,"position":null}"#,
        r#"{"type":"subagent_parent","session":"a","parent":"p","swarm":null,"inherits_context":null}"#,
        r#"{"type":"turn","session":"a","id":"t","role":"user","at":"2027-01-02T10:00:01Z","text":null,"blocks":[{"type":"text","text":"Hi","name":null}],"usage":{"input_tokens":null,"output_tokens":7}}"#,
    ];
    assert_eq!(append(&home, lines.join("\n")), "Appended 3 events; 0 stored already.\n");
    let events = replayed(&home, &[]);
    assert_eq!(events[0]["at"], "2027-01-02T10:00:00.123456Z");
    assert_eq!(events[1]["inherits_context"], false);
    assert_eq!(events[2]["text"], "Hi");
    assert_eq!(events[2]["usage"]["input_tokens"], 0);
    assert_eq!(events[2]["usage"]["output_tokens"], 7);
}

#[test]
fn an_event_that_replay_did_not_know_is_left_out_and_counted() {
    let home = Home::new();
    let unknown = r#""type":"unknown","session":"a","kind":9000"#;
    let answer = append(&home, format!(r#"{EVENTS}{{{unknown},"position":"1f:1:87:0"}}"#));
    assert!(
        answer.contains("Appended 8 events") && answer.contains("Left out 1 event "),
        "{answer}"
    );
    let answer = append(&home, format!("{{{unknown}}}"));
    assert!(answer.contains("`type` must be"), "{answer}");
}
