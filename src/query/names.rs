//! The names by which a person or a model chooses a value.

use crate::store::{Grouping, ProjectOrder};

/// A choice among a few values, each of which has one name on every surface.
pub trait Named: Copy + 'static {
    /// The values that can be chosen by name.
    const ALL: &'static [Self];

    /// In lower case, with hyphens between words.
    fn name(self) -> &'static str;

    /// The value of that name, in any letter case, and with hyphens or underscores.
    fn from_name(name: &str) -> Option<Self> {
        let name = name.replace('_', "-");
        Self::ALL.iter().copied().find(|value| value.name().eq_ignore_ascii_case(&name))
    }
}

impl Named for ProjectOrder {
    const ALL: &'static [Self] = &[Self::Name, Self::Activity, Self::Tokens, Self::Sessions];

    fn name(self) -> &'static str {
        match self {
            Self::Name => "name",
            Self::Activity => "activity",
            Self::Tokens => "tokens",
            Self::Sessions => "sessions",
        }
    }
}

/// `session` chooses [`Grouping::Tree`], because a listing counts subagents with their root too.
impl Named for Grouping {
    const ALL: &'static [Self] = &[
        Self::Day,
        Self::Week,
        Self::Month,
        Self::Model,
        Self::Project,
        Self::Source,
        Self::Machine,
        Self::AgentType,
        Self::Tree,
    ];

    fn name(self) -> &'static str {
        match self {
            Self::Day => "day",
            Self::Week => "week",
            Self::Month => "month",
            Self::Model => "model",
            Self::Project => "project",
            Self::Source => "source",
            Self::Machine => "machine",
            Self::AgentType => "agent-type",
            Self::Tree | Self::Session => "session",
        }
    }
}
