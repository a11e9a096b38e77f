//! Gemini CLI: a log in which a message is written again whenever it changes, or, in older versions,
//! one document.

mod chat;
mod message;

use std::path::{Path, PathBuf};

use super::{
    Content, Discovery, Environment, FileName, ReadMode, Source, first_parts, has_all, with_parts,
};

pub(super) struct Gemini;

impl Discovery for Gemini {
    fn default_roots(&self, environment: &Environment) -> Vec<PathBuf> {
        vec![environment.folder_or("GEMINI_CLI_HOME", "").join(".gemini/tmp")]
    }

    /// A stream is `<project>/<file>`, or for a subagent `<project>/<parent>/<file>`.
    fn recognise(&self, path: &Path, head: &dyn Fn() -> Vec<u8>) -> Option<FileName> {
        with_parts(path, |parts| {
            let name = *parts.last()?;
            stem(name)?;
            let has_header = || has_all(&head(), &[r#""projectHash""#]);
            let is_named = name.starts_with("session-2");
            let (project, rest) = match *parts {
                [.., project, "chats", _] if is_named => (project, name.into()),
                [.., project, "chats", parent, _] if parts.contains(&".gemini") || has_header() => {
                    (project, format!("{parent}/{name}"))
                }
                _ if is_named && has_header() => (chat::NO_PROJECT, name.into()),
                _ => return None,
            };
            let home_path = format!("tmp/{project}/chats/{rest}");
            Some(FileName { stream: format!("{project}/{rest}"), home_path })
        })
    }

    fn project_folder<'a>(&self, home_path: &'a str) -> Option<&'a str> {
        first_parts(home_path, 2)
    }
}

impl Source for Gemini {
    fn name(&self) -> &'static str {
        "gemini"
    }

    fn version(&self) -> u32 {
        2
    }

    fn reading(&self, stream: &str, state: Option<&[u8]>) -> ReadMode {
        chat::reading(stream, state)
    }

    fn content(&self, record: &str, part: u32) -> Content {
        message::content(record, part)
    }

    fn resume_words(&self) -> Option<&'static [&'static str]> {
        Some(&["gemini", "--resume"])
    }
}

fn stem(name: &str) -> Option<&str> {
    name.strip_suffix(".jsonl").or(name.strip_suffix(".json"))
}
