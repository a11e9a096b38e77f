//! The index as a projection: level with the log, bounded, and never the only copy of anything.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::PathBuf;
use std::thread;

use kinlog::search::Found;
use kinlog::{Block, Control, Role, Store, SyncOptions};

use super::{add, find, holding, query, said, turn, turns};
use crate::support::{Scratch, files_in, id};
use crate::sync::transcript::{Agent, ROOT, Transcript, noise};

/// More of the log than is left unindexed.
const PAST_THE_TAIL: usize = 48 << 10;

fn index_dir(store: &Store) -> PathBuf {
    store.dir().join("derived/search")
}

fn index_files(store: &Store) -> BTreeMap<PathBuf, Vec<u8>> {
    files_in(&index_dir(store))
}

fn file_ending(store: &Store, end: &str) -> PathBuf {
    let mut files = fs::read_dir(index_dir(store)).unwrap().map(|file| file.unwrap().path());
    files.find(|file| file.to_str().unwrap().ends_with(end)).unwrap()
}

/// What another process would find.
fn found_afresh(store: &Store, text: &str) -> Found {
    find(&Store::open(store.dir()).unwrap(), &query(text))
}

fn saved() -> Scratch {
    let scratch = holding(&["a saved word", "another word"]);
    scratch.store.rebuild().unwrap();
    scratch
}

#[test]
fn an_append_is_found_at_once_and_costs_no_commit() {
    let scratch = saved();
    let (store, other) = (&scratch.store, Store::open(scratch.store.dir()).unwrap());
    let before = index_files(store);
    assert_eq!(turns(&other, "word"), "0 1");
    add(store, "a", [said("2", Role::User, "a new word")]);
    assert_eq!(turns(&other, "word"), "0 1 2");
    assert_eq!(index_files(store), before);
}

#[test]
fn a_sync_saves_a_long_tail_and_leaves_a_short_one() {
    let agent = Agent::new();
    let store = &agent.scratch.store;
    let main = Transcript::of(ROOT)
        .user(format!("{} word", noise(0, PAST_THE_TAIL * 2).replace('+', " ")));
    agent.write_main(main.text()).sync();
    let before = index_files(store);
    assert!(before.keys().any(|file| file.extension().is_some_and(|end| end == "pos")));
    agent.write_main(main.user("one more word").text()).sync();
    assert_eq!(turns(store, "word"), "1111-0 1111-1");
    assert_eq!(index_files(store), before);
}

#[test]
fn many_small_commits_merge_and_answer_as_a_rebuild_does() {
    let scratch = Scratch::new();
    let store = &scratch.store;
    for round in 0..14_u8 {
        let texts =
            ["the same word", "between them", "the same word", &format!("word of round{round}")];
        let prompts = texts
            .iter()
            .enumerate()
            .map(|(number, text)| said(&format!("{round}-{number}"), Role::User, text));
        let ballast = turn("ballast", Role::User, vec![Block::Media(noise(round, PAST_THE_TAIL))]);
        add(store, &format!("s{round}"), prompts.chain([ballast]));
        assert_eq!(find(store, &query("word")).hits.total, 3 * u64::from(round + 1));
    }
    let segments = index_files(store)
        .keys()
        .filter(|file| file.extension().is_some_and(|end| end == "pos"))
        .count();
    assert!((1..=6).contains(&segments), "{segments} segments");

    let answers =
        || ["word", "\"same word\"", "round3", "role:user"].map(|text| found_afresh(store, text));
    let merged = answers();
    store.rebuild().unwrap();
    assert_eq!(merged, answers());
}

#[test]
fn a_missing_or_damaged_index_is_built_again() {
    let cut_short =
        |file: PathBuf| File::options().write(true).open(file).unwrap().set_len(9).unwrap();
    let foreign = saved();
    let mishaps: [&dyn Fn(&Store); 7] = [
        &|store| fs::remove_dir_all(store.dir().join("derived")).unwrap(),
        &|store| fs::remove_file(file_ending(store, "meta.json")).unwrap(),
        &|store| fs::remove_file(file_ending(store, ".idx")).unwrap(),
        &|store| fs::remove_file(file_ending(store, ".pos")).unwrap(),
        &|store| cut_short(file_ending(store, "meta.json")),
        &|store| cut_short(file_ending(store, ".fast")),
        &|store| {
            fs::remove_dir_all(index_dir(store)).unwrap();
            fs::rename(index_dir(&foreign.store), index_dir(store)).unwrap();
        },
    ];
    for (number, mishap) in mishaps.into_iter().enumerate() {
        let scratch = saved();
        let expected = found_afresh(&scratch.store, "\"saved word\"");
        mishap(&scratch.store);
        assert_eq!(found_afresh(&scratch.store, "\"saved word\""), expected, "mishap {number}");
    }
}

