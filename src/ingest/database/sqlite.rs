//! Reads another program's SQLite file, at rest or while that program writes it.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use parking_lot::Mutex;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode, OpenFlags, Row, Statement};

use super::line::{self, unreadable};
use crate::ingest::input::stamp_of;
use crate::model::{ChangeToken, FileStamp, Time, codec};
use crate::sources::rows::{Database, Table};

/// A commit is in the write-ahead log a moment before readers can see it.
const COMMIT_TIME: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    /// A file at rest is read without locks, for which SQLite would leave side files in the agent's
    /// folder. Reading fails if the file changes.
    Traceless,
    Shared,
}

pub(super) struct Sqlite {
    path: PathBuf,
    /// What the file has to stay, if it is read without locks.
    frozen: Option<FileStamp>,
    idle: Mutex<Vec<Connection>>,
    /// Each table that the file has or should have, and its query or why none fits.
    tables: Vec<(&'static Table, Result<&'static str, String>)>,
}

/// Stands for all of a session's rows.
#[derive(Default, Clone, Copy)]
pub(super) struct Summary {
    pub bytes: u64,
    pub hash: i64,
}

impl Summary {
    fn add(&mut self, other: Self) {
        self.bytes += other.bytes;
        self.hash = self.hash.wrapping_add(other.hash);
    }
}

/// What a side file holds beyond the database, if anything.
fn pending(path: &Path, suffix: &str) -> Option<Metadata> {
    let mut side = OsString::from(path);
    side.push(suffix);
    fs::metadata(side).ok().filter(|side| side.len() > 0)
}

/// The stamp of a database together with its write-ahead log.
pub(in crate::ingest) fn stamp(path: &Path) -> io::Result<FileStamp> {
    let log = pending(&fs::canonicalize(path)?, "-wal");
    let mut stamp = stamp_of(&fs::metadata(path)?);
    if let Some(log) = log {
        let FileStamp { size, modified_ns, .. } = stamp_of(&log);
        (stamp.size, stamp.modified_ns) = (stamp.size + size, stamp.modified_ns.max(modified_ns));
        if log.modified()?.elapsed().is_ok_and(|age| age < COMMIT_TIME) {
            // A commit may be under way, so the next sync has to look again.
            stamp.change = ChangeToken::unsettled(Time::now());
        }
    }
    Ok(stamp)
}

impl Sqlite {
    pub fn open(path: &Path, database: &'static Database, access: Access) -> io::Result<Self> {
        // Side files lie beside the file itself, not beside a link to it.
        let path = fs::canonicalize(path)?;
        let stamp = stamp_of(&fs::metadata(&path)?);
        let is_at_rest = pending(&path, "-wal").or_else(|| pending(&path, "-journal")).is_none();
        let frozen = (is_at_rest && access == Access::Traceless).then_some(stamp);
        let mut sqlite = Self { path, frozen, idle: Mutex::default(), tables: Vec::new() };
        sqlite.tables = sqlite.read(|connection| {
            let mut tables = Vec::new();
            for table in database.tables {
                if connection.table_exists(None, table.name).map_err(unreadable)?
                    || !table.is_optional
                {
                    tables.push((table, fitting_query(connection, table)?));
                }
            }
            Ok(tables)
        })?;
        Ok(sqlite)
    }

    pub fn is_understood(&self) -> bool {
        self.tables.iter().all(|(table, query)| query.is_ok() || table.is_optional)
    }

    /// Whether the file changed while it was read without locks.
    pub fn was_disturbed(&self) -> bool {
        let now = || fs::metadata(&self.path).ok().map(|metadata| stamp_of(&metadata));
        self.frozen.is_some() && self.frozen != now()
    }

    /// A line for each table.
    pub fn schema(&self) -> String {
        let finding = |(table, query): &(&Table, Result<_, String>)| {
            format!(
                "{}\n",
                serde_json::json!({ "table": table.name, "error": query.as_ref().err() })
            )
        };
        self.tables.iter().map(finding).collect()
    }

    /// Every session that has rows. It reads every column, because an agent may change a row and
    /// leave its size and its times as they were.
    pub fn survey(&self) -> io::Result<BTreeMap<String, Summary>> {
        let sessions = self.read(|connection| {
            let mut sessions = BTreeMap::new();
            for (table, _) in self.readable() {
                let statement = connection.prepare(table.survey).map_err(unreadable)?;
                summarise(statement, &mut sessions).map_err(unreadable)?;
            }
            let mut joined = BTreeMap::new();
            for survey in self.readable().flat_map(|(table, _)| table.joined_surveys) {
                if let Ok(statement) = prepare(connection, survey)? {
                    summarise(statement, &mut joined).map_err(unreadable)?;
                }
            }
            // Rows that nothing is joined to make no session.
            for (session, more) in joined {
                sessions.entry(session).and_modify(|summary| summary.add(more));
            }
            Ok(sessions)
        })?;
        self.check()?;
        Ok(sessions)
    }

