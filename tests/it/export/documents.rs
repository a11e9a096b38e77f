//! What each format holds, and in which order.

use std::fs;

use parquet::file::reader::SerializedFileReader;
use pulldown_cmark::{Event, Parser, Tag};
use serde_json::{Value, json};

use super::{home_with, home_with_everywhere, started, turn, under};
use crate::cli::Home;
use crate::sync::transcript::{ROOT, Transcript};

fn assert_in_order(document: &str, parts: &[&str]) {
    parts.iter().fold(document, |rest, part| {
        rest.split_once(part).unwrap_or_else(|| panic!("{part:?} is out of place in {document}")).1
    });
}

fn says(session: &str, id: &str, text: &str) -> Value {
    turn(session, id, "assistant", json!([{"type": "text", "text": text}]))
}

#[test]
fn markdown_nests_subagents_as_quotations() {
    insta::assert_snapshot!(Home::with("demo").run(&["export", "04fb", "--with-subagents"]));
}

#[test]
fn html_has_a_timeline_that_leads_to_each_subagent() {
    let page = Home::with("demo").run(&["export", "04fb", "--format", "html"]);
    let (top, conversation) = page.split_once("</header>").unwrap();
    assert_in_order(
        top,
        &["$0.40", "#agent-0", "5m 54s", "$0.21", "#agent-3", "Run the suite", "3m 17s"],
    );
    assert_in_order(
        conversation,
        &[
            "Bisect the flake",
            r#"id="agent-2""#,
            r#"id="agent-3""#,
            "</code>.</p>\n</div>\n</details>",
            "It began with",
            "</details>",
            "Another test",
            r#"id="agent-4""#,
            "<strong>Cause:</strong>",
        ],
    );
    assert_eq!(page.matches("<details").count(), page.matches("</details>").count());
}

#[test]
fn json_is_that_of_show_with_subagents_nested() {
    let home = Home::with("demo");
    let mut export = home.json(&["export", "04fb", "--with-subagents"]);
    let subagents = export.as_object_mut().unwrap().remove("subagents").unwrap();
    assert_eq!(export, home.json(&["show", "04fb"]));
    assert_eq!(subagents[1]["subagents"][0]["session"]["title"], "Run the suite 200 times");
}

#[test]
fn each_format_leaves_out_what_it_is_told_to() {
    let home = Home::with("demo");
    for format in ["md", "html", "json"] {
        for (option, text) in [
            ("--thinking", "suggests shared state"),
            ("--tool-results", "left: 4500"),
            ("--with-subagents", "agent-a7c3e58b"),
        ] {
            let holds = |option: &str| {
                home.run(&["export", "04fb", "--format", format, option]).contains(text)
            };
            assert!(holds(option) && !holds(&format!("{option}=false")), "{format} {option}");
        }
    }
    assert!(
        home.run(&["export", "04fb"])
            .ends_with("4 subagents left out; --with-subagents includes them.\n")
    );
}

#[test]
fn results_and_subagents_stand_at_their_calls_across_pages() {
    let call = |id| json!({"type": "tool_call", "id": id, "name": id, "input": {}});
    let result = |id, text| json!({"type": "tool_result", "id": id, "text": text});
    let mut events = vec![started("a", "Top")];
    events.extend((0..255).map(|index| says("a", &index.to_string(), "Filler")));
    events.extend([
        turn("a", "calls", "assistant", json!([call("first"), call("second")])),
        turn(
            "a",
            "results",
            "tool",
            json!([result("second", "Two"), result("first", "One"), result("lost", "Stray")]),
        ),
        says("a", "last", "Done"),
    ]);
    for (child, by) in [
        ("ByLostCall", json!({"tool_call_id": "x"})),
        ("ByTurn", json!({"turn_id": "calls"})),
        ("ByCall", json!({"tool_call_id": "first"})),
    ] {
        events.extend([started(child, child), under(child, "a", by)]);
    }
    let home = home_with(events);
    let document = home.run(&["export", "a", "--with-subagents"]);
    assert_in_order(
        &document,
        &["first", "One", "ByCall", "second", "Two", "ByTurn", "Stray", "Done", "ByLostCall"],
    );
    assert_eq!(document.matches("Filler").count(), 255);
    assert_eq!(home.json(&["export", "a"])["turns"][257]["ordinal"], 257);
}

#[test]
fn a_result_stands_at_its_call_however_late_it_comes() {
    let call = json!([{"type": "tool_call", "id": "c", "name": "Slow", "input": {}}]);
    let result = json!([{"type": "tool_result", "id": "c", "text": "Late"}]);
    let mut events = vec![started("a", "Top"), turn("a", "call", "assistant", call)];
    events.extend((0..700).map(|index| says("a", &index.to_string(), "Filler")));
    events.push(turn("a", "result", "tool", result));
    let document = home_with(events).run(&["export", "a"]);
    assert_in_order(&document, &["Slow", "Late", "Filler"]);
    assert_eq!(document.matches("Late").count(), 1);
}

