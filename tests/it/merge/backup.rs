//! Backups: what they copy, what they replace, and what they refuse to.

use std::fs;
use std::path::{Path, PathBuf};
use std::thread;

use kinlog::{Control, Error, Page, SessionStarted, Store};

use super::{Answers, Machine, answers, chat, second};
use crate::support::{Scratch, files_in, id};
use crate::sync::transcript::{OTHER, ROOT, Transcript};

const LACKS: &str = "something that this store lacks; merge it";

fn backed_up() -> (Machine, PathBuf) {
    let machine = Machine::new("laptop");
    machine.capture(ROOT, &chat(2)).start("run").say("run", "t1", 1, "zebra-crossing");
    let dir = machine.spare("backups/laptop");
    machine.backup(&dir).unwrap();
    (machine, dir)
}

fn answers_in(dir: &Path) -> Answers {
    answers(&Store::open(dir).unwrap())
}

fn segment_in(dir: &Path) -> PathBuf {
    dir.join(files_in(dir).into_keys().find(|path| path.ends_with("00000001.seg")).unwrap())
}

fn spoil(segment: &Path, byte: usize) {
    let mut bytes = fs::read(segment).unwrap();
    bytes[byte] ^= 1;
    fs::write(segment, bytes).unwrap();
}

/// The folder is refused for this reason, and left as it is.
#[track_caller]
fn assert_refused(machine: &Machine, dir: &Path, reason: &str) {
    let before = files_in(dir);
    let outcome = machine.backup(dir);
    let is_refused =
        matches!(outcome, Err(Error::WrongFolder { what, .. }) if what.contains(reason));
    assert!(is_refused, "{outcome:?}");
    assert!(files_in(dir) == before);
}

fn stop_at_once(machine: &Machine, dir: &Path) {
    let outcome = machine.store().backup(dir, &crate::support::stopping_after(1));
    assert!(matches!(outcome, Err(Error::Stopped)), "{outcome:?}");
}

#[test]
fn a_backup_opens_as_a_store_and_the_next_copies_only_what_is_new() {
    let (machine, dir) = backed_up();
    let open = Store::open(&dir).unwrap();
    assert_eq!(answers(&open), machine.answers());
    assert_eq!(machine.backup(&dir).unwrap().copied_bytes, 0);

    let before = machine.agent.log_bytes();
    machine.capture(ROOT, &chat(3));
    let report = machine.backup(&dir).unwrap();
    assert_eq!((report.copied_bytes, report.replaced), (machine.agent.log_bytes() - before, false));
    assert_eq!(answers(&open), machine.answers());
}

#[test]
fn backups_beside_a_writer_hold_whole_batches_and_all_that_was_acknowledged() {
    let (machine, dir) = backed_up();
    thread::scope(|scope| {
        let writer = scope.spawn(|| {
            for n in 0..150 {
                machine.spawn(&format!("c{n}"), "run");
            }
        });
        let mut is_last = false;
        while !is_last {
            is_last = writer.is_finished();
            let acknowledged = machine.agent.session("run").subagent_count;
            machine.backup(&dir).unwrap();
            let counts = Store::open(&dir).unwrap().stats().unwrap().counts;
            assert!(counts.subagents >= acknowledged);
            assert_eq!(counts.sessions, counts.subagents + 2);
        }
    });
    assert_eq!(answers_in(&dir), machine.answers());
}

#[test]
fn what_is_forgotten_leaves_the_backup_and_all_that_was_derived_there() {
    let (machine, dir) = backed_up();
    Store::open(&dir).unwrap().rebuild().unwrap();
    let holds = |word: &[u8]| {
        files_in(&dir).values().any(|bytes| memchr::memmem::find(bytes, word).is_some())
    };
    assert!(holds(b"zebra"));
    machine.forget("run");
    assert!(machine.backup(&dir).unwrap().replaced);
    assert!(!holds(b"zebra"));
    assert_eq!(answers_in(&dir), machine.answers());
}

#[test]
fn a_stopped_backup_is_a_store_and_is_resumed() {
    let (machine, _) = backed_up();
    let dir = machine.spare("second");
    stop_at_once(&machine, &dir);
    assert_eq!(answers_in(&dir).0.len(), 1);
    let report = machine.backup(&dir).unwrap();
    assert!(report.copied_bytes < report.log_bytes / 2, "{report:?}");
    assert_eq!(answers_in(&dir), machine.answers());
}

