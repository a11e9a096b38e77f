//! What the log says, gathered in one pass. Every choice among statements is made by their content.

use std::collections::BTreeSet;
use std::hash::BuildHasher;

use foldhash::{HashMap, quality};
use indexmap::IndexMap;

use crate::model::{
    AsStored, Attribute, CallId, Claim, Cue, Fact, Landmark, Origin, Position, Response, SessionId,
    SessionStarted, StoredEvent, SubagentParent, Tally, Time, Turn, TurnId, Usage, codec,
};

/// When and where a file said something.
type Said = (Option<Time>, u64);

#[derive(Default)]
pub(super) struct LogFacts {
    /// Every id that an event is about, whether it is a session or not.
    pub sessions: IndexMap<SessionId, SessionFacts, foldhash::fast::RandomState>,
    /// For a family and a cue, the places that it may mean, best first.
    pub sites: HashMap<(SessionId, Cue), BTreeSet<Site>>,
    pub responses: HashMap<[u8; 16], Copies>,
    pub events: u64,
    pub last_position: Option<Position>,
    hasher: quality::RandomState,
}

pub(super) struct SessionFacts {
    pub first: Position,
    pub about: Statements,
}

#[derive(Default)]
pub(super) struct Statements {
    pub is_session: bool,
    pub is_contested: bool,
    /// Whether a transcript holds a part of its conversation.
    pub is_imported: bool,
    pub starts: Vec<Stated<SessionStarted>>,
    pub parents: Vec<Stated<SubagentParent>>,
    pub origins: Vec<Stated<Origin>>,
    pub claimed_origins: BTreeSet<(Said, Origin)>,
    /// The surest, and of those the earliest.
    pub cue: Option<(u8, Said, Cue)>,
    /// From a hash of each turn's id to one of its content, if it was appended.
    pub turns: HashMap<u64, Option<u64>>,
    pub reused_turn: Option<(Position, TurnId)>,
    /// The earliest and the latest time.
    pub active: Option<(Time, Time)>,
    pub has_error: bool,
    /// What its appended turns used.
    pub appended: Tally,
}

/// The first of the events that say the same thing.
pub(super) struct Stated<T> {
    pub what: T,
    pub position: Position,
    pub is_appended: bool,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Site {
    pub inherited: bool,
    at: Option<Time>,
    pub session: SessionId,
    pub turn: Option<TurnId>,
    pub call: Option<CallId>,
}

/// All the copies of one response.
pub(super) struct Copies {
    pub largest: Usage,
    pub is_unfinished: bool,
    /// The lowest id that holds it, among those that did not inherit it if there are any.
    pub holder: (bool, SessionId),
    pub requesters: Vec<SessionId>,
}

impl LogFacts {
    /// The ids that are sessions, each with its index in `sessions`.
    pub fn sessions(&self) -> impl Iterator<Item = (usize, &SessionId, &SessionFacts)> {
        let all = self.sessions.iter().enumerate().map(|(at, (id, facts))| (at, id, facts));
        all.filter(|(.., facts)| facts.about.is_session)
    }

    pub fn index_of(&self, id: &SessionId) -> Option<usize> {
        let (index, _, facts) = self.sessions.get_full(id)?;
        facts.about.is_session.then_some(index)
    }

