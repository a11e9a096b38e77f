//! What files reveal about a session, piecemeal and in any order.
//!
//! Claims are always appended. The fold settles rivals by their content, so the order in which
//! files arrive does not matter.

use serde::{Deserialize, Serialize};

use super::codec::digest;
use super::stored::Stored;
use super::{CallId, Origin, RunId, SessionId, Time, TurnId};

const MAX_TITLE_CHARS: usize = 200;
const MAX_LAST_WORD_CHARS: usize = 800;

/// Something that a file reveals about a session. It may be another session's file.
///
/// Its fields are private. [`Session`](crate::Session) shows the values that won.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Claim {
    /// When the file said so. A side file gives no time, and so counts as the earliest.
    pub(crate) at: Option<Time>,
    /// Where the file said so, which orders claims of the same time. No file states a contested
    /// claim, which keeps its [`first_difference`](Self::first_difference) here.
    pub(crate) offset: u64,
    /// What it said.
    pub(crate) what: Attribute,
}

impl Claim {
    /// Marks a session whose appended events contradict each other.
    pub(crate) fn contested(first_difference: Option<usize>) -> Self {
        Self { at: None, offset: first_difference.unwrap_or(0) as u64, what: Attribute::Contested }
    }

    /// If it marks a session whose turns differed between two merged stores, the first such turn,
    /// counted from 1.
    pub(crate) fn first_difference(&self) -> Option<usize> {
        match (&self.what, self.offset) {
            (Attribute::Contested, turn @ 1..) => Some(turn as usize),
            _ => None,
        }
    }
}

/// The content of a [`Claim`].
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Attribute {
    /// A name for the session. The best kind wins; then the first prompt, or the last of any other.
    Title(TitleKind, String),
    /// The git branch. The latest wins.
    GitBranch(String),
    /// The kind of agent, such as `Explore`. The earliest wins.
    AgentType(String),
    /// The session does a chore of the agent's program, not a task.
    Helper(#[serde(with = "Stored")] Helper),
    /// How to find the call that dispatched it. The surest kind of cue wins, then the earliest.
    DispatchedBy(Cue),
    /// The session that it was forked from. The latest wins, which for a fork of a fork is the nearer.
    Origin(#[serde(with = "Stored")] Origin),
    /// The turn of another session that its first turn follows.
    Continues(TurnId),
    /// A title for whichever session holds this turn.
    SummaryOf(TurnId, String),
    /// The working directory, where the session's start does not give it. The earliest wins.
    Project(String),
    /// A merge brought in appended events about it that contradict this store's. They are settled by
    /// content and reported, where an audit would otherwise take them for a broken rule.
    Contested,
}

/// Where a title comes from, worst first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TitleKind {
    /// A command or a notice, for a session that has no prompt.
    Fallback,
    /// A prompt.
    Prompt,
    /// A summary that the agent wrote for its own list of sessions.
    Summary,
    /// A title written by a model, or a subagent's task as its parent described it.
    Generated,
    /// A name that a person gave.
    Custom,
}

/// Text as a title: on one line, and of bounded length. The word at the limit is finished, because
/// half a secret would not be recognised and masked.
pub(crate) fn title_of(text: &str) -> Option<String> {
    let mut spaced =
        text.split_whitespace().flat_map(|word| [" ", word]).skip(1).flat_map(str::chars);
    let mut title: String = spaced.by_ref().take(MAX_TITLE_CHARS).collect();
    title.extend(spaced.take_while(char::is_ascii_graphic).take(MAX_LAST_WORD_CHARS));
    Some(title).filter(|title| !title.is_empty())
}

/// A chore that an agent's program runs as a session of its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Helper {
    /// Fills the prompt cache.
    Warmup,
    /// Summarises a conversation that has outgrown its context.
    Compaction,
}

/// What one file knows about a place in another, surest first.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cue {
    /// A tool call's id.
    Call(CallId),
    /// The workflow run that a call started.
    Run(RunId),
    /// A hash of the whole prompt that a call gave. It counts only if exactly one call gave it.
    Prompt([u8; 16]),
    /// A turn's id.
    Turn(TurnId),
    /// The name of a side file in which a tool's result was saved.
    SideFile(String),
}

/// Stands for a cue within one family of sessions.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct CueKey(pub [u8; 12]);

impl Cue {
    /// Lower is surer.
    pub(crate) fn sureness(&self) -> u8 {
        match self {
            Self::Call(_) => 0,
            Self::Run(_) => 1,
            Self::Prompt(_) => 2,
            Self::Turn(_) => 3,
            Self::SideFile(_) => 4,
        }
    }

    /// `family` is `None` for a cue that is unique everywhere.
    pub(crate) fn key(&self, family: Option<&SessionId>) -> CueKey {
        let name = match self {
            Self::Call(call) => call.as_bytes(),
            Self::Run(run) => run.as_bytes(),
            Self::Prompt(hash) => hash,
            Self::Turn(turn) => turn.as_bytes(),
            Self::SideFile(name) => name.as_bytes(),
        };
        CueKey(digest(&[family.map_or(&[], |family| family.as_bytes()), &[self.sureness()], name]))
    }

    pub(crate) fn prompt(text: &str) -> Self {
        Self::Prompt(digest(&[text.trim().as_bytes()]))
    }
}

/// A place in a session that another file may refer to. Its fields are private.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Landmark {
    /// How others refer to it.
    pub(crate) cue: Cue,
    /// Only sessions that declare this parent can mean it. `None` if the cue is unique everywhere.
    pub(crate) family: Option<SessionId>,
    /// When it happened.
    pub(crate) at: Option<Time>,
    /// The turn there.
    pub(crate) turn_id: Option<TurnId>,
    /// The tool call there.
    pub(crate) call_id: Option<CallId>,
    /// Whether the session holds only a copy of it.
    pub(crate) inherited: bool,
    /// What the call there asked for.
    pub(crate) task: Task,
}

/// How a dispatching call describes its work. It stands in where the child's own files say nothing.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Task {
    /// The kind of agent that was asked for.
    pub(crate) agent_type: Option<String>,
    /// The work, in a few words.
    pub(crate) description: Option<String>,
}
