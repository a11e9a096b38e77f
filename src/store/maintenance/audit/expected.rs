//! The forest and its sums as they follow from all that the log says, and the rules that its events
//! break.

use super::log_facts::{LogFacts, Site, Stated, Statements};
use super::{Check, Violation};
use crate::model::{CallId, Cue, Origin, Position, SessionId, SubagentParent, Tally};

pub(super) struct ExpectedForest<'a> {
    pub log_facts: &'a LogFacts,
    /// One for each session, in their order.
    pub members: Vec<Member<'a>>,
    ids: Vec<&'a SessionId>,
}

#[derive(Default)]
pub(super) struct Member<'a> {
    /// The session that dispatched it, or else the one that it declares. It may be absent.
    pub dispatcher: Option<&'a SessionId>,
    pub call: Option<&'a CallId>,
    /// The member that it is listed under.
    pub parent: Option<usize>,
    /// Whether its link is the one of a cycle that is ignored.
    pub is_cut: bool,
    pub root: usize,
    pub descendants: u64,
    pub own: Tally,
    pub tree: Tally,
}

impl Member<'_> {
    pub fn is_orphan(&self) -> bool {
        self.dispatcher.is_some() && self.parent.is_none() && !self.is_cut
    }
}

impl Statements {
    pub fn declared(&self) -> Option<&SubagentParent> {
        let relations = self.parents.iter().map(|stated| &stated.what);
        relations.min_by_key(|relation| (relation.is_bare(), *relation))
    }

    /// Whether or not it is a subagent too.
    pub fn origin(&self) -> Option<&Origin> {
        let stated = self.origins.iter().map(|stated| &stated.what).min();
        stated.or(self.claimed_origins.last().map(|(_, origin)| origin))
    }

    pub fn has_rivals(&self) -> bool {
        let is_rival = |stated: &Stated<SubagentParent>| {
            self.declared().is_some_and(|best| {
                stated.what != *best && stated.what != SubagentParent::new(best.parent.clone())
            })
        };
        self.is_contested
            || self.parents.iter().any(is_rival)
            || self.origins.iter().any(|stated| Some(&stated.what) != self.origin())
    }

    pub fn is_mixed(&self) -> bool {
        self.declared().is_some() && self.origin().is_some()
    }

    /// Whether a runtime and a transcript both use its id.
    fn is_shared(&self) -> bool {
        self.is_imported && appended(&self.starts).next().is_some()
    }

    /// The session that its first appended link leads to, and the position of that link.
    fn appended_link(&self) -> Option<(&SessionId, Position)> {
        let parent = appended(&self.parents).map(|stated| (&stated.what.parent, stated.position));
        let origin = appended(&self.origins).map(|stated| (&stated.what.from, stated.position));
        parent.chain(origin).next()
    }

    /// What the append interface would have refused.
    fn broken_rules(&self) -> impl Iterator<Item = (Check, Position, String)> {
        let parents = appended(&self.parents).skip(1).map(|second| {
            let detail = format!("it has a second subagent_parent, under {}", second.what.parent);
            (Check::OneParent, second.position, detail)
        });
        let origins = appended(&self.origins).skip(1).map(|second| {
            let detail = format!("it has a second origin, from {}", second.what.from);
            (Check::OneParent, second.position, detail)
        });
        let mixed =
            appended(&self.parents).zip(appended(&self.origins)).take(1).map(|(parent, origin)| {
                let detail = "it has both a subagent_parent and an origin".into();
                (Check::UnmixedLineage, parent.position.max(origin.position), detail)
            });
        let starts = appended(&self.starts).skip(1).map(|second| {
            (Check::OrderFree, second.position, "it is started again, differently".into())
        });
        let turns = self.reused_turn.iter().map(|(position, turn)| {
            (
                Check::OrderFree,
                *position,
                format!("its turn {turn} is there again, with other content"),
            )
        });
        parents.chain(origins).chain(mixed).chain(starts).chain(turns)
    }
}

fn appended<T>(statements: &[Stated<T>]) -> impl Iterator<Item = &Stated<T>> {
    statements.iter().filter(|stated| stated.is_appended)
}

impl<'a> ExpectedForest<'a> {
    pub fn of(log_facts: &'a LogFacts) -> Self {
        let members = log_facts.sessions.iter().map(|(id, facts)| {
            let (dispatcher, call) = dispatch(log_facts, id, &facts.about).unzip();
            let parent =
                dispatcher.and_then(|id| log_facts.index_of(id)).filter(|_| facts.about.is_session);
            Member { dispatcher, call: call.flatten(), parent, ..Member::default() }
        });
        let mut expected = Self {
            log_facts,
            members: members.collect(),
            ids: log_facts.sessions.keys().collect(),
        };
        expected.cut_cycles();
        expected.charge_responses();
        expected.add_up_trees();
        expected
    }

