//! What the tools and `orient` say.

use std::fmt::Write;
use std::fs;
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use super::client::{Client, LEAD, column, synced};
use crate::cli::Home;
use crate::support::files_in;
use crate::sync::transcript::{ROOT, Transcript};

fn call_of_each_tool(session: &str, query: &str) -> [(&'static str, Value); 9] {
    [
        ("search_conversations", json!({"query": query, "limit": 3})),
        ("get_session_summary", json!({"session_id": session})),
        ("get_turns", json!({"session_id": session, "limit": 4})),
        ("get_session", json!({"session_id": session})),
        ("get_session_tree", json!({"session_id": session})),
        ("list_sessions", json!({})),
        ("list_projects", json!({})),
        ("get_analytics", json!({"days": 0})),
        ("get_stats", json!({})),
    ]
}

#[test]
fn each_tool_answers_on_the_demo_and_leaves_the_log_alone() {
    let home = Home::with("demo");
    let log = files_in(&home.data_dir().join("log"));
    let (mut client, mut told) = (Client::start(&home), String::new());
    let [calls @ .., (stats, nothing)] = call_of_each_tool("04fb", "test");
    for (name, arguments) in calls {
        writeln!(told, "{name} {arguments}\n{:#}\n", client.call(name, arguments.clone())).unwrap();
    }
    insta::assert_snapshot!(told);

    let (mut answer, mut briefing) = (client.call(stats, nothing), home.json(&["orient"]));
    for field in ["derived_bytes", "warnings"] {
        (answer[field], briefing[field]) = (Value::Null, Value::Null);
    }
    assert_eq!(answer, briefing);
    assert_eq!(files_in(&home.data_dir().join("log")), log);
}

#[test]
fn orient_briefs_in_a_page() {
    let printed = Home::with("demo").run(&["orient"]);
    let steady = printed
        .lines()
        .filter(|line| !line.starts_with("Archive") && !line.starts_with("Last sync"));
    insta::assert_snapshot!(steady.collect::<Vec<_>>().join("\n"));
}

#[test]
fn an_empty_or_stale_archive_is_named_in_every_answer() {
    let home = Home::new();
    let mut client = Client::start(&home);
    let mut warning =
        || client.call("search_conversations", json!({"query": "a"}))["warnings"][0].clone();
    assert!(warning().as_str().unwrap().starts_with("The archive is empty."));
    assert!(home.run(&["orient"]).contains("The archive is empty."));

    home.write_claude(&Transcript::of(ROOT).user("Hello"));
    home.json(&["sync"]);
    assert_eq!(warning(), Value::Null);

    let mark = fs::File::options().write(true).open(home.data_dir().join("derived/last-sync"));
    mark.unwrap().set_modified(SystemTime::now() - Duration::from_hours(80)).unwrap();
    assert!(warning().as_str().unwrap().starts_with("The last sync was 3 days ago."));
}

#[test]
fn a_subagent_is_found_and_leads_back_to_the_call_that_dispatched_it() {
    let home = Home::with("demo");
    let mut client = Client::start(&home);
    let children = client.call("list_sessions", json!({"subagents_of": "04fb"}))["sessions"].take();
    assert_eq!(
        column(&children, "id"),
        column(&home.json(&["list-sessions", "--subagents-of", "04fb"]), "id")
    );

    let child = children[0]["id"].as_str().unwrap();
    let found = client.call("search_conversations", json!({"query": format!("session:{child}")}));
    let hits = found["hits"].as_array().unwrap();
    assert_eq!(
        hits.iter().find(|hit| hit["session_id"] == child).unwrap()["parent_session_id"],
        LEAD
    );

    let ordinal =
        client.call("get_session_summary", json!({"session_id": child}))["spawned_at_ordinal"]
            .take();
    let turn = client.call("get_turns", json!({"session_id": LEAD, "offset": ordinal}));
    let text = turn["turns"][0]["text"].as_str().unwrap();
    assert!(text.contains(children[0]["title"].as_str().unwrap()), "{text}");

    let top = client.call("get_session_tree", json!({"session_id": LEAD, "depth": 0}));
    assert_eq!(top["hint"], "4 more subagents below depth.");
}

#[test]
fn filters_that_miss_or_fit_too_much_are_explained() {
    let home = Home::with("demo");
    let mut client = Client::start(&home);
    let several = client.call("list_sessions", json!({"project": "/HOME/dev"}));
    assert_eq!(
        (&several["ambiguous_project_filter"], &several["total"]),
        (&json!(true), &json!(3))
    );
    assert_eq!(several["matched_projects"].as_array().unwrap().len(), 2);
    let one = client.call("list_sessions", json!({"project_path": "/home/dev/blog"}));
    assert_eq!((&one["matched_projects"], &one["total"]), (&Value::Null, &json!(1)));
    let none = client.call("list_sessions", json!({"project": "nowhere"}));
    assert_eq!(none["hint"], "No project fits: list_projects gives their paths.");

    let mut search = |arguments| client.call("search_conversations", arguments);
    assert_eq!(search(json!({"query": "tool:bsah"}))["similar_tool_names"], json!(["Bash"]));
    assert_eq!(search(json!({"query": "tool:bash kumquat"}))["similar_tool_names"], Value::Null);
    let other = search(json!({"query": "\"test", "source": "Codex"}));
    assert_eq!((&other["filters"], &other["total"]), (&json!(["source:codex"]), &json!(0)));
}

#[test]
fn a_summary_counts_failures_by_tool_in_a_session_of_any_length() {
    let mut main = Transcript::of(ROOT).user("/clear").user("First");
    for number in 0..200 {
        let (tool, call) = (["Bash", "Edit"][number % 2], format!("call{number}"));
        let result = json!({"type": "tool_result", "tool_use_id": call, "content": "No.", "is_error": number % 4 == 1});
        main = main.calls(tool, &call, json!({})).user(json!([result]));
    }
    let home = synced(&main.user("é".repeat(600)).says("Done.", 1).user("/exit"));
    let summary = Client::start(&home).call("get_session_summary", json!({"session_id": ROOT}));
    assert_eq!(summary["turns_by_role"], json!({"user": 4, "assistant": 201, "tool": 200}));
    assert_eq!(column(&summary["top_tools"], "count"), json!([100, 100]));
    assert_eq!(summary["first_prompt"]["text"], "First");
    assert_eq!(summary["failed_tools"], json!([{"name": "Edit", "count": 50}]));
    assert_eq!(
        summary["last_prompt"],
        json!({"ordinal": 402, "text": "é".repeat(500), "cut_chars": 100})
    );
}

#[test]
fn ten_hits_are_small_even_in_long_turns_of_a_subagent() {
    let text = "The kumquat is a small fruit. ".repeat(500);
    let scout =
        (0..20).fold(Transcript::of_agent("a1f09c27d3b84e615"), |scout, _| scout.says(&text, 1));
    let home = Home::with_claude(&Transcript::of(ROOT).user("Hello"));
    let folder = home.transcript_path().with_extension("").join("subagents");
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("agent-a1f09c27d3b84e615.jsonl"), scout.text()).unwrap();
    home.json(&["sync"]);
    let found = Client::start(&home).call("search_conversations", json!({"query": "kumquat"}));
    assert_eq!(column(&found["hits"], "parent_session_id"), json!(vec![ROOT; 10]));
    assert!(found.to_string().len() < 4000, "{found}");
}

