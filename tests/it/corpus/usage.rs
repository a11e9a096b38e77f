use kinlog::Prices;

use super::corpus;
use crate::support::Scratch;
use crate::usage::assert_all_adds_up;

#[test]
#[ignore = "needs the corpus"]
fn claude_adds_up_and_costs_what_ccusage_says() {
    let scratch = Scratch::of(&corpus("claude"));
    assert_all_adds_up(&scratch.store);
    let cost = Prices::default().cost(&scratch.store.stats().unwrap().bill);
    assert_eq!((cost.amount.unwrap().cents(), cost.unpriced_tokens), (192_349, 0));
}

#[test]
#[ignore = "needs the corpus"]
fn codex_adds_up() {
    assert_all_adds_up(&Scratch::of(&corpus("codex")).store);
}
