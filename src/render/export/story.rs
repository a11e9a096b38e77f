//! A tree's conversations as one sequence to read: each result beside its call, and each subagent
//! where it was dispatched. Nothing recurses, so depth is no limit.

use std::collections::{BTreeSet, HashMap, VecDeque};

use kinlog::{Block, CallId, Page, Role, SessionId, Time, TreeNode, Turn, TurnId};

use super::Export;
use crate::render::conversation::{Tool, argument_fields};
use crate::render::text::{one_line, sanitise};
use crate::render::tree;

/// How many turns are read at once. A call's result is looked for at least this far ahead.
pub const PAGE: u64 = 256;

/// Subagents that are read as one, such as the wake-ups of a teammate, as indexes of nodes.
pub type Chain = Vec<usize>;

/// All text in a step is sanitised.
pub enum Step {
    /// The steps of a chain's first session follow.
    Enter(Chain),
    /// Those of its next session follow.
    Resume(usize),
    Leave,
    Speaker(Role, Time),
    /// Markdown.
    Speech(Role, String),
    Thinking(String),
    /// What the agent's program put in the conversation.
    Notice(String),
    Media(String),
    Tool(Tool),
}

/// Gives `visit` each step, and the depth of the session that it is in.
pub fn tell(
    export: Export,
    mut visit: impl FnMut(&Step, usize) -> std::io::Result<()>,
) -> Result<(), super::Error> {
    let mut children = HashMap::<&SessionId, Vec<Chain>>::new();
    for chain in chains(export.nodes).skip(1) {
        if let Some(parent) = &export.nodes[chain[0]].session.parent {
            children.entry(parent).or_default().push(chain);
        }
    }
    let mut open = |node: usize| {
        let children = children.remove(&export.nodes[node].session.id).unwrap_or_default();
        Teller::new(export, node, children)
    };
    // Each teller, with the sessions of its chain that are still to come.
    let mut tellers = vec![(open(0), VecDeque::new())];
    while let Some((teller, rest)) = tellers.last_mut() {
        let mut step = teller.next_step()?;
        match &step {
            Step::Enter(chain) => {
                tellers.push((open(chain[0]), chain[1..].iter().copied().collect()))
            }
            Step::Leave => match rest.pop_front() {
                Some(next) => (*teller, step) = (open(next), Step::Resume(next)),
                None => drop(tellers.pop()),
            },
            _ => {}
        }
        if let Some(depth) = tellers.len().checked_sub(1) {
            visit(&step, depth)?;
        }
    }
    Ok(())
}

/// The lines of the tree, but that a session with a call of its own starts a new chain.
fn chains(nodes: &[TreeNode]) -> impl Iterator<Item = Chain> {
    tree::lines(nodes, true).into_iter().flat_map(move |line| {
        let follows = |_: &usize, &next: &usize| {
            let by = &nodes[next].session.spawned_by;
            by.is_none() || *by == line.first.session.spawned_by
        };
        line.members.chunk_by(follows).map(Chain::from).collect::<Vec<_>>()
    })
}

/// What in a parent's conversation a child comes after.
#[derive(PartialEq, Eq, Hash)]
enum Anchor {
    Call(CallId),
    Turn(TurnId),
}

/// Tells one session.
struct Teller<'a> {
    export: Export<'a>,
    id: &'a SessionId,
    /// Where the next page starts, unless all have been read.
    unread: Option<u64>,
    turns: VecDeque<Turn>,
    steps: VecDeque<Step>,
    speaker: Option<Role>,
    anchored: HashMap<Anchor, Vec<Chain>>,
    /// The children that only their start can place.
    loose: BTreeSet<(Time, Chain)>,
}

impl<'a> Teller<'a> {
    fn new(export: Export<'a>, node: usize, children: Vec<Chain>) -> Self {
        let (mut anchored, mut loose) = (HashMap::<_, Vec<_>>::new(), BTreeSet::new());
        for child in children {
            let session = &export.nodes[child[0]].session;
            let by = session.spawned_by.clone().unwrap_or_default();
            match by.tool_call_id.map(Anchor::Call).or(by.turn_id.map(Anchor::Turn)) {
                Some(anchor) => anchored.entry(anchor).or_default().push(child),
                None => drop(loose.insert((session.started_at, child))),
            }
        }
        let (id, turns, steps) = (&export.nodes[node].session.id, VecDeque::new(), VecDeque::new());
        Self { export, id, unread: Some(0), turns, steps, speaker: None, anchored, loose }
    }

