//! The options that narrow a set of sessions.

use std::ops::Deref;

use clap::builder::PossibleValuesParser;
use jiff::tz::TimeZone;
use kinlog::{APPENDED, Filter, Time, parse_date, source_names};

use super::failure::{Failure, Outcome};

#[derive(clap::Args)]
pub struct FilterArgs {
    /// Only projects whose path contains this
    #[arg(long, value_name = "TEXT")]
    project: Option<String>,
    /// Only this agent's sessions
    #[arg(long, value_name = "NAME", ignore_case = true, value_parser = PossibleValuesParser::new(source_names().chain([APPENDED])))]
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
    /// Finding the system's zone takes a while, so `zone` is looked at only for a date.
    pub fn into_filter(self, zone: &impl Deref<Target = TimeZone>) -> Outcome<Filter> {
        let read = |option: &str, text: Option<String>| {
            let range = text.map(|text| parse_date(&text, zone, Time::now())).transpose();
            range.map_err(|why| Failure::WrongCall(format!("{option}: {why}")))
        };
        let mut filter = Filter::default();
        filter.project = self.project;
        filter.source = self.source;
        filter.machine = self.machine;
        filter.since = read("--since", self.since)?.map(|(start, _)| start);
        filter.until = read("--until", self.until)?.map(|(_, end)| end);
        Ok(filter)
    }
}
