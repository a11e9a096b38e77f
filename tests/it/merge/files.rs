//! Merging archived files.

use std::fs;

use kinlog::maintenance::MergeReport;
use kinlog::{Control, Error};
use serde_json::json;

use super::{Machine, answers, chat, merge};
use crate::support::{Scratch, files_in, fixture};
use crate::sync::transcript::{OTHER, ROOT, Transcript, noise};

#[test]
fn every_agents_files_arrive_as_they_were_and_the_other_store_is_untouched() {
    let (other, here) = (Scratch::of(&fixture("")), Scratch::new());
    let copy = other.folder.path().join("copy");
    other.store.backup(&copy, &Control::default()).unwrap();
    let before = files_in(&copy);

    let report = merge(&here.store, &copy).unwrap();
    assert_eq!(report.added, other.store.stats().unwrap().counts);
    assert_eq!(answers(&here.store), answers(&other.store));
    assert_eq!(here.store.all_files().unwrap(), other.store.all_files().unwrap());
    assert!(files_in(&copy) == before);

    let log = files_in(&here.store.dir().join("log"));
    assert_eq!(merge(&here.store, &copy).unwrap(), MergeReport::default());
    assert!(files_in(&here.store.dir().join("log")) == log);
}

#[test]
fn a_longer_copy_extends_a_file_and_a_diverging_one_is_kept_beside_it() {
    let [short, long, edited] = ["short", "long", "edited"].map(Machine::new);
    let rewritten = chat(1).bare(json!({"type": "mode"})).user("Something else");
    short.capture(ROOT, &chat(1));
    long.capture(ROOT, &chat(3));
    edited.capture(ROOT, &rewritten);

    assert_eq!(long.merge(&short).archived_bytes, 0);
    assert_eq!(short.merge(&long).added.turns, 4);
    assert_eq!(short.agent.restored_main(), [chat(3).text().into_bytes()]);
    assert_eq!(short.answers(), long.answers());
    assert_eq!(short.agent.session(ROOT).machines, ["long", "short"]);

    short.merge(&edited);
    let generations = [rewritten, chat(3)].map(|transcript| transcript.text().into_bytes());
    assert_eq!(short.agent.restored_main(), generations);
    assert_eq!(short.agent.output_tokens(ROOT), 1 + 2 + 3);
}

#[test]
fn a_sync_goes_on_from_where_a_merge_left_a_file() {
    let (laptop, fresh) = (Machine::new("laptop"), Machine::new("laptop"));
    laptop.capture(ROOT, &chat(2));
    fresh.merge(&laptop);
    laptop.capture(ROOT, &chat(3));
    laptop.sync_into(fresh.store());
    assert_eq!(fresh.answers(), laptop.answers());
    assert_eq!(fresh.agent.restored_main(), [chat(3).text().into_bytes()]);
}

#[test]
fn an_image_that_both_hold_is_stored_once_and_a_new_one_comes_along() {
    let with_images = |transcript: Transcript, seeds: &[u8]| {
        seeds.iter().fold(transcript, |so_far, &seed| {
            so_far.user(json!([{"type": "image", "source": {"data": noise(seed, 200_000)}}]))
        })
    };
    let (here, other) = (Machine::new("here"), Machine::new("other"));
    here.capture(OTHER, &with_images(Transcript::of(OTHER), &[1]));
    let theirs = with_images(chat(1), &[1, 2]);
    other.capture(ROOT, &theirs);

    let before = here.agent.log_bytes();
    here.merge(&other);
    assert!((140_000..200_000).contains(&(here.agent.log_bytes() - before)));
    assert!(here.agent.restored_main() == [theirs.text().into_bytes()]);
}

/// A vacuum drops the progress that closes each step, so these files take the slower way.
#[test]
fn a_vacuumed_store_merges_the_same() {
    let (here, other) = (Machine::new("here"), Machine::new("other"));
    other.capture(ROOT, &chat(1)).capture(OTHER, &Transcript::of(OTHER).user("Between"));
    other.capture(ROOT, &chat(2));
    other.store().vacuum(&Control::default()).unwrap();
    here.merge(&other);
    assert_eq!(here.answers(), other.answers());
}

#[test]
fn a_merge_that_is_stopped_anywhere_is_finished_by_the_next() {
    let other = Machine::new("other");
    for exchanges in 1..=40 {
        other.capture(ROOT, &chat(exchanges));
    }
    other.start("run").say("run", "t1", 1, "Appended");

    let mut turns_when_stopped = Vec::new();
    for steps in [1, 35, 41] {
        let here = Machine::new("here");
        let plan = here.store().plan_merge(other.store().dir()).unwrap();
        let outcome = here.store().merge(plan, &crate::support::stopping_after(steps));
        assert!(matches!(outcome, Err(Error::Stopped)), "{outcome:?}");
        turns_when_stopped.extend(here.answers().0.iter().map(|(session, _)| session.turn_count));
        here.merge(&other);
        assert_eq!(here.answers(), other.answers());
        assert_eq!(here.agent.restored_main(), [chat(40).text().into_bytes()]);
    }
    assert!(turns_when_stopped.iter().any(|turns| (1..80).contains(turns)));
}

#[test]
fn the_other_store_may_be_rewritten_between_the_plan_and_the_merge() {
    let (here, other) = (Machine::new("here"), Machine::new("other"));
    other.capture(ROOT, &chat(2)).start("run");
    let plan = here.store().plan_merge(other.store().dir()).unwrap();
    other.store().vacuum(&Control::default()).unwrap();
    here.store().merge(plan, &Control::default()).unwrap();
    assert_eq!(here.answers(), other.answers());
}

#[test]
fn damage_in_the_other_store_stops_the_merge_before_anything_is_written() {
    let (here, other) = (Machine::new("here"), Machine::new("other"));
    other.capture(ROOT, &chat(2)).start("run");
    let log = other.store().dir().join("log");
    let is_segment = |(path, _): &(std::path::PathBuf, _)| path.ends_with("00000001.seg");
    let (segment, mut bytes) = files_in(&log).into_iter().find(is_segment).unwrap();
    bytes[200] ^= 1;
    fs::write(log.join(segment), bytes).unwrap();

    let outcome = merge(here.store(), other.store().dir());
    assert!(matches!(outcome, Err(Error::Damaged(damage)) if damage.file.starts_with(&log)));
    assert_eq!(here.store().stats().unwrap().events, 0);
}
