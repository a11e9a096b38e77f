//! One order for the turns of a session that went on differently in two stores.
//!
//! The turns before the parting stay as they are. The rest follow by time. Of turns with one id, the
//! first keeps it and the others get a suffix, so none is lost. The result depends only on the set of
//! turns and the earliest parting, which is why any order of merges arrives at it.

use foldhash::HashSet;

use crate::model::{Turn, TurnId, codec};

/// How much of a renamed turn's id is kept.
const STEM_CHARS: usize = 100;

const DIGEST_DIGITS: usize = 32;

/// Stands for a turn as it was appended, even once it is renamed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct TurnDigest([u8; 16]);

impl TurnDigest {
    pub fn of(turn: &Turn) -> Self {
        // Encoding into memory does not fail.
        let computed = || Self(codec::digest(&[&codec::encode(turn).unwrap_or_default()]));
        renamed(&turn.id).map_or_else(computed, |(_, digest)| digest)
    }
}

/// The two parts of an id of the form `<stem>~<digest>`.
fn renamed(id: &str) -> Option<(&str, TurnDigest)> {
    let (stem, hex) = id.rsplit_once('~').filter(|(_, hex)| hex.len() == DIGEST_DIGITS)?;
    Some((stem, TurnDigest(u128::from_str_radix(hex, 16).ok()?.to_be_bytes())))
}

/// What renaming leaves of an id.
fn stem(id: &str) -> String {
    renamed(id).map_or(id, |(stem, _)| stem).chars().take(STEM_CHARS).collect()
}

/// Joins two histories that agree on the turns before `parting`, which is counted from 1.
pub(super) fn join(histories: [&[Turn]; 2], parting: usize) -> Vec<Turn> {
    let [ours, theirs] = histories;
    let longer_first = if ours.len() >= theirs.len() { [ours, theirs] } else { [theirs, ours] };
    let mut seen = HashSet::default();
    let turns = longer_first.into_iter().flatten().map(|turn| (TurnDigest::of(turn), turn));
    let mut turns: Vec<_> = turns.filter(|(digest, _)| seen.insert(*digest)).collect();

    let shared = turns.len().min(parting - 1);
    turns[shared..].sort_by_cached_key(|(digest, turn)| {
        // Shorter first, so that `t9` comes before `t10`.
        let stem = stem(&turn.id);
        (turn.at, stem.len(), stem, *digest)
    });
    let mut ids = HashSet::default();
    let name = |(digest, turn): (TurnDigest, &Turn)| {
        let suffixed = || {
            let digest = u128::from_be_bytes(digest.0);
            TurnId::new(format!("{}~{digest:0DIGEST_DIGITS$x}", stem(&turn.id))).ok()
        };
        let new_id = if ids.insert(turn.id.clone()) { None } else { suffixed() };
        Turn { id: new_id.unwrap_or_else(|| turn.id.clone()), ..turn.clone() }
    };
    turns.into_iter().map(name).collect()
}
