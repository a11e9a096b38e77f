//! A session's subagents, and theirs, as a tree that folds.

use std::collections::HashSet;

use jiff::SignedDuration;
use kinlog::{Bill, Result, Session, SessionId, Time, TreeNode};
use ratatui::layout::Size;

use super::{State, View, rows_in};
use crate::render::tree::{self, Line};
use crate::tui::World;
use crate::tui::cursor::Cursor;
use crate::tui::keys::Action;

/// A line of the tree, as [`tree::Line`] is, but with nothing borrowed.
pub struct Branch {
    /// The nodes that it stands for: one, or siblings that belong together.
    pub members: Vec<usize>,
    /// The first of the siblings that it shares a line with, or did until they were parted.
    group: Option<SessionId>,
    /// The lines that lead to it.
    pub twigs: String,
    pub label: String,
    /// Whether it hides sessions: its subagents, or siblings that share its line.
    pub is_folded: bool,
    pub turns: u64,
    pub own: Bill,
    pub tree: Bill,
    pub duration: SignedDuration,
}

pub struct Tree {
    top: SessionId,
    /// The session to select once the tree is read.
    wanted: Option<SessionId>,
    pub nodes: Vec<TreeNode>,
    /// From the first start to the last end.
    pub span: (Time, Time),
    folded: HashSet<SessionId>,
    /// Whether warm-ups, compactions and a teammate's wake-ups share lines.
    is_grouped: bool,
    /// The shared lines that have been unfolded, each by its first session.
    parted: HashSet<SessionId>,
    pub rows: Vec<Branch>,
    pub cursor: Cursor,
}

impl Tree {
    /// The header, and the two lines about the selection.
    const TAKEN: u16 = 4;

    pub fn new(top: SessionId, wanted: Option<SessionId>) -> Self {
        let (nodes, span, folded, parted, rows, cursor) = Default::default();
        Self { top, wanted, nodes, span, folded, is_grouped: true, parted, rows, cursor }
    }

    pub fn session_of(&self, row: &Branch) -> &Session {
        &self.nodes[row.members[0]].session
    }

    fn row_of(&self, id: &SessionId) -> Option<usize> {
        self.rows.iter().position(|row| self.session_of(row).id == *id)
    }

    /// Makes the rows again, and selects `wanted` if it has one.
    fn arrange(&mut self, wanted: Option<&SessionId>) {
        let mut hidden_below = usize::MAX;
        let mut lines = tree::lines(&self.nodes, self.is_grouped);
        lines.retain(|Line { first, .. }| {
            let is_shown = first.depth <= hidden_below;
            if is_shown {
                let is_folded = self.folded.contains(&first.session.id);
                hidden_below = if is_folded { first.depth } else { usize::MAX };
            }
            is_shown
        });
        let (mut groups, mut shown) = (Vec::new(), Vec::new());
        for line in lines {
            let group = (line.members.len() > 1).then(|| line.first.session.id.clone());
            if group.as_ref().is_some_and(|first| self.parted.contains(first)) {
                shown.extend(line.members.iter().map(|&node| Line::of(&self.nodes, &[node])));
            } else {
                shown.push(line);
            }
            groups.resize(shown.len(), group);
        }
        let branch = |((twigs, group), line): ((String, _), Line)| Branch {
            group,
            twigs,
            label: line.label(),
            is_folded: line.members.len() > 1 || self.folded.contains(&line.first.session.id),
            turns: line.turns,
            own: line.own,
            tree: line.tree,
            duration: line.duration,
            members: line.members,
        };
        self.rows = tree::branches(&shown).into_iter().zip(groups).zip(shown).map(branch).collect();
        if let Some(row) = wanted.and_then(|id| self.row_of(id)) {
            self.cursor.shift_to(row);
        }
    }

    /// Folds every subagent that has subagents, or unfolds them all. Parted siblings join again.
    fn fold_all(&mut self) {
        self.parted.clear();
        let parents = self.nodes.iter().skip(1).filter(|node| node.session.subagent_count > 0);
        let parents = parents.map(|node| node.session.id.clone());
        self.folded = if self.folded.is_empty() { parents.collect() } else { HashSet::new() };
    }
}

impl State for Tree {
    fn load(&mut self, world: &World, room: Size) -> Result<()> {
        if self.nodes.is_empty() {
            self.refresh(world)?;
            if let Some(wanted) = self.wanted.take() {
                let is_wanted = |&node: &usize| self.nodes[node].session.id == wanted;
                let row = self.rows.iter().find(|row| row.members.iter().any(is_wanted));
                self.parted.extend(row.and_then(|row| row.group.clone()));
                self.arrange(Some(&wanted));
            } else {
                self.cursor.selected = 1;
            }
        }
        self.cursor.fit(self.rows.len(), rows_in(room, Self::TAKEN));
        Ok(())
    }

    fn refresh(&mut self, world: &World) -> Result<()> {
        let selected = self.session().map(|session| session.id.clone());
        self.nodes = world.store.tree(&self.top, None)?;
        let spans = self.nodes.iter().map(|node| (node.session.started_at, node.session.ended_at));
        self.span =
            spans.reduce(|all, one| (all.0.min(one.0), all.1.max(one.1))).unwrap_or_default();
        self.arrange(selected.as_ref());
        Ok(())
    }

    fn apply(&mut self, action: Action, _: &World) -> Result<Option<View>> {
        let Some(row) = self.rows.get(self.cursor.selected) else { return Ok(None) };
        let session = self.session_of(row);
        let (mut wanted, can_fold) = (session.id.clone(), session.subagent_count > 0);
        match action {
            Action::Move(step) => {
                self.cursor.step(step);
                return Ok(None);
            }
            Action::Open | Action::Fold | Action::Right if row.members.len() > 1 => {
                self.parted.insert(wanted.clone());
            }
            Action::Open => return Ok(Some(View::reading(session))),
            Action::Fold | Action::Left if row.group.is_some() && !row.is_folded => {
                wanted = row.group.clone().unwrap_or(wanted);
                self.parted.remove(&wanted);
            }
            Action::ShowAll => self.is_grouped = !self.is_grouped,
            Action::Fold | Action::Right if row.is_folded => drop(self.folded.remove(&wanted)),
            Action::Fold | Action::Left if can_fold && !row.is_folded => {
                self.folded.insert(wanted.clone());
            }
            Action::Left => {
                let parent = session.parent.as_ref().and_then(|parent| self.row_of(parent));
                self.cursor.selected = parent.unwrap_or(0);
                return Ok(None);
            }
            Action::FoldAll => {
                let above = self.nodes[..=row.members[0]].iter().rfind(|node| node.depth <= 1);
                let group = row.group.clone().filter(|_| self.nodes[row.members[0]].depth == 1);
                wanted = group.or(above.map(|node| node.session.id.clone())).unwrap_or(wanted);
                self.fold_all();
            }
            _ => return Ok(None),
        }
        self.arrange(Some(&wanted));
        Ok(None)
    }

    fn session(&self) -> Option<&Session> {
        self.rows.get(self.cursor.selected).map(|row| self.session_of(row))
    }
}
