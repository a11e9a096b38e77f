//! One session as every surface shows it, and finding it by a part of its id.

use std::collections::BTreeSet;

use crate::error::{Error, Result};
use crate::model::{Bill, FileSeen, Group, Helper, Lifecycle, Origin, SessionId, SpawnedBy, Time};
use crate::projection::Tables;
use crate::projection::catalog;
use crate::projection::catalog::{Link, SessionRow, TreePosition};
use crate::store::Snapshot;

/// The [source](Session::source) of sessions that a runtime appended.
pub const APPENDED: &str = "appended";

/// How many sessions an ambiguous prefix is answered with.
const MAX_CANDIDATES: usize = 10;

/// A session, with its place among the others and what it used.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Session {
    /// Its id.
    pub id: SessionId,
    /// The agent whose files it comes from, or [`APPENDED`].
    pub source: String,
    /// The machines that captured it, in order of name. An appended session has none.
    pub machines: Vec<String>,
    /// The name that it was given, or else its first prompt.
    pub title: Option<String>,
    /// The folder that its root worked in, or the repository if that is a worktree inside one.
    pub project: Option<String>,
    /// The folder that it started in itself.
    pub cwd: Option<String>,
    /// The git branch that it was last on.
    pub git_branch: Option<String>,
    /// The model of its latest response.
    pub model: Option<String>,
    /// For a subagent, its kind, such as `Explore`.
    pub agent_type: Option<String>,
    /// The chore that it did, if it had no task of its own.
    pub helper: Option<Helper>,
    /// Its earliest time.
    pub started_at: Time,
    /// Its latest time.
    pub ended_at: Time,
    /// How many turns it has.
    pub turn_count: u64,
    /// Whether any of its tool calls or requests failed.
    pub has_error: bool,
    /// Where its transcript was last seen.
    pub source_file: Option<String>,
    /// The session that dispatched it, or the one that it declares until that is known.
    pub parent: Option<SessionId>,
    /// Whether `parent` is absent from the store, so that the session is listed at the top level.
    pub parent_missing: bool,
    /// The top-level session that it is listed under, or itself.
    pub root: SessionId,
    /// The step of the parent that spawned it.
    pub spawned_by: Option<SpawnedBy>,
    /// The swarm, graph or workflow that it is a part of.
    pub group: Option<Group>,
    /// Whether its parent waited for it.
    pub lifecycle: Option<Lifecycle>,
    /// Whether it started with its parent's context.
    pub inherits_context: bool,
    /// The session that it is a branch or revision of.
    pub origin: Option<Origin>,
    /// How many children it has.
    pub subagent_count: u64,
    /// How many sessions are below it, at any depth.
    pub descendant_count: u64,
    /// The responses that it requested itself.
    pub own: Bill,
    /// Its own and its descendants'.
    pub tree: Bill,
}

impl Session {
    /// The last part of its project's path.
    pub fn project_name(&self) -> Option<&str> {
        self.project.as_deref().map(project_name)
    }
}

/// Paths come from any system, so both kinds of slash count.
pub(in crate::store) fn project_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).find(|part| !part.is_empty()).unwrap_or(path)
}

impl Snapshot {
    /// The session with exactly this id.
    pub fn session(&self, id: &SessionId) -> Result<Session> {
        self.read(|tables, _| load(tables, id))
    }

    /// The session whose id is `prefix`, or else the only one whose id, or its part after the last
    /// `:`, starts with it.
    pub fn resolve(&self, prefix: &str) -> Result<SessionId> {
        let unknown = || Error::UnknownSession(prefix.into());
        let exact = SessionId::new(prefix).map_err(|_| unknown())?;
        let candidates = self.read(|tables, _| starting_with(tables, &exact))?;
        match <[_; 1]>::try_from(candidates) {
            Ok([only]) => Ok(only),
            Err(none) if none.is_empty() => Err(unknown()),
            Err(candidates) => Err(Error::AmbiguousSession { prefix: prefix.into(), candidates }),
        }
    }

