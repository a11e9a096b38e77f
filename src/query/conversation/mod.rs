//! A session's turns as steps to read: each result beside its call, and each subagent where it was
//! dispatched.
//!
//! Nearly every result comes soon after its call, so a page looks only at the turns around it. For
//! the rest there is an index of the whole session, which grows a bounded part at a time, and only
//! while a page needs it.

mod index;
mod step;
mod subagents;
mod walk;
mod window;

use std::ops::Range;

use serde::Serialize;

pub use step::{Content, Parts, Step, StepId, ToolCall, ToolResult, ToolUse};
pub use walk::{TreeWalk, Visit};

use super::Snapshot;
use super::turns::BATCH_TURNS;
use crate::error::Result;
use crate::model::{Block, SessionId, Turn};
use crate::store::{Page, Session};
use index::CallIndex;
use subagents::{Child, Subagents};
use window::{Flow, Window};

/// A page also reads so many turns on each side of it.
const NEAR_TURNS: u64 = 32;

/// Reads one session's steps, a page at a time and in any order. Keep it between pages: it
/// remembers where calls and results lie.
#[derive(Debug)]
pub struct Conversation {
    id: SessionId,
    turn_count: u64,
    parts: Parts,
    subagents: Subagents,
    window: Window,
    index: CallIndex,
    turns_read: u64,
}

/// The steps of some turns.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct StepPage {
    /// In order.
    pub steps: Vec<Step>,
    /// False while a result that lies far from its call may be missing or stand alone, or a subagent
    /// may be missing from the end. Asking for the page again goes on with the search.
    pub is_final: bool,
}

impl Conversation {
    /// Reads all parts of `session`, and places no subagents.
    pub fn new(session: &Session) -> Self {
        Self {
            id: session.id.clone(),
            turn_count: session.turn_count,
            parts: Parts::default(),
            subagents: Subagents::default(),
            window: Window::default(),
            index: CallIndex::default(),
            turns_read: 0,
        }
    }

    /// Reads only these parts.
    #[must_use]
    pub fn with_parts(self, parts: Parts) -> Self {
        Self { parts, ..self }
    }

