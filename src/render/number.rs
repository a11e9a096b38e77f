//! Numbers as people read them.

use jiff::SignedDuration;
use kinlog::Time;
use kinlog::usage::Cost;

/// With commas: `1,874,763`.
pub fn exact(number: u64) -> String {
    let digits = number.to_string();
    let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
    groups.collect::<Vec<_>>().join(",")
}

/// In four or five columns: `1.9M`.
pub fn brief(number: u64) -> String {
    let mut scaled = number as f64;
    for unit in ["", "k", "M", "B"] {
        match scaled {
            ..9.95 if !unit.is_empty() => return format!("{scaled:.1}{unit}"),
            ..999.5 => return format!("{scaled:.0}{unit}"),
            _ => scaled /= 1000.0,
        }
    }
    format!("{scaled:.1}T")
}

/// `1 session`, `2,825 subagents`.
pub fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", exact(number), if number == 1 { "" } else { "s" })
}

/// `$1,923.49`; `≥$0.40` for a floor; `unpriced`; or `-` if no usage was recorded.
pub fn cost(cost: &Cost) -> String {
    let Some(amount) = cost.amount else {
        return if cost.unpriced_tokens > 0 { "unpriced" } else { "-" }.into();
    };
    let mark = if cost.is_floor() { "≥" } else { "" };
    match u64::try_from(amount.cents()).unwrap_or(u64::MAX) {
        0 if amount.dollars() > 0.0 => if cost.is_floor() { ">$0.00" } else { "<$0.01" }.into(),
        cents => format!("{mark}${}.{:02}", exact(cents / 100), cents % 100),
    }
}

pub fn bytes(number: u64) -> String {
    bytesize::ByteSize(number).display().si().to_string()
}

pub fn between(start: Time, end: Time) -> SignedDuration {
    end.timestamp().duration_since(start.timestamp())
}

/// To the second if it is short, and to the minute if it is not: `2h 5m`.
pub fn duration(duration: SignedDuration) -> String {
    let seconds = duration.as_secs();
    format!(
        "{:#}",
        SignedDuration::from_secs(if seconds < 3600 { seconds } else { seconds / 60 * 60 })
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_moves_to_the_next_unit() {
        assert_eq!(
            [0, 999, 1000, 9_960, 999_600, 2_388_157_966].map(brief),
            ["0", "999", "1.0k", "10k", "1.0M", "2.4B"]
        );
    }
}
