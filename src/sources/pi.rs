//! pi: a tree of entries in one file. Branches that were left stay in it, and are shown in place.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::json::{Count, Flag, Object, Parts, Raw, Text, string};
use super::keys::TimedIds;
use super::session::branch_of;
use super::{
    Content, Discovery, Environment, FileName, Format, ReadMode, ReadResult, Record, SessionWriter,
    Source, Unreadable, blocks, first_line_has, first_parts,
};
use crate::model::{Block, ImportedTurn, Response, Role, Time, TitleKind, Usage};

const BOOKKEEPING: [&str; 4] = ["custom", "label", "model_change", "thinking_level_change"];

pub(super) struct Pi;

impl Discovery for Pi {
    fn default_roots(&self, environment: &Environment) -> Vec<PathBuf> {
        vec![environment.folder_or("PI_CODING_AGENT_DIR", ".pi/agent").join("sessions")]
    }

    /// A stream is a file's name where that holds its session's id. Extensions give the files of all
    /// subagents one name, in folders of their own, so for those it is the path below `sessions`.
    fn recognise(&self, path: &Path, head: &dyn Fn() -> Vec<u8>) -> Option<FileName> {
        let is_named = path.file_name()?.to_str()?.strip_suffix(".jsonl")?.contains("Z_");
        let parts: Vec<_> = path.iter().filter_map(|part| part.to_str()).collect();
        let [.., above, folder, name] = parts[..] else { return None };
        let is_in_place = above == "sessions" && folder.starts_with("--") && is_named;
        let is_claudes = above == "projects" || folder == "subagents";
        if !is_in_place
            && (is_claudes || !first_line_has(head, &[r#""type":"session""#, r#""cwd""#]))
        {
            return None;
        }
        let is_project = |pair: &[&str]| pair[0] == "sessions" && pair[1].starts_with("--");
        let below = match parts.windows(2).rposition(is_project) {
            Some(sessions) => parts[sessions + 1..].join("/"),
            None => format!("{folder}/{name}"),
        };
        let home_path = format!("sessions/{below}");
        Some(FileName { stream: if is_named { name.into() } else { below }, home_path })
    }

    fn project_folder<'a>(&self, home_path: &'a str) -> Option<&'a str> {
        first_parts(home_path, 2)
    }
}

impl Source for Pi {
    fn name(&self) -> &'static str {
        "pi"
    }

    fn version(&self) -> u32 {
        2
    }

    fn reading(&self, stream: &str, state: Option<&[u8]>) -> ReadMode {
        Entries::default().reading(id_in(stream), state)
    }

    fn content(&self, record: &str, _part: u32) -> Content {
        let entry: Entry = serde_json::from_str(record).unwrap_or_default();
        let message = entry.message.0.as_deref().unwrap_or(&entry);
        Content { blocks: message.blocks(), model: message.model.owned() }
    }

    fn resume_words(&self) -> Option<&'static [&'static str]> {
        Some(&["pi", "--session"])
    }
}

/// The id in `<time>_<id>.jsonl`, which may end a path of any system.
fn id_in(file: &str) -> &str {
    let name = file.rsplit(['/', '\\']).next().unwrap_or(file).trim_end_matches(".jsonl");
    name.split_once("Z_").map_or(name, |(_, id)| id)
}

/// An entry of any type, or the message in one.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"), expecting = "an object")]
struct Entry<'a> {
    #[serde(rename = "type", alias = "role")]
    kind: Text<'a>,
    id: Text<'a>,
    /// A string in an entry, and a number in a message.
    timestamp: Raw<'a>,
    cwd: Text<'a>,
    #[serde(alias = "branchedFrom")]
    parent_session: Text<'a>,
    name: Text<'a>,
    message: Object<Box<Entry<'a>>>,
    content: Parts<'a, Part<'a>>,
    summary: Raw<'a>,
    model: Text<'a>,
    usage: Object<Counts>,
    stop_reason: Text<'a>,
    error_message: Text<'a>,
    tool_call_id: Text<'a>,
    is_error: Flag,
    command: Text<'a>,
    output: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Part<'a> {
    #[serde(rename = "type")]
    kind: Text<'a>,
    #[serde(alias = "thinking")]
    text: Raw<'a>,
    id: Text<'a>,
    name: Text<'a>,
    arguments: Raw<'a>,
    mime_type: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Counts {
    input: Count,
    output: Count,
    cache_read: Count,
    cache_write: Count,
    cache_write1h: Count,
}

