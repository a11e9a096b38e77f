//! The one rule for what goes with a forgotten or excluded session.
//!
//! A sync, a merge and `forget` each describe what they can see as [`Ties`], and ask for the
//! [closure](KeptOut::closure) of what is known to be kept out. Nothing here knows an agent.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use crate::model::{Cue, CueKey, Reason, SessionId, Tombstone, Trace};
use crate::sources::{family_of, source_named};

/// How sessions, and the calls and side files that they made, depend on each other.
#[derive(Default)]
pub(crate) struct Ties {
    /// From a session or a cue to the sessions that go if it does.
    dependants: HashMap<Trace, Vec<Trace>>,
    /// The sessions that made each cue. It goes only if they all do, as two may give the same prompt.
    makers: HashMap<CueKey, HashSet<SessionId>>,
}

impl Ties {
    /// Ties a session to its family, if it has one.
    pub fn add_session(&mut self, session: &SessionId) {
        if let Some(family) = family_of(session) {
            self.add_child(session, &family);
        }
    }

    pub fn add_child(&mut self, child: &SessionId, parent: &SessionId) {
        self.dependants.entry(Trace::session(parent)).or_default().push(Trace::session(child));
    }

    /// Ties a subagent that declares only its family to whichever member dispatched it.
    /// Returns the key of `cue`, whose makers the caller has to add.
    pub fn add_dispatch(&mut self, child: &SessionId, cue: &Cue) -> Option<CueKey> {
        let key = cue.key(Some(&family_of(child)?));
        self.dependants.entry(Trace::Cue(key)).or_default().push(Trace::session(child));
        Some(key)
    }

    pub fn add_maker(&mut self, cue: CueKey, maker: SessionId) {
        self.makers.entry(cue).or_default().insert(maker);
    }
}

/// What decides whether one of an agent's files is kept out.
pub(crate) struct FileTraces {
    /// Its owner, or else its place.
    pub own: Trace,
    /// For a side file, the cue of the result that it holds.
    pub cue: Option<CueKey>,
    family: Option<Trace>,
}

impl FileTraces {
    pub fn new(source: &str, stream: &str, home_path: &str, owner: Option<&SessionId>) -> Self {
        match owner {
            Some(owner) => Self {
                own: Trace::session(owner),
                cue: source_named(source)
                    .and_then(|source| source.side_file_cue(stream))
                    .map(|cue| cue.key(Some(owner))),
                family: family_of(owner).map(|family| Trace::session(&family)),
            },
            None => Self { own: Trace::file(source, home_path), cue: None, family: None },
        }
    }
}

/// What is kept out of a store, and why.
#[derive(Default)]
pub(crate) struct KeptOut(HashMap<Trace, Reason>);

impl KeptOut {
    pub fn by(standing: &[Tombstone]) -> Self {
        let mut kept_out = Self::default();
        for tombstone in standing {
            for trace in tombstone.all_traces() {
                kept_out.insert(trace, Reason::Forgotten(tombstone.id));
            }
        }
        kept_out
    }

    /// The first reason stays.
    pub fn insert(&mut self, trace: Trace, reason: Reason) {
        self.0.entry(trace).or_insert(reason);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn reason(&self, trace: Trace) -> Option<Reason> {
        self.0.get(&trace).copied()
    }

    pub fn has_session(&self, session: &SessionId) -> bool {
        self.0.contains_key(&Trace::session(session))
    }

    pub fn reason_for_file(&self, file: &FileTraces) -> Option<Reason> {
        let traces = [Some(file.own), file.family, file.cue.map(Trace::Cue)];
        traces.into_iter().flatten().find_map(|trace| self.reason(trace))
    }

    /// Whether a session is kept out though its family is not. Only then do its cues matter, because
    /// the family's id alone covers every other file.
    pub fn is_out_alone(&self, session: &SessionId) -> bool {
        self.has_session(session)
            && family_of(session).is_some_and(|family| !self.has_session(&family))
    }

    /// All that goes with what is kept out already.
    pub fn closure(&self, ties: &Ties) -> Self {
        let mut made_by = HashMap::<Trace, Vec<CueKey>>::default();
        let mut makers_left = HashMap::<CueKey, usize>::default();
        for (&cue, makers) in &ties.makers {
            makers_left.insert(cue, makers.len());
            for maker in makers {
                made_by.entry(Trace::session(maker)).or_default().push(cue);
            }
        }
        let has_makers =
            |trace: &Trace| matches!(trace, Trace::Cue(cue) if ties.makers.contains_key(cue));
        let mut pending: Vec<_> = self.0.iter().map(|(&trace, &reason)| (reason, trace)).collect();
        pending.retain(|(_, trace)| !has_makers(trace));
        // Sorted, so that the same reason wins in every run, and a tombstone before a glob.
        pending.sort_unstable_by(|a, b| b.cmp(a));

        let mut closure = Self::default();
        while let Some((reason, trace)) = pending.pop() {
            if closure.0.contains_key(&trace) {
                continue;
            }
            closure.0.insert(trace, reason);
            for &dependant in ties.dependants.get(&trace).into_iter().flatten() {
                pending.push((reason, dependant));
            }
            for cue in made_by.get(&trace).into_iter().flatten() {
                let left = makers_left.entry(*cue).or_default();
                *left -= 1;
                if *left == 0 {
                    pending.push((reason, Trace::Cue(*cue)));
                }
            }
        }
        closure
    }

    /// What this closure has beyond `before`, and is worth remembering.
    pub fn learnt_since(&self, before: &Self, ties: &Ties) -> Vec<(Trace, Reason)> {
        let matters = |trace: &Trace| match trace {
            Trace::Cue(cue) => {
                ties.makers.get(cue).into_iter().flatten().any(|maker| self.is_out_alone(maker))
            }
            _ => true,
        };
        let new =
            self.0.iter().filter(|(trace, _)| !before.0.contains_key(trace) && matters(trace));
        new.map(|(&trace, &reason)| (trace, reason)).collect()
    }
}

/// Copies of `tombstones` that hold only what has been `learnt` about each.
pub(crate) fn additions(tombstones: &[Tombstone], learnt: &[(Trace, Reason)]) -> Vec<Tombstone> {
    let by_id: HashMap<_, _> =
        tombstones.iter().map(|tombstone| (tombstone.id, tombstone)).collect();
    let mut copies = BTreeMap::new();
    for (trace, reason) in learnt {
        if let Reason::Forgotten(id) = reason
            && let Some(tombstone) = by_id.get(id)
        {
            copies.entry(*id).or_insert_with(|| tombstone.blank()).insert(*trace);
        }
    }
    copies.into_values().collect()
}
