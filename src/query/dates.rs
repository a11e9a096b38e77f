//! Where days begin. Each answer is `None` if it lies outside the years -9999 to 9999.

use jiff::Span;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use crate::model::Time;

/// The first instant of `day` in `zone`.
pub fn start_of_day(day: Date, zone: &TimeZone) -> Option<Time> {
    zone.to_timestamp(day.into()).ok().map(Time::from)
}

/// Where the last so many `days` begin. The day of `now` is one of them, so 0 has no answer.
pub fn start_of_last_days(days: u64, zone: &TimeZone, now: Time) -> Option<Time> {
    let earlier_days = i64::try_from(days.checked_sub(1)?).ok()?;
    let today = zone.to_datetime(now.timestamp()).date();
    start_of_day(today.checked_sub(Span::new().try_days(earlier_days).ok()?).ok()?, zone)
}
