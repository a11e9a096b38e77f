//! Random histories of a store, checked against a model of what it must hold.
//!
//! ```text
//! generator ──steps──▶ world ──▶ agents' files, two stores, their backups ──▶ checks
//!                        └─────▶ a model of each store and backup ─────────────┘
//! ```
//! `docs/testing.md` tells how to run more seeds.

mod cast;
mod checks;
mod generator;
mod home;
mod marker;
mod model;
mod pinned;
mod world;

use std::env;
use std::panic::catch_unwind;

use generator::Step;
use world::World;

const DEFAULT_SEEDS: &str = "0..14";

#[test]
fn random_histories_lose_nothing_and_leak_nothing() {
    let seeds = env::var("KINLOG_SEEDS").unwrap_or(DEFAULT_SEEDS.into());
    let (first, end) = seeds.split_once("..").expect("KINLOG_SEEDS is a range, such as 0..500");
    for seed in first.parse().unwrap()..end.parse().unwrap() {
        let steps = generator::history(seed);
        if let Some(failure) = failure_of(&steps) {
            let (steps, failure) = shrink(steps, failure);
            panic!("seed {seed} fails: {}\nafter these steps: {steps:?}", failure.message);
        }
    }
}

struct Failure {
    /// The index of the step at which it showed.
    step: usize,
    message: String,
}

/// Plays `steps`, with checks after each that touches a store.
fn play(steps: &[Step]) {
    if let Some(Failure { step, message }) = failure_of(steps) {
        panic!("at {:?}: {message}", steps[step]);
    }
}

fn failure_of(steps: &[Step]) -> Option<Failure> {
    let mut world = World::new();
    for (index, &step) in steps.iter().enumerate() {
        if let Err(panic) = catch_unwind(std::panic::AssertUnwindSafe(|| world.take(step))) {
            let message = panic.downcast_ref::<String>().cloned().unwrap_or("a panic".into());
            return Some(Failure { step: index, message });
        }
    }
    None
}

/// Drops ever shorter runs of steps, as long as the rest still fails.
fn shrink(mut steps: Vec<Step>, mut failure: Failure) -> (Vec<Step>, Failure) {
    steps.truncate(failure.step + 1);
    for run in [8, 3, 1] {
        let mut end = steps.len() - 1;
        while end > 0 {
            let start = end.saturating_sub(run);
            let shorter = [&steps[..start], &steps[end..]].concat();
            if let Some(next) = failure_of(&shorter) {
                steps = shorter[..=next.step].to_vec();
                failure = next;
            }
            end = start.min(steps.len() - 1);
        }
    }
    (steps, failure)
}
