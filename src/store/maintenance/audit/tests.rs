//! Plants a fault of each kind, in the log or in the catalog, and expects the audit to name it.

use std::fs;

use tempfile::TempDir;

use super::*;
use crate::log::{Compression, Compressor};
use crate::model::*;
use crate::projection::PendingFrame;
use crate::projection::catalog::raw::*;
use crate::projection::catalog::schema::*;
use crate::projection::catalog::{Link, SessionRow, TreePosition};

const USAGE: Usage = Usage {
    input_tokens: 5,
    output_tokens: 7,
    cache_write_tokens: 0,
    cache_read_tokens: 0,
    cache_write_1h_tokens: 0,
};

/// `lead` spawned `scout` and `coder`, and `scout` spawned `helper`. `loner` stands alone.
struct Family {
    store: Store,
    _folder: TempDir,
}

fn id(text: &str) -> SessionId {
    text.parse().unwrap()
}

fn under(parent: &str) -> SubagentParent {
    SubagentParent::new(id(parent))
}

fn branch_of(from: &str) -> Origin {
    Origin { kind: OriginKind::Branch, from: id(from), turn_id: None }
}

fn turn(text: &str) -> Turn {
    Turn::text("t1".parse().unwrap(), Role::Assistant, Time::default(), text).costing("m", USAGE)
}

impl Family {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(&folder).unwrap();
        for root in ["lead", "loner"] {
            store.start_session(&id(root), SessionStarted::default()).unwrap();
        }
        for (child, parent) in [("scout", "lead"), ("coder", "lead"), ("helper", "scout")] {
            store.spawn(&id(child), SessionStarted::default(), under(parent)).unwrap();
            store.append_turn(&id(child), turn("Done.")).unwrap();
        }
        assert_eq!(store.audit().unwrap().violations, []);
        Self { store, _folder: folder }
    }

    fn write(&self, entries: Vec<Entry>, data: &[u8]) {
        let archive = &self.store.archive;
        let mut compressor = Compressor::new(Compression::Fast).unwrap();
        let compressed = compressor.compress(&codec::encode(&entries).unwrap(), data).unwrap();
        archive
            .commit(archive.log.writer().unwrap(), vec![PendingFrame { entries, compressed }])
            .unwrap();
    }

    /// Writes an event that admission has not seen, and returns its position.
    fn plant(&self, session: &str, fact: impl Into<Fact>) -> Position {
        let group = EventGroup { session: id(session), import: None, facts: vec![fact.into()] };
        self.write(vec![Entry::Events(group)], &[]);
        self.positions(session).pop().unwrap()
    }

    fn positions(&self, session: &str) -> Vec<Position> {
        let frames: Vec<_> = self.store.replay(None).unwrap().map(Result::unwrap).collect();
        let events = frames.iter().flat_map(Frame::events);
        events.filter(|event| **event.session == *session).map(|event| event.position).collect()
    }

    fn tamper(&self, change: impl FnOnce(&mut Tables)) {
        let mut catalog = self.store.archive.catalog.lock();
        catalog.catch_up(&self.store.archive.log).unwrap();
        catalog.settle().unwrap();
        change(&mut catalog.tables);
    }

    fn tamper_with_row(&self, session: &str, change: impl FnOnce(&mut SessionRow)) {
        self.tamper(|tables| tables.update(SESSIONS, &id(session), change).unwrap());
    }

    fn tamper_with_place(&self, session: &str, change: impl FnOnce(&mut TreePosition)) {
        self.tamper_with_row(session, |row| change(row.place.as_mut().unwrap()));
    }

    fn findings(&self) -> Vec<(Check, Option<SessionId>, Option<Position>)> {
        let violations = self.store.audit().unwrap().violations.into_iter();
        violations.map(|found| (found.check, found.session, found.position)).collect()
    }

    /// The fault is in the log, which the catalog shows as well as it can.
    #[track_caller]
    fn expect_only(&self, check: Check, session: &str, position: Position) {
        assert_eq!(self.findings(), [(check, Some(id(session)), Some(position))]);
    }

    /// The fault is in the catalog, so a rebuild mends it.
    #[track_caller]
    fn expect_until_rebuilt(&self, check: Check, session: &str) {
        let (found, first) = (self.findings(), self.positions(session)[0]);
        assert!(found.contains(&(check, Some(id(session)), Some(first))), "{found:#?}");
        self.store.rebuild().unwrap();
        assert_eq!(self.findings(), []);
    }
}

