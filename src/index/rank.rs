//! Counts matches, and puts them in order as far as one page needs.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use foldhash::{HashSet, HashSetExt};

use super::query::Query;
use super::schema::Column;
use super::segment::IndexSegment;
use super::select::Match;

pub(crate) struct Ranking {
    /// The best hits, best first.
    pub top: Vec<Match>,
    pub hits: u64,
    pub sessions: u64,
}

/// Keeps the best match of each turn, or of each session, and orders the first `needed`.
pub(super) fn rank(
    segments: &[IndexSegment],
    matches: Vec<Match>,
    query: &Query,
    one_per_session: bool,
    needed: usize,
) -> Ranking {
    let count =
        |column| distinct(matches.iter().map(|found| found.get(segments, column)).collect());
    let sessions = count(Column::Session);
    let (unit, hits) = if one_per_session {
        (Column::Session, sessions)
    } else {
        (Column::Turn, count(Column::Turn))
    };

    // A hit that repeats an earlier hit's text goes to the end of its tier, so that a page shows
    // different texts. With `file:` and no words, it shows different sessions.
    let novelty = match query.files().next() {
        _ if query.has_text() => Column::Text,
        Some(_) => Column::Session,
        None => Column::Turn,
    };
    let tier = |found: &Match| if query.has_text() { found.get(segments, Column::Kind) } else { 0 };
    let (mut taken, mut seen) = (HashSet::new(), HashSet::new());
    let mut best =
        best_first(segments, matches).filter(|found| taken.insert(found.get(segments, unit)));
    let (mut top, mut repeats) = (Vec::new(), Vec::new());
    while top.len() < needed
        && let Some(next) = best.next()
    {
        if repeats.last().is_some_and(|repeat| tier(repeat) != tier(&next)) {
            top.append(&mut repeats);
        }
        if seen.insert(next.get(segments, novelty)) { top.push(next) } else { repeats.push(next) }
    }
    top.append(&mut repeats);
    top.truncate(needed);
    Ranking { top, hits, sessions }
}

/// Sorting a million keys is quicker than hashing them, which misses the cache each time.
pub(super) fn distinct(mut keys: Vec<u64>) -> u64 {
    // Equal keys are mostly neighbours already.
    keys.dedup();
    keys.sort_unstable();
    keys.dedup();
    keys.len() as u64
}

/// Of equal matches the latest comes first. Their places in the index never decide.
fn best_first(segments: &[IndexSegment], matches: Vec<Match>) -> impl Iterator<Item = Match> {
    let mut heap = BinaryHeap::from(matches);
    let equals = std::iter::from_fn(move || {
        let sort_key = heap.peek()?.sort_key;
        let mut equals = Vec::new();
        while heap.peek().is_some_and(|next| next.sort_key == sort_key) {
            equals.extend(heap.pop());
        }
        equals.sort_by_cached_key(|found| {
            Reverse(
                [Column::Time, Column::Turn, Column::Kind]
                    .map(|column| found.get(segments, column)),
            )
        });
        Some(equals)
    });
    equals.flatten()
}
