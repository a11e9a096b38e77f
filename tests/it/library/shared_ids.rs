//! A runtime appends its turns under the id that its SDK also uses for a transcript.

use kinlog::{
    Control, Event, Page, Refusal, Role, SessionStarted, Store, SubagentParent, Turn, Usage,
};

use super::{assert_sound, refusal, second, start};
use crate::support::{Scratch, id};
use crate::sync::transcript::{Agent, ROOT, Transcript, agent};

fn turn(name: &str, output_tokens: u64) -> Event {
    let turn = Turn::text(name.parse().unwrap(), Role::Assistant, second(1), format!("ran {name}"));
    Event::new(&id(ROOT), turn.costing("m", Usage { output_tokens, ..Usage::default() }))
}

/// Each response has 10 tokens of input, and the given output.
fn transcript(outputs: &[u64]) -> String {
    let mut transcript = Transcript::of(ROOT).user("Go");
    for &output in outputs {
        transcript = transcript.says(&format!("wrote {output}"), output);
    }
    transcript.text()
}

/// The session's tokens, once every answer is seen to agree on them.
#[track_caller]
fn tokens(store: &Store) -> u64 {
    let own = store.session(&id(ROOT)).unwrap().own;
    let responses = store.responses(&id(ROOT)).unwrap();
    let listed: u64 = responses.iter().map(|response| response.usage.total()).sum();
    assert_eq!((listed, &store.stats().unwrap().bill), (own.usage().total(), &own));
    assert_sound(store);
    listed
}

#[test]
fn both_are_kept_apart_and_reported_and_the_fuller_record_counts() {
    let home = Agent::new();
    let store = &home.scratch.store;
    store.append([start(ROOT), turn("a", 15)]).unwrap();
    home.write_main(transcript(&[5])).sync();
    assert_eq!(tokens(store), 15);

    store.append([turn("b", 17)]).unwrap();
    assert_eq!(tokens(store), 32);
    home.write_main(transcript(&[5, 7, 9])).sync();
    assert_eq!(tokens(store), 51);
    store.append([turn("c", 30)]).unwrap();
    assert_eq!(tokens(store), 62);

    let said = ["Go", "wrote 5", "wrote 7", "wrote 9", "ran a", "ran b", "ran c"];
    assert_eq!(home.said(ROOT), said);
    let problems = store.problems(Page::ALL).unwrap();
    assert_eq!((problems.total, &problems.items[0].session), (1, &Some(id(ROOT))));
    assert!(problems.items[0].detail.contains("a transcript has the id"));
}

#[test]
fn the_runtime_can_retry_and_is_still_held_to_what_it_said() {
    let home = Agent::new();
    let (store, child) = (&home.scratch.store, agent("a1"));
    let mut relation = SubagentParent::new(id(ROOT));
    relation.inherits_context = true;
    let events = [
        Event::new(&id(ROOT), SessionStarted::at(second(0)).titled("Mine")),
        turn("a", 1),
        Event::new(&child, SessionStarted::at(second(0))),
        Event::new(&child, SubagentParent::new(id("elsewhere"))),
    ];
    store.append(events.clone()).unwrap();
    home.write_sub("agent-a1.jsonl", Transcript::of_agent("a1").user("Help").text());
    home.write_main(transcript(&[5])).sync();

    assert_eq!(store.append(events).unwrap(), 0);
    assert!(matches!(refusal(store.append([turn("a", 2)])), Refusal::TurnIdReused { .. }));
    assert!(matches!(refusal(store.append([start(ROOT)])), Refusal::SessionIdReused { .. }));
    let second_parent = store.append([Event::new(&child, relation)]);
    assert!(matches!(refusal(second_parent), Refusal::SecondParent { .. }));
    assert_eq!(home.session(ROOT).title.as_deref(), Some("Mine"));
    assert_sound(store);
}

#[test]
fn a_turn_under_an_id_that_the_transcript_has_is_shown_once_as_the_runtime_wrote_it() {
    let home = Agent::new();
    let store = &home.scratch.store;
    store.append([start(ROOT), turn("1111-1", 20)]).unwrap();
    home.write_main(transcript(&[5, 7, 9])).sync();
    assert_eq!(store.append([turn("1111-1", 20), turn("1111-2", 40)]).unwrap(), 1);
    assert_eq!(home.said(ROOT), ["Go", "wrote 9", "ran 1111-1", "ran 1111-2"]);
    assert_eq!(tokens(store), 60);
}

#[test]
fn it_does_not_matter_which_came_first_in_the_log() {
    for runtime_tokens in [3, 300] {
        let (home, runtime) = (Agent::new(), Scratch::new());
        home.write_main(transcript(&[5, 7])).sync();
        runtime.store.append([start(ROOT), turn("a", runtime_tokens), turn("1111-1", 1)]).unwrap();
        let (transcript_first, runtime_first) = (&home.scratch.store, &runtime.store);
        let plan = transcript_first.plan_merge(runtime_first.dir()).unwrap();
        transcript_first.merge(plan, &Control::default()).unwrap();
        runtime.sync(&home.home());

        let answers = |store: &Store| {
            assert_eq!(store.append([start(ROOT), turn("b", 0)]).unwrap(), 1);
            let turns = store.turns(&id(ROOT), Page::ALL).unwrap();
            let session = store.session(&id(ROOT)).unwrap();
            (session, turns, store.problems(Page::ALL).unwrap(), tokens(store))
        };
        assert_eq!(answers(transcript_first), answers(runtime_first));
        assert_eq!(tokens(runtime_first), 32.max(runtime_tokens + 1));
    }
}
