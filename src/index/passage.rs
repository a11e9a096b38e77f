//! What there is to search in one turn: its text, its tool calls and the files that they name.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::sync::LazyLock;

use memchr::memmem;
use regex::Regex;
use serde_json::Value;

use crate::model::{Block, CallId, Role};

/// No longer string is taken for a path.
const MAX_PATH_BYTES: usize = 1024;

/// The headers by which a patch names a file.
const PATCH_HEADERS: [&str; 4] = ["Add File: ", "Update File: ", "Delete File: ", "Move to: "];

/// What kind of text a hit is in. The greater ranks first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum TextKind {
    /// What a tool answered.
    ToolResult,
    /// What the agent's program put into the conversation.
    Notice,
    /// A tool's name and arguments.
    ToolCall,
    /// The model's reasoning.
    Thinking,
    /// What a person or the model said.
    Message,
}

impl TextKind {
    /// In ascending order.
    pub(super) const ALL: [Self; 5] =
        [Self::ToolResult, Self::Notice, Self::ToolCall, Self::Thinking, Self::Message];

    fn of(block: &Block, role: Role) -> Self {
        match (block, role) {
            (Block::Thinking(_), _) => Self::Thinking,
            (Block::ToolCall { .. }, _) => Self::ToolCall,
            (Block::ToolResult { .. }, _) | (_, Role::Tool) => Self::ToolResult,
            (_, Role::System) => Self::Notice,
            (_, Role::User | Role::Assistant) => Self::Message,
        }
    }
}

#[derive(Default)]
pub(super) struct Passage {
    /// Its blocks, the highest kind first.
    pub text: String,
    /// Where the text of each kind ends. There is always one.
    ends: Vec<(TextKind, usize)>,
    pub calls: Vec<CallOrResult>,
    pub files: Vec<String>,
}

/// A tool call, or the result of one.
pub(super) struct CallOrResult {
    pub id: Option<CallId>,
    /// `None` for a result, which does not name its tool.
    pub tool: Option<String>,
    pub has_failed: bool,
}

impl Passage {
    pub fn new(role: Role, mut blocks: Vec<Block>) -> Self {
        let kind = |block: &Block| TextKind::of(block, role);
        blocks.sort_by_key(|block| Reverse(kind(block)));
        let first = kind(blocks.first().unwrap_or(&Block::Text(String::new())));
        let mut passage = Self { ends: vec![(first, 0)], ..Self::default() };
        for block in blocks {
            let kind = kind(&block);
            passage.add(block);
            passage.end_layer(kind);
        }
        passage
    }

    /// Adds more of a tool's output.
    pub fn add_output(&mut self, text: String) {
        self.add_text(text);
        self.end_layer(TextKind::ToolResult);
    }

    fn end_layer(&mut self, kind: TextKind) {
        if self.ends.last().is_some_and(|&(_, end)| end < self.text.len()) {
            self.ends.pop_if(|&mut (last, end)| last == kind || end == 0);
            self.ends.push((kind, self.text.len()));
        }
    }

    /// For each kind that it has, the text of that kind and the higher ones. A turn ranks as the
    /// first of these that matches.
    pub fn layers(&self) -> impl Iterator<Item = (TextKind, &str)> {
        self.ends.iter().map(|&(kind, end)| (kind, &self.text[..end]))
    }

    pub fn layer(&self, kind: TextKind) -> &str {
        self.layers().find(|(layer, _)| *layer == kind).map_or(&self.text, |(_, text)| text)
    }

    fn add(&mut self, block: Block) {
        match block {
            Block::Text(text) | Block::Thinking(text) => self.add_text(text),
            Block::ToolResult { call, text, is_error } => {
                self.calls.push(CallOrResult { id: call, tool: None, has_failed: is_error });
                self.add_text(text);
            }
            Block::ToolCall { id, name, input } => {
                self.add_text(name.clone());
                self.calls.push(CallOrResult { id, tool: Some(name), has_failed: false });
                self.add_argument("", serde_json::from_str(&input).unwrap_or(Value::String(input)));
            }
            Block::Media(_) => {}
        }
    }

    /// Arguments are searched as they were meant, without JSON's escapes.
    fn add_argument(&mut self, name: &str, value: Value) {
        match value {
            Value::Object(fields) => {
                for (name, value) in fields {
                    self.text.extend(["\n", &name, ":"]);
                    self.add_argument(&name, value);
                }
            }
            Value::Array(items) => {
                for item in items {
                    self.add_argument(name, item);
                }
            }
            Value::String(text) => {
                let paths =
                    paths_in(name, &text).into_iter().filter(|path| path.len() <= MAX_PATH_BYTES);
                self.files.extend(paths.map(comparable_path));
                self.text.extend([" ", &without_colours(&text)]);
            }
            other => self.text.extend([" ", &other.to_string()]),
        }
    }

    fn add_text(&mut self, text: String) {
        match without_colours(&text) {
            Cow::Borrowed(_) if self.text.is_empty() => self.text = text,
            plain if plain.is_empty() => {}
            plain => self.text.extend([if self.text.is_empty() { "" } else { "\n" }, &plain]),
        }
    }
}

/// A terminal's colour codes end in a letter, which would join the word after them.
fn without_colours(text: &str) -> Cow<'_, str> {
    static CODE: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"\x1b\[[0-?]*[ -/]*[@-~]").ok());
    let code = memchr::memchr(0x1b, text.as_bytes()).and_then(|_| CODE.as_ref());
    code.map_or(text.into(), |code| code.replace_all(text, ""))
}

/// The files that an argument names: as its value, in a patch, or on a command's first line.
fn paths_in<'a>(name: &str, text: &'a str) -> Vec<&'a str> {
    let name = name.to_ascii_lowercase();
    if ["path", "paths", "file", "files", "filename"].iter().any(|end| name.ends_with(end)) {
        return text.lines().take(1).collect();
    }
    let mut paths = Vec::new();
    if matches!(&*name, "command" | "cmd") {
        let words = text.lines().take(1).flat_map(|line| {
            line.split(|c: char| c.is_whitespace() || "\"'`;|&<>()=,".contains(c))
        });
        paths.extend(words.filter(|word| looks_like_path(word)));
    }
    if memmem::find(text.as_bytes(), b"*** Begin Patch").is_some() {
        let headers = text.lines().filter_map(|line| line.strip_prefix("*** "));
        paths.extend(headers.filter_map(|header| {
            PATCH_HEADERS.iter().find_map(|start| header.strip_prefix(start))
        }));
    }
    paths
}

fn looks_like_path(word: &str) -> bool {
    let has_extension =
        word.rsplit_once('.').is_some_and(|(_, end)| end.starts_with(char::is_alphabetic));
    (has_extension || word.contains('/')) && !word.contains("://")
}

/// A path as `file:` compares it.
pub(super) fn comparable_path(path: &str) -> String {
    path.trim().replace('\\', "/").trim_start_matches("./").to_lowercase()
}

/// Whether `path` holds `wanted` as whole names: `main.rs` is not in `domain.rs`. An extension may
/// be left off, or given alone.
pub(super) fn holds_path(path: &str, wanted: &str) -> bool {
    path.match_indices(wanted).any(|(start, _)| {
        let (before, after) = (&path[..start], &path[start + wanted.len()..]);
        (before.is_empty() || before.ends_with('/') || wanted.starts_with(['/', '.']))
            && (after.is_empty() || after.starts_with(['/', '.']) || wanted.ends_with('/'))
    })
}
