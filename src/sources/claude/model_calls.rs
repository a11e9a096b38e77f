//! `calls.jsonl.record`: the requests that compact a conversation, which no transcript holds.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::ids::Ids;
use super::line::Line;
use super::usage::RecordedUsage;
use crate::model::{Response, SessionId};
use crate::sources::json::{Object, Parts, Text, parse};
use crate::sources::{Output, Parser, Record, Unreadable, load_state, save_state};

/// The agent id that the record's own lines carry. It is no agent.
const OWN_AGENT_ID: &str = "model-calls";

/// More than can be waiting for an answer at once.
const MAX_OPEN_REQUESTS: usize = 32;

pub(super) struct ModelCalls {
    ids: Ids,
    root: SessionId,
    open: VecDeque<Request>,
}

/// A request whose answer has not come. Each of its lines names the one before.
#[derive(Default, Serialize, Deserialize)]
struct Request {
    last_uuid: String,
    model: Option<String>,
    agent: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Sent<'a> {
    model: Text<'a>,
    from: Object<History<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct History<'a> {
    runs: Parts<'a, Stretch<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Stretch<'a> {
    agent_id: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Came<'a> {
    #[serde(rename = "requestId")]
    request_id: Text<'a>,
    stop_reason: Text<'a>,
    usage: Object<RecordedUsage<'a>>,
}

impl ModelCalls {
    pub fn new(ids: Ids, root: SessionId, state: Option<&[u8]>) -> Self {
        Self { ids, root, open: load_state(state) }
    }
}

impl Parser for ModelCalls {
    fn read(&mut self, record: Record, out: &mut Output) -> Result<(), Unreadable> {
        let line: Line = serde_json::from_str(record.text)?;
        let (sent, came) =
            line.attachment.0.as_ref().map_or((None, None), |call| (call.sent, call.came));
        let continued =
            self.open.iter().position(|request| *request.last_uuid == *line.parent_uuid);
        let mut request = continued.and_then(|index| self.open.remove(index)).unwrap_or_default();
        if sent.is_some() {
            let sent: Sent = parse(sent);
            let first = sent.from.0.as_ref().and_then(|history| history.runs.list().next());
            request.agent =
                first.and_then(|run| run.agent_id.owned()).filter(|agent| agent != OWN_AGENT_ID);
            request.model = sent.model.owned();
        }
        if came.is_none() {
            self.open.truncate(MAX_OPEN_REQUESTS);
            self.open.push_front(Request { last_uuid: line.uuid.to_string(), ..request });
            return Ok(());
        }

        let came: Came = parse(came);
        let Some(usage) = &came.usage.0 else { return Ok(()) };
        let key = format!("{}/{}", self.root, came.request_id.get().unwrap_or(&line.uuid));
        let agent = request.agent.map(|agent| self.ids.agent(&self.root, &agent)).transpose()?;
        for response in usage.responses(
            &key,
            request.model.as_deref(),
            line.timestamp.time(),
            came.stop_reason.is_empty(),
        ) {
            out.response(
                &self.root,
                Response { inherited: agent.is_some(), requested_by: agent.clone(), ..response },
            );
        }
        Ok(())
    }

    fn owner(&self) -> Option<SessionId> {
        Some(self.root.clone())
    }

    fn state(&self) -> Vec<u8> {
        save_state(&self.open)
    }
}