fn child_row(parent: &str, child: &str) -> (SessionId, Time, SessionId) {
    (id(parent), Time::default(), id(child))
}

#[test]
fn the_checks_are_numbered_as_the_invariants_are() {
    let checks = [Check::Log, Check::Evidence, Check::DerivedIndex, Check::Rebuildable];
    assert_eq!(checks.map(Check::invariant), [None, None, Some(1), Some(9)]);
}

#[test]
fn a_link_that_no_child_states_or_that_the_index_lacks_breaks_the_first() {
    let family = Family::new();
    family.tamper(|tables| tables.put(CHILDREN, &child_row("lead", "loner"), &()).unwrap());
    family.expect_until_rebuilt(Check::DerivedIndex, "loner");
    family.tamper(|tables| tables.remove(CHILDREN, &child_row("lead", "coder")));
    family.expect_until_rebuilt(Check::DerivedIndex, "coder");
}

#[test]
fn a_second_or_changed_parent_breaks_the_second() {
    let family = Family::new();
    family.tamper_with_row("helper", |row| row.declared = Some(under("coder")));
    family.expect_until_rebuilt(Check::OneParent, "helper");
    let position = family.plant("helper", under("coder"));
    family.expect_only(Check::OneParent, "helper", position);
}

#[test]
fn a_subagent_with_an_origin_breaks_the_third() {
    let family = Family::new();
    family.tamper_with_row("loner", |row| row.origin = Some(branch_of("lead")));
    family.expect_until_rebuilt(Check::UnmixedLineage, "loner");
    let position = family.plant("coder", branch_of("loner"));
    family.expect_only(Check::UnmixedLineage, "coder", position);
}

#[test]
fn a_cycle_breaks_the_fourth() {
    for link in [Fact::from(under("helper")), branch_of("helper").into(), under("lead").into()] {
        let family = Family::new();
        let position = family.plant("lead", link);
        family.expect_only(Check::NoCycle, "lead", position);
    }
}

#[test]
fn a_cycle_that_is_left_uncut_or_unreported_breaks_the_fourth() {
    let family = Family::new();
    family.plant("lead", under("helper"));
    family.plant("lead", Claim { at: None, offset: 0, what: Attribute::Contested });
    family.tamper_with_place("helper", |place| place.link = Link::Under(id("scout")));
    family.expect_until_rebuilt(Check::NoCycle, "helper");
    family.tamper(|tables| tables.remove(CONFLICTS, &id("helper")));
    family.expect_until_rebuilt(Check::NoCycle, "helper");
}

#[test]
fn a_session_that_is_listed_twice_or_never_breaks_the_fifth() {
    let family = Family::new();
    let row = |session| (Time::default(), id(session));
    family.tamper(|tables| tables.put(TOP_LEVEL, &row("helper"), &Listing::default()).unwrap());
    family.expect_until_rebuilt(Check::Reachable, "helper");
    family.tamper(|tables| tables.remove(TOP_LEVEL, &row("lead")));
    family.expect_until_rebuilt(Check::Reachable, "coder");
    family.tamper(|tables| tables.remove(EVERY_SESSION, &row("scout")));
    family.expect_until_rebuilt(Check::Reachable, "scout");
}

#[test]
fn a_count_that_is_not_that_of_the_rows_breaks_the_sixth() {
    let family = Family::new();
    family.tamper_with_place("lead", |place| place.children += 1);
    family.expect_until_rebuilt(Check::SubagentCount, "lead");
    family.tamper(|tables| tables.put(FEW_CHILDREN, &id("lead"), &vec![id("coder")]).unwrap());
    family.expect_until_rebuilt(Check::SubagentCount, "lead");
}

