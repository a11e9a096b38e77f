//! Dates as people type them.

use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, ToSpan};

use crate::model::Time;

const DAY_FORMATS: [&str; 6] =
    ["%Y-%m-%d", "%Y/%m/%d", "%b %d, %Y", "%B %d, %Y", "%d %b %Y", "%d %B %Y"];

/// Why text was not taken as a date.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DateError {
    /// It is in no known form, or names a day that does not exist.
    #[error("{0:?} is not a date; try 2026-01-15, \"2026-01-15 14:30\", today, yesterday or 7d")]
    Unknown(String),
    /// The day and the month could be either way round.
    #[error("{0:?} could be {1} or {2}; write the one you mean")]
    Ambiguous(String, Date, Date),
}

/// The start and the end of what `text` names: a whole day in `zone`, or one instant.
pub fn parse_date(text: &str, zone: &TimeZone, now: Time) -> Result<(Time, Time), DateError> {
    let text = text.trim();
    let today = zone.to_datetime(now.timestamp()).date();
    let day = match &*text.to_lowercase() {
        "today" => Some(today),
        "yesterday" => today.yesterday().ok(),
        "week" | "thisweek" => today.checked_sub(7.days()).ok(),
        "month" | "thismonth" => today.checked_sub(30.days()).ok(),
        _ => spelt_day(text)?,
    };
    let local = |time: DateTime| zone.to_timestamp(time).ok();
    let range = match day {
        Some(day) => local(day.into()).zip(day.tomorrow().ok().and_then(|next| local(next.into()))),
        None => {
            let ago = || {
                now.timestamp()
                    .to_zoned_datetime(zone.clone())
                    .checked_sub(text.parse::<Span>().ok()?.abs())
                    .ok()
            };
            let instant = text.parse::<Timestamp>().ok().or_else(|| local(text.parse().ok()?));
            instant.or_else(|| Some(ago()?.timestamp())).map(|instant| (instant, instant))
        }
    };
    range
        .map(|(start, end)| (start.into(), end.into()))
        .ok_or_else(|| DateError::Unknown(text.into()))
}

fn spelt_day(text: &str) -> Result<Option<Date>, DateError> {
    let read = |format| Date::strptime(format, text).ok().filter(|day| day.year() >= 1000);
    match (read("%m/%d/%Y"), read("%d/%m/%Y")) {
        (Some(american), Some(other)) if american != other => {
            Err(DateError::Ambiguous(text.into(), american, other))
        }
        (american, other) => {
            Ok(american.or(other).or_else(|| DAY_FORMATS.into_iter().find_map(read)))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn range(text: &str) -> Result<String, String> {
        let zone = TimeZone::fixed(jiff::tz::offset(-8));
        parse_date(text, &zone, "2026-01-16T03:00:00Z".parse().unwrap())
            .map(|(start, end)| format!("{start} {end}"))
            .map_err(|error| error.to_string())
    }

    #[test]
    fn a_day_runs_between_local_midnights_however_it_is_spelt() {
        for text in [
            "2026-01-15",
            "2026/1/15",
            "01/15/2026",
            "15/01/2026",
            "jan 15, 2026",
            "15 January 2026",
            " Today",
        ] {
            assert_eq!(range(text).unwrap(), "2026-01-15T08:00:00Z 2026-01-16T08:00:00Z", "{text}");
        }
    }

    #[test]
    fn instants_are_local_unless_they_say_otherwise() {
        assert_eq!(range("2026-01-15 14:30").unwrap(), "2026-01-15T22:30:00Z 2026-01-15T22:30:00Z");
        assert_eq!(
            range("2026-01-15T14:30:00Z").unwrap(),
            "2026-01-15T14:30:00Z 2026-01-15T14:30:00Z"
        );
        assert_eq!(range("2d").unwrap(), "2026-01-14T03:00:00Z 2026-01-14T03:00:00Z");
    }

    #[test]
    fn what_is_unclear_is_refused() {
        assert!(range("01/02/2026").unwrap_err().contains("2026-01-02 or 2026-02-01"));
        assert!(range("2026-02-30").unwrap_err().contains("not a date"));
    }
}
