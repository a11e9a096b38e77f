//! The turns of a page and those around it.

use std::ops::Range;

use super::StepId;
use super::index::{CallIndex, Pairs};
use crate::error::Result;
use crate::model::{Block, Role, SessionId, Turn};
use crate::query::Snapshot;
use crate::store::Page;

/// Consecutive turns of one session.
#[derive(Debug, Default)]
pub(super) struct Window {
    first: u64,
    turns: Vec<Turn>,
    /// The pairs of which it holds both sides.
    pub pairs: Pairs,
}

impl Window {
    /// Holds `ordinals` from now on. Going forward, it reads only the turns that it lacks, and
    /// returns how many. `index` learns of them.
    pub fn move_to(
        &mut self,
        snapshot: &Snapshot,
        id: &SessionId,
        ordinals: Range<u64>,
        index: &mut CallIndex,
    ) -> Result<u64> {
        if (self.first..self.end()).contains(&ordinals.start) {
            self.turns.drain(..(ordinals.start - self.first) as usize);
        } else {
            self.turns.clear();
        }
        self.first = ordinals.start;
        let missing = Page { offset: self.end(), limit: ordinals.end.saturating_sub(self.end()) };
        if missing.limit > 0 {
            self.turns.extend(snapshot.turns(id, missing)?.items);
        }
        index.add(self.first, &self.turns);
        self.pairs = Pairs::default();
        for (ordinal, turn) in (self.first..).zip(&self.turns) {
            self.pairs.add(ordinal, turn, 0);
        }
        Ok(missing.limit)
    }

    fn end(&self) -> u64 {
        self.first + self.turns.len() as u64
    }

    pub fn turn(&self, ordinal: u64) -> Option<&Turn> {
        self.turns.get(ordinal.checked_sub(self.first)? as usize)
    }

    pub fn blocks_of(&self, ordinal: u64) -> impl Iterator<Item = (StepId, &Turn, &Block)> {
        self.turn(ordinal).into_iter().flat_map(move |turn| {
            let id = move |index| StepId { turn: ordinal, block: Some(index) };
            turn.blocks.iter().enumerate().map(move |(index, block)| (id(index), turn, block))
        })
    }
}

/// Follows who is speaking from step to step.
#[derive(Default)]
pub(super) struct Flow {
    /// Who spoke last, and in which turn.
    speaker: Option<(Role, u64)>,
    follows_speech: bool,
}

impl Flow {
    /// Takes in the next step. Returns its speaker if that is new, and whether it starts a paragraph.
    pub fn next(&mut self, ordinal: u64, role: Role, block: &Block) -> (Option<Role>, bool) {
        let has_speaker = matches!(role, Role::User | Role::Assistant)
            && !matches!(block, Block::ToolResult { .. });
        let goes_on = self.speaker.is_some_and(|(last_role, last_turn)| {
            last_role == role && (role == Role::Assistant || last_turn == ordinal)
        });
        let is_new_speaker = has_speaker && !goes_on;
        let is_speech = has_speaker && matches!(block, Block::Text(_));
        let starts_paragraph = is_new_speaker || is_speech || self.follows_speech;
        if has_speaker {
            self.speaker = Some((role, ordinal));
        }
        self.follows_speech = is_speech;
        (is_new_speaker.then_some(role), starts_paragraph)
    }
}
