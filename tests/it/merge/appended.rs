//! Merging what runtimes appended, and settling what contradicts.

use std::thread;

use kinlog::Page;
use kinlog::maintenance::MergeReport;

use super::Machine;
use crate::support::id;

fn pair() -> [Machine; 2] {
    ["left", "right"].map(Machine::new)
}

/// Merges each into the other from a backup made before, so that both settle the same rivals for
/// themselves. Returns the sessions that both report.
fn exchange([left, right]: &[Machine; 2]) -> Vec<String> {
    left.backup(&left.spare("before")).unwrap();
    let conflicts = left.merge(right).conflicts;
    assert_eq!(super::merge(right.store(), &left.spare("before")).unwrap().conflicts, conflicts);
    assert_eq!(left.answers(), right.answers());

    let sizes = || [left, right].map(|machine| machine.agent.log_bytes());
    let before = sizes();
    assert_eq!([left.merge(right), right.merge(left)], <[MergeReport; 2]>::default());
    assert_eq!(sizes(), before);
    conflicts.into_iter().map(|(session, _)| session.to_string()).collect()
}

#[test]
fn a_longer_history_extends_a_shorter_one_in_its_own_order() {
    let machines @ [left, right] = &pair();
    left.start("run").say("run", "a", 9, "first");
    right.start("run").say("run", "a", 9, "first").say("run", "b", 5, "second").spawn("sub", "run");
    assert_eq!(exchange(machines), [""; 0]);
    assert_eq!(left.agent.said("run"), ["first", "second"]);
    assert_eq!(left.store().children(&id("run")).unwrap(), [id("sub")]);
}

#[test]
fn rival_parents_settle_on_the_lowest_and_are_reported() {
    let machines @ [left, right] = &pair();
    left.start("zed").spawn("child", "zed");
    right.start("amy").spawn("child", "amy");
    assert_eq!(exchange(machines), ["child"]);
    assert_eq!(left.agent.session("child").parent, Some(id("amy")));
    assert_eq!(left.agent.session("zed").subagent_count, 0);
}

#[test]
fn links_that_make_a_cycle_between_them_are_cut_at_the_lowest_id() {
    let machines @ [left, right] = &pair();
    left.start("a").spawn("b", "a").spawn("leaf", "b");
    right.start("b").spawn("a", "b");
    assert_eq!(exchange(machines), ["a", "b"]);
    assert_eq!(right.store().descendants(&id("a")).unwrap(), [id("b"), id("leaf")]);
}

#[test]
fn histories_that_part_keep_their_common_start_and_every_later_turn_by_time() {
    let machines @ [left, right] = &pair();
    for machine in machines {
        machine.start("run").say("run", "z", 8, "one").say("run", "y", 7, "two");
    }
    left.say("run", "t3", 2, "left").say("run", "t4", 4, "last");
    right.say("run", "t3", 1, "right").say("run", "t5", 3, "middle");
    assert_eq!(exchange(machines), ["run"]);

    assert_eq!(left.agent.said("run"), ["one", "two", "right", "left", "middle", "last"]);
    assert_eq!(left.agent.output_tokens("run"), "onetworightleftmiddlelast".len() as u64);
    let turns = left.store().turns(&id("run"), Page::ALL).unwrap().items;
    assert!(&*turns[2].id == "t3" && turns[3].id.starts_with("t3~"), "{turns:?}");
}

#[test]
fn turns_that_are_appended_during_a_merge_are_all_kept() {
    let [left, right] = &pair();
    left.start("run").say("run", "l", 2, "left");
    right.start("run").say("run", "r", 1, "right");
    thread::scope(|scope| {
        scope.spawn(|| (3..60).for_each(|at| _ = left.say("run", &format!("t{at}"), at, "more")));
        left.merge(right);
    });
    let said = left.agent.said("run");
    assert_eq!((&*said[0], &*said[1], said.len()), ("right", "left", 59));
    right.merge(left);
    assert_eq!(left.answers(), right.answers());
}

/// As [`exchange`], for stores of which only one has reported the conflict before.
fn said_once_merged(left: &Machine, right: &Machine) -> Vec<String> {
    left.backup(&left.spare("before")).unwrap();
    left.merge(right);
    super::merge(right.store(), &left.spare("before")).unwrap();
    assert_eq!(left.answers(), right.answers());
    assert_eq!([left.merge(right), right.merge(left)], <[MergeReport; 2]>::default());
    left.agent.said("run")
}

fn turn_ids(machine: &Machine) -> Vec<String> {
    let turns = machine.store().turns(&id("run"), Page::ALL).unwrap().items;
    turns.iter().map(|turn| turn.id.to_string()).collect()
}

#[test]
fn ids_that_only_look_renamed_are_turns_of_their_own() {
    let machines @ [left, right] = &pair();
    let [t1, t2, t3] = ["t1", "t2", "t3"].map(|stem| format!("{stem}~{}", "0f".repeat(16)));
    left.start("run").say("run", &t1, 1, "one");
    right.merge(left);
    left.say("run", &t2, 2, "two");
    assert_eq!(exchange(machines), [""; 0]);
    assert_eq!(turn_ids(right), [t1, t2]);

    left.say("run", &t3, 4, "left");
    right.say("run", &t3, 3, "right");
    assert_eq!(exchange(machines), ["run"]);
    assert_eq!(left.agent.said("run"), ["one", "two", "right", "left"]);
}

#[test]
fn a_renamed_turn_is_recognised_in_a_store_that_has_it_under_its_first_id() {
    for name in ["t".into(), "é".repeat(100), "é".repeat(512), format!("t~{}", "a".repeat(32))] {
        let [left, right, late] = ["left", "right", "late"].map(Machine::new);
        left.start("run").say("run", &name, 2, "left");
        right.start("run").say("run", &name, 1, "right");
        late.merge(&left);
        late.say("run", "next", 3, "late");
        left.merge(&right);

        assert_eq!(said_once_merged(&left, &late), ["right", "left", "late"]);
    }
}

#[test]
fn a_turn_that_was_given_the_new_id_of_another_is_kept_too() {
    let [left, right, third] = ["left", "right", "third"].map(Machine::new);
    left.start("run").say("run", "t", 2, "left");
    right.start("run").say("run", "t", 1, "right");
    left.merge(&right);
    third.start("run").say("run", &turn_ids(&left)[1], 0, "third");

    assert_eq!(said_once_merged(&left, &third), ["third", "right", "left"]);
}
