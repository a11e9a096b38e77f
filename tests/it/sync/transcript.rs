//! Writes Claude Code transcripts, and syncs them.

use std::fs;
use std::io::Write;
use std::path::PathBuf;

use kinlog::sync::{ProblemKind, SyncReport};
use kinlog::{Block, Page, Session, SessionId};
use serde_json::{Value, json};

use crate::support::{Scratch, id};

pub const ROOT: &str = "11111111-0000-4000-8000-000000000000";
pub const OTHER: &str = "22222222-0000-4000-8000-000000000000";

/// The id of an agent under [`ROOT`].
pub fn agent(name: &str) -> SessionId {
    id(&format!("claude-code:{ROOT}:agent-{name}"))
}

/// One speaker's chain of lines, a second apart. The `n`th has the uuid `<name>-<n>`.
#[derive(Clone)]
pub struct Transcript {
    pub lines: Vec<Value>,
    name: String,
    common: Value,
}

impl Transcript {
    pub fn of(session: &str) -> Self {
        let common = json!({"sessionId": session, "cwd": "/home/dev/shop", "version": "2.1.358"});
        Self { lines: Vec::new(), name: session[..4].into(), common }
    }

    pub fn of_agent(name: &str) -> Self {
        Self { name: name.into(), ..Self::of(ROOT) }
            .always(json!({"isSidechain": true, "agentId": name}))
    }

    /// Sets fields on every later line.
    pub fn always(mut self, fields: Value) -> Self {
        merge(&mut self.common, fields);
        self
    }

    /// Sets fields on the last line.
    pub fn with(mut self, fields: Value) -> Self {
        merge(self.lines.last_mut().unwrap(), fields);
        self
    }

    /// A line of the chain.
    pub fn line(mut self, fields: Value) -> Self {
        let number = self.lines.len();
        let mut line = json!({
            "parentUuid": self.lines.iter().rev().find_map(|line| line.get("uuid")),
            "uuid": format!("{}-{number}", self.name),
            "timestamp": jiff::Timestamp::from_second(1_790_000_000 + number as i64).unwrap(),
        });
        merge(&mut line, self.common.clone());
        self.lines.push(line);
        self.with(fields)
    }

    /// A line with only these fields.
    pub fn bare(mut self, line: Value) -> Self {
        self.lines.push(line);
        self
    }

    pub fn user(self, content: impl Into<Value>) -> Self {
        self.line(json!({"type": "user", "message": {"role": "user", "content": content.into()}}))
    }

    pub fn says(self, text: &str, output_tokens: u64) -> Self {
        self.responds(json!({"type": "text", "text": text}), output_tokens)
    }

    pub fn calls(self, tool: &str, call: &str, input: Value) -> Self {
        self.responds(json!({"type": "tool_use", "id": call, "name": tool, "input": input}), 1)
    }

    pub fn result(self, call: &str, outcome: Value) -> Self {
        self.user(json!([{"type": "tool_result", "tool_use_id": call, "content": "Done."}]))
            .with(json!({"toolUseResult": outcome}))
    }

    /// A tool's result that was too long, and says which side file has it.
    pub fn saves(self, name: &str) -> Self {
        let path = format!("/home/dev/.claude/projects/-home-dev-shop/{ROOT}/tool-results/{name}");
        let content = format!("<persisted-output>\nFull output saved to: {path}\n\nPreview");
        self.user(json!([{"type": "tool_result", "tool_use_id": name, "content": content}]))
    }

    fn responds(self, block: Value, output_tokens: u64) -> Self {
        let message = json!({
            "id": format!("msg_{:0>20}{}", self.name, self.lines.len()),
            "model": "claude-opus-4-6",
            "content": [block],
            "stop_reason": "end_turn",
            "usage": {"input_tokens": 10, "output_tokens": output_tokens},
        });
        self.line(json!({"type": "assistant", "message": message}))
    }

    pub fn text(&self) -> String {
        self.lines.iter().map(|line| format!("{line}\n")).collect()
    }
}

fn merge(into: &mut Value, fields: Value) {
    match fields {
        Value::Object(fields) if into.is_object() => {
            fields.into_iter().for_each(|(name, value)| merge(&mut into[name], value));
        }
        value => *into = value,
    }
}

/// An agent's home with one project, and a store beside it.
pub struct Agent {
    pub scratch: Scratch,
}

impl Agent {
    pub fn new() -> Self {
        Self { scratch: Scratch::new() }
    }

    pub fn home(&self) -> PathBuf {
        self.scratch.folder.path().join("claude")
    }

    /// A path in the project's folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.home().join("projects/-home-dev-shop").join(name)
    }

    /// The transcript of [`ROOT`].
    pub fn main(&self) -> PathBuf {
        self.path(&format!("{ROOT}.jsonl"))
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
        self
    }

    pub fn write_main(&self, bytes: impl AsRef<[u8]>) -> &Self {
        self.write(&format!("{ROOT}.jsonl"), bytes)
    }

    pub fn append_main(&self, bytes: impl AsRef<[u8]>) -> &Self {
        let mut file = fs::File::options().append(true).open(self.main()).unwrap();
        file.write_all(bytes.as_ref()).unwrap();
        self
    }

    /// Writes a file below the `subagents` folder of [`ROOT`].
    pub fn write_sub(&self, name: &str, content: impl ToString) -> &Self {
        self.write(&format!("{ROOT}/subagents/{name}"), content.to_string())
    }

    pub fn sync(&self) -> SyncReport {
        self.scratch.sync(&self.home())
    }

    pub fn session(&self, id: &str) -> Session {
        self.scratch.session(id)
    }

    /// The text blocks of a session's turns.
    pub fn said(&self, session: &str) -> Vec<String> {
        let turns = self.scratch.store.turns(&id(session), Page::ALL).unwrap().items;
        let blocks = turns.into_iter().flat_map(|turn| turn.blocks);
        blocks
            .filter_map(|block| if let Block::Text(text) = block { Some(text) } else { None })
            .collect()
    }

    pub fn output_tokens(&self, session: &str) -> u64 {
        self.session(session).own.usage().output_tokens
    }

    pub fn problems(&self) -> Vec<(u64, ProblemKind)> {
        let problems = self.scratch.store.problems(Page::ALL).unwrap().items;
        problems.into_iter().map(|problem| (problem.line.unwrap_or(0), problem.kind)).collect()
    }

    pub fn log_bytes(&self) -> u64 {
        self.scratch.store.stats().unwrap().log_bytes
    }

    /// Each generation of the transcript of [`ROOT`] as a restore writes it, the newest first.
    pub fn restored_main(&self) -> Vec<Vec<u8>> {
        let store = &self.scratch.store;
        let restore = |file: &kinlog::sync::ArchivedFile| {
            let to = tempfile::tempdir().unwrap();
            assert_eq!(store.restore([file], &to).unwrap().written, 1);
            fs::read(to.path().join(&file.home_path)).unwrap()
        };
        let files = store.all_files().unwrap();
        files
            .iter()
            .filter(|file| file.home_path.ends_with(&format!("{ROOT}.jsonl")))
            .map(restore)
            .collect()
    }
}

/// Base64 that does not compress.
pub fn noise(seed: u8, len: usize) -> String {
    let mut bytes = vec![0; len];
    blake3::Hasher::new().update(&[seed]).finalize_xof().fill(&mut bytes);
    let digits = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    bytes.into_iter().map(|byte| char::from(digits[usize::from(byte % 64)])).collect()
}
