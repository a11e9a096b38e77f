//! Steps: results with their calls, subagents in their places, and what a page costs.

use std::iter::repeat_n;

use kinlog::query::{Content, Conversation, Parts, Step, StepId, Tree, TreeWalk, Visit};
use kinlog::{Block, Role};

use super::{append, call, result, says, spawn};
use crate::support::{Scratch, id};

/// A step in a few words.
fn brief(step: &Step) -> String {
    let mut words = match &step.content {
        Content::Prompt(text) | Content::Answer(text) | Content::Thinking(text) => text.clone(),
        Content::Tool(tool) => format!(
            "{}={}",
            tool.call.as_ref().map_or("", |call| &call.name),
            tool.result.as_ref().map_or("", |result| &result.text)
        ),
        _ => String::new(),
    };
    for subagent in &step.subagents {
        words += &format!("[{subagent}]");
    }
    words
}

fn briefs(steps: &[Step]) -> Vec<String> {
    steps.iter().map(brief).collect()
}

fn filler(turns: usize) -> impl Iterator<Item = Block> {
    repeat_n(says("Filler"), turns)
}

#[test]
fn any_page_pairs_as_one_pass_over_the_whole_session_does() {
    let (scratch, mut random) = (Scratch::new(), fastrand::Rng::with_seed(1));
    let (mut blocks, mut expected) = (Vec::new(), Vec::<(u64, String)>::new());
    // Few ids, so that some are used again, never answered, answered twice or never called.
    let mut waiting = [None::<usize>; 60];
    for turn in 0..900 {
        let number = random.usize(..waiting.len());
        let call_id = format!("c{number}");
        if random.bool() {
            blocks.push(call(&call_id, &format!("call{turn}")));
            waiting[number] = Some(expected.len());
            expected.push((turn, format!("call{turn}=")));
        } else {
            blocks.push(result(&call_id, &format!("out{turn}")));
            match waiting[number].take() {
                Some(step) => expected[step].1 += &format!("out{turn}"),
                None => expected.push((turn, format!("=out{turn}"))),
            }
        }
    }
    let session = append(&scratch.store, "a", blocks);
    let mut kept = Conversation::new(&session);
    for _ in 0..25 {
        let start = random.u64(..900);
        let turns = start..start + random.u64(1..90);
        let wanted = expected.iter().filter(|(turn, _)| turns.contains(turn));
        let wanted: Vec<_> = wanted.map(|(_, words)| words.clone()).collect();
        for conversation in [&mut kept, &mut Conversation::new(&session)] {
            let steps =
                conversation.final_page(&scratch.store.snapshot().unwrap(), turns.clone()).unwrap();
            assert_eq!(briefs(&steps), wanted, "{turns:?}");
        }
    }
}

#[test]
fn a_far_result_is_found_in_bounded_parts_and_only_once() {
    let Scratch { store, .. } = &Scratch::new();
    let start = [call("far", "Far"), call("never", "Never")];
    let blocks = start.into_iter().chain(filler(2000)).chain([result("far", "late")]);
    let mut conversation = Conversation::new(&append(store, "a", blocks.chain(filler(100))));
    let mut pages = 0;
    let steps = loop {
        let before = conversation.turns_read();
        let page = conversation.page(&store.snapshot().unwrap(), 0..2).unwrap();
        assert!(conversation.turns_read() - before <= 2 + 320 + 1);
        pages += 1;
        if page.is_final {
            break page.steps;
        }
    };
    assert_eq!((briefs(&steps), pages), (vec!["Far=late".into(), "Never=".into()], 9));

    let before = conversation.turns_read();
    let page = conversation.page(&store.snapshot().unwrap(), 2002..2003).unwrap();
    assert!(page.is_final && page.steps.is_empty());
    assert_eq!(conversation.turns_read() - before, 65);
}

#[test]
fn a_far_result_leads_back_to_its_call() {
    let Scratch { store, .. } = &Scratch::new();
    let blocks = filler(5).chain([call("c", "Far")]).chain(filler(600)).chain([result("c", "")]);
    let mut conversation = Conversation::new(&append(store, "a", blocks));
    assert_eq!(
        conversation.step_ids_of(&store.snapshot().unwrap(), 606).unwrap(),
        [StepId { turn: 5, block: Some(0) }]
    );
}

