//! Which files are Claude Code's, and what each one is.
//!
//! A stream is named by its path below the project's folder, because one session's files may be
//! spread over several project folders.

use std::path::Path;

use super::ids::{Ids, is_uuid};
use super::model_calls::ModelCalls;
use super::sidecar::Sidecar;
use super::transcript::{AgentFile, Transcript};
use crate::model::RunId;
use crate::sources::{FileName, Format, ReadMode, SessionState, has_all};

pub(super) fn recognise(path: &Path, head: &dyn Fn() -> Vec<u8>) -> Option<FileName> {
    let parts: Vec<_> = path.iter().map(|part| part.to_string_lossy()).collect();
    let parts: Vec<&str> = parts.iter().map(|part| &**part).collect();
    let start = (1..parts.len())
        .find(|&start| is_in_session_folder(&parts[start..]))
        .or_else(|| is_top_level_transcript(&parts, head).then(|| parts.len() - 1))?;
    let stream = parts[start..].join("/");
    let project = parts[..start].last().filter(|_| start > 1).unwrap_or(&"-");
    Some(FileName { home_path: format!("projects/{project}/{stream}"), stream })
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
    let has = |key| has_all(head, &[key]);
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
pub(in crate::sources) fn reading(ids: &Ids, stream: &str, state: Option<&[u8]>) -> ReadMode {
    parsed_reading(ids, stream, state).unwrap_or_else(|| {
        ReadMode::Opaque(stream.split('/').next().and_then(|root| ids.root(root).ok()))
    })
}

fn parsed_reading(ids: &Ids, stream: &str, state: Option<&[u8]>) -> Option<ReadMode> {
    let parts: Vec<_> = stream.split('/').collect();
    let transcript = |root, agent_file| Transcript::reading(ids, root, agent_file, state);
    let sidecar = |id| Sidecar.reading_for(SessionState::new(id), state).into_document();
    let root = || ids.root(parts[0]).ok();
    match parts[..] {
        [file] => match agent_file(file, None) {
            Some(agent) => transcript(None, Some(agent)),
            None => transcript(Some(ids.root(transcript_name(file)?).ok()?), None),
        },
        [_, "custom-title.json"] => Some(sidecar(root()?)),
        [_, "subagents", "model-calls", "calls.jsonl.record"] => {
            Some(ModelCalls::new(ids).reading_for(SessionState::new(root()?), state))
        }
        [_, "subagents", ref folders @ .., file] => {
            if let Some(agent) = file.strip_prefix("agent-")?.strip_suffix(".meta.json") {
                return Some(sidecar(ids.agent(&root()?, agent).ok()?));
            }
            let workflow = match folders {
                ["workflows", run, ..] => RunId::new(run).ok(),
                _ => None,
            };
            transcript(Some(root()?), Some(agent_file(file, workflow)?))
        }
        _ => None,
    }
}

fn agent_file(file: &str, workflow: Option<RunId>) -> Option<AgentFile> {
    Some(AgentFile { agent: transcript_name(file)?.strip_prefix("agent-")?.into(), workflow })
}
