//! The reasons for which a store turns a batch down.

use super::id::MAX_ID_CHARS;
use super::{SessionId, TurnId, Usage};

/// A rule that a batch breaks. A refused batch appends nothing.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message explains its fields")]
pub enum Refusal {
    #[error("the id {start:?} {fault}")]
    MalformedId { start: String, fault: IdFault },
    #[error("{child} already has another subagent_parent, under {parent}, and it never changes")]
    SecondParent { child: SessionId, parent: SessionId },
    #[error("{session} already has another origin, from {from}, and it never changes")]
    SecondOrigin { session: SessionId, from: SessionId },
    #[error("{child} cannot descend from {parent}: it would be its own ancestor")]
    Cycle { child: SessionId, parent: SessionId },
    #[error("{session} cannot be both a subagent and a branch or revision")]
    MixedLineage { session: SessionId },
    #[error("{session} already has a turn {turn} with other content")]
    TurnIdReused { session: SessionId, turn: TurnId },
    #[error("{session} was already started with another time, project or title")]
    SessionIdReused { session: SessionId },
    #[error("{session} has not been started")]
    NotStarted { session: SessionId },
    #[error("{session} comes from an agent's files, so only a sync adds to it")]
    ImportedSession { session: SessionId },
    #[error("{session} was forgotten, so neither it nor a subagent of it is taken in")]
    Forgotten { session: SessionId },
    #[error("an event about {session} is of a type that only a sync writes")]
    ImportedFact { session: SessionId },
    #[error(
        "turn {turn} of {session} has a token count over {}, or more one-hour cache writes than cache writes",
        Usage::MAX_TOKENS
    )]
    ImpossibleUsage { session: SessionId, turn: TurnId },
    #[error("the batch is over the limit of {limit_bytes} bytes; split it")]
    BatchTooLarge { limit_bytes: usize },
}

/// What is wrong with an id.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "each variant's message explains it")]
pub enum IdFault {
    #[error("is empty")]
    Empty,
    #[error("has more than {MAX_ID_CHARS} characters")]
    TooLong,
    #[error("holds a control character")]
    ControlCharacter,
}
