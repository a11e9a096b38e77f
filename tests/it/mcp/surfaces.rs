//! The command line, the browser and the server agree while a watcher writes.

use std::fs;
use std::io::Write;

use serde_json::{Value, json};

use super::client::{Client, column};
use crate::cli::Home;
use crate::cli::watch::Watcher;
use crate::sync::transcript::{OTHER, ROOT, Transcript};
use crate::tui::Tui;

/// How many lines arrive one by one, with queries between them.
const BURST: u64 = 30;

struct Surfaces<'a> {
    home: &'a Home,
    tui: Tui,
    mcp: Client,
}

impl Surfaces<'_> {
    /// Waits for the browser to show `totals`, and then requires them of the others at once.
    fn assert_agree(&mut self, totals: [u64; 3], rows: &[(&str, u64)]) {
        let [sessions, subagents, turns] = totals;
        self.tui.wait_for_totals(sessions, subagents, turns);
        self.tui.wait_for_rows(rows);
        for stats in [self.home.json(&["stats"]), self.mcp.call("get_stats", json!({}))] {
            assert_eq!(
                ["sessions", "subagent_sessions", "turns"].map(|name| stats[name].clone()),
                totals
            );
        }

        let (titles, subs): (Vec<_>, Vec<_>) = rows.iter().copied().unzip();
        let listed = self.mcp.call("list_sessions", json!({}))["sessions"].take();
        for listed in [self.home.json(&["list-sessions"]), listed] {
            assert_eq!(column(&listed, "title"), json!(titles));
            assert_eq!(column(&listed, "subagent_count"), json!(subs));
        }
        let all = self.mcp.call("list_sessions", json!({"include_subagents": true}));
        let printed = self.home.json(&["list-sessions", "--include-subagents"]);
        assert_eq!(all["total"], sessions);
        assert_eq!(column(&all["sessions"], "id"), column(&printed, "id"));
    }

    /// Every turn holds the word.
    fn assert_hits(&mut self, hits: u64) {
        assert_eq!(self.home.json(&["search", "kumquat"])["total"], hits);
        assert_eq!(
            self.mcp.call("search_conversations", json!({"query": "kumquat"}))["total"],
            hits
        );
    }
}

#[test]
fn every_surface_has_the_same_counts_while_a_watcher_writes() {
    let home = Home::new();
    let at = |hour: u8| json!({"timestamp": format!("2026-09-01T{hour:02}:00:00Z")});
    let write = |path: &str, transcript: Transcript| {
        let path = home.transcript_path().with_file_name("").join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, transcript.text()).unwrap();
    };
    let scout = |name: &str| Transcript::of_agent(name).user("Scout kumquat").with(at(10));
    write(&format!("{OTHER}.jsonl"), Transcript::of(OTHER).user("Old kumquat").with(at(8)));
    let watcher = Watcher::start(&home);
    let mut all = Surfaces { home: &home, tui: Tui::start(&home, &[]), mcp: Client::start(&home) };
    all.assert_agree([1, 0, 1], &[("Old kumquat", 0)]);

    // A subagent that arrives before its parent is listed, until the parent takes it in.
    write(&format!("{ROOT}/subagents/agent-a1.jsonl"), scout("a1"));
    watcher.wait_for_turns(1);
    all.assert_agree([2, 1, 2], &[("Scout kumquat", 0), ("Old kumquat", 0)]);
    all.assert_hits(2);

    let main = Transcript::of(ROOT).user("Lead kumquat").with(at(9));
    home.write_claude(&main);
    write(&format!("{ROOT}/subagents/agent-a2.jsonl"), scout("a2"));
    watcher.wait_for_turns(2);
    let rows = [("Lead kumquat", 2), ("Old kumquat", 0)];
    all.assert_agree([4, 2, 4], &rows);

    // Without waiting for the watcher: neither surface is ever behind what the other has shown.
    let main = (0..BURST).fold(main, |main, _| main.says("A kumquat.", 1));
    let mut file = fs::File::options().append(true).open(home.transcript_path()).unwrap();
    let mut seen = Vec::new();
    for line in &main.lines[1..] {
        file.write_all(format!("{line}\n").as_bytes()).unwrap();
        let both: [Value; 2] = [home.json(&["stats"]), all.mcp.call("get_stats", json!({}))];
        seen.extend(both.map(|stats| stats["turns"].as_u64().unwrap()));
    }
    assert!(seen.is_sorted(), "{seen:?}");
    watcher.wait_for_turns(BURST);
    all.assert_agree([4, 2, 4 + BURST], &rows);
    all.assert_hits(4 + BURST);
}

#[test]
fn the_server_filters_by_machine_as_the_command_line_does() {
    let home = super::client::synced(&Transcript::of(ROOT).user("Hello"));
    let machine = home.json(&["list-sessions"])[0]["machines"][0].take();
    let mut mcp = Client::start(&home);
    assert_eq!(mcp.call("list_sessions", json!({"machine": machine}))["total"], 1);
    assert_eq!(mcp.call("list_sessions", json!({"machine": "no such machine"}))["total"], 0);
}
