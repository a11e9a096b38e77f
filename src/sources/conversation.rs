//! What every file of one session has in common: whose it is, its clock, its start and its title.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Output, Parser, Reading, Record, Unreadable, load_state, save_state};
use crate::model::{
    CallId, Cue, ImportedTurn, Landmark, Refusal, Response, Revealed, Role, SessionId,
    SessionStarted, Task, Time, TitleKind, TurnId, Usage,
};

/// An agent's records. The value is what has to be remembered from one record to the next.
pub(super) trait Format: Serialize + DeserializeOwned + 'static {
    /// What comes before the agent's own id in a session's.
    const PREFIX: &'static str;

    /// As [`Parser::read`]. It calls [`Conversation::identify`] before it states anything.
    fn read(
        &mut self,
        talk: &mut Conversation,
        record: Record,
        out: &mut Output,
    ) -> Result<(), Unreadable>;

    fn session(native: &str) -> Result<SessionId, Refusal> {
        SessionId::new(native).and_then(|_| SessionId::new([Self::PREFIX, native].concat()))
    }

    /// Reads a file with this value, or on from a saved `state`. `named` is the id in the file's name,
    /// which serves if the first record gives none.
    fn reading(self, named: &str, state: Option<&[u8]>) -> Reading {
        let Ok(id) = Self::session(&named.escape_debug().to_string()) else {
            return Reading::Opaque(None);
        };
        let saved: Option<_> = load_state(state);
        Reading::Lines(Box::new(
            saved.unwrap_or(Transcript { talk: Conversation::new(id), format: self }),
        ))
    }
}

#[derive(Serialize, Deserialize)]
struct Transcript<F> {
    talk: Conversation,
    format: F,
}

impl<F: Format> Parser for Transcript<F> {
    fn read(&mut self, record: Record, out: &mut Output) -> Result<(), Unreadable> {
        self.format.read(&mut self.talk, record, out)
    }

    fn owner(&self) -> Option<SessionId> {
        self.talk.is_identified.then(|| self.talk.id.clone())
    }

    fn state(&self) -> Vec<u8> {
        save_state(&Some(self))
    }
}

/// What has been said of a session already, so that it is not said again for every record.
#[derive(Serialize, Deserialize)]
pub(super) struct Conversation {
    pub id: SessionId,
    /// The last time given, which stands in for records that have none.
    pub clock: Option<Time>,
    pub has_started: bool,
    pub has_project: bool,
    is_identified: bool,
    title: Option<TitleKind>,
}

impl Conversation {
    pub fn new(id: SessionId) -> Self {
        Self {
            id,
            clock: None,
            has_started: false,
            has_project: false,
            is_identified: false,
            title: None,
        }
    }

    /// Takes a record's time and, from the first record only, its session. Returns whether it is the first.
    pub fn identify(&mut self, id: Option<SessionId>, at: Option<Time>) -> bool {
        self.note_time(at);
        let is_first = !std::mem::replace(&mut self.is_identified, true);
        if let Some(id) = id.filter(|_| is_first) {
            self.id = id;
        }
        is_first
    }

    pub fn note_time(&mut self, at: Option<Time>) {
        self.clock = at.or(self.clock);
    }

    pub fn start(&mut self, out: &mut Output) {
        if !std::mem::replace(&mut self.has_started, true) {
            out.fact(&self.id, SessionStarted::at(self.clock.unwrap_or_default()));
        }
    }

    /// A turn at the time of the clock, to be [said](Self::say).
    pub fn turn(&self, record: Record, id: TurnId, role: Role) -> ImportedTurn {
        record.turn(id, role, self.clock)
    }

    /// Notices alone do not make a session.
    pub fn say(&mut self, turn: ImportedTurn, out: &mut Output) {
        if turn.role != Role::System {
            self.start(out);
        }
        out.fact(&self.id, turn);
    }

    pub fn claim(&self, what: Revealed, out: &mut Output) {
        out.claim(&self.id, self.clock, what);
    }

    /// Either may be empty.
    pub fn note_workplace(&mut self, project: &str, git_branch: &str, out: &mut Output) {
        if !project.is_empty() && !std::mem::replace(&mut self.has_project, true) {
            self.claim(Revealed::Project(project.into()), out);
        }
        if !git_branch.is_empty() {
            self.claim(Revealed::GitBranch(git_branch.into()), out);
        }
    }

    /// States a title, unless one as good has been stated.
    pub fn offer_title(&mut self, kind: TitleKind, text: &str, out: &mut Output) {
        if self.title < Some(kind) && out.title(&self.id, self.clock, kind, text) {
            self.title = Some(kind);
        }
    }

    /// A finished response of this session's own, at the time of the clock.
    pub fn response(&self, key: String, model: &str, usage: Usage) -> Response {
        Response {
            key,
            model: (!model.is_empty()).then(|| model.into()),
            at: self.clock,
            usage,
            unfinished: false,
            inherited: false,
            requested_by: None,
        }
    }

    /// A call in `turn` that dispatches a subagent which declares this session as its parent.
    pub fn dispatching_call(&self, call: &CallId, turn: &TurnId, task: Task) -> Landmark {
        Landmark {
            cue: Cue::Call(call.clone()),
            family: Some(self.id.clone()),
            at: self.clock,
            turn_id: Some(turn.clone()),
            call_id: Some(call.clone()),
            inherited: false,
            task,
        }
    }

    /// Says that `call` dispatched `child`.
    pub fn dispatched(&self, child: &SessionId, call: CallId, out: &mut Output) {
        out.claim(child, self.clock, Revealed::DispatchedBy(Cue::Call(call)));
    }
}
