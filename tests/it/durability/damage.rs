//! A damaged log is reported with its place, and is neither cut nor served.

use std::fs;

use kinlog::{Control, Error, Page, Store};

use super::{flip, segments};
use crate::rewrite::{say, turn};
use crate::support::{files_in, id};

/// A closed store of a few small batches.
fn small_store() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(&folder).unwrap();
    say(&store, "a", None, "Hello.");
    store.append_turn(&id("a"), turn("packed", &"again and ".repeat(100))).unwrap();
    folder
}

#[test]
fn every_flipped_bit_is_reported_and_never_cut_or_served() {
    let folder = small_store();
    let (segment, turns) =
        (&segments(folder.path())[0], |store: &Store| store.turns(&id("a"), Page::ALL));
    let said = turns(&Store::open(&folder).unwrap()).unwrap();
    let whole = fs::read(segment).unwrap();
    for bit in 0..whole.len() * 8 {
        flip(segment, bit);
        let store = Store::open(&folder).unwrap();
        let damage = store.replay(None).unwrap().find_map(Result::err);
        let Some(Error::Damaged(damage)) = damage else { panic!("bit {bit}: {damage:?}") };
        assert!(damage.file == *segment && damage.byte as usize <= bit / 8, "bit {bit}: {damage}");
        match turns(&store) {
            Ok(served) => assert_eq!(served, said, "bit {bit}"),
            Err(error) => assert!(matches!(error, Error::Damaged(_)), "bit {bit}: {error}"),
        }
        drop(store);
        flip(segment, bit);
        assert_eq!(fs::read(segment).unwrap(), whole, "bit {bit}");
    }
}

#[test]
fn a_log_that_ends_early_takes_no_append() {
    let folder = small_store();
    let segment = &segments(folder.path())[0];
    let whole = fs::read(segment).unwrap();
    for len in 0..whole.len() {
        fs::write(segment, &whole[..len]).unwrap();
        let refused = Store::open(&folder).unwrap().append_turn(&id("a"), turn("more", "More."));
        assert!(matches!(refused, Err(Error::Damaged(_))), "{len} bytes: {refused:?}");
        assert_eq!(fs::read(segment).unwrap(), whole[..len]);
    }
}

#[test]
fn a_lost_or_garbled_head_costs_nothing() {
    let folder = small_store();
    let head = segments(folder.path())[0].with_file_name("HEAD");
    let whole = fs::read(&head).unwrap();
    let heals = || {
        assert_eq!(Store::open(&folder).unwrap().session(&id("a")).unwrap().turn_count, 2);
        assert_eq!(fs::read(&head).unwrap(), whole);
    };
    for byte in 0..whole.len() {
        flip(&head, byte * 8 + byte % 8);
        heals();
    }
    fs::remove_file(&head).unwrap();
    heals();
}

#[test]
fn a_lost_or_garbled_current_is_reported_and_a_salvage_mends_it() {
    let folder = small_store();
    let current = folder.path().join("log/CURRENT");
    let whole = fs::read(&current).unwrap();
    let is_mended = || {
        assert!(
            matches!(Store::open(&folder), Err(Error::Damaged(damage)) if damage.file == current)
        );
        let salvage = Store::salvage(&folder, &Control::default()).unwrap();
        assert!(salvage.was_damaged && salvage.gaps.is_empty());
        assert_eq!(fs::read(&current).unwrap(), whole);
    };
    for bit in 0..whole.len() * 8 {
        flip(&current, bit);
        is_mended();
    }
    fs::remove_file(&current).unwrap();
    is_mended();
}

#[test]
fn a_newer_format_is_refused_untouched() {
    let folder = small_store();
    let line = "kinlog 3 0123456789abcdef";
    let current = format!("{line} {:08x}\n", crc32fast::hash(line.as_bytes()));
    fs::write(folder.path().join("log/CURRENT"), current).unwrap();
    fs::remove_file(folder.path().join("log/LOCK")).unwrap();
    let before = files_in(folder.path());

    let salvaged = Store::salvage(&folder, &Control::default()).map(drop);
    for refused in [Store::open(&folder).map(drop), salvaged] {
        assert!(matches!(refused, Err(Error::NewerFormat { found: 3, supported: 2 })));
    }
    assert_eq!(files_in(folder.path()), before);
}

#[cfg(unix)]
#[test]
fn only_its_owner_can_enter_a_store() {
    use std::os::unix::fs::PermissionsExt;

    let scratch = crate::support::Scratch::of(&crate::support::fixture("demo"));
    scratch.store.vacuum(&Control::default()).unwrap();
    for entry in walkdir::WalkDir::new(scratch.store.dir()).into_iter().map(Result::unwrap) {
        let is_guarded =
            entry.file_type().is_dir() || entry.path().starts_with(scratch.store.dir().join("log"));
        let others = fs::metadata(entry.path()).unwrap().permissions().mode() & 0o077;
        assert!(!is_guarded || others == 0, "{}", entry.path().display());
    }
}

#[test]
fn a_replay_tells_a_damaged_frame_from_a_position_that_is_no_frames_start() {
    let folder = small_store();
    let store = Store::open(&folder).unwrap();
    let last = store.replay(None).unwrap().last().unwrap().unwrap();
    let position = last.events().next().unwrap().position;
    let text = position.to_string();
    let [epoch, _, byte, _] = text.split(':').collect::<Vec<_>>()[..] else { panic!("{text}") };
    let byte: usize = byte.parse().unwrap();
    for (segment, byte) in [(1, byte - 1), (1, byte + 1), (1, 3), (0, byte), (2, byte)] {
        let beside = format!("{epoch}:{segment}:{byte}:0").parse().unwrap();
        assert!(matches!(store.replay(Some(beside)), Err(Error::StalePosition(_))), "{beside}");
    }
    for damaged in [byte, byte + 20] {
        flip(&segments(folder.path())[0], damaged * 8);
        let outcome = store.replay(Some(position));
        assert!(matches!(outcome, Err(Error::Damaged(damage)) if damage.byte == byte as u64));
        flip(&segments(folder.path())[0], damaged * 8);
    }
}
