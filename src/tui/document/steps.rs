//! A stretch of turns as steps to read: each result beside its call, and each subagent at the step that
//! dispatched it.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use kinlog::{
    Block, CallId, Filter, Page, Result, Role, Scope, Session, SessionId, Store, Time, Turn, TurnId,
};

use crate::render::conversation::{Tool, argument_fields, joined_arguments};
use crate::render::text::{one_line, sanitise};

/// A result is shown with its call if it comes within so many turns, and otherwise by itself.
pub const REACH: u64 = 32;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StepId {
    pub turn: u64,
    pub block: usize,
}

impl StepId {
    pub const END: Self = Self { turn: u64::MAX, block: 0 };

    pub fn start_of(turn: u64) -> Self {
        Self { turn, block: 0 }
    }

    /// The highest id below this one.
    pub fn before(self) -> Option<Self> {
        match self.block.checked_sub(1) {
            Some(block) => Some(Self { block, ..self }),
            None => Some(Self { turn: self.turn.checked_sub(1)?, block: usize::MAX }),
        }
    }
}

/// All its text is sanitised.
pub enum Body {
    Prompt(String),
    /// Markdown.
    Answer(String),
    /// A thought, a notice or an image, under its label.
    Aside(&'static str, String),
    Tool(Tool),
}

pub struct Step {
    pub id: StepId,
    pub at: Time,
    /// Who speaks from here on, if that changes here.
    pub speaker: Option<Role>,
    /// Whether an empty line sets it off from the step before.
    pub is_set_off: bool,
    pub body: Body,
    /// The turn that holds its result.
    pub answered_in: Option<u64>,
    /// The subagents that it dispatched, the first first.
    pub children: Vec<Session>,
}

impl Step {
    pub fn text(&self) -> String {
        match &self.body {
            Body::Prompt(text) | Body::Answer(text) | Body::Aside(_, text) => text.clone(),
            Body::Tool(Tool { arguments, output, .. }) => {
                let output = output.as_deref().unwrap_or_default();
                format!("{}\n\n{output}", joined_arguments(arguments)).trim_matches('\n').into()
            }
        }
    }
}

/// A session's children, by what dispatched them.
#[derive(Default)]
pub struct Children {
    by_call: HashMap<CallId, Vec<Session>>,
    by_turn: HashMap<TurnId, Vec<Session>>,
}

impl Children {
    pub fn of(store: &Store, parent: &SessionId) -> Result<Self> {
        let scope = Scope::ChildrenOf(parent.clone());
        let mut children = Self::default();
        for child in store.sessions(&scope, &Filter::default(), Page::ALL)?.items.into_iter().rev()
        {
            let by = child.spawned_by.clone().unwrap_or_default();
            match (by.tool_call_id, by.turn_id) {
                (Some(call), _) => children.by_call.entry(call).or_default().push(child),
                (None, Some(turn)) => children.by_turn.entry(turn).or_default().push(child),
                (None, None) => {}
            }
        }
        Ok(children)
    }
}

/// The steps of the turns `wanted`. They are the same wherever the stretch starts.
pub fn read(
    store: &Store,
    id: &SessionId,
    wanted: Range<u64>,
    children: &Children,
) -> Result<Vec<Step>> {
    let offset = wanted.start.saturating_sub(REACH);
    let turns = store.turns(id, Page { offset, limit: wanted.end + REACH - offset })?;
    let blocks = || turns.numbered().flat_map(blocks_of);
    let mut results = results_by_call(blocks());
    let taken: HashSet<_> = results.values().map(|(id, _)| *id).collect();

    let (mut steps, mut speaker, mut follows_speech) = (Vec::new(), None, false);
    for (id, turn, block) in blocks().take_while(|(id, ..)| id.turn < wanted.end) {
        let is_blank =
            matches!(block, Block::Text(text) | Block::Thinking(text) if text.trim().is_empty());
        if is_blank || taken.contains(&id) {
            continue;
        }
        let is_voiced = matches!(turn.role, Role::User | Role::Assistant)
            && !matches!(block, Block::ToolResult { .. });
        let is_new_speaker = is_voiced && speaker.replace(turn.role) != Some(turn.role);
        let is_speech = is_voiced && matches!(block, Block::Text(_));
        let is_set_off = std::mem::replace(&mut follows_speech, is_speech) || is_speech;
        if id.turn < wanted.start {
            continue;
        }
        let result = results.remove(&id);
        let of_call = match block {
            Block::ToolCall { id: Some(call), .. } => children.by_call.get(call),
            _ => None,
        };
        let is_turn_start = steps.last().is_none_or(|last: &Step| last.id.turn != id.turn);
        let of_turn = children.by_turn.get(&turn.id).filter(|_| is_turn_start);
        steps.push(Step {
            id,
            at: turn.at,
            speaker: is_new_speaker.then_some(turn.role),
            is_set_off: (is_set_off || is_new_speaker) && (wanted.start > 0 || !steps.is_empty()),
            body: body(turn.role, block, result.map(|(_, result)| result)),
            answered_in: result.map(|(id, _)| id.turn),
            children: of_call.into_iter().chain(of_turn).flatten().cloned().collect(),
        });
    }
    Ok(steps)
}

fn blocks_of((ordinal, turn): (u64, &Turn)) -> impl Iterator<Item = (StepId, &Turn, &Block)> {
    let blocks = turn.blocks.iter().enumerate();
    blocks.map(move |(index, block)| (StepId { turn: ordinal, block: index }, turn, block))
}

/// For each call, the first result that names it.
fn results_by_call<'a>(
    blocks: impl Iterator<Item = (StepId, &'a Turn, &'a Block)>,
) -> HashMap<StepId, (StepId, &'a Block)> {
    let (mut open, mut results) = (HashMap::new(), HashMap::new());
    for (id, _, block) in blocks {
        match block {
            Block::ToolCall { id: Some(call), .. } => drop(open.insert(call, id)),
            Block::ToolResult { call: Some(call), .. } => {
                let asked = open.remove(call).filter(|asked| id.turn - asked.turn <= REACH);
                results.extend(asked.map(|asked| (asked, (id, block))));
            }
            _ => {}
        }
    }
    results
}

fn body(role: Role, block: &Block, result: Option<&Block>) -> Body {
    let clean = |text: &str| sanitise(text).trim_end().trim_start_matches('\n').to_owned();
    let tool = |name: &str, arguments, result: Option<&Block>| {
        let failed = matches!(result, Some(Block::ToolResult { is_error: true, .. }));
        let output = result.map(|result| clean(result.text()));
        Body::Tool(Tool { name: one_line(name), arguments, output, failed })
    };
    match (block, role) {
        (Block::Text(text), Role::User) => Body::Prompt(clean(text)),
        (Block::Text(text), Role::Assistant) => Body::Answer(clean(text)),
        (Block::Text(text), Role::System) => Body::Aside("Notice", clean(text)),
        (Block::Thinking(text), _) => Body::Aside("Thinking", clean(text)),
        (Block::Media(kind), _) => Body::Aside("Attached", one_line(kind)),
        (Block::ToolCall { name, input, .. }, _) => tool(name, argument_fields(input), result),
        (Block::Text(_) | Block::ToolResult { .. }, _) => tool("Result", Vec::new(), Some(block)),
    }
}
