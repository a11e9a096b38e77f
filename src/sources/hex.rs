//! hex: one JSON document for each session. It records no tokens, folder or lineage.

use std::path::{Path, PathBuf};

use memchr::memmem;
use serde::{Deserialize, Serialize};

use super::conversation::{Conversation, Format};
use super::json::{Raw, Text, text_or_json};
use super::{
    Content, Environment, Output, Reading, Recognised, Record, Source, Unreadable, blocks, nested,
    with_parts,
};
use crate::model::{ImportedTurn, Refusal, Role, TitleKind, TurnId};

pub(super) struct Hex;

impl Source for Hex {
    fn name(&self) -> &'static str {
        "hex"
    }

    fn version(&self) -> u32 {
        2
    }

    fn default_roots(&self, environment: &Environment) -> Vec<PathBuf> {
        vec![environment.home.join(".hex/sessions")]
    }

    fn recognise(&self, path: &Path, head: &dyn Fn() -> Vec<u8>) -> Option<Recognised> {
        with_parts(path, |parts| {
            let [.., home, "sessions", name] = *parts else { return None };
            let has_its_fields = || {
                let head = head();
                [r#""created_at""#, r#""messages""#, r#""favorite""#]
                    .iter()
                    .all(|field| memmem::find(&head, field.as_bytes()).is_some())
            };
            (name.ends_with(".json") && (home == ".hex" || has_its_fields()))
                .then(|| Recognised { stream: name.into(), home_path: format!("sessions/{name}") })
        })
    }

    fn reading(&self, stream: &str, state: Option<&[u8]>) -> Reading {
        Document.reading(stream.trim_end_matches(".json"), state).of_document()
    }

    fn content(&self, record: &str, part: u32) -> Content {
        let list = || serde_json::from_str::<Session>(record).ok()?.messages;
        let (message, _) = nested::message(record, part, list);
        let message: Message = serde_json::from_str(message).unwrap_or_default();
        let blocks = blocks::text(&text_or_json(message.content)).into_iter().collect();
        Content { blocks, model: None }
    }
}

/// The id of a session's message, which is counted from 0.
pub(super) fn turn_id(index: u64) -> Result<TurnId, Refusal> {
    TurnId::new(format!("message-{index}"))
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"), expecting = "an object")]
struct Session<'a> {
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

    fn read(
        &mut self,
        talk: &mut Conversation,
        record: Record,
        out: &mut Output,
    ) -> Result<(), Unreadable> {
        let session: Session = serde_json::from_str(record.text)?;
        talk.identify(Self::session(&session.id).ok(), session.created_at.time());
        talk.note_workplace(Hex.name(), "", out);
        out.title(&talk.id, session.updated_at.time(), TitleKind::Generated, &session.title);
        for ((record, part), index) in nested::messages(record, session.messages).zip(0..) {
            let message: Message = serde_json::from_str(record.text).unwrap_or_default();
            // Go writes a time that was never set as one in the year 1.
            talk.note_time(message.timestamp.time().filter(|at| at.microseconds() > 0));
            let role = match &*message.role {
                "user" => Role::User,
                "assistant" => Role::Assistant,
                "tool" => Role::Tool,
                "system" => Role::System,
                other => {
                    out.doubts.push(Unreadable::unknown_type(other).to_string());
                    Role::System
                }
            };
            if role == Role::User {
                talk.offer_title(TitleKind::Prompt, &text_or_json(message.content), out);
            }
            talk.say(ImportedTurn { part, ..talk.turn(record, turn_id(index)?, role) }, out);
        }
        Ok(())
    }
}
