//! A salvage keeps all that damage has left, and names what it took.

use std::fs;
use std::path::Path;

use kinlog::maintenance::Salvage;
use kinlog::{Control, Page, Store};

use super::{flip, segments, write_files};
use crate::rewrite::{Contents, assert_sound, files_holding, forget, say, turn};
use crate::support::{files_in, id};
use crate::sync::transcript::{Agent, ROOT, Transcript};

fn salvage(store: &Path) -> Salvage {
    Store::salvage(store, &Control::default()).unwrap()
}

/// Garbles the frame that `write` appends.
fn lose(store: &Store, write: impl FnOnce()) -> impl FnOnce() {
    let (segment, start) =
        (segments(store.dir()).remove(0), fs::metadata(&segments(store.dir())[0]).unwrap().len());
    write();
    move || flip(&segment, (start as usize + 20) * 8)
}

#[test]
fn one_flipped_bit_costs_at_most_its_own_batch() {
    let whole = tempfile::tempdir().unwrap();
    let store = Store::open(&whole).unwrap();
    say(&store, "a", None, "Hello.");
    store.append_turn(&id("a"), turn("last", "Goodbye.")).unwrap();
    drop(store);
    let log = files_in(&whole.path().join("log"));
    let mut losses = [0; 2];
    for byte in (0..fs::read(&segments(whole.path())[0]).unwrap().len()).step_by(5) {
        let folder = tempfile::tempdir().unwrap();
        write_files(&folder.path().join("log"), &log);
        flip(&segments(folder.path())[0], byte * 8 + byte % 8);
        let found = salvage(folder.path());

        let store = Store::open(&folder).unwrap();
        let lost_start = found.sessions.iter().any(|short| short.session == id("a"));
        let lost =
            2 - store.turns(&id("a"), Page::ALL).unwrap().items.len() + usize::from(lost_start);
        assert!(found.was_damaged && lost == found.gaps.len(), "byte {byte}: {found:?}");
        assert_sound(&store);
        losses[lost] += 1;
    }
    assert!(losses[0] > losses[1] && losses[1] > 0, "headers and checksums are mended: {losses:?}");
}

#[test]
fn a_file_keeps_what_follows_its_hole_and_the_next_sync_fills_it() {
    // Losing the first frame also loses the file's name.
    for (lost_step, left) in [(0, ["Two.", "Three."]), (1, ["One.", "Three."])] {
        let home = Agent::new();
        let store = &home.scratch.store;
        let (mut main, mut damages) = (Transcript::of(ROOT), Vec::new());
        for text in ["One.", "Two.", "Three."] {
            main = main.user(text);
            let grown = main.text();
            let home = &home;
            damages.push(lose(store, move || drop(home.write_main(grown).sync())));
        }
        damages.remove(lost_step)();
        fs::remove_dir_all(store.dir().join("derived")).unwrap();

        let found = salvage(store.dir());
        let [file] = &found.files[..] else { panic!("{found:?}") };
        assert_eq!(file.name, Some(format!("{ROOT}.jsonl")));
        assert_eq!(file.lost_bytes, main.lines[lost_step].to_string().len() as u64 + 1);
        assert_eq!(home.said(ROOT), left);
        assert_sound(store);

        home.sync();
        assert_eq!(home.restored_main()[0], main.text().as_bytes());
        assert_eq!(home.session(ROOT).turn_count, 3);
    }
}

#[test]
fn a_log_that_is_gone_gives_an_empty_store_and_keeps_its_tombstones() {
    let home = Agent::new();
    let store = &home.scratch.store;
    home.write_main(Transcript::of(ROOT).user("Hello.").text()).sync();
    say(store, "a", None, "Hello.");
    forget(store, &id(ROOT));
    fs::remove_dir_all(segments(store.dir())[0].parent().unwrap()).unwrap();

    let found = salvage(store.dir());
    assert_eq!((found.gaps.len(), found.sessions[0].lost_turns), (1, Some(1)));
    let reopened = Store::open(store.dir()).unwrap();
    assert_eq!(Contents::of(&reopened).sessions, []);
    assert_eq!(reopened.tombstones().unwrap().len(), 1);
}

#[test]
fn a_forget_also_removes_the_damaged_log_that_was_kept() {
    let home = Agent::new();
    let store = &home.scratch.store;
    say(store, "a", None, "quokkazebra");
    lose(store, || say(store, "b", None, "Hello."))();
    let kept = salvage(store.dir()).damaged_log.unwrap();
    assert!(!files_holding(&kept, "quokkazebra").is_empty());
    forget(store, &id("a"));
    assert!(files_holding(store.dir(), "quokkazebra").is_empty());
}
