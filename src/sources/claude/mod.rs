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
mod side_files;
mod sidecar;
mod speaker;
mod transcript;
mod usage;

use std::path::{Path, PathBuf};

use super::{Content, Environment, Reading, Recognised, Source, first_parts};
use crate::model::{Cue, SessionId};

pub(super) use ids::Ids;
pub(super) use layout::reading;

pub(super) struct ClaudeCode;

const IDS: Ids = Ids { source: "claude-code", root_prefix: "" };

impl Source for ClaudeCode {
    fn name(&self) -> &'static str {
        IDS.source
    }

    fn version(&self) -> u32 {
        2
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
        reading(IDS, stream, state)
    }

    fn family(&self, session: &SessionId) -> Option<SessionId> {
        IDS.family(session)
    }

    fn side_file_cue(&self, stream: &str) -> Option<Cue> {
        side_files::cue_of(stream)
    }

    fn project_folder<'a>(&self, home_path: &'a str) -> Option<&'a str> {
        first_parts(home_path, 2)
    }

    fn resume_command(&self, session: &SessionId) -> Option<Vec<String>> {
        Some(["claude", "--resume", session].map(String::from).into())
    }

    fn content(&self, record: &str, _part: u32) -> Content {
        content::of(record)
    }
}
