//! Places changed sessions in the forest of subagents, and carries their sums up and their roots down.
//!
//! It works on the changed sessions and their ancestors, each once and without recursion, so the
//! cost is linear however deep the trees are and however many changes came together.

use foldhash::{HashMap, HashSet};
use indexmap::{IndexMap, IndexSet};

use super::dispatch::{Dispatch, dispatcher};
use super::listing::Listings;
use super::rows_read;
use super::schema::{CHILDREN, FEW_CHILDREN, Listing, ORPHANS, Totals};
use super::sessions::SESSIONS;
use super::sessions::{Link, SessionRow, TreePosition};
use crate::error::Result;
use crate::model::{Bill, SessionId, Task};
use crate::projection::Tables;

const MAX_FEW_CHILDREN: usize = 32;

struct Node {
    row: SessionRow,
    /// The new place. The row keeps the old one until the end.
    place: TreePosition,
    /// The parent's index among the nodes.
    parent: Option<usize>,
}

type Nodes = IndexMap<SessionId, Node, foldhash::fast::RandomState>;

pub(super) fn settle(
    mut unsettled: IndexSet<SessionId>,
    charged: HashMap<SessionId, Bill>,
    tables: &mut Tables,
    totals: &mut Totals,
) -> Result<()> {
    unsettled.extend(charged.keys().cloned());
    let mut nodes = load_changed(unsettled, tables)?;
    load_ancestors(&mut nodes, tables)?;
    let order = children_first(&mut nodes);
    carry_sums_up(&mut nodes, &order, charged);
    carry_roots_down(&mut nodes, &order);
    let regrouped = parents_of_moved(&nodes);
    store(nodes, tables, totals)?;
    for parent in &regrouped {
        gather_children(parent, tables)?;
    }
    Ok(())
}

fn load(id: &SessionId, tables: &Tables) -> Result<Option<Node>> {
    rows_read::note();
    let Some(row) = tables.get(SESSIONS, id)?.filter(|row| row.exists) else { return Ok(None) };
    let place = row.place.clone().unwrap_or_else(|| TreePosition {
        link: Link::Root,
        spawned_by: None,
        task: Task::default(),
        turns: 0,
        root: id.clone(),
        listing: Listing::default(),
        own: Bill::default(),
        tree: Bill::default(),
        children: 0,
        descendants: 0,
    });
    Ok(Some(Node { row, place, parent: None }))
}

/// Loads the changed sessions, and the orphans of those that are new, with the parent each wants.
fn load_changed(mut unsettled: IndexSet<SessionId>, tables: &mut Tables) -> Result<Nodes> {
    let mut nodes = Nodes::default();
    let mut next = 0;
    while let Some(id) = unsettled.get_index(next).cloned() {
        next += 1;
        let Some(mut node) = load(&id, tables)? else { continue };
        if node.row.place.is_none() {
            for orphan in tables.scan(ORPHANS, &id) {
                unsettled.insert(orphan?.0.1);
            }
        }
        if let Some(Dispatch { parent, spawned_by, task }) = dispatcher(&id, &node.row, tables)? {
            (node.place.link, node.place.spawned_by, node.place.task) =
                (Link::Orphan(parent), spawned_by, task);
        }
        node.place.turns = node.row.turns.distinct;
        (node.place.listing.started, node.place.listing.ended) = node.row.span();
        node.place.listing.source.clone_from(&node.row.source);
        node.place.listing.machines.clone_from(&node.row.machines);
        nodes.insert(id, node);
    }
    Ok(nodes)
}

/// Adds every ancestor, past and present, and links each node whose parent exists.
fn load_ancestors(nodes: &mut Nodes, tables: &Tables) -> Result<()> {
    let mut next = 0;
    while let Some((_, node)) = nodes.get_index(next) {
        let wanted = node.place.link.wanted().cloned();
        if let Some(former) = node.row.place.as_ref().and_then(|old| old.link.parent()).cloned() {
            index_of(&former, nodes, tables)?;
        }
        if let Some(wanted) = wanted
            && let Some(parent) = index_of(&wanted, nodes, tables)?
        {
            (nodes[next].parent, nodes[next].place.link) = (Some(parent), Link::Under(wanted));
        }
        next += 1;
    }
    Ok(())
}

