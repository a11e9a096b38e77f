//! A store that cannot be written gives the same answers, whatever its `derived/` has.

use std::fmt::Debug;
use std::fs;
use std::path::Path;

use kinlog::{Error, Store};

use super::{answers, session};
use crate::search::{find, query};
use crate::support::{Scratch, files_in, fixture};

fn answers_with_search(store: &Store) -> impl PartialEq + Debug + use<> {
    assert_eq!(store.audit().unwrap().violations, []);
    let found = find(store, &query("the"));
    assert!(found.hits.total > 0 && found.unindexed_bytes == 0);
    (answers(store), found)
}

fn demo() -> Scratch {
    let scratch = Scratch::of(&fixture("demo"));
    scratch.store.rebuild().unwrap();
    scratch
}

fn garble(file: &Path) {
    let mut bytes = fs::read(file).unwrap();
    let len = bytes.len();
    bytes[len / 4..].fill(7);
    fs::write(file, bytes).unwrap();
}

#[test]
fn a_read_only_handle_changes_nothing() {
    let Scratch { store, folder: _folder } = demo();
    let (dir, expected) = (store.dir().to_owned(), answers_with_search(&store));
    drop(store);
    let derived = dir.join("derived");
    let mishaps: [&dyn Fn(); 4] = [
        &|| (),
        &|| garble(&derived.join("catalog.redb")),
        &|| garble(&derived.join("search/meta.json")),
        &|| fs::remove_dir_all(&derived).unwrap(),
    ];
    for mishap in mishaps {
        mishap();
        let before = files_in(&dir);
        let store = Store::open_read_only(&dir).unwrap();
        assert_eq!(answers_with_search(&store), expected);
        assert!(matches!(store.append(session("a", "refused", 0)), Err(Error::ReadOnly { .. })));
        assert!(matches!(store.rebuild(), Err(Error::ReadOnly { .. })));
        drop(store);
        assert!(files_in(&dir) == before);
    }
    assert!(!derived.exists());
}

#[test]
fn a_read_only_handle_finds_a_long_tail_that_nobody_has_indexed() {
    let scratch = demo();
    let reader = Store::open_read_only(scratch.store.dir()).unwrap();
    let index = || files_in(&scratch.store.dir().join("derived/search"));
    let before = index();
    scratch.store.append(session("a", "latecomer", 4 << 20)).unwrap();
    assert_eq!(find(&reader, &query("latecomer")).hits.total, 1);
    scratch.store.append(session("b", "latecomer", 0)).unwrap();
    assert_eq!(find(&reader, &query("latecomer")).hits.total, 2);
    assert!(index() == before);
}

#[test]
fn a_folder_without_a_store_is_refused_and_left_as_it_is() {
    let folder = tempfile::tempdir().unwrap();
    for dir in [folder.path().to_owned(), folder.path().join("absent")] {
        assert!(matches!(Store::open_read_only(dir), Err(Error::WrongFolder { .. })));
    }
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
}

#[test]
fn a_store_works_where_no_derived_folder_can_be_made() {
    let Scratch { store, folder: _folder } = demo();
    let (dir, expected) = (store.dir().to_owned(), answers_with_search(&store));
    drop(store);
    fs::remove_dir_all(dir.join("derived")).unwrap();
    fs::write(dir.join("derived"), "in the way").unwrap();

    let store = Store::open(&dir).unwrap();
    assert_eq!(answers_with_search(&store), expected);
    store.append(session("a", "latecomer", 0)).unwrap();
    assert_eq!(find(&store, &query("latecomer")).hits.total, 1);
}
