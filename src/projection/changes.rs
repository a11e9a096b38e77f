//! The rows that a projection has changed since it was saved.
//!
//! They lie in a B-tree whose nodes are shared between copies. So a snapshot costs one reference, and
//! a fold that goes on beside it copies only the nodes on the way to each row that it changes.

use std::ops::Range;
use std::sync::Arc;

const MAX_NODE_LEN: usize = 32;

/// One changed row.
#[derive(Clone)]
pub(super) struct Change {
    /// The key, and then the value.
    bytes: Arc<[u8]>,
    key_len: u32,
    is_removal: bool,
}

impl Change {
    /// Without a value, it removes a saved row.
    pub fn new(mut key: Vec<u8>, value: Option<&[u8]>) -> Self {
        let key_len = key.len() as u32;
        key.extend_from_slice(value.unwrap_or_default());
        Self { bytes: key.into(), key_len, is_removal: value.is_none() }
    }

    pub fn key(&self) -> &[u8] {
        &self.bytes[..self.key_len as usize]
    }

    pub fn value(&self) -> Option<&[u8]> {
        (!self.is_removal).then(|| &self.bytes[self.key_len as usize..])
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Direction {
    Up,
    Down,
}

#[derive(Clone, Default)]
pub(super) struct Changes {
    root: Option<Arc<Node>>,
    len: usize,
}

/// Never empty.
#[derive(Clone)]
enum Node {
    Leaf(Vec<Change>),
    Branch(Vec<Child>),
}

#[derive(Clone)]
struct Child {
    /// No key in the node is below this, unless it is the first child.
    start: Arc<[u8]>,
    node: Arc<Node>,
}

fn child_for(children: &[Child], key: &[u8]) -> usize {
    children[1..].partition_point(|child| *child.start <= *key)
}

fn find(rows: &[Change], key: &[u8]) -> Result<usize, usize> {
    rows.binary_search_by(|row| row.key().cmp(key))
}

impl Changes {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn get(&self, key: &[u8]) -> Option<&Change> {
        let mut node = self.root.as_deref()?;
        loop {
            match node {
                Node::Leaf(rows) => return find(rows, key).ok().map(|at| &rows[at]),
                Node::Branch(children) => node = &children[child_for(children, key)].node,
            }
        }
    }

    pub fn insert(&mut self, change: Change) {
        let root = self.root.get_or_insert_with(|| Arc::new(Node::Leaf(Vec::new())));
        if let Some(upper) = Arc::make_mut(root).insert(change, &mut self.len) {
            let lower = Child { start: Arc::default(), node: root.clone() };
            *root = Arc::new(Node::Branch(vec![lower, upper]));
        }
    }

    /// Forgets any change to `key`.
    pub fn remove(&mut self, key: &[u8]) {
        if self.get(key).is_some() {
            self.len -= 1;
            self.root.take_if(|root| Arc::make_mut(root).remove(key));
        }
    }

    /// The changes from the key `start` up to `end`, which is left out.
    pub fn range(&self, start: &[u8], end: Option<&[u8]>, direction: Direction) -> ChangedRows<'_> {
        let mut rows = ChangedRows { path: Vec::new(), last: None, direction };
        let Some(root) = self.root.as_deref() else { return rows };
        let first = root.first_from(start);
        let last = root.last_before(end);
        let (Some(first), Some(last)) = (first, last) else { return rows };
        if first.key() <= last.key() {
            let (from, to) = if direction == Direction::Up { (first, last) } else { (last, first) };
            rows.last = Some(to);
            rows.descend_to(root, from.key());
        }
        rows
    }
}

impl Node {
    fn len(&self) -> usize {
        match self {
            Self::Leaf(rows) => rows.len(),
            Self::Branch(children) => children.len(),
        }
    }

    /// Returns the node's upper half, if it had to be split.
    fn insert(&mut self, change: Change, len: &mut usize) -> Option<Child> {
        match self {
            Self::Leaf(rows) => match find(rows, change.key()) {
                Ok(at) => rows[at] = change,
                Err(at) => {
                    rows.insert(at, change);
                    *len += 1;
                }
            },
            Self::Branch(children) => {
                let at = child_for(children, change.key());
                let upper = Arc::make_mut(&mut children[at].node).insert(change, len)?;
                children.insert(at + 1, upper);
            }
        }
        (self.len() >= MAX_NODE_LEN).then(|| self.split())
    }

    fn split(&mut self) -> Child {
        match self {
            Self::Leaf(rows) => {
                let upper = rows.split_off(rows.len() / 2);
                Child { start: upper[0].key().into(), node: Arc::new(Self::Leaf(upper)) }
            }
            Self::Branch(children) => {
                let upper = children.split_off(children.len() / 2);
                Child { start: upper[0].start.clone(), node: Arc::new(Self::Branch(upper)) }
            }
        }
    }

