//! jeff: a line for each message and tool call. It records no tokens, folder or lineage.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::json::{Object, Raw, Text, text_or_json};
use super::keys::TimedIds;
use super::{
    Content, Discovery, Environment, FileName, Format, ReadMode, ReadResult, Record, SessionWriter,
    Source, Unreadable, blocks, first_line_has, with_parts,
};
use crate::model::{ImportedTurn, Role, TitleKind};

pub(super) struct Jeff;

impl Discovery for Jeff {
    fn default_roots(&self, environment: &Environment) -> Vec<PathBuf> {
        vec![environment.home.join(".jeff/sessions")]
    }

    fn recognise(&self, path: &Path, head: &dyn Fn() -> Vec<u8>) -> Option<FileName> {
        with_parts(path, |parts| {
            let name = *parts.last()?;
            let time = name.strip_suffix(".jsonl")?;
            let is_named = time.split('_').map(str::len).eq([8, 6]);
            let is_jeffs = matches!(parts, [.., ".jeff", "sessions", _])
                || (is_named && first_line_has(head, &[r#""entry_type""#, r#""conversation_id""#]));
            is_jeffs
                .then(|| FileName { stream: name.into(), home_path: format!("sessions/{name}") })
        })
    }
}

impl Source for Jeff {
    fn name(&self) -> &'static str {
        "jeff"
    }

    fn version(&self) -> u32 {
        2
    }

    fn reading(&self, stream: &str, state: Option<&[u8]>) -> ReadMode {
        Entries::default().reading(stream.trim_end_matches(".jsonl"), state)
    }

    fn content(&self, record: &str, _part: u32) -> Content {
        let Entry { entry_type, data, .. } = serde_json::from_str(record).unwrap_or_default();
        let data = data.0.unwrap_or_default();
        let text =
            text_or_json(data.content.or(data.output_preview).or(data.error).or(data.message));
        let block = match &*entry_type {
            "tool_request" => Some(blocks::tool_call(&data.tool_id, &data.tool_name, data.params)),
            "tool_result" => Some(blocks::tool_result(&data.tool_id, text, data.has_failed())),
            _ => blocks::text(&text),
        };
        Content::of(block)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"), expecting = "an object")]
struct Entry<'a> {
    timestamp: Text<'a>,
    entry_type: Text<'a>,
    conversation_id: Text<'a>,
    data: Object<Data<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Data<'a> {
    content: Raw<'a>,
    message: Raw<'a>,
    error: Raw<'a>,
    tool_name: Text<'a>,
    tool_id: Text<'a>,
    params: Raw<'a>,
    success: Raw<'a>,
    output_preview: Raw<'a>,
}

impl Data<'_> {
    fn has_failed(&self) -> bool {
        text_or_json(self.success) == "false"
    }
}

#[derive(Default, Serialize, Deserialize)]
struct Entries(TimedIds);

impl Format for Entries {
    const PREFIX: &'static str = "jeff:";

    fn read(&mut self, record: Record, session: &mut SessionWriter) -> ReadResult {
        let entry: Entry = serde_json::from_str(record.text)?;
        session.identify(Self::session_id(&entry.conversation_id).ok());
        session.set_time(entry.timestamp.time());
        session.set_project(Jeff.name());
        let data = entry.data.0.unwrap_or_default();
        let role = match &*entry.entry_type {
            "user_message" => Role::User,
            "assistant_message" | "tool_request" => Role::Assistant,
            "tool_result" => Role::Tool,
            "error" => Role::System,
            "session_start" | "session_end" => return Ok(()),
            kind => return Err(Unreadable::unknown_type(kind)),
        };
        if role == Role::User {
            session.offer_title(TitleKind::Prompt, &text_or_json(data.content));
        }
        let id = self.0.next_id(session.clock, [&*entry.entry_type])?;
        let is_error = role == Role::System || data.has_failed();
        session.add_turn(ImportedTurn { is_error, ..session.turn(id, role) });
        Ok(())
    }
}
