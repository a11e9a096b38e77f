//! Subagents of version 1.0, whose lines lie among their parent's and are told apart only by which
//! line each one follows.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::ids::{Ids, is_uuid};
use super::line::Line;
use crate::model::{Refusal, SessionId, codec};
use crate::sources::SessionState;

/// Well over the ten agents that ran at once, and the calls that one of them made in parallel.
const MAX_CHAINS: usize = 32;
const MAX_RECENT_LINES: usize = 24;

type LineKey = [u8; 6];

/// The inline agents that wrote last, the most recent first.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Chains(VecDeque<Chain>);

#[derive(Serialize, Deserialize)]
pub(super) struct Chain {
    pub session: SessionState,
    pub has_user_line: bool,
    /// Its last lines, which its next one may follow.
    recent: VecDeque<LineKey>,
}

impl Chains {
    /// The agent that wrote `line`. One that follows no known line starts a new agent.
    pub fn of(&mut self, line: &Line, ids: &Ids, root: &SessionId) -> Result<&mut Chain, Refusal> {
        let key = |uuid: &str| codec::digest(&[uuid.as_bytes()]);
        let first_uuid = if is_uuid(&line.uuid) { &line.uuid[..8] } else { &line.uuid };
        let id = ids.agent(root, line.agent_id.get().unwrap_or(first_uuid))?;
        let previous = line.parent_uuid.get().or(line.logical_parent_uuid.get());
        let follows = previous.filter(|_| line.agent_id.is_empty()).map(key);
        let known = self.0.iter().position(|chain| {
            chain.session.id == id || follows.is_some_and(|follows| chain.recent.contains(&follows))
        });
        let mut chain = known.and_then(|index| self.0.remove(index)).unwrap_or_else(|| Chain {
            session: SessionState::new(id),
            has_user_line: false,
            recent: VecDeque::new(),
        });
        let own = key(&line.uuid);
        if chain.recent.front() != Some(&own) {
            chain.recent.truncate(MAX_RECENT_LINES);
            chain.recent.push_front(own);
        }
        self.0.truncate(MAX_CHAINS);
        self.0.push_front(chain);
        Ok(&mut self.0[0])
    }
}
