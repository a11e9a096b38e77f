//! A [`Filter`] from what a person typed.

use jiff::tz::TimeZone;

use super::known_source;
use crate::error::Error;
use crate::index::{DateError, parse_date};
use crate::model::Time;
use crate::store::Filter;

/// Conditions on sessions, as text. Each method takes a `String`, or an `Option` of one.
#[derive(Debug, Clone, Default)]
#[must_use]
#[non_exhaustive]
pub struct FilterRequest {
    filter: Filter,
    since: Option<String>,
    until: Option<String>,
}

/// Why a [`FilterRequest`] gives no filter.
#[derive(Debug, Clone, thiserror::Error)]
pub enum FilterError {
    /// The condition of this name, `since` or `until`, is not a date.
    #[error("{0}: {1}")]
    Date(&'static str, DateError),
    /// The source is not one of the [known ones](super::known_sources).
    #[error(transparent)]
    Source(#[from] Error),
}

impl FilterRequest {
    /// Only projects whose path contains `part`.
    pub fn project(mut self, part: impl Into<Option<String>>) -> Self {
        self.filter.project = part.into();
        self
    }

    /// Only the project with exactly this path.
    pub fn project_path(mut self, path: impl Into<Option<String>>) -> Self {
        self.filter.project_path = path.into();
        self
    }

    /// Only this agent's sessions.
    pub fn source(mut self, name: impl Into<Option<String>>) -> Self {
        self.filter.source = name.into();
        self
    }

    /// Only sessions captured on this machine.
    pub fn machine(mut self, name: impl Into<Option<String>>) -> Self {
        self.filter.machine = name.into();
        self
    }

    /// Only from this day or time on, such as `2026-01-15`, `yesterday` or `7d`.
    pub fn since(self, date: impl Into<Option<String>>) -> Self {
        Self { since: date.into(), ..self }
    }

    /// Only up to this time, or to the end of this day.
    pub fn until(self, date: impl Into<Option<String>>) -> Self {
        Self { until: date.into(), ..self }
    }

    /// Checks the conditions. `zone` is called only for a date, since the system's is slow to find.
    pub fn build(self, zone: impl Fn() -> TimeZone) -> Result<Filter, FilterError> {
        let Self { mut filter, since, until } = self;
        let now = Time::now();
        let read = |name, text: &str| {
            parse_date(text, &zone(), now).map_err(|why| FilterError::Date(name, why))
        };
        if let Some(name) = &filter.source {
            filter.source = Some(known_source(name)?.into());
        }
        if let Some(text) = since {
            filter.since = Some(read("since", &text)?.0);
        }
        if let Some(text) = until {
            filter.until = Some(read("until", &text)?.1);
        }
        Ok(filter)
    }
}
