//! Maka. A session's header and its messages each lie in a file or in a database, by the era.
//!
//! | Era | Header | Messages |
//! |---|---|---|
//! | first | line 1 of `session.jsonl` | its other lines |
//! | second | `sessions.sqlite` | `session.jsonl` |
//! | third | `runtime.sqlite` | `runtime.sqlite` |

mod header;
mod messages;

use std::path::{Path, PathBuf};

#[cfg(feature = "sqlite")]
use super::rows::{Database, Table};
use messages::Messages;

use super::{
    Content, Discovery, Environment, FileName, Format, ReadMode, Source, first_line_has, rows,
    with_parts,
};

#[cfg(feature = "sqlite")]
const DATABASE: Database = Database {
    is_at: |parts| {
        matches!(parts, [.., "workspaces", _, name] | [.., "default", name]
            if matches!(*name, "runtime.sqlite" | "sessions.sqlite"))
    },
    tables: &[
        Table {
            name: "session_metadata",
            is_optional: false,
            key: &[],
            survey: "SELECT session_id, octet_length(payload_json), * FROM session_metadata",
            joined_surveys: &[],
            queries: &["SELECT * FROM session_metadata WHERE session_id = ?1"],
            json: &["payload_json"],
        },
        Table {
            name: "session_messages",
            is_optional: true,
            key: &["sequence"],
            survey: "SELECT session_id, octet_length(record_json), * FROM session_messages",
            joined_surveys: &["SELECT session_id, octet_length(data), * FROM session_message_chunks"],
            // A long record is a stub, and its bytes lie in chunks that may end inside a character.
            queries: &[
                "SELECT *, (SELECT group_concat(CAST(data AS TEXT), '' ORDER BY chunk_index)
                        FROM session_message_chunks AS chunk
                        WHERE chunk.session_id = ?1 AND chunk.sequence = message.sequence) AS joined_json
                    FROM session_messages AS message WHERE session_id = ?1 ORDER BY sequence",
                "SELECT * FROM session_messages WHERE session_id = ?1 ORDER BY sequence",
            ],
            json: &["record_json", "joined_json"],
        },
    ],
};

pub(super) struct Maka;

impl Discovery for Maka {
    fn default_roots(&self, environment: &Environment) -> Vec<PathBuf> {
        let applications = if cfg!(target_os = "macos") {
            environment.home.join("Library/Application Support")
        } else if cfg!(windows) {
            environment.folder_or("APPDATA", "AppData/Roaming")
        } else {
            environment.folder_or("XDG_CONFIG_HOME", ".config")
        };
        vec![applications.join("Maka/workspaces")]
    }

    fn recognise(&self, path: &Path, head: &dyn Fn() -> Vec<u8>) -> Option<FileName> {
        with_parts(path, |parts| {
            let (workspace, id) = match *parts {
                [.., "workspaces", workspace, "sessions", id, "session.jsonl"] => (workspace, id),
                [.., id, "session.jsonl"]
                    if [r#""workspaceRoot""#, r#""session_transcript""#]
                        .iter()
                        .any(|mark| first_line_has(head, &[mark])) =>
                {
                    ("default", id)
                }
                _ => return rows::recognise(self, parts),
            };
            let stream = format!("sessions/{id}/session.jsonl");
            Some(FileName { home_path: format!("workspaces/{workspace}/{stream}"), stream })
        })
    }

    #[cfg(feature = "sqlite")]
    fn database(&self) -> Option<&'static Database> {
        Some(&DATABASE)
    }
}

impl Source for Maka {
    fn name(&self) -> &'static str {
        "maka"
    }

    fn version(&self) -> u32 {
        2
    }

    fn reading(&self, stream: &str, state: Option<&[u8]>) -> ReadMode {
        let of_session = |id: &str| Messages::default().reading(id, state);
        rows::reading(stream, of_session)
            .unwrap_or_else(|| of_session(stream.split('/').nth(1).unwrap_or(stream)))
    }

    fn content(&self, record: &str, _part: u32) -> Content {
        messages::content(record)
    }
}
