//! Whenever a backup is cut short, its folder holds an earlier state, and the next one finishes it.

use super::*;
use crate::Control;
use crate::log::Disk;

/// The site's store is the backup of `source`.
struct Backup {
    source: TempDir,
    /// The backup's sessions before.
    earlier: Sessions,
}

impl Backup {
    /// The scenario in which `change` comes between two backups, and the files that the first leaves.
    /// `change` is given the store and the backup's folder.
    fn after(change: impl Fn(Store, &Path)) -> (Self, Image) {
        let (source, site) = (tempfile::tempdir().unwrap(), Site::holding(&Image::new()));
        let store = Store::open(&source).unwrap();
        store.start_session(&id("early"), SessionStarted::default()).unwrap();
        store.backup(site.dir(), &Control::default()).unwrap();
        let earlier = sessions(&store);
        change(store, &site.dir());
        (Self { source, earlier }, SimulatedDisk::new(site.root.path()).model().image(Fate::Kept))
    }

    fn run_on(&self, dir: &Path, disk: Arc<dyn Disk>) -> Result<()> {
        Store::open(&self.source)?.backup_on(dir, disk, &Default::default()).map(drop)
    }
}

impl Scenario for Backup {
    fn run(&self, site: &Site, acknowledged: &AtomicUsize) -> Result<()> {
        self.run_on(&site.dir(), site.disk.clone())?;
        acknowledged.fetch_add(1, Relaxed);
        Ok(())
    }

    fn check(&self, backup: &Store, acknowledged: usize) {
        let (found, wanted) = (sessions(backup), sessions(&Store::open(&self.source).unwrap()));
        assert!(self.earlier.iter().all(|(id, early)| found.get(id) == Some(early)));
        assert!(acknowledged == 0 || found == wanted);

        // The next run finishes it. That is tried on a copy, which no handle has open.
        let copy = Site::holding(&SimulatedDisk::new(backup.dir()).model().image(Fate::Kept));
        self.run_on(copy.root.path(), copy.disk.clone()).unwrap();
        let finished = Store::open_on(copy.root.path(), copy.disk.clone(), None).unwrap();
        assert_eq!(sessions(&finished), wanted);
    }
}

/// Enough for several segments.
fn grow(store: &Store) {
    store.start_session(&id("late"), SessionStarted::default()).unwrap();
    for number in 0..5 {
        let turn = turn(&number.to_string(), &noise(9000 + number));
        store.append_turn(&id("late"), turn).unwrap();
    }
}

#[test]
fn a_backup_of_what_is_new_survives_a_power_cut_anywhere() {
    let (backup, start) = Backup::after(|store, _| grow(&store));
    assert!(cut_power_everywhere(&backup, &start) > 12);
}

#[test]
fn a_backup_of_a_rewritten_log_survives_a_power_cut_anywhere() {
    let (backup, start) = Backup::after(|store, _| {
        grow(&store);
        store.vacuum(&Control::default()).unwrap();
    });
    assert!(cut_power_everywhere(&backup, &start) > 20);
}

#[test]
fn a_backup_of_a_log_that_went_another_way_in_the_same_epoch_survives_a_power_cut_anywhere() {
    let (backup, start) = Backup::after(|store, dir| {
        let start = |store: &Store, name| store.start_session(&id(name), SessionStarted::default());
        start(&Store::open(dir).unwrap(), "theirs").unwrap();
        start(&store, "ours").unwrap();
        store.merge(store.plan_merge(dir).unwrap(), &Control::default()).unwrap();
    });
    assert!(cut_power_everywhere(&backup, &start) > 40);
}
