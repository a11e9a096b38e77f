//! `kinlog usage`, and prices in the config file.

use std::fs;

use serde_json::json;

use crate::cli::Home;

/// A million tokens each of input, output and cache reads, by a model that nobody knows.
fn home_with_unknown_model() -> Home {
    let (home, at) = (Home::with("demo"), "2026-12-16T03:00:00Z");
    let usage = json!({"input_tokens": 1_000_000, "output_tokens": 1_000_000, "cache_read_tokens": 1_000_000});
    let events = [
        json!({"type": "session_started", "session": "own", "at": at}),
        json!({"type": "turn", "session": "own", "id": "1", "role": "assistant", "at": at, "model": "local-7.1b", "usage": usage}),
    ];
    let said = home
        .transcript(home.command(&["append"]), events.map(|event| format!("{event}\n")).concat());
    assert!(!said.contains("error"), "{said}");
    home
}

fn configure(home: &Home, text: &str) {
    fs::write(home.data_dir().join("config.toml"), text).unwrap();
}

#[test]
fn the_table_has_bars_a_total_and_its_caveats() {
    let home = home_with_unknown_model();
    insta::assert_snapshot!(home.session(&[
        &["usage"],
        &["usage", "--timezone", "America/Los_Angeles", "--limit", "1"],
        &["usage", "--by", "session", "--project", "shop"],
        &["usage", "--by", "model", "--until", "2026-12-15"],
        &["usage", "--project", "none"],
    ]));
}

#[test]
fn the_config_file_prices_a_model_and_what_it_omits_stays_unpriced() {
    let home = home_with_unknown_model();
    let cost = || {
        let session = &home.json(&["show", "own"])["session"];
        json!([session["cost_usd"], session["unpriced_tokens"], session["cost_is_floor"]])
    };
    assert_eq!(cost(), json!([null, 3_000_000, true]));
    configure(&home, "\u{feff}[prices.\"Local-7.1B\"]\r\ninput = 0.1\r\noutput = 2\r\n");
    assert_eq!(cost(), json!([2.1, 1_000_000, true]));
    configure(
        &home,
        "[prices]\n\"local-7.1b\" = { input = 0, output = 0, cache_read = 0, long_context = { over = 200_000, input = 4 } }",
    );
    assert_eq!(cost(), json!([4.0, 0, false]));
}

#[test]
fn one_price_of_a_known_model_can_be_changed() {
    let home = Home::with("demo");
    let total = || home.json(&["usage", "--project", "blog"])["total"].take();
    let (before, model) = (total(), home.json(&["show", "e91a"])["session"]["model"].take());
    configure(&home, &format!("[prices.{model}]\noutput = 1000"));
    let old_price = kinlog::Prices::default().get(model.as_str().unwrap()).unwrap().standard.output;
    let rise = before["output_tokens"].as_f64().unwrap() * (1e9 - old_price.unwrap() as f64) / 1e12;
    let found = total()["cost_usd"].as_f64().unwrap() - before["cost_usd"].as_f64().unwrap();
    assert!((found - rise).abs() < 1e-9, "{found} is not {rise}");
}

#[test]
fn a_wrong_price_is_refused_with_its_reason() {
    let home = Home::with("demo");
    for (entry, reason) in [
        ("{ input = -1 }", "dollars for a million tokens"),
        ("{ input = 3e-6 }", "dollars for a million tokens"),
        ("{ input = nan }", "dollars for a million tokens"),
        ("{ inptu = 1 }", "unknown field `inptu`"),
        ("3", "a table of prices"),
        ("{ long_context = { over = 5 } }", "`over` must be one of"),
    ] {
        configure(&home, &format!("prices.m = {entry}"));
        let said = home.run(&["usage"]);
        assert!(said.contains(reason) && said.ends_with("--- exit 1\n"), "{said}");
    }
}
