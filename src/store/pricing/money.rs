//! Amounts of money, which add up exactly.

use std::ops::AddAssign;

/// An amount of US dollars, in whole millionths of a millionth.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Money(u128);

impl Money {
    const PER_CENT: u128 = 10_000_000_000;

    /// The cost of `tokens` at a price in millionths of a dollar for a million.
    pub(super) fn for_tokens(tokens: u64, price: u64) -> Self {
        Self(u128::from(tokens) * u128::from(price))
    }

    /// The exact amount, in units of 10⁻¹² dollars.
    pub fn picodollars(self) -> u128 {
        self.0
    }

    /// The amount to the nearest cent.
    pub fn cents(self) -> u128 {
        self.0.saturating_add(Self::PER_CENT / 2) / Self::PER_CENT
    }

    /// The amount as a float, for output.
    pub fn dollars(self) -> f64 {
        self.0 as f64 / 1e12
    }
}

impl AddAssign for Money {
    fn add_assign(&mut self, other: Self) {
        self.0 = self.0.saturating_add(other.0);
    }
}

/// What a [`Bill`](crate::usage::Bill) comes to, and how sure that is.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cost {
    /// The cost of the tokens that have a price. `None` if there are no such tokens.
    pub amount: Option<Money>,
    /// How many tokens have no price, and so are not in the amount.
    pub unpriced_tokens: u64,
    /// How many responses have no recorded end, so that some of their output is not in the amount.
    pub unfinished_responses: u64,
}

impl Cost {
    /// Whether the real cost may be higher than the amount.
    pub fn is_floor(&self) -> bool {
        self.unpriced_tokens > 0 || self.unfinished_responses > 0
    }
}
