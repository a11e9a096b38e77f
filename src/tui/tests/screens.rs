//! What each screen looks like.

use insta::assert_snapshot;
use kinlog::{Event, Role, Turn, Usage};

use super::Browser;
use super::archives::{id, minute, says, start};

/// The screen after each run of keys.
fn tour(browser: &mut Browser, stops: &[&str]) -> String {
    let stop = |keys: &&str| format!(">>> {keys}\n{}\n", browser.press(keys).text());
    stops.iter().map(stop).collect()
}

#[test]
fn narrow() {
    let stops = ["", "2", "1 j enter", "z pgdn", "a", "/ price_cache", "esc 4", "l l l l", "?"];
    assert_snapshot!(tour(&mut Browser::demo(), &stops));
}

#[test]
fn wide() {
    assert_snapshot!(tour(Browser::demo().resize(160, 24), &["j", "a"]));
}

#[test]
fn markdown() {
    let text = "## Result\n\nIt is **fixed**, in `main`.\nA second line.\n\n\
        - an item that is long enough to be wrapped, and so goes on below its own first word\n\
        1. a numbered one\n\n```rust\nfn main() {\n\tpanic!();\n}\n```\n\n| a | b |\n|---|--:|\n| x | 12 |";
    let mut browser = Browser::of(|store| {
        store.append([start("md", 0), says("md", 0, Role::Assistant, text)]).unwrap();
    });
    assert_snapshot!(browser.resize(80, 28).press("enter").text());
}

#[test]
fn stats_and_facts_are_those_of_the_commands() {
    let mut browser = Browser::demo();
    browser.press("5").shows("4 (0 without their parent)");
    browser
        .press("1 j i")
        .shows("04fb6c1e-7a52-4d0b-9c3e-5f81b2a7d940")
        .shows("3 (4 at all depths)");
}

#[test]
fn subs_is_there_at_every_width() {
    let mut browser = Browser::demo();
    for width in 20..=200 {
        browser.resize(width, 24).shows("SUBS");
    }
}

#[test]
fn a_number_is_never_cut() {
    let mut browser = Browser::of(|store| {
        let usage = Usage { output_tokens: 4_000_000_000, ..Usage::default() };
        let turn = Turn::text("t".parse().unwrap(), Role::Assistant, minute(0), "Dear.");
        let turn = Event::new(&id("s"), turn.costing("claude-opus-4-6", usage));
        store.append([start("s", 0), turn]).unwrap();
    });
    for keys in ["", "2", "4", "1 t"] {
        browser.press(keys).selects("$100,000.00");
    }
}

#[test]
fn no_colour_still_shows_the_selection() {
    let mut browser = Browser::demo();
    browser.app.world.screen.has_colour = false;
    browser.press("j").selects("checkout");
    assert!(browser.cells().content.iter().all(|cell| cell.fg == ratatui::style::Color::Reset));
}
