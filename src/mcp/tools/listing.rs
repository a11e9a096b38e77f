//! `list_sessions` and `list_projects`.

use kinlog::query::{self, FilterRequest};
use kinlog::{Filter, Page, ProjectOrder, Session};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::mcp::call::{Call, Outcome, number};
use crate::mcp::names::ByName;
use crate::mcp::paging::Paging;
use crate::mcp::tool::Tool;
use crate::render::orient::{ProjectBrief, to_the_second};
use crate::render::text::fit;
use crate::render::{Mask, listing};

pub const TITLE_WIDTH: usize = 80;

const MATCHED_PROJECTS: usize = 10;

/// List sessions, the latest to start first. Subagents are only counted, in subagent_count, unless they
/// are asked for or their parent is not in the archive.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListSessions {
    /// Only projects whose path contains this.
    project: Option<String>,
    /// Only the project with exactly this path.
    project_path: Option<String>,
    /// Only this agent's sessions, such as claude-code or codex.
    source: Option<String>,
    /// Only sessions captured on this machine.
    machine: Option<String>,
    /// Only sessions active from this day or time on: 2026-01-15, yesterday, 7d.
    since: Option<String>,
    /// Only sessions active up to this time, or to the end of this day.
    until: Option<String>,
    /// List subagents too.
    #[serde(default)]
    include_subagents: bool,
    /// List only this session's children.
    subagents_of: Option<String>,
    /// At most 100.
    #[serde(default = "number::<20>")]
    limit: u64,
    #[serde(default)]
    offset: u64,
}

#[derive(Serialize, JsonSchema)]
pub struct Sessions {
    sessions: Vec<SessionRow>,
    /// The project argument fits several projects, and the sessions of all are listed.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    ambiguous_project_filter: bool,
    /// The most recently active of those.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    matched_projects: Vec<String>,
    #[serde(flatten)]
    paging: Paging,
}

#[derive(Serialize, JsonSchema)]
struct SessionRow {
    id: String,
    title: String,
    project_name: Option<String>,
    source: String,
    started_at: String,
    turn_count: u64,
    /// Its children. Theirs are not counted.
    subagent_count: u64,
    /// Null unless it is a subagent.
    parent_session_id: Option<String>,
    /// Its parent is not in the archive.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    parent_missing: bool,
}

impl SessionRow {
    fn new(mask: Mask, session: Session) -> Self {
        Self {
            id: session.id.to_string(),
            title: fit(&listing::title(mask, &session), TITLE_WIDTH).into(),
            project_name: session.project_name().map(Into::into),
            started_at: to_the_second(session.started_at),
            turn_count: session.turn_count,
            subagent_count: session.subagent_count,
            parent_session_id: session.parent.as_deref().map(Into::into),
            parent_missing: session.parent_missing,
            source: session.source,
        }
    }
}

impl Tool for ListSessions {
    const NAME: &str = "list_sessions";

    type Answer = Sessions;

    fn answer(self, call: &mut Call) -> Outcome<Sessions> {
        let filter = FilterRequest::default()
            .project(self.project)
            .project_path(self.project_path)
            .source(self.source)
            .machine(self.machine)
            .since(self.since)
            .until(self.until)
            .build(|| call.screen.zone.clone())?;
        let matched_projects = ambiguous_projects(call, &filter)?;
        let page = Page { offset: self.offset, limit: call.at_most(100, "limit", self.limit) };
        let sessions = query::ListSessions::new(page)
            .filter(filter)
            .include_subagents(self.include_subagents)
            .subagents_of(self.subagents_of.map(|prefix| prefix.trim().to_owned()))
            .run(call.snapshot)?;
        Ok(Sessions {
            paging: Paging::new(call, page, sessions.total, "session"),
            sessions: sessions
                .items
                .into_iter()
                .map(|it| SessionRow::new(call.screen.mask, it))
                .collect(),
            ambiguous_project_filter: !matched_projects.is_empty(),
            matched_projects,
        })
    }
}

/// Some of the projects that `filter` names, if it names several. A hint says so, or that it names
/// none.
pub fn ambiguous_projects(call: &mut Call, filter: &Filter) -> Outcome<Vec<String>> {
    if filter.project.is_none() && filter.project_path.is_none() {
        return Ok(Vec::new());
    }
    let mut paths = query::matching_projects(call.snapshot, filter)?;
    match paths.len() {
        0 => call.hints.push("No project fits: list_projects gives their paths.".into()),
        1 => paths.clear(),
        several => call.hints.push(format!(
            "project fits {several} projects, and all count: project_path picks one."
        )),
    }
    paths.truncate(MATCHED_PROJECTS);
    Ok(paths)
}

/// List the folders that sessions worked in, with what each used.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListProjects {
    #[serde(default)]
    sort: ByName<ProjectOrder>,
    /// At most 100.
    #[serde(default = "number::<20>")]
    limit: u64,
    #[serde(default)]
    offset: u64,
}

#[derive(Serialize, JsonSchema)]
pub struct Projects {
    projects: Vec<ProjectBrief>,
    #[serde(flatten)]
    paging: Paging,
}

impl Tool for ListProjects {
    const NAME: &str = "list_projects";

    type Answer = Projects;

    fn answer(self, call: &mut Call) -> Outcome<Projects> {
        let page = Page { offset: self.offset, limit: call.at_most(100, "limit", self.limit) };
        let projects = call.snapshot.projects(self.sort.0, page)?;
        Ok(Projects {
            projects: ProjectBrief::list(&projects.items, &call.screen.prices),
            paging: Paging::new(call, page, projects.total, "project"),
        })
    }
}
