//! OpenCode: a SQLite file, whose rows change in place. It also holds credentials, which are never read.
//!
//! Each part of a message is a turn, and a tool's part is two: the call and its result.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::conversation::{Conversation, Format};
use super::json::{Count, Flag, Object, Raw, Text, parse, text_or_json};
use super::rows::{self, Line};
#[cfg(feature = "sqlite")]
use super::rows::{Database, Table};
use super::{
    Content, Environment, Output, Reading, Recognised, Record, Source, Unreadable, blocks, command,
    with_parts,
};
use crate::model::{
    Block, CallId, ImportedTurn, Response, Revealed, Role, SessionId, SubagentParent, Task, Time,
    TitleKind, TurnId, Usage,
};

#[cfg(feature = "sqlite")]
const DATABASE: Database = Database {
    is_at: |parts| parts.last().is_some_and(|name| name.starts_with("opencode") && name.ends_with(".db")),
    tables: &[
        Table {
            name: "session",
            is_optional: false,
            survey: "SELECT id, 512, * FROM session",
            queries: &["SELECT * FROM session WHERE id = ?1 AND time_created IS NOT NULL"],
            json: &[],
        },
        Table {
            name: "part",
            is_optional: false,
            survey: "SELECT session_id, octet_length(data), id, time_updated FROM part",
            // A part may be captured long after its message, so it takes along what it needs of that.
            // A request's error goes with the last part, or with a row of nulls if there is none.
            queries: &["WITH facts AS MATERIALIZED (SELECT id AS of_message, time_created AS message_created,
                        iif(json_valid(data), data ->> 'role', NULL) AS message_role,
                        iif(json_valid(data), data ->> 'modelID', NULL) AS message_model,
                        iif(json_valid(data), coalesce(data ->> '$.error.data.message', data ->> '$.error.name'), NULL) AS error
                    FROM message WHERE session_id = ?1 ORDER BY time_created, id)
                SELECT part.*, of_message, message_created, message_role, message_model,
                    iif(error IS NOT NULL AND part.id IS (SELECT max(id) FROM part WHERE message_id = of_message),
                        error, NULL) AS message_error
                FROM facts LEFT JOIN part ON part.message_id = of_message
                WHERE part.id IS NOT NULL OR error IS NOT NULL
                ORDER BY message_created, of_message, part.id"],
            json: &["data"],
        },
        Table {
            name: "message",
            is_optional: false,
            survey: "SELECT session_id, octet_length(data), id, time_updated FROM message",
            queries: &["SELECT * FROM message WHERE session_id = ?1 ORDER BY time_created, id"],
            json: &["data"],
        },
        Table {
            name: "session_message",
            is_optional: true,
            survey: "SELECT session_id, octet_length(data), id, time_updated FROM session_message",
            queries: &["SELECT * FROM session_message WHERE session_id = ?1 ORDER BY time_created, id"],
            json: &["data"],
        },
    ],
};

/// Types of part that mark a step or a snapshot. A step's tokens are on its message too.
const BOOKKEEPING: [&str; 7] =
    ["agent", "compaction", "patch", "retry", "snapshot", "step-finish", "step-start"];

/// Openings of the titles that sessions have until a model writes one.
const PLACEHOLDERS: [&str; 2] = ["Child session - 2", "New session - 2"];

/// The turns that may follow a part's own in its row.
const RESULT_PART: u32 = 1;
const ERROR_PART: u32 = 2;

pub(super) struct OpenCode;

