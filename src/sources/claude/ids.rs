//! How Claude Code's session and agent ids become session ids.

use crate::model::{Refusal, SessionId};

#[derive(Clone, Copy)]
pub(in crate::sources) struct Ids {
    pub source: &'static str,
    pub root_prefix: &'static str,
}

impl Ids {
    pub fn root(self, session: &str) -> Result<SessionId, Refusal> {
        SessionId::new(session).and_then(|_| SessionId::new([self.root_prefix, session].concat()))
    }

    /// Old agent ids have only seven characters, so they are unique only under their root.
    pub fn agent(self, root: &SessionId, agent: &str) -> Result<SessionId, Refusal> {
        let session = root.strip_prefix(self.root_prefix).unwrap_or(root);
        SessionId::new(format!("{}:{session}:agent-{agent}", self.source))
    }

    /// The root that an id made by [`agent`](Self::agent) is under.
    pub fn family(self, agent: &SessionId) -> Option<SessionId> {
        let rest = agent.strip_prefix(self.source)?.strip_prefix(':')?;
        self.root(rest.split_once(":agent-")?.0).ok()
    }
}

pub(super) fn is_uuid(text: &str) -> bool {
    text.split('-').map(str::len).eq([8, 4, 4, 4, 12])
        && text.bytes().all(|byte| byte == b'-' || byte.is_ascii_hexdigit())
}
