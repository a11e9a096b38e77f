//! The options that narrow a set of sessions, and those that choose a value by its name.

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use kinlog::Filter;
use kinlog::query::{FilterError, FilterRequest, Named, known_sources};

use super::failure::{Failure, Outcome};
use crate::render::Screen;

#[derive(clap::Args)]
pub struct FilterArgs {
    /// Only projects whose path contains this
    #[arg(long, value_name = "TEXT")]
    project: Option<String>,
    /// Only this agent's sessions
    #[arg(long, value_name = "NAME", ignore_case = true, value_parser = PossibleValuesParser::new(known_sources()))]
    source: Option<String>,
    /// Only sessions captured on this machine
    #[arg(long, value_name = "NAME")]
    machine: Option<String>,
    /// Only from this day or time on: 2026-01-15, yesterday, 7d
    #[arg(long, value_name = "DATE")]
    since: Option<String>,
    /// Only up to this time, or to the end of this day
    #[arg(long, value_name = "DATE")]
    until: Option<String>,
}

impl FilterArgs {
    pub fn into_filter(self, screen: &Screen) -> Outcome<Filter> {
        let request = FilterRequest::default()
            .project(self.project)
            .source(self.source)
            .machine(self.machine)
            .since(self.since)
            .until(self.until);
        request.build(|| screen.zone.clone()).map_err(|error| match error {
            FilterError::Date(..) => Failure::WrongCall(format!("--{error}")),
            FilterError::Source(error) => error.into(),
        })
    }
}

/// Parses a value's name, and lists the names in the help and in completions.
pub fn by_name<T: Named + Send + Sync>() -> impl TypedValueParser<Value = T> {
    let choices = T::ALL.iter().map(|value| {
        // An alias has to last as long as the parser, which is as long as the program.
        let with_underscores: &str = value.name().replace('-', "_").leak();
        PossibleValue::new(value.name()).alias(with_underscores)
    });
    PossibleValuesParser::new(choices).try_map(|name| T::from_name(&name).ok_or("unknown name"))
}
