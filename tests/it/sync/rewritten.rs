//! A file that is rewritten whole costs what changed, and answers as if each version were stored whole.

use std::fs;
use std::path::PathBuf;

use kinlog::sync::SyncReport;
use kinlog::usage::Bill;
use kinlog::{Control, Page, Store, Turn};
use proptest::prelude::*;
use serde_json::{Value, json};

use super::transcript::{Agent, OTHER, ROOT, Transcript, noise};
use crate::support::{Scratch, files_in, id, seeded};

/// One message of a chat.
#[derive(Clone, Debug)]
struct Message {
    number: u64,
    second: Option<i64>,
    text: String,
}

impl Message {
    /// Two in a row share a second.
    fn new(number: u64, words: usize) -> Self {
        Self { number, second: Some(number as i64 / 2), text: prose(number, words) }
    }

    fn time(&self) -> Option<jiff::Timestamp> {
        Some(jiff::Timestamp::from_second(1_790_000_000 + self.second?).unwrap())
    }
}

fn prose(seed: u64, words: usize) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..words).map(|_| format!("w{:03x}", random.u32(..2000))).collect::<Vec<_>>().join(" ")
}

/// A Gemini chat as one document. Its header changes, also in length, with `version`.
fn document(version: usize, messages: &[Message]) -> String {
    let message = |message: &Message| {
        let kind = if message.number.is_multiple_of(2) { "user" } else { "gemini" };
        let tokens = json!({"input": 10, "output": message.text.len()});
        json!({
            "id": format!("m{}", message.number), "timestamp": message.time(), "type": kind,
            "content": message.text, "model": "gemini-2.5-pro", "tokens": tokens,
        })
    };
    let updated = format!("2026-12-01T00:00:00.{version}{}Z", "0".repeat(version % 4));
    let messages: Vec<Value> = messages.iter().map(message).collect();
    let chat = json!({"lastUpdated": updated, "sessionId": ROOT, "messages": messages});
    serde_json::to_string_pretty(&chat).unwrap()
}

/// The same as a Claude Code transcript.
fn lines(messages: &[Message]) -> String {
    let mut text = String::new();
    for message in messages {
        let name = format!("m{}", message.number);
        let fields = json!({"uuid": name, "timestamp": message.time(), "message": {"id": name}});
        text += &Transcript::of(ROOT).says(&message.text, 1).with(fields).text();
    }
    text
}

/// A store, and a Gemini home beside it.
struct Gemini(Scratch);

impl Gemini {
    fn new() -> Self {
        Self(Scratch::new())
    }

    fn home(&self) -> PathBuf {
        self.0.folder.path().join(".gemini")
    }

    /// Files in different projects' folders are different streams, and share nothing.
    fn sync_in(&self, project: usize, text: &str) -> SyncReport {
        let chats = self.home().join(format!("tmp/{project:064}/chats"));
        fs::create_dir_all(&chats).unwrap();
        fs::write(chats.join("session-2026-12-01.json"), text).unwrap();
        self.0.sync(&self.home())
    }

    fn sync(&self, text: &str) -> SyncReport {
        self.sync_in(0, text)
    }
}

/// The turns and the usage of a sound store's only session.
fn answers(scratch: &Scratch) -> (Vec<Turn>, Bill) {
    let audit = scratch.store.audit().unwrap();
    assert!(audit.is_sound(), "{:#?}", audit.violations);
    let [session] = &scratch.sessions()[..] else { panic!("not one session") };
    (scratch.store.turns(&session.id, Page::ALL).unwrap().items, session.own.clone())
}

/// Every generation as a restore writes it, sorted.
fn restored(store: &Store) -> Vec<String> {
    let mut all = Vec::new();
    for file in store.all_files().unwrap() {
        let to = tempfile::tempdir().unwrap();
        store.restore([&file], &to).unwrap();
        all.push(fs::read_to_string(to.path().join(&file.home_path)).unwrap());
    }
    sorted(all)
}

fn sorted(mut versions: Vec<String>) -> Vec<String> {
    versions.sort();
    versions.dedup();
    versions
}

fn merge(into: &Scratch, from: &Scratch) {
    let plan = into.store.plan_merge(from.store.dir()).unwrap();
    into.store.merge(plan, &Control::default()).unwrap();
}

fn growing(count: u64, words: usize) -> Vec<Message> {
    (0..count).map(|number| Message::new(number, words)).collect()
}

