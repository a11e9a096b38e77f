//! Times every command as a whole process, and the library's queries on an open store.
//!
//! `cargo bench --bench commands -- SESSIONS` generates an archive of that many sessions, 5,000 by
//! default, at 100 kB each. It is kept in `target/tmp` for the next run.

mod generator;

use std::error::Error;
use std::fs;
use std::hint::black_box;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use kinlog::{Filter, Page, Scope, Session, Store};
use wait4::Wait4;

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

const QUICK_RUNS: usize = 11;

fn main() -> Outcome {
    let sessions = std::env::args().find_map(|argument| argument.parse().ok()).unwrap_or(5000);
    let home = Path::new(env!("CARGO_TARGET_TMPDIR")).join(sessions.to_string());
    generator::generate(&home.join(".claude"), sessions)?;
    let bench = Bench { scratch: tempfile::tempdir_in(&home)?, home };

    println!("{:>10} {:>8}", "ms", "peak MiB");
    bench.once("sync")?;
    let store = Store::open(bench.data_dir())?;
    let stats = store.stats()?;
    let [source, log, derived] =
        [stats.archived_bytes, stats.log_bytes, stats.derived_bytes].map(|bytes| bytes / 1_000_000);
    println!(
        "{} sessions in {source} MB; log {log} MB, derived {derived} MB",
        stats.counts.sessions
    );

    let roots = store.sessions(&Scope::TopLevel, &Filter::default(), Page::ALL)?.items;
    let largest = roots.iter().max_by_key(|root| root.turn_count).ok_or("no sessions")?;
    bench.queries(largest)?;
    library(&store, largest)?;
    drop(store);
    bench.new_lines(largest)?;
    [
        "audit",
        "rebuild",
        "restore --to restored",
        "backup copy",
        "export --parquet tables",
        "vacuum",
    ]
    .iter()
    .try_for_each(|command| bench.once(command))
}

struct Bench {
    home: PathBuf,
    scratch: tempfile::TempDir,
}

impl Bench {
    fn data_dir(&self) -> PathBuf {
        self.scratch.path().join("store")
    }

    /// The time and peak bytes of one process. In `command`, `~` stands for a space within a word.
    fn run(&self, command: &str) -> Outcome<(Duration, u64)> {
        let mut program = Command::new(env!("CARGO_BIN_EXE_kinlog"));
        program.args(command.split(' ').map(|word| word.replace('~', " ")));
        program.env_clear().env("HOME", &self.home).env("KINLOG_DATA_DIR", self.data_dir());
        program.current_dir(&self.scratch).stdout(Stdio::null()).stderr(Stdio::null());
        let started = Instant::now();
        let ended = program.spawn()?.wait4()?;
        let took = started.elapsed();
        if ended.status.success() {
            Ok((took, ended.rusage.maxrss))
        } else {
            Err(format!("{command} failed").into())
        }
    }

    fn once(&self, command: &str) -> Outcome {
        median(command, 1, || self.run(command))
    }

    fn queries(&self, largest: &Session) -> Outcome {
        let (id, vocabulary) = (&largest.id, generator::Vocabulary::new());
        let project = largest.project_name().unwrap_or_default();
        let commands = [
            "sync".into(),
            "list-sessions --include-subagents --limit 500 --json".into(),
            format!("list-sessions --project {project}"),
            "list-projects".into(),
            format!("show {id}"),
            format!("show {id} --from {}", largest.turn_count / 2),
            format!("tree {id}"),
            format!("files {id}"),
            "stats".into(),
            "problems".into(),
            "orient".into(),
            "usage --by day".into(),
            "usage --by model".into(),
            "usage --by project".into(),
            "usage --by session".into(),
            format!("search {}", vocabulary.word(100_000)),
            format!("search {}", vocabulary.word(300)),
            "search the".into(),
            "search \"of~the\"".into(),
            format!("search error~project:{project}~role:user"),
            format!("export {id} --format html --with-subagents"),
        ];
        commands
            .iter()
            .try_for_each(|command| median(command, QUICK_RUNS, || self.run(command)))?;
        self.once("search --regex commit~0000")
    }

    /// Grows a transcript by a line before each sync, and then cuts it back.
    fn new_lines(&self, session: &Session) -> Outcome {
        let path = session.source_file.as_ref().ok_or("no file")?;
        let mut file = fs::File::options().append(true).open(path)?;
        let (len, mut number) = (file.metadata()?.len(), 0);
        let timed = median("sync, after one new line", QUICK_RUNS, || {
            number += 1;
            writeln!(
                file,
                r#"{{"type":"user","uuid":"new-{number}","message":{{"content":"More"}}}}"#
            )?;
            self.run("sync")
        });
        file.set_len(len)?;
        timed
    }
}

fn library(store: &Store, session: &Session) -> Outcome {
    fn time<T>(name: &str, query: impl Fn() -> kinlog::Result<T>) -> Outcome {
        median(&format!("Store::{name}"), 101, || {
            let started = Instant::now();
            black_box(query()?);
            Ok((started.elapsed(), 0))
        })
    }
    let (id, page) = (&session.id, Page::first(50));
    time("session", || store.session(id))?;
    time("sessions", || store.sessions(&Scope::TopLevel, &Filter::default(), page))?;
    time("children", || store.children(id))?;
    time("descendants", || store.descendants(id))?;
    time("tree", || store.tree(id, None))?;
    time("tree_usage", || store.tree_usage(id))?;
    time("turns", || store.turns(id, page))?;
    time("stats", || store.stats())
}

fn median(name: &str, runs: usize, mut run: impl FnMut() -> Outcome<(Duration, u64)>) -> Outcome {
    let mut results = (0..runs).map(|_| run()).collect::<Outcome<Vec<_>>>()?;
    results.sort();
    let (took, peak) = results[runs / 2];
    // A child's peak is at least this process's size, which would hide that of a quick command.
    let peak = if runs == 1 { (peak >> 20).to_string() } else { "-".into() };
    println!("{:10.3} {peak:>8}  {}", took.as_secs_f64() * 1e3, name.replace('~', " "));
    Ok(())
}
