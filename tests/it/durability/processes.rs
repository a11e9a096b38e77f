//! Real processes, killed and interrupted.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Output, Stdio};
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use kinlog::Store;
use serde_json::{Value, json};

use crate::cli::Home;
use crate::rewrite::assert_sound;
use crate::support::{files_in, fixture, id};
use crate::sync::transcript::{Agent, ROOT, Transcript, noise};

const SIGKILL: i32 = 9;
const TURNS_PER_BATCH: u64 = 3;
const TURNS_PER_FILE: u64 = 31;

fn start(mut command: Command) -> std::process::Child {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

/// Runs commands one after another, and kills about half of them at some point of their run.
struct Victim<'a> {
    home: &'a Home,
    kills_left: &'a AtomicU64,
    seed: u64,
    patience: Duration,
}

impl Victim<'_> {
    fn is_wanted(&self) -> bool {
        self.kills_left.load(SeqCst) > 0
    }

    /// The answer, unless it was killed first.
    fn run(&mut self, arguments: &[&str], input: &str) -> Option<Value> {
        self.seed = self.seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        let deadline = Instant::now() + self.patience.mul_f64((self.seed >> 54) as f64 / 1024.0);
        let mut child = start(self.home.command(&[arguments, &["--json"]].concat()));
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        while Instant::now() < deadline && child.try_wait().unwrap().is_none() {
            thread::sleep(Duration::from_micros(500));
        }
        child.kill().unwrap();
        let Output { status, stdout, stderr } = child.wait_with_output().unwrap();
        let is_killed = status.signal() == Some(SIGKILL);
        self.patience = self.patience.mul_f64(if is_killed { 1.1 } else { 0.9 });
        if is_killed {
            let _ = self.kills_left.fetch_update(SeqCst, SeqCst, |left| left.checked_sub(1));
            return None;
        }
        let stderr = String::from_utf8_lossy(&stderr);
        if !status.success() || stderr.contains("panicked") {
            self.kills_left.store(0, SeqCst);
            panic!("{arguments:?}: {status}: {stderr}");
        }
        Some(serde_json::from_slice(&stdout).unwrap())
    }
}

fn batch(number: u64) -> String {
    let (session, at) = (format!("batch-{number}"), "2027-01-02T10:00:00Z");
    let turns = (0..TURNS_PER_BATCH).map(|turn| {
        json!({"type": "turn", "session": session, "id": format!("t{turn}"), "role": "user", "at": at, "text": "Hello."})
    });
    let start = json!({"type": "session_started", "session": session, "at": at});
    [start].into_iter().chain(turns).map(|event| format!("{event}\n")).collect()
}

/// Adds a new subagent to the agent's home, whole.
fn grow(agent: &Agent, number: u64) {
    let name = format!("a{number}");
    let lines = (0..TURNS_PER_FILE)
        .fold(Transcript::of_agent(&name), |lines, _| lines.says(&noise(number as u8, 300), 1));
    let draft = agent.scratch.folder.path().join(&name);
    let path = agent.path(&format!("{ROOT}/subagents/agent-{name}.jsonl"));
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&draft, lines.text()).and_then(|()| fs::rename(draft, path)).unwrap();
}

/// Asserts that at least `acknowledged` batches are there, and that all are whole.
fn check_batches(stats: &Value, acknowledged: u64) {
    let count = |source: &str| stats["sessions_by_source"][source].as_u64().unwrap_or(0);
    assert!(count("appended") >= acknowledged, "{acknowledged}: {stats}");
    let turns = count("appended") * TURNS_PER_BATCH + count("claude-code") * TURNS_PER_FILE;
    assert_eq!(stats["turns"], turns);
}