#[test]
fn a_growing_document_costs_what_was_added_and_answers_as_its_last_version() {
    let (rewritten, once, messages) = (Gemini::new(), Gemini::new(), growing(120, 500));
    let mut text = String::new();
    for version in 1..=60 {
        text = document(version, &messages[..2 * version]);
        let report = rewritten.sync(&text);
        // Of each of a few generations, the ends are checked besides.
        assert!(report.bytes_read <= 4 * text.len() as u64 + 140_000, "{report:?}");
    }
    once.sync(&text);
    assert_eq!(answers(&rewritten.0), answers(&once.0));

    let [rewritten, once] = [rewritten, once].map(|Gemini(Scratch { store, folder })| {
        // A backup counts the log without the padding that an open store keeps at its end.
        let backup = store.backup(folder.path().join("backup"), &Control::default()).unwrap();
        (backup.log_bytes, store.stats().unwrap().events)
    });
    assert!(rewritten.0 < 2 * once.0 && rewritten.1 < 2 * once.1, "{rewritten:?} {once:?}");
}

#[test]
fn a_document_that_grows_again_after_it_was_compacted_repeats_no_events() {
    let (home, messages) = (Gemini::new(), growing(200, 40));
    home.sync(&document(0, &messages[..120]));
    let before = home.0.store.stats().unwrap().events;
    for version in 1..=40 {
        home.sync(&document(version, &messages[120..120 + 2 * version]));
    }
    assert_eq!(answers(&home.0).0.len(), 200);
    assert!(home.0.store.stats().unwrap().events - before <= 40 * 8);
}

#[test]
fn turns_without_times_keep_their_order_when_the_file_shifts() {
    let mut messages = growing(60, 10);
    for message in &mut messages {
        message.second = None;
    }
    let (rewritten, once) = (Gemini::new(), Gemini::new());
    let padded = |count: usize, padding| " ".repeat(padding) + &document(0, &messages[..count]);
    for (count, padding) in [(5, 9000), (5, 6000), (6, 6000), (40, 6001), (41, 3000), (42, 3001)] {
        rewritten.sync(&padded(count, padding));
    }
    let before = rewritten.0.store.stats().unwrap().events;
    rewritten.sync(&padded(43, 3002));
    assert!(rewritten.0.store.stats().unwrap().events - before < 25);
    once.sync(&padded(43, 0));
    assert_eq!(answers(&rewritten.0), answers(&once.0));
}

#[test]
fn an_edit_anywhere_in_a_long_transcript_costs_little_more_than_its_line() {
    let (home, mut messages) = (Agent::new(), growing(400, 500));
    let mut versions = vec![lines(&messages)];
    home.write_main(&versions[0]).sync();
    for (at, words) in [(0, 20), (200, 600), (399, 30), (100, 10)] {
        let before = home.scratch.store.stats().unwrap();
        messages[at].text = prose(1000 + at as u64, words);
        versions.push(lines(&messages));
        home.write_main(versions.last().unwrap()).sync();
        let after = home.scratch.store.stats().unwrap();
        assert!(after.log_bytes - before.log_bytes < 6000, "{before:?} {after:?}");
        assert!(after.events - before.events < 40, "{before:?} {after:?}");
    }
    assert!(restored(&home.scratch.store) == sorted(versions));
}

#[test]
fn a_return_to_an_old_generation_is_found_by_its_digest() {
    let (home, messages) = (Gemini::new(), growing(20, 40));
    for version in 1..=20 {
        home.sync(&document(version, &messages[..version]));
    }
    for version in [1, 3] {
        home.sync(&document(version, &messages[..version]));
        assert_eq!(home.0.store.stats().unwrap().files, 20);
    }
}

#[test]
fn the_longest_generation_is_shown_though_it_only_repeated_the_turn() {
    let versions = |first: &str, count| {
        let mut messages = growing(count, 40);
        messages[0].text = first.into();
        messages[1].text = format!("Version {count:02}");
        lines(&messages)
    };
    let home = Agent::new();
    for (first, count, shown) in
        [("old", 6, "old"), ("old", 12, "old"), ("new", 8, "old"), ("new", 14, "new")]
    {
        home.write_main(versions(first, count)).sync();
        assert_eq!(home.said(ROOT)[0], shown);
    }
}

#[test]
fn every_generation_outlasts_upkeep_merges_and_backups() {
    let (home, messages) = (Gemini::new(), growing(24, 100));
    let versions: Vec<_> = (1..=12).map(|at| document(at, &messages[..2 * at])).collect();
    for version in &versions {
        home.sync(version);
    }
    let expected = (answers(&home.0), sorted(versions.clone()));
    let assert_same =
        |other: &Scratch| assert!((answers(other), restored(&other.store)) == expected);

    // A store that has never seen the file copies its entries, and one that has reads it again.
    let (fresh, acquainted) = (Gemini::new(), Gemini::new());
    acquainted.sync(&versions[5]);
    for other in [fresh, acquainted] {
        merge(&other.0, &home.0);
        assert_same(&other.0);
    }
    let (control, backup) = (Control::default(), home.0.folder.path().join("backup"));
    home.0.store.backup(&backup, &control).unwrap();
    home.0.store.vacuum(&control).unwrap();
    assert_same(&home.0);
    home.0.store.reparse(&control).unwrap();
    assert_same(&home.0);
    home.0.store.backup(&backup, &control).unwrap();
    assert!(restored(&Store::open(&backup).unwrap()) == expected.1);
}

