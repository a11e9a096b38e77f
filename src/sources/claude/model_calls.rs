//! `calls.jsonl.record`: the requests that compact a conversation, which no transcript holds.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::ids::Ids;
use super::line::Line;
use super::usage::RecordedUsage;
use crate::model::Response;
use crate::sources::json::{Object, Parts, Text, parse};
use crate::sources::{Format, ReadResult, Record, SessionWriter};

/// The agent id that the record's own lines carry. It is no agent.
const OWN_AGENT_ID: &str = "model-calls";

/// More than can be waiting for an answer at once.
const MAX_OPEN_REQUESTS: usize = 32;

#[derive(Serialize, Deserialize)]
pub(super) struct ModelCalls {
    ids: Ids,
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
    runs: Parts<'a, HistoryRun<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct HistoryRun<'a> {
    agent_id: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Answer<'a> {
    #[serde(rename = "requestId")]
    request_id: Text<'a>,
    stop_reason: Text<'a>,
    usage: Object<RecordedUsage<'a>>,
}

impl ModelCalls {
    pub fn new(ids: &Ids) -> Self {
        Self { ids: ids.clone(), open: VecDeque::new() }
    }
}

impl Format for ModelCalls {
    fn read(&mut self, record: Record, session: &mut SessionWriter) -> ReadResult {
        let line: Line = serde_json::from_str(record.text)?;
        let (sent, came) =
            line.attachment.get().map_or((None, None), |call| (call.sent, call.came));
        let continued =
            self.open.iter().position(|request| *request.last_uuid == *line.parent_uuid);
        let mut request = continued.and_then(|index| self.open.remove(index)).unwrap_or_default();
        if sent.is_some() {
            let sent: Sent = parse(sent);
            let first = sent.from.get().and_then(|history| history.runs.list().next());
            request.agent =
                first.and_then(|run| run.agent_id.owned()).filter(|agent| agent != OWN_AGENT_ID);
            request.model = sent.model.owned();
        }
        if came.is_none() {
            self.open.truncate(MAX_OPEN_REQUESTS);
            self.open.push_front(Request { last_uuid: line.uuid.to_string(), ..request });
            return Ok(());
        }

        let answer: Answer = parse(came);
        let Some(usage) = answer.usage.get() else { return Ok(()) };
        let agent = match request.agent {
            Some(agent) => Some(self.ids.agent(&session.id, &agent)?),
            None => None,
        };
        let key = format!("{}/{}", session.id, answer.request_id.get().unwrap_or(&line.uuid));
        let base = Response {
            model: request.model,
            at: line.timestamp.time(),
            unfinished: answer.stop_reason.is_empty(),
            inherited: agent.is_some(),
            requested_by: agent,
            ..session.response(key, "", usage.usage())
        };
        for response in usage.with_advisors(base) {
            session.add_response(response);
        }
        Ok(())
    }
}
