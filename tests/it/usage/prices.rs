//! What a bill comes to.

use kinlog::usage::Bill;
use kinlog::{Prices, Role, SessionStarted, Time, Turn, Usage};
use serde_json::{Map, Value};

use crate::support::{Scratch, id};

/// One response for each model and its input, output, cache read, cache write and the hour's part of that.
fn bill(responses: &[(&str, [u64; 5])]) -> Bill {
    let (scratch, session, at) = (Scratch::new(), id("s"), Time::default());
    scratch.store.start_session(&session, SessionStarted::at(at)).unwrap();
    for (index, &(model, counts)) in responses.iter().enumerate() {
        let [
            input_tokens,
            output_tokens,
            cache_read_tokens,
            cache_write_tokens,
            cache_write_1h_tokens,
        ] = counts;
        let usage = Usage {
            input_tokens,
            output_tokens,
            cache_read_tokens,
            cache_write_tokens,
            cache_write_1h_tokens,
        };
        let turn = Turn::text(index.to_string().parse().unwrap(), Role::Assistant, at, "");
        scratch.store.append_turn(&session, turn.costing(model, usage)).unwrap();
    }
    scratch.session("s").own
}

fn microdollars(responses: &[(&str, [u64; 5])]) -> Option<u128> {
    Prices::default().cost(&bill(responses)).amount.map(|amount| amount.picodollars() / 1_000_000)
}

#[test]
fn each_kind_of_token_has_its_price() {
    let cost = microdollars(&[("claude-opus-4-6", [1, 10, 100, 3000, 2000])]);
    assert_eq!(cost, Some(5 + 250 + 50 + 6_250 + 20_000));
}

#[test]
fn a_long_request_costs_more_but_many_short_ones_do_not() {
    let request = |input| ("gpt-5.4", [input, 0, 0, 0, 0]);
    assert_eq!(microdollars(&[request(272_000); 2]), Some(272_000 * 5));
    assert_eq!(microdollars(&[request(272_001)]), Some(272_001 * 5));
}

#[test]
fn an_unknown_model_is_unpriced_and_never_free() {
    let (known, unknown) = (("claude-haiku-4-5", [1, 0, 0, 0, 0]), ("mystery", [5, 7, 0, 0, 0]));
    assert_eq!(microdollars(&[unknown]), None);
    let (prices, both) = (Prices::default(), bill(&[known, unknown]));
    let cost = prices.cost(&both);
    assert_eq!((cost.amount.unwrap().picodollars(), cost.unpriced_tokens), (1_000_000, 12));
    assert!(cost.is_floor());
    assert_eq!(prices.unpriced_models(&both), ["mystery"]);
}

#[test]
fn a_model_is_known_under_each_spelling_but_not_by_likeness() {
    let prices = Prices::default();
    for name in [
        "Claude-Haiku-4.5",
        "claude-haiku-4-5-20251001",
        "claude-haiku-4-5@20251001",
        "claude-haiku-4-5[1m]",
        "anthropic/claude-haiku-4.5",
        "us.anthropic.claude-haiku-4-5-20251001-v1:0",
    ] {
        assert_eq!(
            prices.get(name).and_then(|price| price.standard.input),
            Some(1_000_000),
            "{name}"
        );
    }
    assert_eq!(prices.get("gpt-5.4-2026-03-05"), prices.get("gpt-5.4"));
    for name in ["", "haiku", "claude-haiku-4-5-turbo", "claude-opus-4-99", "gpt-5-2099"] {
        assert_eq!(prices.get(name), None, "{name}");
    }
}

#[test]
#[ignore = "needs LITELLM_PRICES to name litellm's model_prices_and_context_window_backup.json"]
fn built_in_prices_agree_with_litellm() {
    let file = std::fs::read(std::env::var("LITELLM_PRICES").unwrap()).unwrap();
    let mut checked = 0;
    for (model, listed) in serde_json::from_slice::<Map<String, Value>>(&file).unwrap() {
        let is_maker =
            matches!(listed["litellm_provider"].as_str(), Some("anthropic" | "openai" | "gemini"));
        let Some(price) = Prices::default().get(&model).filter(|_| is_maker) else { continue };
        let long = price
            .long_context
            .map(|(over, long)| (format!("_above_{}k_tokens", over / 1000), long));
        for (suffix, ours) in long.into_iter().chain([(String::new(), price.standard)]) {
            for (field, ours) in [
                ("input_cost_per_token", ours.input),
                ("output_cost_per_token", ours.output),
                ("cache_read_input_token_cost", ours.cache_read),
                ("cache_creation_input_token_cost", ours.cache_write),
                ("cache_creation_input_token_cost_above_1hr", ours.cache_write_1h),
            ] {
                if let Some(theirs) = listed[format!("{field}{suffix}")].as_f64() {
                    assert_eq!(
                        ours,
                        Some((theirs * 1e12).round() as u64),
                        "{model} {field}{suffix}"
                    );
                    checked += 1;
                }
            }
        }
    }
    assert!(checked > 200, "only {checked} prices were compared");
}
