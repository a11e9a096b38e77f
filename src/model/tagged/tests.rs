//! A store in which a later release has written made-up kinds, put through all that reads or copies
//! a log.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use tempfile::TempDir;

use super::*;
use crate::log::RealDisk;
use crate::model::{Entry, Event, Fact, Frame, Import, Role, SessionStarted, Time, Turn};
use crate::projection::Archive;
use crate::{Control, Error, Page, Projection, Result, Store, SyncOptions, Table, Tables};

const IMPORTED: &str = "11111111-0000-4000-8000-000000000000";

/// All that [`Later::new`] writes, by the text in each.
const ALL: [&str; 7] = [
    "entry of a",
    "entry of the file",
    "entry of the store",
    "fact about a",
    "fact about the imported",
    "fact from the file",
    "field of a turn",
];

/// What a reparse, a salvage and a merge's adapters work out again from the file's bytes.
const FROM_THE_FILE: [&str; 2] = ["entry of the file", "fact from the file"];

fn id(text: &str) -> SessionId {
    text.parse().unwrap()
}

/// Its bytes start with some that would not decode as anything known.
fn made_up(text: &str) -> Tagged {
    Tagged::new(9000, &[&[0xFF; 12], text.as_bytes()].concat())
}

fn entry(owner: Owner, text: &str) -> Entry {
    Entry::Unknown(UnknownEntry { owner, content: made_up(text) })
}

fn turn(name: &str, text: &str) -> Turn {
    Turn::text(name.parse().unwrap(), Role::User, Time::default(), text)
}

fn write(dir: &Path, entries: Vec<Entry>) {
    Archive::open(dir, Arc::new(RealDisk), None).unwrap().commit_entries(entries).unwrap();
}

fn frames(store: &Store) -> Vec<Frame> {
    store.replay(None).unwrap().map(Result::unwrap).collect()
}

/// Asserts that the store is sound and holds each of [`ALL`] once, byte for byte, except those `gone`.
#[track_caller]
fn assert_holds_all_but(store: &Store, gone: &[&str]) {
    let mut found = Vec::new();
    for frame in frames(store) {
        for entry in &frame.entries {
            if let Entry::Unknown(unknown) = entry {
                found.push(unknown.content.clone());
            }
        }
        for event in frame.events() {
            match event.fact {
                Fact::Unknown(fact) => found.push(fact.clone()),
                Fact::Turn(turn) => found.extend(turn.unknown_fields.clone()),
                _ => {}
            }
        }
    }
    found.sort();
    let expected: Vec<_> =
        ALL.into_iter().filter(|text| !gone.contains(text)).map(made_up).collect();
    assert_eq!(found, expected);
    assert_eq!(store.audit().unwrap().violations, []);
}

fn texts(store: &Store, session: &str) -> Vec<String> {
    let turns = store.turns(&id(session), Page::ALL).unwrap().items;
    turns.iter().map(|turn| turn.blocks[0].text().into()).collect()
}

fn empty() -> (Store, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    (Store::open(&folder).unwrap(), folder)
}

fn merge(store: &Store, from: &Path) {
    store.merge(store.plan_merge(from).unwrap(), &Control::default()).unwrap();
}

fn forget(store: &Store, session: &str) {
    store.forget(&store.plan_forget(&[id(session)]).unwrap(), &Control::default()).unwrap();
}

/// The session [`IMPORTED`] and the appended session `a`, with [`ALL`] among their events.
struct Later {
    store: Store,
    folder: TempDir,
}

impl Later {
    fn new() -> Self {
        let ((store, folder), home) = (empty(), tempfile::tempdir().unwrap());
        let project = home.path().join("projects/shop");
        let message = serde_json::json!({"role": "user", "content": "plum"});
        let line = serde_json::json!({"type": "user", "sessionId": IMPORTED, "uuid": "u", "message": message});
        fs::create_dir_all(&project).unwrap();
        fs::write(project.join(format!("{IMPORTED}.jsonl")), format!("{line}\n")).unwrap();
        store.sync(&SyncOptions::new([home.path()]), &Control::default()).unwrap();
        let import: Import = frames(&store)
            .iter()
            .flat_map(Frame::event_groups)
            .find_map(|(_, group)| group.import)
            .unwrap();

        let extended =
            Turn { unknown_fields: vec![made_up("field of a turn")], ..turn("t1", "apple") };
        let mut entries = vec![
            entry(Owner::Store, "entry of the store"),
            entry(Owner::Session(id("a")), "entry of a"),
            entry(Owner::Generation(import.generation), "entry of the file"),
        ];
        for (session, fact, import) in [
            (IMPORTED, Fact::Unknown(made_up("fact from the file")), Some(import)),
            (IMPORTED, Fact::Unknown(made_up("fact about the imported")), None),
            ("a", SessionStarted::default().into(), None),
            ("a", extended.into(), None),
            ("a", Fact::Unknown(made_up("fact about a")), None),
            ("a", turn("t2", "pear").into(), None),
        ] {
            Entry::push_event(&mut entries, Event::new(&id(session), fact), import);
        }
        write(folder.path(), entries);
        Self { store, folder }
    }
}

/// The position of each appended turn, as a view sees it.
#[derive(Default)]
struct Places;