#[test]
fn the_earlier_copy_stays_until_the_rewritten_log_is_there_whole() {
    let (machine, dir) = backed_up();
    let earlier = machine.answers();
    machine.forget("run");
    machine.start("later");
    stop_at_once(&machine, &dir);
    assert_eq!(answers_in(&dir), earlier);
    machine.backup(&dir).unwrap();
    assert_eq!(answers_in(&dir), machine.answers());
}

#[test]
fn a_tail_that_a_power_cut_left_with_holes_is_copied_again() {
    let (machine, dir) = backed_up();
    let (segment, end) = (segment_in(&dir), machine.agent.log_bytes() as usize);
    machine.start("one").start("two");
    fs::copy(segment_in(machine.store().dir()), &segment).unwrap();
    spoil(&segment, end + 20);
    machine.backup(&dir).unwrap();
    assert_eq!(answers_in(&dir), machine.answers());
}

#[test]
fn a_folder_that_holds_something_else_is_refused() {
    let ((machine, _), (stranger, strangers_backup)) = (backed_up(), backed_up());
    assert_refused(&machine, &machine.agent.home(), "neither empty nor a backup");
    assert_refused(&machine, stranger.store().dir(), "neither empty nor a backup");
    assert_refused(&machine, &strangers_backup, "another store");
    assert_refused(&machine, &machine.store().dir().join("log/.."), "this store itself");
    assert_refused(&machine, &machine.store().dir().join("derived"), "own files");
}

#[test]
fn a_backup_that_was_written_to_is_never_overwritten() {
    let (machine, dir) = backed_up();
    Store::open(&dir)
        .unwrap()
        .start_session(&id("only-here"), SessionStarted::at(second(0)))
        .unwrap();
    assert_refused(&machine, &dir, LACKS);
    machine.capture(ROOT, &chat(9));
    assert_refused(&machine, &dir, LACKS);
    machine.store().vacuum(&Control::default()).unwrap();
    assert_refused(&machine, &dir, LACKS);
}

#[test]
fn neither_damage_nor_its_salvage_reaches_the_backup_which_then_mends_the_store() {
    let (machine, dir) = backed_up();
    let whole = machine.answers();
    spoil(&segment_in(machine.store().dir()), 200);
    assert!(matches!(machine.backup(&machine.spare("new")), Err(Error::Damaged(_))));

    Store::salvage(machine.store().dir(), &Control::default()).unwrap();
    assert_refused(&machine, &dir, LACKS);
    super::merge(machine.store(), &dir).unwrap();
    assert_eq!(machine.answers(), whole);
    assert!(machine.backup(&dir).unwrap().replaced);
    assert_eq!(answers_in(&dir), whole);
}

