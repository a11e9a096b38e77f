//! Codex CLI: bare, enveloped and paginated rollouts.

mod header;
mod item;
mod line;
mod rollout;
mod usage;

use std::path::{Path, PathBuf};

use super::{
    Content, Discovery, Environment, FileName, Format, ReadMode, Source, first_line_has, with_parts,
};

pub(super) use usage::total_key;

pub(super) struct Codex;

impl Discovery for Codex {
    fn default_roots(&self, environment: &Environment) -> Vec<PathBuf> {
        let home = environment.folder_or("CODEX_HOME", ".codex");
        vec![home.join("sessions"), home.join("archived_sessions")]
    }

    /// A stream is a file's name, which stays the same when the thread is archived.
    fn recognise(&self, path: &Path, head: &dyn Fn() -> Vec<u8>) -> Option<FileName> {
        with_parts(path, |parts| {
            let name = *parts.last().filter(|name| name.ends_with(".jsonl"))?;
            let folder = match (parts, day_and_thread(name)) {
                ([.., "archived_sessions", _], Some(_)) => "archived_sessions".into(),
                (_, Some((day, _))) => format!("sessions/{}", day.replace('-', "/")),
                ([.., "projects", _, _] | [.., "subagents", _], None) => return None,
                _ if first_line_has(head, &[r#""session_meta""#, r#""payload""#]) => {
                    "sessions".into()
                }
                _ => return None,
            };
            Some(FileName { stream: name.into(), home_path: format!("{folder}/{name}") })
        })
    }
}

impl Source for Codex {
    fn name(&self) -> &'static str {
        "codex"
    }

    fn version(&self) -> u32 {
        2
    }

    fn reading(&self, stream: &str, state: Option<&[u8]>) -> ReadMode {
        let named = day_and_thread(stream).map(|(_, thread)| thread);
        rollout::Rollout::default()
            .reading(named.unwrap_or(stream.trim_end_matches(".jsonl")), state)
    }

    fn content(&self, record: &str, _part: u32) -> Content {
        Content::of(line::Line::parse(record).map(|line| item::blocks(&line)).unwrap_or_default())
    }

    fn resume_words(&self) -> Option<&'static [&'static str]> {
        Some(&["codex", "resume"])
    }
}

/// Takes apart `rollout-2026-04-11T20-15-02-<thread>.jsonl`. A reverted thread's has `_<rollout>` too.
fn day_and_thread(name: &str) -> Option<(&str, &str)> {
    let rest = name.strip_prefix("rollout-")?.strip_suffix(".jsonl")?;
    let (time, ids) = rest.split_at_checked(20)?;
    let is_time = time.replace(|c: char| c.is_ascii_digit(), "0") == "0000-00-00T00-00-00-";
    Some((time.get(..10)?, ids.split('_').next()?)).filter(|_| is_time)
}