#[test]
fn analytics_count_whole_days_up_to_today() {
    let ago = |hours| json!({"timestamp": jiff::Timestamp::now() - jiff::SignedDuration::from_hours(hours)});
    let main = Transcript::of(ROOT)
        .user("Hello")
        .says("Old", 500)
        .with(ago(24 * 9))
        .says("New", 7)
        .with(ago(24));
    let home = synced(&main);
    let mut client = Client::start(&home);
    let mut output =
        |days| client.call("get_analytics", json!({"days": days}))["total"]["output_tokens"].take();
    assert_eq!([1, 3, 30, 0].map(&mut output), [0, 7, 507, 507]);
}

#[test]
fn no_answer_holds_a_secret_or_a_piece_of_one() {
    let body = "Zq9x".repeat(9);
    let secret = format!("ghp_{body}");
    // One stands across each place where a text is cut.
    let text = format!("token {secret} ").repeat(40);
    let main = Transcript::of(ROOT)
        .always(json!({"cwd": format!("/home/{secret}"), "gitBranch": secret}))
        .user(&*text)
        .calls(&secret, "call", json!({"command": text, "colour": format!("\x1b[31mghp_\x1b[0m{body}")}))
        .user(json!([{"type": "tool_result", "tool_use_id": "call", "content": text, "is_error": true}]))
        .says(&text, 1);
    let home = synced(&main);
    let mut client = Client::start(&home);
    let windows = (0..50)
        .map(|from| ("get_turns", json!({"session_id": ROOT, "from_char": from, "max_chars": 20})));
    for (name, arguments) in call_of_each_tool(ROOT, "token").into_iter().chain(windows) {
        let answer = client.call(name, arguments).to_string();
        assert!(!answer.contains("Zq") && !answer.contains("9x"), "{name}: {answer}");
    }
    assert!(!client.refusal("get_session", json!({"session_id": secret})).contains("Zq"));
    assert!(!home.run(&["orient"]).contains("Zq"));

    let exact =
        Client::start_with(&home, &["--no-mask"]).call("get_turns", json!({"session_id": ROOT}));
    assert!(exact.to_string().contains(&secret));
}