#[test]
fn usage_that_is_counted_twice_or_not_at_all_breaks_the_seventh() {
    let family = Family::new();
    family.tamper_with_place("coder", |place| place.own += &place.tree);
    family.expect_until_rebuilt(Check::UsageOnce, "coder");
    family.tamper_with_place("lead", |place| place.tree = Bill::default());
    family.expect_until_rebuilt(Check::UsageOnce, "lead");
}

#[test]
fn an_answer_that_depends_on_order_breaks_the_eighth() {
    let family = Family::new();
    family.tamper_with_place("coder", |place| place.turns += 1);
    family.expect_until_rebuilt(Check::OrderFree, "coder");
    let position = family.plant("coder", turn("Not done."));
    family.expect_only(Check::OrderFree, "coder", position);
}

#[test]
fn any_row_that_a_rebuild_would_not_give_breaks_the_ninth() {
    let family = Family::new();
    family.tamper_with_place("coder", |place| place.task.description = Some("Made up".into()));
    family.expect_only(Check::Rebuildable, "coder", family.positions("coder")[0]);
    family.expect_until_rebuilt(Check::Rebuildable, "coder");
}

#[test]
fn what_a_merge_contests_is_a_conflict_and_an_absent_parent_an_orphan() {
    let family = Family::new();
    family.plant("helper", under("coder"));
    family.plant("helper", Claim { at: None, offset: 0, what: Attribute::Contested });
    family.plant("loner", under("absent"));
    let report = family.store.audit().unwrap();
    assert_eq!((report.conflicts, report.orphans, report.violations), (1, 1, vec![]));
}

#[test]
fn an_unreadable_row_in_a_sound_file_is_a_bug_and_does_not_last() {
    let family = Family::new();
    let garbled = crate::projection::Table::<SessionId, u8>::new(1);
    family.tamper(|tables| tables.put(garbled, &id("coder"), &9).unwrap());
    assert!(matches!(family.store.audit(), Err(Error::Bug(_))));
    assert_eq!(family.findings(), []);
    assert_eq!(family.store.session(&id("coder")).unwrap().turn_count, 1);
}

#[test]
fn archived_bytes_are_held_against_their_digest() {
    let fault_with = |stored: &[u8]| {
        let (family, mut captured) = (Family::new(), crate::ingest::Fingerprinter::default());
        captured.update(b"as it was");
        let (source, stream) = ("claude-code".to_owned(), "notes.txt".to_owned());
        let file = GenerationId::new(&source, &stream, 0);
        let progress = CaptureProgress {
            captured: captured.finish(),
            parsed: 9,
            ..CaptureProgress::default()
        };
        let entries = vec![
            Entry::Generation(Generation { id: file, source, stream }),
            Entry::Evidence(file, Span { offset: 0, len: stored.len() as u64 }, Piece::Here),
            Entry::Progress(file, progress),
        ];
        family.write(entries, stored);
        let fault = family.store.audit().unwrap().violations.pop()?;
        assert_eq!(fault.check, Check::Evidence);
        fault.detail.split_once(") ").map(|(_, fault)| fault.to_owned())
    };
    assert_eq!(fault_with(b"as it was"), None);
    assert_eq!(fault_with(b"as it is!").unwrap(), "does not match its digest");
    assert_eq!(fault_with(b"as it").unwrap(), "has 5 of its 9 bytes");
}

#[test]
fn damage_is_reported_with_the_last_event_before_it() {
    let family = Family::new();
    let (before, hit) = (family.positions("loner")[0], family.positions("scout")[0]);
    let epoch_dir = family.store.archive.log.snapshot().unwrap().epoch_dir;
    let Error::Damaged(expected) = epoch_dir.damage(hit.frame, "a frame fails its checksum") else {
        panic!("it is not damage")
    };
    let mut bytes = fs::read(&expected.file).unwrap();
    bytes[hit.frame.byte as usize + 14] ^= 1;
    fs::write(&expected.file, bytes).unwrap();

    for has_catalog in [true, false] {
        if !has_catalog {
            fs::remove_dir_all(family.store.archive.derived_dir()).unwrap();
            family.store.archive.catalog.lock().reset();
        }
        assert_eq!(family.findings(), [(Check::Log, None, Some(before))]);
        assert_eq!(family.store.audit().unwrap().damage(), Some(&expected));
    }
}
