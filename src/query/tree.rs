//! A session with those below it, and the lines that show them.

use foldhash::HashMap;
use jiff::SignedDuration;
use serde::Serialize;

use super::Snapshot;
use crate::error::Result;
use crate::model::{Bill, SessionId};
use crate::store::{Session, TreeNode};

/// A session and those below it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tree {
    /// The top session, then each subagent followed by its own.
    pub nodes: Vec<TreeNode>,
}

/// One line of a [`Tree`]: a session, or several siblings without children that belong together.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct TreeLine {
    /// The indexes of its sessions among the tree's nodes. There is at least one.
    pub members: Vec<usize>,
    /// How far below the top they are.
    pub depth: usize,
    /// Their turns.
    pub turns: u64,
    /// What they used themselves.
    pub own: Bill,
    /// What they and their descendants used.
    pub tree: Bill,
    /// The sum of their durations.
    pub duration: SignedDuration,
}

impl TreeLine {
    fn add(&mut self, index: usize, TreeNode { session, depth, .. }: &TreeNode) {
        self.members.push(index);
        self.depth = *depth;
        self.turns += session.turn_count;
        self.own += &session.own;
        self.tree += &session.tree;
        self.duration +=
            session.ended_at.timestamp().duration_since(session.started_at.timestamp());
    }
}

impl Tree {
    /// The tree of `id`, down to `max_depth` levels below it.
    pub fn read(snapshot: &Snapshot, id: &SessionId, max_depth: Option<usize>) -> Result<Self> {
        Ok(Self { nodes: snapshot.tree(id, max_depth)? })
    }

    /// How many subagents lie below the depth that was read.
    pub fn left_out(&self) -> u64 {
        let all = self.nodes.first().map_or(0, |top| top.session.descendant_count + 1);
        all.saturating_sub(self.nodes.len() as u64)
    }

    /// The first session of one of its lines.
    pub fn first_of(&self, line: &TreeLine) -> &Session {
        &self.nodes[line.members[0]].session
    }

    /// One line for the nodes at `members`.
    pub fn line_of(&self, members: &[usize]) -> TreeLine {
        let mut line = TreeLine::default();
        for &index in members {
            line.add(index, &self.nodes[index]);
        }
        line
    }

    /// Its lines. With `fold`, a parent's helpers of one kind share a line, as do a teammate's
    /// wake-ups.
    pub fn lines(&self, fold: bool) -> Vec<TreeLine> {
        let mut lines: Vec<TreeLine> = Vec::new();
        let mut line_of_session = HashMap::<&SessionId, usize>::default();
        let mut line_of_helpers = HashMap::default();
        for (index, node) in self.nodes.iter().enumerate() {
            let session = &node.session;
            let mut line = lines.len();
            if fold && session.subagent_count == 0 {
                if let Some(helper) = session.helper {
                    line = *line_of_helpers.entry((&session.parent, helper)).or_insert(line);
                } else {
                    if let Some(earlier) = &node.continues
                        && let Some(&continued) = line_of_session.get(earlier)
                        && self.first_of(&lines[continued]).parent == session.parent
                    {
                        line = continued;
                    }
                    line_of_session.insert(&session.id, line);
                }
            }
            if line == lines.len() {
                lines.push(TreeLine::default());
            }
            lines[line].add(index, node);
        }
        lines
    }
}
