//! Three stores that capture, append, forget and merge at random end with the same answers.

use kinlog::maintenance::MergeReport;
use kinlog::{Control, Error, Event, Origin, OriginKind, SessionStarted, SubagentParent};
use proptest::collection::vec;
use proptest::prelude::*;
use serde_json::json;

use super::{Answers, Machine, answers, second, turn};
use crate::support::{Scratch, id, seeded};
use crate::sync::transcript::{OTHER, ROOT, Transcript};

const RUNS: [&str; 3] = ["a", "b", "c"];

#[derive(Debug, Clone)]
enum Step {
    /// Writes a file in one of its two versions, cut after so many eighths, and syncs.
    Capture {
        file: usize,
        is_edited: bool,
        eighths: usize,
    },
    Merge {
        from: usize,
    },
    Vacuum,
    Turn {
        run: usize,
        name: u8,
        at: i64,
    },
    Link {
        run: usize,
        to: usize,
        is_origin: bool,
    },
    Forget {
        session: usize,
    },
}

fn about_files() -> impl Strategy<Value = Step> {
    let capture = (0..3usize, any::<bool>(), 1..=8usize)
        .prop_map(|(file, is_edited, eighths)| Step::Capture { file, is_edited, eighths });
    prop_oneof![6 => capture, 3 => merges(), 1 => Just(Step::Vacuum)]
}

fn about_runs() -> impl Strategy<Value = Step> {
    let turn =
        (0..2usize, 0..4u8, 0..3i64).prop_map(|(run, name, at)| Step::Turn { run, name, at });
    let link = (0..3usize, 0..3usize, prop::bool::weighted(0.2))
        .prop_map(|(run, to, is_origin)| Step::Link { run, to, is_origin });
    prop_oneof![6 => turn, 2 => link, 2 => merges()]
}

fn merges() -> impl Strategy<Value = Step> {
    (1..3usize).prop_map(|from| Step::Merge { from })
}

/// A file's name and its bytes. The versions share their first lines.
fn file(number: usize, is_edited: bool) -> (String, String) {
    let (name, start) = match number {
        0 => (format!("{ROOT}.jsonl"), Transcript::of(ROOT)),
        1 => (format!("{ROOT}/subagents/agent-a1.jsonl"), Transcript::of_agent("a1")),
        _ => (format!("{OTHER}.jsonl"), Transcript::of(OTHER)),
    };
    let mut transcript = start.user("Begin").says("Begun", 3);
    if is_edited {
        transcript = transcript.user("Edited").with(json!({"uuid": "edit"})).user("Go on");
    }
    (name, transcript.calls("Task", "toolu_1", json!({"prompt": "Begin"})).says("Done", 5).text())
}

struct World {
    machines: [Machine; 3],
    /// Syncs whatever any machine syncs.
    oracle: Scratch,
}

impl World {
    fn after(steps: &[(usize, Step)]) -> Self {
        let world = Self { machines: ["x", "y", "z"].map(Machine::new), oracle: Scratch::new() };
        steps.iter().for_each(|(machine, step)| world.take(*machine, step));
        world
    }

    fn take(&self, index: usize, step: &Step) {
        let machine = &self.machines[index];
        let append = |run: usize, fact: kinlog::Fact| {
            let run = id(RUNS[run]);
            let events = [Event::new(&run, SessionStarted::at(second(0))), Event::new(&run, fact)];
            assert!(matches!(machine.store().append(events), Ok(_) | Err(Error::Refused(_))));
        };
        match *step {
            Step::Capture { file: number, is_edited, eighths } => {
                let (name, text) = file(number, is_edited);
                machine.agent.write(&name, &text[..text.len() * eighths / 8]);
                machine.sync();
                machine.sync_into(&self.oracle.store);
            }
            Step::Merge { from } => drop(machine.merge(&self.machines[(index + from) % 3])),
            Step::Vacuum => drop(machine.store().vacuum(&Control::default()).unwrap()),
            Step::Turn { run, name, at } => append(run, turn(&format!("t{name}"), at, "Hi").into()),
            Step::Link { run, to, is_origin: false } => {
                append(run, SubagentParent::new(id(RUNS[to])).into())
            }
            Step::Link { run, to, is_origin: true } => {
                append(run, Origin::new(OriginKind::Branch, id(RUNS[to])).into())
            }
            Step::Forget { session } => {
                let ids = machine.ids();
                ids.get(session % ids.len().max(1)).into_iter().for_each(|id| machine.forget(id));
            }
        }
    }

    /// What a new store says that merges the three in this order.
    fn gathered(&self, order: [usize; 3]) -> Answers {
        let fresh = Machine::new("fresh");
        order.iter().for_each(|&index| drop(fresh.merge(&self.machines[index])));
        fresh.answers()
    }

    /// Passes everything round the ring, and returns what all then say.
    fn settled(&self) -> Answers {
        let [x, y, z] = &self.machines;
        for (into, from) in [(y, x), (z, y), (x, z), (y, x), (z, y)] {
            into.merge(from);
        }
        let agreed = x.answers();
        assert_eq!(y.answers(), agreed);
        assert_eq!(z.answers(), agreed);
        // This may still note that a path held the common start of another generation.
        assert_eq!(x.merge(y), MergeReport::default());
        let size = x.agent.log_bytes();
        x.merge(y);
        assert_eq!(x.agent.log_bytes(), size, "a merge with nothing to add wrote something");
        agreed
    }
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn merged_files_give_the_answers_of_one_store_that_synced_them_all(
        steps in vec((0..3usize, about_files()), 4..14),
    ) {
        let world = World::after(&steps);
        let expected = answers(&world.oracle.store);
        prop_assert_eq!(&world.gathered([2, 1, 0]), &expected);
        prop_assert_eq!(&world.settled(), &expected);
    }

    #[test]
    fn appended_events_settle_the_same_in_any_order(
        steps in vec((0..3usize, about_runs()), 6..24),
    ) {
        let world = World::after(&steps);
        let expected = world.gathered([2, 1, 0]);
        prop_assert_eq!(&world.gathered([0, 2, 1]), &expected);
        prop_assert_eq!(&world.settled(), &expected);
    }

    #[test]
    fn stores_that_also_forget_come_to_agree(
        steps in vec(
            (0..3usize, prop_oneof![
                2 => about_files(),
                2 => about_runs(),
                1 => (0..6usize).prop_map(|session| Step::Forget { session }),
            ]),
            6..18,
        ),
    ) {
        World::after(&steps).settled();
    }
}
