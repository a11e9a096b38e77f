//! Reads a rollout, line by line.
//!
//! Codex writes most things twice: as a response item for the model, and as an event for the screen.
//! Turns come from the items, which every generation has and a migration leaves as they are.

use serde::{Deserialize, Serialize};

use super::line::{BOOKKEEPING, ECHOES, Line, Payload};
use super::usage::{Meter, Stretch, lump_key};
use super::{header, item};
use crate::model::{
    Block, CallId, ImportedTurn, Landmark, Response, Role, SessionId, Task, TitleKind, TurnId,
    Usage, title_of,
};
use crate::sources::conversation::{Conversation, Format};
use crate::sources::json::{Text, parse, text_or_json};
use crate::sources::keys::TimedIds;
use crate::sources::{Output, Record, Unreadable};

/// A header further in than this follows the thread's own, which was damaged.
const MAX_HEADER_OFFSET: u64 = 64;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Rollout {
    meter: Meter,
    ids: TimedIds,
    has_withdrawn_lump: bool,
}

/// The arguments of a `spawn_agent` call, or its result.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Spawning<'a> {
    agent_type: Text<'a>,
    task_name: Text<'a>,
    agent_id: Text<'a>,
}

impl Format for Rollout {
    const PREFIX: &'static str = "";

    fn read(
        &mut self,
        talk: &mut Conversation,
        record: Record,
        out: &mut Output,
    ) -> Result<(), Unreadable> {
        let line = Line::parse(record.text)?;
        if record.is_salvaged && line.is_bare {
            return Err(Unreadable::Unknown("a part of a torn record".into()));
        }
        let payload = &line.payload;
        let is_header = line.kind.is("session_meta")
            && (record.span.offset <= MAX_HEADER_OFFSET || payload.id.is(&talk.id));
        let named = Self::session(&payload.id).ok().filter(|_| is_header);
        if talk.identify(named, line.timestamp.time()) {
            self.meter.ancestor = talk.id.to_string();
            if is_header {
                self.meter.open(payload, &talk.id);
                return header::read(payload, talk, out);
            }
        }
        match &*line.kind {
            "session_meta" if self.meter.stretch != Stretch::Own && !payload.id.is(&talk.id) => {
                self.meter.ancestor = payload.id.to_string();
            }
            "session_meta" => {}
            "turn_context" => {
                self.meter.model = payload.model.to_string();
                talk.note_workplace(&payload.cwd, "", out);
            }
            "response_item" => self.read_item(payload, talk, record, out)?,
            "event_msg" => self.read_event(payload, talk, record, out)?,
            "token_usage_record" => charge(self.meter.record(payload, talk), talk, out),
            "compacted" => self.read_notice(payload, talk, record, out)?,
            kind if BOOKKEEPING.contains(&kind) => {}
            kind => return Err(Unreadable::unknown_type(kind)),
        }
        if talk.has_started && !std::mem::replace(&mut self.has_withdrawn_lump, true) {
            let withdrawal = talk.response(lump_key(&talk.id), "", Usage::default());
            out.fact(&talk.id, Response { at: None, ..withdrawal });
        }
        Ok(())
    }
}