impl Source for OpenCode {
    fn name(&self) -> &'static str {
        "opencode"
    }

    fn version(&self) -> u32 {
        1
    }

    fn default_roots(&self, environment: &Environment) -> Vec<PathBuf> {
        let home = environment.folder_or("XDG_DATA_HOME", ".local/share").join("opencode");
        let chosen = environment.folder("OPENCODE_DB").map(|file| home.join(file));
        chosen.into_iter().chain([home]).collect()
    }

    fn recognise(&self, path: &Path, _: &dyn Fn() -> Vec<u8>) -> Option<Recognised> {
        with_parts(path, |parts| rows::recognise(self, parts))
    }

    fn reading(&self, stream: &str, state: Option<&[u8]>) -> Reading {
        rows::reading(stream, |name| Rows::default().reading(name, state))
            .unwrap_or(Reading::Opaque(None))
    }

    fn content(&self, record: &str, part: u32) -> Content {
        let line: Line<Row> = serde_json::from_str(record).unwrap_or_default();
        let row = line.row.0.unwrap_or_default();
        let (data, model) = (row.data.0.unwrap_or_default(), row.message_model.owned());
        let state = data.state.0.unwrap_or_default();
        let block = match &*data.kind {
            _ if part == ERROR_PART => blocks::text(&row.message_error),
            "tool" if part == 0 => Some(blocks::tool_call(&data.call, &data.tool, state.input)),
            "tool" => {
                let text = text_or_json(state.error.or(state.output));
                Some(blocks::tool_result(&data.call, text, state.status.is("error")))
            }
            "reasoning" => blocks::thinking(&text_or_json(data.text)),
            "file" => Some(Block::Media(data.mime.to_string())),
            _ => blocks::text(&text_or_json(data.text.or(data.prompt))),
        };
        Content { blocks: block.into_iter().collect(), model: model.filter(|_| part == 0) }
    }

    fn resume_command(&self, session: &SessionId) -> Option<Vec<String>> {
        command(&["opencode", "--session"], self, session)
    }

    #[cfg(feature = "sqlite")]
    fn database(&self) -> Option<&'static Database> {
        Some(&DATABASE)
    }

    fn is_barren(&self, folder: &Path) -> bool {
        with_parts(folder, |parts| {
            matches!(
                parts,
                [.., "share", "opencode", "bin" | "log" | "snapshot" | "storage" | "worktree"]
            )
        })
    }
}

/// A row of any table.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Row<'a> {
    id: Text<'a>,
    time_created: Count,
    time_updated: Count,
    parent_id: Text<'a>,
    directory: Text<'a>,
    title: Text<'a>,
    agent: Text<'a>,
    data: Object<Data<'a>>,
    of_message: Text<'a>,
    message_error: Text<'a>,
    message_created: Count,
    message_role: Text<'a>,
    message_model: Text<'a>,
}

/// The data of a message or of a part.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Data<'a> {
    #[serde(rename = "type")]
    kind: Text<'a>,
    text: Raw<'a>,
    prompt: Raw<'a>,
    synthetic: Flag,
    mime: Text<'a>,
    tool: Text<'a>,
    #[serde(rename = "callID")]
    call: Text<'a>,
    state: Object<ToolState<'a>>,
    #[serde(rename = "modelID")]
    model: Text<'a>,
    tokens: Object<Tokens>,
    time: Object<Times>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct ToolState<'a> {
    status: Text<'a>,
    input: Raw<'a>,
    output: Raw<'a>,
    error: Raw<'a>,
    metadata: Object<Dispatch<'a>>,
    time: Object<Times>,
}

