//! Where a session's calls and results are. It is built as turns are read, and holds none of their
//! text.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use foldhash::{HashMap, HashSet};

use super::StepId;
use crate::model::{Block, CallId, Turn, TurnId};
use crate::query::Pairing;

/// Pairs of a call and its result, which can be looked up from either side.
#[derive(Debug, Default)]
pub(super) struct Pairs {
    pub result_of: HashMap<StepId, StepId>,
    pub call_of: HashMap<StepId, StepId>,
    open: Pairing<StepId>,
}

impl Pairs {
    /// Takes in the next turn. It keeps the pairs that lie at least `min_distance` turns apart.
    pub fn add(&mut self, ordinal: u64, turn: &Turn, min_distance: u64) {
        for (index, block) in turn.blocks.iter().enumerate() {
            let here = StepId { turn: ordinal, block: Some(index) };
            match block {
                Block::ToolCall { id, .. } => {
                    self.open.call(id.as_ref(), here);
                }
                Block::ToolResult { call, .. } => {
                    if let Some(call) = self.open.result(call.as_ref())
                        && ordinal - call.turn >= min_distance
                    {
                        self.result_of.insert(call, here);
                        self.call_of.insert(here, call);
                    }
                }
                _ => {}
            }
        }
    }
}

/// What a page cannot tell from the turns around it.
#[derive(Debug, Default)]
pub(super) struct CallIndex {
    /// It covers the turns before this one.
    pub end: u64,
    /// The last of those, by which a changed session is told from one that has only grown.
    pub last_turn: Option<Turn>,
    /// The pairs that lie too far apart for a page to see both.
    pub far: Pairs,
    /// Hashes of the ids of the calls and turns that were read, even beyond its end.
    calls: HashSet<u64>,
    turns: HashSet<u64>,
}

impl CallIndex {
    /// Takes in consecutive turns from the ordinal `first` on. It grows if they reach its end.
    pub fn add(&mut self, first: u64, turns: &[Turn]) {
        for (ordinal, turn) in (first..).zip(turns) {
            self.turns.insert(hash(&turn.id));
            for block in &turn.blocks {
                if let Block::ToolCall { id: Some(id), .. } = block {
                    self.calls.insert(hash(id));
                }
            }
            if ordinal == self.end {
                self.far.add(ordinal, turn, super::NEAR_TURNS);
                self.end += 1;
            }
        }
        if !turns.is_empty() && self.end == first + turns.len() as u64 {
            self.last_turn = turns.last().cloned();
        }
    }

    pub fn has_seen_call(&self, id: &CallId) -> bool {
        self.calls.contains(&hash(id))
    }

    pub fn has_seen_turn(&self, id: &TurnId) -> bool {
        self.turns.contains(&hash(id))
    }

    /// Whether a turn that it does not cover yet may answer the call `id`, which is at `step`.
    pub fn may_be_answered(&self, id: &CallId, step: StepId) -> bool {
        step.turn >= self.end || self.far.open.waiting(id) == Some(&step)
    }
}

fn hash(id: &str) -> u64 {
    FixedState::default().hash_one(id)
}
