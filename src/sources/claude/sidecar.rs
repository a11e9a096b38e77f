//! The small files beside a transcript: an agent's `.meta.json`, and a session's `custom-title.json`.

use serde::Deserialize;

use crate::model::{CallId, Cue, Revealed, SessionId, TitleKind};
use crate::sources::json::Text;
use crate::sources::{Output, Parser, Record, Unreadable};

pub(super) struct Sidecar(pub SessionId);

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"), expecting = "an object")]
struct Fields<'a> {
    agent_type: Text<'a>,
    description: Text<'a>,
    tool_use_id: Text<'a>,
    custom_title: Text<'a>,
}

impl Parser for Sidecar {
    fn read(&mut self, record: Record, out: &mut Output) -> Result<(), Unreadable> {
        let fields: Fields = serde_json::from_str(record.text)?;
        let session = &self.0;
        out.title(session, None, TitleKind::Generated, &fields.description);
        out.title(session, None, TitleKind::Custom, &fields.custom_title);
        if let Some(agent_type) = fields.agent_type.owned() {
            out.claim(session, None, Revealed::AgentType(agent_type));
        }
        if let Some(call) = fields.tool_use_id.get() {
            out.claim(session, None, Revealed::DispatchedBy(Cue::Call(CallId::new(call)?)));
        }
        Ok(())
    }

    fn owner(&self) -> Option<SessionId> {
        Some(self.0.clone())
    }

    fn state(&self) -> Vec<u8> {
        Vec::new()
    }
}
