//! How Claude Code's session and agent ids become session ids.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::model::{Refusal, SessionId};
use crate::sources::format::prefixed_id;

#[derive(Clone, Serialize, Deserialize)]
pub(in crate::sources) struct Ids {
    source: Cow<'static, str>,
    root_prefix: Cow<'static, str>,
}

impl Ids {
    pub const fn new(source: &'static str, root_prefix: &'static str) -> Self {
        Self { source: Cow::Borrowed(source), root_prefix: Cow::Borrowed(root_prefix) }
    }

    pub fn source(&self) -> &str {
        &self.source
    }

    pub fn root(&self, session: &str) -> Result<SessionId, Refusal> {
        prefixed_id(&self.root_prefix, session)
    }

    /// Old agent ids have only seven characters, so they are unique only under their root.
    pub fn agent(&self, root: &SessionId, agent: &str) -> Result<SessionId, Refusal> {
        let session = root.strip_prefix(&*self.root_prefix).unwrap_or(root);
        SessionId::new(format!("{}:{session}:agent-{agent}", self.source))
    }

    /// The root that an id made by [`agent`](Self::agent) is under.
    pub fn family(&self, agent: &SessionId) -> Option<SessionId> {
        let rest = agent.strip_prefix(&*self.source)?.strip_prefix(':')?;
        self.root(rest.split_once(":agent-")?.0).ok()
    }
}

pub(super) fn is_uuid(text: &str) -> bool {
    text.split('-').map(str::len).eq([8, 4, 4, 4, 12])
        && text.bytes().all(|byte| byte == b'-' || byte.is_ascii_hexdigit())
}
