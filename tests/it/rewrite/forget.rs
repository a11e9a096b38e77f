//! What `forget` removes, what it leaves, and what it says about copies.

use std::path::PathBuf;

use kinlog::maintenance::Copies;
use kinlog::{Error, Fact, Frame, Projection, Table, Tables};
use serde_json::json;

use super::{Contents, assert_sound, files_holding, forget, say};
use crate::support::{Scratch, id};
use crate::sync::transcript::{Agent, OTHER, ROOT, Transcript, agent, noise};

const SECRET: &str = "quokkazebra";
const NOWHERE: [PathBuf; 0] = [];

/// A view of a library user's that copies what is said.
#[derive(Default)]
struct Quotes;

const QUOTES: Table<String, ()> = Table::new(0);

impl Projection for Quotes {
    const NAME: &'static str = "quotes";
    const VERSION: u32 = 1;

    fn fold(&mut self, frame: &Frame, tables: &mut Tables) -> kinlog::Result<()> {
        frame.events().try_for_each(|event| match event.fact {
            Fact::Turn(turn) => tables.put(QUOTES, &turn.blocks[0].text().into(), &()),
            _ => Ok(()),
        })
    }
}

fn quotes(view: &mut kinlog::View<Quotes>) -> Vec<String> {
    view.read(|_, tables| tables.scan(QUOTES, &()).map(|row| Ok(row?.0)).collect()).unwrap()
}

fn with_image(transcript: Transcript, seed: u8) -> Transcript {
    let source = json!({"type": "base64", "media_type": "image/png", "data": noise(seed, 40_000)});
    transcript.user(json!([{"type": "image", "source": source}]))
}

fn holders(agent: &Agent, session: &str) -> Vec<(String, Copies)> {
    let plan = agent.scratch.store.plan_forget(&[id(session)]).unwrap();
    plan.holders.into_iter().map(|holder| (holder.session.to_string(), holder.holds)).collect()
}

#[test]
fn no_frame_blob_or_derived_file_holds_the_text() {
    let home = Agent::new();
    let main = with_image(with_image(Transcript::of(ROOT).user(SECRET), 1), 2);
    home.write_main(main.text())
        .write_sub("agent-a.jsonl", Transcript::of_agent("a").user(SECRET).text())
        .write_sub("agent-never-spoke.meta.json", json!({"description": SECRET}))
        .write(&format!("{ROOT}/tool-results/big.txt"), SECRET)
        .write(&format!("{OTHER}.jsonl"), with_image(Transcript::of(OTHER).user("Stay."), 2).text())
        .sync();
    home.write_main(Transcript::of(ROOT).says(SECRET, 5).text()).sync();
    let store = &home.scratch.store;
    say(store, "helper", Some(ROOT), SECRET);
    say(store, "stranger", None, "Hello.");
    assert_eq!(quotes(&mut store.view()), ["Hello.", SECRET]);
    let mut open_view = store.view::<Quotes>();
    quotes(&mut open_view);
    let (own_image, shared_image) = (&noise(1, 200), &noise(2, 200));
    assert!(files_holding(store.dir(), SECRET).len() >= 3, "the log, the catalog and the view");
    assert_ne!(files_holding(store.dir(), own_image), NOWHERE);
    let mut expected = Contents::of(store);
    expected.sessions.retain(|(session, _)| session.root != id(ROOT));
    expected.files.retain(|(file, _)| !file.home_path.contains(ROOT));

    let plan = forget(store, &id(ROOT));

    assert_eq!((plan.sessions.len(), plan.files), (3, 4));
    for text in [SECRET, own_image, ROOT] {
        assert_eq!(files_holding(store.dir(), text), NOWHERE, "{text}");
    }
    assert_ne!(files_holding(store.dir(), shared_image), NOWHERE);
    assert_eq!(Contents::of(store), expected);
    assert_sound(store);
    assert_eq!(quotes(&mut open_view), ["Hello."]);
    drop(open_view);
    assert_eq!(home.sync().files_forgotten, 4);
    assert_eq!(files_holding(store.dir(), SECRET), NOWHERE);
}

#[test]
fn a_plan_changes_nothing() {
    let scratch = Scratch::new();
    say(&scratch.store, "a", None, SECRET);
    let before = crate::support::files_in(&scratch.store.dir().join("log"));
    assert_eq!(scratch.store.plan_forget(&[id("a"), id("a")]).unwrap().sessions.len(), 1);
    assert!(matches!(scratch.store.plan_forget(&[id("b")]), Err(Error::UnknownSession(_))));
    assert_eq!(crate::support::files_in(&scratch.store.dir().join("log")), before);
}

#[test]
fn survivors_that_hold_copies_are_named() {
    const THIRD: &str = "33333333-0000-4000-8000-000000000000";
    let long_id = json!({"uuid": "a-turn-id-that-is-unique"});
    let home = Agent::new();
    let main = Transcript::of(ROOT).user(SECRET).with(long_id.clone());
    home.write_main(main.calls("Agent", "call", json!({"prompt": "Look."})).text())
        .write_sub("agent-a.jsonl", Transcript::of_agent("a").user("Look.").text())
        .write(&format!("{OTHER}.jsonl"), Transcript::of(OTHER).user(SECRET).with(long_id).text());
    let summary =
        json!({"type": "summary", "summary": SECRET, "leafUuid": "a-turn-id-that-is-unique"});
    home.write(&format!("{THIRD}.jsonl"), format!("{summary}\n")).sync();

    assert_eq!(holders(&home, &agent("a")), [(ROOT.into(), Copies::TaskAndResult)]);
    assert_eq!(
        holders(&home, ROOT),
        [(OTHER.into(), Copies::Turns), (THIRD.into(), Copies::Summary)]
    );

    for session in [ROOT, OTHER, THIRD] {
        forget(&home.scratch.store, &id(session));
    }
    assert_eq!(files_holding(home.scratch.store.dir(), SECRET), NOWHERE);
}

#[test]
fn a_subagent_inside_its_parents_file_goes_only_with_the_parent() {
    let home = Agent::new();
    let inline = json!({"isSidechain": true, "agentId": "a"});
    home.write_main(Transcript::of(ROOT).user("Go.").user(SECRET).with(inline).text()).sync();
    let store = &home.scratch.store;
    let refused = store.plan_forget(&[agent("a")]);
    assert!(matches!(refused, Err(Error::SharedFile { host, .. }) if host == id(ROOT)));
    assert_eq!(forget(store, &id(ROOT)).sessions.len(), 2);
    assert_eq!(files_holding(store.dir(), SECRET), NOWHERE);
}

/// Old agent ids are short, so agents of unrelated sessions can have files of one name.
#[test]
fn an_unrelated_file_of_the_same_name_stays() {
    let home = Agent::new();
    let theirs = Transcript::of_agent("a1b2c3d").always(json!({"sessionId": OTHER})).user("Stay.");
    home.write_main(Transcript::of(ROOT).user("Go.").text())
        .write("agent-a1b2c3d.jsonl", Transcript::of_agent("a1b2c3d").user(SECRET).text())
        .write("../other/agent-a1b2c3d.jsonl", theirs.text())
        .sync();
    forget(&home.scratch.store, &id(ROOT));
    home.write("../other/agent-a1b2c3d.jsonl", theirs.says("And grow.", 1).text()).sync();

    assert_eq!(home.said(&format!("claude-code:{OTHER}:agent-a1b2c3d")), ["Stay.", "And grow."]);
    assert_eq!(files_holding(home.scratch.store.dir(), SECRET), NOWHERE);
    assert_sound(&home.scratch.store);
}
