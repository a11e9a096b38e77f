//! The events that every adapter writes about a session: its start, project, titles, turns,
//! responses and lineage.

use std::ops::Deref;

use serde::{Deserialize, Serialize};

use super::Output;
use crate::model::{
    Attribute, CallId, Claim, Cue, Event, Fact, ImportedTurn, Landmark, Origin, OriginKind,
    Response, Role, SessionId, SessionStarted, Span, SubagentParent, Task, Time, TitleKind, TurnId,
    Usage, title_of,
};

/// What has been written about a session, so that it is not written again for every record.
#[derive(Serialize, Deserialize)]
pub(super) struct SessionState {
    pub id: SessionId,
    /// Whether `id` is final. Until then the first record may replace it.
    pub is_identified: bool,
    /// The last time given, which stands in for records that have none.
    pub clock: Option<Time>,
    pub has_started: bool,
    pub has_parent: bool,
    pub has_project: bool,
    /// The best kind of title that has been offered.
    pub title: Option<TitleKind>,
    git_branch: String,
}

impl SessionState {
    pub fn new(id: SessionId) -> Self {
        Self { is_identified: true, ..Self::provisional(id) }
    }

    pub fn provisional(id: SessionId) -> Self {
        Self {
            id,
            is_identified: false,
            clock: None,
            has_started: false,
            has_parent: false,
            has_project: false,
            title: None,
            git_branch: String::new(),
        }
    }
}

/// Writes the events of one record, at the time of the session's clock. It dereferences to the
/// session's state, which only its methods change.
pub(super) struct SessionWriter<'a> {
    state: &'a mut SessionState,
    record: Span,
    out: &'a mut Output,
}

impl Deref for SessionWriter<'_> {
    type Target = SessionState;

    fn deref(&self) -> &SessionState {
        self.state
    }
}

impl<'a> SessionWriter<'a> {
    pub fn new(state: &'a mut SessionState, record: Span, out: &'a mut Output) -> Self {
        Self { state, record, out }
    }

    /// A writer for a subagent whose records lie in this session's file, and so share its clock.
    pub fn for_subagent<'b>(&'b mut self, state: &'b mut SessionState) -> SessionWriter<'b> {
        state.clock = self.clock;
        SessionWriter::new(state, self.record, self.out)
    }

    /// Makes the session's id final: `id`, or else the provisional one. Only the first call counts,
    /// and returns true.
    pub fn identify(&mut self, id: Option<SessionId>) -> bool {
        if self.is_identified {
            return false;
        }
        self.state.is_identified = true;
        if let Some(id) = id {
            self.state.id = id;
        }
        true
    }

    pub fn set_time(&mut self, at: Option<Time>) {
        self.state.clock = at.or(self.clock);
    }

    pub fn start(&mut self) {
        if !self.has_started {
            self.state.has_started = true;
            self.add(SessionStarted::at(self.clock.unwrap_or_default()));
        }
    }

    pub fn add(&mut self, fact: impl Into<Fact>) {
        self.out.events.push(Event::new(&self.state.id, fact));
    }

    pub fn add_to(&mut self, other: &SessionId, fact: impl Into<Fact>) {
        self.out.events.push(Event::new(other, fact));
    }

    /// Reports something odd about the record, which is read nonetheless.
    pub fn report(&mut self, problem: impl ToString) {
        self.out.problems.push(problem.to_string());
    }

    pub fn claim(&mut self, what: Attribute) {
        self.claim_at(self.clock, what);
    }

    pub fn claim_at(&mut self, at: Option<Time>, what: Attribute) {
        self.add(Claim { at, offset: self.out.offset, what });
    }

    pub fn claim_about(&mut self, other: &SessionId, what: Attribute) {
        self.add_to(other, Claim { at: self.clock, offset: self.out.offset, what });
    }

    /// Only the first project counts. An empty one is ignored.
    pub fn set_project(&mut self, project: &str) {
        if !project.is_empty() && !self.has_project {
            self.state.has_project = true;
            self.claim(Attribute::Project(project.into()));
        }
    }

    /// An empty or unchanged branch is ignored.
    pub fn set_git_branch(&mut self, branch: &str) {
        if !branch.is_empty() && branch != self.git_branch {
            self.state.git_branch = branch.into();
            self.claim(Attribute::GitBranch(branch.into()));
        }
    }

    /// Adds a title that the agent recorded. Returns whether `text` had any words to make one of.
    pub fn add_title(&mut self, at: Option<Time>, kind: TitleKind, text: &str) -> bool {
        let Some(title) = title_of(text) else { return false };
        self.claim_at(at, Attribute::Title(kind, title));
        true
    }

    /// Makes a title of a message's text, unless one as good has been offered.
    pub fn offer_title(&mut self, kind: TitleKind, text: &str) {
        if self.title < Some(kind) && self.add_title(self.clock, kind, text) {
            self.state.title = Some(kind);
        }
    }

    /// A turn that is the whole record, for [`Self::add_turn`].
    pub fn turn(&self, id: TurnId, role: Role) -> ImportedTurn {
        let (at, record) = (self.clock, self.record);
        ImportedTurn { id, role, at, record, part: 0, revision: 0, is_error: false, overflow: None }
    }

    /// Any turn but a system notice starts the session.
    pub fn add_turn(&mut self, turn: ImportedTurn) {
        if turn.role != Role::System {
            self.start();
        }
        self.add(turn);
    }

    /// A finished response of this session's own, for [`Self::add_response`]. `model` may be empty.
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

    /// Leaves out a response that used no tokens, and reports one whose counts cannot be true.
    pub fn add_response(&mut self, response: Response) {
        if !response.usage.is_possible() {
            self.report("token counts that cannot be true, which are left out");
        } else if response.usage != Usage::default() {
            self.add(response);
        }
    }

    pub fn add_parent(&mut self, parent: SubagentParent) {
        self.state.has_parent = true;
        self.add(parent);
    }

    /// A place in `turn` that subagents which name this session as their parent can find by `cue`.
    pub fn landmark(&self, cue: Cue, turn: &TurnId, call: Option<&CallId>) -> Landmark {
        Landmark {
            cue,
            family: Some(self.id.clone()),
            at: self.clock,
            turn_id: Some(turn.clone()),
            call_id: call.cloned(),
            inherited: false,
            task: Task::default(),
        }
    }

    /// The landmark of a call that dispatches a subagent.
    pub fn dispatching_call(&self, call: &CallId, turn: &TurnId, task: Task) -> Landmark {
        Landmark { task, ..self.landmark(Cue::Call(call.clone()), turn, Some(call)) }
    }

    /// Records that `call` dispatched `child`.
    pub fn add_dispatch(&mut self, child: &SessionId, call: CallId) {
        self.claim_about(child, Attribute::DispatchedBy(Cue::Call(call)));
    }
}

/// The claim that a session is a branch of `from`.
pub(super) fn branch_of(from: SessionId) -> Attribute {
    Attribute::Origin(Origin { kind: OriginKind::Branch, from, turn_id: None })
}
