//! Every query on a chain 100,000 deep and on a parent with 100,000 children.
//!
//! They take a minute in a debug build, so the quick suite runs them at a twentieth of the size, on
//! a stack too small for any recursion that deep.

use std::thread;

use kinlog::{Filter, Page, Refusal, Scope, Store};

use super::{assert_sound, branch, refusal, say, start, under};
use crate::support::{Scratch, id};

const STACK_BYTES: usize = 256 << 10;

fn name(number: u64) -> String {
    format!("s{number:06}")
}

/// Sessions `1..=size` under session 0, each with one turn. The order is that of `numbers`.
fn grow(store: &Store, numbers: impl Iterator<Item = u64>, parent_of: fn(u64) -> u64) {
    let numbers: Vec<_> = numbers.collect();
    for batch in numbers.chunks(1000) {
        let events = batch.iter().flat_map(|&number| {
            let link = (number > 0).then(|| under(&name(number), &name(parent_of(number))));
            [start(&name(number)), say(&name(number), "t1", "Hi")].into_iter().chain(link)
        });
        store.append(events).unwrap();
    }
}

fn check_from_the_top(store: &Store, size: u64) {
    let (top, all) = (id(&name(0)), || (1..=size).map(|number| id(&name(number))));
    assert!(store.descendants(&top).unwrap().into_iter().eq(all()));
    assert!(
        store.tree(&top, None).unwrap().into_iter().skip(1).map(|node| node.session.id).eq(all())
    );
    assert_eq!(store.tree_usage(&top).unwrap().usage().output_tokens, size + 1);
    assert_eq!(store.session(&top).unwrap().descendant_count, size);
    assert_eq!(store.session(&id(&name(size))).unwrap().root, top);
    assert!(all().all(|session| store.turns(&session, Page::ALL).unwrap().items.len() == 1));
    for (scope, total) in [(Scope::TopLevel, 1), (Scope::All, size + 1)] {
        assert_eq!(
            store.sessions(&scope, &Filter::default(), Page::first(50)).unwrap().total,
            total
        );
    }
    let cycle = Refusal::Cycle { child: top, parent: id(&name(size)) };
    assert_eq!(refusal(store.append([under(&name(0), &name(size))])), cycle);
    assert_eq!(refusal(store.append([branch(&name(0), &name(size))])), cycle);
    assert_sound(store);
}

/// Its lower half arrives from the bottom up, so each new session there already has descendants.
fn chain(size: u64) {
    let scratch = Scratch::new();
    let order = (0..size / 2).chain((size / 2..=size).rev());
    grow(&scratch.store, order, |number| number - 1);
    let (store, bottom) = (&scratch.store, id(&name(size)));
    assert!(
        store
            .ancestors(&bottom)
            .unwrap()
            .into_iter()
            .eq((0..size).rev().map(|number| id(&name(number))))
    );
    assert_eq!(store.children(&id(&name(size - 1))).unwrap(), [bottom]);
    check_from_the_top(store, size);

    // Each of these has to rule out a cycle by finding the top of the chain.
    let pairs = (0..size / 10).flat_map(|pair| {
        let (upper, lower) = (format!("upper-{pair}"), format!("lower-{pair}"));
        [start(&lower), under(&lower, &upper), start(&upper), under(&upper, &name(size - pair))]
    });
    store.append(pairs).unwrap();
    assert_eq!(store.session(&id(&name(0))).unwrap().descendant_count, size + size / 5);
}

/// The children arrive first, as orphans.
fn fan(size: u64) {
    let scratch = Scratch::new();
    grow(&scratch.store, 1..=size, |_| 0);
    assert_eq!(scratch.store.stats().unwrap().orphans, size);
    grow(&scratch.store, 0..1, |_| 0);
    let (store, scope, filter) =
        (&scratch.store, Scope::ChildrenOf(id(&name(0))), Filter::default());
    assert_eq!(store.children(&id(&name(0))).unwrap().len() as u64, size);

    let mut page = store.sessions(&scope, &filter, Page::first(50)).unwrap().items;
    let mut expected = (1..=size).rev().map(name);
    while let Some(last) = page.last() {
        assert!(page.iter().all(|session| Some(session.id.to_string()) == expected.next()));
        page = store.sessions_after(&scope, &filter, last, 50).unwrap();
    }
    assert_eq!(expected.next(), None);
    check_from_the_top(store, size);
}

fn on_a_small_stack(test: fn(u64), size: u64) {
    thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(move || test(size))
        .unwrap()
        .join()
        .unwrap();
}

#[test]
fn a_deep_chain() {
    on_a_small_stack(chain, 5_000);
}

#[test]
fn a_wide_parent() {
    on_a_small_stack(fan, 5_000);
}

#[test]
#[ignore = "slow in a debug build"]
fn a_chain_100_000_deep() {
    on_a_small_stack(chain, 100_000);
}

#[test]
#[ignore = "slow in a debug build"]
fn a_parent_with_100_000_children() {
    on_a_small_stack(fan, 100_000);
}
