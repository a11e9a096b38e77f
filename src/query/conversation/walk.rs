//! A tree's conversations as one sequence to read. Nothing recurses, so depth is no limit.

use std::collections::VecDeque;

use foldhash::HashMap;
use serde::Serialize;

use super::{Conversation, Parts, Step};
use crate::error::Result;
use crate::model::SessionId;
use crate::query::turns::BATCH_TURNS;
use crate::query::{Snapshot, Tree, TreeLine};

/// What a [`TreeWalk`] meets.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Visit {
    /// A step of the session that was entered or resumed last, and not left.
    Step(Step),
    /// A subagent, or several that are read as one, such as a teammate's wake-ups. The steps of the
    /// first follow.
    Enter(TreeLine),
    /// The steps of the next of those follow. It is given by its index among the tree's nodes.
    Resume(usize),
    /// The subagent has ended, and its parent goes on.
    Leave,
}

/// Goes through the top session of a tree, and into each subagent where it stands. Each [`Visit`]
/// comes with the depth of the session that is being read after it.
#[derive(Debug)]
pub struct TreeWalk<'a> {
    snapshot: &'a Snapshot,
    tree: &'a Tree,
    parts: Parts,
    /// The lines that have not been entered, each by its first session.
    lines: HashMap<&'a SessionId, TreeLine>,
    /// The first node of each line, by its parent.
    children: HashMap<&'a SessionId, Vec<usize>>,
    /// The session that is being read, after those above it.
    stack: Vec<Reading>,
}

#[derive(Debug)]
struct Reading {
    conversation: Conversation,
    next_turn: u64,
    steps: VecDeque<Step>,
    /// The subagents of the last step that have yet to be entered.
    subagents: VecDeque<SessionId>,
    /// The nodes that follow this one on its line.
    later_members: VecDeque<usize>,
}

impl<'a> TreeWalk<'a> {
    /// Walks `tree`, and reads `parts` of each conversation.
    pub fn new(snapshot: &'a Snapshot, tree: &'a Tree, parts: Parts) -> Self {
        let (mut lines, mut children) = (HashMap::default(), HashMap::<_, Vec<_>>::default());
        for line in tree.lines(true).iter().skip(1) {
            // A session that has a call of its own is read there, apart from the earlier ones.
            let follows = |_: &usize, &next: &usize| {
                let by = &tree.nodes[next].session.spawned_by;
                by.is_none() || *by == tree.first_of(line).spawned_by
            };
            for members in line.members.chunk_by(follows) {
                let first = &tree.nodes[members[0]].session;
                lines.insert(&first.id, tree.line_of(members));
                if let Some(parent) = &first.parent {
                    children.entry(parent).or_default().push(members[0]);
                }
            }
        }
        let mut walk = Self { snapshot, tree, parts, lines, children, stack: Vec::new() };
        if !tree.nodes.is_empty() {
            walk.open(0, VecDeque::new());
        }
        walk
    }

    fn open(&mut self, node: usize, later_members: VecDeque<usize>) {
        let nodes = &self.tree.nodes;
        let mut children = self.children.remove(&nodes[node].session.id).unwrap_or_default();
        children.sort_unstable();
        let mut conversation = Conversation::new(&nodes[node].session).with_parts(self.parts);
        conversation.set_subagents(children.iter().map(|&child| &nodes[child].session));
        let (steps, subagents) = (VecDeque::new(), VecDeque::new());
        self.stack.push(Reading { conversation, next_turn: 0, steps, subagents, later_members });
    }

    fn visit(&mut self) -> Result<Option<Visit>> {
        while let Some(reading) = self.stack.last_mut() {
            if let Some(id) = reading.subagents.pop_front() {
                // A call's id may occur twice. Its subagents are read at the first.
                let Some(line) = self.lines.remove(&id) else { continue };
                self.open(line.members[0], line.members[1..].iter().copied().collect());
                return Ok(Some(Visit::Enter(line)));
            } else if let Some(step) = reading.steps.pop_front() {
                reading.subagents.extend(step.subagents.iter().cloned());
                return Ok(Some(Visit::Step(step)));
            } else if reading.next_turn <= reading.conversation.turn_count {
                let turns = reading.next_turn..reading.next_turn + BATCH_TURNS;
                reading.next_turn = turns.end;
                reading.steps = reading.conversation.final_page(self.snapshot, turns)?.into();
            } else {
                let mut later_members = std::mem::take(&mut reading.later_members);
                self.stack.pop();
                let Some(node) = later_members.pop_front() else { return Ok(Some(Visit::Leave)) };
                self.open(node, later_members);
                return Ok(Some(Visit::Resume(node)));
            }
        }
        Ok(None)
    }
}

impl Iterator for TreeWalk<'_> {
    type Item = Result<(Visit, usize)>;

    fn next(&mut self) -> Option<Self::Item> {
        match self.visit() {
            // The top session was never entered, so the walk ends without leaving it.
            Ok(visit) => Some(Ok((visit?, self.stack.len().checked_sub(1)?))),
            Err(error) => {
                self.stack.clear();
                Some(Err(error))
            }
        }
    }
}
