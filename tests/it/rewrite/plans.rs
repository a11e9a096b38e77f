//! `forget` takes all that was asked for and no more, and says what cannot come back.

use std::fs;

use kinlog::maintenance::{Copies, ForgetTarget};
use kinlog::{Control, ForgetPlan, Page, SessionStarted, Store, Usage};
use serde_json::json;

use super::{assert_sound, files_holding, forget, turn};
use crate::support::{Scratch, id};
use crate::sync::transcript::{Agent, OTHER, ROOT, Transcript};

const SECRET: &str = "quokkazebra";
const THIRD: &str = "33333333-0000-4000-8000-000000000000";

fn forget_target(store: &Store, target: ForgetTarget) -> ForgetPlan {
    let plan = store.plan_forget_targets(&[target]).unwrap();
    store.forget(&plan, &Control::default()).unwrap();
    plan
}

fn summary() -> String {
    format!("{}\n", json!({"type": "summary", "summary": SECRET}))
}

#[test]
fn a_project_takes_its_files_that_are_no_session() {
    let home = Agent::new();
    let blog = Transcript::of(THIRD).always(json!({"cwd": "/blog"})).user("Stay.");
    home.write_main(Transcript::of(ROOT).user("Go.").text())
        .write(&format!("{OTHER}.jsonl"), summary())
        .write("44444444-0000-4000-8000-000000000000/tool-results/big.txt", SECRET)
        .write("agent-torn.jsonl", format!("{{\"message\":\"{SECRET}"))
        .write(&format!("../-blog/{THIRD}.jsonl"), blog.text())
        .write("../-blog/agent-torn.jsonl", "{\"stays")
        .sync();
    let store = &home.scratch.store;

    let plan = forget_target(store, ForgetTarget::Project("/home/dev/shop".into()));
    home.sync();

    assert_eq!((plan.sessions.len(), plan.files), (1, 4));
    assert!(files_holding(store.dir(), SECRET).is_empty());
    let left = store.all_files().unwrap();
    assert!(
        left.len() == 2 && left.iter().all(|file| file.home_path.contains("-blog")),
        "{left:?}"
    );
    assert_sound(store);
}

#[test]
fn a_file_without_an_owner_can_be_forgotten_and_taken_in_again() {
    let home = Agent::new();
    home.write("agent-torn.jsonl", format!("{{\"message\":\"{SECRET}")).sync();
    let store = &home.scratch.store;
    forget_target(store, ForgetTarget::File(store.all_files().unwrap()[0].generation));
    assert_eq!(home.sync().files_forgotten, 1);
    assert!(files_holding(store.dir(), SECRET).is_empty());

    store.lift_tombstones(&[store.tombstones().unwrap()[0].id.to_string()]).unwrap();
    assert_eq!(home.sync().files_changed, 1);
}

#[test]
fn the_plan_names_the_files_that_the_agent_no_longer_has() {
    let home = Agent::new();
    let long = |name| Transcript::of_agent(name).user("Look.").says("Seen.", 1).text();
    home.write_main(Transcript::of(ROOT).user("Go.").text());
    for name in ["cut", "deleted", "grown", "replaced"] {
        home.write_sub(&format!("agent-{name}.jsonl"), long(name));
    }
    home.sync();
    home.write_sub("agent-replaced.jsonl", Transcript::of_agent("replaced").user("New.").text())
        .sync();
    home.write_sub("agent-cut.jsonl", "").write_sub("agent-grown.jsonl", long("grown") + "\n");
    fs::remove_file(home.path(&format!("{ROOT}/subagents/agent-deleted.jsonl"))).unwrap();

    let plan = home.scratch.store.plan_forget(&[id(ROOT)]).unwrap();
    let path = |name| format!("projects/-home-dev-shop/{ROOT}/subagents/agent-{name}.jsonl");
    assert_eq!(plan.only_copies, ["cut", "deleted", "replaced"].map(path));
}

#[cfg(feature = "sqlite")]
#[test]
fn rows_that_the_database_still_has_are_no_only_copy() {
    let home = crate::sources::Home::of("opencode");
    let scratch = home.synced();
    let root = [scratch.sessions().pop().unwrap().id];
    assert_eq!(scratch.store.plan_forget(&root).unwrap().only_copies, [""; 0]);
    drop(home);
    let plan = scratch.store.plan_forget(&root).unwrap();
    assert!(plan.files > 0 && plan.only_copies.len() as u64 == plan.files);
}

#[test]
fn branches_of_a_forgotten_origin_are_named_and_keep_their_history() {
    let scratch = Scratch::new();
    let (store, start) = (&scratch.store, SessionStarted::default);
    let usage = Usage { output_tokens: 5, ..Usage::default() };
    let say = |session, name, text| {
        store.append_turn(&id(session), turn(name, text).costing("m", usage)).unwrap();
    };
    store.start_session(&id("top"), start()).unwrap();
    say("top", "t1", "One.");
    say("top", "t2", "Two.");
    store.branch(&id("at-tip"), start(), &id("top"), None).unwrap();
    say("top", "t3", SECRET);
    store.branch(&id("at-one"), start(), &id("top"), "t1".parse().ok()).unwrap();
    store.revise(&id("revised"), start(), &id("top"), "t2".parse().unwrap()).unwrap();
    for branch in ["at-tip", "at-one", "revised"] {
        say(branch, "t1", "Own.");
    }

    let plan = forget(store, &id("top"));

    let holders: Vec<_> =
        plan.holders.iter().map(|one| (one.session.as_str(), one.holds)).collect();
    assert_eq!(holders, ["at-one", "at-tip", "revised"].map(|name| (name, Copies::History)));
    for (branch, expected) in
        [("at-tip", "One.Two.Own."), ("at-one", "One.Own."), ("revised", "One.Own.")]
    {
        let turns = store.turns(&id(branch), Page::ALL).unwrap().items;
        assert_eq!(turns.iter().map(|turn| turn.blocks[0].text()).collect::<String>(), expected);
        assert_eq!(scratch.session(branch).own.usage().output_tokens, 5);
        say(branch, "t2", "It goes on.");
    }
    assert!(files_holding(store.dir(), SECRET).is_empty());
    assert_sound(store);
}
