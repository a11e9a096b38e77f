//! Sessions, alone and in trees.

use std::io::{self, Write};

use kinlog::usage::{Bill, Money};
use kinlog::{
    Group, Helper, Lifecycle, OriginKind, Prices, Session, SessionId, SpawnedBy, Time, TreeNode,
};
use schemars::JsonSchema;
use serde::Serialize;

use super::to_string;
use crate::render::{Screen, number};

#[derive(Serialize, JsonSchema)]
pub struct UsageJson {
    input_tokens: u64,
    output_tokens: u64,
    cache_write_tokens: u64,
    cache_read_tokens: u64,
    cost_usd: Option<f64>,
    cost_is_floor: bool,
    unpriced_tokens: u64,
}

impl UsageJson {
    pub fn new(bill: &Bill, prices: &Prices) -> Self {
        let (usage, cost) = (bill.usage(), prices.cost(bill));
        Self {
            input_tokens: usage.input_tokens,
            output_tokens: usage.output_tokens,
            cache_write_tokens: usage.cache_write_tokens,
            cache_read_tokens: usage.cache_read_tokens,
            cost_usd: cost.amount.map(Money::dollars),
            cost_is_floor: cost.is_floor(),
            unpriced_tokens: cost.unpriced_tokens,
        }
    }
}

#[derive(Serialize)]
pub struct SessionJson<'a> {
    id: &'a SessionId,
    source: &'a str,
    title: Option<&'a str>,
    project_path: Option<&'a str>,
    project_name: Option<&'a str>,
    cwd: Option<&'a str>,
    git_branch: Option<&'a str>,
    model: Option<&'a str>,
    agent_type: Option<&'a str>,
    helper: Option<Helper>,
    started_at: Time,
    ended_at: Time,
    duration_seconds: f64,
    turn_count: u64,
    has_error: bool,
    source_file: Option<&'a str>,
    machines: &'a [String],
    parent_session_id: Option<&'a SessionId>,
    root_session_id: &'a SessionId,
    parent_missing: bool,
    spawned_by: Option<&'a SpawnedBy>,
    group: Option<&'a Group>,
    lifecycle: Option<Lifecycle>,
    origin: Option<OriginJson<'a>>,
    has_subagent: bool,
    subagent_count: u64,
    descendant_count: u64,
    #[serde(flatten)]
    own: UsageJson,
    tree: UsageJson,
}

#[derive(Serialize)]
struct OriginJson<'a> {
    kind: OriginKind,
    session_id: &'a SessionId,
}

impl<'a> SessionJson<'a> {
    pub fn new(session: &'a Session, prices: &Prices) -> Self {
        Self {
            id: &session.id,
            source: &session.source,
            title: session.title.as_deref(),
            project_path: session.project.as_deref(),
            project_name: session.project_name(),
            cwd: session.cwd.as_deref(),
            git_branch: session.git_branch.as_deref(),
            model: session.model.as_deref(),
            agent_type: session.agent_type.as_deref(),
            helper: session.helper,
            started_at: session.started_at,
            ended_at: session.ended_at,
            duration_seconds: number::between(session.started_at, session.ended_at).as_millis_f64()
                / 1000.0,
            turn_count: session.turn_count,
            has_error: session.has_error,
            source_file: session.source_file.as_deref(),
            machines: &session.machines,
            parent_session_id: session.parent.as_ref(),
            root_session_id: &session.root,
            parent_missing: session.parent_missing,
            spawned_by: session.spawned_by.as_ref(),
            group: session.group.as_ref(),
            lifecycle: session.lifecycle,
            origin: session
                .origin
                .as_ref()
                .map(|origin| OriginJson { kind: origin.kind, session_id: &origin.from }),
            has_subagent: session.subagent_count > 0,
            subagent_count: session.subagent_count,
            descendant_count: session.descendant_count,
            own: UsageJson::new(&session.own, prices),
            tree: UsageJson::new(&session.tree, prices),
        }
    }
}

/// Closes a node's list of children, and the node.
const CLOSE: &str = "]}";

/// The nodes, nested under `children`.
pub fn write_tree(out: &mut dyn Write, screen: &Screen, nodes: &[TreeNode]) -> io::Result<()> {
    #[derive(Serialize)]
    struct Node<'a> {
        #[serde(flatten)]
        session: SessionJson<'a>,
        continues_session_id: Option<&'a SessionId>,
        children: [(); 0],
    }

    write_nested(out, nodes, |out, node| {
        let whole = to_string(
            screen.mask,
            &Node {
                session: SessionJson::new(&node.session, &screen.prices),
                continues_session_id: node.continues.as_ref(),
                children: [],
            },
        )?;
        out.write_all(&whole.as_bytes()[..whole.len() - CLOSE.len()])
    })
}

/// Nests nodes without recursion, so that depth is no limit. `open` writes one as far as the `[` of
/// its children.
pub fn write_nested<E: From<io::Error>>(
    out: &mut dyn Write,
    nodes: &[TreeNode],
    mut open: impl FnMut(&mut dyn Write, &TreeNode) -> Result<(), E>,
) -> Result<(), E> {
    let mut unclosed = 0;
    for node in nodes {
        if unclosed > node.depth {
            write!(out, "{},", CLOSE.repeat(unclosed - node.depth))?;
        }
        open(out, node)?;
        unclosed = node.depth + 1;
    }
    Ok(writeln!(out, "{}", CLOSE.repeat(unclosed))?)
}