    pub fn note(&mut self, event: StoredEvent) {
        let StoredEvent { position, session, fact, imported_from } = event;
        self.events += 1;
        self.last_position = Some(position);
        let new = || SessionFacts { first: position, about: Statements::default() };
        let about = &mut self.sessions.entry(session.clone()).or_insert_with(new).about;
        about.is_imported |= imported_from.is_some()
            && matches!(fact, Fact::SessionStarted(_) | Fact::ImportedTurn(_) | Fact::Response(_));
        match fact {
            Fact::SessionStarted(start) => {
                about.is_session = true;
                about.note_time(Some(start.at).filter(|_| imported_from.is_none()));
                note_statement(&mut about.starts, start, event);
            }
            Fact::SubagentParent(relation) => {
                note_statement(&mut about.parents, &**relation, event)
            }
            Fact::Origin(origin) => note_statement(&mut about.origins, origin, event),
            Fact::Turn(turn) => about.note_turn(turn, position, &self.hasher),
            Fact::ImportedTurn(turn) => {
                about.turns.entry(self.hasher.hash_one(&turn.id)).or_default();
                about.has_error |= turn.is_error;
                about.note_time(turn.at);
            }
            Fact::Response(response) => {
                about.is_session = true;
                self.note_response(session, response);
            }
            Fact::Claim(claim) => about.note_claim(claim),
            Fact::Landmark(landmark) => self.note_landmark(session, landmark),
            Fact::Unknown(_) => {}
        }
    }

    fn note_response(&mut self, holder: &SessionId, copy: &Response) {
        let holder = (copy.inherited, holder.clone());
        let key = codec::digest(&[copy.key.as_bytes()]);
        let copies = self.responses.entry(key).or_insert_with(|| Copies {
            largest: copy.usage,
            is_unfinished: true,
            holder: holder.clone(),
            requesters: Vec::new(),
        });
        // A copy without tokens withdraws the response, and so outweighs all others.
        let weight =
            |usage: &Usage| (usage.total() == 0, usage.output_tokens, usage.total(), *usage);
        copies.largest = std::cmp::max_by_key(copies.largest, copy.usage, weight);
        copies.is_unfinished &= copy.unfinished;
        copies.holder = holder.min(copies.holder.clone());
        if let Some(requester) = &copy.requested_by
            && !copies.requesters.contains(requester)
        {
            copies.requesters.push(requester.clone());
        }
    }

    fn note_landmark(&mut self, session: &SessionId, landmark: &Landmark) {
        let Some(family) = landmark.family.clone() else { return };
        let Landmark { cue, inherited, at, turn_id: turn, call_id: call, .. } = landmark.clone();
        let site = Site { inherited, at, session: session.clone(), turn, call };
        self.sites.entry((family, cue)).or_default().insert(site);
    }
}

impl Statements {
    fn note_turn(&mut self, turn: &Turn, position: Position, hasher: &quality::RandomState) {
        self.has_error |= turn.has_error();
        self.note_time(Some(turn.at));
        let content = hasher.hash_one(codec::encode(&AsStored(turn)).unwrap_or_default());
        match self.turns.entry(hasher.hash_one(&turn.id)).or_default() {
            unknown @ None => {
                *unknown = Some(content);
                if let Some(usage) = turn.usage {
                    self.appended += Tally::of_response(usage, false);
                }
            }
            Some(known) if *known != content => {
                self.reused_turn.get_or_insert((position, turn.id.clone()));
            }
            Some(_) => {}
        }
    }

    fn note_claim(&mut self, claim: &Claim) {
        let said = (claim.at, claim.offset);
        match &claim.what {
            Attribute::Contested => self.is_contested = true,
            Attribute::Origin(origin) => {
                self.claimed_origins.insert((said, origin.clone()));
            }
            Attribute::DispatchedBy(cue) => {
                let offered = (cue.sureness(), said, cue.clone());
                if self.cue.as_ref().is_none_or(|best| offered < *best) {
                    self.cue = Some(offered);
                }
            }
            _ => {}
        }
    }

    fn note_time(&mut self, at: Option<Time>) {
        let Some(at) = at else { return };
        let (first, last) = self.active.unwrap_or((at, at));
        self.active = Some((first.min(at), last.max(at)));
    }
}

fn note_statement<T: Clone + PartialEq>(known: &mut Vec<Stated<T>>, what: &T, event: StoredEvent) {
    let is_appended = event.imported_from.is_none();
    if !known.iter().any(|stated| stated.is_appended == is_appended && stated.what == *what) {
        known.reserve_exact(1);
        known.push(Stated { what: what.clone(), position: event.position, is_appended });
    }
}
