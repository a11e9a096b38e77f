//! Reads a rollout, line by line.
//!
//! Codex writes most things twice: as a response item for the model, and as an event for the screen.
//! Turns come from the items, which every generation has and a migration leaves as they are.

use serde::{Deserialize, Serialize};

use super::line::{BOOKKEEPING, DISPLAY_EVENTS, Line, Payload};
use super::usage::{History, UsageTracker, total_key};
use super::{header, item};
use crate::model::{
    Block, CallId, ImportedTurn, Landmark, Response, Role, SessionId, Task, TitleKind, TurnId,
    Usage, title_of,
};
use crate::sources::json::{Text, parse, string, text_or_json};
use crate::sources::keys::TimedIds;
use crate::sources::{Format, ReadResult, Record, SessionWriter, Unreadable};

/// A header further in than this follows the thread's own, which was damaged.
const MAX_HEADER_OFFSET: u64 = 64;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Rollout {
    usage: UsageTracker,
    ids: TimedIds,
    has_cancelled_total: bool,
}

/// The arguments of a `spawn_agent` call, or its result.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct SpawnFields<'a> {
    agent_type: Text<'a>,
    task_name: Text<'a>,
    agent_id: Text<'a>,
}

impl Format for Rollout {
    fn read(&mut self, record: Record, session: &mut SessionWriter) -> ReadResult {
        let line = Line::parse(record.text)?;
        if record.is_salvaged && line.is_bare {
            return Err(Unreadable::Unknown("a part of a torn record".into()));
        }
        let payload = &line.payload;
        let is_header = line.kind.is("session_meta")
            && (record.span.offset <= MAX_HEADER_OFFSET || payload.id.is(&session.id));
        let named = Self::session_id(&payload.id).ok().filter(|_| is_header);
        session.set_time(line.timestamp.time());
        if session.identify(named) {
            self.usage.ancestor = session.id.to_string();
            if is_header {
                self.usage.open(payload, &session.id);
                return header::read(payload, session);
            }
        }
        match &*line.kind {
            "session_meta" if self.usage.history != History::Own && !payload.id.is(&session.id) => {
                self.usage.ancestor = payload.id.to_string();
            }
            "session_meta" => {}
            "turn_context" => {
                self.usage.model = payload.model.to_string();
                session.set_project(&payload.cwd);
            }
            "response_item" => self.read_item(payload, session)?,
            "event_msg" => self.read_event(payload, session)?,
            "token_usage_record" => add_usage(self.usage.record(payload, session), session),
            "compacted" => self.read_notice(payload, session)?,
            kind if BOOKKEEPING.contains(&kind) => {}
            kind => return Err(Unreadable::unknown_type(kind)),
        }
        // The rollout has each response, so an empty copy cancels any sum imported from ccvault.
        if session.has_started && !self.has_cancelled_total {
            self.has_cancelled_total = true;
            let empty = session.response(total_key(&session.id), "", Usage::default());
            session.add(Response { at: None, ..empty });
        }
        Ok(())
    }
}

impl Rollout {
    fn read_item(&mut self, item: &Payload, session: &mut SessionWriter) -> ReadResult {
        let mut is_error = false;
        let role = match (&*item.kind, &*item.role) {
            ("message", "user") => self.read_user_message(item, session),
            ("message", "assistant") => Role::Assistant,
            // The program's standing instructions, which are no more a turn than its system prompt.
            ("message", "developer") => return Ok(()),
            ("message", _) => Role::System,
            ("agent_message", _) => Role::User,
            ("reasoning", _) if item::thoughts(item).next().is_some() => Role::Assistant,
            ("reasoning" | "compaction" | "compaction_summary" | "ghost_snapshot", _) => {
                return Ok(());
            }
            (kind, _) if kind.ends_with("_call") => Role::Assistant,
            (kind, _) if kind.ends_with("_output") => {
                let parts;
                (parts, is_error) = item::result(item);
                self.read_spawn_result(item, parts.first().map_or("", Block::text), session)?;
                Role::Tool
            }
            (kind, _) => return Err(Unreadable::unknown_type(kind)),
        };
        if role == Role::Assistant {
            self.usage.awaits_answer = false;
        }
        let texts = item::thoughts(item).filter_map(|part| Some(part.text?.get()));
        let content = [&*item.kind, &item.role, &item.call_id].into_iter().chain(texts);
        let id = self.ids.next_id(session.clock, content)?;
        session.add_turn(ImportedTurn { is_error, ..session.turn(id.clone(), role) });
        if item.name.is("spawn_agent") && role == Role::Assistant {
            self.read_spawn_call(item, &id, session)?;
        }
        Ok(())
    }

