//! Times a first sync, an idle one and a rebuild through the library.
//!
//! `cargo bench --bench sync -- FOLDER...` times each folder by itself. Without one, it generates
//! 500 MB of Claude Code transcripts.

mod generator;

use std::error::Error;
use std::path::{Path, PathBuf};
use std::time::Instant;

use kinlog::{Control, Store, SyncOptions};

const RUNS: usize = 5;
const SESSIONS: u64 = 5000;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments = std::env::args_os().skip(1).filter(|argument| argument != "--bench");
    let mut folders: Vec<PathBuf> = arguments.map(Into::into).collect();
    if folders.is_empty() {
        folders.push(Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{SESSIONS}/.claude")));
        generator::generate(&folders[0], SESSIONS)?;
    }
    println!("source MB   MB/s  first s   idle s  rebuild s  log %  folder");
    for folder in folders {
        let mut runs = (0..RUNS).map(|_| Run::on(&folder)).collect::<Result<Vec<_>, _>>()?;
        runs.sort_by(|a, b| a.first.total_cmp(&b.first));
        let Run { megabytes, log_share, first, idle, rebuild } = runs[RUNS / 2];
        let (speed, folder) = (megabytes / first, folder.display());
        println!(
            "{megabytes:9.1} {speed:6.0} {first:8.3} {idle:8.3} {rebuild:10.3} {log_share:6.1}  {folder}"
        );
    }
    Ok(())
}

/// Times are in seconds, and include opening and closing the store.
#[derive(Clone, Copy)]
struct Run {
    megabytes: f64,
    log_share: f64,
    first: f64,
    idle: f64,
    rebuild: f64,
}

impl Run {
    fn on(folder: &Path) -> Result<Self, Box<dyn Error>> {
        let (dir, options) = (tempfile::tempdir()?, SyncOptions::new([folder]));
        let time = |job: &dyn Fn(Store) -> kinlog::Result<()>| {
            let started = Instant::now();
            job(Store::open(&dir)?).map(|()| started.elapsed().as_secs_f64())
        };
        let sync = |store: Store| store.sync(&options, &Control::default()).map(drop);
        let (first, idle, rebuild) = (time(&sync)?, time(&sync)?, time(&|store| store.rebuild())?);
        let stats = Store::open(&dir)?.stats()?;
        let bytes = stats.archived_bytes as f64;
        let log_share = 100.0 * stats.log_bytes as f64 / bytes;
        Ok(Self { megabytes: bytes / 1e6, log_share, first, idle, rebuild })
    }
}
