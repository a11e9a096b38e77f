//! What the tests share.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use kinlog::sync::SyncReport;
use kinlog::{Control, Filter, Page, Scope, Session, SessionId, Store, SyncOptions};
use tempfile::TempDir;

/// A store in a folder that is deleted with it. Fields drop in order, so the store closes first.
pub struct Scratch {
    pub store: Store,
    pub folder: TempDir,
}

impl Scratch {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { store: Store::open(folder.path().join("store")).unwrap(), folder }
    }

    /// A store that has synced `path`.
    pub fn of(path: &Path) -> Self {
        let scratch = Self::new();
        scratch.sync(path);
        scratch
    }

    pub fn sync(&self, path: &Path) -> SyncReport {
        let report = self.store.sync(&SyncOptions::new([path]), &Control::default()).unwrap();
        assert!(report.failures.is_empty(), "{:?}", report.failures);
        report
    }

    pub fn sessions(&self) -> Vec<Session> {
        self.store.sessions(&Scope::All, &Filter::default(), Page::ALL).unwrap().items
    }

    pub fn session(&self, prefix: &str) -> Session {
        self.store.session(&self.store.resolve(prefix).unwrap()).unwrap()
    }
}

/// Property tests run the same cases every time.
pub fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config {
        cases,
        rng_seed,
        failure_persistence: None,
        ..Default::default()
    }
}

pub fn id(text: &str) -> SessionId {
    text.parse().unwrap()
}

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures").join(name)
}

/// The four counts, in the order input, output, cache write, cache read.
pub fn tokens(bill: &kinlog::usage::Bill) -> [u64; 4] {
    let usage = bill.usage();
    [usage.input_tokens, usage.output_tokens, usage.cache_write_tokens, usage.cache_read_tokens]
}

/// The bytes of every file below `folder`, by its path from there.
pub fn files_in(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = walkdir::WalkDir::new(folder).into_iter().map(|entry| entry.unwrap().into_path());
    let read =
        |path: PathBuf| (path.strip_prefix(folder).unwrap().into(), fs::read(&path).unwrap());
    paths.filter(|path| path.is_file()).map(read).collect()
}

/// Stops work once it has reported its progress so many times.
pub fn stopping_after(reports: u64) -> Control<'static> {
    let (flag, seen) = (Arc::<AtomicBool>::default(), AtomicU64::new(0));
    Control::stopped_by(&flag)
        .on_progress(move |_| flag.store(seen.fetch_add(1, Relaxed) + 1 >= reports, Relaxed))
}
