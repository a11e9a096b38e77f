//! Cuts the power before every change to the disk, and makes every change fail in turn.

mod appends;
mod backups;
mod rewrites;
mod syncs;
mod upgrades;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use foldhash::HashSet;
use parking_lot::Mutex;
use tempfile::TempDir;

use crate::log::simulation::{Fate, Fault, Image, Model, SimulatedDisk, unpack};
use crate::{Filter, Page, Result, Role, Scope, SessionId, SessionStarted, Store, Time, Turn};

const STORE: &str = "store";
const CATALOG: &str = "store/derived/catalog.redb";

/// Appended after each crash, to show that the store goes on.
const WITNESS: &str = "witness";

/// Work that is interrupted everywhere.
trait Scenario {
    /// Fills the store, before any crash.
    fn prepare(&self, _store: &Store) {}

    /// Counts each step in `acknowledged` as soon as it has returned.
    fn run(&self, site: &Site, acknowledged: &AtomicUsize) -> Result<()>;

    /// Asserts what must hold after a crash.
    fn check(&self, store: &Store, acknowledged: usize);

    /// Opens the store after a crash.
    fn recover(&self, site: &Site) -> Store {
        site.open().unwrap()
    }
}

/// A folder for a store, on a simulated disk.
struct Site {
    disk: Arc<SimulatedDisk>,
    root: TempDir,
}

impl Site {
    fn holding(image: &Image) -> Self {
        let root = tempfile::tempdir().unwrap();
        unpack(image, root.path());
        Self { disk: SimulatedDisk::new(root.path()), root }
    }

    fn dir(&self) -> PathBuf {
        self.root.path().join(STORE)
    }

    fn open(&self) -> Result<Store> {
        Store::open_on(&self.dir(), self.disk.clone(), None)
    }
}

/// The files as `prepare` leaves them.
fn prepared(scenario: &impl Scenario) -> Image {
    let site = Site::holding(&Image::new());
    scenario.prepare(&site.open().unwrap());
    with_catalog(
        SimulatedDisk::new(site.root.path()).model().image(Fate::Kept),
        saved_catalog(site.root.path()),
    )
}

fn saved_catalog(root: &Path) -> Option<Vec<u8>> {
    fs::read(root.join(CATALOG)).ok()
}

fn with_catalog(mut image: Image, catalog: Option<Vec<u8>>) -> Image {
    if catalog.is_some() {
        image.extend(Path::new(CATALOG).ancestors().map(|folder| (folder.into(), None)));
        image.insert(CATALOG.into(), catalog);
    }
    image
}

/// Checks each state that a power cut during the scenario can leave, and returns how many differ.
fn cut_power_everywhere(scenario: &impl Scenario, start: &Image) -> usize {
    let (site, acknowledged) = (Site::holding(start), Arc::default());
    cut_power_during(scenario, &site, &acknowledged, || scenario.run(&site, &acknowledged).unwrap())
}

fn cut_power_during(
    scenario: &impl Scenario,
    site: &Site,
    acknowledged: &Arc<AtomicUsize>,
    work: impl FnOnce(),
) -> usize {
    let moments = Arc::new(Mutex::new(Vec::new()));
    let (count, record, root) =
        (acknowledged.clone(), moments.clone(), site.root.path().to_owned());
    let note = move |model: &Model| {
        record.lock().push((model.clone(), saved_catalog(&root), count.load(Relaxed)))
    };
    site.disk.watch(note.clone());
    work();
    site.disk.watch(|_| ());
    note(&site.disk.model());

    let mut seen = HashSet::default();
    // Backwards, so that a state is checked against the most that was acknowledged while it lasted.
    for (change, (model, catalog, acknowledged)) in moments.lock().drain(..).enumerate().rev() {
        for fate in [Fate::Kept, Fate::Dropped, Fate::Overtaken, Fate::Garbled(change as u64)] {
            let image = model.image(fate);
            if seen.insert(image.clone()) {
                println!("power cut before change {change}, {fate:?}");
                let site = Site::holding(&with_catalog(image, catalog.clone()));
                check_all(scenario, &site, acknowledged);
            }
        }
    }
    seen.len()
}

/// Makes each change of the scenario fail in turn. The store then goes on, and then the power is cut.
fn fail_everywhere(scenario: &impl Scenario, start: &Image, fault: Fault) -> usize {
    let has_failed = |&change: &usize| {
        println!("{fault:?} from change {change}");
        let (site, acknowledged) = (Site::holding(start), Arc::default());
        site.disk.fail_at(change, fault);
        let outcome = scenario.run(&site, &acknowledged);
        if !site.disk.heal() {
            outcome.unwrap();
            return false;
        }
        if fault == Fault::Kill {
            // What the dead process did not sync is still at risk while the next one clears up.
            cut_power_during(scenario, &site, &acknowledged, || drop(scenario.recover(&site)));
        }
        let store = scenario.recover(&site);
        store.start_session(&id(WITNESS), SessionStarted::default()).unwrap();
        let (cut, before) = (site.disk.model().image(Fate::Dropped), sessions(&store));
        scenario.check(&store, acknowledged.load(Relaxed));

        let site = Site::holding(&cut);
        assert_eq!(sessions(&site.open().unwrap()), before, "what was served has to be durable");
        true
    };
    (0..).take_while(has_failed).count()
}

fn check_all(scenario: &impl Scenario, site: &Site, acknowledged: usize) {
    let store = scenario.recover(site);
    // The audit also compares the catalog with one that is rebuilt.
    let report = store.audit().unwrap();
    assert!(report.is_sound(), "{report:?}");
    scenario.check(&store, acknowledged);
    store.start_session(&id(WITNESS), SessionStarted::default()).unwrap();
}

fn id(text: &str) -> SessionId {
    text.parse().unwrap()
}

fn turn(name: &str, text: &str) -> Turn {
    Turn::text(name.parse().unwrap(), Role::User, Time::default(), text)
}

/// Text that does not compress much, and is no base64.
fn noise(len: usize) -> String {
    let mut bytes = vec![0; len];
    blake3::Hasher::new().update(&len.to_le_bytes()).finalize_xof().fill(&mut bytes);
    bytes.into_iter().map(|byte| char::from(b'#' + byte % 56)).collect()
}

type Sessions = BTreeMap<SessionId, (Option<SessionId>, Vec<Turn>)>;

/// Each session's parent and turns.
fn sessions(store: &Store) -> Sessions {
    let all = store.sessions(&Scope::All, &Filter::default(), Page::ALL).unwrap().items;
    let with_turns = |session: crate::Session| {
        let turns = store.turns(&session.id, Page::ALL).unwrap().items;
        (session.id, (session.parent, turns))
    };
    all.into_iter().map(with_turns).collect()
}

fn without_witness(store: &Store) -> Sessions {
    let mut sessions = sessions(store);
    sessions.remove(WITNESS);
    sessions
}