    /// As [`resolve`](Self::resolve), but an appended session needs its whole id. A runtime's ids
    /// are often numbered, so `worker-1` must not stand for `worker-10` where a mistake is costly.
    pub fn resolve_strictly(&self, prefix: &str) -> Result<SessionId> {
        let id = self.resolve(prefix)?;
        if id.as_str() != prefix && self.session(&id)?.source == APPENDED {
            return Err(Error::UnknownSession(prefix.into()));
        }
        Ok(id)
    }
}

fn starting_with(tables: &Tables, prefix: &SessionId) -> Result<Vec<SessionId>> {
    let mut found = BTreeSet::new();
    for entry in catalog::session_rows_from(tables, prefix) {
        let (id, row) = entry?;
        if !id.starts_with(&**prefix) || found.len() == MAX_CANDIDATES {
            break;
        }
        if row.exists && id == *prefix {
            return Ok(vec![id]);
        }
        if row.exists {
            found.insert(id);
        }
    }
    let mut same_last_part = Vec::new();
    for entry in catalog::last_parts_from(tables, prefix).take(MAX_CANDIDATES) {
        let (last_part, id) = entry?;
        if last_part == **prefix {
            same_last_part.push(id);
        } else if last_part.starts_with(&**prefix) {
            found.insert(id);
        }
    }
    // As a whole id does, a whole last part wins over longer ones that start with it.
    Ok(if same_last_part.is_empty() {
        found.into_iter().take(MAX_CANDIDATES).collect()
    } else {
        same_last_part
    })
}

/// The row of a session that exists, and its place.
pub(in crate::store) fn row(tables: &Tables, id: &SessionId) -> Result<(SessionRow, TreePosition)> {
    let placed = catalog::session_row(tables, id)?
        .and_then(|row| row.place.clone().map(|place| (row, place)));
    placed.ok_or_else(|| Error::UnknownSession(id.to_string()))
}

pub(in crate::store) fn load(tables: &Tables, id: &SessionId) -> Result<Session> {
    let (row, place) = row(tables, id)?;
    from_row(tables, id, &row, place)
}

pub(in crate::store) fn from_row(
    tables: &Tables,
    id: &SessionId,
    row: &SessionRow,
    place: TreePosition,
) -> Result<Session> {
    let (parent, parent_missing) = match place.link {
        Link::Under(parent) => (Some(parent), false),
        Link::Orphan(parent) => (Some(parent), true),
        Link::Root | Link::Cut(_) => (None, false),
    };
    let declared = row.declared.as_ref().filter(|_| parent.is_some());
    Ok(Session {
        id: id.clone(),
        source: place.listing.source.unwrap_or_else(|| APPENDED.into()),
        machines: place.listing.machines.into_iter().collect(),
        title: row.title().map(str::to_owned),
        project: place.listing.project,
        cwd: row.cwd().map(str::to_owned),
        git_branch: row.git_branch().cloned(),
        model: row.model().cloned(),
        agent_type: row.agent_type().cloned(),
        helper: row.helper,
        started_at: place.listing.started,
        ended_at: place.listing.ended,
        turn_count: place.turns,
        has_error: row.has_error,
        source_file: source_file(tables, id, row)?,
        spawned_by: declared.and(place.spawned_by),
        group: declared.and_then(|declared| declared.group.clone()),
        lifecycle: declared.and_then(|declared| declared.lifecycle),
        inherits_context: declared.is_some_and(|declared| declared.inherits_context),
        origin: row.shown_origin().cloned(),
        parent,
        parent_missing,
        root: place.root,
        subagent_count: place.children,
        descendant_count: place.descendants,
        own: place.own,
        tree: place.tree,
    })
}

/// Of the places where its turns were seen, the one that was written last.
fn source_file(tables: &Tables, id: &SessionId, row: &SessionRow) -> Result<Option<String>> {
    let mut newest = None;
    for generation in row.turns.generations(tables, id)? {
        for FileSeen { stamp, path, .. } in catalog::files::files_seen(tables, generation)? {
            newest = newest.max(Some((stamp.modified_ns, stamp.change, path)));
        }
    }
    Ok(newest.map(|(.., path)| path))
}
