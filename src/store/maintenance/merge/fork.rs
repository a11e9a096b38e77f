//! One order for the turns of a session that went on differently in two stores.
//!
//! The turns before the first difference stay as they are. The rest follow by time. Of turns with
//! one id, the first keeps it and the others are renamed to `<stem>~<digest>`, so none is lost. The
//! result depends only on the set of turns and the earliest difference, which is why any order of
//! merges arrives at it.

use foldhash::{HashMap, HashSet};
use indexmap::IndexSet;

use crate::model::{AsStored, Turn, TurnId, codec};

/// How much of a renamed turn's id is kept.
const STEM_CHARS: usize = 100;

const DIGEST_DIGITS: usize = 32;

/// A hash of a whole turn, its id included.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct TurnDigest(u128);

impl TurnDigest {
    pub fn of(turn: &Turn) -> Self {
        // Encoding into memory does not fail.
        Self(u128::from_be_bytes(codec::digest(&[
            &codec::encode(&AsStored(turn)).unwrap_or_default()
        ])))
    }
}

/// Tells the turns that a merge renamed from those whose ids only look that way.
#[derive(Default)]
pub(super) struct Renames {
    /// The session's ids that renaming would shorten, by their stem. One turn always keeps the id,
    /// so a renamed turn's is among them.
    long_ids: HashMap<String, IndexSet<TurnId>>,
}

impl Renames {
    pub fn note(&mut self, id: &TurnId) {
        let stem = stem(id);
        if stem.len() < id.len() {
            self.long_ids.entry(stem.into()).or_default().insert(id.clone());
        }
    }

    /// The stem and the digest that a turn had when it was appended.
    pub fn original<'a>(&self, turn: &'a Turn) -> (&'a str, TurnDigest) {
        self.proven_rename(turn).unwrap_or_else(|| (stem(&turn.id), TurnDigest::of(turn)))
    }

    /// A runtime may end its own ids in `~` and 32 digits. So a turn counts as renamed only if the
    /// digits are its digest under an id with that stem.
    fn proven_rename<'a>(&self, turn: &'a Turn) -> Option<(&'a str, TurnDigest)> {
        let (stem, hex) = turn.id.rsplit_once('~').filter(|(_, hex)| hex.len() == DIGEST_DIGITS)?;
        let digest = TurnDigest(u128::from_str_radix(hex, 16).ok()?);
        let whole = TurnId::new(stem).ok()?;
        let mut original = turn.clone();
        for id in self.long_ids.get(stem).into_iter().flatten().chain([&whole]).rev() {
            original.id = id.clone();
            if TurnDigest::of(&original) == digest {
                return Some((stem, digest));
            }
        }
        None
    }
}

/// What renaming leaves of an id.
fn stem(id: &str) -> &str {
    id.char_indices().nth(STEM_CHARS).map_or(id, |(end, _)| &id[..end])
}

/// Joins two histories that agree before the turn `first_difference`, which is counted from 1.
pub(super) fn join(histories: [&[Turn]; 2], first_difference: usize) -> Vec<Turn> {
    let [ours, theirs] = histories;
    let longer_first = if ours.len() >= theirs.len() { [ours, theirs] } else { [theirs, ours] };
    let mut renames = Renames::default();
    for turn in ours.iter().chain(theirs) {
        renames.note(&turn.id);
    }
    let (mut seen, mut turns) = (HashSet::default(), Vec::new());
    for turn in longer_first.into_iter().flatten() {
        let (stem, digest) = renames.original(turn);
        if seen.insert(digest) {
            turns.push((turn, stem, digest));
        }
    }
    let shared = turns.len().min(first_difference - 1);
    // Shorter first, so that `t9` comes before `t10`.
    turns[shared..].sort_by_key(|&(turn, stem, digest)| (turn.at, stem.len(), stem, digest));

    // Each turn's new id is set aside for it, because a runtime may have given that to another.
    let new_id = |stem: &str, digest: TurnDigest| format!("{stem}~{:0DIGEST_DIGITS$x}", digest.0);
    let mut taken: HashSet<_> =
        turns.iter().map(|&(_, stem, digest)| new_id(stem, digest)).collect();
    let mut joined = Vec::with_capacity(turns.len());
    for (turn, stem, digest) in turns {
        let mut turn = turn.clone();
        if !taken.insert(turn.id.to_string())
            && let Ok(id) = TurnId::new(new_id(stem, digest))
        {
            turn.id = id;
        }
        joined.push(turn);
    }
    joined
}
