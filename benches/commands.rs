//! Times every command as a whole process, and the MCP tools and library queries on an open store.
//!
//! `cargo bench --bench commands -- SESSIONS` generates an archive of that many sessions, 5,000 by
//! default, at 100 kB each. It is kept in `target/tmp` for the next run.

mod generator;
mod mcp;

use std::error::Error;
use std::fs;
use std::hint::black_box;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use generator::Vocabulary;
use jiff::tz::TimeZone;
use kinlog::{Filter, Grouping, Page, Prices, Query, Scope, SearchOptions, Session, Store};
use serde_json::json;
use wait4::Wait4;

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

const PROCESS_RUNS: usize = 11;
const CALL_RUNS: usize = 51;

/// Ranks in the generator's vocabulary.
const RARE_WORD: usize = 100_000;
const COMMON_WORD: usize = 300;

fn main() -> Outcome {
    let sessions = std::env::args().find_map(|argument| argument.parse().ok()).unwrap_or(5000);
    let home = Path::new(env!("CARGO_TARGET_TMPDIR")).join(sessions.to_string());
    generator::generate(&home.join(".claude"), sessions)?;
    let bench = Bench { scratch: tempfile::tempdir_in(&home)?, home };

    println!("{:>10} {:>8}", "ms", "peak MiB");
    bench.once("sync")?;
    let largest = describe(&bench.open()?)?;
    // First, while this process is small: a child's peak is at least its parent's size.
    let whole_archive = [
        "audit",
        "rebuild",
        "restore --to restored",
        "backup copy",
        "--data-dir merged merge store",
        "export --parquet tables",
        "replay --json",
        "search --regex commit~0000",
    ];
    whole_archive.iter().try_for_each(|command| bench.once(command))?;
    bench.once("--data-dir copy vacuum")?;
    bench.once(&format!("--data-dir copy forget --yes {}", largest.id))?;

    let vocabulary = Vocabulary::new();
    let [rare, common] = [RARE_WORD, COMMON_WORD].map(|rank| vocabulary.word(rank).to_string());
    bench.queries(&largest, &rare, &common)?;
    bench.tools(&largest, &rare)?;
    library(&bench.open()?, &largest, &rare)?;
    bench.new_lines(&largest)
}

/// Says what the store holds, and returns its longest top-level session.
fn describe(store: &Store) -> Outcome<Session> {
    let stats = store.stats()?;
    let [source, log, derived] =
        [stats.archived_bytes, stats.log_bytes, stats.derived_bytes].map(|bytes| bytes / 1_000_000);
    let roots = store.sessions(&Scope::TopLevel, &Filter::default(), Page::ALL)?.items;
    let largest = roots.into_iter().max_by_key(|root| root.turn_count).ok_or("no sessions")?;
    println!(
        "{} sessions in {source} MB; log {log} MB, derived {derived} MB; the longest has {} turns",
        stats.counts.sessions, largest.turn_count
    );
    Ok(largest)
}

struct Bench {
    home: PathBuf,
    scratch: tempfile::TempDir,
}

impl Bench {
    fn open(&self) -> kinlog::Result<Store> {
        Store::open(self.scratch.path().join("store"))
    }

    /// In `command`, `~` stands for a space within a word.
    fn program(&self, command: &str) -> Command {
        let mut program = Command::new(env!("CARGO_BIN_EXE_kinlog"));
        program.args(command.split(' ').map(|word| word.replace('~', " ")));
        program.env_clear().env("HOME", &self.home).env("KINLOG_DATA_DIR", "store");
        program.current_dir(&self.scratch).stdout(Stdio::null()).stderr(Stdio::null());
        program
    }

    /// Runs one process to its end, and returns its peak memory.
    fn run(&self, command: &str) -> Outcome<u64> {
        let ended = self.program(command).spawn()?.wait4()?;
        if ended.status.success() {
            Ok(ended.rusage.maxrss)
        } else {
            Err(format!("{command} failed").into())
        }
    }

    fn once(&self, command: &str) -> Outcome {
        let started = Instant::now();
        let peak = self.run(command)?;
        report(command, started.elapsed(), &(peak >> 20).to_string());
        Ok(())
    }

