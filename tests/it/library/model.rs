//! A store as a list of events, where every answer is a search of the whole list.

use kinlog::{
    Event, Fact, Origin, Refusal, Scope, SessionId, SessionStarted, SubagentParent, Turn,
};

#[derive(Clone, Default)]
pub struct Model {
    pub events: Vec<Event>,
}

impl Model {
    pub fn append(&mut self, batch: &[Event]) -> Result<usize, Refusal> {
        let mut next = self.clone();
        for event in batch {
            if !next.events.contains(event) {
                next.objection(event).map_or(Ok(()), Err)?;
                next.events.push(event.clone());
            }
        }
        let added = next.events.len() - self.events.len();
        *self = next;
        Ok(added)
    }

    fn objection(&self, Event { session: id, fact, .. }: &Event) -> Option<Refusal> {
        let session = id.clone();
        match (fact, self.relation(id), self.origin(id)) {
            (Fact::SessionStarted(_), ..) => {
                self.start(id).map(|_| Refusal::SessionIdReused { session })
            }
            _ if self.start(id).is_none() => Some(Refusal::NotStarted { session }),
            (Fact::Turn(turn), ..) => {
                let is_taken = self.turns(id).iter().any(|known| known.id == turn.id);
                is_taken.then(|| Refusal::TurnIdReused { session, turn: turn.id.clone() })
            }
            (Fact::SubagentParent(_), Some(held), _) => {
                Some(Refusal::SecondParent { child: session, parent: held.parent })
            }
            (Fact::Origin(_), _, Some(held)) => {
                Some(Refusal::SecondOrigin { session, from: held.from })
            }
            (_, Some(_), _) | (_, _, Some(_)) => Some(Refusal::MixedLineage { session }),
            (Fact::SubagentParent(relation), ..) => self.cycle(session, &relation.parent),
            (Fact::Origin(origin), ..) => self.cycle(session, &origin.from),
            _ => Some(Refusal::ImportedFact { session }),
        }
    }

    fn cycle(&self, child: SessionId, parent: &SessionId) -> Option<Refusal> {
        let mut line = std::iter::successors(Some(parent.clone()), |id| {
            self.relation(id).map(|held| held.parent).or(self.origin(id).map(|held| held.from))
        });
        line.any(|id| id == child).then(|| Refusal::Cycle { child, parent: parent.clone() })
    }

    fn facts<T>(&self, id: &SessionId, pick: fn(Fact) -> Option<T>) -> Vec<T> {
        let own = self.events.iter().filter(|event| event.session == *id);
        own.filter_map(|event| pick(event.fact.clone())).collect()
    }

    pub fn start(&self, id: &SessionId) -> Option<SessionStarted> {
        self.facts(id, |fact| if let Fact::SessionStarted(it) = fact { Some(it) } else { None })
            .pop()
    }

    pub fn relation(&self, id: &SessionId) -> Option<SubagentParent> {
        self.facts(id, |fact| if let Fact::SubagentParent(it) = fact { Some(*it) } else { None })
            .pop()
    }

    pub fn origin(&self, id: &SessionId) -> Option<Origin> {
        self.facts(id, |fact| if let Fact::Origin(it) = fact { Some(it) } else { None }).pop()
    }

    pub fn turns(&self, id: &SessionId) -> Vec<Turn> {
        self.facts(id, |fact| if let Fact::Turn(it) = fact { Some(it) } else { None })
    }

    /// Its parent, if that has been started.
    pub fn parent(&self, id: &SessionId) -> Option<SessionId> {
        self.relation(id).map(|held| held.parent).filter(|parent| self.start(parent).is_some())
    }

    pub fn ancestors(&self, id: &SessionId) -> Vec<SessionId> {
        std::iter::successors(self.parent(id), |id| self.parent(id)).collect()
    }

    pub fn times(&self, id: &SessionId) -> Vec<kinlog::Time> {
        let turns = self.turns(id).into_iter().map(|turn| turn.at);
        turns.chain(self.start(id).map(|start| start.at)).collect()
    }

    /// The earliest to start first.
    pub fn listed(&self, scope: &Scope) -> Vec<SessionId> {
        let starts =
            self.events.iter().filter(|event| matches!(event.fact, Fact::SessionStarted(_)));
        let mut ids: Vec<_> = starts.map(|event| event.session.clone()).collect();
        ids.retain(|id| match scope {
            Scope::TopLevel => self.parent(id).is_none(),
            Scope::All => true,
            Scope::ChildrenOf(parent) => self.parent(id).as_ref() == Some(parent),
        });
        ids.sort_by_cached_key(|id| (self.times(id).into_iter().min(), id.clone()));
        ids
    }

    pub fn descendants(&self, id: &SessionId) -> Vec<SessionId> {
        let children = self.listed(&Scope::ChildrenOf(id.clone()));
        children
            .into_iter()
            .flat_map(|child| [vec![child.clone()], self.descendants(&child)].concat())
            .collect()
    }

    pub fn output_tokens(&self, id: &SessionId) -> u64 {
        self.turns(id).iter().filter_map(|turn| turn.usage).map(|usage| usage.output_tokens).sum()
    }
}
