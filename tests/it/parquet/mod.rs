//! `export --parquet`, read back. `engines.py` gives the files to DuckDB and ClickHouse.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::Path;

use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;
use serde_json::{Value, json};

use crate::cli::Home;
use crate::merge::commands::home;
use crate::support::files_in;
use crate::sync::transcript::{ROOT, Transcript};

type Row = BTreeMap<String, Value>;

fn export(home: &Home, flags: &[&str]) -> Value {
    home.json(&[&["export", "--parquet", "out"], flags].concat())
}

/// The folder of each file of a table.
fn partitions(out: &Path, table: &str) -> Vec<String> {
    let folder = |path: &Path| path.parent().unwrap().to_str().unwrap().replace('\\', "/");
    files_in(&out.join(table)).keys().map(|path| folder(path)).collect()
}

fn rows(home: &Home, table: &str) -> Vec<Row> {
    let (dir, mut rows) = (home.path().join("out").join(table), Vec::new());
    for path in files_in(&dir).keys() {
        let reader = SerializedFileReader::new(File::open(dir.join(path)).unwrap()).unwrap();
        for row in reader.get_row_iter(None).unwrap() {
            let cells = row.unwrap().into_columns().into_iter();
            rows.push(cells.map(|(name, field)| (name, cell(field))).collect());
        }
    }
    rows
}

fn cell(field: Field) -> Value {
    match field {
        Field::Null => Value::Null,
        Field::Bool(flag) => flag.into(),
        Field::Long(count) => count.into(),
        Field::Str(text) => text.into(),
        Field::TimestampMicros(time) => json!(kinlog::Time::from_microseconds(time)),
        Field::Decimal(_) => field.to_string().parse::<f64>().unwrap().into(),
        other => panic!("no column has the type of {other:?}"),
    }
}

fn select(rows: &[Row], names: &[&str]) -> Value {
    rows.iter().map(|row| names.iter().map(|name| row[*name].clone()).collect::<Value>()).collect()
}

#[test]
fn sessions_and_responses_say_what_the_queries_say() {
    let home = Home::with("demo");
    let report = export(&home, &[]);
    let (sessions, responses) = (rows(&home, "sessions"), rows(&home, "responses"));
    let listed = home.json(&["list-sessions", "--include-subagents"]);
    assert_eq!(sessions.len(), listed.as_array().unwrap().len());
    let depth = |id: &Value| {
        sessions
            .iter()
            .find(|row| row["session_id"] == *id)
            .map(|row| row["depth"].as_u64().unwrap())
    };
    for session in listed.as_array().unwrap() {
        let row = sessions.iter().find(|row| row["session_id"] == session["id"]).unwrap();
        let shared: Vec<_> =
            row.keys().filter(|name| *name != "machines" && session.get(name).is_some()).collect();
        assert!(shared.len() > 20);
        shared.iter().for_each(|name| assert_eq!(row[*name], session[name], "{name}"));
        assert_eq!(row["spawned_by_call_id"], session["spawned_by"]["tool_call_id"]);
        assert_eq!(row["depth"], depth(&session["parent_session_id"]).map_or(0, |above| above + 1));

        let own = responses.iter().filter(|response| response["session_id"] == session["id"]);
        let output: u64 = own.map(|response| response["output_tokens"].as_u64().unwrap()).sum();
        assert_eq!(output, session["output_tokens"]);
    }
    assert!(sessions.iter().any(|row| row["depth"] == 2));
    assert_eq!(report["turns"], home.json(&["stats"])["turns"]);
    assert_eq!(report["turns"], rows(&home, "turns").len());
}

