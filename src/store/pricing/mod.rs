//! What models charge. Prices are applied when usage is read, so a change applies to all history.

mod built_in;
mod money;

use std::collections::BTreeMap;

pub use money::{Cost, Money};

use crate::model::{Bill, Rate, Usage};

/// The price of each kind of token, in millionths of a dollar for a million. `None` is unpriced.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct TokenPrices {
    /// Input that touches no cache.
    pub input: Option<u64>,
    /// Output, reasoning included.
    pub output: Option<u64>,
    /// Input read from the cache.
    pub cache_read: Option<u64>,
    /// Input cached for five minutes, or for a time that is not recorded.
    pub cache_write: Option<u64>,
    /// Input cached for an hour.
    pub cache_write_1h: Option<u64>,
}

impl TokenPrices {
    fn beside(self, usage: &Usage) -> [(u64, Option<u64>); 5] {
        let brief_writes = usage.cache_write_tokens.saturating_sub(usage.cache_write_1h_tokens);
        [
            (usage.input_tokens, self.input),
            (usage.output_tokens, self.output),
            (usage.cache_read_tokens, self.cache_read),
            (brief_writes, self.cache_write),
            (usage.cache_write_1h_tokens, self.cache_write_1h),
        ]
    }
}

/// What one model charges.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Price {
    /// For most requests.
    pub standard: TokenPrices,
    /// For all of a request that has more input than this, one of [`Rate::CONTEXT_STEPS`].
    pub long_context: Option<(u64, TokenPrices)>,
}

impl Price {
    fn at(self, rate: &Rate) -> TokenPrices {
        let long = self.long_context.filter(|&(over, _)| rate.context_over >= over);
        long.map_or(self.standard, |(_, prices)| prices)
    }
}

/// A price list. The default holds the providers' list prices as of [`Prices::DATE`].
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Prices {
    /// By normalised name.
    overrides: BTreeMap<String, Price>,
}

impl Prices {
    /// When the built-in prices were last checked.
    pub const DATE: &'static str = built_in::DATE;

    /// Sets a model's price, in place of any built-in one.
    pub fn set(&mut self, model: &str, price: Price) {
        self.overrides.insert(normalised(model), price);
    }

    /// A model's price. A provider's prefix and a release date in its name count only if a price was
    /// given for just that name. A model never gets the price of a similar one.
    pub fn get(&self, model: &str) -> Option<Price> {
        let whole = normalised(model);
        let dated = without_provider(&whole);
        let names = [&whole, dated, without_date(dated)];
        let overridden = names.iter().find_map(|&name| self.overrides.get(name).copied());
        overridden.or_else(|| names[1..].iter().find_map(|name| built_in::price(name)))
    }

    /// What `bill` comes to.
    pub fn cost(&self, bill: &Bill) -> Cost {
        let mut cost = Cost { unfinished_responses: bill.total().unfinished, ..Cost::default() };
        self.itemise(bill, |_, tokens, price| match price {
            Some(price) => *cost.amount.get_or_insert_default() += Money::for_tokens(tokens, price),
            None => cost.unpriced_tokens = cost.unpriced_tokens.saturating_add(tokens),
        });
        cost
    }

    /// The models of `bill` that have tokens without a price, in order. An unnamed one is empty.
    pub fn unpriced_models<'a>(&self, bill: &'a Bill) -> Vec<&'a str> {
        let mut models = Vec::new();
        self.itemise(bill, |model, _, price| {
            if price.is_none() {
                models.push(model);
            }
        });
        models.dedup();
        models
    }

    /// Gives `visit` the model, number and price of each kind of token that was used.
    fn itemise<'a>(&self, bill: &'a Bill, mut visit: impl FnMut(&'a str, u64, Option<u64>)) {
        for lines in bill.lines().chunk_by(|(a, _), (b, _)| a.model == b.model) {
            let model = &lines[0].0.model;
            let price = self.get(model).unwrap_or_default();
            let items = lines.iter().flat_map(|(rate, tally)| price.at(rate).beside(&tally.usage));
            for (tokens, price) in items {
                if tokens > 0 {
                    visit(model, tokens, price);
                }
            }
        }
    }
}

/// Agents write one model as `claude-haiku-4.5`, `claude-haiku-4-5` and `claude-haiku-4-5@20251001`.
fn normalised(model: &str) -> String {
    let mut name = String::with_capacity(model.len());
    name.extend(model.trim().chars().map(|character| match character {
        '.' | '@' => '-',
        _ => character.to_ascii_lowercase(),
    }));
    name
}

/// Drops what gateways and Bedrock put around a name: `openai/`, `us.anthropic.`, `-v1:0`, `[1m]`.
fn without_provider(name: &str) -> &str {
    let name = name.rsplit('/').next().unwrap_or(name);
    let name = name.strip_suffix("[1m]").unwrap_or(name);
    match name.split_once("anthropic-") {
        Some((_, bedrock)) => bedrock.split("-v").next().unwrap_or(bedrock),
        None => name,
    }
}

/// Drops a final `-20251001` or `-2025-10-01`.
fn without_date(name: &str) -> &str {
    let is_date = |rest: &str| {
        matches!(rest.as_bytes(), [_, _, _, _, _, _] | [_, _, b'-', _, _, b'-', _, _])
            && rest.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-')
    };
    let mut years = name.match_indices("-20");
    years.find(|(at, start)| is_date(&name[at + start.len()..])).map_or(name, |(at, _)| &name[..at])
}