    /// Decides whose words a user's message holds.
    fn read_user_message(&self, message: &Payload, session: &mut SessionWriter) -> Role {
        let is_copy = self.usage.history == History::Copied;
        let kind = if is_copy { TitleKind::Fallback } else { TitleKind::Prompt };
        let has_image = message.content.list().any(|part| part.kind.is("input_image"));
        let mut role = if has_image { Role::User } else { Role::System };
        for text in item::texts(message) {
            if let Some(prompt) = item::prompt(&text) {
                session.offer_title(kind, prompt);
                role = Role::User;
            } else if !session.has_project
                && let Some((_, rest)) = text.split_once("<cwd>")
            {
                session.set_project(rest.split_once("</cwd>").unwrap_or_default().0);
            }
        }
        role
    }

    fn read_spawn_call(
        &self,
        call: &Payload,
        turn: &TurnId,
        session: &mut SessionWriter,
    ) -> ReadResult {
        let arguments = text_or_json(call.arguments);
        let asked: SpawnFields = serde_json::from_str(&arguments).unwrap_or_default();
        let task =
            Task { agent_type: asked.agent_type.owned(), description: title_of(&asked.task_name) };
        let landmark = session.dispatching_call(&CallId::new(&*call.call_id)?, turn, task);
        session.add(Landmark { inherited: self.usage.history != History::Own, ..landmark });
        Ok(())
    }

    fn read_spawn_result(
        &self,
        result: &Payload,
        text: &str,
        session: &mut SessionWriter,
    ) -> ReadResult {
        if !text.starts_with(r#"{"agent_id""#) {
            return Ok(());
        }
        let spawned: SpawnFields = serde_json::from_str(text).unwrap_or_default();
        self.link(&spawned.agent_id, &result.call_id, session)
    }

    fn read_event(&mut self, event: &Payload, session: &mut SessionWriter) -> ReadResult {
        match (&*event.kind, event.item.get()) {
            ("task_started" | "turn_started", _) => {
                self.usage.start_turn(&event.turn_id, &session.id)
            }
            ("token_count", _) => add_usage(self.usage.count(event, session), session),
            ("error", _) => self.read_notice(event, session)?,
            ("thread_name_updated", _) if event.thread_id.is(&session.id) => {
                session.add_title(session.clock, TitleKind::Custom, &event.thread_name);
            }
            ("collab_agent_spawn_end", _) => {
                self.link(&event.new_thread_id, &event.call_id, session)?;
            }
            ("sub_agent_activity", _) if event.activity.is("started") => {
                self.link(&event.agent_thread_id, &event.event_id, session)?;
            }
            ("item_completed", Some(item)) if item.activity.is("started") => {
                self.link(&item.agent_thread_id, &item.id, session)?;
            }
            ("item_completed", Some(item)) if item.tool.is("spawn_agent") => {
                for child in parse::<Vec<Text>>(item.receiver_thread_ids) {
                    self.link(&child, &item.id, session)?;
                }
            }
            ("item_completed" | "sub_agent_activity" | "thread_name_updated", _) => {}
            (kind, _) if DISPLAY_EVENTS.contains(&kind) => {}
            (kind, _) => return Err(Unreadable::unknown_type(kind)),
        }
        Ok(())
    }

    /// An error, or the summary that a compaction left.
    fn read_notice(&mut self, notice: &Payload, session: &mut SessionWriter) -> ReadResult {
        if let Some(message) = string(notice.message).get() {
            let turn = session.turn(self.ids.next_id(session.clock, [message])?, Role::System);
            session.add_turn(ImportedTurn { is_error: notice.kind.is("error"), ..turn });
        }
        Ok(())
    }

    /// Copied history may hold the calls that spawned this thread's siblings.
    fn link(&self, child: &str, call: &str, session: &mut SessionWriter) -> ReadResult {
        if !child.is_empty() && self.usage.history != History::Copied {
            session.add_dispatch(&SessionId::new(child)?, CallId::new(call)?);
        }
        Ok(())
    }
}

fn add_usage(response: Option<Response>, session: &mut SessionWriter) {
    if let Some(response) = response {
        session.start();
        session.add_response(response);
    }
}
