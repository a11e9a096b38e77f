//! What one machine forgot, in a merge.

use serde_json::json;

use kinlog::Control;

use super::{Machine, chat};
use crate::sync::transcript::{OTHER, ROOT, Transcript, agent};

/// Both hold [`ROOT`] and [`OTHER`]. The first has forgotten the one, to which the second has a subagent.
fn pair() -> [Machine; 2] {
    let machines = ["forgetful", "faithful"].map(Machine::new);
    for machine in &machines {
        machine.capture(ROOT, &chat(1)).capture(OTHER, &Transcript::of(OTHER).user("Stays"));
    }
    let subagent = Transcript::of_agent("a1").user("Look around");
    machines[1].agent.write_sub("agent-a1.jsonl", subagent.text());
    machines[1].sync();
    machines[0].forget(ROOT);
    machines
}

#[test]
fn the_plan_names_what_a_tombstone_removes_and_the_merge_removes_it() {
    let [forgetful, faithful] = pair();
    let plan = faithful.store().plan_merge(forgetful.store().dir()).unwrap();
    let doomed: Vec<_> = plan.removals().unwrap().sessions.iter().map(|one| &*one.id).collect();
    assert_eq!(doomed, [ROOT, &agent("a1")]);
    assert_eq!(faithful.ids().len(), 3);

    faithful.store().merge(plan, &Control::default()).unwrap();
    faithful.sync();
    assert_eq!(faithful.ids(), [OTHER]);
    assert!(faithful.store().plan_merge(forgetful.store().dir()).unwrap().removals().is_none());
}

#[test]
fn tombstones_can_be_left_out() {
    let [forgetful, faithful] = pair();
    let mut plan = faithful.store().plan_merge(forgetful.start("new").store().dir()).unwrap();
    plan.leave_out_tombstones();
    assert_eq!(faithful.store().merge(plan, &Control::default()).unwrap().added.sessions, 1);
    assert_eq!((faithful.ids().len(), faithful.store().tombstones().unwrap().len()), (4, 0));
}

#[test]
fn a_merge_brings_back_neither_a_forgotten_session_nor_its_descendants() {
    let [forgetful, faithful] = pair();
    faithful.spawn("child", ROOT).spawn("grandchild", "child");
    assert_eq!(forgetful.merge(&faithful).left_out, 4);
    assert_eq!(forgetful.ids(), [OTHER]);
}

#[test]
fn an_undone_tombstone_is_undone_everywhere() {
    let [forgetful, faithful] = pair();
    faithful.merge(&forgetful);
    forgetful.store().lift_tombstones(&[ROOT]).unwrap();
    forgetful.sync();
    forgetful.merge(&faithful);
    faithful.merge(&forgetful);
    assert_eq!([forgetful.ids(), faithful.ids()], [[ROOT, OTHER], [ROOT, OTHER]]);
}

#[test]
fn an_orphan_that_proves_to_be_a_descendant_is_named_and_not_removed() {
    let [here, other] = ["here", "other"].map(Machine::new);
    here.start("top").spawn("orphan", "middle").forget("top");
    other.spawn("middle", "top");
    for _ in 0..2 {
        let report = super::merge(here.store(), other.store().dir()).unwrap();
        assert_eq!(&*report.descendants.unwrap().sessions[0].id, "orphan");
    }
    assert_eq!(here.ids(), ["orphan"]);
}

#[test]
fn a_forgotten_subagents_own_subagent_stays_out_though_it_declares_the_root() {
    let [here, other] = ["here", "other"].map(Machine::new);
    let first = Transcript::of_agent("a1").user("Look around");
    for machine in [&here, &other] {
        machine.agent.write_sub("agent-a1.jsonl", first.text());
        machine.capture(ROOT, &chat(1));
    }
    here.forget(&agent("a1"));
    let first = first.calls("Agent", "toolu_2", json!({"prompt": "Dig deeper"}));
    other.agent.write_sub("agent-a1.jsonl", first.text());
    other.agent.write_sub("agent-a2.jsonl", Transcript::of_agent("a2").user("Dig deeper").text());
    other.agent.write_sub("agent-a3.jsonl", Transcript::of_agent("a3").user("Unrelated").text());
    other.sync();
    assert_eq!(other.agent.session("agent-a2").parent, Some(agent("a1")));

    let report = super::merge(here.store(), other.store().dir()).unwrap();
    assert_eq!((report.left_out, report.descendants), (2, None));
    assert_eq!(here.ids(), [ROOT, &agent("a3")]);
}
