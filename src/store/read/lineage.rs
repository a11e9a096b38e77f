//! Walks up and down the forest of subagents. None recurses, so depth is no limit.

use foldhash::HashMap;

use crate::error::Result;
use crate::model::{Bill, SessionId};
use crate::projection::Tables;
use crate::projection::catalog::{TurnKey, children, turn_keys};
use crate::store::Snapshot;
use crate::store::read::session::{self, Session};

/// One session of a [tree](Store::tree).
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct TreeNode {
    /// The session.
    pub session: Session,
    /// How far below the tree's top it is.
    pub depth: usize,
    /// The session in the tree whose conversation it carries on, as a teammate does each time it wakes.
    pub continues: Option<SessionId>,
}

impl Snapshot {
    /// A session's children, in the order in which they started.
    pub fn children(&self, id: &SessionId) -> Result<Vec<SessionId>> {
        self.read(|tables, _| {
            let children = children(tables, id)?;
            if children.is_empty() {
                session::row(tables, id)?;
            }
            Ok(children)
        })
    }

    /// The sessions above one, from its parent up to its root. An absent parent is not among them.
    pub fn ancestors(&self, id: &SessionId) -> Result<Vec<SessionId>> {
        self.read(|tables, _| {
            let mut ancestors = Vec::new();
            while let Some(parent) =
                session::row(tables, ancestors.last().unwrap_or(id))?.1.link.parent()
            {
                ancestors.push(parent.clone());
            }
            Ok(ancestors)
        })
    }

    /// The sessions below one, each followed by its own descendants.
    pub fn descendants(&self, id: &SessionId) -> Result<Vec<SessionId>> {
        self.read(|tables, _| descendants(tables, id))
    }

    /// What a session and its descendants used. It costs one lookup, however many they are.
    pub fn tree_usage(&self, id: &SessionId) -> Result<Bill> {
        self.read(|tables, _| Ok(session::row(tables, id)?.1.tree))
    }

    /// A session and those below it, down to `max_depth`, each followed by its own descendants.
    pub fn tree(&self, id: &SessionId, max_depth: Option<usize>) -> Result<Vec<TreeNode>> {
        self.read(|tables, _| {
            let (mut nodes, mut continued_turns) = (Vec::new(), HashMap::<_, Vec<_>>::default());
            let mut pending = vec![(id.clone(), 0)];
            while let Some((id, depth)) = pending.pop() {
                let (row, place) = session::row(tables, &id)?;
                if place.children > 0 && max_depth.is_none_or(|max| depth < max) {
                    pending.extend(
                        children(tables, &id)?.into_iter().rev().map(|child| (child, depth + 1)),
                    );
                }
                if let Some(turn) = row.continues() {
                    continued_turns.entry(TurnKey::of(turn)).or_default().push(nodes.len());
                }
                nodes.push(TreeNode {
                    session: session::from_row(tables, &id, &row, place)?,
                    depth,
                    continues: None,
                });
            }
            link_continuations(tables, &mut nodes, continued_turns)?;
            Ok(nodes)
        })
    }
}

pub(in crate::store) fn descendants(tables: &Tables, id: &SessionId) -> Result<Vec<SessionId>> {
    let mut found = Vec::with_capacity(session::row(tables, id)?.1.descendants as usize);
    let mut pending: Vec<_> = children(tables, id)?.into_iter().rev().collect();
    while let Some(next) = pending.pop() {
        pending.extend(children(tables, &next)?.into_iter().rev());
        found.push(next);
    }
    Ok(found)
}

/// `continued_turns` gives, for a turn, the nodes whose first turn follows it.
fn link_continuations(
    tables: &Tables,
    nodes: &mut [TreeNode],
    mut continued_turns: HashMap<TurnKey, Vec<usize>>,
) -> Result<()> {
    for holder in 0..nodes.len() {
        if continued_turns.is_empty() {
            break;
        }
        let id = nodes[holder].session.id.clone();
        let followers =
            turn_keys(tables, &id)?.into_iter().filter_map(|key| continued_turns.remove(&key));
        for node in followers.flatten() {
            if node != holder {
                nodes[node].continues = Some(id.clone());
            }
        }
    }
    Ok(())
}
