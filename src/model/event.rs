//! Events: immutable facts, each about one session.

use serde::{Deserialize, Serialize};

use super::{
    Claim, GenerationId, ImportedTurn, Landmark, Origin, Position, Response, SessionId,
    SubagentParent, Tagged, Time, Turn,
};

/// A fact about a session, to be appended.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Event {
    /// The session that it is about.
    pub session: SessionId,
    /// What happened.
    pub fact: Fact,
}

impl Event {
    /// An event from a [`SessionStarted`], a [`Turn`], a [`SubagentParent`] or an [`Origin`].
    pub fn new(session: &SessionId, fact: impl Into<Fact>) -> Self {
        Self { session: session.clone(), fact: fact.into() }
    }
}

/// An event as the log holds it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct StoredEvent<'a> {
    /// Its place in the log.
    pub position: Position,
    /// The session that it is about.
    pub session: &'a SessionId,
    /// What happened.
    pub fact: &'a Fact,
    /// The archived file that it was read from, or `None` if a runtime appended it.
    pub imported_from: Option<GenerationId>,
}

/// What an event says. A runtime appends the first four kinds; a sync writes all but `Turn`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Fact {
    /// The session exists.
    SessionStarted(SessionStarted),
    /// It has a turn.
    Turn(Turn),
    /// It is a subagent.
    SubagentParent(Box<SubagentParent>),
    /// It is a branch or a revision.
    Origin(Origin),
    /// It has a turn, whose content is in an archived file.
    ImportedTurn(ImportedTurn),
    /// It holds a copy of a model's response.
    Response(Response),
    /// A file reveals something about it.
    Claim(Claim),
    /// It holds a place that other files may refer to.
    Landmark(Landmark),
    /// A later release stored something about it. The store keeps that, and passes over it.
    Unknown(Tagged),
}

/// How a session begins.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SessionStarted {
    /// When.
    pub at: Time,
    /// The folder that it works in. A subagent is listed under its root's project instead.
    pub project: Option<String>,
    /// Its name. Without one, its first prompt serves.
    pub title: Option<String>,
}

impl SessionStarted {
    /// A start with neither project nor title.
    pub fn at(at: Time) -> Self {
        Self { at, project: None, title: None }
    }

    /// The same start, in `project`.
    #[must_use]
    pub fn in_project(self, project: impl Into<String>) -> Self {
        Self { project: Some(project.into()), ..self }
    }

    /// The same start, named `title`.
    #[must_use]
    pub fn titled(self, title: impl Into<String>) -> Self {
        Self { title: Some(title.into()), ..self }
    }
}

macro_rules! into_fact {
    ($($kind:ident),*) => {$(
        impl From<$kind> for Fact {
            fn from(fact: $kind) -> Self {
                Self::$kind(fact.into())
            }
        }
    )*};
}

into_fact!(SessionStarted, Turn, SubagentParent, Origin, ImportedTurn, Response, Claim, Landmark);
