//! Keeps the indexes and counts that listings read in step with each session's place.

use foldhash::HashMap;

use super::ledger::Postings;
use super::schema::{
    CHILDREN, CONFLICTS, EVERY_SESSION, LAST_PARTS, ORPHANS, PROJECT_ACTIVITY, PROJECTS,
    ProjectRow, TOP_LEVEL, Totals,
};
use super::sessions::SESSIONS;
use super::sessions::{Link, SessionRow, TreePosition};
use crate::error::Result;
use crate::model::SessionId;
use crate::projection::Tables;

pub(super) struct Listings<'a> {
    totals: &'a mut Totals,
    /// The projects touched so far. Sessions without one are under the empty path.
    projects: HashMap<String, ProjectRow>,
    postings: Postings,
}

impl<'a> Listings<'a> {
    pub fn new(totals: &'a mut Totals) -> Self {
        Self { totals, projects: HashMap::default(), postings: Postings::default() }
    }

    /// Stores `row` at its new place.
    pub fn relist(
        &mut self,
        id: &SessionId,
        mut row: SessionRow,
        new: TreePosition,
        tables: &mut Tables,
    ) -> Result<()> {
        let old = row.place.take();
        let has_moved =
            old.as_ref().is_none_or(|old| (&old.link, &old.listing) != (&new.link, &new.listing));
        match &old {
            Some(old) if has_moved => unindex(id, old, tables),
            Some(_) => {}
            None => {
                if let Some((_, last_part)) = id.rsplit_once(':') {
                    tables.put(LAST_PARTS, &(last_part.into(), id.clone()), &())?;
                }
            }
        }
        if has_moved {
            index(id, &new, tables)?;
        }
        if has_moved
            || old.as_ref().is_some_and(|old| (old.turns, &old.own) != (new.turns, &new.own))
        {
            if let Some(old) = &old {
                self.count(old, -1, tables)?;
            }
            self.count(&new, 1, tables)?;
        }
        if let Some(conflict) = row.conflict(&new.link) {
            if tables.get(CONFLICTS, id)?.is_none() {
                self.totals.conflicts += 1;
            }
            tables.put(CONFLICTS, id, &conflict)?;
        } else if old.is_some_and(|old| matches!(old.link, Link::Cut(_))) {
            // A cycle is the only conflict that later events can end.
            self.totals.conflicts -= 1;
            tables.remove(CONFLICTS, id);
        }
        row.place = Some(new);
        self.postings.refile(id, &row, tables)?;
        tables.put(SESSIONS, id, &row)
    }

    /// Adds a session to the counts, or with a `sign` of -1 takes it out.
    fn count(&mut self, place: &TreePosition, sign: i64, tables: &Tables) -> Result<()> {
        let path = project_key(place);
        let known = match self.projects.remove(&path) {
            Some(project) => project,
            None => tables.get(PROJECTS, &path)?.unwrap_or_default(),
        };
        let project = self.projects.entry(path).or_insert(known);
        let is_subagent = matches!(place.link, Link::Under(_) | Link::Orphan(_));
        let add =
            |count: &mut u64, amount: u64| *count = count.wrapping_add_signed(sign * amount as i64);
        let source = self.totals.by_source.entry(place.listing.source.clone()).or_default();
        for counts in [source, &mut project.counts] {
            add(&mut counts.sessions, 1);
            add(&mut counts.subagents, is_subagent.into());
            add(&mut counts.turns, place.turns);
        }
        add(&mut self.totals.top_level, place.link.parent().is_none().into());
        add(&mut self.totals.orphans, matches!(place.link, Link::Orphan(_)).into());
        let bill = if sign < 0 { &-&place.own } else { &place.own };
        self.totals.bill += bill;
        project.bill += bill;
        Ok(())
    }

    pub fn finish(self, tables: &mut Tables) -> Result<()> {
        self.totals.by_source.retain(|_, counts| counts.sessions > 0);
        for (path, project) in self.projects {
            match project.counts.sessions {
                0 => tables.remove(PROJECTS, &path),
                _ => tables.put(PROJECTS, &path, &project)?,
            }
        }
        self.postings.post(tables)
    }
}

fn project_key(place: &TreePosition) -> String {
    place.listing.project.clone().unwrap_or_default()
}

fn index(id: &SessionId, place: &TreePosition, tables: &mut Tables) -> Result<()> {
    let by_start = (place.listing.started, id.clone());
    tables.put(EVERY_SESSION, &by_start, &place.listing)?;
    tables.put(PROJECT_ACTIVITY, &(project_key(place), place.listing.ended, id.clone()), &())?;
    match &place.link {
        Link::Under(parent) => {
            return tables.put(CHILDREN, &(parent.clone(), by_start.0, by_start.1), &());
        }
        Link::Orphan(parent) => tables.put(ORPHANS, &(parent.clone(), id.clone()), &())?,
        Link::Root | Link::Cut(_) => {}
    }
    tables.put(TOP_LEVEL, &by_start, &place.listing)
}

fn unindex(id: &SessionId, place: &TreePosition, tables: &mut Tables) {
    let by_start = (place.listing.started, id.clone());
    tables.remove(EVERY_SESSION, &by_start);
    tables.remove(PROJECT_ACTIVITY, &(project_key(place), place.listing.ended, id.clone()));
    match &place.link {
        Link::Under(parent) => {
            return tables.remove(CHILDREN, &(parent.clone(), by_start.0, by_start.1));
        }
        Link::Orphan(parent) => tables.remove(ORPHANS, &(parent.clone(), id.clone())),
        Link::Root | Link::Cut(_) => {}
    }
    tables.remove(TOP_LEVEL, &by_start);
}
