//! Reads a chat's log or document.

use serde::{Deserialize, Serialize};

use super::message::Line;
use super::stem;
use crate::model::{Block, CallId, ImportedTurn, Role, SubagentParent, Task, TitleKind, TurnId};
use crate::sources::json::{Text, parse};
use crate::sources::nested::Item;
use crate::sources::{Format, ReadMode, ReadResult, Record, SessionWriter, Unreadable, nested};

/// Stands for the project of a file that was found outside its project's folder.
pub(super) const NO_PROJECT: &str = "-";

/// Openings of users' messages that no one typed.
const INJECTED: [&str; 4] =
    ["<scratchpad>", "<session_context>", "<state_snapshot>", "This is the Gemini CLI."];

/// A resumed document becomes a log, whose lines replace the document's copies of their messages.
const FIRST_LOG_REVISION: u64 = 1 << 40;

#[derive(Serialize, Deserialize)]
struct Chat {
    /// The name of the project's folder, unless that is only a hash.
    folder: String,
    /// The parent that the path names, until its event has been written.
    parent: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct AgentArguments<'a> {
    agent_name: Text<'a>,
}

pub(super) fn reading(stream: &str, state: Option<&[u8]>) -> ReadMode {
    let (folder, rest) = stream.split_once('/').unwrap_or((NO_PROJECT, stream));
    let (parent, file) =
        rest.split_once('/').map_or((None, rest), |(parent, file)| (Some(parent), file));
    let is_named = folder != NO_PROJECT && folder.len() != 64;
    let chat = Chat {
        folder: if is_named { folder.into() } else { String::new() },
        parent: parent.map(str::to_owned),
    };
    let reading = chat.reading(stem(file).unwrap_or(file), state);
    if file.ends_with(".json") { reading.into_document() } else { reading }
}

impl Format for Chat {
    const PREFIX: &'static str = "gemini:";

    fn read(&mut self, record: Record, session: &mut SessionWriter) -> ReadResult {
        let line: Line = serde_json::from_str(record.text)?;
        session.identify(Self::session_id(&line.session_id).ok());
        session.set_time(line.start_time.time());
        if let Some(parent) = self.parent.take() {
            session.add_parent(SubagentParent::new(Self::session_id(&parent)?));
        }
        if let Some(target) = line.rewind_to.get() {
            let id = TurnId::new(format!("{target}/rewound"))?;
            session.add_turn(session.turn(id, Role::System));
            return Ok(());
        }
        if line.session_id.is_empty() && line.change.0.is_none() {
            let revision = FIRST_LOG_REVISION + record.span.offset;
            return self.read_message(&line, Item::whole(record), revision, session);
        }

        let header = line.change.0.as_deref().unwrap_or(&line);
        let updated = header.last_updated.time().or(session.clock);
        session.add_title(updated, TitleKind::Summary, &header.summary);
        for item in nested::items(record, header.messages) {
            // In a document, a longer copy of a message is a later one. The messages in a `$set` are
            // the model's shortened view, so they never replace another copy.
            let revision = if line.change.0.is_none() { item.text.len() as u64 } else { 0 };
            let message = serde_json::from_str(item.text).unwrap_or_default();
            if let Err(problem) = self.read_message(&message, item, revision, session) {
                session.report(problem);
            }
        }
        Ok(())
    }
}

impl Chat {
    fn read_message(
        &self,
        message: &Line,
        item: Item,
        revision: u64,
        session: &mut SessionWriter,
    ) -> ReadResult {
        session.set_time(message.timestamp.time());
        let role = match &*message.kind {
            "user" => self.read_user_message(message, session),
            "gemini" => Some(Role::Assistant),
            "info" | "warning" | "error" => message.blocks().first().map(|_| Role::System),
            kind => return Err(Unreadable::unknown_type(kind)),
        };
        let id = TurnId::new(&*message.id)?;
        if let Some(role) = role {
            let turn = item.turn(0, id.clone(), role, session);
            session.add_turn(ImportedTurn { revision, is_error: message.kind.is("error"), ..turn });
        }
        for (result, index) in message.results().zip(1..nested::MAX_TURNS) {
            let call =
                if result.call.is_empty() { format!("{id}/{index}") } else { result.call.into() };
            let turn =
                item.turn(index, TurnId::new(format!("{call}/result"))?, Role::Tool, session);
            session.add_turn(ImportedTurn { revision, is_error: result.is_error, ..turn });
        }

        for call in message.tool_calls.list().filter(|call| !call.agent_id.is_empty()) {
            let asked: AgentArguments = parse(call.args);
            let agent_type = asked.agent_name.owned().or(call.name.owned());
            let (call_id, task) = (CallId::new(&*call.id)?, Task { agent_type, description: None });
            session.add(session.dispatching_call(&call_id, &id, task));
            session.add_dispatch(&Self::session_id(&call.agent_id)?, call_id);
        }
        if let Some(tokens) = message.tokens.get() {
            let key = format!("{}/{id}", session.id);
            session.add_response(session.response(key, &message.model, tokens.usage()));
        }
        Ok(())
    }

    /// Decides whose words a user's message holds. `None` if it holds only tools' results.
    fn read_user_message(&self, message: &Line, session: &mut SessionWriter) -> Option<Role> {
        let blocks = message.blocks();
        let text = blocks.first().map(Block::text)?.trim_start();
        if INJECTED.iter().any(|opening| text.starts_with(opening)) {
            session.set_project(workspace(text).unwrap_or_default());
            return Some(Role::System);
        }
        session.set_project(&self.folder);
        session.offer_title(TitleKind::Prompt, text);
        Some(Role::User)
    }
}

/// The first folder that the opening context lists. The header has only its hash.
fn workspace(context: &str) -> Option<&str> {
    let mut lines = context.split_once("**Workspace Directories:**")?.1.lines();
    lines.nth(1)?.trim().strip_prefix("- ")
}
