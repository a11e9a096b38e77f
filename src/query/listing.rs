//! Finding and listing sessions.

use super::Snapshot;
use crate::error::{Error, Result};
use crate::sources::source_names;
use crate::store::{APPENDED, Filter, Page, Paged, ProjectOrder, Scope, Session};

/// The session that `prefix` names: its id, or any unique start of it or of its last part.
pub fn session(snapshot: &Snapshot, prefix: &str) -> Result<Session> {
    snapshot.session(&snapshot.resolve(prefix)?)
}

/// Asks for a page of sessions, the latest to start first. By default subagents are left out.
#[derive(Debug, Clone)]
#[must_use]
#[non_exhaustive]
pub struct ListSessions {
    page: Page,
    filter: Filter,
    include_subagents: bool,
    parent: Option<String>,
}

impl ListSessions {
    /// That page of the top-level sessions.
    pub fn new(page: Page) -> Self {
        Self { page, filter: Filter::default(), include_subagents: false, parent: None }
    }

    /// Only the sessions that meet `filter`.
    pub fn filter(self, filter: Filter) -> Self {
        Self { filter, ..self }
    }

    /// Whether subagents are listed too.
    pub fn include_subagents(self, include_subagents: bool) -> Self {
        Self { include_subagents, ..self }
    }

    /// Only the children of the [session] that `prefix` names.
    pub fn subagents_of(self, prefix: impl Into<Option<String>>) -> Self {
        Self { parent: prefix.into(), ..self }
    }

    /// Answers it.
    pub fn run(&self, snapshot: &Snapshot) -> Result<Paged<Session>> {
        let scope = match &self.parent {
            Some(prefix) => Scope::ChildrenOf(snapshot.resolve(prefix)?),
            None if self.include_subagents => Scope::All,
            None => Scope::TopLevel,
        };
        snapshot.sessions(&scope, &self.filter, self.page)
    }
}

/// The paths of the projects that `filter` admits, the most recently active first.
pub fn matching_projects(snapshot: &Snapshot, filter: &Filter) -> Result<Vec<String>> {
    let projects = snapshot.projects(ProjectOrder::Activity, Page::ALL)?.items;
    let paths = projects.into_iter().filter_map(|project| project.path);
    Ok(paths.filter(|path| filter.admits_project(path)).collect())
}

/// Every name that a session's [source](Session::source) can have.
pub fn known_sources() -> impl Iterator<Item = &'static str> {
    source_names().chain([APPENDED])
}

/// The source that `name` stands for, in any letter case. A wrong one is refused, so that it does
/// not pass for an agent without sessions.
pub fn known_source(name: &str) -> Result<&'static str> {
    let known = known_sources().find(|known| known.eq_ignore_ascii_case(name.trim()));
    known.ok_or_else(|| Error::UnknownSource(name.into()))
}
