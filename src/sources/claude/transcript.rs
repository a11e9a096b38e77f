//! A session's or an agent's transcript, and which session each of its lines belongs to.

use serde::{Deserialize, Serialize};

use super::ids::Ids;
use super::inline::Chains;
use super::line::Line;
use super::long::truncated;
use super::reader::{LineReader, Memory};
use crate::model::{Refusal, RunId, SessionId};
use crate::sources::{
    Format, ReadMode, ReadResult, Record, SessionState, SessionWriter, Unreadable,
};

/// What the path of an agent's file says.
#[derive(Serialize, Deserialize)]
pub(super) struct AgentFile {
    pub agent: String,
    pub workflow: Option<RunId>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Transcript {
    ids: Ids,
    /// The session that the file is filed under. A 2.0 agent's file names it only in its lines.
    root: Option<SessionId>,
    /// `None` for a session's own file.
    agent_file: Option<AgentFile>,
    inline: Chains,
    has_user_line: bool,
    memory: Memory,
}

impl Transcript {
    pub fn reading(
        ids: &Ids,
        root: Option<SessionId>,
        agent_file: Option<AgentFile>,
        state: Option<&[u8]>,
    ) -> Option<ReadMode> {
        let (ids, inline, memory) = (ids.clone(), Chains::default(), Memory::default());
        let transcript = Self { ids, root, agent_file, inline, has_user_line: false, memory };
        let session = match transcript.root.as_ref().map(|root| transcript.owner(root)) {
            Some(Ok(owner)) => SessionState::new(owner),
            // No event is written under this id.
            _ => SessionState::provisional(SessionId::new("unknown").ok()?),
        };
        Some(transcript.reading_for(session, state))
    }

    fn owner(&self, root: &SessionId) -> Result<SessionId, Refusal> {
        match &self.agent_file {
            Some(file) => self.ids.agent(root, &file.agent),
            None => Ok(root.clone()),
        }
    }
}

impl Format for Transcript {
    fn read(&mut self, record: Record, session: &mut SessionWriter) -> ReadResult {
        let (text, _) = truncated(record.text);
        let line: &Line = &serde_json::from_str(&text)?;
        let is_message = line.message.0.is_some();
        if record.is_salvaged && line.session_id.is_empty() && is_message {
            return Err(Unreadable::Unknown("a message from inside a torn record".into()));
        }
        session.set_time(line.timestamp.time());
        if self.root.is_none() && !line.session_id.is_empty() {
            self.root = Some(self.ids.root(&line.session_id)?);
        }
        let Some(root) = &self.root else {
            if is_message {
                return Err(Unreadable::Unknown("an agent's message that names no session".into()));
            }
            return Ok(());
        };
        if !session.is_identified {
            session.identify(Some(self.owner(root)?));
        }

        let (ids, agent_file, memory) = (&self.ids, self.agent_file.as_ref(), &mut self.memory);
        memory.is_fork_agent |= line.kind.is("fork-context-ref");
        if agent_file.is_none() && line.is_sidechain.0 && !line.uuid.is_empty() {
            let chain = self.inline.of(line, ids, root)?;
            let session = &mut session.for_subagent(&mut chain.session);
            let has_user_line = &mut chain.has_user_line;
            LineReader { ids, root, agent_file, memory, line, session, has_user_line }.read(record)
        } else {
            let has_user_line = &mut self.has_user_line;
            LineReader { ids, root, agent_file, memory, line, session, has_user_line }.read(record)
        }
    }
}
