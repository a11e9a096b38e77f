//! Judges appended events against the store, and against the events admitted just before them.

use foldhash::fast::RandomState;
use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;

use crate::error::{Error, Result};
use crate::log::Volume;
use crate::model::{
    Event, Fact, Origin, Refusal, SessionId, SessionStarted, SubagentParent, Turn, TurnId,
};
use crate::projection::Folded;
use crate::projection::catalog::schema::{DECLARED_PARENTS, SESSIONS};
use crate::projection::catalog::{Catalog, FrameCache, SessionRow, tombstones};

/// Kept in order of admission, so that a refused batch is undone by truncating.
type Staged<K, V> = IndexMap<K, V, RandomState>;

pub(super) struct Admission<'a> {
    catalog: &'a mut Folded<Catalog>,
    volume: &'a Volume,
    frames: FrameCache,
    rows: HashMap<SessionId, SessionRow>,
    starts: Staged<&'a SessionId, &'a SessionStarted>,
    parents: Staged<&'a SessionId, &'a SubagentParent>,
    origins: Staged<&'a SessionId, &'a Origin>,
    turns: Staged<(&'a SessionId, &'a TurnId), &'a Turn>,
    /// Sessions that a staged relation names as the parent.
    staged_parents: HashSet<&'a SessionId>,
    /// Shortcuts that may lead through staged relations, and so last no longer than those.
    shortcuts: HashMap<SessionId, SessionId>,
}

impl<'a> Admission<'a> {
    pub fn new(catalog: &'a mut Folded<Catalog>, volume: &'a Volume) -> Self {
        Self {
            catalog,
            volume,
            frames: FrameCache::default(),
            rows: HashMap::default(),
            starts: Staged::default(),
            parents: Staged::default(),
            origins: Staged::default(),
            turns: Staged::default(),
            staged_parents: HashSet::default(),
            shortcuts: HashMap::default(),
        }
    }

    /// Says of each event whether it is new, or else refuses them all.
    pub fn judge(
        &mut self,
        batch: impl Iterator<Item = &'a Event>,
    ) -> Result<Result<Vec<bool>, Refusal>> {
        let before = (self.starts.len(), self.parents.len(), self.origins.len(), self.turns.len());
        self.turns.reserve(batch.size_hint().0);
        match batch.map(|event| self.admit(event)).collect() {
            Ok(is_new) => Ok(Ok(is_new)),
            Err(Error::Refused(refusal)) => {
                self.starts.truncate(before.0);
                self.parents.truncate(before.1);
                self.origins.truncate(before.2);
                self.turns.truncate(before.3);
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
        if row.source.is_some() {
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
            Fact::SubagentParent(relation) => self.admit_parent(id, relation),
            Fact::Origin(origin) => self.admit_origin(id, origin),
            _ => Err(Refusal::ImportedFact { session: session() }.into()),
        }
    }

    fn admit_start(&mut self, id: &'a SessionId, start: &'a SessionStarted) -> Result<bool> {
        match self.starts.get(id).copied().or(self.row(id)?.start.as_ref()) {
            Some(known) if known == start => Ok(false),
            Some(_) => Err(Refusal::SessionIdReused { session: id.clone() }.into()),
            None => {
                self.check_not_forgotten(id)?;
                Ok(self.starts.insert(id, start).is_none())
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
            return Err(
                Refusal::ImpossibleUsage { session: id.clone(), turn: turn.id.clone() }.into()
            );
        }
        let Folded { projection, tables, .. } = &mut *self.catalog;
        let is_same = match projection.find_turn(tables, id, &turn.id)? {
            Some(place) => {
                let frame = self.frames.frame(self.volume, place.frame)?;
                matches!(frame.event(place.index), Some((_, Fact::Turn(stored))) if stored == turn)
            }
            None => match self.turns.entry((id, &turn.id)) {
                indexmap::map::Entry::Occupied(staged) => *staged.get() == turn,
                indexmap::map::Entry::Vacant(slot) => {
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

    fn admit_parent(&mut self, id: &'a SessionId, relation: &'a SubagentParent) -> Result<bool> {
        relation.check_ids()?;
        let refusal = match self.declared(id)? {
            Some(known) if known == relation => return Ok(false),
            Some(known) => {
                Refusal::SecondParent { child: id.clone(), parent: known.parent.clone() }
            }
            None => {
                if self.origin(id)?.is_some() {
                    Refusal::MixedLineage { session: id.clone() }
                } else if relation.parent == *id
                    || (self.has_children(id)? && self.top_of(&relation.parent)? == *id)
                {
                    Refusal::Cycle { child: id.clone(), parent: relation.parent.clone() }
                } else {
                    self.check_not_forgotten(&relation.parent)?;
                    self.staged_parents.insert(&relation.parent);
                    return Ok(self.parents.insert(id, relation).is_none());
                }
            }
        };
        Err(refusal.into())
    }

    fn admit_origin(&mut self, id: &'a SessionId, origin: &'a Origin) -> Result<bool> {
        let refusal = match self.origin(id)? {
            Some(known) if known == origin => return Ok(false),
            Some(known) => Refusal::SecondOrigin { session: id.clone(), from: known.from.clone() },
            None => {
                if self.declared(id)?.is_some() {
                    Refusal::MixedLineage { session: id.clone() }
                } else if origin.from == *id {
                    Refusal::Cycle { child: id.clone(), parent: id.clone() }
                } else {
                    return Ok(self.origins.insert(id, origin).is_none());
                }
            }
        };
        Err(refusal.into())
    }

    fn row(&mut self, id: &SessionId) -> Result<&SessionRow> {
        if !self.rows.contains_key(id) {
            self.rows
                .insert(id.clone(), self.catalog.tables.get(SESSIONS, id)?.unwrap_or_default());
        }
        Ok(&self.rows[id])
    }

    fn declared(&mut self, id: &SessionId) -> Result<Option<&SubagentParent>> {
        Ok(self.parents.get(id).copied().or(self.row(id)?.declared.as_ref()))
    }

    fn origin(&mut self, id: &SessionId) -> Result<Option<&Origin>> {
        Ok(self.origins.get(id).copied().or(self.row(id)?.origin.as_ref()))
    }

    /// Only a session that has children can close a cycle, so an ordinary spawn needs no climb.
    fn has_children(&self, id: &SessionId) -> Result<bool> {
        Ok(self.staged_parents.contains(id)
            || self.catalog.tables.get(DECLARED_PARENTS, id)?.is_some())
    }

    /// The ancestor of `id` that has no parent, or any one on a cycle that imported files made.
    fn top_of(&mut self, id: &SessionId) -> Result<SessionId> {
        let (mut top, mut climbed) = (id.clone(), HashSet::default());
        while let Some(above) =
            match self.shortcuts.get(&top).or(self.catalog.projection.shortcuts.get(&top)) {
                Some(ancestor) => Some(ancestor.clone()),
                None => self.declared(&top)?.map(|relation| relation.parent.clone()),
            }
        {
            if !climbed.insert(std::mem::replace(&mut top, above)) {
                return Ok(top);
            }
        }
        let is_lasting = !climbed
            .iter()
            .any(|below| self.parents.contains_key(below) || self.shortcuts.contains_key(below));
        let shortcuts =
            if is_lasting { &mut self.catalog.projection.shortcuts } else { &mut self.shortcuts };
        shortcuts.extend(climbed.into_iter().map(|below| (below, top.clone())));
        Ok(top)
    }
}
