use std::fs;
use std::sync::atomic::Ordering::Relaxed;

use crate::ingest::Fingerprinter;
use crate::log::HasLogSnapshot;
use crate::model::{self, Entry, Generation, GenerationId, Piece, Span};
use crate::sources::upgradable;
use crate::{Control, Error, Page, Store, SyncOptions};

const NAME: &str = "20260501_100000.jsonl";
const LINE: &str = "{\"entry_type\":\"user_message\",\"data\":{\"content\":\"Hello.\"}}\n";

/// A file of two lines, and what a sync leaves that is stopped after the first line of its rewritten
/// form: a generation that is only the start of another. Its digest is that of `digested`.
fn interrupted(digested: &str) -> (tempfile::TempDir, Store) {
    let folder = tempfile::tempdir().unwrap();
    let sessions = folder.path().join(".jeff/sessions");
    fs::create_dir_all(&sessions).unwrap();
    fs::write(sessions.join(NAME), LINE.repeat(2)).unwrap();
    let store = Store::open(folder.path().join("store")).unwrap();
    store.sync(&SyncOptions::new([sessions]), &Control::default()).unwrap();

    let [whole, id] = [0, 1].map(|number| GenerationId::new("jeff", NAME, number));
    let mut fingerprinter = Fingerprinter::default();
    fingerprinter.update(digested.as_bytes());
    let progress =
        model::CaptureProgress { captured: fingerprinter.finish(), ..Default::default() };
    let entries = vec![
        Entry::Generation(Generation { id, source: "jeff".into(), stream: NAME.into() }),
        Entry::Evidence(id, Span { offset: 0, len: LINE.len() as u64 }, Piece::Shared(whole)),
        Entry::Progress(id, progress),
    ];
    store.archive.commit_entries(entries).unwrap();
    (folder, store)
}

#[test]
fn a_generation_that_is_only_the_start_of_another_is_no_damage() {
    let (_folder, store) = interrupted(LINE);
    store.reparse(&Control::default()).unwrap();
    let sizes: Vec<_> = store.all_files().unwrap().iter().map(|file| file.bytes).collect();
    assert_eq!(sizes, [2 * LINE.len() as u64]);
}

#[test]
fn bytes_that_do_not_match_their_digest_still_are() {
    let (_folder, store) = interrupted(&LINE.to_uppercase());
    assert!(matches!(store.reparse(&Control::default()), Err(Error::Damaged(_))));
}

#[test]
fn a_newer_adapter_reads_the_archive_again_once_and_an_older_one_counts_nothing_twice() {
    let line = |kind: &str| format!("{{\"kind\":\"{kind}\",\"text\":\"One {kind}.\"}}\n");
    let folder = tempfile::tempdir().unwrap();
    let home = folder.path().join("home");
    fs::create_dir(&home).unwrap();
    let (deleted, growing) = (home.join("deleted.upgradable"), home.join("growing.upgradable"));
    let exchange = line("prompt") + &line("answer");
    fs::write(&deleted, &exchange).unwrap();
    fs::write(&growing, &exchange).unwrap();

    let store = Store::open(folder.path().join("store")).unwrap();
    let sync_with = |version| {
        upgradable::VERSION.store(version, Relaxed);
        store.sync(&SyncOptions::new([&home]), &Control::default()).unwrap();
        assert_eq!(store.audit().unwrap().violations, []);
    };
    let turns = |session: &str| {
        let turns = store.turns(&session.parse().unwrap(), Page::ALL).unwrap().items;
        turns.iter().map(|turn| turn.id.to_string()).collect::<Vec<_>>()
    };
    let epoch = || store.archive.log.snapshot().unwrap().epoch_dir.epoch;

    sync_with(1);
    assert_eq!(turns("deleted"), ["line-1"]);
    assert_eq!(store.stats().unwrap().problems, 2);

    fs::remove_file(&deleted).unwrap();
    sync_with(2);
    assert_eq!(turns("deleted"), ["line-1", "line-2"]);
    assert_eq!(store.stats().unwrap().problems, 0);

    let upgraded = epoch();
    fs::write(&growing, exchange.clone() + &line("answer")).unwrap();
    sync_with(2);
    assert_eq!(turns("growing"), ["line-1", "line-2", "line-3"]);
    assert_eq!(epoch(), upgraded);

    // The older adapter cannot use the newer one's state, so it reads the file from its start.
    fs::write(&growing, exchange + &line("answer") + &line("prompt")).unwrap();
    sync_with(1);
    assert_eq!(turns("growing"), ["line-1", "line-2", "line-3", "line-4"]);
    assert_eq!(epoch(), upgraded);
}
