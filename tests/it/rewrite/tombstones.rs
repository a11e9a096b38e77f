//! What was forgotten stays out, until its tombstone is lifted.

use std::fs;

use kinlog::{Control, Error, Event, Refusal, SessionStarted, SubagentParent};
use serde_json::json;

use super::{Contents, files_holding, forget, say};
use crate::support::{Scratch, id};
use crate::sync::transcript::{Agent, ROOT, Transcript, agent};

const SECRET: &str = "quokkazebra";

fn ids(scratch: &Scratch) -> Vec<String> {
    let mut ids: Vec<_> = scratch.sessions().iter().map(|session| session.id.to_string()).collect();
    ids.sort();
    ids
}

#[test]
fn a_sync_brings_back_neither_the_session_nor_its_later_files() {
    let home = Agent::new();
    let main = Transcript::of(ROOT).user(SECRET);
    home.write_main(main.text()).sync();
    let store = &home.scratch.store;
    forget(store, &id(ROOT));
    // Tombstones have to outlive every other rewrite, and `derived/`.
    store.vacuum(&Control::default()).unwrap();
    store.reparse(&Control::default()).unwrap();
    store.rebuild().unwrap();

    home.write_main(main.clone().says(SECRET, 1).text())
        .write(&format!("../moved/{ROOT}.jsonl"), main.text())
        .write(&format!("{ROOT}.jsonl.superseded-1"), main.text())
        .write("agent-flat.jsonl", Transcript::of_agent("flat").user(SECRET).text())
        .write_sub("agent-late.jsonl", Transcript::of_agent("late").user(SECRET).text())
        .write_sub("agent-early.meta.json", json!({"description": SECRET}))
        .write(&format!("{ROOT}/tool-results/big.txt"), SECRET);
    let report = home.sync();

    assert_eq!((report.files_forgotten, report.files_changed), (7, 0));
    assert_eq!(store.all_files().unwrap(), []);
    assert!(files_holding(store.dir(), SECRET).is_empty());
}

/// Each of them declares the root. Only a call in the forgotten file tells whose child it is.
#[test]
fn later_descendants_of_a_subagent_stay_out_and_its_siblings_come_in() {
    let home = Agent::new();
    let main = Transcript::of(ROOT).user("Go.").calls("Agent", "to-a", json!({"prompt": "A."}));
    let a = Transcript::of_agent("a").user("A.").says(SECRET, 1);
    home.write_main(main.text()).write_sub("agent-a.jsonl", a.text()).sync();
    forget(&home.scratch.store, &agent("a"));

    let b = Transcript::of_agent("b").user(SECRET).calls("Agent", "to-c", json!({"prompt": "C."}));
    home.write_main(main.calls("Agent", "to-d", json!({"prompt": "D."})).text())
        .write_sub("agent-a.jsonl", a.calls("Agent", "to-b", json!({})).text())
        .write_sub("agent-b.jsonl", b.text())
        .write_sub("agent-b.meta.json", json!({"toolUseId": "to-b", "description": SECRET}))
        .write_sub("agent-c.jsonl", Transcript::of_agent("c").user("C.").says(SECRET, 1).text())
        .write_sub("agent-d.jsonl", Transcript::of_agent("d").user("D.").text())
        .sync();
    assert_eq!(ids(&home.scratch), [ROOT, &agent("d")]);
    assert_eq!(home.scratch.store.tombstones().unwrap()[0].session_count(), 3);

    fs::remove_file(home.path(&format!("{ROOT}/subagents/agent-a.jsonl"))).unwrap();
    home.sync();
    assert_eq!(ids(&home.scratch), [ROOT, &agent("d")]);
    assert!(files_holding(home.scratch.store.dir(), SECRET).is_empty());
}

#[test]
fn appends_are_refused_for_the_session_and_below_it() {
    let scratch = Scratch::new();
    let store = &scratch.store;
    say(store, "a", None, SECRET);
    say(store, "b", Some("a"), SECRET);
    forget(store, &id("a"));

    let restart = store.append([Event::new(&id("a"), SessionStarted::default())]).map(drop);
    let spawn = store.spawn(&id("c"), SessionStarted::default(), SubagentParent::new(id("b")));
    for refused in [restart, spawn] {
        assert!(matches!(refused, Err(Error::Refused(Refusal::Forgotten { .. }))), "{refused:?}");
    }
    assert!(ids(&scratch).is_empty());
}

#[test]
fn lifting_a_tombstone_lets_the_next_sync_take_everything_in_again() {
    let home = Agent::new();
    home.write_main(Transcript::of(ROOT).user(SECRET).text())
        .write_sub("agent-a.jsonl", Transcript::of_agent("a").user("Look.").text())
        .sync();
    let store = &home.scratch.store;
    let before = Contents::of(store).sessions;
    for by_session in [true, false] {
        forget(store, &id(ROOT));
        let [tombstone] = &store.tombstones().unwrap()[..] else { panic!("one should stand") };
        let name = if by_session { ROOT.into() } else { tombstone.id.to_string().to_uppercase() };
        assert!(matches!(store.lift_tombstones(&[&name, "x"]), Err(Error::UnknownTombstone(_))));
        assert_eq!(store.lift_tombstones(&[name]).unwrap().len(), 1);
        assert_eq!(store.tombstones().unwrap(), []);
        home.sync();
        assert_eq!(Contents::of(store).sessions, before);
    }
}

/// The store knows nothing but the root's id when it forgets it, so all of the tree comes later.
#[cfg(feature = "sqlite")]
#[test]
fn every_agents_trees_stay_out_and_come_back() {
    for agent in fs::read_dir(crate::support::fixture("agents")).unwrap() {
        let agent = agent.unwrap().file_name().into_string().unwrap();
        let home = crate::sources::Home::of(&agent);
        let (whole, scratch) = (Scratch::of(home.path()), Scratch::new());
        let roots: Vec<_> = whole
            .sessions()
            .into_iter()
            .filter(|one| one.id == one.root)
            .map(|one| one.id)
            .collect();
        for root in &roots {
            say(&scratch.store, root, None, "Hello.");
            forget(&scratch.store, root);
        }
        scratch.sync(home.path());
        assert_eq!(scratch.sessions(), [], "{agent}");
        let files = scratch.store.all_files().unwrap();
        assert!(files.iter().all(|file| file.session.is_none()), "{agent}: {files:?}");

        let names: Vec<_> = roots.iter().map(|root| root.as_str()).collect();
        scratch.store.lift_tombstones(&names).unwrap();
        scratch.sync(home.path());
        assert_eq!(scratch.sessions(), whole.sessions(), "{agent}");
    }
}
