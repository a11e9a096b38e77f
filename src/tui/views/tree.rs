//! A session's subagents, and theirs, as a tree that folds.

use std::collections::HashSet;

use kinlog::query::{self, TreeLine};
use kinlog::{Result, Session, SessionId, Time};
use ratatui::layout::Size;

use super::{State, View, rows_in};
use crate::render::tree::branches;
use crate::tui::World;
use crate::tui::cursor::Cursor;
use crate::tui::keys::Action;

/// A line of the tree, as it is on the screen.
pub struct Row {
    pub line: TreeLine,
    /// The first of the siblings that it shares a line with, or did until they were parted.
    group: Option<SessionId>,
    /// What is drawn before its label.
    pub branch: String,
    /// Whether it hides sessions: its subagents, or siblings that share its line.
    pub is_folded: bool,
}

pub struct Tree {
    top: SessionId,
    /// The session to select once the tree is read.
    wanted: Option<SessionId>,
    pub tree: query::Tree,
    /// From the first start to the last end.
    pub span: (Time, Time),
    folded: HashSet<SessionId>,
    /// Whether warm-ups, compactions and a teammate's wake-ups share lines.
    is_grouped: bool,
    /// The shared lines that have been unfolded, each by its first session.
    parted: HashSet<SessionId>,
    pub rows: Vec<Row>,
    pub cursor: Cursor,
}

impl Tree {
    /// The header, and the two lines about the selection.
    const TAKEN: u16 = 4;

    pub fn new(top: SessionId, wanted: Option<SessionId>) -> Self {
        Self {
            top,
            wanted,
            tree: query::Tree::default(),
            span: Default::default(),
            folded: HashSet::new(),
            is_grouped: true,
            parted: HashSet::new(),
            rows: Vec::new(),
            cursor: Cursor::default(),
        }
    }

    pub fn session_of(&self, row: &Row) -> &Session {
        self.tree.first_of(&row.line)
    }

    fn row_of(&self, id: &SessionId) -> Option<usize> {
        self.rows.iter().position(|row| self.session_of(row).id == *id)
    }

    /// Makes the rows again, and selects `wanted` if it has one.
    fn arrange(&mut self, wanted: Option<&SessionId>) {
        let (mut groups, mut shown) = (Vec::new(), Vec::new());
        let mut hidden_below = usize::MAX;
        for line in self.tree.lines(self.is_grouped) {
            if line.depth > hidden_below {
                continue;
            }
            let first = &self.tree.first_of(&line).id;
            hidden_below = if self.folded.contains(first) { line.depth } else { usize::MAX };
            let group = (line.members.len() > 1).then(|| first.clone());
            if group.is_some() && self.parted.contains(first) {
                shown.extend(line.members.iter().map(|&node| self.tree.line_of(&[node])));
            } else {
                shown.push(line);
            }
            groups.resize(shown.len(), group);
        }
        self.rows.clear();
        for ((branch, group), line) in branches(&shown).into_iter().zip(groups).zip(shown) {
            let is_folded =
                line.members.len() > 1 || self.folded.contains(&self.tree.first_of(&line).id);
            self.rows.push(Row { line, group, branch, is_folded });
        }
        if let Some(row) = wanted.and_then(|id| self.row_of(id)) {
            self.cursor.shift_to(row);
        }
    }

    /// Folds every subagent that has subagents, or unfolds them all. Parted siblings join again.
    fn fold_all(&mut self) {
        self.parted.clear();
        let parents = self.tree.nodes.iter().skip(1).filter(|node| node.session.subagent_count > 0);
        let parents = parents.map(|node| node.session.id.clone());
        self.folded = if self.folded.is_empty() { parents.collect() } else { HashSet::new() };
    }
}

impl State for Tree {
    fn load(&mut self, world: &World, room: Size) -> Result<()> {
        if self.tree.nodes.is_empty() {
            self.refresh(world)?;
            if let Some(wanted) = self.wanted.take() {
                let is_wanted = |&node: &usize| self.tree.nodes[node].session.id == wanted;
                let row = self.rows.iter().find(|row| row.line.members.iter().any(is_wanted));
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
        self.tree = query::Tree::read(&world.store.snapshot()?, &self.top, None)?;
        let spans =
            self.tree.nodes.iter().map(|node| (node.session.started_at, node.session.ended_at));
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
            Action::Open | Action::Fold | Action::Right if row.line.members.len() > 1 => {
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
                let above =
                    self.tree.nodes[..=row.line.members[0]].iter().rfind(|node| node.depth <= 1);
                let group =
                    row.group.clone().filter(|_| self.tree.nodes[row.line.members[0]].depth == 1);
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