/// Runs `later`, backs up, and puts the store's folder back as it was before.
fn rolled_back(mut machine: Machine, dir: &Path, later: impl Fn(&Machine)) -> Machine {
    let home = machine.store().dir().to_owned();
    let snapshot = files_in(&home.join("log"));
    later(&machine);
    machine.backup(dir).unwrap();
    let Scratch { store, folder } = machine.agent.scratch;
    drop(store);
    fs::remove_dir_all(&home).unwrap();
    for (path, bytes) in snapshot {
        let path = home.join("log").join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
    machine.agent.scratch = Scratch { store: Store::open(home).unwrap(), folder };
    machine
}

#[cfg(feature = "search")]
fn hits(store: &Store, word: &str) -> usize {
    crate::search::find(store, &crate::search::query(word)).hits.items.len()
}

fn vacuum(machine: &Machine) {
    machine.store().vacuum(&Control::default()).unwrap();
}

/// Leaves the store with nothing but its contents to compare with its backups.
fn lose_record_of_backups(machine: &Machine) {
    fs::remove_file(segment_in(machine.store().dir()).with_file_name("COPIES")).unwrap();
}

#[test]
fn a_store_that_was_rolled_back_replaces_its_newer_backup_only_after_merging_it() {
    let lost: [fn(&Machine); 5] = [
        |machine| _ = machine.capture(OTHER, &Transcript::of(OTHER).user("New file.")),
        |machine| _ = machine.capture(ROOT, &chat(3)),
        |machine| _ = machine.say("run", "t2", 2, "New turn."),
        |machine| machine.forget("run"),
        |machine| {
            vacuum(machine);
            machine.start("after-a-rewrite");
        },
    ];
    let since: [fn(&Machine); 3] = [
        |machine| _ = machine.say("run", "t2", 1, "Another way, and earlier."),
        |machine| {
            vacuum(machine);
            vacuum(machine);
        },
        |machine| machine.start("brief").forget("brief"),
    ];
    for (lost, since) in lost.into_iter().flat_map(|lost| since.map(|since| (lost, since))) {
        let (machine, dir) = backed_up();
        let machine = rolled_back(machine, &dir, lost);
        assert_refused(&machine, &dir, LACKS);
        since(&machine);
        assert_refused(&machine, &dir, LACKS);

        super::merge(machine.store(), &dir).unwrap();
        machine.backup(&dir).unwrap();
        assert_eq!(answers_in(&dir), machine.answers());
    }
}

#[test]
fn a_handle_on_a_backup_follows_its_replacement_by_another_log_of_the_same_epoch() {
    let (machine, dir) = backed_up();
    let machine = rolled_back(machine, &dir, |machine| _ = machine.say("run", "t2", 2, "okapi"));
    let handles = [Store::open(&dir).unwrap(), Store::open_read_only(&dir).unwrap()];
    for handle in &handles {
        assert_eq!(handle.turns(&id("run"), Page::ALL).unwrap().total, 2);
        #[cfg(feature = "search")]
        assert_eq!(hits(handle, "okapi"), 1);
    }

    // The store goes another way, and further than the backup went.
    machine.start("later").say("later", "t1", 3, "tapir");
    super::merge(machine.store(), &dir).unwrap();
    assert!(machine.backup(&dir).unwrap().replaced);
    let expected = machine.store().turns(&id("later"), Page::ALL).unwrap().items;
    for handle in &handles {
        assert_eq!(handle.turns(&id("later"), Page::ALL).unwrap().items, expected);
        #[cfg(feature = "search")]
        assert_eq!([hits(handle, "okapi"), hits(handle, "tapir")], [1, 1]);
    }
    assert_eq!(answers(&handles[0]), machine.answers());
}

#[test]
fn a_forget_after_a_rollback_reaches_a_backup_that_has_more_only_of_that_session() {
    let (machine, dir) = backed_up();
    let machine = rolled_back(machine, &dir, |machine| _ = machine.capture(ROOT, &chat(3)));
    machine.forget(ROOT);
    assert!(machine.backup(&dir).unwrap().replaced);
    assert_eq!(answers_in(&dir), machine.answers());
}

#[test]
fn a_tombstone_that_was_lifted_before_a_backup_excuses_no_loss() {
    let (machine, dir) = backed_up();
    machine.forget("run");
    machine.store().lift_tombstones(&["run"]).unwrap();
    let machine = rolled_back(machine, &dir, |machine| _ = machine.start("run"));
    vacuum(&machine);
    assert_refused(&machine, &dir, LACKS);
}

#[test]
fn without_a_record_of_a_backup_its_contents_show_that_nothing_is_lost() {
    let (machine, dir) = backed_up();
    lose_record_of_backups(&machine);
    let open = Store::open(&dir).unwrap();
    assert_eq!(answers(&open), machine.answers());
    machine.capture(ROOT, &chat(5)).forget("run");
    vacuum(&machine);
    assert!(machine.backup(&dir).unwrap().replaced);
    assert_eq!(answers(&open), machine.answers());
}

/// A comparison of contents would meet the damage.
#[test]
fn a_recorded_backup_is_replaced_unread_after_any_number_of_rewrites() {
    let (machine, dir) = backed_up();
    spoil(&segment_in(&dir), 200);
    machine.forget("run");
    machine.backup(&machine.spare("another")).unwrap();
    vacuum(&machine);
    assert!(machine.backup(&dir).unwrap().replaced);
    assert_eq!(answers_in(&dir), machine.answers());
}

#[test]
fn a_moved_store_keeps_its_identity_and_a_copy_gets_its_own() {
    let folder = tempfile::tempdir().unwrap();
    let [first, moved, copy] = ["first", "moved", "copy"].map(|name| folder.path().join(name));
    let identity = |dir: &Path| kinlog::Store::open(dir).unwrap().identity().unwrap();
    let original = identity(&first);
    std::fs::rename(&first, &moved).unwrap();
    assert_eq!(identity(&moved), original);

    for (path, bytes) in crate::support::files_in(&moved) {
        std::fs::create_dir_all(copy.join(&path).parent().unwrap()).unwrap();
        std::fs::write(copy.join(path), bytes).unwrap();
    }
    assert_ne!(identity(&copy), original);
    assert_eq!(identity(&moved), original);
}
