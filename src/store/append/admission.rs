//! Judges appended events against the store, and against the events admitted just before them.

use foldhash::fast::RandomState;
use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use indexmap::map::Entry;

use crate::error::{Error, Result};
use crate::log::EpochDir;
use crate::model::{
    Event, Fact, Origin, Refusal, SessionId, SessionStarted, SubagentParent, Turn, TurnId,
};
use crate::projection::Folded;
use crate::projection::catalog;
use crate::projection::catalog::{Catalog, SessionRow, rows_read, tombstones};

/// Kept in order of admission, so that a refused batch is undone by truncating.
type Staged<K, V> = IndexMap<K, V, RandomState>;

/// The one link from a session to the session that it comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Lineage<'a> {
    Parent(&'a SubagentParent),
    Origin(&'a Origin),
}

impl<'a> Lineage<'a> {
    fn of(row: &'a SessionRow) -> Option<Self> {
        row.declared.as_ref().map(Self::Parent).or(row.origin.as_ref().map(Self::Origin))
    }

    /// Whether the log has this link, even if a transcript's outranks it.
    fn is_stated_in(self, row: &SessionRow) -> bool {
        match self {
            Self::Parent(relation) => {
                row.declared.as_ref() == Some(relation) || row.outranked.contains(relation)
            }
            Self::Origin(origin) => row.origin.as_ref() == Some(origin),
        }
    }

    fn ancestor(self) -> &'a SessionId {
        match self {
            Self::Parent(relation) => &relation.parent,
            Self::Origin(origin) => &origin.from,
        }
    }

    /// Why `session`, which has this link, cannot have `other` too.
    fn refusal_of(self, other: Lineage, session: SessionId) -> Refusal {
        let held = self.ancestor().clone();
        match (self, other) {
            (Self::Parent(_), Lineage::Parent(_)) => {
                Refusal::SecondParent { child: session, parent: held }
            }
            (Self::Origin(_), Lineage::Origin(_)) => Refusal::SecondOrigin { session, from: held },
            _ => Refusal::MixedLineage { session },
        }
    }
}

pub(super) struct Admission<'a> {
    catalog: &'a mut Folded<Catalog>,
    epoch_dir: &'a EpochDir,
    rows: HashMap<SessionId, SessionRow>,
    starts: Staged<&'a SessionId, &'a SessionStarted>,
    links: Staged<&'a SessionId, Lineage<'a>>,
    turns: Staged<(&'a SessionId, &'a TurnId), &'a Turn>,
    /// Sessions that a staged link leads to.
    ancestors: HashSet<&'a SessionId>,
    /// Shortcuts that lead through staged links, and so last no longer than those.
    shortcuts: HashMap<SessionId, SessionId>,
}

impl<'a> Admission<'a> {
    pub fn new(catalog: &'a mut Folded<Catalog>, epoch_dir: &'a EpochDir) -> Self {
        Self {
            catalog,
            epoch_dir,
            rows: HashMap::default(),
            starts: Staged::default(),
            links: Staged::default(),
            turns: Staged::default(),
            ancestors: HashSet::default(),
            shortcuts: HashMap::default(),
        }
    }

    /// Says of each event whether it is new, or else refuses them all.
    pub fn judge(
        &mut self,
        batch: impl Iterator<Item = &'a Event>,
    ) -> Result<Result<Vec<bool>, Refusal>> {
        let (starts, links, turns) = (self.starts.len(), self.links.len(), self.turns.len());
        self.turns.reserve(batch.size_hint().0);
        match batch.map(|event| self.admit(event)).collect() {
            Ok(is_new) => Ok(Ok(is_new)),
            Err(Error::Refused(refusal)) => {
                self.starts.truncate(starts);
                self.links.truncate(links);
                self.turns.truncate(turns);
                self.shortcuts.clear();
                Ok(Err(refusal))
            }
            Err(error) => Err(error),
        }
    }

    fn admit(&mut self, Event { session: id, fact }: &'a Event) -> Result<bool> {
        let session = || id.clone();
        let is_staged = self.starts.contains_key(id);
        let row = self.row(id)?;
        if row.source.is_some() && !row.is_appended {
            return Err(Refusal::ImportedSession { session: session() }.into());
        }
        match fact {
            Fact::SessionStarted(start) => self.admit_start(id, start),
            Fact::Turn(_) | Fact::SubagentParent(_) | Fact::Origin(_)
                if !row.exists && !is_staged =>
            {
                Err(Refusal::NotStarted { session: session() }.into())
            }
            Fact::Turn(turn) => self.admit_turn(id, turn),
            Fact::SubagentParent(relation) => {
                relation.check_ids()?;
                self.check_not_forgotten(&relation.parent)?;
                self.admit_link(id, Lineage::Parent(relation))
            }
            Fact::Origin(origin) => self.admit_link(id, Lineage::Origin(origin)),
            _ => Err(Refusal::ImportedFact { session: session() }.into()),
        }
    }

