//! nanoclaw, which runs Claude Code with a home of its own for each chat group.
//!
//! A stream is the group's name, and then what Claude Code's would be.

use std::path::{Path, PathBuf};

use super::claude::{self, ClaudeCode};
use super::{
    Content, Discovery, Environment, FileName, Output, Parser, ReadMode, ReadResult, Record,
    Source, first_parts,
};
use crate::model::{Attribute, Claim, Cue, Fact, Role, SessionId};

/// The folder of the groups and the name of a group's home, in each layout.
const LAYOUTS: [[&str; 2]; 2] = [["sessions", ".claude"], ["v2-sessions", ".claude-shared"]];

const SCHEDULED: &str = "[SCHEDULED TASK - ";

static IDS: claude::Ids = claude::Ids::new("nanoclaw", "nanoclaw:");

pub(super) struct Nanoclaw;

impl Discovery for Nanoclaw {
    /// Its files lie in its checkout, which may be anywhere.
    fn default_roots(&self, _: &Environment) -> Vec<PathBuf> {
        Vec::new()
    }

    fn recognise(&self, path: &Path, head: &dyn Fn() -> Vec<u8>) -> Option<FileName> {
        let parts: Vec<_> = path.iter().collect();
        let (group, [groups, home]) = parts.windows(4).find_map(|window| {
            let [data, groups, group, home] = window else { return None };
            let layout = LAYOUTS.iter().find(|layout| *groups == layout[0] && *home == layout[1]);
            Some((group.to_string_lossy(), layout.filter(|_| *data == "data")?))
        })?;
        let FileName { stream, home_path } = ClaudeCode.recognise(path, head)?;
        Some(FileName {
            stream: format!("{group}/{stream}"),
            home_path: format!("data/{groups}/{group}/{home}/{home_path}"),
        })
    }

    fn project_folder<'a>(&self, home_path: &'a str) -> Option<&'a str> {
        first_parts(home_path, 3)
    }
}

impl Source for Nanoclaw {
    fn name(&self) -> &'static str {
        IDS.source()
    }

    fn version(&self) -> u32 {
        ClaudeCode.version()
    }

    fn reading(&self, stream: &str, state: Option<&[u8]>) -> ReadMode {
        let (group, stream) = stream.split_once('/').unwrap_or_default();
        match claude::reading(&IDS, stream, state) {
            ReadMode::Lines(claude) => {
                ReadMode::Lines(Box::new(InGroup { group: group.into(), claude }))
            }
            side_file => side_file,
        }
    }

    fn family(&self, session: &SessionId) -> Option<SessionId> {
        IDS.family(session)
    }

    fn side_file_cue(&self, stream: &str) -> Option<Cue> {
        ClaudeCode.side_file_cue(stream.split_once('/')?.1)
    }

    fn content(&self, record: &str, part: u32) -> Content {
        ClaudeCode.content(record, part)
    }
}

/// Claude Code's parser, with its events adjusted to the group.
struct InGroup {
    group: String,
    claude: Box<dyn Parser>,
}

impl Parser for InGroup {
    fn read(&mut self, record: Record, out: &mut Output) -> ReadResult {
        let known = out.events.len();
        let outcome = self.claude.read(record, out);
        for event in &mut out.events[known..] {
            match &mut event.fact {
                // Every group works in the same folder of its container.
                Fact::Claim(Claim { what: Attribute::Project(project), .. }) => {
                    *project = format!("nanoclaw/{}", self.group);
                }
                Fact::ImportedTurn(turn) => {
                    if let Some(stream) = &mut turn.overflow {
                        *stream = format!("{}/{stream}", self.group);
                    }
                    let is_root = IDS.family(&event.session).is_none();
                    if is_root && turn.role == Role::User && is_scheduled(record) {
                        turn.role = Role::System;
                    }
                }
                _ => {}
            }
        }
        outcome
    }

    fn owner(&self) -> Option<SessionId> {
        self.claude.owner()
    }

    fn state(&self) -> Vec<u8> {
        self.claude.state()
    }
}

fn is_scheduled(record: Record) -> bool {
    let blocks = ClaudeCode.content(record.text, 0).blocks;
    blocks.first().is_some_and(|block| block.text().starts_with(SCHEDULED))
}
