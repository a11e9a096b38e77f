use kinlog::Prices;
use kinlog::usage::{Price, TokenPrices};

use super::corpus;
use crate::support::Scratch;
use crate::usage::assert_all_adds_up;

/// The list prices on the day that ccusage's total was taken: the corpus's models, each with its dollars
/// for a million tokens of input. The other kinds of token cost fixed multiples of that.
const INPUT_DOLLARS: [(&str, u64); 11] = [
    ("claude-haiku-4-5", 1),
    ("claude-opus-4", 15),
    ("claude-opus-4-1", 15),
    ("claude-opus-4-5", 5),
    ("claude-opus-4-6", 5),
    ("claude-opus-4-7", 5),
    ("claude-opus-4-8", 5),
    ("claude-sonnet-4", 3),
    ("claude-sonnet-4-5", 3),
    ("claude-sonnet-4-6", 3),
    ("claude-sonnet-5", 2),
];

fn fixed_prices() -> Prices {
    let mut prices = Prices::default();
    for (model, dollars) in INPUT_DOLLARS {
        let input = dollars * 1_000_000;
        let standard = TokenPrices {
            input: Some(input),
            output: Some(input * 5),
            cache_read: Some(input / 10),
            cache_write: Some(input * 5 / 4),
            cache_write_1h: Some(input * 2),
        };
        prices.set(model, Price { standard, ..Price::default() });
    }
    prices
}

#[test]
#[ignore = "needs the corpus"]
fn claude_adds_up_and_costs_what_ccusage_says() {
    let scratch = Scratch::of(&corpus("claude"));
    assert_all_adds_up(&scratch.store);
    let cost = fixed_prices().cost(&scratch.store.stats().unwrap().bill);
    assert_eq!((cost.amount.unwrap().cents(), cost.unpriced_tokens), (192_349, 0));
}

#[test]
#[ignore = "needs the corpus"]
fn codex_adds_up() {
    assert_all_adds_up(&Scratch::of(&corpus("codex")).store);
}
