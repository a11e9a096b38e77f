//! Copilot CLI: one log of events for a session and all its subagents.

mod event;
mod log;
mod usage;

use std::path::{Path, PathBuf};

use super::{
    Content, Discovery, Environment, FileName, Format, ReadMode, Source, first_line_has, with_parts,
};

pub(super) struct Copilot;

impl Discovery for Copilot {
    fn default_roots(&self, environment: &Environment) -> Vec<PathBuf> {
        vec![environment.folder_or("COPILOT_HOME", ".copilot").join("session-state")]
    }

    fn recognise(&self, path: &Path, head: &dyn Fn() -> Vec<u8>) -> Option<FileName> {
        with_parts(path, |parts| {
            let stream = match *parts {
                [.., "session-state", name] if name.ends_with(".jsonl") => name.into(),
                [.., above, id, "events.jsonl"]
                    if above == "session-state"
                        || first_line_has(head, &[r#""copilotVersion""#]) =>
                {
                    format!("{id}/events.jsonl")
                }
                _ => return None,
            };
            Some(FileName { home_path: format!("session-state/{stream}"), stream })
        })
    }
}

impl Source for Copilot {
    fn name(&self) -> &'static str {
        "copilot"
    }

    fn version(&self) -> u32 {
        2
    }

    fn reading(&self, stream: &str, state: Option<&[u8]>) -> ReadMode {
        let named = stream.trim_end_matches(".jsonl").trim_end_matches("/events");
        log::Events::default().reading(named, state)
    }

    fn content(&self, record: &str, _part: u32) -> Content {
        event::content(record)
    }

    fn resume_words(&self) -> Option<&'static [&'static str]> {
        Some(&["copilot", "--resume"])
    }
}