fn index_of(id: &SessionId, nodes: &mut Nodes, tables: &Tables) -> Result<Option<usize>> {
    match nodes.get_index_of(id) {
        None => Ok(load(id, tables)?.map(|node| nodes.insert_full(id.clone(), node).0)),
        known => Ok(known),
    }
}

/// Orders the nodes so that each comes before its parent, cutting each cycle at its lowest id.
fn children_first(nodes: &mut Nodes) -> Vec<usize> {
    let mut waiting = vec![0_usize; nodes.len()];
    for parent in nodes.values().filter_map(|node| node.parent) {
        waiting[parent] += 1;
    }
    let mut order = Vec::with_capacity(nodes.len());
    let mut climb = |from: usize, waiting: &mut [usize], nodes: &Nodes| {
        let mut ready = Some(from);
        while let Some(index) = ready {
            order.push(index);
            let Some(parent) = nodes[index].parent else { break };
            waiting[parent] -= 1;
            ready = (waiting[parent] == 0).then_some(parent);
        }
    };
    let leaves: Vec<_> = (0..nodes.len()).filter(|&index| waiting[index] == 0).collect();
    for leaf in leaves {
        climb(leaf, &mut waiting, nodes);
    }

    // Only the members of cycles are still waiting, each for the member below it.
    for member in 0..nodes.len() {
        if waiting[member] == 0 {
            continue;
        }
        let cycle = std::iter::successors(Some(member), |&index| {
            nodes[index].parent.filter(|&up| up != member)
        });
        let lowest =
            cycle.min_by_key(|&index| nodes.get_index(index).map(|(id, _)| id)).unwrap_or(member);
        let node = &mut nodes[lowest];
        if let (Some(parent), Link::Under(wanted)) = (node.parent.take(), node.place.link.clone()) {
            node.place.link = Link::Cut(wanted);
            waiting[parent] -= 1;
            climb(parent, &mut waiting, nodes);
        }
    }
    order
}

fn carry_sums_up(nodes: &mut Nodes, order: &[usize], charged: HashMap<SessionId, Bill>) {
    for (id, change) in &charged {
        if let Some(node) = nodes.get_mut(id) {
            node.place.own += change;
            node.place.tree += change;
        }
    }
    // Each node takes its old sums from its old parent, then gives its new sums to its new one.
    for index in 0..nodes.len() {
        let Some(old) = &nodes[index].row.place else { continue };
        let (taken, descendants) = (-&old.tree, old.descendants);
        if let Some(former) = old.link.parent().and_then(|former| nodes.get_index_of(former)) {
            let former = &mut nodes[former].place;
            former.tree += &taken;
            former.children -= 1;
            former.descendants -= descendants + 1;
        }
    }
    for &index in order {
        let Some(parent) = nodes[index].parent else { continue };
        let (given, descendants) =
            (nodes[index].place.tree.clone(), nodes[index].place.descendants);
        let parent = &mut nodes[parent].place;
        parent.tree += &given;
        parent.children += 1;
        parent.descendants += descendants + 1;
    }
}

fn carry_roots_down(nodes: &mut Nodes, order: &[usize]) {
    for &index in order.iter().rev() {
        let above = nodes[index].parent.map(|parent| nodes[parent].place.inheritance());
        let Some((id, node)) = nodes.get_index_mut(index) else { continue };
        let own = || (id.clone(), node.row.cwd().map(|cwd| repository(cwd).to_owned()));
        (node.place.root, node.place.listing.project) = above.unwrap_or_else(own);
    }
}

impl TreePosition {
    /// What a session passes on to its descendants: their root and their project.
    fn inheritance(&self) -> (SessionId, Option<String>) {
        (self.root.clone(), self.listing.project.clone())
    }
}

/// The sessions that gain or lose a child, or whose children change their order.
fn parents_of_moved(nodes: &Nodes) -> HashSet<SessionId> {
    let rank = |place: &TreePosition| (place.link.parent().cloned(), place.listing.started);
    let mut parents = HashSet::default();
    for Node { row, place, .. } in nodes.values() {
        let (old, new) = (row.place.as_ref().map(rank), Some(rank(place)));
        if old != new {
            parents.extend([old, new].into_iter().flatten().filter_map(|(parent, _)| parent));
        }
    }
    parents
}

