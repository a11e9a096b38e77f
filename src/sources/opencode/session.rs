//! Reads a session's rows. Each part of a message is a turn, and a tool's part is two: the call and
//! its result.

use serde::{Deserialize, Serialize};

use super::row::{Data, Dispatch, ERROR_PART, RESULT_PART, Row};
use crate::model::{
    CallId, ImportedTurn, Response, Revealed, Role, SubagentParent, Task, Time, TitleKind, TurnId,
};
use crate::sources::conversation::{Conversation, Format};
use crate::sources::json::{Text, parse, text_or_json};
use crate::sources::rows::{self, Line};
use crate::sources::{Output, Record, Unreadable};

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

    fn read(
        &mut self,
        talk: &mut Conversation,
        record: Record,
        out: &mut Output,
    ) -> Result<(), Unreadable> {
        let line: Line<Row> = serde_json::from_str(record.text)?;
        let row = line.row.0.unwrap_or_default();
        talk.identify(Self::session(&line.session).ok(), None);
        match (&*line.table, row.data.get()) {
            ("session", _) => self.read_session(&row, talk, out),
            ("session_file", Some(file)) => self.read_session(&as_row(file), talk, out),
            ("message", Some(message)) => {
                self.message = Message::new(&row.id, row.time_created.time(), &message.role);
                self.charge(message, talk, out);
                Ok(())
            }
            ("message_file", Some(message)) => {
                self.message =
                    Message::new(&message.id, message.times().start.time(), &message.role);
                self.charge(message, talk, out);
                self.read_error(&row, talk, record, out)
            }
            ("part", part) if part.is_some() || row.id.is_empty() => {
                self.message =
                    Message::new(&row.of_message, row.message_created.time(), &row.message_role);
                self.part_rows += 1;
                let outcome =
                    part.map_or(Ok(()), |part| self.read_part(&row, part, talk, record, out));
                self.read_error(&row, talk, record, out).and(outcome)
            }
            ("part_file", Some(part)) => self.read_part(&as_row(part), part, talk, record, out),
            ("session_message", _) if std::mem::replace(&mut self.has_unknown_table, true) => {
                Ok(())
            }
            (table, _) => Err(rows::unknown_table(table)),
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
    fn read_session(
        &mut self,
        row: &Row,
        talk: &mut Conversation,
        out: &mut Output,
    ) -> Result<(), Unreadable> {
        self.created = row.time_created.time();
        talk.note_time(self.created);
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

    fn is_copy(&self) -> bool {
        self.message.created < self.created
    }

    fn charge(&self, message: &Data, talk: &mut Conversation, out: &mut Output) {
        let Some(tokens) = message.tokens.get().filter(|_| !self.is_copy()) else { return };
        talk.note_time(self.message.created);
        let key = format!("{}/{}", talk.id, self.message.id);
        let unfinished = message.times().end.time().is_none();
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
        let role = match &*part.kind {
            "text" if part.synthetic.0 => Role::System,
            "text" | "file" | "subtask" if self.message.is_users => Role::User,
            "text" | "file" | "reasoning" | "tool" => Role::Assistant,
            kind if BOOKKEEPING.contains(&kind) => return Ok(()),
            kind => return Err(Unreadable::unknown_type(kind)),
        };
        // A part's own column holds the time of the fork or the migration that copied it.
        talk.note_time(part.times().start.time().or(self.message.created));
        if role == Role::User {
            let kind = if self.is_copy() { TitleKind::Fallback } else { TitleKind::Prompt };
            talk.offer_title(kind, &text_or_json(part.text), out);
        }
        // A row's later state is a later line. A file of the older storage grows as it is written.
        let state = if self.part_rows > 0 { self.part_rows } else { record.text.len() as u64 };
        let revision = row.time_updated.0 << STATE_BITS | state.min((1 << STATE_BITS) - 1);
        let turn = ImportedTurn { revision, ..talk.turn(record, TurnId::new(&*row.id)?, role) };
        talk.say(turn.clone(), out);

        // The result has its place from the start, so the order does not depend on when a sync ran.
        let Some(state) = part.state.get().filter(|_| part.kind.is("tool")) else { return Ok(()) };
        let result = ImportedTurn {
            id: TurnId::new(format!("{}/result", turn.id))?,
            role: Role::Tool,
            at: part.times().end.time().or(talk.clock),
            part: RESULT_PART,
            is_error: state.status.is("error"),
            ..turn.clone()
        };
        talk.say(result, out);
        let child = state.metadata.get().and_then(|metadata| metadata.session.get());
        if let Some(child) = child.filter(|_| part.tool.is("task") && !self.is_copy()) {
            let agent_type = parse::<Dispatch>(state.input).subagent_type.owned();
            let (call, task) = (CallId::new(&*part.call)?, Task { agent_type, description: None });
            out.fact(&talk.id, talk.dispatching_call(&call, &turn.id, task));
            talk.dispatched(&Self::session(child)?, call, out);
        }
        Ok(())
    }

    fn read_error(
        &self,
        row: &Row,
        talk: &mut Conversation,
        record: Record,
        out: &mut Output,
    ) -> Result<(), Unreadable> {
        if row.error().is_some() {
            let id = TurnId::new(format!("{}/error", self.message.id))?;
            let turn = record.turn(id, Role::System, self.message.created);
            talk.say(ImportedTurn { part: ERROR_PART, is_error: true, ..turn }, out);
        }
        Ok(())
    }
}