#[test]
fn parquet_joins_each_result_to_its_call_however_many_are_waiting() {
    let call = |id: &str| json!([{"type": "tool_call", "id": id, "name": id, "input": {}}]);
    let result = |id: &str| json!([{"type": "tool_result", "id": id, "text": id}]);
    let ids: Vec<_> = (0..1100).map(|number| format!("c{number}")).collect();
    let mut events = vec![started("a", "Top")];
    events.extend(ids.iter().map(|id| turn("a", id, "assistant", call(id))));
    events.extend(ids.iter().map(|id| turn("a", &format!("r{id}"), "tool", result(id))));
    let home = home_with(events);
    assert_eq!(home.json(&["export", "--parquet", "out"])["tool_calls"], 1100);

    let folder = home.path().join("out/tool_calls");
    let file = folder.join(crate::support::files_in(&folder).into_keys().next().unwrap());
    let table = SerializedFileReader::new(fs::File::open(file).unwrap()).unwrap();
    for (row, id) in table.into_iter().zip(&ids) {
        let row = row.unwrap().to_string();
        assert!(row.contains(&format!(r#"tool: "{id}", input: "{{}}", result: "{id}""#)), "{row}");
    }
}

#[test]
fn a_chain_of_any_depth_is_exported() {
    let name = |depth: u32| format!("s{depth}");
    let links = (1..2000).flat_map(|depth| {
        [started(&name(depth), "Link"), under(&name(depth), &name(depth - 1), Value::Null)]
    });
    let home = home_with([started("s0", "Top")].into_iter().chain(links));
    for format in ["md", "html", "json"] {
        let document = home.run(&["export", "s0", "--with-subagents", "--format", format]);
        assert!(document.contains("s1999") && document.len() < 3 << 20, "{format}");
    }
}

#[test]
fn helpers_of_one_kind_are_read_as_one() {
    let home = Home::with_claude(&Transcript::of(ROOT).user("Go"));
    let folder = home.transcript_path().with_extension("").join("subagents");
    fs::create_dir_all(&folder).unwrap();
    for (agent, reply) in [("a1", "First"), ("a2", "Second")] {
        let warmup = Transcript::of_agent(agent).user("Warmup").says(reply, 1);
        fs::write(folder.join(format!("agent-{agent}.jsonl")), warmup.text()).unwrap();
    }
    home.json(&["sync"]);
    let page = home.run(&["export", ROOT, "--format", "html"]);
    assert_eq!(page.matches(r#"<details class="agent">"#).count(), 1);
    assert_in_order(
        &page,
        &["<main", "2 warm-ups", "agent-a1", "First", "agent-a2", "Second", "</details>"],
    );
}

#[test]
fn transcript_text_stays_text() {
    let text = "\"'></title></pre><script>x</script> <img src=x> ![a](//example.com/a) [b](javascript:x) \x1b[2J\u{202e}\n\n````";
    let home = home_with_everywhere(text);
    let page = home.run(&["export", "a", "--format", "html"]);
    for active in ["<script", "<img", "href=\"java", "href=\"//", "\x1b", "\u{202e}"] {
        assert!(!page.contains(active), "{active:?} in {page}");
    }
    assert_eq!(page.matches("</title>").count(), 1);

    let markdown = home.run(&["export", "a", "--with-subagents"]);
    let mut folds = 0;
    for event in Parser::new(&markdown) {
        match event {
            Event::Html(html) if html.starts_with("<details><summary>") => folds += 1,
            Event::Html(html) => assert_eq!(html.trim(), "</details>"),
            Event::InlineHtml(_) | Event::Start(Tag::Image { .. } | Tag::Link { .. }) => {
                panic!("{event:?}")
            }
            _ => {}
        }
    }
    assert_eq!(folds, 6, "{markdown}");
}

#[test]
fn a_file_gets_the_format_of_its_name_and_failures_name_their_cause() {
    let home = Home::with("demo");
    for (name, start) in [("a.HTML", "<!doctype html>"), ("a.json", "{"), ("a.txt", "# Why")] {
        assert_eq!(
            home.run(&["export", "e91a", "-o", name]),
            format!("--- stderr\nWrote {name}.\n")
        );
        assert!(fs::read_to_string(home.path().join(name)).unwrap().starts_with(start));
    }
    assert!(home.run(&["export", "nobody", "-o", "a.txt"]).ends_with("--- exit 1\n"));
    assert!(fs::read_to_string(home.path().join("a.txt")).unwrap().starts_with("# Why"));
    assert!(home.run(&["export", "e91a", "-o", "no/a.md"]).contains("cannot write no/a.md"));
    assert!(home.run(&["export", "e91a", "--json", "--format", "md"]).ends_with("--- exit 2\n"));
}