#[test]
fn a_salvage_names_the_generations_that_copied_lost_bytes_and_the_next_sync_mends_the_last() {
    let (home, once, messages) = (Gemini::new(), Gemini::new(), growing(6, 100));
    let versions: Vec<_> = (1..=3).map(|at| document(at, &messages[..2 * at])).collect();
    home.sync(&versions[0]);
    let log = home.0.store.dir().join("log");
    let (segment, first) = files_in(&log).into_iter().max_by_key(|(_, bytes)| bytes.len()).unwrap();
    home.sync(&versions[1]);
    home.sync(&versions[2]);
    let mut bytes = fs::read(log.join(&segment)).unwrap();
    bytes[first.len() + 100..][..8].fill(0xFF);
    fs::write(log.join(&segment), bytes).unwrap();

    let salvage = Store::salvage(home.0.store.dir(), &Control::default()).unwrap();
    assert!(salvage.gaps.len() == 1 && !salvage.files.is_empty(), "{salvage:?}");
    home.sync(&versions[2]);
    once.sync(&versions[2]);
    assert_eq!(answers(&home.0), answers(&once.0));
    let restored = restored(&home.0.store);
    assert!(restored.contains(&versions[0]) && restored.contains(&versions[2]));
}

#[test]
fn forgetting_a_session_leaves_the_file_that_took_its_place_whole() {
    let (home, messages) = (Gemini::new(), growing(10, 100));
    let successor = document(1, &messages).replace(ROOT, OTHER);
    home.sync(&document(0, &messages));
    home.sync(&successor);
    let plan = home.0.store.plan_forget(&[id(&format!("gemini:{ROOT}"))]).unwrap();
    home.0.store.forget(&plan, &Control::default()).unwrap();
    assert_eq!(answers(&home.0).0.len(), 10);
    assert_eq!(restored(&home.0.store), [successor]);
}

#[test]
fn a_rewrite_that_was_captured_in_part_is_finished() {
    let (home, once, mut messages) = (Agent::new(), Agent::new(), growing(40, 100));
    let old = lines(&messages);
    messages[0].text = noise(1, 900);
    messages.push(Message::new(40, 10));
    let new = lines(&messages);
    home.write_main(&old).sync();
    home.write_main(&new[..new.len() / 2]).sync();
    home.write_main(&new).sync();
    once.write_main(&new).sync();
    assert_eq!(answers(&home.scratch), answers(&once.scratch));
    assert_eq!(restored(&home.scratch.store), sorted(vec![old, new]));
}

/// The chat after each of `edits`. No two of its messages share a time.
fn edited(edits: &[(u8, usize, usize)]) -> Vec<Vec<Message>> {
    let mut messages: Vec<_> = (0..8).map(|at| Message::new(2000 * at, 60)).collect();
    let mut versions = vec![messages.clone()];
    for (&(kind, at, words), step) in edits.iter().zip(1..) {
        let at = at % messages.len();
        let old_words = messages[at].text.split(' ').count();
        match kind {
            0 => messages.push(Message::new(20_000 + 2 * step, words)),
            1 => messages.insert(at, Message::new(messages[at].number + 2 * (1 << step), words)),
            2 => messages[at].text = prose(step, words),
            3 => messages[at].text = prose(step, old_words),
            4 if messages.len() > 1 => drop(messages.remove(at)),
            _ => messages.rotate_left(at),
        }
        versions.push(messages.clone());
    }
    versions
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn any_edits_restore_exactly_and_answer_as_if_nothing_were_shared(
        edits in prop::collection::vec((0..6_u8, 0..100_usize, 1..150_usize), 1..9),
    ) {
        let chats = edited(&edits);
        let versions: Vec<_> = chats.iter().zip(0..).map(|(chat, at)| document(at, chat)).collect();
        let (home, unshared) = (Gemini::new(), Gemini::new());
        for (project, version) in versions.iter().enumerate() {
            home.sync(version);
            unshared.sync_in(project, version);
        }
        let expected = answers(&unshared.0);
        prop_assert_eq!(&answers(&home.0), &expected);
        prop_assert_eq!(restored(&home.0.store), sorted(versions));
        home.0.store.reparse(&Control::default()).unwrap();
        prop_assert_eq!(&answers(&home.0), &expected);

        let (forwards, backwards) = (Agent::new(), Agent::new());
        for (early, late) in chats.iter().zip(chats.iter().rev()) {
            forwards.write_main(lines(early)).sync();
            backwards.write_main(lines(late)).sync();
        }
        prop_assert_eq!(answers(&forwards.scratch), answers(&backwards.scratch));
    }
}
