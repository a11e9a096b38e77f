//! Damage, old and new formats, and real processes that are killed.
//!
//! Crashes on a simulated disk need the crate's insides, and are in `src/store/crash_tests`.

mod damage;
mod derived;
mod golden;
#[cfg(all(feature = "cli", unix))]
mod processes;
mod salvage;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::support::files_in;

/// The segments of a store's log, in order.
pub fn segments(store: &Path) -> Vec<PathBuf> {
    let log = store.join("log");
    let is_segment = |path: &PathBuf| path.extension().is_some_and(|kind| kind == "seg");
    files_in(&log).into_keys().filter(is_segment).map(|path| log.join(path)).collect()
}

fn write_files(folder: &Path, files: &BTreeMap<PathBuf, Vec<u8>>) {
    for (path, bytes) in files {
        fs::create_dir_all(folder.join(path).parent().unwrap()).unwrap();
        fs::write(folder.join(path), bytes).unwrap();
    }
}

fn flip(path: &Path, bit: usize) {
    let mut bytes = fs::read(path).unwrap();
    bytes[bit / 8] ^= 1 << (bit % 8);
    fs::write(path, bytes).unwrap();
}
