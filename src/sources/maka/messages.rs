//! Reads a session's messages, from its file's lines or from its rows.

use serde::{Deserialize, Serialize};

use super::header::{Header, History};
use crate::model::{ImportedTurn, Response, Role, TitleKind, TurnId};
use crate::sources::json::{Count, Flag, Object, Parts, Raw, Text, parse, text_or_json};
use crate::sources::{
    Content, Format, ReadResult, Record, SessionWriter, Unreadable, blocks, rows,
};

/// A message of any type, or a line of rows that holds one.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"), expecting = "an object")]
struct Message<'a> {
    table: Text<'a>,
    session: Text<'a>,
    row: Object<Box<Row<'a>>>,

    #[serde(rename = "type")]
    tag: Text<'a>,
    id: Text<'a>,
    turn_id: Text<'a>,
    ts: Count,
    text: Raw<'a>,
    display_text: Raw<'a>,
    thinking: Object<TextContent<'a>>,
    model_id: Text<'a>,
    tool_name: Text<'a>,
    args: Raw<'a>,
    tool_use_id: Text<'a>,
    is_error: Flag,
    content: Raw<'a>,
    kind: Text<'a>,
    data: Raw<'a>,

    input: Count,
    output: Count,
    cache_hit_input: Count,
    cache_write_input: Count,
    cache_read: Count,
    cache_creation: Count,
    runtime_steps: Count,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Row<'a> {
    payload_json: Object<Header<'a>>,
    record_json: Object<Message<'a>>,
    joined_json: Object<Message<'a>>,
}

/// A thought, or the content of a tool's result.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct TextContent<'a> {
    text: Text<'a>,
    summary: Text<'a>,
    items: Parts<'a, TextContent<'a>>,
}

impl<'a> Message<'a> {
    /// Itself, unless it is a line of rows.
    fn unwrapped(&self) -> Option<&Message<'a>> {
        match self.row.get() {
            Some(row) => row.joined_json.get().or(row.record_json.get()),
            None => Some(self),
        }
    }

    /// A result's words where it has any, and otherwise its JSON.
    fn result(&self) -> String {
        let content: TextContent = parse(self.content);
        let parts = [&content].into_iter().chain(content.items.list());
        let words: Vec<_> =
            parts.filter_map(|part| part.text.get().or(part.summary.get())).collect();
        if words.is_empty() { text_or_json(self.content).into() } else { words.join("\n") }
    }
}

pub(super) fn content(record: &str) -> Content {
    let line: Message = serde_json::from_str(record).unwrap_or_default();
    let Some(message) = line.unwrapped() else { return Content::default() };
    let blocks = match &*message.tag {
        "tool_call" => vec![blocks::tool_call(&message.id, &message.tool_name, message.args)],
        "tool_result" => {
            vec![blocks::tool_result(&message.tool_use_id, message.result(), message.is_error.0)]
        }
        "system_note" => {
            let note = format!("{} {}", &*message.kind, text_or_json(message.data));
            blocks::text(note.trim()).into_iter().collect()
        }
        _ => {
            let thought =
                message.thinking.get().and_then(|thought| blocks::thinking(&thought.text));
            thought.into_iter().chain(blocks::text(&text_or_json(message.text))).collect()
        }
    };
    Content { blocks, model: message.model_id.owned() }
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Messages {
    history: History,
    /// The last model to answer. A record of usage names none.
    model: String,
    /// The last turn whose state was recorded here, which a copied turn's never is.
    running_turn: String,
    /// The last turn that recorded usage, and how many times.
    usage_turn: (String, u32),
}

impl Format for Messages {
    const PREFIX: &'static str = "maka:";

    fn read(&mut self, record: Record, session: &mut SessionWriter) -> ReadResult {
        let line: Message = serde_json::from_str(record.text)?;
        let is_header = line.tag.is_empty() && !line.id.is_empty() && !record.is_salvaged;
        let own: Option<Header> =
            if is_header { Some(serde_json::from_str(record.text)?) } else { None };
        let named = if is_header { &line.id } else { &line.session };
        session.identify(Self::session_id(named).ok());
        if let Some(header) = own.as_ref().or(line.row.get().and_then(|row| row.payload_json.get()))
        {
            session.set_time(header.created_at.time());
            self.history = header.read(session)?;
            return Ok(());
        }
        let message =
            line.unwrapped().filter(|message| line.table.is_empty() || !message.tag.is_empty());
        let message = message.ok_or_else(|| rows::unknown_table(&line.table))?;
        // A row's later state is a later line.
        let revision = if line.table.is_empty() { 0 } else { record.span.offset };
        self.read_message(message, revision, session)
    }
}

impl Messages {
    fn read_message(
        &mut self,
        message: &Message,
        revision: u64,
        session: &mut SessionWriter,
    ) -> ReadResult {
        session.set_time(message.ts.time());
        if let Some(model) = message.model_id.get() {
            model.clone_into(&mut self.model);
        }
        let role = match &*message.tag {
            "user" => {
                let prompt = text_or_json(message.display_text.or(message.text));
                session.offer_title(TitleKind::Prompt, &prompt);
                Role::User
            }
            "assistant" | "tool_call" => Role::Assistant,
            "tool_result" => Role::Tool,
            "system_note" if message.kind.is("session_start") => return Ok(()),
            "system_note" => Role::System,
            "token_usage" => {
                self.add_usage(message, session);
                return Ok(());
            }
            "turn_state" => {
                self.running_turn = message.turn_id.to_string();
                return Ok(());
            }
            "permission_decision" | "session_transcript" => return Ok(()),
            tag => return Err(Unreadable::unknown_type(tag)),
        };
        // A call's id is the provider's, and some use one again.
        let id = match &*message.tag {
            "tool_call" => TurnId::new(format!("{}@{}", &*message.id, message.ts.0))?,
            _ => TurnId::new(&*message.id)?,
        };
        let is_error = message.is_error.0 || message.kind.is("error");
        session.add_turn(ImportedTurn { revision, is_error, ..session.turn(id, role) });
        Ok(())
    }

    /// A copy of a record of usage has another id, but keeps its turn's.
    fn add_usage(&mut self, record: &Message, session: &mut SessionWriter) {
        let inherited = match self.history {
            History::ImportedUntil(import) if session.clock < import => return,
            History::Own | History::ImportedUntil(_) => false,
            History::MaybeCopied => !record.turn_id.is(&self.running_turn),
        };
        let written = Count(record.cache_write_input.0.max(record.cache_creation.0));
        let read = Count(record.cache_hit_input.0.max(record.cache_read.0));
        let usage = blocks::usage_within(record.input, record.output, written, read);
        if usage.total() == 0 {
            return;
        }
        let turn = record.turn_id.get().unwrap_or(&record.id);
        let earlier = if self.usage_turn.0 == turn { self.usage_turn.1 } else { 0 };
        self.usage_turn = (turn.into(), earlier + 1);
        let sum = if record.runtime_steps.0 == 1 { "" } else { Response::SUM };
        let key = format!("{sum}maka/{turn}/{earlier}/{}/{}", record.input.0, record.output.0);
        session.start();
        session.add_response(Response { inherited, ..session.response(key, &self.model, usage) });
    }
}
