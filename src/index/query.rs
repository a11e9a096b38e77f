//! Queries as people type them: words, phrases and filters. Punctuation is never a syntax error.

use jiff::tz::TimeZone;
use regex::{Regex, RegexBuilder};

use super::dates::{DateError, parse_date};
use super::phrase::Phrase;
use crate::model::{Role, Time};

/// A longer query is refused.
pub const MAX_QUERY_BYTES: usize = 2048;

const QUOTES: [char; 3] = ['"', '“', '”'];

/// What to search for. A turn has to meet all of it.
#[derive(Debug, Clone, Default)]
pub struct Query {
    pub(super) wanted: Vec<Phrase>,
    pub(super) unwanted: Vec<Phrase>,
    pub(super) pattern: Option<Regex>,
    pub(super) turn_tests: Vec<Test<TurnFilter>>,
    pub(crate) session_tests: Vec<Test<SessionFilter>>,
    filters: Vec<String>,
    /// Whether the text ends inside its last wanted word or phrase.
    ends_in_word: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Test<F> {
    pub filter: F,
    /// False if it is negated.
    pub expected: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) enum TurnFilter {
    Role(Role),
    Since(Time),
    Tool(String),
    ToolError,
    File(String),
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum SessionFilter {
    /// A session, by the start of its id, and its descendants.
    Tree(String),
    Project(String),
    Source(String),
    Machine(String),
    Model(String),
    HasError,
    HasSubagent,
}

/// Why text was not taken as a query.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum QueryError {
    /// It has neither words nor filters.
    #[error("the query is empty; give a word, a \"phrase\" or a filter such as file:src/main.rs")]
    Empty,
    /// It is longer than [`MAX_QUERY_BYTES`].
    #[error("the query has {0} bytes, and the most is {MAX_QUERY_BYTES}")]
    TooLong(usize),
    /// The value of `after:` or `before:` is not a date.
    #[error(transparent)]
    Date(#[from] DateError),
    /// A filter that takes one of a few values has another.
    #[error("{filter}: takes {choices}, not {value:?}; to search for this text, put it in quotes")]
    UnknownValue {
        /// The filter's name.
        filter: String,
        /// What it was given.
        value: String,
        /// What it takes.
        choices: &'static str,
    },
    /// The regular expression does not compile.
    #[error(transparent)]
    Pattern(#[from] regex::Error),
}

impl Query {
    /// Reads words, `"phrases"` and `name:value` filters, each of which a leading `-` negates. Dates
    /// are read in `zone`.
    pub fn parse(text: &str, zone: &TimeZone) -> Result<Self, QueryError> {
        let mut query = Self::default();
        let mut negated = Vec::new();
        for item in items(text)? {
            query.ends_in_word = false;
            if query.add_filter(item, zone)? {
                continue;
            }
            let starts_term =
                |rest: &&str| rest.starts_with(|c: char| c.is_alphabetic() || QUOTES.contains(&c));
            match item.strip_prefix('-').filter(starts_term) {
                Some(term) => {
                    query.unwanted.extend(Phrase::new(unquoted(term)));
                    negated.push(item);
                }
                None => {
                    query.wanted.extend(Phrase::new(unquoted(item)));
                    query.ends_in_word = text.ends_with(char::is_alphanumeric);
                }
            }
        }
        if query.wanted.is_empty() && query.filters.is_empty() {
            // With nothing to take it away from, `-rf` can only be a flag.
            query.wanted = negated.drain(..).filter_map(Phrase::new).collect();
            query.unwanted.clear();
        }
        query.filters.extend(negated.into_iter().map(str::to_owned));
        // `as_typed` may match the last word as a prefix, which says nothing new if it came before.
        if let Some((last, earlier)) = query.wanted.split_last() {
            query.ends_in_word &= !earlier.contains(last);
        }
        query.finish()
    }

    /// Reads a regular expression, with any filters before or after it.
    pub fn parse_regex(text: &str, zone: &TimeZone) -> Result<Self, QueryError> {
        let mut query = Self::default();
        let mut pattern = text;
        let mut items = items(text)?.into_iter().peekable();
        while let Some(item) = items.next_if(|item| filter_parts(item).is_some()) {
            query.add_filter(item, zone)?;
            pattern = pattern.trim_start()[item.len()..].trim_start();
        }
        for item in items.rev().take_while(|item| filter_parts(item).is_some()) {
            query.add_filter(item, zone)?;
            pattern = pattern.trim_end().strip_suffix(item).unwrap_or(pattern).trim_end();
        }
        if !pattern.is_empty() {
            query.pattern = Some(RegexBuilder::new(pattern).multi_line(true).crlf(true).build()?);
        }
        query.finish()
    }

    /// The same query while it is being typed: its last word may be only the start of one.
    #[must_use]
    pub fn as_typed(mut self) -> Self {
        if let Some(last) = self.wanted.last_mut() {
            last.is_open |= self.ends_in_word;
        }
        self
    }

    /// Each filter and negated word that narrows the answer, with dates spelt out.
    pub fn filters(&self) -> &[String] {
        &self.filters
    }

    /// The paths that a `file:` filter asks for.
    pub(super) fn files(&self) -> impl Iterator<Item = &str> {
        self.turn_tests.iter().filter_map(|test| match &test.filter {
            TurnFilter::File(path) if test.expected => Some(&**path),
            _ => None,
        })
    }

    pub(super) fn has_text(&self) -> bool {
        !self.wanted.is_empty() || self.pattern.is_some()
    }

    fn finish(mut self) -> Result<Self, QueryError> {
        // A repeat would change no hit, and cost as much time and memory as the first.
        drop_repeats(&mut self.wanted);
        drop_repeats(&mut self.unwanted);
        drop_repeats(&mut self.turn_tests);
        drop_repeats(&mut self.session_tests);
        drop_repeats(&mut self.filters);
        if self.has_text() || !self.filters.is_empty() { Ok(self) } else { Err(QueryError::Empty) }
    }

    /// Returns false if `item` is no filter.
    fn add_filter(&mut self, item: &str, zone: &TimeZone) -> Result<bool, QueryError> {
        let Some((name, value)) = filter_parts(item) else { return Ok(false) };
        let mut expected = !item.starts_with('-');
        let mut shown = item.to_owned();
        let unknown = |choices| QueryError::UnknownValue {
            filter: name.into(),
            value: value.into(),
            choices,
        };
        let (turn, session) = (Either::Turn, Either::Session);
        let filter = match (name, &*value.to_lowercase()) {
            ("after" | "before", _) => {
                let (start, _) = parse_date(value, zone, Time::now())?;
                let local =
                    zone.to_datetime(start.timestamp()).strftime("%Y-%m-%dT%H:%M").to_string();
                let sign = if expected { "" } else { "-" };
                shown = format!("{sign}{name}:{}", local.trim_end_matches("T00:00"));
                expected ^= name == "before";
                turn(TurnFilter::Since(start))
            }
            ("role", "user" | "human") => turn(TurnFilter::Role(Role::User)),
            ("role", "assistant") => turn(TurnFilter::Role(Role::Assistant)),
            ("role", "tool" | "tool_result") => turn(TurnFilter::Role(Role::Tool)),
            ("role", "system") => turn(TurnFilter::Role(Role::System)),
            ("role", _) => return Err(unknown("user, assistant, tool or system")),
            ("has", "toolerror") => turn(TurnFilter::ToolError),
            ("has", "error") => session(SessionFilter::HasError),
            ("has", "subagent" | "agent") => session(SessionFilter::HasSubagent),
            ("has", _) => return Err(unknown("error, toolerror or subagent")),
            ("tool", _) => turn(TurnFilter::Tool(value.to_lowercase())),
            ("file", _) => turn(TurnFilter::File(value.into())),
            ("model", model) => session(SessionFilter::Model(model.into())),
            ("project", _) => session(SessionFilter::Project(value.into())),
            ("source", _) => session(SessionFilter::Source(value.into())),
            ("machine", _) => session(SessionFilter::Machine(value.into())),
            _ => session(SessionFilter::Tree(value.into())),
        };
        match filter {
            Either::Turn(filter) => self.turn_tests.push(Test { filter, expected }),
            Either::Session(filter) => self.session_tests.push(Test { filter, expected }),
        }
        self.filters.push(shown);
        Ok(true)
    }
}

/// Keeps the first of equal items. A query is short, so comparing each with each is quick.
fn drop_repeats<T: PartialEq>(items: &mut Vec<T>) {
    for item in std::mem::take(items) {
        if !items.contains(&item) {
            items.push(item);
        }
    }
}

enum Either {
    Turn(TurnFilter),
    Session(SessionFilter),
}

/// The name of the filter that `text` starts with, and what follows its colon.
fn filter_name(text: &str) -> Option<(&'static str, &str)> {
    const NAMES: [&str; 11] = [
        "after", "before", "file", "has", "machine", "model", "project", "role", "session",
        "source", "tool",
    ];
    let (name, rest) = text.split_once(':')?;
    Some((NAMES.into_iter().find(|known| known.eq_ignore_ascii_case(name))?, rest))
}

fn filter_parts(item: &str) -> Option<(&'static str, &str)> {
    let (name, value) = filter_name(item.strip_prefix('-').unwrap_or(item))?;
    // `file:///tmp`, `model::Turn` and a bare `tool:` are text.
    let is_text = value.starts_with(':') || value.starts_with("//") || unquoted(value).is_empty();
    (!is_text).then(|| (name, unquoted(value)))
}

/// Cuts at white space outside quotes. A quote opens only at the start of a word or a filter's value,
/// and closes only at the end of a word.
fn items(text: &str) -> Result<Vec<&str>, QueryError> {
    if text.len() > MAX_QUERY_BYTES {
        return Err(QueryError::TooLong(text.len()));
    }
    let mut items = Vec::new();
    let mut rest = text.trim_start();
    while !rest.is_empty() {
        let unsigned = rest.strip_prefix('-').unwrap_or(rest);
        let value = filter_name(unsigned).map_or(unsigned, |(_, value)| value);
        let quoted = value.strip_prefix(QUOTES);
        let inside = quoted.unwrap_or(value);
        let end = inside
            .match_indices(char::is_whitespace)
            .find(|&(at, _)| quoted.is_none() || inside[..at].ends_with(QUOTES));
        let (item, after) =
            rest.split_at(rest.len() - inside.len() + end.map_or(inside.len(), |(at, _)| at));
        items.push(item.trim_end());
        rest = after.trim_start();
    }
    Ok(items)
}

fn unquoted(text: &str) -> &str {
    text.strip_prefix(QUOTES).map_or(text, |inside| inside.strip_suffix(QUOTES).unwrap_or(inside))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> String {
        let query = Query::parse(text, &TimeZone::UTC).unwrap();
        let wanted: Vec<_> = query.wanted.iter().map(|phrase| &*phrase.folded).collect();
        format!("{} / {}", wanted.join("|"), query.filters.join("|"))
    }

    #[test]
    fn only_known_names_are_filters() {
        assert_eq!(
            read("std::io https://a.b/c?d file:///tmp model::Turn tool:"),
            "std::io|https://a.b/c?d|file:///tmp|model::turn|tool: / "
        );
        assert_eq!(
            read(r#"a -Project:"my app" after:"Jan 15, 2026""#),
            r#"a / -Project:"my app"|after:2026-01-15"#
        );
        assert_eq!(read(r#""role:admin""#), "role:admin / ");
    }

    #[test]
    fn whatever_is_repeated_counts_once() {
        let once = r#"a "b c" -d -"e f" role:user project:p "#;
        let text = once.repeat(40) + r#"A "B  c" -D Role:Human"#;
        let query = Query::parse(&text, &TimeZone::UTC).unwrap();
        assert_eq!((query.wanted.len(), query.unwanted.len()), (2, 2));
        assert_eq!((query.turn_tests.len(), query.session_tests.len()), (1, 1));
        assert_eq!(read(&once.repeat(40)), read(once));

        let typed = Query::parse("one two one", &TimeZone::UTC).unwrap().as_typed();
        assert!(typed.wanted.iter().all(|phrase| !phrase.is_open));
    }

    #[test]
    fn quotes_need_not_balance() {
        assert_eq!(read(r#""a  b" f("c") “d e” "g h"#), r#"a b|f("c")|d e|g h / "#);
        assert_eq!(read(r#""a":"b" c"#), r#"a":"b|c / "#);
    }

    #[test]
    fn a_dash_negates_only_a_word_that_has_something_to_narrow() {
        assert_eq!(read(r#"a -b -"c d" --force -> -1"#), r#"a|--force|->|-1 / -b|-"c d""#);
        assert_eq!(read("-rf"), "-rf / ");
        assert_eq!(read("role:user -rf"), " / role:user|-rf");
    }

    #[test]
    fn a_pattern_keeps_every_character_between_its_filters() {
        let pattern =
            |text| Query::parse_regex(text, &TimeZone::UTC).unwrap().pattern.unwrap().to_string();
        assert_eq!(pattern(r#"role:user -a  "b" role:c \d tool:Bash"#), r#"-a  "b" role:c \d"#);
        assert_eq!(pattern(" a "), " a ");
    }
}