    fn queries(&self, largest: &Session, rare: &str, common: &str) -> Outcome {
        let (id, project) = (&largest.id, largest.project_name().unwrap_or_default());
        let commands = [
            "sync".into(),
            "list-sessions --include-subagents --limit 500 --json".into(),
            format!("list-sessions --project {project}"),
            "list-projects".into(),
            format!("show {id}"),
            format!("show {id} --from {}", largest.turn_count / 2),
            format!("tree {id}"),
            format!("files {id}"),
            format!("resume {id}"),
            "stats".into(),
            "problems".into(),
            "orient".into(),
            "usage --by day".into(),
            "usage --by model".into(),
            "usage --by project".into(),
            "usage --by session".into(),
            format!("search {rare}"),
            format!("search {common}"),
            "search the".into(),
            "search \"of~the\"".into(),
            format!("search error~project:{project}~role:user"),
            format!("export {id} --format html --with-subagents"),
        ];
        commands.iter().try_for_each(|command| median(command, PROCESS_RUNS, || self.run(command)))
    }

    fn tools(&self, largest: &Session, word: &str) -> Outcome {
        let mut client = mcp::Client::start(self.program("mcp"))?;
        let (session, nothing) = (&json!({"session_id": largest.id}), &json!({}));
        let calls = [
            ("search_conversations", &json!({"query": word})),
            ("get_session_summary", session),
            ("get_turns", session),
            ("get_session", session),
            ("get_session_tree", session),
            ("list_sessions", nothing),
            ("list_projects", nothing),
            ("get_stats", nothing),
            ("get_analytics", &json!({"days": 0})),
        ];
        for (tool, arguments) in calls {
            median(&format!("MCP {tool}"), CALL_RUNS, || client.call(tool, arguments))?;
        }
        client.finish()
    }

    /// Grows a transcript line by line, under syncs and then under a watcher, and cuts it back.
    fn new_lines(&self, session: &Session) -> Outcome {
        let path = session.source_file.as_ref().ok_or("no file")?;
        let mut file = fs::File::options().append(true).open(path)?;
        let (len, mut number) = (file.metadata()?.len(), 0);
        let mut add_word = || -> Outcome<String> {
            number += 1;
            let word = format!("fresh{number}");
            let line = json!({"type": "user", "uuid": word, "message": {"content": word}});
            file.write_all(format!("{line}\n").as_bytes())?;
            Ok(word)
        };
        let timed = median("sync, after one new line", PROCESS_RUNS, || {
            add_word().and_then(|_| self.run("sync"))
        })
        .and_then(|()| self.watch(add_word));
        file.set_len(len)?;
        timed
    }

    fn watch(&self, mut add_word: impl FnMut() -> Outcome<String>) -> Outcome {
        let (store, mut watcher) = (self.open()?, self.program("sync --watch").spawn()?);
        let timed = median("sync --watch, from a new line to its hit", PROCESS_RUNS, || {
            let query = Query::parse(&add_word()?, &TimeZone::UTC)?;
            while store.search(&query, &SearchOptions::new(Page::first(1)))?.hits.total == 0 {
                if watcher.try_wait()?.is_some() {
                    return Err("the watcher ended".into());
                }
                sleep(Duration::from_millis(5));
            }
            Ok(())
        });
        watcher.kill()?;
        watcher.wait()?;
        timed
    }
}

fn library(store: &Store, session: &Session, word: &str) -> Outcome {
    fn time<T>(name: &str, query: impl Fn() -> kinlog::Result<T>) -> Outcome {
        median(&format!("Store::{name}"), CALL_RUNS, || Ok(query()?))
    }
    let (id, page, all) = (&session.id, Page::first(50), Filter::default());
    let (query, prices) = (Query::parse(word, &TimeZone::UTC)?, Prices::default());
    time("session", || store.session(id))?;
    time("sessions", || store.sessions(&Scope::TopLevel, &all, page))?;
    time("children", || store.children(id))?;
    time("ancestors", || store.ancestors(id))?;
    time("descendants", || store.descendants(id))?;
    time("tree", || store.tree(id, None))?;
    time("tree_usage", || store.tree_usage(id))?;
    time("turns", || store.turns(id, page))?;
    time("usage", || store.usage(Grouping::Day, &all, &TimeZone::UTC, &prices))?;
    time("search", || store.search(&query, &SearchOptions::new(Page::first(20))))?;
    time("stats", || store.stats())
}

fn median<T>(name: &str, runs: usize, mut run: impl FnMut() -> Outcome<T>) -> Outcome {
    let mut times = Vec::new();
    for _ in 0..runs {
        let started = Instant::now();
        black_box(run()?);
        times.push(started.elapsed());
    }
    times.sort();
    report(name, times[runs / 2], "-");
    Ok(())
}

fn report(name: &str, took: Duration, peak: &str) {
    println!("{:10.3} {peak:>8}  {}", took.as_secs_f64() * 1e3, name.replace('~', " "));
}
