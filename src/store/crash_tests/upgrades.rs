//! The first write to a store of format 1.

use super::*;
use crate::log::{FORMAT, HasLogSnapshot};

struct Upgrade {
    before: Sessions,
    /// How many frames of format 1 the log has.
    old_frames: usize,
}

impl Upgrade {
    /// The scenario, and the files that it starts from.
    fn of_golden_store() -> (Self, Image) {
        let golden = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/golden/format-1");
        let files = SimulatedDisk::new(&golden).model().image(Fate::Kept).into_iter();
        let start = files.map(|(path, bytes)| (Path::new(STORE).join(path), bytes)).collect();
        let site = Site::holding(&start);
        let store = site.open().unwrap();
        assert_eq!(store.archive.log.format().unwrap(), 1);
        (Self { before: sessions(&store), old_frames: frame_count(&store) }, start)
    }
}

fn frame_count(store: &Store) -> usize {
    let log_snapshot = store.archive.log.snapshot().unwrap();
    log_snapshot.frames(log_snapshot.epoch_dir.start().offset).count()
}

impl Scenario for Upgrade {
    fn run(&self, site: &Site, acknowledged: &AtomicUsize) -> Result<()> {
        site.open()?.start_session(&id("new"), SessionStarted::default())?;
        acknowledged.fetch_add(1, Relaxed);
        Ok(())
    }

    fn check(&self, store: &Store, acknowledged: usize) {
        let mut found = without_witness(store);
        assert!(found.remove("new").is_some() || acknowledged == 0);
        assert!(found == self.before);
        let format = store.archive.log.format().unwrap();
        assert!(format == FORMAT || frame_count(store) == self.old_frames);
    }
}

#[test]
fn no_power_cut_leaves_a_new_frame_in_a_log_that_names_the_old_format() {
    let (upgrade, start) = Upgrade::of_golden_store();
    assert!(cut_power_everywhere(&upgrade, &start) > 8);
}

#[test]
fn an_upgrade_that_was_killed_or_failed_is_finished_before_the_next_write() {
    let (upgrade, start) = Upgrade::of_golden_store();
    for fault in [Fault::Kill, Fault::Once] {
        let mut changes = 0;
        loop {
            let (site, acknowledged) = (Site::holding(&start), AtomicUsize::new(0));
            site.disk.fail_at(changes, fault);
            let outcome = upgrade.run(&site, &acknowledged);
            if !site.disk.heal() {
                break outcome.unwrap();
            }
            // The next process writes, and then loses all that neither of them synced.
            site.open().unwrap().start_session(&id(WITNESS), SessionStarted::default()).unwrap();
            let site = Site::holding(&site.disk.model().image(Fate::Dropped));
            let store = site.open().unwrap();
            store.session(&id(WITNESS)).unwrap();
            upgrade.check(&store, acknowledged.into_inner());
            changes += 1;
        }
        assert!(changes >= 10);
    }
}
