//! Which agent a session of ccvault's came from.

use serde::{Deserialize, Serialize};

use super::row::Row;
use crate::model::{Refusal, SessionId};
use crate::sources::{Source, claude, codex, hex, jeff, nanoclaw, pi};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Agent {
    #[default]
    Claude,
    Nanoclaw,
    Codex,
    Pi,
    Jeff,
    Hex,
}

impl Agent {
    pub const ALL: [Self; 6] =
        [Self::Claude, Self::Nanoclaw, Self::Codex, Self::Pi, Self::Jeff, Self::Hex];

    /// The `source` column holds a name that the user chose, so it is asked last.
    pub fn of(session: &str, row: &Row) -> Self {
        let named = |name: &str| Self::ALL.into_iter().find(|agent| agent.source().name() == name);
        let prefix = |text: &str| named(text.split(':').next()?);
        let file = row.source_file.rsplit(['/', '\\']).next().unwrap_or_default();
        prefix(session)
            .or(file.starts_with("rollout-").then_some(Self::Codex))
            .or_else(|| prefix(&row.project_path))
            .or_else(|| named(&row.source))
            .unwrap_or_default()
    }

    pub fn source(self) -> &'static dyn Source {
        match self {
            Self::Claude => &claude::ClaudeCode,
            Self::Nanoclaw => &nanoclaw::Nanoclaw,
            Self::Codex => &codex::Codex,
            Self::Pi => &pi::Pi,
            Self::Jeff => &jeff::Jeff,
            Self::Hex => &hex::Hex,
        }
    }

    /// Whether its lines are Claude Code's, which say all that there is to know of a turn.
    pub fn writes_as_claude(self) -> bool {
        matches!(self, Self::Claude | Self::Nanoclaw)
    }

    fn native(self, session: &str) -> &str {
        let rest = session.strip_prefix(self.source().name());
        rest.and_then(|rest| rest.strip_prefix(':')).unwrap_or(session)
    }

    /// The id that the agent's own files give. ccvault's is the same, but for a prefix that older
    /// versions left out.
    pub fn session(self, session: &str) -> Result<SessionId, Refusal> {
        match self.native(session) {
            native if self == Self::Codex => SessionId::new(native),
            native if self == Self::Claude && !native.contains(':') => SessionId::new(native),
            native => SessionId::new(format!("{}:{native}", self.source().name())),
        }
    }

    /// A name under which the agent's adapter takes lines to be the session's.
    pub fn stream(self, session: &str, project: &str) -> String {
        let native = self.native(session);
        let file = native.replacen(':', "/subagents/", usize::from(self.writes_as_claude()));
        match self {
            Self::Nanoclaw => {
                format!("{}/{file}.jsonl", project.rsplit('/').next().unwrap_or(project))
            }
            _ => format!("{file}.jsonl"),
        }
    }
}