impl Entry<'_> {
    fn blocks(&self) -> Vec<Block> {
        let listed = self.content.list().filter_map(|part| match &*part.kind {
            "text" => blocks::text(&string(part.text)),
            "thinking" => blocks::thinking(&string(part.text)),
            "toolCall" => Some(blocks::tool_call(&part.id, &part.name, part.arguments)),
            kind => Some(Block::Media(part.mime_type.get().unwrap_or(kind).into())),
        });
        let mut parts: Vec<_> =
            blocks::text(&self.content.text).into_iter().chain(listed).collect();
        if let Some(command) = self.command.get() {
            parts.push(Block::Text(format!("! {command}")));
        }
        parts.extend(blocks::text(&string(self.output)));
        parts.extend(blocks::text(&string(self.summary)));
        parts.extend(blocks::text(&self.error_message));
        match &*self.kind {
            "toolResult" => blocks::tool_result_of(&self.tool_call_id, parts, self.is_error.0),
            _ => parts,
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
struct Entries {
    /// Entries from before this were copied from the session's origin, with their times.
    forked_at: Option<Time>,
    /// The oldest files have no ids, and gain them when pi upgrades them.
    ids: TimedIds,
    /// The last model to answer, which also writes the summaries.
    model: String,
}

impl Format for Entries {
    const PREFIX: &'static str = "pi:";

    fn read(&mut self, record: Record, session: &mut SessionWriter) -> ReadResult {
        let entry: Entry = serde_json::from_str(record.text)?;
        let named = Self::session_id(&entry.id).ok().filter(|_| entry.kind.is("session"));
        let is_first = session.identify(named);
        session.set_time(string(entry.timestamp).time());
        match (&*entry.kind, entry.message.get()) {
            ("session", _) if is_first => {
                session.set_project(&entry.cwd);
                if let Some(file) = entry.parent_session.get() {
                    self.forked_at = session.clock;
                    session.claim(branch_of(Self::session_id(id_in(file))?));
                }
            }
            ("message", Some(message)) => self.read_message(message, session)?,
            ("compaction" | "branch_summary" | "custom_message", _) => {
                self.read_message(&entry, session)?;
            }
            ("usage", _) => self.add_usage(&entry, session),
            ("session_info", _) => {
                session.add_title(session.clock, TitleKind::Custom, &entry.name);
            }
            (kind, _) if kind == "session" || BOOKKEEPING.contains(&kind) => {}
            (kind, _) => return Err(Unreadable::unknown_type(kind)),
        }
        Ok(())
    }
}

impl Entries {
    fn read_message(&mut self, message: &Entry, session: &mut SessionWriter) -> ReadResult {
        let role = match &*message.kind {
            "user" | "bashExecution" => Role::User,
            "assistant" => Role::Assistant,
            "toolResult" => Role::Tool,
            _ => Role::System,
        };
        if role == Role::User {
            let is_prompt = message.kind.is("user") && session.clock >= self.forked_at;
            let kind = if is_prompt { TitleKind::Prompt } else { TitleKind::Fallback };
            session.offer_title(kind, message.blocks().first().map_or("", Block::text));
        }
        let id = self.ids.next_id(session.clock, [role.name(), &message.tool_call_id])?;
        let is_error = message.is_error.0 || message.stop_reason.is("error");
        session.add_turn(ImportedTurn { is_error, ..session.turn(id, role) });
        self.add_usage(message, session);
        Ok(())
    }

    fn add_usage(&mut self, entry: &Entry, session: &mut SessionWriter) {
        let Some(counts) = entry.usage.get() else { return };
        if let Some(model) = entry.model.get() {
            model.clone_into(&mut self.model);
        }
        let usage = Usage {
            cache_write_1h_tokens: counts.cache_write1h.0.min(counts.cache_write.0),
            ..blocks::usage(counts.input, counts.output, counts.cache_write, counts.cache_read)
        };
        // When the request began and ended, which a fork's copy keeps.
        let began = entry.timestamp.map_or("", |time| time.get());
        let ended = session.clock.unwrap_or_default();
        let key = format!("pi/{began}/{ended}/{}/{}", usage.context(), usage.output_tokens);
        let response = Response {
            inherited: session.clock < self.forked_at,
            ..session.response(key, &self.model, usage)
        };
        session.start();
        session.add_response(response);
    }
}
