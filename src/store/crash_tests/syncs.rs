//! Syncing a file that grows, diverges and has an image.

use super::*;
use crate::Control;
use crate::SyncOptions;

pub(super) const ROOT: &str = "11111111-0000-4000-8000-000000000000";

/// Writes a home in which the session [`ROOT`] has said `texts`.
pub(super) fn home_with(texts: &[&str]) -> TempDir {
    let home = tempfile::tempdir().unwrap();
    let line = |text: &&str| {
        let uuid = blake3::hash(text.as_bytes()).to_string();
        let message = serde_json::json!({"role": "user", "content": text});
        format!(
            "{}\n",
            serde_json::json!({"type": "user", "sessionId": ROOT, "uuid": uuid, "message": message})
        )
    };
    let project = home.path().join("projects/shop");
    fs::create_dir_all(&project).unwrap();
    fs::write(project.join(format!("{ROOT}.jsonl")), texts.iter().map(line).collect::<String>())
        .unwrap();
    home
}

pub(super) fn sync(store: &Store, home: &TempDir) -> Result<()> {
    store.sync(&SyncOptions::new([home.path()]), &Control::default()).map(drop)
}

struct Syncs {
    homes: Vec<TempDir>,
    /// What a store holds after none of the syncs, after one, and so on.
    states: Vec<Sessions>,
}

impl Syncs {
    fn new() -> Self {
        let (long, image) = (noise(24_000), "iVBORw0K".repeat(2500));
        let homes = vec![
            home_with(&["One.", &long]),
            home_with(&["One.", &long, &image]),
            home_with(&["One.", "Two."]),
        ];
        let site = Site::holding(&Image::new());
        let (store, mut states) = (site.open().unwrap(), vec![Sessions::new()]);
        states.extend(
            homes.iter().map(|home| sync(&store, home).map(|()| sessions(&store)).unwrap()),
        );
        Self { homes, states }
    }
}

impl Scenario for Syncs {
    fn run(&self, site: &Site, acknowledged: &AtomicUsize) -> Result<()> {
        let store = site.open()?;
        for home in &self.homes {
            sync(&store, home)?;
            acknowledged.fetch_add(1, Relaxed);
        }
        Ok(())
    }

    /// Finished syncs are there, and syncing again gives what an undisturbed store has.
    fn check(&self, store: &Store, acknowledged: usize) {
        assert!(self.states[acknowledged..].contains(&without_witness(store)));
        for home in &self.homes[acknowledged..] {
            sync(store, home).unwrap();
        }
        assert!(Some(&without_witness(store)) == self.states.last());
        assert_eq!(store.all_files().unwrap().len(), 2);
    }
}

#[test]
fn a_power_cut_keeps_finished_syncs_and_the_next_one_finishes_the_rest() {
    let syncs = Syncs::new();
    assert!(cut_power_everywhere(&syncs, &prepared(&syncs)) > 12);
}

#[test]
fn a_sync_that_meets_a_full_disk_or_a_failed_sync_can_be_run_again() {
    let syncs = Syncs::new();
    for fault in [Fault::Full, Fault::Once] {
        assert!(fail_everywhere(&syncs, &prepared(&syncs), fault) > 12);
    }
}
