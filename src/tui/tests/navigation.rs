//! Getting around, and keeping one's place.

use kinlog::{Block, Control, Event, Role, SessionStarted, SpawnedBy, SubagentParent};

use super::Browser;
use super::archives::{calls, id, many_calls, many_sessions, minute, says, start, turn};

#[test]
fn back_returns_to_exactly_where_one_was() {
    let mut browser = Browser::demo();
    let mut left = Vec::new();
    // Each moves within a view, and then opens another.
    let way = [
        ("j", "enter"),
        ("j j j space j", "enter"),
        ("j", "p"),
        ("j", "a"),
        ("j", "enter"),
        ("z", "/"),
        ("cache down", "enter"),
        ("k", "4"),
        ("j", "?"),
    ];
    for (moves, opens) in way {
        left.push(browser.press(moves).cells());
        assert_ne!(Some(&browser.press(opens).cells()), left.last(), "{opens}");
    }
    for cells in left.into_iter().rev() {
        assert_eq!(browser.press("esc").cells(), cells);
    }
}

#[test]
fn a_call_leads_to_its_subagent_and_p_leads_back_to_the_call() {
    let mut browser = Browser::demo();
    browser.press("j enter j j j j j").selects("Bisect the flake");
    browser.press("enter").shows("Find the commit that made");
    browser.press("p").selects("Bisect the flake").shows("I will reproduce it first.");
    browser.press("p").shows("it has no parent");
}

#[test]
fn a_call_with_many_subagents_leads_to_them_all() {
    let mut browser = Browser::of(|store| {
        many_calls(1)(store);
        for number in 1..=5 {
            let by = SpawnedBy { tool_call_id: "c1".parse().ok(), ..SpawnedBy::default() };
            let parent = SubagentParent { spawned_by: Some(by), ..SubagentParent::new(id("long")) };
            let started = SessionStarted::at(minute(number)).titled(format!("worker {number}"));
            store.spawn(&id(&format!("w{number}")), started, parent).unwrap();
        }
    });
    browser
        .press("enter j")
        .shows("2 more subagents")
        .press("enter")
        .selects("worker 1")
        .shows("worker 5");
}

#[test]
fn without_a_known_call_p_leads_to_when_the_subagent_started() {
    let mut browser = Browser::of(|store| {
        many_calls(200)(store);
        let started = SessionStarted::at(minute(301)).titled("helper");
        store.spawn(&id("child"), started, SubagentParent::new(id("long"))).unwrap();
    });
    browser.press("a enter p").selects("↳ subagent: helper");
    browser.press("k").selects("run 150.").press("j enter").shows("nothing to read");
}

#[test]
fn a_result_is_with_its_call_however_late_it_comes() {
    let mut browser = Browser::of(|store| {
        let [call, _] = calls("s", 0, "slow", "");
        let late =
            Block::ToolResult { call: "c0".parse().ok(), text: "kumquat".into(), is_error: false };
        let between = (1..700).map(|number| says("s", number, Role::Assistant, "Waiting."));
        let events = [start("s", 0), call].into_iter().chain(between);
        store.append(events.chain([turn("s", 700, Role::Tool, late)])).unwrap();
    });
    browser.press("enter space").selects("slow").selects("kumquat");
    browser.press("esc enter G").selects("Waiting.").lacks("Result");
    browser.press("/ kumquat enter").selects("slow").selects("kumquat");
}

#[test]
fn siblings_that_share_a_line_can_be_parted_and_reached() {
    let mut browser = Browser::of(|store| {
        let folder = tempfile::tempdir().unwrap();
        let root = "11111111-1111-4111-8111-111111111111";
        for (number, agent) in [None, Some("a1"), Some("a2"), Some("a3")].into_iter().enumerate() {
            let line = serde_json::json!({
                "type": "user", "uuid": format!("u{number}"), "sessionId": root, "agentId": agent,
                "isSidechain": agent.is_some(), "timestamp": minute(number as u64),
                "message": {"role": "user", "content": agent.map_or("Hello", |_| "Warmup")},
            });
            let name = agent.map_or(root.into(), |agent| format!("agent-{agent}"));
            let path = folder.path().join(format!("projects/-p/{name}.jsonl"));
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, format!("{line}\n")).unwrap();
        }
        store.sync(&kinlog::SyncOptions::new([folder.path()]), &Control::default()).unwrap();
    });
    browser.press("a").selects("▸ 3 warm-ups").press("enter G").shows("4 of 4");
    browser.press("i").shows("agent-a3").press("t").shows("4 of 4");
    browser.press("space").selects("▸ 3 warm-ups");
}

#[test]
fn the_tree_folds() {
    let mut browser = Browser::demo();
    browser.press("j a").shows("2 of 5").press("j space").selects("▸ Bisect").shows("3 of 4");
    browser.press("l j").shows("4 of 5").press("z").selects("▸ Bisect");
    browser.press("h").shows("1 of 4");
}

#[test]
fn subagents_are_listed_only_when_asked_for() {
    let mut browser = Browser::demo();
    browser.press("j").shows("2 of 3").press("A").shows("6 of 7").press("k").selects("↳");
    browser.press("A").shows("2 of 3").selects("checkout");
}