    fn admit_start(&mut self, id: &'a SessionId, start: &'a SessionStarted) -> Result<bool> {
        match self.starts.get(id).copied().or(self.row(id)?.start.as_ref()) {
            Some(known) if known == start => Ok(false),
            Some(_) => Err(Refusal::SessionIdReused { session: id.clone() }.into()),
            None => {
                self.check_not_forgotten(id)?;
                self.starts.insert(id, start);
                Ok(true)
            }
        }
    }

    fn check_not_forgotten(&self, id: &SessionId) -> Result<()> {
        if tombstones::is_forgotten(&self.catalog.tables, id)? {
            return Err(Refusal::Forgotten { session: id.clone() }.into());
        }
        Ok(())
    }

    fn admit_turn(&mut self, id: &'a SessionId, turn: &'a Turn) -> Result<bool> {
        if turn.usage.is_some_and(|usage| !usage.is_possible()) {
            let (session, turn) = (id.clone(), turn.id.clone());
            return Err(Refusal::ImpossibleUsage { session, turn }.into());
        }
        let Folded { projection, tables, .. } = &mut *self.catalog;
        let is_same = match projection.find_turn(tables, id, &turn.id)? {
            Some(place) => {
                let frame = projection.frames.get_mut().frame(self.epoch_dir, place.frame)?;
                matches!(place.event_in(&frame)?.1, Fact::Turn(stored) if stored == turn)
            }
            None => match self.turns.entry((id, &turn.id)) {
                Entry::Occupied(staged) => *staged.get() == turn,
                Entry::Vacant(slot) => {
                    slot.insert(turn);
                    return Ok(true);
                }
            },
        };
        if is_same {
            Ok(false)
        } else {
            Err(Refusal::TurnIdReused { session: id.clone(), turn: turn.id.clone() }.into())
        }
    }

    fn admit_link(&mut self, id: &'a SessionId, link: Lineage<'a>) -> Result<bool> {
        if link.is_stated_in(self.row(id)?) {
            return Ok(false);
        }
        match self.links.get(id).copied().or(Lineage::of(self.row(id)?)) {
            Some(known) if known == link => return Ok(false),
            Some(known) => return Err(known.refusal_of(link, id.clone()).into()),
            None => {}
        }
        // Only a session that others come from can close a cycle, so most links need no climb.
        let ancestor = link.ancestor();
        if ancestor == id || (self.is_parent_or_origin(id)? && self.top_of(ancestor)? == *id) {
            return Err(Refusal::Cycle { child: id.clone(), parent: ancestor.clone() }.into());
        }
        self.ancestors.insert(ancestor);
        self.links.insert(id, link);
        Ok(true)
    }

    fn row(&mut self, id: &SessionId) -> Result<&SessionRow> {
        if !self.rows.contains_key(id) {
            let row = catalog::session_row(&self.catalog.tables, id)?.unwrap_or_default();
            self.rows.insert(id.clone(), row);
        }
        Ok(&self.rows[id])
    }

    fn is_parent_or_origin(&self, id: &SessionId) -> Result<bool> {
        Ok(self.ancestors.contains(id) || catalog::is_parent_or_origin(&self.catalog.tables, id)?)
    }

    /// The ancestor of `id` that has no link, or any one on a cycle that imported files made.
    fn top_of(&mut self, id: &SessionId) -> Result<SessionId> {
        let mut climbed = HashSet::default();
        let mut top = self.stored_top_of(id)?;
        while let Some(above) =
            self.shortcuts.get(&top).or(self.links.get(&top).map(|link| link.ancestor())).cloned()
            && climbed.insert(top.clone())
        {
            top = self.stored_top_of(&above)?;
        }
        self.shortcuts.extend(climbed.into_iter().map(|below| (below, top.clone())));
        Ok(top)
    }

    /// As `top_of`, by the links in the log alone. Those last, and so do its shortcuts.
    fn stored_top_of(&mut self, id: &SessionId) -> Result<SessionId> {
        let (mut top, mut climbed) = (id.clone(), HashSet::default());
        while let Some(above) = self.stored_step_up(&top)?
            && climbed.insert(top.clone())
        {
            top = above;
        }
        let shortcuts = climbed.into_iter().map(|below| (below, top.clone()));
        self.catalog.projection.shortcuts.extend(shortcuts);
        Ok(top)
    }

    fn stored_step_up(&mut self, id: &SessionId) -> Result<Option<SessionId>> {
        rows_read::note();
        if let Some(ancestor) = self.catalog.projection.shortcuts.get(id) {
            return Ok(Some(ancestor.clone()));
        }
        Ok(Lineage::of(self.row(id)?).map(|link| link.ancestor().clone()))
    }
}
