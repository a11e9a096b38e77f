//! hex: one JSON document for each session. It records no tokens, folder or lineage.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::json::{Raw, Text, text_or_json};
use super::{
    Content, Discovery, Environment, FileName, Format, ReadMode, ReadResult, Record, SessionWriter,
    Source, Unreadable, blocks, has_all, nested, with_parts,
};
use crate::model::{Refusal, Role, TitleKind, TurnId};

pub(super) struct Hex;

impl Discovery for Hex {
    fn default_roots(&self, environment: &Environment) -> Vec<PathBuf> {
        vec![environment.home.join(".hex/sessions")]
    }

    fn recognise(&self, path: &Path, head: &dyn Fn() -> Vec<u8>) -> Option<FileName> {
        with_parts(path, |parts| {
            let [.., home, "sessions", name] = *parts else { return None };
            let fields = [r#""created_at""#, r#""messages""#, r#""favorite""#];
            (name.ends_with(".json") && (home == ".hex" || has_all(&head(), &fields)))
                .then(|| FileName { stream: name.into(), home_path: format!("sessions/{name}") })
        })
    }
}

impl Source for Hex {
    fn name(&self) -> &'static str {
        "hex"
    }

    fn version(&self) -> u32 {
        2
    }

    fn reading(&self, stream: &str, state: Option<&[u8]>) -> ReadMode {
        Document.reading(stream.trim_end_matches(".json"), state).into_document()
    }

    fn content(&self, record: &str, part: u32) -> Content {
        let list = || serde_json::from_str::<Chat>(record).ok()?.messages;
        let (message, _) = nested::find(record, part, list);
        let message: Message = serde_json::from_str(message).unwrap_or_default();
        Content::of(blocks::text(&text_or_json(message.content)))
    }
}

/// The id of a session's message, which is counted from 0.
pub(super) fn turn_id(index: u64) -> Result<TurnId, Refusal> {
    TurnId::new(format!("message-{index}"))
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"), expecting = "an object")]
struct Chat<'a> {
    id: Text<'a>,
    title: Text<'a>,
    created_at: Text<'a>,
    updated_at: Text<'a>,
    messages: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Message<'a> {
    role: Text<'a>,
    content: Raw<'a>,
    timestamp: Text<'a>,
}

#[derive(Serialize, Deserialize)]
struct Document;

impl Format for Document {
    const PREFIX: &'static str = "hex:";

    fn read(&mut self, record: Record, session: &mut SessionWriter) -> ReadResult {
        let chat: Chat = serde_json::from_str(record.text)?;
        session.identify(Self::session_id(&chat.id).ok());
        session.set_time(chat.created_at.time());
        session.set_project(Hex.name());
        session.add_title(chat.updated_at.time(), TitleKind::Generated, &chat.title);
        for (item, index) in nested::items(record, chat.messages).zip(0..) {
            let message: Message = serde_json::from_str(item.text).unwrap_or_default();
            // Go writes a time that was never set as one in the year 1.
            session.set_time(message.timestamp.time().filter(|at| at.microseconds() > 0));
            let role = match &*message.role {
                "user" => Role::User,
                "assistant" => Role::Assistant,
                "tool" => Role::Tool,
                "system" => Role::System,
                other => {
                    session.report(Unreadable::unknown_type(other));
                    Role::System
                }
            };
            if role == Role::User {
                session.offer_title(TitleKind::Prompt, &text_or_json(message.content));
            }
            session.add_turn(item.turn(0, turn_id(index)?, role, session));
        }
        Ok(())
    }
}
