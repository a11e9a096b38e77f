//! Projects, totals, problems and what a sync did.

use std::collections::BTreeMap;
use std::path::Path;

use kinlog::sync::{ArchiveProblem, ProblemKind, SyncReport};
use kinlog::{Prices, Project, SessionId, Stats, Time};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use super::UsageJson;

#[derive(Serialize)]
pub struct ProjectJson<'a> {
    project_path: Option<&'a str>,
    project_name: Option<&'a str>,
    sessions: u64,
    subagent_sessions: u64,
    turns: u64,
    last_activity_at: Time,
    #[serde(flatten)]
    usage: UsageJson,
}

impl<'a> ProjectJson<'a> {
    pub fn new(project: &'a Project, prices: &Prices) -> Self {
        Self {
            project_path: project.path.as_deref(),
            project_name: project.name(),
            sessions: project.counts.sessions,
            subagent_sessions: project.counts.subagents,
            turns: project.counts.turns,
            last_activity_at: project.last_activity,
            usage: UsageJson::new(&project.bill, prices),
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct StatsJson {
    sessions: u64,
    subagent_sessions: u64,
    orphans: u64,
    sessions_by_source: BTreeMap<String, u64>,
    projects: u64,
    turns: u64,
    events: u64,
    responses: u64,
    unfinished_responses: u64,
    #[serde(flatten)]
    usage: UsageJson,
    #[schemars(with = "Option<String>")]
    first_started_at: Option<Time>,
    #[schemars(with = "Option<String>")]
    last_started_at: Option<Time>,
    files: u64,
    archived_bytes: u64,
    log_bytes: u64,
    derived_bytes: u64,
    problems: u64,
    #[schemars(with = "Option<String>")]
    last_sync_at: Option<Time>,
    data_dir: String,
}

impl StatsJson {
    pub fn new(stats: &Stats, dir: &Path, prices: &Prices) -> Self {
        let (first_started_at, last_started_at) = stats.started.unzip();
        Self {
            sessions: stats.counts.sessions,
            subagent_sessions: stats.counts.subagents,
            orphans: stats.orphans,
            sessions_by_source: stats
                .by_source
                .iter()
                .map(|(source, counts)| (source.clone(), counts.sessions))
                .collect(),
            projects: stats.projects,
            turns: stats.counts.turns,
            events: stats.events,
            responses: stats.bill.total().responses,
            unfinished_responses: stats.bill.total().unfinished,
            usage: UsageJson::new(&stats.bill, prices),
            first_started_at,
            last_started_at,
            files: stats.files,
            archived_bytes: stats.archived_bytes,
            log_bytes: stats.log_bytes,
            derived_bytes: stats.derived_bytes,
            problems: stats.problems,
            last_sync_at: stats.last_sync,
            data_dir: dir.display().to_string(),
        }
    }
}

#[derive(Serialize)]
pub struct ProblemJson<'a> {
    file: Option<&'a str>,
    line: Option<u64>,
    offset: Option<u64>,
    kind: ProblemKind,
    detail: &'a str,
    session_id: Option<&'a SessionId>,
}

impl<'a> From<&'a ArchiveProblem> for ProblemJson<'a> {
    fn from(problem: &'a ArchiveProblem) -> Self {
        let ArchiveProblem { line, offset, kind, .. } = *problem;
        Self {
            file: problem.file.as_deref(),
            line,
            offset,
            kind,
            detail: &problem.detail,
            session_id: problem.session.as_ref(),
        }
    }
}

pub fn sync_report(report: &SyncReport) -> Value {
    json!({
        "files": report.files,
        "files_changed": report.files_changed,
        "bytes_read": report.bytes_read,
        "new_sessions": report.added.sessions,
        "new_subagent_sessions": report.added.subagents,
        "new_turns": report.added.turns,
        "new_problems": report.new_problems,
        "failures": report.failures.iter().map(ToString::to_string).collect::<Vec<_>>(),
        "files_forgotten": report.files_forgotten,
        "files_excluded": report.files_excluded,
        "unmatched_exclusions": report.unmatched_exclusions,
        "removed_sessions": report.sessions_removed,
        "stopped": report.stopped,
    })
}
