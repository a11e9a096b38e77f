//! Where a session comes from. Every relation is stated by the child, never by the parent.

use serde::{Deserialize, Serialize};

use super::id::check_id;
use super::{CallId, Refusal, RunId, SessionId, TurnId};

/// Says that a session was spawned under another. A child has one, and it never changes.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SubagentParent {
    /// The session that spawned it. It may arrive later, or never.
    pub parent: SessionId,
    /// The parent's run, turn and tool call that did it.
    pub spawned_by: Option<SpawnedBy>,
    /// The larger job that the child is a part of.
    pub group: Option<Group>,
    /// Whether the parent waited for it.
    pub lifecycle: Option<Lifecycle>,
    /// Whether it started with the parent's context.
    pub inherits_context: bool,
}

impl SubagentParent {
    /// A relation that names the parent and nothing else.
    pub fn new(parent: SessionId) -> Self {
        Self { parent, spawned_by: None, group: None, lifecycle: None, inherits_context: false }
    }

    /// Whether it names the parent and nothing else.
    pub(crate) fn is_bare(&self) -> bool {
        *self == Self::new(self.parent.clone())
    }

    /// Checks the ids that have no type of their own.
    pub(crate) fn check_ids(&self) -> Result<(), Refusal> {
        match &self.group {
            Some(Group::Swarm { swarm_id, item_id }) => check_id(swarm_id).and(check_id(item_id)),
            Some(Group::Graph { graph_id, work_id, operator_id }) => {
                check_id(graph_id).and(check_id(work_id)).and(check_id(operator_id))
            }
            Some(Group::Workflow { .. }) | None => Ok(()),
        }
    }
}

/// The step of a parent that spawned a child. One call may spawn many.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SpawnedBy {
    /// The parent's run.
    pub run_id: Option<RunId>,
    /// The parent's turn.
    pub turn_id: Option<TurnId>,
    /// The tool call in that turn.
    pub tool_call_id: Option<CallId>,
}

/// A job that is shared out among several children.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, reason = "the fields are the runtime's own ids")]
#[non_exhaustive]
pub enum Group {
    /// One item of a swarm.
    Swarm { swarm_id: String, item_id: String },
    /// One piece of work in a graph, done by one of its operators.
    Graph { graph_id: String, work_id: String, operator_id: String },
    /// One agent of a workflow's run.
    Workflow { run_id: RunId },
}

/// Whether a parent waits for its child.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Lifecycle {
    /// It waits.
    Foreground,
    /// It goes on.
    Background,
}

/// Says that a session carries on from another. It is a peer of that one, never a subagent.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Origin {
    /// How it carries on.
    pub kind: OriginKind,
    /// The session that it carries on from.
    pub from: SessionId,
    /// The turn at which the two part.
    pub turn_id: Option<TurnId>,
}

impl Origin {
    /// An origin that names no turn.
    pub fn new(kind: OriginKind, from: SessionId) -> Self {
        Self { kind, from, turn_id: None }
    }

    /// The same origin, parting at `turn`.
    #[must_use]
    pub fn at_turn(self, turn: TurnId) -> Self {
        Self { turn_id: Some(turn), ..self }
    }
}

/// How a session carries on from its origin.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OriginKind {
    /// A fork: both may go on.
    Branch,
    /// An earlier prompt was edited and sent again.
    Revision,
}