#[test]
fn a_call_is_joined_to_its_result_and_either_may_be_missing() {
    let transcript = Transcript::of(ROOT)
        .calls("Bash", "answered", json!({"command": "ls"}))
        .calls("Read", "unanswered", json!({}))
        .result("answered", json!({}))
        .result("unasked", json!({}));
    let home = home("desk", &transcript);
    export(&home, &[]);
    assert_eq!(
        select(
            &rows(&home, "tool_calls"),
            &["call_id", "ordinal", "tool", "input", "result", "is_error"]
        ),
        json!([
            ["answered", 0, "Bash", r#"{"command":"ls"}"#, "Done.", false],
            ["unasked", 3, null, null, "Done.", false],
            ["unanswered", 1, "Read", "{}", null, null],
        ])
    );
}

#[test]
fn each_row_lies_in_its_own_month_and_no_machine_name_leaves_the_folder() {
    let transcript = Transcript::of(ROOT)
        .user("Late")
        .with(json!({"timestamp": "2026-01-31T23:59:59.5Z"}))
        .says("Early", 1)
        .with(json!({"timestamp": "2026-02-01T00:00:00Z"}));
    let home = home("../Zoë's Mac", &transcript);
    export(&home, &["--timezone", "Asia/Tokyo"]);
    let out = home.path().join("out");
    let [january, february] =
        ["01", "02"].map(|month| format!("machine=.._zoë_s_mac/month=2026-{month}"));
    assert_eq!(partitions(&out, "sessions"), [&*january]);
    assert_eq!(partitions(&out, "turns"), [&*january, &*february]);
    assert_eq!(partitions(&out, "responses"), [&*february]);
    assert_eq!(partitions(&out, "tool_calls"), ["machine=unknown/month=unknown"]);
    assert_eq!(rows(&home, "turns")[0]["occurred_at"], "2026-01-31T23:59:59.5Z");
}

#[test]
fn secrets_are_masked_in_every_table_unless_that_is_turned_off() {
    let key = format!("ghp_{}", "aB3dE5gH7j".repeat(4));
    let transcript = Transcript::of(ROOT)
        .user(format!("Use {key}"))
        .calls("Bash", "call", json!({"command": format!("login\n{key}")}))
        .user(json!([{"type": "tool_result", "tool_use_id": "call", "content": key}]));
    let home = home("desk", &transcript);
    let leaks = |flags| {
        export(&home, flags);
        ["sessions", "turns", "tool_calls"]
            .map(|table| json!(rows(&home, table)).to_string().matches(&key).count())
    };
    assert_eq!(leaks(&["--no-mask"]), [1, 1, 2]);
    assert_eq!(leaks(&[]), [0, 0, 0]);
    let input = &rows(&home, "tool_calls")[0]["input"];
    assert!(serde_json::from_str::<Value>(input.as_str().unwrap()).unwrap()["command"].is_string());
}

#[test]
fn another_run_replaces_this_stores_files_and_no_others() {
    let transcript = Transcript::of(ROOT).user("Hello").says("Hi", 7);
    let (desk, laptop) = (home("desk", &transcript), home("laptop", &transcript));
    let out = desk.path().join("out");
    export(&desk, &[]);
    let first = files_in(&out);
    export(&desk, &[]);
    assert!(files_in(&out) == first);

    fs::write(out.join("notes.txt"), "mine").unwrap();
    let said = laptop.run(&["export", "--parquet", out.to_str().unwrap()]);
    assert!(said.contains("also holds the files of 1 other store"), "{said}");
    let responses = rows(&desk, "responses");
    assert_eq!(responses[0]["response_key"], responses[1]["response_key"]);

    desk.json(&["forget", ROOT, "--yes"]);
    export(&desk, &[]);
    assert_eq!(rows(&desk, "turns").len(), 2);
    assert!(!out.join("turns/machine=desk").exists() && out.join("notes.txt").exists());
}

#[test]
fn a_long_session_fills_several_row_groups_in_order() {
    let filler = "-".repeat(60_000);
    let transcript =
        (0..300).fold(Transcript::of(ROOT), |so_far, n| so_far.user(format!("{n} {filler}")));
    let home = home("desk", &transcript);
    export(&home, &[]);
    let turns = rows(&home, "turns");
    assert_eq!(turns.len(), 300);
    for (ordinal, turn) in turns.iter().enumerate() {
        assert!(turn["ordinal"] == ordinal && turn["text"] == format!("{ordinal} {filler}"));
    }
    let dir = home.path().join("out/turns");
    let file = File::open(dir.join(files_in(&dir).keys().next().unwrap())).unwrap();
    assert_eq!(SerializedFileReader::new(file).unwrap().num_row_groups(), 2);
}

#[test]
fn the_manual_names_every_column() {
    let home = Home::with("demo");
    export(&home, &[]);
    let manual = include_str!("../../../docs/parquet.md");
    for table in ["sessions", "turns", "responses", "tool_calls"] {
        for name in rows(&home, table)[0].keys() {
            assert!(manual.contains(&format!("`{name}`")), "{table}.{name}");
        }
    }
}
