//! A tree of subagents as a table, with repetitive siblings folded into one line.

use std::collections::HashMap;
use std::io::{self, Write};

use jiff::SignedDuration;
use kinlog::{Bill, Helper, SessionId, TreeNode};

use super::number::{self, brief, counted, exact};
use super::table::{self, Column};
use super::{Screen, listing};

/// Deeper lines give their depth as a number, so that a long chain stays narrow.
const MAX_INDENT: usize = 12;

/// One line: a session, or several siblings without children that belong together.
pub struct Line<'a> {
    pub first: &'a TreeNode,
    /// How many sessions it stands for.
    pub sessions: u64,
    pub turns: u64,
    pub own: Bill,
    pub tree: Bill,
    pub duration: SignedDuration,
    /// Their indexes among the nodes.
    pub members: Vec<usize>,
}

impl<'a> Line<'a> {
    fn new(first: &'a TreeNode) -> Self {
        Self {
            first,
            sessions: 0,
            turns: 0,
            own: Bill::default(),
            tree: Bill::default(),
            duration: SignedDuration::ZERO,
            members: Vec::new(),
        }
    }

    /// One line for the nodes at `members`, which is not empty.
    pub fn of(nodes: &'a [TreeNode], members: &[usize]) -> Self {
        let mut line = Self::new(&nodes[members[0]]);
        members.iter().for_each(|&index| line.add(index, &nodes[index]));
        line
    }

    fn add(&mut self, index: usize, TreeNode { session, .. }: &TreeNode) {
        self.sessions += 1;
        self.members.push(index);
        self.turns += session.turn_count;
        self.own += &session.own;
        self.tree += &session.tree;
        self.duration += number::between(session.started_at, session.ended_at);
    }

    pub fn label(&self) -> String {
        let session = &self.first.session;
        let title = listing::title(session);
        match (self.sessions, session.helper, &session.agent_type) {
            (2.., Some(Helper::Warmup), _) => counted(self.sessions, "warm-up"),
            (2.., Some(Helper::Compaction), _) => counted(self.sessions, "compaction"),
            (2.., None, _) => format!("[{}] {title}", counted(self.sessions, "wake-up")),
            (_, _, Some(kind)) if kind != "general-purpose" => format!("{kind}: {title}"),
            _ => title,
        }
    }
}

/// The lines of a tree. With `fold`, a parent's helpers of one kind share a line, as do a
/// teammate's wake-ups.
pub fn lines(nodes: &[TreeNode], fold: bool) -> Vec<Line<'_>> {
    let mut lines: Vec<Line> = Vec::new();
    let mut line_of: HashMap<&SessionId, usize> = HashMap::new();
    let mut helpers = HashMap::new();
    for (index, node) in nodes.iter().enumerate() {
        let session = &node.session;
        let is_foldable = fold && session.subagent_count == 0;
        let continued = node.continues.as_ref().and_then(|earlier| line_of.get(earlier)).copied();
        let line = match session.helper.filter(|_| is_foldable) {
            Some(helper) => *helpers.entry((&session.parent, helper)).or_insert(lines.len()),
            None => continued
                .filter(|&line| is_foldable && lines[line].first.session.parent == session.parent)
                .unwrap_or(lines.len()),
        };
        if line == lines.len() {
            lines.push(Line::new(node));
        }
        lines[line].add(index, node);
        if is_foldable && session.helper.is_none() {
            line_of.insert(&session.id, line);
        }
    }
    lines
}

pub fn write(out: &mut dyn Write, screen: &Screen, lines: &[Line]) -> io::Result<()> {
    let columns = [
        Column::elastic("SESSION"),
        Column::number("TURNS").optional(4),
        Column::number("TOKENS").optional(2),
        Column::number("COST"),
        Column::number("TREE TOKENS").optional(3),
        Column::number("TREE COST"),
        Column::number("TIME").optional(1),
        Column::id("ID"),
    ];
    let rows = lines.iter().zip(branches(lines)).map(|(line, branch)| {
        // For a session without subagents, these would only repeat its own.
        let tree = Some(&line.tree).filter(|_| line.first.session.subagent_count > 0);
        [
            branch + &line.label(),
            exact(line.turns),
            brief(line.own.usage().total()),
            screen.cost(&line.own),
            tree.map(|bill| brief(bill.usage().total())).unwrap_or_default(),
            tree.map(|bill| screen.cost(bill)).unwrap_or_default(),
            number::duration(line.duration),
            line.first.session.id.to_string(),
        ]
    });
    table::write(out, screen, columns, rows)
}

/// What is drawn before each line's label.
pub fn branches(lines: &[Line]) -> Vec<String> {
    // Going up from the last line, `open[depth]` says whether a later sibling is still to come there.
    let mut open: Vec<bool> = Vec::new();
    let mut branches: Vec<String> = (lines.iter().rev())
        .map(|line| {
            let depth = line.first.depth;
            open.resize(depth + 1, false);
            let above = open[..depth.min(MAX_INDENT)]
                .iter()
                .skip(1)
                .map(|&is_open| if is_open { "│  " } else { "   " });
            let above: String = above.collect();
            let corner =
                if std::mem::replace(&mut open[depth], true) { "├─" } else { "└─" };
            match depth {
                0 => String::new(),
                1..=MAX_INDENT => format!("{above}{corner} "),
                _ => format!("{above}{corner}{depth} "),
            }
        })
        .collect();
    branches.reverse();
    branches
}
