//! The sessions and side files that histories are about, and how they are related.

use kinlog::SessionId;

use crate::support::id;

/// A session, or a side file of one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Member {
    Shop,
    ShopOutput,
    ShopFlat,
    Scout,
    ScoutSidecar,
    ScoutOutput,
    Nested,
    NestedSidecar,
    Blog,
    /// Its file has the name of `ShopFlat`'s.
    BlogFlat,
    /// Its file has the name of `Scout`'s.
    BlogScout,
    Codex,
    CodexChild,
    CodexGrandchild,
    Pi,
    /// This and the next are both in a `session.jsonl`.
    PiRunA,
    PiRunB,
    Gemini,
    OpenCode,
    OpenCodeChild,
    Lead,
    Worker,
    /// Its id starts with that of `Worker`.
    OtherWorker,
    Intern,
    /// A fork of `Lead` at its first turn.
    Branch,
    /// Appended below an imported session.
    Helper,
}

use Member::*;

/// How a member's text is kept.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Form {
    ClaudeLines,
    Sidecar,
    SavedOutput,
    CodexLines,
    PiLines,
    GeminiDocument,
    Rows,
    Appended,
}

/// Members that have to do with each other. Between them they are all the members.
pub const GROUPS: [&[Member]; 7] = [
    &[Shop, ShopOutput, Scout, ScoutSidecar, ScoutOutput, Nested, NestedSidecar],
    &[Shop, ShopFlat, Scout, Helper, Blog, BlogFlat, BlogScout],
    &[Codex, CodexChild, CodexGrandchild],
    &[Pi, PiRunA, PiRunB],
    &[Gemini],
    &[OpenCode, OpenCodeChild],
    &[Lead, Worker, OtherWorker, Intern, Branch],
];

/// The call in `Scout` that dispatches `Nested`.
pub const DISPATCHING_CALL: &str = "toolu_dispatch";

impl Member {
    pub fn all() -> Vec<Self> {
        let mut all = GROUPS.concat();
        all.sort();
        all.dedup();
        all
    }

    pub fn form(self) -> Form {
        match self {
            Shop | ShopFlat | Scout | Nested | Blog | BlogFlat | BlogScout => Form::ClaudeLines,
            ScoutSidecar | NestedSidecar => Form::Sidecar,
            ShopOutput | ScoutOutput => Form::SavedOutput,
            Codex | CodexChild | CodexGrandchild => Form::CodexLines,
            Pi | PiRunA | PiRunB => Form::PiLines,
            Gemini => Form::GeminiDocument,
            OpenCode | OpenCodeChild => Form::Rows,
            Lead | Worker | OtherWorker | Intern | Branch | Helper => Form::Appended,
        }
    }

    /// The session that spawned it, or whose side file it is.
    pub fn parent(self) -> Option<Self> {
        match self {
            ShopOutput | ShopFlat | Scout | Helper => Some(Shop),
            ScoutSidecar | ScoutOutput | Nested => Some(Scout),
            NestedSidecar => Some(Nested),
            BlogFlat | BlogScout => Some(Blog),
            CodexChild => Some(Codex),
            CodexGrandchild => Some(CodexChild),
            OpenCodeChild => Some(OpenCode),
            Worker | OtherWorker => Some(Lead),
            Intern => Some(Worker),
            _ => None,
        }
    }

    pub fn root(self) -> Self {
        self.parent().map_or(self, Self::root)
    }

    /// Whether it is `top`, or lies below it.
    pub fn is_within(self, top: Self) -> bool {
        self == top || self.parent().is_some_and(|parent| parent.is_within(top))
    }

    pub fn uuid(self) -> String {
        format!("{:08}-0000-4000-8000-000000000000", self as u8 + 1)
    }

    /// Claude Code's id for a subagent.
    pub fn agent(self) -> Option<&'static str> {
        match self {
            ShopFlat | BlogFlat => Some("a1b2c3d"),
            Scout | BlogScout => Some("a5c0u7"),
            Nested => Some("a9e57ed"),
            _ => None,
        }
    }

    /// `None` for a side file.
    pub fn session(self) -> Option<SessionId> {
        let uuid = self.uuid();
        Some(id(&match (self.form(), self.agent()) {
            (Form::Sidecar | Form::SavedOutput, _) => return None,
            (_, Some(agent)) => format!("claude-code:{}:agent-{agent}", self.root().uuid()),
            (Form::ClaudeLines | Form::CodexLines, _) => uuid,
            (Form::PiLines, _) => format!("pi:{uuid}"),
            (Form::GeminiDocument, _) => format!("gemini:{uuid}"),
            (Form::Rows, _) => format!("opencode:{}", self.row_id()),
            (Form::Appended, _) if self == Worker => "worker-1".into(),
            (Form::Appended, _) if self == OtherWorker => "worker-10".into(),
            (Form::Appended, _) => format!("{self:?}").to_lowercase(),
        }))
    }

    pub fn row_id(self) -> String {
        format!("ses_{}", self as u8)
    }

    /// Its agent's home, below the user's.
    pub fn agent_home(self) -> &'static str {
        match self.form() {
            Form::CodexLines => ".codex",
            Form::PiLines => ".pi/agent",
            Form::GeminiDocument => ".gemini",
            _ => ".claude",
        }
    }

    /// Where its file starts out and where it may be moved to, below its agent's home.
    pub fn places(self) -> Vec<String> {
        let (uuid, root) = (self.uuid(), self.root().uuid());
        let agent = self.agent().or(self.parent().and_then(Self::agent)).unwrap_or_default();
        let project = if self.root() == Blog { "blog" } else { "shop" };
        let in_project = |file: String| {
            ["dev", "moved"].map(|user| format!("projects/-home-{user}-{project}/{file}")).to_vec()
        };
        let in_pi = |file: String| {
            let time = "2026-09-21T14-13-20-000Z";
            ["shop", "moved"].map(|to| format!("sessions/--home-dev-{to}--/{time}_{file}")).to_vec()
        };
        match self.form() {
            Form::ClaudeLines if self.parent().is_none() => in_project(format!("{uuid}.jsonl")),
            Form::ClaudeLines if matches!(self, ShopFlat | BlogFlat) => {
                in_project(format!("agent-{agent}.jsonl"))
            }
            Form::ClaudeLines => in_project(format!("{root}/subagents/agent-{agent}.jsonl")),
            Form::Sidecar => in_project(format!("{root}/subagents/agent-{agent}.meta.json")),
            Form::SavedOutput => in_project(format!("{root}/tool-results/toolu_{self:?}.txt")),
            Form::CodexLines => ["sessions/2026/09/21", "archived_sessions"]
                .map(|folder| format!("{folder}/rollout-2026-09-21T14-13-20-{uuid}.jsonl"))
                .to_vec(),
            Form::PiLines if self == Pi => in_pi(format!("{uuid}.jsonl")),
            // The folder is that of a session which is not in the cast.
            Form::PiLines => in_pi(format!(
                "00000099-0000-4000-8000-000000000000/{}/run-0/session.jsonl",
                &uuid[..8]
            )),
            Form::GeminiDocument => ["shop", "moved"]
                .map(|to| format!("tmp/{to}/chats/session-2026-09-21T14-13-{}.json", &uuid[..8]))
                .to_vec(),
            Form::Rows | Form::Appended => Vec::new(),
        }
    }
}
