//! A database as JSON Lines: a stream of rows for each session, and one that describes the schema.
//!
//! ```text
//! opencode-rows/ses_1.jsonl            {"table":"part","session":"ses_1","row":{"id":"prt_1",…}}
//! opencode-rows/database.schema.jsonl  {"table":"part","error":"no such column: data"}
//! ```
//! Once captured they are streams like any other, and restored copies of them can be synced.

use serde::{Deserialize, Serialize};

use super::json::{Object, Text};
use super::{FileName, Format, ReadMode, ReadResult, Record, SessionWriter, Source, Unreadable};

const SCHEMA: &str = "database.schema";

/// What is read of an agent's SQLite file. No other table is touched.
#[cfg(feature = "sqlite")]
pub(crate) struct Database {
    /// Whether the last parts of a path are those of the agent's file.
    pub is_at: fn(&[&str]) -> bool,
    /// In the order in which their rows are written.
    pub tables: &'static [Table],
}

#[cfg(feature = "sqlite")]
pub(crate) struct Table {
    pub name: &'static str,
    /// Whether some versions of the agent lack it.
    pub is_optional: bool,
    /// The columns of `queries` that tell one of a session's rows from the others.
    pub key: &'static [&'static str],
    /// Selects, for every row, its session, its size in bytes, and then all its columns.
    pub survey: &'static str,
    /// The same for each other table that `queries` read. One that does not fit is passed over.
    pub joined_surveys: &'static [&'static str],
    /// Each selects the rows of session `?1`, in order. The first that fits the schema is used.
    pub queries: &'static [&'static str],
    /// The columns that hold JSON, which is embedded as it is wherever it is an object or a list.
    pub json: &'static [&'static str],
}

/// The stream of a session's rows.
#[cfg(feature = "sqlite")]
pub(crate) fn session_stream(source: &dyn Source, session: &str) -> FileName {
    let escape = |byte: u8| match byte {
        b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' | b'-' | b'_' => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    stream(source, &session.bytes().map(escape).collect::<String>())
}

#[cfg(feature = "sqlite")]
pub(crate) fn schema_stream(source: &dyn Source) -> FileName {
    stream(source, SCHEMA)
}

pub(super) fn stream(source: &dyn Source, name: &str) -> FileName {
    let stream = format!("{}-rows/{name}.jsonl", source.name());
    FileName { home_path: stream.clone(), stream }
}

/// Recognises a restored stream of rows.
pub(super) fn recognise(source: &dyn Source, parts: &[&str]) -> Option<FileName> {
    let [.., folder, file] = parts else { return None };
    let name = file.strip_suffix(".jsonl")?;
    (folder.strip_suffix("-rows") == Some(source.name())).then(|| stream(source, name))
}

/// `None` unless `stream` is one of rows. `of_session` is given the name of a session's.
pub(super) fn reading(stream: &str, of_session: impl FnOnce(&str) -> ReadMode) -> Option<ReadMode> {
    let (folder, file) = stream.split_once('/')?;
    Some(match file.strip_suffix(".jsonl").filter(|_| folder.ends_with("-rows"))? {
        SCHEMA => Schema.reading(SCHEMA, None),
        name => of_session(name),
    })
}

/// One line of a session's stream.
#[derive(Default, Deserialize)]
#[serde(default, expecting = "an object")]
#[serde(bound(deserialize = "'de: 'a, T: Deserialize<'de> + Default"))]
pub(super) struct Line<'a, T> {
    pub table: Text<'a>,
    pub session: Text<'a>,
    pub row: Object<T>,
}

pub(super) fn unknown_table(name: &str) -> Unreadable {
    Unreadable::Unknown(format!("a row of {name:?} that is damaged or of unknown shape"))
}

/// Reports the tables that could not be read. The stream belongs to no session.
#[derive(Serialize, Deserialize)]
struct Schema;

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"), expecting = "an object")]
struct TableStatus<'a> {
    table: Text<'a>,
    error: Text<'a>,
}

impl Format for Schema {
    fn read(&mut self, record: Record, _: &mut SessionWriter) -> ReadResult {
        let TableStatus { table, error } = serde_json::from_str(record.text)?;
        let (table, Some(error)) = (&*table, error.get()) else { return Ok(()) };
        Err(Unreadable::Unknown(format!("an unknown schema, so {table:?} is not read: {error}")))
    }
}