const PLACES: Table<String, u32> = Table::new(0);

impl Projection for Places {
    const NAME: &'static str = "places";
    const VERSION: u32 = 1;

    fn fold(&mut self, frame: &Frame, tables: &mut Tables) -> Result<()> {
        for event in frame.events() {
            if let Fact::Turn(turn) = event.fact {
                tables.put(PLACES, &turn.id.to_string(), &event.position.index)?;
            }
        }
        Ok(())
    }
}

#[test]
fn queries_pass_over_unknown_kinds() {
    let Later { store, folder: _folder } = Later::new();
    assert_holds_all_but(&store, &[]);
    assert_eq!(texts(&store, "a"), ["apple", "pear"]);
    assert_eq!(texts(&store, IMPORTED), ["plum"]);
    assert_eq!(store.append([Event::new(&id("a"), turn("t2", "pear"))]).unwrap(), 0);

    let mut view = store.view::<Places>();
    assert_eq!(view.read(|_, tables| tables.get(PLACES, &"t2".to_owned())).unwrap(), Some(5));

    #[cfg(feature = "search")]
    for (word, hits) in [("apple", 1), ("pear", 1), ("plum", 1), ("fact", 0), ("field", 0)] {
        let query = crate::Query::parse(word, &jiff::tz::TimeZone::UTC).unwrap();
        let found = store.search(&query, &crate::SearchOptions::new(Page::ALL)).unwrap();
        assert_eq!(found.hits.items.len(), hits, "{word}");
    }
}

#[test]
fn a_vacuum_keeps_all_and_a_reparse_all_that_no_file_gives() {
    let Later { store, folder: _folder } = Later::new();
    store.vacuum(&Control::default()).unwrap();
    assert_holds_all_but(&store, &[]);
    store.reparse(&Control::default()).unwrap();
    assert_holds_all_but(&store, &FROM_THE_FILE);
    assert_eq!(texts(&store, "a"), ["apple", "pear"]);
}

#[test]
fn a_salvage_keeps_them_and_takes_none_for_a_lost_start() {
    let Later { store, folder } = Later::new();
    store.start_session(&id("damaged"), SessionStarted::default()).unwrap();
    let last = frames(&store).pop().unwrap();
    drop(store);
    let segment = folder.path().join(format!("log/{}/00000001.seg", last.epoch));
    let mut bytes = fs::read(&segment).unwrap();
    bytes[last.offset.byte as usize + 14] ^= 1;
    fs::write(&segment, bytes).unwrap();

    let salvage = Store::salvage(&folder, &Control::default()).unwrap();
    assert!(salvage.was_damaged);
    assert!(salvage.sessions.iter().all(|short| *short.session != *IMPORTED), "{salvage:?}");
    let store = Store::open(&folder).unwrap();
    assert_holds_all_but(&store, &FROM_THE_FILE);
    assert_ne!(store.session(&id(IMPORTED)).unwrap().source, crate::APPENDED);
}

#[test]
fn forgetting_a_session_removes_what_belongs_to_it() {
    let Later { store, folder: _folder } = Later::new();
    let mut gone = vec!["entry of a", "fact about a", "field of a turn"];
    forget(&store, "a");
    assert_holds_all_but(&store, &gone);

    // A branch that names no turn inherits all that its origin had, whatever else is said about that.
    store.branch(&id("b"), SessionStarted::at(Time::now()), &id(IMPORTED), None).unwrap();
    forget(&store, IMPORTED);
    gone.extend(["entry of the file", "fact from the file", "fact about the imported"]);
    assert_holds_all_but(&store, &gone);
    assert_eq!(texts(&store, "b"), ["plum"]);
}

#[test]
fn a_merge_brings_each_once_unless_its_session_is_forgotten() {
    let (later, (store, _folder)) = (Later::new(), empty());
    // Its first turn differs, so the merge renames a turn and writes the session anew.
    store.start_session(&id("a"), SessionStarted::default()).unwrap();
    store.append_turn(&id("a"), Turn { at: Time::now(), ..turn("t1", "fig") }).unwrap();
    for _ in 0..2 {
        merge(&store, later.folder.path());
        assert_holds_all_but(&store, &FROM_THE_FILE);
    }
    assert_eq!(texts(&store, "a"), ["apple", "pear", "fig"]);

    forget(&store, "a");
    merge(&store, later.folder.path());
    let of_a = ["entry of a", "fact about a", "field of a turn"];
    assert_holds_all_but(&store, &[&of_a[..], &FROM_THE_FILE].concat());
}

#[test]
fn a_backup_has_them_and_is_not_replaced_while_it_alone_has_one() {
    let (later, backup) = (Later::new(), tempfile::tempdir().unwrap());
    let back_up = || later.store.backup(&backup, &Control::default());
    back_up().unwrap();
    assert_holds_all_but(&Store::open(&backup).unwrap(), &[]);

    write(backup.path(), vec![entry(Owner::Store, "only in the backup")]);
    later.store.vacuum(&Control::default()).unwrap();
    assert!(matches!(back_up(), Err(Error::WrongFolder { .. })));
    merge(&later.store, backup.path());
    assert!(back_up().unwrap().replaced);
}
