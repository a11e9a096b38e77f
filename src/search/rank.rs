//! Puts matches in order, as far as one page needs.

use std::collections::BinaryHeap;

use foldhash::{HashMap, HashSet};

use super::query::Query;
use super::select::Match;

pub(crate) struct Ranking {
    /// The best hits, best first.
    pub top: Vec<Match>,
    pub hits: u64,
    pub sessions: u64,
}

/// Keeps the best match of each turn, or of each session, and orders the first `needed`.
pub(crate) fn rank(
    matches: Vec<Match>,
    query: &Query,
    one_per_session: bool,
    needed: usize,
) -> Ranking {
    let sessions = matches.iter().map(|found| found.session).collect::<HashSet<_>>().len() as u64;
    let mut best =
        best_of_each(matches, |found| if one_per_session { found.session.0 } else { found.turn });
    let hits = best.len() as u64;

    // A page of one text over and over says little. With `file:` alone, the question is which sessions.
    let novelty: fn(&Match) -> u64 = match query.files().next() {
        _ if query.has_text() => |found| found.text,
        Some(_) => |found| found.session.0,
        None => |found| found.turn,
    };
    let kind = |found: &Match| found.rank.map(|(kind, _)| kind);
    let (mut top, mut repeats, mut seen) = (Vec::new(), Vec::<Match>::new(), HashSet::default());
    while top.len() < needed {
        let Some(next) = best.pop() else { break };
        if repeats.last().is_some_and(|repeat| kind(repeat) != kind(&next)) {
            top.append(&mut repeats);
        }
        if seen.insert(novelty(&next)) { top.push(next) } else { repeats.push(next) }
    }
    top.append(&mut repeats);
    top.truncate(needed);
    Ranking { top, hits, sessions }
}

fn best_of_each(mut matches: Vec<Match>, key: impl Fn(&Match) -> u64) -> BinaryHeap<Match> {
    let mut slots = HashMap::with_capacity_and_hasher(matches.len(), Default::default());
    for index in 0..matches.len() {
        let (found, free) = (matches[index], slots.len());
        let slot = *slots.entry(key(&found)).or_insert(free as u32) as usize;
        matches[slot] = if slot == free { found } else { found.max(matches[slot]) };
    }
    matches.truncate(slots.len());
    matches.into()
}