    /// Returns whether that leaves the node empty.
    fn remove(&mut self, key: &[u8]) -> bool {
        match self {
            Self::Leaf(rows) => rows.retain(|row| row.key() != key),
            Self::Branch(children) => {
                let at = child_for(children, key);
                if Arc::make_mut(&mut children[at].node).remove(key) {
                    children.remove(at);
                }
            }
        }
        self.len() == 0
    }

    fn first_from(&self, start: &[u8]) -> Option<&Change> {
        match self {
            Self::Leaf(rows) => rows.get(rows.partition_point(|row| row.key() < start)),
            Self::Branch(children) => children[child_for(children, start)..]
                .iter()
                .find_map(|child| child.node.first_from(start)),
        }
    }

    fn last_before(&self, end: Option<&[u8]>) -> Option<&Change> {
        match self {
            Self::Leaf(rows) => {
                rows[..rows.partition_point(|row| end.is_none_or(|end| row.key() < end))].last()
            }
            Self::Branch(children) => {
                let at = end.map_or(children.len() - 1, |end| child_for(children, end));
                children[..=at].iter().rev().find_map(|child| child.node.last_before(end))
            }
        }
    }
}

pub(super) struct ChangedRows<'a> {
    /// From the root down, each node with the places in it that are still to be visited.
    path: Vec<(&'a Node, Range<usize>)>,
    last: Option<&'a Change>,
    direction: Direction,
}

impl<'a> ChangedRows<'a> {
    /// Makes the row of `key`, which is in the tree, the next.
    fn descend_to(&mut self, mut node: &'a Node, key: &[u8]) {
        let is_up = self.direction == Direction::Up;
        loop {
            match node {
                Node::Leaf(rows) => {
                    let at = rows.partition_point(|row| row.key() < key);
                    return self.path.push((node, if is_up { at..rows.len() } else { 0..at + 1 }));
                }
                Node::Branch(children) => {
                    let at = child_for(children, key);
                    self.path.push((node, if is_up { at + 1..children.len() } else { 0..at }));
                    node = &children[at].node;
                }
            }
        }
    }
}

impl<'a> Iterator for ChangedRows<'a> {
    type Item = &'a Change;

    fn next(&mut self) -> Option<&'a Change> {
        loop {
            let (node, left) = self.path.last_mut()?;
            let next = if self.direction == Direction::Up { left.next() } else { left.next_back() };
            match (*node, next) {
                (_, None) => drop(self.path.pop()),
                (Node::Branch(children), Some(at)) => {
                    let child = &*children[at].node;
                    self.path.push((child, 0..child.len()));
                }
                (Node::Leaf(rows), Some(at)) => {
                    if self.last.is_some_and(|last| std::ptr::eq(last, &rows[at])) {
                        self.path.clear();
                    }
                    return Some(&rows[at]);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    fn key(number: u16) -> Vec<u8> {
        number.to_be_bytes().into()
    }

    #[test]
    fn each_copy_stays_equal_to_a_plain_map_of_its_moment() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut changes, mut model) = (Changes::default(), BTreeMap::new());
        let mut copies = Vec::new();
        for step in 0..30_000_u32 {
            let key = key(random.u16(..3_000));
            // It grows, shrinks until whole nodes are gone, and grows again.
            let is_shrinking = (8_000..24_000).contains(&step);
            if is_shrinking || random.u8(..5) == 0 {
                changes.remove(&key);
                model.remove(&key);
            } else {
                let value = random.bool().then(|| step.to_be_bytes().to_vec());
                changes.insert(Change::new(key.clone(), value.as_deref()));
                model.insert(key, value);
            }
            if step % 1_000 == 0 {
                copies.push((changes.clone(), model.clone()));
            }
        }
        for (changes, model) in copies {
            assert_eq!(changes.len(), model.len());
            for _ in 0..20 {
                let (start, end) = (key(random.u16(..3_000)), key(random.u16(..3_000)));
                let end = random.bool().then_some(&end[..]);
                let value = model.get(&start).map(Option::as_deref);
                assert_eq!(changes.get(&start).map(Change::value), value);

                let mut expected: Vec<_> = model
                    .range(start.clone()..)
                    .map(|(key, value)| (&key[..], value.as_deref()))
                    .filter(|(key, _)| end.is_none_or(|end| *key < end))
                    .collect();
                for direction in [Direction::Up, Direction::Down] {
                    let rows = changes.range(&start, end, direction);
                    assert!(rows.map(|row| (row.key(), row.value())).eq(expected.clone()));
                    expected.reverse();
                }
            }
        }
    }

    #[test]
    fn a_change_beside_a_copy_copies_one_leaf() {
        let mut changes = Changes::default();
        for number in 0..20_000 {
            changes.insert(Change::new(key(number), None));
        }
        let copy = changes.clone();
        changes.insert(Change::new(key(7_000), Some(b"new")));
        let rows = [&copy, &changes].map(|changes| changes.range(&[], None, Direction::Up));
        let [old, new] = rows;
        let copied = old.zip(new).filter(|(old, new)| !std::ptr::eq(*old, *new)).count();
        assert!((1..=MAX_NODE_LEN).contains(&copied), "{copied} rows were copied");
    }
}
