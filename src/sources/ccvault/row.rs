//! The columns of ccvault's sessions and turns.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use serde::Deserialize;

use crate::model::Time;
use crate::sources::json::{Count, Parts, Raw, Text, parse};

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Row<'a> {
    pub id: Text<'a>,

    pub project_path: Text<'a>,
    pub git_branch: Text<'a>,
    pub model: Text<'a>,
    pub source: Text<'a>,
    pub source_file: Text<'a>,
    pub parent_session_id: Text<'a>,
    pub started_at: Text<'a>,
    pub ended_at: Text<'a>,
    /// Any of these may be negative.
    pub input_tokens: Raw<'a>,
    pub output_tokens: Raw<'a>,
    pub cache_write_tokens: Raw<'a>,
    pub cache_read_tokens: Raw<'a>,

    #[serde(rename = "type")]
    pub kind: Text<'a>,
    pub timestamp: Text<'a>,
    pub place: Count,
    pub content: Raw<'a>,
    pub raw_json: Raw<'a>,
    pub tool_uses: Parts<'a, ToolUse<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct ToolUse<'a> {
    pub tool_name: Text<'a>,
    pub tool_use_id: Text<'a>,
    pub file_path: Text<'a>,
    pub input_json: Text<'a>,
    pub result_content: Text<'a>,
    pub is_error: Text<'a>,
}

pub(super) fn count(column: Raw) -> Count {
    Count(parse(column))
}

/// Reads RFC 3339, Go's `2026-01-14 20:15:00.134 +0100 CET m=+4.49`, and a time or date in UTC.
pub(super) fn time(text: &str) -> Option<Time> {
    let mut words = text.split(' ');
    let [date, time, offset] = std::array::from_fn(|_| words.next().unwrap_or_default());
    let text = if time.is_empty() { date.into() } else { format!("{date}T{time}{offset}") };
    let in_utc = || Offset::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok();
    // Go writes a time that it could not read as one in the year 1.
    text.parse().ok().or_else(in_utc).filter(|at| *at > Timestamp::UNIX_EPOCH).map(Time::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_time_is_read() {
        for text in [
            "2026-01-14T20:15:00.000000000Z",
            "2026-01-14 20:15:00 +0000 UTC",
            "2026-01-14 14:15:00.000 -0600 CST m=+4.49",
            "2026-01-14 21:15:00 +0100",
            "2026-01-14 21:15:00+01:00",
            "2026-01-14 20:15:00Z",
            "2026-01-14 20:15:00",
        ] {
            assert_eq!(time(text), "2026-01-14T20:15:00Z".parse().ok(), "{text}");
        }
        assert_eq!(time("2026-01-14"), "2026-01-14T00:00:00Z".parse().ok());
        assert_eq!(time("0001-01-01 00:00:00 +0000 UTC"), None);
    }
}
