//! Which files are Claude Code's, and what each one is.
//!
//! A stream is named by its path below the project's folder, because one session's files may be
//! spread over several project folders.

use std::path::Path;

use memchr::memmem;

use super::ids::{Ids, is_uuid};
use super::model_calls::ModelCalls;
use super::sidecar::Sidecar;
use super::transcript::{AgentFile, Transcript};
use crate::model::RunId;
use crate::sources::{Reading, Recognised};

pub(super) fn recognise(path: &Path, head: &dyn Fn() -> Vec<u8>) -> Option<Recognised> {
    let parts: Vec<_> = path.iter().map(|part| part.to_string_lossy()).collect();
    let parts: Vec<&str> = parts.iter().map(|part| &**part).collect();
    let start = (1..parts.len())
        .find(|&start| is_in_session_folder(&parts[start..]))
        .or_else(|| is_top_level_transcript(&parts, head).then(|| parts.len() - 1))?;
    let stream = parts[start..].join("/");
    let project = parts[..start].last().filter(|_| start > 1).unwrap_or(&"-");
    Some(Recognised { home_path: format!("projects/{project}/{stream}"), stream })
}

fn is_in_session_folder(parts: &[&str]) -> bool {
    match parts {
        // A sidecar in the making, which is about to be renamed.
        [.., name] if name.contains(".meta.json.tmp.") => false,
        [_, "subagents", .., name]
            if name.starts_with("agent-")
                && (name.ends_with(".jsonl") || name.ends_with(".meta.json")) =>
        {
            true
        }
        [session, "subagents" | "tool-results" | "workflows", _, ..]
        | [session, "custom-title.json"] => is_uuid(session),
        _ => false,
    }
}

fn is_top_level_transcript(parts: &[&str], head: &dyn Fn() -> Vec<u8>) -> bool {
    let Some(name) = parts.last().and_then(|name| transcript_name(name)) else { return false };
    let is_in_place = matches!(parts, [.., "projects", _, _]);
    // `history.jsonl` lists every prompt typed, and is no transcript.
    (is_in_place && (is_uuid(name) || name.starts_with("agent-")))
        || (name != "history" && looks_like_transcript(&head()))
}

fn looks_like_transcript(head: &[u8]) -> bool {
    let has = |key: &str| memmem::find(head, key.as_bytes()).is_some();
    has(r#""parentUuid""#) || has(r#""leafUuid""#) || (has(r#""sessionId""#) && has(r#""uuid""#))
}

/// The session or agent that a transcript's file is named for. Copies that were set aside have more
/// after the name.
fn transcript_name(file: &str) -> Option<&str> {
    let name =
        file.strip_suffix(".jsonl").or_else(|| Some(file.split_once(".jsonl.superseded-")?.0))?;
    Some(name.split_once(".orphaned-").map_or(name, |(name, _)| name))
}

/// Programs that run Claude Code have its files, and `ids` of their own.
pub(in crate::sources) fn reading(ids: Ids, stream: &str, state: Option<&[u8]>) -> Reading {
    parsed_reading(ids, stream, state).unwrap_or_else(|| {
        Reading::Opaque(stream.split('/').next().and_then(|root| ids.root(root).ok()))
    })
}

fn parsed_reading(ids: Ids, stream: &str, state: Option<&[u8]>) -> Option<Reading> {
    let parts: Vec<_> = stream.split('/').collect();
    let agent_file = |file, workflow| {
        Some(AgentFile {
            agent: transcript_name(file)?.strip_prefix("agent-")?.to_owned(),
            workflow,
        })
    };
    let lines = |root, file| Reading::Lines(Box::new(Transcript::new(ids, root, file, state)));
    Some(match parts[..] {
        [file] => match agent_file(file, None) {
            Some(agent) => lines(None, Some(agent)),
            None => lines(Some(ids.root(transcript_name(file)?).ok()?), None),
        },
        [root, "custom-title.json"] => Reading::Document(Box::new(Sidecar(ids.root(root).ok()?))),
        [root, "subagents", "model-calls", "calls.jsonl.record"] => {
            Reading::Lines(Box::new(ModelCalls::new(ids, ids.root(root).ok()?, state)))
        }
        [root, "subagents", ref folders @ .., file] => {
            let root = ids.root(root).ok()?;
            if let Some(agent) = file.strip_prefix("agent-")?.strip_suffix(".meta.json") {
                return Some(Reading::Document(Box::new(Sidecar(ids.agent(&root, agent).ok()?))));
            }
            let workflow = match folders {
                ["workflows", run, ..] => RunId::new(run).ok(),
                _ => None,
            };
            lines(Some(root), Some(agent_file(file, workflow)?))
        }
        _ => return None,
    })
}
