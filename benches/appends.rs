//! Durable appends and child lookups, beside SQLite: `cargo bench --bench appends [-- JOB...]`.
//!
//! The jobs are `single`, `threads`, `batches` and `children`. The two stores take turns on the same
//! data, in the folder that `TMPDIR` names, and each figure is the median of its rounds.

use std::hint::black_box;
use std::path::Path;
use std::sync::Mutex;
use std::thread;
use std::time::Instant;

use kinlog::{Event, Role, SessionId, SessionStarted, Store, SubagentParent, Time, Turn, Usage};
use rusqlite::{Connection, params};

const ROUNDS: usize = 7;
const WORDS_PER_TURN: usize = 60;
const CHILDREN_PER_PARENT: usize = 4;
const LOOKUPS_PER_ROUND: usize = 100_000;
const ACTIVE_PARENTS: usize = 2_000;

/// A session, and its parent if it has one.
type Spawn = (SessionId, Option<SessionId>);

trait Contender: Sync {
    fn start_sessions(&self, sessions: &[Spawn]);
    /// One durable transaction.
    fn append(&self, session: &SessionId, turns: Vec<Turn>);
    fn count_children(&self, parent: &SessionId) -> usize;
}

impl Contender for Store {
    fn start_sessions(&self, sessions: &[Spawn]) {
        let events = sessions.iter().flat_map(|(id, parent)| {
            let relation = parent.clone().map(|parent| Event::new(id, SubagentParent::new(parent)));
            [Event::new(id, SessionStarted::at(Time::now()))].into_iter().chain(relation)
        });
        Store::append(self, events).unwrap();
    }

    fn append(&self, session: &SessionId, turns: Vec<Turn>) {
        Store::append(self, turns.into_iter().map(|turn| Event::new(session, turn))).unwrap();
    }

    fn count_children(&self, parent: &SessionId) -> usize {
        black_box(self.children(parent).unwrap()).len()
    }
}

/// Threads share one connection, which is faster than several that retry on `SQLITE_BUSY`.
struct Sqlite(Mutex<Connection>);

impl Sqlite {
    /// The index covers the lookup, and the cache is as large as kinlog's.
    fn open(folder: &Path) -> Self {
        let connection = Connection::open(folder.join("sessions.sqlite")).unwrap();
        let schema = "
            PRAGMA journal_mode = WAL;
            PRAGMA synchronous = FULL;
            PRAGMA cache_size = -32768;
            CREATE TABLE IF NOT EXISTS sessions (id TEXT PRIMARY KEY, parent TEXT, started INTEGER);
            CREATE INDEX IF NOT EXISTS children ON sessions (parent, started, id);
            CREATE TABLE IF NOT EXISTS turns (
                session TEXT, id TEXT, role TEXT, at INTEGER, text TEXT, model TEXT,
                input_tokens INTEGER, output_tokens INTEGER, UNIQUE (session, id)
            );";
        connection.execute_batch(schema).unwrap();
        Self(Mutex::new(connection))
    }

    fn insert<T>(&self, sql: &str, rows: &[T], run: impl Fn(&mut rusqlite::Statement, &T)) {
        let connection = self.0.lock().unwrap();
        connection.prepare_cached("BEGIN").unwrap().execute([]).unwrap();
        let mut statement = connection.prepare_cached(sql).unwrap();
        for row in rows {
            run(&mut statement, row);
        }
        connection.prepare_cached("COMMIT").unwrap().execute([]).unwrap();
    }
}

impl Contender for Sqlite {
    fn start_sessions(&self, sessions: &[Spawn]) {
        self.insert("INSERT INTO sessions VALUES (?, ?, ?)", sessions, |insert, (id, parent)| {
            let row = params![id.as_str(), parent.as_deref(), Time::now().microseconds()];
            insert.execute(row).unwrap();
        });
    }

    fn append(&self, session: &SessionId, turns: Vec<Turn>) {
        self.insert("INSERT INTO turns VALUES (?, ?, ?, ?, ?, ?, ?, ?)", &turns, |insert, turn| {
            let usage = turn.usage.unwrap();
            let row = params![
                session.as_str(),
                turn.id.as_str(),
                turn.role.name(),
                turn.at.microseconds(),
                turn.blocks[0].text(),
                turn.model,
                usage.input_tokens as i64,
                usage.output_tokens as i64,
            ];
            insert.execute(row).unwrap();
        });
    }

    fn count_children(&self, parent: &SessionId) -> usize {
        let connection = self.0.lock().unwrap();
        let sql = "SELECT id FROM sessions WHERE parent = ? ORDER BY started, id";
        let mut select = connection.prepare_cached(sql).unwrap();
        let rows = select.query_map([parent.as_str()], |row| row.get::<_, String>(0)).unwrap();
        black_box(rows.map(Result::unwrap).collect::<Vec<_>>()).len()
    }
}

/// kinlog, then SQLite.
fn contenders(folder: &Path) -> [Box<dyn Contender>; 2] {
    [Box::new(Store::open(folder.join("store")).unwrap()), Box::new(Sqlite::open(folder))]
}

/// Makes the same ids and text on every run.
struct Writer {
    noise: blake3::OutputReader,
    vocabulary: Vec<String>,
}