    pub fn id(&self, member: usize) -> &'a SessionId {
        self.ids[member]
    }

    pub fn orphans(&self) -> u64 {
        self.log_facts.sessions().filter(|&(index, ..)| self.members[index].is_orphan()).count()
            as u64
    }

    pub fn conflicts(&self) -> u64 {
        self.log_facts.sessions().filter(|&(index, ..)| self.is_in_conflict(index)).count() as u64
    }

    pub fn is_in_conflict(&self, member: usize) -> bool {
        let about = &self.log_facts.sessions[member].about;
        self.members[member].is_cut || about.has_rivals() || about.is_mixed() || about.is_shared()
    }

    /// Files and merged stores may contradict each other, but what one store admitted may not.
    pub fn broken_rules(&self) -> Vec<Violation> {
        let sessions = &self.log_facts.sessions;
        let uncontested =
            |member: usize| Some(&sessions[member].about).filter(|about| !about.is_contested);
        let link = |member| uncontested(member)?.appended_link();
        let mut found = Vec::new();
        let mut report = |member, (check, position, detail)| {
            let session = Some(self.id(member).clone());
            found.push(Violation { check, position: Some(position), session, detail });
        };
        for member in 0..sessions.len() {
            for rule in uncontested(member).into_iter().flat_map(Statements::broken_rules) {
                report(member, rule);
            }
        }
        for cycle in cycles(sessions.len(), |member| sessions.get_index_of(link(member)?.0)) {
            let links = cycle.into_iter().filter_map(|member| Some((member, link(member)?)));
            if let Some((last, (above, position))) =
                links.max_by_key(|(_, (_, position))| *position)
            {
                let detail = format!("it descends from {above}, which descends from it");
                report(last, (Check::NoCycle, position, detail));
            }
        }
        found
    }

    fn cut_cycles(&mut self) {
        for cycle in cycles(self.members.len(), |member| self.members[member].parent) {
            if let Some(lowest) = cycle.into_iter().min_by_key(|&member| self.id(member)) {
                (self.members[lowest].parent, self.members[lowest].is_cut) = (None, true);
            }
        }
    }

    fn charge_responses(&mut self) {
        let log_facts = self.log_facts;
        for copies in log_facts.responses.values().filter(|copies| copies.largest.total() > 0) {
            let requester =
                copies.requesters.iter().filter(|id| log_facts.index_of(id).is_some()).min();
            if let Some(owner) = log_facts.index_of(requester.unwrap_or(&copies.holder.1)) {
                self.members[owner].own += Tally::of_response(copies.largest, copies.is_unfinished);
            }
        }
        // Appended turns tell of the same requests as a transcript, so only the fuller record counts.
        for (member, facts) in self.members.iter_mut().zip(log_facts.sessions.values()) {
            let appended = facts.about.appended;
            if member.own.responses == 0 || appended.usage.total() > member.own.usage.total() {
                member.own = appended;
            }
        }
    }

    fn add_up_trees(&mut self) {
        let mut children = vec![Vec::new(); self.members.len()];
        let mut top_down = Vec::with_capacity(self.members.len());
        for (index, member) in self.members.iter_mut().enumerate() {
            (member.root, member.tree) = (index, member.own);
            member.parent.map_or(&mut top_down, |parent| &mut children[parent]).push(index);
        }
        for next in 0..self.members.len() {
            let parent = top_down[next];
            for &child in &children[parent] {
                self.members[child].root = self.members[parent].root;
                top_down.push(child);
            }
        }
        for &child in top_down.iter().rev() {
            if let Member { parent: Some(parent), tree, descendants, .. } = self.members[child] {
                self.members[parent].tree += tree;
                self.members[parent].descendants += descendants + 1;
            }
        }
    }
}

/// The session that a subagent belongs under, and the call that dispatched it if that is known.
fn dispatch<'a>(
    log_facts: &'a LogFacts,
    child: &SessionId,
    about: &'a Statements,
) -> Option<(&'a SessionId, Option<&'a CallId>)> {
    let declared = about.declared()?;
    let sites =
        |cue: Cue| log_facts.sites.get(&(declared.parent.clone(), cue)).into_iter().flatten();
    let call = about.cue.as_ref().and_then(|(.., cue)| {
        let mut calls = sites(cue.clone()).map(|site| site.call.as_ref());
        match cue {
            Cue::Call(call) => Some(call),
            Cue::Prompt(_) => {
                calls.next()?.filter(|&first| calls.all(|other| other == Some(first)))
            }
            _ => calls.next()?,
        }
    });
    let Some(call) = call else {
        let stated = declared.spawned_by.as_ref().and_then(|step| step.tool_call_id.as_ref());
        return Some((&declared.parent, stated));
    };
    match sites(Cue::Call(call.clone())).find(|site| site.session != *child) {
        Some(Site { inherited: false, session, .. }) => Some((session, Some(call))),
        _ => Some((&declared.parent, Some(call))),
    }
}

/// The members of each cycle among `count` nodes, each of which leads to one other at most.
fn cycles(count: usize, above: impl Fn(usize) -> Option<usize>) -> Vec<Vec<usize>> {
    let (mut is_seen, mut cycles) = (vec![false; count], Vec::new());
    for start in 0..count {
        let (mut path, mut next) = (Vec::new(), Some(start));
        while let Some(node) = next.filter(|&node| !is_seen[node]) {
            is_seen[node] = true;
            path.push(node);
            next = above(node);
        }
        if let Some(again) = path.iter().position(|&node| Some(node) == next) {
            cycles.push(path.split_off(again));
        }
    }
    cycles
}
