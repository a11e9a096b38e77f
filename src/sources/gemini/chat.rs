//! Reads a chat's log or document.

use serde::{Deserialize, Serialize};

use super::message::Line;
use super::stem;
use crate::model::{Block, CallId, ImportedTurn, Role, SubagentParent, Task, TitleKind, TurnId};
use crate::sources::conversation::{Conversation, Format};
use crate::sources::json::{Text, parse};
use crate::sources::{Output, Reading, Record, Unreadable, nested};

/// Stands for the project of a file that was found outside its project's folder.
pub(super) const NO_PROJECT: &str = "-";

/// Openings of users' messages that no one typed.
const INJECTED: [&str; 4] =
    ["<scratchpad>", "<session_context>", "<state_snapshot>", "This is the Gemini CLI."];

/// A log's lines outrank the document that it was resumed from.
const FIRST_LOG_REVISION: u64 = 1 << 40;

#[derive(Serialize, Deserialize)]
struct Chat {
    /// The name of the project's folder, unless that is only a hash.
    folder: String,
    /// The parent that the path names, until it has been stated.
    parent: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct AgentArguments<'a> {
    agent_name: Text<'a>,
}

pub(super) fn reading(stream: &str, state: Option<&[u8]>) -> Reading {
    let (folder, rest) = stream.split_once('/').unwrap_or((NO_PROJECT, stream));
    let (parent, file) =
        rest.split_once('/').map_or((None, rest), |(parent, file)| (Some(parent), file));
    let is_named = folder != NO_PROJECT && folder.len() != 64;
    let chat = Chat {
        folder: if is_named { folder.into() } else { String::new() },
        parent: parent.map(str::to_owned),
    };
    let reading = chat.reading(stem(file).unwrap_or(file), state);
    if file.ends_with(".json") { reading.of_document() } else { reading }
}

impl Format for Chat {
    const PREFIX: &'static str = "gemini:";

    fn read(
        &mut self,
        talk: &mut Conversation,
        record: Record,
        out: &mut Output,
    ) -> Result<(), Unreadable> {
        let line: Line = serde_json::from_str(record.text)?;
        talk.identify(Self::session(&line.session_id).ok(), line.start_time.time());
        if let Some(parent) = self.parent.take() {
            out.fact(&talk.id, SubagentParent::new(Self::session(&parent)?));
        }
        if let Some(target) = line.rewind_to.get() {
            let id = TurnId::new(format!("{target}/rewound"))?;
            talk.say(talk.turn(record, id, Role::System), out);
            return Ok(());
        }
        if line.session_id.is_empty() && line.change.0.is_none() {
            let revision = FIRST_LOG_REVISION + record.span.offset;
            return self.read_message(&line, (record, 0), revision, talk, out);
        }

        let header = line.change.0.as_deref().unwrap_or(&line);
        out.title(
            &talk.id,
            header.last_updated.time().or(talk.clock),
            TitleKind::Summary,
            &header.summary,
        );
        for (record, part) in nested::messages(record, header.messages) {
            // A document's messages only grow. A change's are the model's view of them, with less in it.
            let revision = if line.change.0.is_none() { record.text.len() as u64 } else { 0 };
            let message = serde_json::from_str(record.text).unwrap_or_default();
            if let Err(doubt) = self.read_message(&message, (record, part), revision, talk, out) {
                out.doubts.push(doubt.to_string());
            }
        }
        Ok(())
    }
}

impl Chat {
    fn read_message(
        &self,
        message: &Line,
        (record, first_part): (Record, u32),
        revision: u64,
        talk: &mut Conversation,
        out: &mut Output,
    ) -> Result<(), Unreadable> {
        talk.note_time(message.timestamp.time());
        let role = match &*message.kind {
            "user" => self.hear(message, talk, out),
            "gemini" => Some(Role::Assistant),
            "info" | "warning" | "error" => message.blocks().first().map(|_| Role::System),
            kind => return Err(Unreadable::unknown_type(kind)),
        };
        let id = TurnId::new(&*message.id)?;
        let mut say = |id, role, part, is_error| {
            let turn = talk.turn(record, id, role);
            talk.say(ImportedTurn { part: first_part + part, revision, is_error, ..turn }, out);
        };
        if let Some(role) = role {
            say(id.clone(), role, 0, message.kind.is("error"));
        }
        for (result, part) in message.results().zip(1..nested::MAX_TURNS) {
            let own =
                if result.call.is_empty() { format!("{id}/{part}") } else { result.call.into() };
            say(TurnId::new(format!("{own}/result"))?, Role::Tool, part, result.is_error);
        }

        for call in message.tool_calls.list().filter(|call| !call.agent_id.is_empty()) {
            let asked: AgentArguments = parse(call.args);
            let agent_type = asked.agent_name.owned().or(call.name.owned());
            let (call_id, task) = (CallId::new(&*call.id)?, Task { agent_type, description: None });
            out.fact(&talk.id, talk.dispatching_call(&call_id, &id, task));
            talk.dispatched(&Self::session(&call.agent_id)?, call_id, out);
        }
        if let Some(tokens) = message.tokens.get() {
            let key = format!("{}/{id}", talk.id);
            out.response(&talk.id, talk.response(key, &message.model, tokens.usage()));
        }
        Ok(())
    }

    /// Decides whose words a user's message holds. `None` if it holds only tools' results.
    fn hear(&self, message: &Line, talk: &mut Conversation, out: &mut Output) -> Option<Role> {
        let blocks = message.blocks();
        let text = blocks.first().map(Block::text)?.trim_start();
        if INJECTED.iter().any(|opening| text.starts_with(opening)) {
            talk.note_workplace(workspace(text).unwrap_or_default(), "", out);
            return Some(Role::System);
        }
        talk.note_workplace(&self.folder, "", out);
        talk.offer_title(TitleKind::Prompt, text, out);
        Some(Role::User)
    }
}

/// The first folder that the opening context lists. The header has only its hash.
fn workspace(context: &str) -> Option<&str> {
    let mut lines = context.split_once("**Workspace Directories:**")?.1.lines();
    lines.nth(1)?.trim().strip_prefix("- ")
}