#[test]
fn a_project_lists_only_its_own_sessions() {
    let mut browser = Browser::of(|store| {
        let started = |at, path| SessionStarted::at(minute(at)).in_project(path);
        store.start_session(&id("a"), started(2, "/shop").titled("ours")).unwrap();
        store.start_session(&id("b"), started(1, "/shop-v2").titled("theirs")).unwrap();
        store.append([start("homeless", 0)]).unwrap();
    });
    browser.press("2 enter").shows("ours").shows("1 of 1");
    browser.press("esc G enter").shows("homeless").shows("1 of 1");
}

#[test]
fn a_long_list_has_each_session_in_its_row() {
    let mut browser = Browser::of(many_sessions(600));
    let mut check = |keys: &str| {
        let text = browser.press(keys).text();
        let row = text.split_once(" of 600").unwrap().0.rsplit(' ').next().unwrap();
        browser.selects(&format!(" s{}.", 600 - row.parse::<u64>().unwrap()));
        row.to_owned()
    };
    assert_eq!((0..36).map(|_| check("pgdn")).last().unwrap(), "600");
    assert_eq!((0..36).map(|_| check("pgup")).last().unwrap(), "1");
    assert_eq!(check("G k"), "599");
}

#[test]
fn the_selection_stays_on_its_session_while_others_arrive() {
    let mut browser = Browser::of(many_sessions(300));
    browser.store().append([start("newest", 1000)]).unwrap();
    browser.follow().selects("newest").press("G pgup k").selects("s18.");
    let line = |browser: &Browser| browser.text().lines().position(|line| line.contains("s18."));
    let before = line(&browser);
    browser
        .press("enter")
        .store()
        .append((0..250).map(|n| start(&format!("n{n}"), 101 + n)))
        .unwrap();
    browser.follow().press("esc").selects("s18.").shows("of 551");
    assert_eq!(line(&browser), before);
}

#[test]
fn each_result_is_with_its_call_wherever_the_turns_are_cut() {
    let mut browser = Browser::of(many_calls(80));
    browser.press("enter z");
    for number in 0..80 {
        browser.press("j").selects(&format!("run {number}.")).selects(&format!("out {number}."));
    }
    for number in (0..79).rev() {
        browser.press("k").selects(&format!("out {number}."));
    }
}

#[test]
fn the_end_of_a_conversation_follows_it_and_nowhere_else_does() {
    let mut browser = Browser::of(many_calls(200));
    browser.press("enter G").selects("run 199.").shows("following");
    browser.store().append(calls("long", 401, "more", "")).unwrap();
    browser.follow().selects("more").press("k");
    browser.store().append(calls("long", 403, "yet again", "")).unwrap();
    browser.follow().selects("run 199.").lacks("yet again").press("[").selects("Begin.");
}

#[test]
fn every_line_of_a_long_step_can_be_read() {
    let output: String = (0..100).map(|line| format!("line {line}.\n")).collect();
    let mut browser = Browser::of(|store| {
        store.append([start("s", 0)].into_iter().chain(calls("s", 0, "cat", &output))).unwrap();
    });
    browser.press("enter").lacks("line 0.").press("space");
    let seen: String =
        std::iter::once(browser.text()).chain((0..40).map(|_| browser.press("j").text())).collect();
    assert!(output.lines().all(|line| seen.contains(line)));
    browser.press("space").selects("100 lines");
}

#[test]
fn a_hit_opens_at_its_line() {
    let output = format!("{}the kumquat\n{}", "hay\n".repeat(300), "hay\n".repeat(300));
    let mut browser = Browser::of(|store| {
        many_calls(150)(store);
        let after = says("long", 303, Role::Assistant, "Done.");
        store.append(calls("long", 301, "cat", &output).into_iter().chain([after])).unwrap();
    });
    browser.press("/ kumq").shows("1 hit in 1 session").press("enter").selects("the kumquat");
    assert!(
        browser.cells().content.iter().any(|cell| cell.symbol() == "q"
            && cell.modifier.contains(ratatui::style::Modifier::REVERSED))
    );
    browser.press("esc ctrl-u out").shows("1 of 150");
    for _ in 0..25 {
        browser.press("pgdn").selects("out ");
    }
    browser.shows("150 of 150").press("space role:x").shows("role: takes");
}

#[test]
fn enter_waits_for_the_hits_of_what_was_typed() {
    let mut browser = Browser::demo();
    browser.press("/ coupon ctrl-u");
    super::key_events("sound")
        .into_iter()
        .chain(super::key_events("enter"))
        .for_each(|key| browser.app.press(key));
    browser.settle().lacks("─ Search").selects("sound");
}

#[test]
fn find_keeps_to_one_session() {
    let mut browser = Browser::of(|store| {
        let session =
            |(name, at)| -> [Event; 2] { [start(name, at), says(name, at, Role::User, "pear")] };
        store.append([("one two", 1), ("other", 0)].into_iter().flat_map(session)).unwrap();
    });
    browser.press("/ pear").shows("2 hits").press("esc f pear").shows("1 hit in").lacks("other");
}

#[test]
fn usage_leads_to_the_sessions_behind_a_row() {
    let mut browser = Browser::demo();
    browser.press("4 j enter").shows("Sessions of day").selects("checkout");
    browser.press("esc l l l enter").shows("Sessions of /home/dev/shop").shows("1 of 2");
}

#[test]
fn a_sync_shows_what_it_took_in() {
    Browser::of(|_| {})
        .shows("is empty")
        .press("s")
        .shows("New: 7 sessions")
        .follow()
        .shows("1 of 3");
}
