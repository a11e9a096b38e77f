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
mod reader;
mod side_files;
mod sidecar;
mod transcript;
mod turn;
mod usage;

use std::path::{Path, PathBuf};

use super::{Content, Discovery, Environment, FileName, ReadMode, Source, first_parts};
use crate::model::{Cue, SessionId};

pub(super) use ids::Ids;
pub(super) use layout::reading;

pub(super) struct ClaudeCode;

static IDS: Ids = Ids::new("claude-code", "");

impl Discovery for ClaudeCode {
    fn default_roots(&self, environment: &Environment) -> Vec<PathBuf> {
        if let Some(home) = environment.folder("CLAUDE_CONFIG_DIR") {
            return vec![home.join("projects")];
        }
        let config = environment.folder_or("XDG_CONFIG_HOME", ".config");
        vec![
            environment.home.join(".claude").join("projects"),
            config.join("claude").join("projects"),
        ]
    }

    fn recognise(&self, path: &Path, head: &dyn Fn() -> Vec<u8>) -> Option<FileName> {
        layout::recognise(path, head)
    }

    fn project_folder<'a>(&self, home_path: &'a str) -> Option<&'a str> {
        first_parts(home_path, 2)
    }
}

impl Source for ClaudeCode {
    fn name(&self) -> &'static str {
        IDS.source()
    }

    fn version(&self) -> u32 {
        2
    }

    fn reading(&self, stream: &str, state: Option<&[u8]>) -> ReadMode {
        reading(&IDS, stream, state)
    }

    fn family(&self, session: &SessionId) -> Option<SessionId> {
        IDS.family(session)
    }

    fn side_file_cue(&self, stream: &str) -> Option<Cue> {
        side_files::cue_of(stream)
    }

    fn resume_command(&self, session: &SessionId) -> Option<Vec<String>> {
        Some(["claude", "--resume", session].map(String::from).into())
    }

    fn content(&self, record: &str, _part: u32) -> Content {
        content::of(record)
    }
}