    fn next_step(&mut self) -> kinlog::Result<Step> {
        loop {
            if let Some(step) = self.steps.pop_front() {
                return Ok(step);
            }
            if let Some(offset) = self.unread.filter(|_| (self.turns.len() as u64) < PAGE) {
                let page = self.export.store.turns(self.id, Page { offset, limit: PAGE })?;
                self.unread = (page.remaining() > 0).then_some(offset + PAGE);
                self.turns.extend(page.items);
            }
            match self.turns.pop_front() {
                Some(turn) => self.tell_turn(turn),
                None => self.finish(),
            }
        }
    }

    /// Children whose call is not in the conversation come at its end.
    fn finish(&mut self) {
        let loose = std::mem::take(&mut self.loose).into_iter().map(|(_, child)| child);
        let rest: BTreeSet<_> =
            self.anchored.drain().flat_map(|(_, all)| all).chain(loose).collect();
        self.steps.extend(rest.into_iter().map(Step::Enter).chain([Step::Leave]));
    }

    fn tell_turn(&mut self, turn: Turn) {
        while self.loose.first().is_some_and(|(start, _)| *start < turn.at) {
            self.steps.extend(self.loose.pop_first().map(|(_, child)| Step::Enter(child)));
        }
        // Each prompt has a heading, but a run of replies shares one.
        self.speaker.take_if(|speaker| *speaker == Role::User && turn.role == Role::User);
        let mut blocks = VecDeque::from(turn.blocks);
        while let Some(block) = blocks.pop_front() {
            let call = if let Block::ToolCall { id, .. } = &block { id.clone() } else { None };
            let result = call.as_ref().and_then(|call| self.take_result(call, &mut blocks));
            let Some(step) = self.step(turn.role, block, result) else { continue };
            if matches!(turn.role, Role::User | Role::Assistant)
                && self.speaker.replace(turn.role) != Some(turn.role)
            {
                self.steps.push_back(Step::Speaker(turn.role, turn.at));
            }
            self.steps.push_back(step);
            call.into_iter().for_each(|call| self.enter(&Anchor::Call(call)));
        }
        self.enter(&Anchor::Turn(turn.id));
    }

    fn enter(&mut self, anchor: &Anchor) {
        self.steps.extend(self.anchored.remove(anchor).into_iter().flatten().map(Step::Enter));
    }

    fn take_result(&mut self, id: &CallId, rest: &mut VecDeque<Block>) -> Option<Block> {
        let answers = |block: &Block| matches!(block, Block::ToolResult { call: Some(call), .. } if call == id);
        if let Some(at) = rest.iter().position(answers) {
            return rest.remove(at);
        }
        let mut later = self.turns.iter_mut().map(|turn| &mut turn.blocks);
        later.find_map(|blocks| Some(blocks.remove(blocks.iter().position(answers)?)))
    }

    fn step(&self, role: Role, block: Block, result: Option<Block>) -> Option<Step> {
        let options = self.export.options;
        let clean = |text: &str| {
            Some(sanitise(text).trim_end().trim_start_matches('\n').to_owned())
                .filter(|text| !text.is_empty())
        };
        let answered = |result: Option<Block>| Tool {
            failed: matches!(result, Some(Block::ToolResult { is_error: true, .. })),
            output: result.filter(|_| options.tool_results).and_then(|result| clean(result.text())),
            ..Tool::default()
        };
        match block {
            Block::Text(text) if role == Role::System => clean(&text).map(Step::Notice),
            Block::Text(text) if role != Role::Tool => {
                clean(&text).map(|text| Step::Speech(role, text))
            }
            Block::Thinking(text) if options.thinking => clean(&text).map(Step::Thinking),
            Block::Thinking(_) => None,
            Block::Media(kind) => Some(Step::Media(one_line(&kind))),
            Block::ToolCall { name, input, .. } => Some(Step::Tool(Tool {
                name: one_line(&name),
                arguments: argument_fields(&input),
                ..answered(result)
            })),
            output @ (Block::Text(_) | Block::ToolResult { .. }) => {
                let tool = Tool { name: "Result".into(), ..answered(Some(output)) };
                tool.output.is_some().then_some(Step::Tool(tool))
            }
        }
    }
}
