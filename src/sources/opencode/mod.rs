//! OpenCode: a SQLite file, whose rows change in place. It also holds credentials, which are never
//! read.
//!
//! Older versions kept a file for each session, message and part, with the same ids and data.

mod row;
mod session;

use std::path::{Path, PathBuf};

use super::discovery::{ListJsonFiles, RowFile};
#[cfg(feature = "sqlite")]
use super::rows::{Database, Table};
use super::{
    Content, Discovery, Environment, FileName, Format, ReadMode, Source, rows, with_parts,
};

#[cfg(feature = "sqlite")]
const DATABASE: Database = Database {
    is_at: |parts| parts.last().is_some_and(|name| name.starts_with("opencode") && name.ends_with(".db")),
    tables: &[
        Table {
            name: "session",
            is_optional: false,
            key: &[],
            survey: "SELECT id, 512, * FROM session",
            joined_surveys: &[],
            queries: &["SELECT * FROM session WHERE id = ?1"],
            json: &[],
        },
        Table {
            name: "part",
            is_optional: false,
            key: &["id", "of_message"],
            survey: "SELECT session_id, octet_length(data), * FROM part",
            joined_surveys: &[],
            // A part may be captured long after its message, so it takes along what it needs of that.
            // A request's error goes with the last part, or with a row of nulls if there is none.
            queries: &["WITH facts AS MATERIALIZED (
                    SELECT id AS of_message, time_created AS message_created,
                        iif(json_valid(data), data ->> 'role', NULL) AS message_role,
                        iif(json_valid(data), data ->> 'modelID', NULL) AS message_model,
                        iif(json_valid(data), coalesce(data ->> '$.error.data.message',
                            data ->> '$.error.name'), NULL) AS error
                    FROM message WHERE session_id = ?1 ORDER BY time_created, id)
                SELECT part.*, of_message, message_created, message_role, message_model,
                    iif(error IS NOT NULL AND part.id IS
                        (SELECT max(id) FROM part WHERE message_id = of_message), error, NULL) AS message_error
                FROM facts LEFT JOIN part ON part.message_id = of_message
                WHERE part.id IS NOT NULL OR error IS NOT NULL
                ORDER BY message_created, of_message, part.id"],
            json: &["data"],
        },
        Table {
            name: "message",
            is_optional: false,
            key: &["id"],
            survey: "SELECT session_id, octet_length(data), * FROM message",
            joined_surveys: &[],
            queries: &["SELECT * FROM message WHERE session_id = ?1 ORDER BY time_created, id"],
            json: &["data"],
        },
        Table {
            name: "session_message",
            is_optional: true,
            key: &["id"],
            survey: "SELECT session_id, octet_length(data), * FROM session_message",
            joined_surveys: &[],
            queries: &["SELECT * FROM session_message WHERE session_id = ?1 ORDER BY time_created, id"],
            json: &["data"],
        },
    ],
};

pub(super) struct OpenCode;

impl Discovery for OpenCode {
    fn default_roots(&self, environment: &Environment) -> Vec<PathBuf> {
        let home = environment.folder_or("XDG_DATA_HOME", ".local/share").join("opencode");
        let chosen = environment.folder("OPENCODE_DB").map(|file| home.join(file));
        chosen.into_iter().chain([home]).collect()
    }

    fn recognise(&self, path: &Path, _: &dyn Fn() -> Vec<u8>) -> Option<FileName> {
        let stored = stored_session(path).map(|id| rows::stream(self, &format!("{id}.files")));
        stored.or_else(|| with_parts(path, |parts| rows::recognise(self, parts)))
    }

    #[cfg(feature = "sqlite")]
    fn database(&self) -> Option<&'static Database> {
        Some(&DATABASE)
    }

    fn session_files(&self, path: &Path, list: ListJsonFiles) -> Option<Vec<RowFile>> {
        let (storage, session) = (path.ancestors().nth(3)?, stored_session(path)?);
        let mut files = vec![("session_file", path.to_owned())];
        for message in list(&storage.join("message").join(session)) {
            let parts = list(&storage.join("part").join(message.file_stem()?));
            files.push(("message_file", message));
            files.extend(parts.into_iter().map(|part| ("part_file", part)));
        }
        Some(files)
    }

    fn skips_folder(&self, folder: &Path) -> bool {
        let above = match folder.file_name().and_then(|name| name.to_str()) {
            Some("bin" | "log" | "snapshot" | "worktree") => "share/opencode",
            Some("message" | "part") => "opencode/storage",
            _ => return false,
        };
        folder.parent().is_some_and(|parent| parent.ends_with(above))
    }
}

impl Source for OpenCode {
    fn name(&self) -> &'static str {
        "opencode"
    }

    fn version(&self) -> u32 {
        2
    }

    fn reading(&self, stream: &str, state: Option<&[u8]>) -> ReadMode {
        rows::reading(stream, |name| {
            session::Rows::default().reading(name.trim_end_matches(".files"), state)
        })
        .unwrap_or(ReadMode::Opaque(None))
    }

    fn content(&self, record: &str, part: u32) -> Content {
        row::content(record, part)
    }

    fn resume_words(&self) -> Option<&'static [&'static str]> {
        Some(&["opencode", "--session"])
    }
}

/// The session whose file in the older storage is at `path`.
fn stored_session(path: &Path) -> Option<String> {
    with_parts(path, |parts| {
        let [.., "storage", "session", _, file] = parts else { return None };
        file.strip_suffix(".json").filter(|id| id.starts_with("ses_")).map(str::to_owned)
    })
}