    /// Places these children of the session, which are in the order in which they started.
    pub fn set_subagents<'a>(&mut self, children: impl IntoIterator<Item = &'a Session>) {
        self.subagents = Subagents::new(children);
    }

    /// Goes on with a later state of the same session. If that has only grown, the index is kept.
    pub fn refresh(&mut self, snapshot: &Snapshot, session: &Session) -> Result<()> {
        let last = Page { offset: self.index.end.saturating_sub(1), limit: 1 };
        if self.read(snapshot, last)?.pop() != self.index.last_turn {
            self.index = CallIndex::default();
        }
        self.turn_count = session.turn_count;
        self.window = Window::default();
        Ok(())
    }

    /// How many turns it has read from the store so far, which is what its pages have cost.
    pub fn turns_read(&self) -> u64 {
        self.turns_read
    }

    /// The steps of the turns whose ordinals are in `turns`. Subagents that come after the last turn
    /// are on the page that would hold the next.
    ///
    /// Whatever the session's length, it reads the page, at most 320 other turns, and one more for
    /// each call whose result is far away. That may not be enough: see [`StepPage::is_final`].
    pub fn page(&mut self, snapshot: &Snapshot, turns: Range<u64>) -> Result<StepPage> {
        let turns = turns.start..turns.end.min(self.turn_count + 1);
        self.move_to(snapshot, &turns)?;
        if self.needs_index(&turns) {
            self.extend_index(snapshot)?;
        }
        let is_final = !self.needs_index(&turns);
        Ok(StepPage { steps: self.steps(snapshot, turns)?, is_final })
    }

    /// As [`page`](Self::page), but it searches until the page is final. Over all calls, that reads
    /// the session once more at most.
    pub fn final_page(&mut self, snapshot: &Snapshot, turns: Range<u64>) -> Result<Vec<Step>> {
        let turns = turns.start..turns.end.min(self.turn_count + 1);
        self.move_to(snapshot, &turns)?;
        while self.needs_index(&turns) {
            self.extend_index(snapshot)?;
        }
        self.steps(snapshot, turns)
    }

    /// The id of the step that shows each block of a turn, which for a result is that of its call.
    pub fn step_ids_of(&mut self, snapshot: &Snapshot, ordinal: u64) -> Result<Vec<StepId>> {
        self.move_to(snapshot, &(ordinal..ordinal.saturating_add(1)))?;
        while self.window.blocks_of(ordinal).any(|(id, _, block)| self.may_lack_call(id, block)) {
            self.extend_index(snapshot)?;
        }
        Ok(self.window.blocks_of(ordinal).map(|(id, ..)| self.call_of(id).unwrap_or(id)).collect())
    }

    fn read(&mut self, snapshot: &Snapshot, page: Page) -> Result<Vec<Turn>> {
        self.turns_read += page.limit;
        Ok(snapshot.turns(&self.id, page)?.items)
    }

    fn move_to(&mut self, snapshot: &Snapshot, turns: &Range<u64>) -> Result<()> {
        let end = turns.end.saturating_add(NEAR_TURNS).min(self.turn_count);
        let around = turns.start.saturating_sub(NEAR_TURNS).min(end)..end;
        self.turns_read += self.window.move_to(snapshot, &self.id, around, &mut self.index)?;
        Ok(())
    }

    fn extend_index(&mut self, snapshot: &Snapshot) -> Result<()> {
        let offset = self.index.end;
        let limit = BATCH_TURNS.min(self.turn_count - offset);
        let turns = self.read(snapshot, Page { offset, limit })?;
        self.index.add(offset, &turns);
        if (turns.len() as u64) < limit {
            // The session has been shortened since it was read.
            self.turn_count = self.index.end;
        }
        Ok(())
    }

    fn is_indexed(&self) -> bool {
        self.index.end >= self.turn_count
    }

    /// Whether turns that the index does not cover yet could change the steps of `turns`.
    fn needs_index(&self, turns: &Range<u64>) -> bool {
        if self.is_indexed() {
            return false;
        }
        let mut blocks = turns.clone().flat_map(|ordinal| self.window.blocks_of(ordinal));
        blocks
            .any(|(id, _, block)| self.may_lack_call(id, block) || self.may_lack_result(id, block))
            || (turns.contains(&self.turn_count)
                && !self.subagents.unplaced(&self.index).is_empty())
    }

    fn may_lack_call(&self, id: StepId, block: &Block) -> bool {
        matches!(block, Block::ToolResult { call: Some(_), .. })
            && self.call_of(id).is_none()
            && (self.index.end..self.turn_count).contains(&id.turn)
    }

    fn may_lack_result(&self, id: StepId, block: &Block) -> bool {
        let Block::ToolCall { id: Some(call), .. } = block else { return false };
        let sees_the_end = self.window.turn(self.turn_count - 1).is_some();
        self.result_of(id).is_none() && !sees_the_end && self.index.may_be_answered(call, id)
    }

    fn call_of(&self, result: StepId) -> Option<StepId> {
        self.window.pairs.call_of.get(&result).or(self.index.far.call_of.get(&result)).copied()
    }

    fn result_of(&self, call: StepId) -> Option<StepId> {
        self.window.pairs.result_of.get(&call).or(self.index.far.result_of.get(&call)).copied()
    }

    fn steps(&mut self, snapshot: &Snapshot, turns: Range<u64>) -> Result<Vec<Step>> {
        let (mut steps, mut flow) = (Vec::new(), Flow::default());
        // The turns before the page tell who is speaking when it starts.
        for ordinal in turns.start.saturating_sub(NEAR_TURNS)..turns.end {
            let is_on_page = ordinal >= turns.start;
            if is_on_page && let Some(step) = self.subagents_before(ordinal) {
                steps.push(step);
            }
            for (id, turn, block) in self.window.blocks_of(ordinal) {
                let is_blank = matches!(block, Block::Text(text) | Block::Thinking(text) if text.trim().is_empty());
                if is_blank || !self.parts.admits(turn.role, block) || self.call_of(id).is_some() {
                    continue;
                }
                let (speaker, starts_paragraph) = flow.next(ordinal, turn.role, block);
                if !is_on_page {
                    continue;
                }
                let children = match block {
                    Block::ToolCall { id: Some(call), .. } => self.subagents.of_call(call),
                    _ => &[],
                };
                steps.push(Step {
                    id,
                    at: turn.at,
                    speaker,
                    starts_paragraph: starts_paragraph && (turns.start > 0 || !steps.is_empty()),
                    content: Content::of(turn.role, block),
                    subagents: ids(children),
                });
            }
        }
        for step in &mut steps {
            if let Content::Tool(tool) = &mut step.content
                && let Some(result) = self.result_of(step.id)
            {
                tool.result = self.read_result(snapshot, result)?;
            }
        }
        Ok(steps)
    }

    /// The step of the subagents that stand before a turn, if any do.
    fn subagents_before(&self, ordinal: u64) -> Option<Step> {
        let before = ordinal.checked_sub(1).and_then(|before| self.window.turn(before));
        let mut children = self.subagents.between(before, self.window.turn(ordinal));
        if ordinal == self.turn_count && self.is_indexed() {
            children.extend(self.subagents.unplaced(&self.index));
        }
        Some(Step {
            id: StepId::start_of(ordinal),
            at: children.first()?.0,
            speaker: None,
            starts_paragraph: false,
            content: Content::Subagents,
            subagents: ids(&children),
        })
    }

    fn read_result(&mut self, snapshot: &Snapshot, id: StepId) -> Result<Option<ToolResult>> {
        let far_turn;
        let turn = match self.window.turn(id.turn) {
            Some(near_turn) => Some(near_turn),
            None => {
                far_turn = self.read(snapshot, Page { offset: id.turn, limit: 1 })?.pop();
                far_turn.as_ref()
            }
        };
        let Some(Block::ToolResult { text, is_error, .. }) =
            turn.and_then(|turn| turn.blocks.get(id.block?))
        else {
            return Ok(None);
        };
        let text = if self.parts.tool_results { text.clone() } else { String::new() };
        Ok(Some(ToolResult { text, is_error: *is_error }))
    }
}

fn ids(children: &[Child]) -> Vec<SessionId> {
    children.iter().map(|(_, id)| id.clone()).collect()
}