fn gather_children(parent: &SessionId, tables: &mut Tables) -> Result<()> {
    let rows = tables.scan(CHILDREN, parent).take(MAX_FEW_CHILDREN + 1);
    let children: Vec<_> =
        rows.map(|row| row.map(|((.., child), ())| child)).collect::<Result<_>>()?;
    if (1..=MAX_FEW_CHILDREN).contains(&children.len()) {
        return tables.put(FEW_CHILDREN, parent, &children);
    }
    tables.remove(FEW_CHILDREN, parent);
    Ok(())
}

/// Stores the nodes, and then passes any new root or project on to descendants that were not loaded.
fn store(nodes: Nodes, tables: &mut Tables, totals: &mut Totals) -> Result<()> {
    let mut listings = Listings::new(totals);
    let mut moved = Vec::new();
    for (id, Node { row, place, .. }) in nodes {
        if place.children > 0
            && row.place.as_ref().is_some_and(|old| old.inheritance() != place.inheritance())
        {
            moved.push((id.clone(), place.inheritance()));
        }
        listings.relist(&id, row, place, tables)?;
    }
    while let Some((parent, inheritance)) = moved.pop() {
        for ((.., child), ()) in tables.scan(CHILDREN, &parent).collect::<Result<Vec<_>>>()? {
            let Some(Node { row, mut place, .. }) = load(&child, tables)? else { continue };
            if place.inheritance() != inheritance {
                (place.root, place.listing.project) = inheritance.clone();
                listings.relist(&child, row, place, tables)?;
                moved.push((child, inheritance.clone()));
            }
        }
    }
    listings.finish(tables)
}

/// A worktree that lies inside its repository is a part of that project.
fn repository(cwd: &str) -> &str {
    let holders = ["/.claude/worktrees/", "/.worktrees/", r"\.claude\worktrees\", r"\.worktrees\"];
    holders.iter().filter_map(|holder| cwd.find(holder)).min().map_or(cwd, |at| &cwd[..at])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Store;
    use crate::model::{Event, SessionStarted, SubagentParent};

    const DEPTH: u64 = 500;

    fn id(name: &str, number: u64) -> SessionId {
        format!("{name}{number}").parse().unwrap()
    }

    fn spawn(child: SessionId, parent: SessionId) -> [Event; 2] {
        let relation = SubagentParent::new(parent);
        [Event::new(&child, SessionStarted::default()), Event::new(&child, relation)]
    }

    /// The session rows that it takes to admit `events`, and to settle them for a query.
    fn rows_for(store: &Store, events: impl Iterator<Item = Event>) -> u64 {
        let append_and_settle = || {
            store.append(events).unwrap();
            store.session(&id("s", 1)).unwrap();
        };
        rows_read::during(append_and_settle).1
    }

    #[test]
    fn a_chain_costs_a_few_rows_for_each_session_whichever_end_comes_first() {
        for numbers in [(1..=DEPTH).collect::<Vec<_>>(), (1..=DEPTH).rev().collect()] {
            let folder = tempfile::tempdir().unwrap();
            let store = Store::open(&folder).unwrap();
            let chain = numbers.iter().flat_map(|&at| spawn(id("s", at), id("s", at - 1)));
            let rows = rows_for(&store, chain);
            assert!((DEPTH..4 * DEPTH).contains(&rows), "{rows}");

            // Each upper session has a child, so its link has to be checked for a cycle.
            let pairs = (1..=DEPTH).flat_map(|at| {
                [spawn(id("lower", at), id("upper", at)), spawn(id("upper", at), id("s", at))]
            });
            let rows = rows_for(&store, pairs.flatten());
            assert!((DEPTH..12 * DEPTH).contains(&rows), "{rows}");
        }
    }

    #[test]
    fn one_more_child_reads_none_of_its_siblings() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(&folder).unwrap();
        store.start_session(&id("s", 1), SessionStarted::default()).unwrap();
        rows_for(&store, (0..DEPTH).flat_map(|at| spawn(id("child", at), id("s", 1))));
        let rows = rows_for(&store, spawn(id("child", DEPTH), id("s", 1)).into_iter());
        assert!((1..8).contains(&rows), "{rows}");
    }
}
