use std::fs;
use std::io::ErrorKind;
use std::sync::mpsc;
use std::thread;

use super::*;
use crate::log::RealDisk;
use crate::model::{Event, Offset, SessionId, SessionStarted};
use crate::projection::catalog;
use crate::projection::unpack::unpacking_error;

fn open(dir: &Path) -> Archive {
    Archive::open(dir, Arc::new(RealDisk), None).unwrap()
}

/// Enough sessions to be worth a save.
fn start_sessions(archive: &Archive, prefix: &str) {
    let mut entries = Vec::new();
    for number in 0..300 {
        let id = SessionId::new(format!("{prefix}{number}")).unwrap();
        Entry::push_event(&mut entries, Event::new(&id, SessionStarted::default()), None);
    }
    archive.commit_entries(entries).unwrap();
}

fn sessions(tables: &Tables) -> usize {
    catalog::session_rows(tables).collect::<Result<Vec<_>>>().unwrap().len()
}

#[test]
fn a_commit_is_folded_after_an_idle_file_was_closed() {
    let dir = tempfile::tempdir().unwrap();
    let archive = open(dir.path());
    start_sessions(&archive, "first");
    archive.save().unwrap();
    archive.catalog.lock().detach();

    start_sessions(&archive, "second");
    let end = archive.log.snapshot().unwrap().end;
    assert!(archive.catalog.lock().reached().is_some_and(|reached| reached.end == end));
}

#[test]
fn a_query_keeps_its_answers_and_holds_up_no_append_save_compaction_or_rebuild() {
    let dir = tempfile::tempdir().unwrap();
    let archive = open(dir.path());
    start_sessions(&archive, "saved");
    archive.save().unwrap();
    start_sessions(&archive, "unsaved");

    let read = archive.read(|tables, _| {
        start_sessions(&archive, "later");
        archive.save()?;
        let loose = fs::metadata(archive.catalog_file()).unwrap().len();
        archive.compact()?;
        assert!(fs::metadata(archive.catalog_file()).unwrap().len() < loose);
        archive.rebuild()?;
        Ok((sessions(tables), sessions(archive.snapshot()?.tables())))
    });
    assert_eq!(read.unwrap(), (600, 900));
}

#[test]
fn queries_and_appends_go_on_while_a_save_writes() {
    let dir = tempfile::tempdir().unwrap();
    let archive = open(dir.path());
    start_sessions(&archive, "first");
    archive.save().unwrap();
    start_sessions(&archive, "second");

    // A write transaction of the test's own keeps the save from ending.
    let blocker = database::open_to_write(&archive.catalog_file()).unwrap();
    let transaction = blocker.begin_write().unwrap();
    let (has_begun, begun) = mpsc::channel();
    thread::scope(|scope| {
        let saving = scope.spawn(|| {
            let catalog = archive.catalog.lock();
            has_begun.send(()).unwrap();
            Folded::write_backlog(catalog, SaveWhen::Idle, &archive.log).unwrap().unwrap()
        });
        begun.recv().unwrap();
        assert_eq!(sessions(archive.snapshot().unwrap().tables()), 600);
        start_sessions(&archive, "third");
        assert!(!saving.is_finished());
        transaction.abort().unwrap();
        let saved = saving.join().unwrap();
        archive.catalog.lock().continue_from(saved);
    });
    assert_eq!(archive.read_saved(|tables| Ok(sessions(tables))), Some(600));
    assert_eq!(sessions(archive.snapshot().unwrap().tables()), 900);
}

#[test]
fn an_error_deletes_nothing_unless_a_check_proves_damage() {
    let dir = tempfile::tempdir().unwrap();
    let archive = open(dir.path());
    start_sessions(&archive, "a");
    archive.save().unwrap();
    for error in [Error::Bug("a slip".into()), Error::Derived("of another file".into())] {
        let failed = archive.read(|_, _| Err::<(), _>(error.clone())).unwrap_err();
        assert_eq!(failed.to_string(), error.to_string());
        assert_eq!(archive.read_saved(|tables| Ok(sessions(tables))), Some(300));
    }
}

#[test]
fn a_lack_of_memory_is_not_damage_to_the_log() {
    let dir = tempfile::tempdir().unwrap();
    let epoch_dir = open(dir.path()).log.snapshot().unwrap().epoch_dir;
    let error = |kind: ErrorKind| unpacking_error(&epoch_dir, Offset::default(), kind.into());
    assert!(matches!(error(ErrorKind::OutOfMemory), Error::Io { .. }));
    assert!(matches!(error(ErrorKind::Other), Error::Damaged(_)));
}