impl Writer {
    fn new() -> Self {
        let mut writer = Self { noise: blake3::Hasher::new().finalize_xof(), vocabulary: vec![] };
        for _ in 0..20_000 {
            let letters = 2 + writer.below(9);
            let word = (0..letters).map(|_| char::from(b'a' + writer.below(26) as u8)).collect();
            writer.vocabulary.push(word);
        }
        writer
    }

    fn below(&mut self, limit: usize) -> usize {
        let mut bytes = [0; 4];
        self.noise.fill(&mut bytes);
        u32::from_le_bytes(bytes) as usize % limit
    }

    /// As long and as scattered as a UUID.
    fn id(&mut self) -> String {
        let mut bytes = [0; 16];
        self.noise.fill(&mut bytes);
        format!("{:036x}", u128::from_le_bytes(bytes))
    }

    /// Word frequencies fall off as in a natural language.
    fn turn(&mut self) -> Turn {
        let mut text = String::new();
        for _ in 0..WORDS_PER_TURN {
            let rank = (self.vocabulary.len() as f64).powf(self.below(1000) as f64 / 1000.0);
            text.extend([&self.vocabulary[rank as usize], " "]);
        }
        let usage = Usage { input_tokens: 900, output_tokens: 80, ..Usage::default() };
        Turn::text(self.id().parse().unwrap(), Role::Assistant, Time::now(), text)
            .costing("claude-sonnet-4-5", usage)
    }
}

fn median(mut rates: Vec<f64>) -> f64 {
    rates.sort_by(f64::total_cmp);
    rates[rates.len() / 2]
}

fn report(job: &str, rates: [Vec<f64>; 2]) {
    let [kinlog, sqlite] = rates.map(median);
    println!("{job:<48} {kinlog:>10.0} {sqlite:>10.0} {:>6.2}x", kinlog / sqlite);
}

/// In each round, each thread makes `commits` commits of `turns` turns to a new session.
fn appends(job: &str, threads: usize, commits: usize, turns: usize) {
    let folder = tempfile::tempdir().unwrap();
    let (contenders, mut writer) = (contenders(folder.path()), Writer::new());
    let mut rates = [vec![], vec![]];
    for _ in 0..ROUNDS {
        let sessions: Vec<Spawn> =
            (0..threads).map(|_| (writer.id().parse().unwrap(), None)).collect();
        let mut batch = |_| (0..turns).map(|_| writer.turn()).collect::<Vec<_>>();
        let work: Vec<Vec<_>> =
            (0..threads).map(|_| (0..commits).map(&mut batch).collect()).collect();
        for (contender, rates) in contenders.iter().zip(&mut rates) {
            contender.start_sessions(&sessions);
            let (work, started) = (work.clone(), Instant::now());
            thread::scope(|scope| {
                for ((session, _), batches) in sessions.iter().zip(work) {
                    scope.spawn(|| {
                        for batch in batches {
                            contender.append(session, batch);
                        }
                    });
                }
            });
            rates.push((threads * commits * turns) as f64 / started.elapsed().as_secs_f64());
        }
    }
    report(job, rates);
}

/// Looks up random parents in a reopened store: first among as many at every size, which shows the
/// cost of the size alone, and then among all, which outgrow the caches.
fn lookups(session_count: usize) {
    let (folder, mut writer) = (tempfile::tempdir().unwrap(), Writer::new());
    let ids: Vec<SessionId> = (0..session_count).map(|_| writer.id().parse().unwrap()).collect();
    let families: Vec<_> = ids.chunks_exact(CHILDREN_PER_PARENT + 1).collect();
    let spawns = families.iter().flat_map(|family| {
        family.iter().map(|id| (id.clone(), Some(family[0].clone()).filter(|parent| parent != id)))
    });
    let spawns: Vec<Spawn> = spawns.collect();
    for contender in contenders(folder.path()) {
        for sessions in spawns.chunks(50_000) {
            contender.start_sessions(sessions);
        }
    }

    let contenders = contenders(folder.path());
    for (asked, which) in [(ACTIVE_PARENTS, "an active parent"), (families.len(), "any parent")] {
        let mut rates = [vec![], vec![]];
        for _ in 0..ROUNDS {
            let mut parent = |_| SessionId::new(&*families[writer.below(asked)][0]).unwrap();
            let parents: Vec<_> = (0..LOOKUPS_PER_ROUND).map(&mut parent).collect();
            for (contender, rates) in contenders.iter().zip(&mut rates) {
                let started = Instant::now();
                let found: usize = parents.iter().map(|id| contender.count_children(id)).sum();
                rates.push(parents.len() as f64 / started.elapsed().as_secs_f64());
                assert_eq!(found, parents.len() * CHILDREN_PER_PARENT);
            }
        }
        report(&format!("children of {which}, {session_count} sessions"), rates);
    }
}

fn main() {
    let jobs: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let is_wanted = |job: &str| jobs.is_empty() || jobs.iter().any(|wanted| wanted == job);
    println!("{:<48} {:>10} {:>10} {:>7}", "per second", "kinlog", "SQLite", "ratio");
    if is_wanted("single") {
        appends("turns, one to a commit", 1, 2000, 1);
    }
    if is_wanted("threads") {
        appends("turns, one to a commit, eight threads", 8, 400, 1);
    }
    if is_wanted("batches") {
        appends("turns, 1,000 to a commit", 1, 100, 1000);
    }
    if is_wanted("children") {
        for sessions in [10_000, 100_000, 1_000_000] {
            lookups(sessions);
        }
    }
}
