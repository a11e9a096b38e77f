//! The adapters: what each makes of its fixture, and the rules that all of them keep.

#[cfg(feature = "sqlite")]
mod ccvault;
mod codex;
#[cfg(feature = "sqlite")]
mod databases;
mod maka;
mod places;
mod shared;

use std::collections::BTreeMap;
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use kinlog::{Block, Page, Session, Turn};
use tempfile::TempDir;

use crate::support::{Scratch, files_in, fixture, tokens};

/// An agent's home, by path. `NAME.sql` stands for the database `NAME`, with a step on each line.
type Files = BTreeMap<PathBuf, Vec<u8>>;

fn files_of(agent: &str) -> Files {
    files_in(&fixture(&if agent == "claude" { "demo".into() } else { format!("agents/{agent}") }))
}

fn is_script(path: &Path) -> bool {
    path.extension() == Some("sql".as_ref())
}

pub struct Home(TempDir);

impl Home {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn with(files: &Files) -> Self {
        let home = Self::new();
        files.iter().for_each(|(path, bytes)| drop(home.write(path, bytes)));
        home
    }

    pub fn of(agent: &str) -> Self {
        Self::with(&files_of(agent))
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// Replaces a file, or runs a script on its database. Returns where that is.
    pub fn write(&self, path: impl AsRef<Path>, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        if !is_script(&path) {
            fs::write(&path, bytes).unwrap();
            return path;
        }
        let database = rusqlite::Connection::open(path.with_extension("")).unwrap();
        database.pragma_update(None, "synchronous", "off").unwrap();
        database.execute_batch(str::from_utf8(bytes.as_ref()).unwrap()).unwrap();
        path.with_extension("")
    }

    pub fn synced(&self) -> Scratch {
        Scratch::of(self.path())
    }
}

/// Every session with its turns, but not where it was found.
fn answers(scratch: &Scratch) -> Vec<(Session, Vec<Turn>)> {
    let with_turns = |mut session: Session| {
        session.source_file = None;
        let turns = scratch.store.turns(&session.id, Page::ALL).unwrap().items;
        (session, turns)
    };
    scratch.sessions().into_iter().rev().map(with_turns).collect()
}

fn problems(scratch: &Scratch) -> Vec<String> {
    let problems = scratch.store.problems(Page::ALL).unwrap().items;
    problems.into_iter().map(|problem| problem.detail).collect()
}

/// All that a store knows, for a person to check.
fn outline(scratch: &Scratch) -> String {
    let mut text = String::new();
    for (session, turns) in answers(scratch) {
        let Session { id, source, title, project, model, started_at, .. } = &session;
        let [title, project, model] =
            [title, project, model].map(|it| it.as_deref().unwrap_or("-"));
        writeln!(text, "{id} ({source}, {started_at}) in {project}: {title}").unwrap();
        writeln!(text, "  {model} {:?}", tokens(&session.own)).unwrap();
        if let Some(parent) = &session.parent {
            let step = session.spawned_by.clone().unwrap_or_default();
            let (kind, call, group) = (&session.agent_type, step.tool_call_id, &session.group);
            writeln!(text, "  under {parent} as {kind:?}, by {call:?}, in {group:?}").unwrap();
        }
        if let Some(origin) = &session.origin {
            writeln!(text, "  {:?} of {}", origin.kind, origin.from).unwrap();
        }
        for turn in turns {
            let blocks: Vec<_> = turn.blocks.iter().map(outline_of_block).collect();
            writeln!(text, "    {}: {}", turn.role, blocks.join(" | ").replace('\n', "⏎")).unwrap();
        }
    }
    problems(scratch).iter().for_each(|problem| writeln!(text, "problem: {problem}").unwrap());
    text
}

fn outline_of_block(block: &Block) -> String {
    match block {
        Block::Text(text) => text.clone(),
        Block::Thinking(text) => format!("({text})"),
        Block::ToolCall { name, input, .. } => format!("→ {name} {input}"),
        Block::ToolResult { text, is_error, .. } => {
            format!("{} {text}", if *is_error { '✗' } else { '←' })
        }
        Block::Media(media_type) => format!("[{media_type}]"),
        other => panic!("no outline for {other:?}"),
    }
}