    /// Gives `take` each of a session's rows, as a line. The caller has to [`check`](Self::check)
    /// before it relies on them.
    pub fn lines(
        &self,
        session: &str,
        mut take: impl FnMut(&mut Vec<u8>) -> io::Result<()>,
    ) -> io::Result<()> {
        self.read(|connection| {
            let mut line = Vec::new();
            for (table, query) in self.readable() {
                let mut statement = connection.prepare_cached(query).map_err(unreadable)?;
                let mut rows = statement.query([session]).map_err(unreadable)?;
                while let Some(row) = rows.next().map_err(unreadable)? {
                    line.clear();
                    line::push_row(table, session, row, &mut line)?;
                    take(&mut line)?;
                }
            }
            Ok(())
        })
    }

    pub fn check(&self) -> io::Result<()> {
        if self.was_disturbed() {
            return Err(io::Error::other("it changed while it was being read"));
        }
        Ok(())
    }

    fn readable(&self) -> impl Iterator<Item = (&'static Table, &'static str)> {
        self.tables.iter().filter_map(|(table, query)| Some((*table, *query.as_ref().ok()?)))
    }

    /// Runs `work` in one transaction, on a connection that no other thread is using.
    fn read<T>(&self, work: impl FnOnce(&Connection) -> io::Result<T>) -> io::Result<T> {
        let idle = self.idle.lock().pop();
        let mut connection = idle.map_or_else(|| self.connect(), Ok).map_err(unreadable)?;
        let outcome = work(&*connection.transaction().map_err(unreadable)?);
        self.idle.lock().push(connection);
        outcome
    }

    fn connect(&self) -> rusqlite::Result<Connection> {
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        if self.frozen.is_none() {
            return Connection::open_with_flags(&self.path, flags);
        }
        let bytes = self.path.as_os_str().as_encoded_bytes();
        let escaped: String = bytes.iter().map(|byte| format!("%{byte:02X}")).collect();
        let uri = format!("file:{escaped}?immutable=1");
        Connection::open_with_flags(uri, flags | OpenFlags::SQLITE_OPEN_URI)
    }
}

/// Adds each row of a survey to the summary of its session.
fn summarise(
    mut survey: Statement,
    sessions: &mut BTreeMap<String, Summary>,
) -> rusqlite::Result<()> {
    let (mut rows, mut scratch) = (survey.query([])?, Vec::new());
    while let Some(row) = rows.next()? {
        let Ok(session) = row.get::<_, String>(0) else { continue };
        let bytes = row.get::<_, u32>(1).unwrap_or_default().into();
        let hash = hash_row(row, &mut scratch)?;
        sessions.entry(session).or_default().add(Summary { bytes, hash });
    }
    Ok(())
}

/// Text is reduced to a checksum first, which takes less time than SQLite does to read it.
fn hash_row(row: &Row, scratch: &mut Vec<u8>) -> rusqlite::Result<i64> {
    scratch.clear();
    for column in 2..row.as_ref().column_count() {
        let value = match row.get_ref(column)? {
            ValueRef::Null => continue,
            ValueRef::Integer(number) => number.cast_unsigned(),
            ValueRef::Real(number) => number.to_bits(),
            ValueRef::Text(bytes) | ValueRef::Blob(bytes) => {
                (bytes.len() as u64) << 32 | u64::from(crc32fast::hash(bytes))
            }
        };
        scratch.push(column as u8);
        scratch.extend(value.to_le_bytes());
    }
    Ok(i64::from_le_bytes(codec::truncated(blake3::hash(scratch))))
}

/// The inner error says what the schema lacks.
fn fitting_query(
    connection: &Connection,
    table: &Table,
) -> io::Result<Result<&'static str, String>> {
    if let Err(lack) = prepare(connection, table.survey)? {
        return Ok(Err(lack));
    }
    let mut last_lack = String::new();
    for &query in table.queries {
        match prepare(connection, query)? {
            Ok(_) => return Ok(Ok(query)),
            Err(lack) => last_lack = lack,
        }
    }
    Ok(Err(last_lack))
}

/// The inner error says what the schema lacks.
fn prepare<'a>(
    connection: &'a Connection,
    query: &str,
) -> io::Result<Result<Statement<'a>, String>> {
    match connection.prepare(query) {
        Ok(statement) => Ok(Ok(statement)),
        Err(rusqlite::Error::SqlInputError { msg, .. }) => Ok(Err(msg)),
        Err(error) if error.sqlite_error_code() == Some(ErrorCode::Unknown) => {
            Ok(Err(error.to_string()))
        }
        Err(error) => Err(unreadable(error)),
    }
}
