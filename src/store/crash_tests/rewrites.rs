//! Each rewrite happens wholly or not at all.

use super::syncs::{ROOT, home_with, sync};
use super::*;
use crate::log::HasLogSnapshot;
use crate::{Control, Error};

const SECRET: &str = "quokkazebra";

const SET_ASIDE: &str = "log/DAMAGED/0000000000000001/00000001.seg";

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Vacuum,
    Reparse,
    Forget,
    Salvage,
}

struct Rewrite {
    kind: Kind,
    before: Sessions,
}

impl Rewrite {
    /// The scenario, and the files that it starts from.
    fn of(kind: Kind) -> (Self, Image) {
        let mut rewrite = Self { kind, before: Sessions::new() };
        let mut start = prepared(&rewrite);
        rewrite.before = sessions(&Site::holding(&start).open().unwrap());
        if kind == Kind::Salvage {
            let last = start
                .iter_mut()
                .rfind(|(path, _)| path.extension().is_some_and(|kind| kind == "seg"));
            let bytes = last.unwrap().1.as_mut().unwrap();
            bytes.truncate(bytes.len() - 40);
        }
        if kind == Kind::Forget {
            assert!(log_holds_secret(&Site::holding(&start).open().unwrap()));
            // As a salvage leaves it.
            let set_aside = Path::new(STORE).join(SET_ASIDE);
            start.extend(set_aside.ancestors().map(|folder| (folder.into(), None)));
            start.insert(set_aside, Some(SECRET.into()));
        }
        (rewrite, start)
    }

    fn salvage(site: &Site) -> Result<()> {
        Store::salvage_on(&site.dir(), site.disk.clone(), &Control::default()).map(drop)
    }
}

impl Scenario for Rewrite {
    fn prepare(&self, store: &Store) {
        sync(store, &home_with(&[SECRET, &noise(24_000)])).unwrap();
        store.start_session(&id("stays"), SessionStarted::default()).unwrap();
        store.append_turn(&id("stays"), turn("t", "Hello.")).unwrap();
        store.start_session(&id("last"), SessionStarted::default()).unwrap();
    }

    fn run(&self, site: &Site, acknowledged: &AtomicUsize) -> Result<()> {
        let store = site.open()?;
        match self.kind {
            Kind::Vacuum => _ = store.vacuum(&Control::default())?,
            Kind::Reparse => _ = store.reparse(&Control::default())?,
            Kind::Forget => {
                _ = store.forget(&store.plan_forget(&[id(ROOT)])?, &Control::default())?
            }
            Kind::Salvage => Self::salvage(site)?,
        }
        acknowledged.fetch_add(1, Relaxed);
        // A handle that was open throughout appends to the new log.
        store.append_turn(&id("stays"), turn("later", "Goodbye."))?;
        acknowledged.fetch_add(1, Relaxed);
        Ok(())
    }

    fn recover(&self, site: &Site) -> Store {
        if self.kind == Kind::Salvage {
            Self::salvage(site).unwrap();
        }
        site.open().unwrap()
    }

    fn check(&self, store: &Store, acknowledged: usize) {
        let (mut found, mut expected) = (without_witness(store), self.before.clone());
        let later = found.get_mut("stays").unwrap().1.pop_if(|turn| &*turn.id == "later");
        assert!(later.is_some() || acknowledged < 2);
        if self.kind == Kind::Salvage {
            expected.remove("last");
        }
        let is_forgotten = !store.tombstones().unwrap().is_empty();
        assert!(is_forgotten || self.kind != Kind::Forget || acknowledged == 0);
        if is_forgotten {
            expected.remove(ROOT);
            assert_no_trace(store);
        } else if self.kind == Kind::Forget {
            assert!(store.dir().join(SET_ASIDE).exists(), "an interrupted forget changes nothing");
        }
        assert!(found == expected, "{:?}", found.keys());
    }
}

fn holds_secret(bytes: &[u8]) -> bool {
    memchr::memmem::find(bytes, SECRET.as_bytes()).is_some()
}

/// Unpacks every frame, since compression hides the text from a search of the files.
fn log_holds_secret(store: &Store) -> bool {
    let log_snapshot = store.archive.log.snapshot().unwrap();
    let mut frames = log_snapshot.frames(log_snapshot.epoch_dir.start().offset).map(Result::unwrap);
    frames.any(|frame| {
        holds_secret(&frame.entries().unwrap()) || holds_secret(&frame.data().unwrap())
    })
}

/// The catalog has the text as a title, and any other epoch folder would have it in a frame.
fn assert_no_trace(store: &Store) {
    assert!(!log_holds_secret(store));
    let epoch_dir = store.archive.log.snapshot().unwrap().epoch_dir;
    for entry in walkdir::WalkDir::new(store.dir()) {
        let path = entry.unwrap().into_path();
        let bytes = fs::read(&path).unwrap_or_default();
        let is_segment = path.extension().is_some_and(|kind| kind == "seg");
        assert!(!is_segment || path.starts_with(epoch_dir.dir()), "{}", path.display());
        assert!(!holds_secret(&bytes), "{}", path.display());
    }
}

fn survives_power_cuts(kind: Kind) {
    let (rewrite, start) = Rewrite::of(kind);
    assert!(cut_power_everywhere(&rewrite, &start) > 40);
}

#[test]
fn a_power_cut_leaves_a_forget_undone_or_wholly_done() {
    survives_power_cuts(Kind::Forget);
}

#[test]
fn a_power_cut_during_a_vacuum_changes_no_answer() {
    survives_power_cuts(Kind::Vacuum);
}

#[test]
fn a_power_cut_during_a_reparse_changes_no_answer() {
    survives_power_cuts(Kind::Reparse);
}

#[test]
fn a_salvage_can_be_run_again_after_a_power_cut() {
    survives_power_cuts(Kind::Salvage);
}

#[test]
fn a_kill_a_full_disk_or_a_failed_sync_leaves_a_forget_undone_or_wholly_done() {
    let (forget, start) = Rewrite::of(Kind::Forget);
    for fault in [Fault::Kill, Fault::Full, Fault::Once] {
        assert!(fail_everywhere(&forget, &start, fault) > 30);
    }
}

#[test]
fn a_rewrite_without_room_is_refused_before_it_writes() {
    let (_, start) = Rewrite::of(Kind::Vacuum);
    let site = Site::holding(&start);
    let store = site.open().unwrap();
    site.disk.fail_at(0, Fault::Full);
    assert!(matches!(store.vacuum(&Control::default()), Err(Error::NoSpace { free: 0, .. })));
    assert!(
        with_catalog(site.disk.model().image(Fate::Kept), saved_catalog(site.root.path())) == start
    );
}