impl Rollout {
    fn read_item(
        &mut self,
        item: &Payload,
        talk: &mut Conversation,
        record: Record,
        out: &mut Output,
    ) -> Result<(), Unreadable> {
        let mut is_error = false;
        let role = match (&*item.kind, &*item.role) {
            ("message", "user") => self.hear(item, talk, out),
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
                self.read_spawned(item, parts.first().map_or("", Block::text), talk, out)?;
                Role::Tool
            }
            (kind, _) => return Err(Unreadable::unknown_type(kind)),
        };
        self.meter.awaits_answer &= role != Role::Assistant;
        let texts = item::thoughts(item).filter_map(|part| Some(part.text?.get()));
        let content = [&*item.kind, &item.role, &item.call_id].into_iter().chain(texts);
        let id = self.ids.next_id(talk.clock, content)?;
        talk.say(ImportedTurn { is_error, ..talk.turn(record, id.clone(), role) }, out);
        if item.name.is("spawn_agent") && role == Role::Assistant {
            self.read_spawning(item, &id, talk, out)?;
        }
        Ok(())
    }

    /// Decides whose words a user's message holds.
    fn hear(&self, message: &Payload, talk: &mut Conversation, out: &mut Output) -> Role {
        let is_copy = self.meter.stretch == Stretch::Copied;
        let kind = if is_copy { TitleKind::Fallback } else { TitleKind::Prompt };
        let has_image = message.content.list().any(|part| part.kind.is("input_image"));
        let mut role = if has_image { Role::User } else { Role::System };
        for text in item::texts(message) {
            if let Some(prompt) = item::prompt(&text) {
                talk.offer_title(kind, prompt, out);
                role = Role::User;
            } else if !talk.has_project
                && let Some((_, rest)) = text.split_once("<cwd>")
            {
                talk.note_workplace(rest.split_once("</cwd>").unwrap_or_default().0, "", out);
            }
        }
        role
    }

    fn read_spawning(
        &self,
        call: &Payload,
        turn: &TurnId,
        talk: &Conversation,
        out: &mut Output,
    ) -> Result<(), Unreadable> {
        let arguments = text_or_json(call.arguments);
        let asked: Spawning = serde_json::from_str(&arguments).unwrap_or_default();
        let task =
            Task { agent_type: asked.agent_type.owned(), description: title_of(&asked.task_name) };
        let landmark = talk.dispatching_call(&CallId::new(&*call.call_id)?, turn, task);
        out.fact(&talk.id, Landmark { inherited: self.meter.stretch != Stretch::Own, ..landmark });
        Ok(())
    }

    fn read_spawned(
        &self,
        result: &Payload,
        text: &str,
        talk: &Conversation,
        out: &mut Output,
    ) -> Result<(), Unreadable> {
        if !text.starts_with(r#"{"agent_id""#) {
            return Ok(());
        }
        let spawned: Spawning = serde_json::from_str(text).unwrap_or_default();
        self.link(&spawned.agent_id, &result.call_id, talk, out)
    }

    fn read_event(
        &mut self,
        event: &Payload,
        talk: &mut Conversation,
        record: Record,
        out: &mut Output,
    ) -> Result<(), Unreadable> {
        match (&*event.kind, event.item.get()) {
            ("task_started" | "turn_started", _) => self.meter.start_turn(&event.turn_id, &talk.id),
            ("token_count", _) => charge(self.meter.count(event, talk), talk, out),
            ("error", _) => self.read_notice(event, talk, record, out)?,
            ("thread_name_updated", _) if event.thread_id.is(&talk.id) => {
                out.title(&talk.id, talk.clock, TitleKind::Custom, &event.thread_name);
            }
            ("collab_agent_spawn_end", _) => {
                self.link(&event.new_thread_id, &event.call_id, talk, out)?;
            }
            ("sub_agent_activity", _) if event.activity.is("started") => {
                self.link(&event.agent_thread_id, &event.event_id, talk, out)?;
            }
            ("item_completed", Some(item)) if item.activity.is("started") => {
                self.link(&item.agent_thread_id, &item.id, talk, out)?;
            }
            ("item_completed", Some(item)) if item.tool.is("spawn_agent") => {
                for child in parse::<Vec<Text>>(item.receiver_thread_ids) {
                    self.link(&child, &item.id, talk, out)?;
                }
            }
            ("item_completed" | "sub_agent_activity" | "thread_name_updated", _) => {}
            (kind, _) if ECHOES.contains(&kind) => {}
            (kind, _) => return Err(Unreadable::unknown_type(kind)),
        }
        Ok(())
    }

    /// An error, or the summary that a compaction left.
    fn read_notice(
        &mut self,
        notice: &Payload,
        talk: &mut Conversation,
        record: Record,
        out: &mut Output,
    ) -> Result<(), Unreadable> {
        if let Some(message) = parse::<Text>(notice.message).get() {
            let turn = talk.turn(record, self.ids.next_id(talk.clock, [message])?, Role::System);
            talk.say(ImportedTurn { is_error: notice.kind.is("error"), ..turn }, out);
        }
        Ok(())
    }

    /// Copied history may hold the calls that spawned this thread's siblings.
    fn link(
        &self,
        child: &str,
        call: &str,
        talk: &Conversation,
        out: &mut Output,
    ) -> Result<(), Unreadable> {
        if !child.is_empty() && self.meter.stretch != Stretch::Copied {
            talk.dispatched(&SessionId::new(child)?, CallId::new(call)?, out);
        }
        Ok(())
    }
}

fn charge(response: Option<Response>, talk: &mut Conversation, out: &mut Output) {
    if let Some(response) = response {
        talk.start(out);
        out.response(&talk.id, response);
    }
}
