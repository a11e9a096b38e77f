//! The providers' list prices, as the PyPI package litellm 1.115.1 gives them.

use super::{Price, TokenPrices};

pub(super) const DATE: &str = "2027-01-03";

/// Thousandths of a dollar for a million tokens: input, output, cache read, cache write, and cache
/// write for an hour. Where a provider has no price for caching, it is that of input.
type Row = [u32; 5];

/// A normalised name, its prices, and those for requests with more input than a limit.
type Entry = (&'static str, Row, Option<(u64, Row)>);

/// In order of name.
#[rustfmt::skip]
const PRICES: &[Entry] = &[
    ("claude-3-5-haiku", [800, 4_000, 80, 1_000, 1_600], None),
    ("claude-3-5-sonnet", [3_000, 15_000, 300, 3_750, 6_000], None),
    ("claude-3-7-sonnet", [3_000, 15_000, 300, 3_750, 6_000], None),
    ("claude-3-opus", [15_000, 75_000, 1_500, 18_750, 30_000], None),
    ("claude-fable-5", [10_000, 50_000, 1_000, 12_500, 20_000], None),
    ("claude-fable-5-1", [10_000, 50_000, 250, 12_500, 20_000], None),
    ("claude-fable-5-2", [8_000, 40_000, 200, 10_000, 16_000], None),
    ("claude-haiku-4-5", [1_000, 5_000, 100, 1_250, 2_000], None),
    ("claude-haiku-5-5", [100, 500, 10, 125, 200], Some((100_000, [500, 2_500, 50, 625, 1_000]))),
    ("claude-mythos-5", [10_000, 50_000, 1_000, 12_500, 20_000], None),
    ("claude-mythos-5-1", [10_000, 50_000, 250, 12_500, 20_000], None),
    ("claude-mythos-5-2", [8_000, 40_000, 200, 10_000, 16_000], None),
    ("claude-mythos-preview", [10_000, 50_000, 1_000, 12_500, 20_000], None),
    ("claude-opus-4", [15_000, 75_000, 1_500, 18_750, 30_000], None),
    ("claude-opus-4-1", [15_000, 75_000, 1_500, 18_750, 30_000], None),
    ("claude-opus-4-5", [5_000, 25_000, 500, 6_250, 10_000], None),
    ("claude-opus-4-6", [5_000, 25_000, 500, 6_250, 10_000], None),
    ("claude-opus-4-7", [5_000, 25_000, 500, 6_250, 10_000], None),
    ("claude-opus-4-8", [5_000, 25_000, 500, 6_250, 10_000], None),
    ("claude-opus-5", [5_000, 25_000, 500, 6_250, 10_000], None),
    ("claude-opus-5-5", [4_000, 20_000, 200, 5_000, 8_000], None),
    ("claude-sonnet-4", [3_000, 15_000, 300, 3_750, 6_000], Some((200_000, [6_000, 22_500, 600, 7_500, 12_000]))),
    ("claude-sonnet-4-5", [3_000, 15_000, 300, 3_750, 6_000], None),
    ("claude-sonnet-4-6", [3_000, 15_000, 300, 3_750, 6_000], None),
    ("claude-sonnet-5", [2_000, 10_000, 200, 2_500, 4_000], None),
    ("claude-sonnet-5-5", [2_000, 10_000, 100, 2_500, 4_000], None),
    ("codex-mini-latest", [1_500, 6_000, 375, 1_500, 1_500], None),
    ("gemini-2-5-flash", [300, 2_500, 30, 300, 300], None),
    ("gemini-2-5-flash-lite", [100, 400, 10, 100, 100], None),
    ("gemini-2-5-pro", [1_250, 10_000, 125, 1_250, 1_250], Some((200_000, [2_500, 15_000, 250, 2_500, 2_500]))),
    ("gemini-3-1-flash-lite", [250, 1_500, 25, 250, 250], None),
    ("gemini-3-1-flash-lite-preview", [250, 1_500, 25, 250, 250], None),
    ("gemini-3-1-pro-preview", [2_000, 12_000, 200, 2_000, 2_000], Some((200_000, [4_000, 18_000, 400, 4_000, 4_000]))),
    ("gemini-3-1-pro-preview-customtools", [2_000, 12_000, 200, 2_000, 2_000], Some((200_000, [4_000, 18_000, 400, 4_000, 4_000]))),
    ("gemini-3-5-flash", [1_500, 9_000, 150, 1_500, 1_500], None),
    ("gemini-3-5-flash-lite", [300, 2_500, 30, 300, 300], None),
    ("gemini-3-6-flash", [750, 3_750, 75, 750, 750], None),
    ("gemini-3-7-flash", [750, 3_750, 75, 750, 750], None),
    ("gemini-3-8-flash", [750, 3_750, 75, 750, 750], None),
    ("gemini-3-flash-preview", [500, 3_000, 50, 500, 500], None),
    ("gemini-3-pro-preview", [2_000, 12_000, 200, 2_000, 2_000], Some((200_000, [4_000, 18_000, 400, 4_000, 4_000]))),
    ("gemini-4-argon", [4_000, 20_000, 200, 4_000, 4_000], None),
    ("gemini-4-carbon", [4_000, 20_000, 200, 4_000, 4_000], None),
    ("gemini-4-hydrogen", [1_500, 7_500, 75, 1_500, 1_500], None),
    ("gemini-4-neon", [3_000, 15_000, 150, 3_000, 3_000], None),
    ("gpt-4-1", [2_000, 8_000, 500, 2_000, 2_000], None),
    ("gpt-4-1-mini", [400, 1_600, 100, 400, 400], None),
    ("gpt-4-1-nano", [100, 400, 25, 100, 100], None),
    ("gpt-4o", [2_500, 10_000, 1_250, 2_500, 2_500], None),
    ("gpt-4o-2024-05-13", [5_000, 15_000, 5_000, 5_000, 5_000], None),
    ("gpt-4o-mini", [150, 600, 75, 150, 150], None),
    ("gpt-5", [1_250, 10_000, 125, 1_250, 1_250], None),
    ("gpt-5-1", [1_250, 10_000, 125, 1_250, 1_250], None),
    ("gpt-5-1-codex", [1_250, 10_000, 125, 1_250, 1_250], None),
    ("gpt-5-1-codex-max", [1_250, 10_000, 125, 1_250, 1_250], None),
    ("gpt-5-1-codex-mini", [250, 2_000, 25, 250, 250], None),
    ("gpt-5-2", [1_750, 14_000, 175, 1_750, 1_750], None),
    ("gpt-5-2-codex", [1_750, 14_000, 175, 1_750, 1_750], None),
    ("gpt-5-2-pro", [21_000, 168_000, 21_000, 21_000, 21_000], None),
    ("gpt-5-3-codex", [1_750, 14_000, 175, 1_750, 1_750], None),
    ("gpt-5-4", [2_500, 15_000, 250, 2_500, 2_500], Some((272_000, [5_000, 22_500, 500, 5_000, 5_000]))),
    ("gpt-5-4-mini", [750, 4_500, 75, 750, 750], None),
    ("gpt-5-4-nano", [200, 1_250, 20, 200, 200], None),
    ("gpt-5-4-pro", [30_000, 180_000, 30_000, 30_000, 30_000], Some((272_000, [60_000, 270_000, 60_000, 60_000, 60_000]))),
    ("gpt-5-5", [5_000, 30_000, 500, 5_000, 5_000], Some((272_000, [10_000, 45_000, 1_000, 10_000, 10_000]))),
    ("gpt-5-5-pro", [30_000, 180_000, 30_000, 30_000, 30_000], Some((272_000, [60_000, 270_000, 60_000, 60_000, 60_000]))),
    ("gpt-5-6", [5_000, 30_000, 500, 6_250, 6_250], Some((272_000, [10_000, 45_000, 1_000, 12_500, 12_500]))),
    ("gpt-5-6-luna", [200, 1_200, 20, 250, 250], Some((272_000, [400, 1_800, 40, 500, 500]))),
    ("gpt-5-6-sol", [5_000, 30_000, 500, 6_250, 6_250], Some((272_000, [10_000, 45_000, 1_000, 12_500, 12_500]))),
    ("gpt-5-6-terra", [2_000, 12_000, 200, 2_500, 2_500], Some((272_000, [4_000, 18_000, 400, 5_000, 5_000]))),
    ("gpt-5-codex", [1_250, 10_000, 125, 1_250, 1_250], None),
    ("gpt-5-mini", [250, 2_000, 25, 250, 250], None),
    ("gpt-5-nano", [50, 400, 5, 50, 50], None),
    ("gpt-5-pro", [15_000, 120_000, 15_000, 15_000, 15_000], None),
    ("gpt-6-1-sol", [2_000, 10_000, 100, 2_500, 2_500], Some((272_000, [4_000, 15_000, 200, 5_000, 5_000]))),
    ("gpt-6-1-terra", [1_000, 5_000, 50, 1_250, 1_250], Some((272_000, [2_000, 7_500, 100, 2_500, 2_500]))),
    ("gpt-6-2-astra", [8_000, 40_000, 400, 10_000, 10_000], Some((272_000, [16_000, 60_000, 800, 20_000, 20_000]))),
    ("gpt-6-2-sol", [2_000, 10_000, 100, 2_500, 2_500], Some((272_000, [4_000, 15_000, 200, 5_000, 5_000]))),
    ("gpt-6-3-astra", [8_000, 40_000, 400, 10_000, 10_000], Some((272_000, [16_000, 60_000, 800, 20_000, 20_000]))),
    ("gpt-6-astra", [10_000, 50_000, 1_000, 12_500, 12_500], Some((272_000, [20_000, 75_000, 2_000, 25_000, 25_000]))),
    ("gpt-6-luna", [100, 500, 10, 125, 125], Some((272_000, [200, 750, 20, 250, 250]))),
    ("gpt-6-sol", [2_000, 10_000, 200, 2_500, 2_500], Some((272_000, [4_000, 15_000, 400, 5_000, 5_000]))),
    ("o1", [15_000, 60_000, 7_500, 15_000, 15_000], None),
    ("o1-pro", [150_000, 600_000, 150_000, 150_000, 150_000], None),
    ("o3", [2_000, 8_000, 500, 2_000, 2_000], None),
    ("o3-mini", [1_100, 4_400, 550, 1_100, 1_100], None),
    ("o3-pro", [20_000, 80_000, 20_000, 20_000, 20_000], None),
    ("o4-mini", [1_100, 4_400, 275, 1_100, 1_100], None),
];

pub(super) fn price(model: &str) -> Option<Price> {
    let (_, standard, long) = PRICES[PRICES.binary_search_by_key(&model, |entry| entry.0).ok()?];
    let prices = |row: Row| {
        let [input, output, cache_read, cache_write, cache_write_1h] =
            row.map(|thousandths| Some(u64::from(thousandths) * 1000));
        TokenPrices { input, output, cache_read, cache_write, cache_write_1h }
    };
    let long_context = long.map(|(over, row)| (over, prices(row)));
    Some(Price { standard: prices(standard), long_context })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Prices;
    use crate::usage::Rate;

    #[test]
    fn every_entry_can_be_found_and_its_limit_told() {
        assert!(PRICES.is_sorted_by(|a, b| a.0 < b.0));
        for (model, _, long) in PRICES {
            assert_eq!(Prices::default().get(model), price(model));
            assert!(long.is_none_or(|(over, _)| Rate::CONTEXT_STEPS.contains(&over)), "{model}");
        }
    }
}