/// The input or the metadata of a `task` call.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Dispatch<'a> {
    #[serde(rename = "sessionId")]
    session: Text<'a>,
    subagent_type: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Times {
    #[serde(alias = "completed")]
    end: Count,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Tokens {
    total: Count,
    input: Count,
    output: Count,
    reasoning: Count,
    cache: Object<Cache>,
}

#[derive(Default, Clone, Copy, Deserialize)]
#[serde(default)]
struct Cache {
    read: Count,
    write: Count,
}

impl Tokens {
    fn usage(&self) -> Usage {
        let Cache { read, write } = self.cache.0.unwrap_or_default();
        let usage = blocks::usage(self.input, self.output, write, read);
        // Older versions have the reasoning in the output too, which shows in their total.
        let apart = if usage.total() == self.total.0 { 0 } else { self.reasoning.0 };
        Usage { output_tokens: usage.output_tokens.saturating_add(apart), ..usage }
    }
}

#[derive(Default, Serialize, Deserialize)]
struct Rows {
    /// A fork's messages from before this were copied, with their times and tokens.
    created: Option<Time>,
    has_unknown_table: bool,
}

impl Format for Rows {
    const PREFIX: &'static str = "opencode:";

    fn read(
        &mut self,
        talk: &mut Conversation,
        record: Record,
        out: &mut Output,
    ) -> Result<(), Unreadable> {
        let line: Line<Row> = serde_json::from_str(record.text)?;
        let row = line.row.0.unwrap_or_default();
        let at = row.time_created.time().or(row.message_created.time());
        talk.identify(Self::session(&line.session).ok(), at);
        match (&*line.table, row.data.get()) {
            ("session", _) => self.read_session(&row, talk, out),
            ("part", Some(part)) => {
                let outcome = self.read_part(&row, part, talk, record, out);
                read_error(&row, talk, record, out).and(outcome)
            }
            ("part", None) if row.id.is_empty() => read_error(&row, talk, record, out),
            ("message", Some(message)) => {
                self.charge(&row, message, talk, out);
                Ok(())
            }
            ("session_message", _) if std::mem::replace(&mut self.has_unknown_table, true) => {
                Ok(())
            }
            (table, _) => Err(rows::unknown_table(table)),
        }
    }
}

impl Rows {
    fn read_session(
        &mut self,
        row: &Row,
        talk: &mut Conversation,
        out: &mut Output,
    ) -> Result<(), Unreadable> {
        self.created = row.time_created.time();
        talk.note_workplace(&row.directory, "", out);
        if !PLACEHOLDERS.iter().any(|opening| row.title.starts_with(opening)) {
            out.title(&talk.id, row.time_updated.time(), TitleKind::Generated, &row.title);
        }
        if let Some(parent) = row.parent_id.get() {
            out.fact(&talk.id, SubagentParent::new(Self::session(parent)?));
            if let Some(agent) = row.agent.owned() {
                talk.claim(Revealed::AgentType(agent), out);
            }
        }
        Ok(())
    }

    fn charge(&self, row: &Row, message: &Data, talk: &mut Conversation, out: &mut Output) {
        let Some(tokens) = message.tokens.get().filter(|_| talk.clock >= self.created) else {
            return;
        };
        let key = format!("{}/{}", talk.id, &*row.id);
        let unfinished = message.time.get().and_then(|time| time.end.time()).is_none();
        let response = talk.response(key, &message.model, tokens.usage());
        out.response(&talk.id, Response { unfinished, ..response });
    }

    fn read_part(
        &self,
        row: &Row,
        part: &Data,
        talk: &mut Conversation,
        record: Record,
        out: &mut Output,
    ) -> Result<(), Unreadable> {
        let role = match (&*part.kind, &*row.message_role) {
            ("text", _) if part.synthetic.0 => Role::System,
            ("text" | "file" | "subtask", "user") => Role::User,
            ("text" | "file" | "reasoning" | "tool", _) => Role::Assistant,
            (kind, _) if BOOKKEEPING.contains(&kind) => return Ok(()),
            (kind, _) => return Err(Unreadable::unknown_type(kind)),
        };
        let is_copy = row.message_created.time() < self.created;
        if role == Role::User {
            let kind = if is_copy { TitleKind::Fallback } else { TitleKind::Prompt };
            talk.offer_title(kind, &text_or_json(part.text), out);
        }
        let id = TurnId::new(&*row.id)?;
        // A part grows as it is written, which orders copies of the same millisecond.
        let revision = row.time_updated.0 << 20 | (record.text.len() as u64).min((1 << 20) - 1);
        let turn = ImportedTurn { revision, ..talk.turn(record, id, role) };
        talk.say(turn.clone(), out);

        // The result has its place from the start, so the order does not depend on when a sync ran.
        let Some(state) = part.state.get().filter(|_| part.kind.is("tool")) else { return Ok(()) };
        let result = ImportedTurn {
            id: TurnId::new(format!("{}/result", turn.id))?,
            role: Role::Tool,
            at: state.time.get().and_then(|time| time.end.time()).max(talk.clock),
            part: RESULT_PART,
            is_error: state.status.is("error"),
            ..turn.clone()
        };
        talk.say(result, out);
        let child = state.metadata.get().and_then(|metadata| metadata.session.get());
        if let Some(child) = child.filter(|_| part.tool.is("task") && !is_copy) {
            let agent_type = parse::<Dispatch>(state.input).subagent_type.owned();
            let (call, task) = (CallId::new(&*part.call)?, Task { agent_type, description: None });
            out.fact(&talk.id, talk.dispatching_call(&call, &turn.id, task));
            talk.dispatched(&Self::session(child)?, call, out);
        }
        Ok(())
    }
}

fn read_error(
    row: &Row,
    talk: &mut Conversation,
    record: Record,
    out: &mut Output,
) -> Result<(), Unreadable> {
    if !row.message_error.is_empty() {
        let id = TurnId::new(format!("{}/error", &*row.of_message))?;
        let turn = talk.turn(record, id, Role::System);
        talk.say(ImportedTurn { part: ERROR_PART, is_error: true, ..turn }, out);
    }
    Ok(())
}
