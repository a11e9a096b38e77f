//! Reads a session's rows. Each part of a message is a turn, and a tool's part is two: the call and
//! its result.

use serde::{Deserialize, Serialize};

use super::row::{Data, Dispatch, ERROR_PART, RESULT_PART, Row};
use crate::model::{
    Attribute, CallId, ImportedTurn, Response, Role, SubagentParent, Task, Time, TitleKind, TurnId,
};
use crate::sources::json::{Text, parse, text_or_json};
use crate::sources::rows::{self, Line};
use crate::sources::{Format, ReadResult, Record, SessionWriter, Unreadable};

/// Types of part that mark a step or a snapshot. A step's tokens are on its message too.
const BOOKKEEPING: [&str; 7] =
    ["agent", "compaction", "patch", "retry", "snapshot", "step-finish", "step-start"];

/// Openings of the titles that sessions have until a model writes one.
const PLACEHOLDERS: [&str; 2] = ["Child session - 2", "New session - 2"];

/// The low bits of a part's revision, which order its states within one `time_updated`.
const STATE_BITS: u32 = 22;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Rows {
    /// A fork's messages from before this were copied, with their times and tokens.
    created: Option<Time>,
    /// The message that the current row is, or is a part of.
    message: Message,
    has_unknown_table: bool,
    /// How many rows of parts have been read, earlier states included.
    part_rows: u64,
}

#[derive(Default, Serialize, Deserialize)]
struct Message {
    id: String,
    created: Option<Time>,
    is_users: bool,
}

impl Message {
    fn new(id: &str, created: Option<Time>, role: &str) -> Self {
        Self { id: id.into(), created, is_users: role == "user" }
    }
}

impl Format for Rows {
    const PREFIX: &'static str = "opencode:";

    fn read(&mut self, record: Record, session: &mut SessionWriter) -> ReadResult {
        let line: Line<Row> = serde_json::from_str(record.text)?;
        let row = line.row.0.unwrap_or_default();
        session.identify(Self::session_id(&line.session).ok());
        match (&*line.table, row.data.get()) {
            ("session", _) => self.read_session(&row, session),
            ("session_file", Some(file)) => self.read_session(&as_row(file), session),
            ("message", Some(message)) => {
                self.message = Message::new(&row.id, row.time_created.time(), &message.role);
                self.add_usage(message, session);
                Ok(())
            }
            ("message_file", Some(message)) => {
                self.message =
                    Message::new(&message.id, message.times().start.time(), &message.role);
                self.add_usage(message, session);
                self.read_error(&row, session)
            }
            ("part", part) if part.is_some() || row.id.is_empty() => {
                self.message =
                    Message::new(&row.of_message, row.message_created.time(), &row.message_role);
                self.part_rows += 1;
                let outcome = match part {
                    Some(part) => self.read_part(&row, part, record, session),
                    None => Ok(()),
                };
                // The request's error is kept even if the part cannot be read.
                self.read_error(&row, session).and(outcome)
            }
            ("part_file", Some(part)) => self.read_part(&as_row(part), part, record, session),
            // This table is reported once, not for each row.
            ("session_message", _) if self.has_unknown_table => Ok(()),
            (table, _) => {
                self.has_unknown_table |= table == "session_message";
                Err(rows::unknown_table(table))
            }
        }
    }
}

/// The columns that a file of the older storage has among its data.
fn as_row<'a>(file: &'a Data) -> Row<'a> {
    let borrowed = |text: &'a str| Text(text.into());
    Row {
        id: borrowed(&file.id),
        time_created: file.times().start,
        time_updated: file.times().updated,
        parent_id: borrowed(&file.parent),
        directory: borrowed(&file.directory),
        title: borrowed(&file.title),
        ..Row::default()
    }
}

impl Rows {
    fn read_session(&mut self, row: &Row, session: &mut SessionWriter) -> ReadResult {
        self.created = row.time_created.time();
        session.set_time(self.created);
        session.set_project(&row.directory);
        if !PLACEHOLDERS.iter().any(|opening| row.title.starts_with(opening)) {
            session.add_title(row.time_updated.time(), TitleKind::Generated, &row.title);
        }
        if let Some(parent) = row.parent_id.get() {
            session.add_parent(SubagentParent::new(Self::session_id(parent)?));
            if let Some(agent) = row.agent.owned() {
                session.claim(Attribute::AgentType(agent));
            }
        }
        Ok(())
    }

    fn is_copy(&self) -> bool {
        self.message.created < self.created
    }

    fn add_usage(&self, message: &Data, session: &mut SessionWriter) {
        let Some(tokens) = message.tokens.get().filter(|_| !self.is_copy()) else { return };
        session.set_time(self.message.created);
        let key = format!("{}/{}", session.id, self.message.id);
        let unfinished = message.times().end.time().is_none();
        let response = session.response(key, &message.model, tokens.usage());
        session.add_response(Response { unfinished, ..response });
    }

    fn read_part(
        &self,
        row: &Row,
        part: &Data,
        record: Record,
        session: &mut SessionWriter,
    ) -> ReadResult {
        let role = match &*part.kind {
            "text" if part.synthetic.0 => Role::System,
            "text" | "file" | "subtask" if self.message.is_users => Role::User,
            "text" | "file" | "reasoning" | "tool" => Role::Assistant,
            kind if BOOKKEEPING.contains(&kind) => return Ok(()),
            kind => return Err(Unreadable::unknown_type(kind)),
        };
        // A part's own column holds the time of the fork or the migration that copied it.
        session.set_time(part.times().start.time().or(self.message.created));
        if role == Role::User {
            let kind = if self.is_copy() { TitleKind::Fallback } else { TitleKind::Prompt };
            session.offer_title(kind, &text_or_json(part.text));
        }
        // A row's later state is a later line. A file of the older storage grows as it is written.
        let state = if self.part_rows > 0 { self.part_rows } else { record.text.len() as u64 };
        let revision = row.time_updated.0 << STATE_BITS | state.min((1 << STATE_BITS) - 1);
        let turn = ImportedTurn { revision, ..session.turn(TurnId::new(&*row.id)?, role) };
        session.add_turn(turn.clone());

        // The result has its place from the start, so the order does not depend on when a sync ran.
        let Some(state) = part.state.get().filter(|_| part.kind.is("tool")) else { return Ok(()) };
        let result = ImportedTurn {
            id: TurnId::new(format!("{}/result", turn.id))?,
            role: Role::Tool,
            at: part.times().end.time().or(session.clock),
            part: RESULT_PART,
            is_error: state.status.is("error"),
            ..turn.clone()
        };
        session.add_turn(result);
        let child = state.metadata.get().and_then(|metadata| metadata.session.get());
        if let Some(child) = child.filter(|_| part.tool.is("task") && !self.is_copy()) {
            let agent_type = parse::<Dispatch>(state.input).subagent_type.owned();
            let (call, task) = (CallId::new(&*part.call)?, Task { agent_type, description: None });
            session.add(session.dispatching_call(&call, &turn.id, task));
            session.add_dispatch(&Self::session_id(child)?, call);
        }
        Ok(())
    }

    fn read_error(&self, row: &Row, session: &mut SessionWriter) -> ReadResult {
        if row.error().is_some() {
            let id = TurnId::new(format!("{}/error", self.message.id))?;
            let turn = ImportedTurn { at: self.message.created, ..session.turn(id, Role::System) };
            session.add_turn(ImportedTurn { part: ERROR_PART, is_error: true, ..turn });
        }
        Ok(())
    }
}
