//! `vacuum` and `reparse` change no answer.

use std::fs;

use kinlog::{Control, Error, Page, Store};
use serde_json::json;

use super::{Contents, assert_sound, say, turn};
use crate::support::{files_in, id};
use crate::sync::transcript::{Agent, OTHER, ROOT, Transcript, noise};

/// Many small syncs and appends, a large file, an image, a damaged line, an empty file, an unfinished
/// line, and a file that changes and then changes back.
fn lived_in() -> Agent {
    let home = Agent::new();
    let store = &home.scratch.store;
    say(store, "appended", Some(ROOT), "Hello.");
    let mut main = Transcript::of(ROOT).user(noise(1, 40_000));
    for step in 0..20 {
        main = main.says(&format!("Step {step}."), step);
        home.write_main(main.text()).sync();
        store.append_turn(&id("appended"), turn(&format!("t{step}"), "And on.")).unwrap();
    }
    main.lines.truncate(5);
    let (cut, other) = (main.text(), main.says("Another way.", 1).text());
    home.write_main(other + "not json\n").sync();
    home.write_main(cut)
        .write(&format!("{OTHER}.jsonl"), Transcript::of(OTHER).user("Hi.").text() + "{\"type")
        .write(&format!("{ROOT}/tool-results/large.txt"), "line after line\n".repeat(200_000))
        .write(&format!("{ROOT}/tool-results/empty.txt"), "")
        .write_sub("agent-a.meta.json", json!({"agentType": "Explore"}))
        .write_sub("agent-a.jsonl", Transcript::of_agent("a").user("Look.").text())
        .sync();
    home
}

fn changes_no_answer(
    rewrite: impl Fn(&Store) -> kinlog::Result<kinlog::maintenance::RewriteReport>,
) {
    let home = lived_in();
    let store = &home.scratch.store;
    let answers = || (Contents::of(store), store.problems(Page::ALL).unwrap());
    let before = answers();
    let first = store.replay(None).unwrap().next().unwrap().unwrap();
    let position = first.events().next().unwrap().position;

    let report = rewrite(store).unwrap();

    assert!(report.bytes_after < report.bytes_before, "{report:?}");
    assert_eq!(answers(), before);
    assert_sound(store);
    assert!(matches!(store.replay(Some(position)), Err(Error::StalePosition(_))));
    assert_eq!(home.sync().bytes_read, 0, "the cursors are as they were");
    fs::remove_dir_all(home.home()).unwrap();
    store.rebuild().unwrap();
    assert_eq!(answers(), before);
}

#[test]
fn a_vacuum_changes_no_answer() {
    changes_no_answer(|store| store.vacuum(&Control::default()));
}

#[test]
fn a_reparse_changes_no_answer() {
    changes_no_answer(|store| store.reparse(&Control::default()));
}

#[test]
fn a_vacuum_keeps_every_event_in_its_order() {
    let home = lived_in();
    let store = &home.scratch.store;
    let events = || {
        let frames: Vec<_> = store.replay(None).unwrap().map(Result::unwrap).collect();
        let events = frames.iter().flat_map(|frame| frame.events());
        events.map(|event| (event.session.clone(), event.fact.clone())).collect::<Vec<_>>()
    };
    let before = events();
    store.vacuum(&Control::default()).unwrap();
    assert_eq!(events(), before);
}

#[test]
fn a_stopped_rewrite_leaves_the_log_as_it_was() {
    let home = lived_in();
    let (store, stopped) = (&home.scratch.store, Control::default());
    stopped.stop();
    let before = files_in(&store.dir().join("log"));
    let plan = store.plan_forget(&[id(ROOT)]).unwrap();
    for stopped in [store.vacuum(&stopped), store.reparse(&stopped), store.forget(&plan, &stopped)]
    {
        assert!(matches!(stopped, Err(Error::Stopped)), "{stopped:?}");
    }
    assert_eq!(files_in(&store.dir().join("log")), before);
}
