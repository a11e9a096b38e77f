//! Each rule that a batch can break, and that a refused batch leaves no trace.

use kinlog::{
    Event, Fact, Group, IdFault, MAX_BATCH_BYTES, Refusal, SessionId, SubagentParent, Usage,
};

use super::{branch, logged, refusal, say, start, under};
use crate::support::{Scratch, id};
use crate::sync::transcript::{Agent, ROOT, Transcript};

/// `c` is under `b` under `a`, and `fork` is a branch of `c`.
fn lineage() -> Vec<Event> {
    let starts = ["a", "b", "c", "fork"].map(start);
    starts
        .into_iter()
        .chain([under("b", "a"), under("c", "b"), branch("fork", "c"), say("a", "t1", "Hi")])
        .collect()
}

/// The refusal is the same whether what `event` runs into is stored or in its own batch.
#[track_caller]
fn refused(event: Event) -> Refusal {
    let Scratch { store, folder: _folder } = &Scratch::new();
    let in_one_batch = refusal(store.append(lineage().into_iter().chain([event.clone()])));
    assert_eq!(logged(store), []);

    store.append(lineage()).unwrap();
    assert_eq!(refusal(store.append([start("innocent"), event])), in_one_batch);
    assert_eq!(logged(store), lineage());
    in_one_batch
}

#[test]
fn lineage_never_changes() {
    let mut fuller = SubagentParent::new(id("b"));
    fuller.inherits_context = true;
    for second in [under("c", "a"), Event::new(&id("c"), fuller)] {
        assert_eq!(refused(second), Refusal::SecondParent { child: id("c"), parent: id("b") });
    }
    assert_eq!(
        refused(branch("fork", "a")),
        Refusal::SecondOrigin { session: id("fork"), from: id("c") }
    );
}

#[test]
fn lineage_is_never_mixed() {
    assert_eq!(refused(branch("c", "a")), Refusal::MixedLineage { session: id("c") });
    assert_eq!(refused(under("fork", "a")), Refusal::MixedLineage { session: id("fork") });
}

#[test]
fn no_kind_of_link_closes_a_cycle() {
    for above in ["a", "c", "fork"] {
        let cycle = Refusal::Cycle { child: id("a"), parent: id(above) };
        assert_eq!(
            (refused(under("a", above)), refused(branch("a", above))),
            (cycle.clone(), cycle)
        );
    }
}

#[test]
fn a_cycle_through_a_parent_that_arrives_late_is_refused() {
    let scratch = Scratch::new();
    scratch.store.append([start("child"), under("child", "late")]).unwrap();
    let refused = refusal(scratch.store.append([start("late"), under("late", "child")]));
    assert_eq!(refused, Refusal::Cycle { child: id("late"), parent: id("child") });
}

#[test]
fn an_id_stands_for_one_thing() {
    let reused = Refusal::TurnIdReused { session: id("a"), turn: "t1".parse().unwrap() };
    assert_eq!(refused(say("a", "t1", "Bye")), reused);
    let restart = Event::new(&id("a"), kinlog::SessionStarted::default());
    assert_eq!(refused(restart), Refusal::SessionIdReused { session: id("a") });
    assert_eq!(refused(say("nobody", "t1", "Hi")), Refusal::NotStarted { session: id("nobody") });
}

#[test]
fn ids_have_1_to_512_characters_and_no_controls() {
    let fault = |id: &str| match SessionId::new(id) {
        Err(Refusal::MalformedId { fault, .. }) => Some(fault),
        other => other.map(|_| None).unwrap(),
    };
    assert_eq!(fault(""), Some(IdFault::Empty));
    assert_eq!((fault(&"é".repeat(512)), fault(&"e".repeat(513))), (None, Some(IdFault::TooLong)));
    for control in ["\0", "a\n", "\u{1f}", "\u{7f}", "é\u{85}"] {
        assert_eq!(fault(control), Some(IdFault::ControlCharacter));
    }
    assert_eq!(fault(" ~/../:🦀"), None);

    let mut relation = SubagentParent::new(id("elsewhere"));
    relation.group = Some(Group::Swarm { swarm_id: "w".into(), item_id: String::new() });
    let malformed = Refusal::MalformedId { start: String::new(), fault: IdFault::Empty };
    assert_eq!(refused(Event::new(&id("a"), relation)), malformed);
}

#[test]
fn usage_has_to_be_possible() {
    let mut event = say("a", "t2", "Hi");
    let Fact::Turn(turn) = &mut event.fact else { panic!("it is not a turn") };
    turn.usage = Some(Usage { input_tokens: u64::MAX, ..Usage::default() });
    assert!(matches!(refused(event), Refusal::ImpossibleUsage { .. }));
}

#[test]
fn a_batch_is_refused_as_soon_as_it_is_over_the_limit() {
    let (scratch, mebibyte) = (Scratch::new(), "x".repeat(1 << 20));
    let endless = (0..).map(|turn: u64| say("a", &turn.to_string(), &mebibyte));
    let refused = refusal(scratch.store.append([start("a")].into_iter().chain(endless)));
    assert_eq!(refused, Refusal::BatchTooLarge { limit_bytes: MAX_BATCH_BYTES });
    assert_eq!(logged(&scratch.store), []);
}

#[test]
fn a_retry_counts_only_what_is_new() {
    let scratch = Scratch::new();
    assert_eq!(scratch.store.append([lineage(), lineage()].concat()).unwrap(), lineage().len());
    assert_eq!(
        scratch.store.append(lineage().into_iter().chain([say("b", "t1", "Hi")])).unwrap(),
        1
    );
    assert_eq!(scratch.store.append([]).unwrap(), 0);
}

#[test]
fn an_imported_session_takes_children_but_no_events() {
    let home = Agent::new();
    home.write_main(Transcript::of(ROOT).user("Go").text()).sync();
    let store = &home.scratch.store;
    assert_eq!(
        refusal(store.append([say(ROOT, "t1", "Hi")])),
        Refusal::ImportedSession { session: id(ROOT) }
    );

    store.append([start("mine"), under("mine", ROOT)]).unwrap();
    assert_eq!(store.children(&id(ROOT)).unwrap(), [id("mine")]);
    let imported =
        logged(store).into_iter().find(|event| matches!(event.fact, Fact::ImportedTurn(_)));
    let forged = Event::new(&id("mine"), imported.unwrap().fact);
    assert_eq!(refusal(store.append([forged])), Refusal::ImportedFact { session: id("mine") });
}