/// `KINLOG_KILLS=1000` makes it the long soak.
#[test]
fn syncs_an_appender_rewrites_and_readers_are_killed_at_once() {
    let kills = std::env::var("KINLOG_KILLS").map_or(40, |kills| kills.parse().unwrap());
    let (home, agent, kills_left) = (Home::new(), Agent::new(), AtomicU64::new(kills));
    let (files, acknowledged) = (AtomicU64::new(0), AtomicU64::new(0));
    let source = agent.home().to_str().unwrap().to_owned();
    let victim = |seed| Victim {
        home: &home,
        kills_left: &kills_left,
        seed,
        patience: Duration::from_millis(40),
    };
    let syncer = |victim: &mut Victim| {
        grow(&agent, files.fetch_add(1, SeqCst));
        victim.run(&["sync", &source], "");
    };
    let appender = |victim: &mut Victim| {
        // A batch whose fate is unknown is sent again, as a runtime would.
        let answer = victim.run(&["append"], &batch(acknowledged.load(SeqCst)));
        acknowledged.fetch_add(answer.is_some().into(), SeqCst);
    };
    let rewriter = |victim: &mut Victim| {
        victim.run(&[["vacuum", "rebuild"][(victim.seed >> 40) as usize % 2]], "");
    };
    let reader = |victim: &mut Victim| {
        let known = acknowledged.load(SeqCst);
        victim.run(&["stats"], "").inspect(|stats| check_batches(stats, known));
        victim.run(&["search", "hello", "--limit", "1"], "").inspect(|found| {
            assert!(found["total"].as_u64().unwrap() % TURNS_PER_BATCH == 0);
        });
    };
    let parts: [&(dyn Fn(&mut Victim) + Sync); 6] =
        [&syncer, &syncer, &appender, &rewriter, &reader, &reader];
    thread::scope(|scope| {
        for (part, mut victim) in parts.into_iter().zip((0..).map(victim)) {
            scope.spawn(move || {
                while victim.is_wanted() {
                    part(&mut victim);
                }
            });
        }
    });

    let (acknowledged, files) = (acknowledged.into_inner(), files.into_inner());
    println!("{kills} kills; {acknowledged} batches acknowledged; {files} files");
    home.json(&["sync", &source]);
    check_batches(&home.json(&["stats"]), acknowledged);
    let (store, restored) = (Store::open(home.data_dir()).unwrap(), home.path().join("restored"));
    for number in 0..acknowledged {
        store.session(&id(&format!("batch-{number}"))).unwrap();
    }
    assert_eq!(store.stats().unwrap().by_source["claude-code"].turns, files * TURNS_PER_FILE);
    store.restore(&store.all_files().unwrap(), &restored).unwrap();
    assert!(files_in(&restored) == files_in(&agent.home()));
    assert_sound(&store);
}

/// Sends Ctrl-C to a command that is under way, and cannot finish before that.
fn interrupt(home: &Home, arguments: &[&str]) -> String {
    let lock = |name| File::open(home.data_dir().join("log").join(name)).unwrap();
    let writers = lock("LOCK");
    writers.lock().unwrap();
    let mut child = start(home.command(arguments));
    while lock("CAPTURE").try_lock().is_ok() && child.try_wait().unwrap().is_none() {
        thread::sleep(Duration::from_millis(2));
    }
    let signal = format!("kill -INT {}", child.id());
    assert!(Command::new("sh").args(["-c", &signal]).status().unwrap().success());
    writers.unlock().unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(1), "{arguments:?}");
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn ctrl_c_leaves_finished_work_in_place() {
    let (home, agent) = (Home::with("demo"), Agent::new());
    let sessions = || home.json(&["stats"])["sessions"].as_u64().unwrap();
    let log = || files_in(&home.data_dir().join("log"));
    let before = log();
    for rewrite in [
        &["vacuum"][..],
        &["forget", "04fb", "--yes"],
        &["sync", "--reparse", fixture("demo").to_str().unwrap()],
    ] {
        assert!(interrupt(&home, rewrite).contains("interrupted"));
        assert!(log() == before && !fs::exists(home.data_dir().join("log/NEXT")).unwrap());
    }

    for number in 0..20 {
        grow(&agent, number);
    }
    let source = agent.home();
    let sync = ["sync", source.to_str().unwrap()];
    assert!(interrupt(&home, &sync).contains("interrupted"));
    let kept = sessions();
    home.json(&["audit"]);
    assert_eq!(home.json(&sync)["files_changed"], 27 - kept, "only the rest is read");
    assert_eq!(sessions(), 27);
}
