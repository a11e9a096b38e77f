//! Threads and handles that write at once.

use std::sync::Barrier;
use std::thread;

use kinlog::{Page, Refusal, Store};

use super::{assert_sound, refusal, say, start, under};
use crate::support::{Scratch, id};

/// What `work` returns on each of `count` threads that start together.
fn together<T: Send>(count: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let (barrier, work) = (&Barrier::new(count), &work);
    thread::scope(|scope| {
        let spawn = |number| {
            scope.spawn(move || {
                barrier.wait();
                work(number)
            })
        };
        let threads: Vec<_> = (0..count).map(spawn).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

/// Two that share a queue, and two that share only the folder, as processes do.
fn handles(scratch: &Scratch) -> [Store; 4] {
    let open = || Store::open(scratch.store.dir()).unwrap();
    [scratch.store.clone(), scratch.store.clone(), open(), open()]
}

#[test]
fn each_thread_reads_its_own_appends_and_a_refusal_harms_no_other() {
    let scratch = Scratch::new();
    let handles = handles(&scratch);
    scratch.store.append([start("lead")]).unwrap();
    together(8, |number| {
        let (store, worker) = (&handles[number % 4], format!("worker-{number}"));
        store.append([start(&worker), under(&worker, "lead")]).unwrap();
        for turn in 0..25 {
            let name = turn.to_string();
            refusal(store.append([say(&worker, &name, "Lost"), under(&worker, "another")]));
            assert_eq!(store.append([say(&worker, &name, "Kept")]).unwrap(), 1);
            let last = store.turns(&id(&worker), Page { offset: turn, limit: 9 }).unwrap().items;
            assert!(last.iter().map(|turn| turn.blocks[0].text()).eq(["Kept"]));
        }
    });
    for store in &handles {
        assert_eq!(store.tree_usage(&id("lead")).unwrap().usage().output_tokens, 8 * 25);
        assert_sound(store);
    }
}

#[test]
fn of_rival_parents_exactly_one_wins() {
    let scratch = Scratch::new();
    let handles = handles(&scratch);
    for child in (0..20).map(|round| format!("child-{round}")) {
        let outcomes = together(8, |rival| {
            handles[rival % 4].append([start(&child), under(&child, &format!("parent-{rival}"))])
        });
        let winner = scratch.store.session(&id(&child)).unwrap().parent.unwrap();
        for (rival, outcome) in outcomes.into_iter().enumerate() {
            if *winner == format!("parent-{rival}") {
                assert_eq!(outcome.unwrap(), 2);
            } else {
                assert_eq!(
                    refusal(outcome),
                    Refusal::SecondParent { child: id(&child), parent: winner.clone() }
                );
            }
        }
    }
    assert_sound(&scratch.store);
}

#[test]
fn of_the_links_that_would_make_a_ring_exactly_one_is_refused() {
    let scratch = Scratch::new();
    let handles = handles(&scratch);
    for round in 0..20 {
        let name = |number: usize| format!("{round}-{}", number % 8);
        let link = |number: usize| {
            handles[number % 4]
                .append([start(&name(number)), under(&name(number), &name(number + 1))])
        };
        let refused: Vec<_> =
            together(8, link).into_iter().filter(Result::is_err).map(refusal).collect();
        assert!(matches!(refused[..], [Refusal::Cycle { .. }]), "{refused:?}");
    }
    assert_sound(&scratch.store);
}

#[test]
fn threads_that_append_at_once_share_a_sync() {
    let scratch = Scratch::new();
    scratch.store.append([start("a")]).unwrap();
    together(8, |number| {
        for turn in 0..50 {
            scratch.store.append([say("a", &format!("{number}-{turn}"), "Hi")]).unwrap();
        }
    });
    // A small group is one frame, written with one sync.
    let report = scratch.store.audit().unwrap();
    assert_eq!(report.events, 401);
    assert!(report.frames < report.events);
}