#[test]
fn no_flipped_bit_changes_a_hit() {
    let long = format!("{} a saved word", noise(0, 30 << 10).replace(['+', 'a', 'b'], " "));
    let scratch = holding(&[&long, "word a saved", "another word"]);
    let store = &scratch.store;
    store.rebuild().unwrap();
    let answers = || ["\"a saved word\"", "word -another"].map(|text| found_afresh(store, text));
    let (expected, whole) = (answers(), index_files(store));
    assert_eq!(expected.each_ref().map(|found| found.hits.total), [1, 2]);
    assert!(whole.values().any(|bytes| bytes.len() > 16 << 10), "no file has several blocks");

    for (file, bytes) in &whole {
        for at in (0..bytes.len()).step_by(bytes.len() / 7 + 1) {
            fs::create_dir_all(index_dir(store)).unwrap();
            for (file, bytes) in &whole {
                fs::write(index_dir(store).join(file), bytes).unwrap();
            }
            let mut flipped = bytes.clone();
            flipped[at] ^= 1 << (at % 8);
            fs::write(index_dir(store).join(file), flipped).unwrap();
            assert_eq!(answers(), expected, "byte {at} of {file:?}");
        }
    }
}

#[test]
fn a_full_sync_and_an_audit_mend_a_flipped_bit() {
    let full_sync = |store: &Store| {
        let mut options = SyncOptions::default();
        options.full = true;
        store.sync(&options, &Control::default()).unwrap();
    };
    let audit = |store: &Store| assert_eq!(store.audit().unwrap().violations, []);
    for check in [full_sync, audit] {
        let scratch = saved();
        let file = file_ending(&scratch.store, ".pos");
        let mut bytes = fs::read(&file).unwrap();
        bytes[1] ^= 4;
        fs::write(&file, bytes).unwrap();

        check(&scratch.store);
        assert!(!file.exists());
        assert_eq!(turns(&scratch.store, "\"a saved word\""), "0");
    }
}

#[test]
fn nothing_of_the_old_index_outlives_a_forget() {
    let scratch = saved();
    let (store, other) = (&scratch.store, Store::open(scratch.store.dir()).unwrap());
    add(store, "b", [said("b1", Role::User, "a private word")]);
    store.rebuild().unwrap();
    assert_eq!(turns(&other, "word"), "0 1 b1");
    let old = file_ending(store, ".term");

    store.forget(&store.plan_forget(&[id("b")]).unwrap(), &Control::default()).unwrap();
    assert!(!old.exists());
    assert_eq!(turns(&other, "word"), "0 1");
    assert_eq!(turns(&other, "private"), "");
}

#[test]
fn a_search_beside_a_long_sync_does_not_wait_and_says_how_far_behind_it_is() {
    let scratch = saved();
    let store = &scratch.store;
    let syncing = File::create(store.dir().join("derived/search.sync.lock")).unwrap();
    syncing.lock().unwrap();
    let ballast = turn("ballast", Role::User, vec![Block::Media(noise(0, 3 << 20))]);
    add(store, "a", [ballast, said("2", Role::User, "a late word")]);

    let behind = find(store, &query("word"));
    assert_eq!((behind.hits.total, behind.unindexed_bytes > 2 << 20), (2, true));
    syncing.unlock().unwrap();
    let level = find(store, &query("word"));
    assert_eq!((level.hits.total, level.unindexed_bytes), (3, 0));
}

#[test]
fn each_writer_finds_its_own_turns_while_others_commit_and_rebuild() {
    let scratch = Scratch::new();
    thread::scope(|scope| {
        for writer in 0..3_u8 {
            let store = Store::open(scratch.store.dir()).unwrap();
            scope.spawn(move || {
                for round in 0..8 {
                    let ballast = Block::Media(noise(writer * 8 + round, PAST_THE_TAIL / 3));
                    let blocks = vec![ballast, Block::Text(format!("writer{writer}"))];
                    add(
                        &store,
                        &format!("s{writer}"),
                        [turn(&round.to_string(), Role::User, blocks)],
                    );
                    if round == 3 + writer {
                        store.rebuild().unwrap();
                    }
                    assert_eq!(
                        find(&store, &query(&format!("writer{writer}"))).hits.total,
                        u64::from(round) + 1
                    );
                }
            });
        }
    });
}
