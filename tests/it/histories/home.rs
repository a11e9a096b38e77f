//! A user's home, in which agents write, change and delete their files.

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use rusqlite::Connection;
use serde_json::{Value, json};

use super::cast::{DISPATCHING_CALL, Form, Member};
use super::generator::Change;
use super::marker::Marker;
use super::model::Version;
use crate::sync::transcript::noise;

/// Lower markers are those of appended sessions' first turns.
const FIRST_MARKER: u16 = 100;

const START_SECOND: u64 = 1_790_000_000;

const SCHEMA: &str = "
    PRAGMA synchronous = OFF;
    CREATE TABLE IF NOT EXISTS session (id TEXT PRIMARY KEY, parent_id, directory, title, agent,
        time_created, time_updated);
    CREATE TABLE IF NOT EXISTS message (id TEXT PRIMARY KEY, session_id, time_created,
        time_updated, data);
    CREATE TABLE IF NOT EXISTS part (id TEXT PRIMARY KEY, message_id, session_id, time_created,
        time_updated, data);";

pub struct Home {
    pub dir: PathBuf,
    /// Counts markers and seconds alike.
    clock: u16,
}

impl Home {
    pub fn new(dir: PathBuf) -> Self {
        fs::create_dir(&dir).unwrap();
        Self { dir, clock: FIRST_MARKER }
    }

    pub fn new_marker(&mut self) -> Marker {
        self.clock += 1;
        Marker(self.clock)
    }

    /// All that a sync can find now.
    pub fn versions(&self) -> Vec<Version> {
        let mut versions = Vec::new();
        for member in Member::all() {
            for place in member.places() {
                if let Ok(bytes) = fs::read(self.dir.join(member.agent_home()).join(&place)) {
                    versions.push(Version { member, place: Some(place), bytes });
                }
            }
            if member.form() == Form::Rows && self.database_path().exists() {
                for (_, data) in parts(&Connection::open(self.database_path()).unwrap(), member) {
                    let markers = Marker::all_in(data.as_bytes());
                    versions
                        .extend(markers.into_iter().map(|marker| Version::text(member, marker)));
                }
            }
        }
        versions
    }

