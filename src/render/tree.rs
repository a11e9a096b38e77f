//! A tree of subagents as a table, with repetitive siblings folded into one line.

use std::io::{self, Write};

use kinlog::Helper;
use kinlog::query::{Tree, TreeLine};

use super::number::{self, brief, counted, exact};
use super::table::{self, Column};
use super::{Mask, Screen, listing};

/// Deeper lines give their depth as a number, so that a long chain stays narrow.
const MAX_INDENT: usize = 12;

/// What to call a line. It is sanitised.
pub fn label(mask: Mask, tree: &Tree, line: &TreeLine) -> String {
    let (session, sessions) = (tree.first_of(line), line.members.len() as u64);
    let title = listing::title(mask, session);
    match (sessions, session.helper, &session.agent_type) {
        (2.., Some(Helper::Warmup), _) => counted(sessions, "warm-up"),
        (2.., Some(Helper::Compaction), _) => counted(sessions, "compaction"),
        (2.., None, _) => format!("[{}] {title}", counted(sessions, "wake-up")),
        (_, _, Some(kind)) if kind != "general-purpose" => {
            format!("{}: {title}", mask.one_line(kind))
        }
        _ => title,
    }
}

pub fn write(
    out: &mut dyn Write,
    screen: &Screen,
    tree: &Tree,
    lines: &[TreeLine],
) -> io::Result<()> {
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
        let session = tree.first_of(line);
        // For a session without subagents, these would only repeat its own.
        let total = (session.subagent_count > 0).then_some(&line.tree);
        [
            branch + &label(screen.mask, tree, line),
            exact(line.turns),
            brief(line.own.usage().total()),
            screen.cost(&line.own),
            total.map(|bill| brief(bill.usage().total())).unwrap_or_default(),
            total.map(|bill| screen.cost(bill)).unwrap_or_default(),
            number::duration(line.duration),
            session.id.to_string(),
        ]
    });
    table::write(out, screen, columns, rows)
}

/// What is drawn before each line's label.
pub fn branches(lines: &[TreeLine]) -> Vec<String> {
    // Going up from the last line, `open[depth]` says whether a later sibling is still to come there.
    let (mut open, mut branches) = (Vec::new(), Vec::new());
    for &TreeLine { depth, .. } in lines.iter().rev() {
        open.resize(depth + 1, false);
        let levels = open[..depth.min(MAX_INDENT)].iter().skip(1);
        let above: String = levels.map(|&is_open| if is_open { "│  " } else { "   " }).collect();
        let corner = if open[depth] { "├─" } else { "└─" };
        open[depth] = true;
        branches.push(match depth {
            0 => String::new(),
            1..=MAX_INDENT => format!("{above}{corner} "),
            _ => format!("{above}{corner}{depth} "),
        });
    }
    branches.reverse();
    branches
}
