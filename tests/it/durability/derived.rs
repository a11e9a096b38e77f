//! Whatever happens to `derived/`, answers stay the same.

use std::fmt::Debug;
use std::fs;
use std::path::Path;

use kinlog::{Control, Filter, Page, Scope, Store, SyncOptions};

#[cfg(all(feature = "cli", target_os = "linux"))]
mod faults;
#[cfg(feature = "search")]
mod read_only;

use crate::support::{Scratch, fixture};

/// With its checksum.
const PAGE: usize = 4100;
const HEADER: usize = 320;

/// Reads most tables, by key and by range. No query may fail.
fn answers(store: &Store) -> impl PartialEq + Debug + use<> {
    let sessions = store.sessions(&Scope::All, &Filter::default(), Page::ALL).unwrap().items;
    assert!(!sessions.is_empty());
    let of_each = sessions.iter().map(|session| {
        (
            store.tree(&session.id, None).unwrap(),
            store.turns(&session.id, Page::first(1)).unwrap(),
            store.files(&session.id).unwrap(),
        )
    });
    let of_each: Vec<_> = of_each.collect();
    (sessions, of_each, store.all_files().unwrap(), store.stats().unwrap().bill)
}

/// The answers that a new process gives. It must be able to save what it had to derive, too.
fn answers_afresh(dir: &Path) -> impl PartialEq + Debug + use<> {
    let store = Store::open(dir).unwrap();
    let answers = answers(&store);
    store.sync(&SyncOptions::default(), &Control::default()).unwrap();
    answers
}

/// A session whose one prompt is `text`, with `ballast` bytes that are not searched.
#[cfg(feature = "search")]
fn session(name: &str, text: &str, ballast: usize) -> [kinlog::Event; 2] {
    use kinlog::{Block, Event, Role, SessionStarted, Time, Turn};

    let id = crate::support::id(name);
    let mut turn = Turn::text("t".parse().unwrap(), Role::User, Time::default(), text);
    turn.blocks.push(Block::Media(crate::sync::transcript::noise(1, ballast)));
    [Event::new(&id, SessionStarted::default()), Event::new(&id, turn)]
}

/// Puts each of `versions` of the catalog in the place of the file `name`.
fn survives(name: &str, versions: impl Fn(&[u8]) -> Vec<Vec<u8>>, also: impl Fn(&Path)) {
    let Scratch { store, folder: _folder } = Scratch::of(&fixture("demo"));
    let (dir, derived) = (store.dir().to_owned(), store.dir().join("derived"));
    drop(store);
    let (expected, whole) = (answers_afresh(&dir), fs::read(derived.join("catalog.redb")).unwrap());
    let versions = versions(&whole);
    let is_wrong = |(_, version): &(usize, &Vec<u8>)| {
        fs::write(derived.join(name), version).unwrap();
        also(&dir);
        answers_afresh(&dir) != expected
    };
    let wrong: Vec<_> =
        versions.iter().enumerate().filter(is_wrong).map(|(index, _)| index).collect();
    assert!(
        wrong.is_empty(),
        "{} of {} give other answers: {wrong:?}",
        wrong.len(),
        versions.len()
    );
}

/// The file with each page in use dropped, garbled, or made its last.
fn torn(whole: &[u8]) -> Vec<Vec<u8>> {
    let in_use =
        whole.chunks(PAGE).enumerate().filter(|(_, page)| page.iter().any(|&byte| byte != 0));
    let tear = |(index, page): (usize, &[u8])| {
        let (before, after) = (&whole[..index * PAGE], &whole[index * PAGE + page.len()..]);
        let mut garbage = vec![0; page.len()];
        blake3::Hasher::new().update(page).finalize_xof().fill(&mut garbage);
        [
            [before, &vec![0; page.len()], after].concat(),
            [before, &garbage, after].concat(),
            before.into(),
        ]
    };
    in_use.flat_map(tear).collect()
}

#[test]
fn a_catalog_with_any_page_lost_heals() {
    survives("catalog.redb", torn, |_| ());
}

#[test]
fn a_rebuild_that_was_cut_short_anywhere_harms_neither_readers_nor_the_next() {
    let rebuild_again = |dir: &Path| Store::open(dir).unwrap().rebuild().unwrap();
    survives(
        "catalog.new.redb",
        |whole| torn(whole).into_iter().step_by(4).collect(),
        rebuild_again,
    );
}

#[test]
fn a_catalog_with_a_flipped_bit_heals() {
    let flips = |whole: &[u8]| {
        let in_pages = (PAGE..whole.len()).filter(|&at| whole[at] != 0).step_by(499);
        let flipped =
            |at: usize| [&whole[..at], &[whole[at] ^ 1 << (at % 8)], &whole[at + 1..]].concat();
        (0..HEADER).chain(in_pages).map(flipped).collect()
    };
    survives("catalog.redb", flips, |_| ());
}

#[test]
fn the_folder_may_be_deleted_under_an_open_store() {
    let scratch = Scratch::of(&fixture("demo"));
    let before = scratch.sessions();
    fs::remove_dir_all(scratch.store.dir().join("derived")).unwrap();
    assert_eq!(scratch.sync(&fixture("demo")).bytes_read, 0);
    assert_eq!(scratch.sessions(), before);
    fs::remove_dir_all(scratch.store.dir().join("derived")).unwrap();
    scratch.store.vacuum(&Control::default()).unwrap();
    assert_eq!(scratch.sessions(), before);
}
