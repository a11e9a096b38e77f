//! What a tool has at hand while it answers, and how it refuses.

use std::fmt::Display;

use kinlog::query::{self, FilterError, known_sources};
use kinlog::{Error, Session, Snapshot};

use crate::render::Screen;

pub type Outcome<T> = Result<T, Mistake>;

/// Why a call failed, and how to mend it. The model reads it as a tool error.
pub struct Mistake(pub String);

impl Mistake {
    pub fn new(why: impl Display) -> Self {
        Self(why.to_string())
    }
}

impl From<Error> for Mistake {
    fn from(error: Error) -> Self {
        let remedy = match &error {
            Error::UnknownSession(_) => "list_sessions and search_conversations give ids".into(),
            Error::AmbiguousSession { candidates, .. } => {
                let ids: Vec<_> = candidates.iter().map(|id| id.as_str()).collect();
                format!("give more of the id. Some that match: {}", ids.join(", "))
            }
            Error::UnknownSource(_) => {
                format!("source is one of {}", known_sources().collect::<Vec<_>>().join(", "))
            }
            Error::Damaged(_) => "ask the user to run `kinlog audit`".into(),
            Error::Derived(_) => "ask the user to run `kinlog rebuild`".into(),
            Error::NewerFormat { .. } => "ask the user to update kinlog and restart it".into(),
            _ => return Self::new(error),
        };
        Self(format!("{error}; {remedy}"))
    }
}

impl From<FilterError> for Mistake {
    fn from(error: FilterError) -> Self {
        match error {
            FilterError::Date(..) => Self::new(error),
            FilterError::Source(error) => error.into(),
        }
    }
}

pub struct Call<'a> {
    pub snapshot: &'a Snapshot,
    pub screen: &'a Screen,
    /// Sentences on what was cut, and how to get it.
    pub hints: Vec<String>,
    pub warnings: Vec<String>,
}

impl<'a> Call<'a> {
    pub fn new(snapshot: &'a Snapshot, screen: &'a Screen) -> Self {
        Self { snapshot, screen, hints: Vec::new(), warnings: Vec::new() }
    }

    pub fn session(&self, prefix: &str) -> Outcome<Session> {
        Ok(query::session(self.snapshot, prefix.trim())?)
    }

    /// An argument that has a most. As on the command line, 0 asks for all there can be.
    pub fn at_most(&mut self, most: u64, name: &str, asked: u64) -> u64 {
        if asked > most {
            self.warnings.push(format!("{name} is at most {most}, so that was used."));
        }
        if asked == 0 { most } else { asked.min(most) }
    }
}

/// For `#[serde(default)]`, which takes a function and no number.
pub fn number<const N: u64>() -> u64 {
    N
}