#[test]
fn ordinary_pages_cost_the_turns_around_them_and_a_whole_pass_reads_each_turn_once() {
    let Scratch { store, .. } = &Scratch::new();
    let pair = |number| [call(&format!("c{number}"), "T"), result(&format!("c{number}"), "ok")];
    let session = append(store, "a", (0..500).flat_map(pair));
    let mut conversation = Conversation::new(&session);
    let page = conversation.page(&store.snapshot().unwrap(), 501..511).unwrap();
    assert!(page.is_final);
    assert_eq!((briefs(&page.steps), conversation.turns_read()), (vec!["T=ok".into(); 5], 74));

    let mut conversation = Conversation::new(&session);
    for start in (0..=1000).step_by(100) {
        assert!(
            conversation.page(&store.snapshot().unwrap(), start..start + 100).unwrap().is_final
        );
    }
    assert_eq!(conversation.turns_read(), 1000);
}

#[test]
fn a_session_that_grows_is_not_searched_again() {
    let Scratch { store, .. } = &Scratch::new();
    let session = append(store, "a", [call("c", "Slow")].into_iter().chain(filler(700)));
    let mut conversation = Conversation::new(&session);
    assert_eq!(
        briefs(&conversation.final_page(&store.snapshot().unwrap(), 0..1).unwrap()),
        ["Slow="]
    );

    let before = conversation.turns_read();
    let grown = append(store, "a", [result("c", "done")]);
    conversation.refresh(&store.snapshot().unwrap(), &grown).unwrap();
    assert_eq!(
        briefs(&conversation.final_page(&store.snapshot().unwrap(), 0..1).unwrap()),
        ["Slow=done"]
    );
    assert!(conversation.turns_read() - before < 40);
}

#[test]
fn each_subagent_stands_once_wherever_pages_are_cut() {
    let Scratch { store, .. } = &Scratch::new();
    let blocks = [says("Go?"), call("c", "Task"), result("c", "ok"), says("Done")];
    let session = append(store, "a", blocks.into_iter().chain(repeat_n(says(" "), 96)));
    let children = [
        spawn(store, "lost-call", 1, "nowhere", ""),
        spawn(store, "lost-turn", 2, "", "nowhere"),
        spawn(store, "by-turn", 3, "", "t0"),
        spawn(store, "by-call", 4, "c", "t1"),
        spawn(store, "by-time", 5, "", ""),
        spawn(store, "late", 999, "", ""),
    ];
    let expected = [
        "Go?",
        "[by-turn]",
        "Task=ok[by-call]",
        "[by-time]",
        "Done",
        "[late][lost-call][lost-turn]",
    ];
    for size in [1, 2, 100, 101] {
        let mut steps = Vec::new();
        for start in (0..=100).step_by(size) {
            let mut conversation = Conversation::new(&session);
            conversation.set_subagents(&children);
            steps.extend(
                conversation
                    .final_page(&store.snapshot().unwrap(), start..start + size as u64)
                    .unwrap(),
            );
        }
        assert_eq!(briefs(&steps), expected, "pages of {size}");
        assert!(steps.is_sorted_by(|one, next| one.id < next.id));
    }
}

#[test]
fn a_walk_enters_a_subagent_at_the_first_call_with_its_id() {
    let Scratch { store, .. } = &Scratch::new();
    append(store, "a", [call("c", "First"), call("c", "Again")]);
    spawn(store, "b", 0, "c", "");
    append(store, "b", [says("Inside")]);
    let tree = Tree::read(&store.snapshot().unwrap(), &id("a"), None).unwrap();
    let describe = |visit: kinlog::Result<_>| match visit.unwrap() {
        (Visit::Step(step), depth) => format!("{depth} {}", brief(&step)),
        (Visit::Enter(line), depth) => format!("{depth} enter {}", tree.first_of(&line).id),
        (other, depth) => format!("{depth} {other:?}"),
    };
    let visits: Vec<_> =
        TreeWalk::new(&store.snapshot().unwrap(), &tree, Parts::default()).map(describe).collect();
    assert_eq!(visits, ["0 First=[b]", "1 enter b", "1 Inside", "0 Leave", "0 Again=[b]"]);
}

#[test]
fn the_speaker_is_named_at_the_first_step_that_is_read() {
    let Scratch { store, .. } = &Scratch::new();
    let thought = Block::Thinking("Hm".into());
    let blocks = [says("One?"), says("Two?"), thought, call("c", "T"), result("c", "failed")];
    let parts = Parts::default().thinking(false).tool_results(false);
    let mut conversation = Conversation::new(&append(store, "a", blocks)).with_parts(parts);
    let steps = conversation.final_page(&store.snapshot().unwrap(), 0..u64::MAX).unwrap();
    let speakers: Vec<_> = steps.iter().map(|step| step.speaker).collect();
    assert_eq!(speakers, [Role::User, Role::User, Role::Assistant].map(Some));
    assert_eq!(
        serde_json::to_value(&steps[2].content).unwrap(),
        serde_json::json!({"tool": {
            "call": {"name": "T", "input": "{}"},
            "result": {"text": "", "is_error": true},
        }})
    );
}
