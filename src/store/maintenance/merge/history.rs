//! What runtimes have appended to one log, with each turn reduced to a digest.

use foldhash::fast::RandomState;
use foldhash::{HashMap, HashSet};
use indexmap::{IndexMap, IndexSet};

use super::fork::{Renames, TurnDigest};
use crate::model::{
    Claim, Entry, EventGroup, Fact, Frame, SessionId, SubagentParent, UnknownEntry,
};

/// The appended sessions of one log.
#[derive(Default)]
pub(super) struct Histories {
    pub sessions: IndexMap<SessionId, History, RandomState>,
    /// Those that belong to no archived file, each once.
    pub unknown_entries: IndexSet<UnknownEntry, RandomState>,
}

/// One session's appended events.
#[derive(Default)]
pub(super) struct History {
    /// Its facts other than turns, each once.
    pub metadata: Vec<Fact>,
    /// The digest that each turn had when it was appended, even if a merge has renamed it since.
    pub turns: IndexSet<TurnDigest, RandomState>,
    renames: Renames,
}

impl Histories {
    pub fn note(&mut self, frame: &Frame) {
        for unknown in frame.entries.iter().filter_map(Entry::appended_unknown) {
            // The session has to be listed, to be screened for tombstones.
            if let Some(session) = unknown.session() {
                self.sessions.entry(session.clone()).or_default();
            }
            self.unknown_entries.insert(unknown.clone());
        }
        for (_, group) in frame.event_groups().filter(|(_, group)| group.import.is_none()) {
            let history = self.sessions.entry(group.session.clone()).or_default();
            for fact in &group.facts {
                match fact {
                    Fact::Turn(turn) => {
                        history.turns.insert(history.renames.original(turn).1);
                        history.renames.note(&turn.id);
                    }
                    _ if history.has(fact) => {}
                    _ => history.metadata.push(fact.clone()),
                }
            }
        }
    }

    pub fn has(&self, session: &SessionId, fact: &Fact) -> bool {
        self.sessions.get(session).is_some_and(|history| history.has(fact))
    }
}

impl History {
    pub fn has(&self, fact: &Fact) -> bool {
        match fact {
            Fact::Turn(turn) => {
                self.turns.contains(&TurnDigest::of(turn))
                    || self.turns.contains(&self.renames.original(turn).1)
            }
            _ => self.metadata.contains(fact),
        }
    }
}

pub(super) fn appended_groups(frame: Frame) -> impl Iterator<Item = EventGroup> {
    frame.entries.into_iter().filter_map(|entry| match entry {
        Entry::Events(group) if group.import.is_none() => Some(group),
        _ => None,
    })
}

/// Marks a session whose events contradict each other. If it is its turns that do,
/// `first_difference` is the first of them, counted from 1, on which the stores differed.
pub(super) fn contested(first_difference: Option<usize>) -> Fact {
    Claim::contested(first_difference).into()
}

/// The histories of the two stores that are merged.
#[derive(Clone, Copy)]
pub(super) struct Union<'a> {
    pub ours: &'a Histories,
    pub theirs: &'a Histories,
}

impl<'a> Union<'a> {
    /// A session's history in each store, if both have one.
    pub fn both(self, id: &SessionId) -> Option<(&'a History, &'a History)> {
        self.ours.sessions.get(id).zip(self.theirs.sessions.get(id))
    }

    /// What either store says of a session apart from its turns, each fact once.
    pub fn metadata(self, id: &SessionId) -> Vec<&'a Fact> {
        let mut all = Vec::new();
        for history in [self.ours, self.theirs].iter().filter_map(|side| side.sessions.get(id)) {
            for fact in &history.metadata {
                if !all.contains(&fact) {
                    all.push(fact);
                }
            }
        }
        all
    }

    /// The parent that the catalog would choose.
    pub fn parent(self, id: &SessionId) -> Option<&'a SessionId> {
        let relations = self.metadata(id).into_iter().filter_map(|fact| match fact {
            Fact::SubagentParent(relation) => Some(&**relation),
            _ => None,
        });
        let best = relations.min_by_key(|&relation| (SubagentParent::is_bare(relation), relation));
        best.map(|relation| &relation.parent)
    }

    /// The first turn, counted from 1, on which these or any earlier merged stores differ.
    pub fn first_difference(self, id: &SessionId) -> Option<usize> {
        let earlier = self.metadata(id).into_iter().filter_map(|fact| match fact {
            Fact::Claim(claim) => claim.first_difference(),
            _ => None,
        });
        let now = self.both(id).and_then(|(ours, theirs)| {
            ours.turns.iter().zip(&theirs.turns).position(|(ours, theirs)| ours != theirs)
        });
        earlier.chain(now.map(|index| index + 1)).min()
    }

    /// The sessions with rival starts or links, and those that their links make a cycle of.
    ///
    /// More events only ever add to these, so the order of merges does not matter.
    pub fn disputed(self, ids: impl Iterator<Item = &'a SessionId>) -> HashSet<&'a SessionId> {
        let (mut disputed, mut links) = (HashSet::default(), Vec::new());
        for id in ids {
            let (mut starts, before) = (0, links.len());
            for fact in self.metadata(id) {
                match fact {
                    Fact::SessionStarted(_) => starts += 1,
                    Fact::SubagentParent(relation) => links.push((id, &relation.parent)),
                    Fact::Origin(origin) => links.push((id, &origin.from)),
                    _ => {}
                }
            }
            if starts > 1 || links.len() - before > 1 {
                disputed.insert(id);
            }
        }
        // A link is on a cycle, or between two, if a cycle reaches it in both directions.
        let backwards =
            reached_from_cycles(links).into_iter().map(|(from, to)| (to, from)).collect();
        disputed.extend(reached_from_cycles(backwards).into_iter().map(|(member, _)| member));
        disputed
    }
}

type Link<'a> = (&'a SessionId, &'a SessionId);

/// The links that can be reached from a cycle: what is left of a topological sort.
fn reached_from_cycles(links: Vec<Link>) -> Vec<Link> {
    let mut outgoing = HashMap::<_, Vec<_>>::default();
    let mut incoming = HashMap::<_, usize>::default();
    for &(from, to) in &links {
        outgoing.entry(from).or_default().push(to);
        *incoming.entry(to).or_default() += 1;
    }
    let mut free: Vec<_> =
        outgoing.keys().copied().filter(|id| !incoming.contains_key(id)).collect();
    while let Some(id) = free.pop() {
        for to in outgoing.remove(id).unwrap_or_default() {
            let left = incoming.entry(to).or_default();
            *left -= 1;
            if *left == 0 {
                free.push(to);
            }
        }
    }
    links.into_iter().filter(|(from, _)| outgoing.contains_key(from)).collect()
}
