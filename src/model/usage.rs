//! Token counts, and sums of them.

use std::ops::{AddAssign, Neg};

use serde::{Deserialize, Serialize};

use super::{SessionId, Time};

/// Tokens of one response, or of many. The first four counts never overlap.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Usage {
    /// Input that was neither written to the cache nor read from it.
    pub input_tokens: u64,
    /// Output, reasoning included.
    pub output_tokens: u64,
    /// Input written to the cache, for any length of time.
    pub cache_write_tokens: u64,
    /// Input read from the cache.
    pub cache_read_tokens: u64,
    /// The part of `cache_write_tokens` that was cached for an hour, which costs more.
    pub cache_write_1h_tokens: u64,
}

impl Usage {
    /// The most that one response may report in any count. It keeps sums far from overflow.
    pub const MAX_TOKENS: u64 = 1 << 40;

    /// The sum of the four counts.
    pub fn total(&self) -> u64 {
        self.context().saturating_add(self.output_tokens)
    }

    /// All input, cached or not.
    pub fn context(&self) -> u64 {
        let cached = self.cache_write_tokens.saturating_add(self.cache_read_tokens);
        self.input_tokens.saturating_add(cached)
    }

    pub(crate) fn is_possible(&self) -> bool {
        self.cache_write_1h_tokens <= self.cache_write_tokens
            && self.counts().iter().all(|&count| count <= Self::MAX_TOKENS)
    }

    fn counts(&self) -> [u64; 5] {
        [
            self.input_tokens,
            self.output_tokens,
            self.cache_write_tokens,
            self.cache_read_tokens,
            self.cache_write_1h_tokens,
        ]
    }

    fn combined(self, other: Self, combine: impl Fn(u64, u64) -> u64) -> Self {
        Self {
            input_tokens: combine(self.input_tokens, other.input_tokens),
            output_tokens: combine(self.output_tokens, other.output_tokens),
            cache_write_tokens: combine(self.cache_write_tokens, other.cache_write_tokens),
            cache_read_tokens: combine(self.cache_read_tokens, other.cache_read_tokens),
            cache_write_1h_tokens: combine(self.cache_write_1h_tokens, other.cache_write_1h_tokens),
        }
    }
}

/// Sums wrap, so that a fold can take a charge back by adding its negation, in any order.
impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        *self = self.combined(other, u64::wrapping_add);
    }
}

/// One copy of a model's response, as a file records it. Copies with one key count once.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Response {
    /// Identifies the response in every archive.
    pub key: String,
    /// The model that answered.
    pub model: Option<String>,
    /// When it answered.
    pub at: Option<Time>,
    /// What this copy reports. The copy with the most output counts, but one with no tokens
    /// withdraws the response.
    pub usage: Usage,
    /// Whether this copy was written before the response ended, so that its output is a floor.
    pub unfinished: bool,
    /// Whether the session holds this copy without having made the request.
    pub inherited: bool,
    /// The session that made the request, if the file names one.
    pub requested_by: Option<SessionId>,
}

impl Response {
    /// Starts the key of a response that is the sum of several requests, whose sizes are not known.
    pub(crate) const SUM: &str = "sum:";

    /// Whether it adds up several requests, so that its tokens do not tell the size of any one.
    pub fn is_sum(&self) -> bool {
        self.key.starts_with(Self::SUM)
    }
}

/// What decides the price of a response's tokens.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Rate {
    /// The model's name, or empty if none was recorded.
    pub model: String,
    /// The highest of [`CONTEXT_STEPS`](Self::CONTEXT_STEPS) that the request's input was over, or 0.
    pub context_over: u64,
}

impl Rate {
    /// The sizes of input above which some model charges more.
    pub const CONTEXT_STEPS: [u64; 3] = [100_000, 200_000, 272_000];

    pub(crate) fn of(model: Option<&str>, usage: &Usage) -> Self {
        let step = Self::CONTEXT_STEPS.into_iter().rfind(|&step| usage.context() > step);
        Self { model: model.unwrap_or_default().into(), context_over: step.unwrap_or(0) }
    }
}

/// A number of responses and their tokens.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Tally {
    /// Their tokens.
    pub usage: Usage,
    /// How many there are.
    pub responses: u64,
    /// How many were never recorded as finished. If any, the output count is a floor.
    pub unfinished: u64,
}

impl Tally {
    pub(crate) fn of_response(usage: Usage, unfinished: bool) -> Self {
        Self { usage, responses: 1, unfinished: unfinished.into() }
    }
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.usage += other.usage;
        self.responses = self.responses.wrapping_add(other.responses);
        self.unfinished = self.unfinished.wrapping_add(other.unfinished);
    }
}

impl Neg for Tally {
    type Output = Self;

    fn neg(self) -> Self {
        Self {
            usage: Usage::default().combined(self.usage, u64::wrapping_sub),
            responses: self.responses.wrapping_neg(),
            unfinished: self.unfinished.wrapping_neg(),
        }
    }
}

/// Usage kept apart by [`Rate`], so that prices can be applied when it is read.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bill(Vec<(Rate, Tally)>);

impl Bill {
    /// One line for each rate, in order of rate.
    pub fn lines(&self) -> &[(Rate, Tally)] {
        &self.0
    }

    /// All lines together.
    pub fn total(&self) -> Tally {
        let mut total = Tally::default();
        for (_, tally) in &self.0 {
            total += *tally;
        }
        total
    }

    /// The tokens of all lines together.
    pub fn usage(&self) -> Usage {
        self.total().usage
    }

    pub(crate) fn charge(&mut self, rate: &Rate, tally: Tally) {
        let line = match self.0.binary_search_by(|(known, _)| known.cmp(rate)) {
            Ok(line) => line,
            Err(line) => {
                self.0.insert(line, (rate.clone(), Tally::default()));
                line
            }
        };
        self.0[line].1 += tally;
        if self.0[line].1 == Tally::default() {
            self.0.remove(line);
        }
    }
}

impl AddAssign<&Bill> for Bill {
    fn add_assign(&mut self, other: &Bill) {
        for (rate, tally) in &other.0 {
            self.charge(rate, *tally);
        }
    }
}

impl Neg for &Bill {
    type Output = Bill;

    fn neg(self) -> Bill {
        Bill(self.0.iter().map(|(rate, tally)| (rate.clone(), -*tally)).collect())
    }
}
