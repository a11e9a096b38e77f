//! The small files beside a transcript: an agent's `.meta.json`, and a session's `custom-title.json`.

use serde::{Deserialize, Serialize};

use crate::model::{Attribute, CallId, Cue, TitleKind};
use crate::sources::json::Text;
use crate::sources::{Format, ReadResult, Record, SessionWriter};

#[derive(Serialize, Deserialize)]
pub(super) struct Sidecar;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"), expecting = "an object")]
struct Fields<'a> {
    agent_type: Text<'a>,
    description: Text<'a>,
    tool_use_id: Text<'a>,
    custom_title: Text<'a>,
}

impl Format for Sidecar {
    fn read(&mut self, record: Record, session: &mut SessionWriter) -> ReadResult {
        let fields: Fields = serde_json::from_str(record.text)?;
        session.add_title(None, TitleKind::Generated, &fields.description);
        session.add_title(None, TitleKind::Custom, &fields.custom_title);
        if let Some(agent_type) = fields.agent_type.owned() {
            session.claim(Attribute::AgentType(agent_type));
        }
        if let Some(call) = fields.tool_use_id.get() {
            session.claim(Attribute::DispatchedBy(Cue::Call(CallId::new(call)?)));
        }
        Ok(())
    }
}