    pub fn change(&mut self, member: Member, change: Change) {
        if member.form() == Form::Rows {
            return self.change_rows(member, change);
        }
        let agent_home = self.dir.join(member.agent_home());
        let mut paths: Vec<_> = member.places().iter().map(|at| agent_home.join(at)).collect();
        paths.sort_by_key(|path| !path.exists());
        let (path, other_path) = (&paths[0], &paths[1]);

        let old = fs::read(path).unwrap_or_default();
        let new = match change {
            Change::Grow | Change::GrowLong | Change::Rewrite => self.changed(member, old, change),
            _ if old.is_empty() => return,
            Change::Delete => return fs::remove_file(path).unwrap(),
            Change::Move => {
                fs::create_dir_all(other_path.parent().unwrap()).unwrap();
                return fs::rename(path, other_path).unwrap();
            }
            _ => self.changed(member, old, change),
        };
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, new).unwrap();
        // The system's clock can give two writes one time, and then a seed would not repeat.
        let second = START_SECOND + u64::from(self.new_marker().0);
        let file = fs::File::options().write(true).open(path).unwrap();
        file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(second)).unwrap();
    }

    /// Damage spares a file's first text and what precedes it, which say whose file it is.
    fn changed(&mut self, member: Member, mut bytes: Vec<u8>, change: Change) -> Vec<u8> {
        let texts = Marker::texts_in(&bytes);
        let later = texts.get(1..).unwrap_or_default();
        match change {
            Change::Grow => return self.grown(member, bytes, ""),
            Change::Rewrite => return self.grown(member, Vec::new(), ""),
            Change::GrowLong => {
                for padding in [&padding(self.clock as u8), "", &padding(!self.clock as u8)] {
                    bytes = self.grown(member, bytes, padding);
                }
            }
            Change::Edit(pick) => {
                if let Some(&at) = choose(&texts, pick) {
                    let text = self.new_marker().text();
                    bytes[at..][..text.len()].copy_from_slice(text.as_bytes());
                }
            }
            Change::EditAndGrow(pick) => {
                bytes = self.changed(member, bytes, Change::Edit(pick));
                return self.grown(member, bytes, "");
            }
            Change::CutAtLine(pick) => {
                if let Some(&at) = choose(later, pick)
                    && let Some(line_end) = memchr::memrchr(b'\n', &bytes[..at])
                {
                    bytes.truncate(line_end + 1);
                }
            }
            Change::CutInLine(pick) => {
                if let Some(&at) = choose(later, pick) {
                    bytes.truncate(at);
                }
            }
            Change::Zero(pick) => {
                if let Some(&at) = choose(later, pick) {
                    let end = later.iter().copied().find(|&next| next > at).unwrap_or(bytes.len());
                    bytes[at..end].fill(0);
                }
            }
            // Their paths say whose files they are.
            Change::ZeroAll if matches!(member, Member::Shop | Member::Blog | Member::Codex) => {
                bytes.fill(0);
            }
            Change::ZeroAll | Change::Move | Change::Delete => {}
        }
        bytes
    }

    fn grown(&mut self, member: Member, mut bytes: Vec<u8>, padding: &str) -> Vec<u8> {
        let marker = self.new_marker();
        let (text, time) = (marker.text() + padding, time(marker.0));
        let (uuid, record_id) = (member.uuid(), format!("record-{}", marker.0));
        let mut lines = Vec::new();
        match member.form() {
            Form::ClaudeLines => {
                // A transcript refers to other files from its second growth on.
                for mention in mentions(member) {
                    if !bytes.is_empty() && !contains_line(&bytes, &mention) {
                        lines.push(mention);
                    }
                }
                lines.push(claude_line(member, "user", marker.0, text.into()));
            }
            Form::CodexLines => {
                if bytes.is_empty() {
                    let parent = member.parent().map(Member::uuid);
                    let meta =
                        json!({"id": uuid, "cwd": "/home/dev/shop", "parent_thread_id": parent});
                    lines.push(json!({"timestamp": time, "type": "session_meta", "payload": meta}));
                }
                let content = json!([{"type": "input_text", "text": text}]);
                let item = json!({"type": "message", "role": "user", "content": content});
                lines.push(json!({"timestamp": time, "type": "response_item", "payload": item}));
            }
            Form::PiLines => {
                if bytes.is_empty() {
                    lines.push(json!({"type": "session", "version": 3, "id": uuid,
                        "timestamp": time, "cwd": "/home/dev/shop"}));
                }
                lines.push(json!({"type": "message", "id": record_id, "timestamp": time,
                    "message": {"role": "user", "content": [{"type": "text", "text": text}]}}));
            }
            Form::GeminiDocument => {
                let old: Value = serde_json::from_slice(&bytes).unwrap_or_default();
                let mut messages = old["messages"].as_array().cloned().unwrap_or_default();
                messages.push(
                    json!({"id": record_id, "timestamp": time, "type": "user", "content": text}),
                );
                let (start, messages) = (self::time(0), Value::from(messages));
                let header =
                    format!(r#""sessionId":"{uuid}","projectHash":"9f2c","startTime":"{start}""#);
                return format!(r#"{{{header},"lastUpdated":"{time}","messages":{messages}}}"#)
                    .into();
            }
            Form::Sidecar => {
                let is_nested = member == Member::NestedSidecar;
                let call = if is_nested { DISPATCHING_CALL } else { "toolu_other" };
                return json!({"description": marker.text(), "toolUseId": call}).to_string().into();
            }
            Form::SavedOutput => bytes.extend(format!("Printed {text}\n").bytes()),
            Form::Rows | Form::Appended => unreachable!("{member:?} has no file"),
        }
        for line in lines {
            bytes.extend(format!("{line}\n").bytes());
        }
        bytes
    }

    fn database_path(&self) -> PathBuf {
        self.dir.join(".local/share/opencode/opencode.db")
    }

    fn change_rows(&mut self, member: Member, change: Change) {
        fs::create_dir_all(self.database_path().parent().unwrap()).unwrap();
        let database = Connection::open(self.database_path()).unwrap();
        database.execute_batch(SCHEMA).unwrap();

        let (session, marker) = (member.row_id(), self.new_marker());
        let (number, data) = (marker.0, json!({"type": "text", "text": marker.text()}));
        let time = (START_SECOND + u64::from(number)) * 1000;
        let parts = parts(&database, member);
        let statements = match change {
            Change::Delete => format!(
                "DELETE FROM session WHERE id = '{session}';
                 DELETE FROM message WHERE session_id = '{session}';
                 DELETE FROM part WHERE session_id = '{session}';"
            ),
            Change::Edit(pick) | Change::EditAndGrow(pick) => match choose(&parts, pick) {
                Some((part, _)) => format!("UPDATE part SET data = '{data}' WHERE id = '{part}'"),
                None => return,
            },
            _ => {
                let parent = member.parent().map(|parent| format!("'{}'", parent.row_id()));
                let parent = parent.unwrap_or("NULL".into());
                format!(
                    r#"INSERT OR IGNORE INTO session VALUES
                           ('{session}', {parent}, '/home/dev/shop', 'Work', 'build', {time}, {time});
                       INSERT INTO message VALUES
                           ('msg_{number}', '{session}', {time}, {time}, '{{"role":"user"}}');
                       INSERT INTO part VALUES
                           ('prt_{number}', 'msg_{number}', '{session}', {time}, {time}, '{data}');"#
                )
            }
        };
        database.execute_batch(&statements).unwrap();
    }
}

/// The id and data of each of a session's parts.
fn parts(database: &Connection, member: Member) -> Vec<(String, String)> {
    let mut query =
        database.prepare("SELECT id, data FROM part WHERE session_id = ? ORDER BY id").unwrap();
    let rows = query.query_map([member.row_id()], |row| Ok((row.get(0)?, row.get(1)?)));
    rows.unwrap().map(Result::unwrap).collect()
}

fn mentions(member: Member) -> Vec<Value> {
    match member {
        Member::Shop => vec![mention_of(Member::ShopOutput)],
        Member::Scout => vec![mention_of(Member::ScoutOutput), mention_of(Member::Nested)],
        _ => Vec::new(),
    }
}

/// The line of its parent's transcript that points at a saved output, or dispatches a subagent.
pub fn mention_of(child: Member) -> Value {
    let (parent, number) = (child.parent().unwrap(), child as u16);
    if child.form() != Form::SavedOutput {
        let call = json!({"type": "tool_use", "id": DISPATCHING_CALL, "name": "Agent",
            "input": {"prompt": "Look closer."}});
        return claude_line(parent, "assistant", number, json!([call]));
    }
    let path = format!("/home/dev/.claude/{}", child.places()[0]);
    let preview = format!("<persisted-output>\nFull output saved to: {path}\n</persisted-output>");
    let result = json!({"type": "tool_result", "tool_use_id": format!("toolu_{child:?}"), "content": preview});
    claude_line(parent, "user", number, json!([result]))
}

pub fn contains_line(bytes: &[u8], line: &Value) -> bool {
    memchr::memmem::find(bytes, format!("\n{line}\n").as_bytes()).is_some()
}

fn claude_line(member: Member, role: &str, number: u16, content: Value) -> Value {
    let project = if member.root() == Member::Blog { "/home/dev/blog" } else { "/home/dev/shop" };
    let mut line = json!({
        "type": role, "uuid": format!("record-{number}"), "parentUuid": null,
        "sessionId": member.root().uuid(), "cwd": project, "version": "2.1.358",
        "timestamp": time(number), "message": {"role": role, "content": content},
    });
    if let Some(agent) = member.agent() {
        line["isSidechain"] = true.into();
        line["agentId"] = agent.into();
    }
    line
}

fn time(second: u16) -> String {
    jiff::Timestamp::from_second(START_SECOND as i64 + i64::from(second)).unwrap().to_string()
}

/// Words that do not compress.
fn padding(seed: u8) -> String {
    format!(" {}", noise(seed, 30_000).to_lowercase().replace(['+', '/'], " "))
}

fn choose<T>(items: &[T], pick: u8) -> Option<&T> {
    items.get(usize::from(pick).checked_rem(items.len())?)
}
