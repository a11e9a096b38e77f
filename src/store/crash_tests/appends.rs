//! Creating a store and appending to it.

use super::*;
use crate::log::FRAME_BYTES;
use crate::{Event, SubagentParent};

/// Each batch is a session, with a turn of each of these texts.
struct Appends(Vec<Vec<String>>);

impl Appends {
    /// Enough to start a second segment, and to pad it.
    fn assorted() -> Self {
        let sizes = [10, 17_000, 10, 2000, 10, 10, 10, 10, 1500, 10];
        Self(sizes.map(|size| vec![noise(size), "And.".into()]).into())
    }

    fn batch(&self, number: usize) -> (SessionId, Option<SessionId>, Vec<Turn>) {
        let turns =
            self.0[number].iter().enumerate().map(|(index, text)| turn(&format!("t{index}"), text));
        (id(&format!("s{number}")), (number > 0).then(|| id("s0")), turns.collect())
    }
}

impl Scenario for Appends {
    fn run(&self, site: &Site, acknowledged: &AtomicUsize) -> Result<()> {
        let store = site.open()?;
        for (session, parent, turns) in (0..self.0.len()).map(|number| self.batch(number)) {
            let start = [Event::new(&session, SessionStarted::default())].into_iter();
            let parent = parent.map(|parent| Event::new(&session, SubagentParent::new(parent)));
            store.append(
                start.chain(turns.into_iter().map(|turn| Event::new(&session, turn))).chain(parent),
            )?;
            acknowledged.fetch_add(1, Relaxed);
        }
        Ok(())
    }

    /// Every acknowledged batch is there, and perhaps the next, each of them whole.
    fn check(&self, store: &Store, acknowledged: usize) {
        let found = without_witness(store);
        assert!((acknowledged..=acknowledged + 1).contains(&found.len()), "{:?}", found.keys());
        let batches = (0..found.len()).map(|number| self.batch(number));
        assert!(found == batches.map(|(id, parent, turns)| (id, (parent, turns))).collect());
    }
}

/// Opening a store whose last batches lie beyond `HEAD`, which writes to it.
struct Recovery(Appends);

impl Scenario for Recovery {
    fn run(&self, site: &Site, _: &AtomicUsize) -> Result<()> {
        site.open().map(drop)
    }

    fn check(&self, store: &Store, _: usize) {
        self.0.check(store, self.0.0.len());
    }
}

#[test]
fn a_power_cut_loses_no_acknowledged_batch_and_shows_no_half_one() {
    assert!(cut_power_everywhere(&Appends::assorted(), &Image::new()) > 50);
}

#[test]
fn a_batch_of_several_frames_is_all_or_nothing() {
    let large = Appends(vec![vec![
        "a".repeat(FRAME_BYTES),
        noise(3000),
        "b".repeat(FRAME_BYTES),
        noise(2000),
    ]]);
    assert!(cut_power_everywhere(&large, &prepared(&large)) > 3);
    assert!(fail_everywhere(&large, &prepared(&large), Fault::Kill) >= 3);
}

#[test]
fn a_second_power_cut_during_recovery_loses_nothing() {
    let (appends, site) = (Appends::assorted(), Site::holding(&Image::new()));
    appends.run(&site, &AtomicUsize::new(0)).unwrap();
    assert!(cut_power_everywhere(&Recovery(appends), &site.disk.model().image(Fate::Dropped)) > 2);
}

#[test]
fn a_kill_a_full_disk_or_a_failed_sync_loses_no_acknowledged_batch() {
    let few = Appends(vec![vec![noise(17_000)], vec![noise(2000)], vec![noise(10)]]);
    for fault in [Fault::Kill, Fault::Full, Fault::Once, Fault::Lasting] {
        assert!(fail_everywhere(&few, &Image::new(), fault) > 25);
    }
}
