use std::fs;

use crate::ingest::Fingerprinter;
use crate::model::{self, Entry, Generation, GenerationId, Piece, Span};
use crate::{Control, Error, Store, SyncOptions};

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
    let progress = model::Progress { captured: fingerprinter.finish(), ..Default::default() };
    let entries = vec![
        Entry::Generation(Generation { id, source: "jeff".into(), stream: NAME.into() }),
        Entry::Evidence(id, Span { offset: 0, len: LINE.len() as u64 }, Piece::Shared(whole)),
        Entry::Progress(id, progress),
    ];
    store.archive.commit_all(entries).unwrap();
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
