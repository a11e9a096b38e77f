//! ccvault's archive, which holds history whose files are gone.
//!
//! It keeps most turns' original lines. Those are read by their own agent's adapter, so a turn or a
//! response gets the id that it has in the agent's file, and counts once when both are synced.

mod agent;
mod content;
mod import;
mod row;

use std::path::{Path, PathBuf};

#[cfg(feature = "sqlite")]
use super::rows::{Database, Table};
use super::{
    Content, Discovery, Environment, FileName, Format, ReadMode, Source, rows, with_parts,
};

/// A session's turns in an order, each with its place and some columns of its tool calls.
#[cfg(feature = "sqlite")]
macro_rules! turns {
    ($order:literal, $($column:literal),*) => {
        concat!(
            "WITH calls AS MATERIALIZED (SELECT turn_id, json_group_array(json_object(",
            $("'", $column, "', CAST(", $column, " AS TEXT), ",)*
            "'tool_name', tool_name) ORDER BY id) AS tool_uses
                FROM tool_uses WHERE session_id = ?1 GROUP BY turn_id),
            places AS MATERIALIZED (SELECT rowid AS turn, row_number() OVER (ORDER BY ", $order, ") - 1 AS place
                FROM turns WHERE session_id = ?1 ORDER BY place)
            SELECT turns.*, place, tool_uses
            FROM places CROSS JOIN turns ON turns.rowid = turn LEFT JOIN calls ON turn_id = turns.id
            ORDER BY place"
        )
    };
}

/// Its version numbers do not tell its schemas apart, so the queries try the columns.
#[cfg(feature = "sqlite")]
const DATABASE: Database = Database {
    is_at: |parts| parts.last() == Some(&"ccvault.db"),
    tables: &[
        Table {
            name: "sessions",
            is_optional: false,
            key: &[],
            survey: "SELECT id, 512, * FROM sessions",
            joined_surveys: &["SELECT sessions.id, 0, projects.path
                FROM sessions JOIN projects ON projects.id = project_id"],
            queries: &["SELECT sessions.*, projects.path AS project_path
                FROM sessions LEFT JOIN projects ON projects.id = project_id WHERE sessions.id = ?1"],
            json: &[],
        },
        Table {
            name: "turns",
            is_optional: false,
            key: &["id"],
            survey: "SELECT session_id, octet_length(raw_json), * FROM turns",
            joined_surveys: &["SELECT session_id, 0, * FROM tool_uses"],
            queries: &[
                turns!("ordinal", "file_path", "tool_use_id", "input_json", "result_content", "is_error"),
                turns!("ordinal", "file_path", "tool_use_id", "input_json", "result_content"),
                turns!("ordinal", "file_path"),
                turns!("rowid", "file_path"),
            ],
            json: &["raw_json", "tool_uses"],
        },
    ],
};

pub(super) struct Ccvault;

impl Discovery for Ccvault {
    /// It is brought over once, when asked for.
    fn default_roots(&self, _: &Environment) -> Vec<PathBuf> {
        Vec::new()
    }

    fn recognise(&self, path: &Path, _: &dyn Fn() -> Vec<u8>) -> Option<FileName> {
        with_parts(path, |parts| rows::recognise(self, parts))
    }

    #[cfg(feature = "sqlite")]
    fn database(&self) -> Option<&'static Database> {
        Some(&DATABASE)
    }
}

impl Source for Ccvault {
    fn name(&self) -> &'static str {
        "ccvault"
    }

    /// It rises with the version of any adapter that it relies on.
    fn version(&self) -> u32 {
        agent::Agent::ALL.iter().map(|agent| agent.source().version()).sum()
    }

    fn reading(&self, stream: &str, state: Option<&[u8]>) -> ReadMode {
        rows::reading(stream, |name| import::Import::default().reading(name, state))
            .unwrap_or(ReadMode::Opaque(None))
    }

    fn content(&self, record: &str, part: u32) -> Content {
        content::of(record, part)
    }
}
