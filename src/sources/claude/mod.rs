//! Claude Code, from version 1.0 on.

mod content;
mod dispatch;
mod ids;
mod inline;
mod layout;
mod line;
mod long;
mod model_calls;
mod prompt;
mod sidecar;
mod speaker;
mod transcript;
mod usage;

use std::path::{Path, PathBuf};

use super::{Content, Environment, Reading, Recognised, Source};
use crate::model::SessionId;

pub(super) struct ClaudeCode;

/// How to read the files of a program that runs Claude Code, and whose ids start with `root_prefix`.
pub(super) fn reading_as(
    source: &'static str,
    root_prefix: &'static str,
    stream: &str,
    state: Option<&[u8]>,
) -> Reading {
    layout::reading(ids::Ids { source, root_prefix }, stream, state)
}

impl Source for ClaudeCode {
    fn name(&self) -> &'static str {
        "claude-code"
    }

    fn version(&self) -> u32 {
        1
    }

    fn default_roots(&self, environment: &Environment) -> Vec<PathBuf> {
        let homes = match environment.folder("CLAUDE_CONFIG_DIR") {
            Some(home) => vec![home],
            None => {
                let config = environment.folder("XDG_CONFIG_HOME");
                let config = config.unwrap_or_else(|| environment.home.join(".config"));
                vec![environment.home.join(".claude"), config.join("claude")]
            }
        };
        homes.into_iter().map(|home| home.join("projects")).collect()
    }

    fn recognise(&self, path: &Path, head: &dyn Fn() -> Vec<u8>) -> Option<Recognised> {
        layout::recognise(path, head)
    }

    fn reading(&self, stream: &str, state: Option<&[u8]>) -> Reading {
        reading_as(self.name(), "", stream, state)
    }

    fn resume_command(&self, session: &SessionId) -> Option<Vec<String>> {
        Some(["claude", "--resume", session].map(String::from).into())
    }

    fn content(&self, record: &str, _part: u32) -> Content {
        content::of(record)
    }
}
