//! `get_session_tree`.

use kinlog::Page;
use kinlog::query::{self, TreeLine, dispatching_turn};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::listing::TITLE_WIDTH;
use crate::mcp::call::{Call, Outcome, number};
use crate::mcp::paging::Paging;
use crate::mcp::tool::Tool;
use crate::render::number::counted;
use crate::render::orient::Spend;
use crate::render::text::fit;
use crate::render::tree::label;

/// A session and its subagents at every depth, with what each used. Each node is followed by those
/// below it, so its parent is the nearest earlier node of a smaller depth.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetTree {
    session_id: String,
    /// How many levels to go down; all by default.
    depth: Option<u64>,
    /// Give each warm-up, compaction and wake-up of a teammate its own node.
    #[serde(default)]
    unfold: bool,
    /// At most 100.
    #[serde(default = "number::<20>")]
    limit: u64,
    #[serde(default)]
    offset: u64,
}

#[derive(Serialize, JsonSchema)]
pub struct Tree {
    /// That of the top node. Null unless it is a subagent.
    parent_session_id: Option<String>,
    /// How many sessions are below the top node, at any depth.
    descendant_count: u64,
    nodes: Vec<Node>,
    #[serde(flatten)]
    paging: Paging,
}

#[derive(Serialize, JsonSchema)]
struct Node {
    depth: usize,
    id: String,
    title: String,
    /// How many sessions it stands for, if several. id is that of the first.
    #[serde(skip_serializing_if = "Option::is_none")]
    folded: Option<u64>,
    /// The turn of its parent that dispatched it, if that is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    spawned_at_ordinal: Option<u64>,
    turn_count: u64,
    subagent_count: u64,
    #[serde(flatten)]
    own: Spend,
    /// What it used together with those below it, if there are any.
    #[serde(skip_serializing_if = "Option::is_none")]
    tree: Option<Spend>,
}

impl Tool for GetTree {
    const NAME: &str = "get_session_tree";

    type Answer = Tree;

    fn answer(self, call: &mut Call) -> Outcome<Tree> {
        let depth = self.depth.and_then(|depth| depth.try_into().ok());
        let tree = query::Tree::read(call.snapshot, &call.session(&self.session_id)?.id, depth)?;
        let (top, lines) = (&tree.nodes[0].session, tree.lines(!self.unfold));
        let page = Page { offset: self.offset, limit: call.at_most(100, "limit", self.limit) };
        let shown = lines.iter().skip(page.offset.try_into().unwrap_or(usize::MAX));
        let shown = shown.take(page.limit as usize).map(|line| Node::new(call, &tree, line));
        let shown = shown.collect::<Outcome<Vec<_>>>()?;

        if shown.iter().any(|node| node.folded.is_some()) {
            call.hints.push("unfold lists each session of a folded node.".into());
        }
        let deeper = tree.left_out();
        if deeper > 0 {
            call.hints.push(format!("{} below depth.", counted(deeper, "more subagent")));
        }
        Ok(Tree {
            parent_session_id: top.parent.as_deref().map(Into::into),
            descendant_count: top.descendant_count,
            nodes: shown,
            paging: Paging::new(call, page, lines.len() as u64, "node"),
        })
    }
}

impl Node {
    fn new(call: &Call, tree: &query::Tree, line: &TreeLine) -> Outcome<Self> {
        let (session, prices) = (tree.first_of(line), &call.screen.prices);
        Ok(Self {
            depth: line.depth,
            id: session.id.to_string(),
            title: fit(&label(call.screen.mask, tree, line), TITLE_WIDTH).into(),
            folded: Some(line.members.len() as u64).filter(|&sessions| sessions > 1),
            spawned_at_ordinal: dispatching_turn(call.snapshot, session)?,
            turn_count: line.turns,
            subagent_count: session.subagent_count,
            own: Spend::new(&line.own, prices),
            tree: (session.subagent_count > 0).then(|| Spend::new(&line.tree, prices)),
        })
    }
}
