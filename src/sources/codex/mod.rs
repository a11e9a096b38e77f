//! Codex CLI: bare, enveloped and paginated rollouts.

mod header;
mod item;
mod line;
mod rollout;
mod usage;

use std::path::{Path, PathBuf};

pub(super) use usage::lump_key;

use super::conversation::Format;
use super::{Content, Environment, Reading, Recognised, Source, command, opens_with, with_parts};
use crate::model::SessionId;

pub(super) struct Codex;

impl Source for Codex {
    fn name(&self) -> &'static str {
        "codex"
    }

    fn version(&self) -> u32 {
        2
    }

    fn default_roots(&self, environment: &Environment) -> Vec<PathBuf> {
        let home = environment.folder_or("CODEX_HOME", ".codex");
        vec![home.join("sessions"), home.join("archived_sessions")]
    }

    /// A stream is a file's name, which stays the same when the thread is archived.
    fn recognise(&self, path: &Path, head: &dyn Fn() -> Vec<u8>) -> Option<Recognised> {
        with_parts(path, |parts| {
            let name = *parts.last().filter(|name| name.ends_with(".jsonl"))?;
            let folder = match (parts, day_and_thread(name)) {
                ([.., "archived_sessions", _], Some(_)) => "archived_sessions".into(),
                (_, Some((day, _))) => format!("sessions/{}", day.replace('-', "/")),
                ([.., "projects", _, _] | [.., "subagents", _], None) => return None,
                _ if opens_with(head, &[r#""session_meta""#, r#""payload""#]) => "sessions".into(),
                _ => return None,
            };
            Some(Recognised { stream: name.into(), home_path: format!("{folder}/{name}") })
        })
    }

    fn reading(&self, stream: &str, state: Option<&[u8]>) -> Reading {
        let named = day_and_thread(stream).map(|(_, thread)| thread);
        rollout::Rollout::default()
            .reading(named.unwrap_or(stream.trim_end_matches(".jsonl")), state)
    }

    fn content(&self, record: &str, _part: u32) -> Content {
        let blocks = line::Line::parse(record).map(|line| item::blocks(&line));
        Content { blocks: blocks.unwrap_or_default(), model: None }
    }

    fn resume_command(&self, session: &SessionId) -> Option<Vec<String>> {
        command(&["codex", "resume"], self, session)
    }
}

/// Takes apart `rollout-2026-04-11T20-15-02-<thread>.jsonl`. A reverted thread's has `_<rollout>` too.
fn day_and_thread(name: &str) -> Option<(&str, &str)> {
    let rest = name.strip_prefix("rollout-")?.strip_suffix(".jsonl")?;
    let (time, ids) = rest.split_at_checked(20)?;
    let is_time = time.replace(|c: char| c.is_ascii_digit(), "0") == "0000-00-00T00-00-00-";
    Some((time.get(..10)?, ids.split('_').next()?)).filter(|_| is_time)
}
