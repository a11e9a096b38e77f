//! A search: what was typed, and the sessions that it keeps to.

use super::{Snapshot, known_source};
use crate::error::Result;
use crate::index::{Query, SessionFilter};
use crate::model::SessionId;
use crate::store::{Found, SearchOptions};

/// A [`Query`] with a scope. The scope is no part of the text, so neither changes how the other is
/// read.
#[derive(Debug, Clone)]
#[must_use]
#[non_exhaustive]
pub struct Search {
    query: Query,
    filters: Vec<String>,
}

impl Search {
    /// Searches every session for `query`.
    pub fn new(query: Query) -> Self {
        Self { filters: query.filters().into(), query }
    }

    /// Keeps to one session and those below it.
    pub fn within(self, id: &SessionId) -> Self {
        self.scoped(SessionFilter::Tree(id.to_string()), format!("session:\"{id}\""))
    }

    /// Keeps to one agent's sessions.
    pub fn of_source(self, name: &str) -> Result<Self> {
        let name = known_source(name)?;
        Ok(self.scoped(SessionFilter::Source(name.into()), format!("source:{name}")))
    }

    fn scoped(mut self, filter: SessionFilter, shown: String) -> Self {
        // Only the parser makes a test of a session, so one is made from fixed text and given the
        // filter.
        let parsed = Query::parse("has:error", &jiff::tz::TimeZone::UTC).unwrap_or_default();
        for mut test in parsed.session_tests {
            test.filter = filter.clone();
            self.query.session_tests.push(test);
        }
        self.filters.insert(0, shown);
        self
    }

    /// Each filter that narrows the answer, as a person would type it: the scope, then the query's.
    pub fn filters(&self) -> &[String] {
        &self.filters
    }

    /// The name that a `tool:` filter asks for, in lower case.
    pub fn tool(&self) -> Option<String> {
        self.filters
            .iter()
            .find_map(|filter| Some(filter.to_lowercase().strip_prefix("tool:")?.replace('"', "")))
    }

    /// Answers it.
    pub fn run(&self, snapshot: &Snapshot, options: &SearchOptions) -> Result<Found> {
        snapshot.search(&self.query, options)
    }
}
