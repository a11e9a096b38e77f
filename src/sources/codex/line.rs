//! The fields of a rollout's line that kinlog uses. Large ones stay unparsed until asked for.

use serde::Deserialize;

use super::header::{Git, ThreadSource};
use super::usage::{Counts, Totals};
use crate::sources::json::{Object, Parts, Raw, Text};

/// A line of any generation, as if it had an envelope.
pub(super) struct Line<'a> {
    pub kind: Text<'a>,
    pub timestamp: Text<'a>,
    pub payload: Payload<'a>,
    pub is_bare: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"), expecting = "an object")]
struct Envelope<'a> {
    #[serde(rename = "type")]
    kind: Text<'a>,
    record_type: Text<'a>,
    timestamp: Text<'a>,
    payload: Object<Payload<'a>>,
}

/// A payload of any type.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"), expecting = "an object")]
pub(super) struct Payload<'a> {
    #[serde(rename = "type")]
    pub kind: Text<'a>,
    pub id: Text<'a>,
    pub cwd: Text<'a>,
    pub model: Text<'a>,
    pub turn_id: Text<'a>,
    pub thread_id: Text<'a>,
    pub thread_name: Text<'a>,

    pub git: Object<Git<'a>>,
    pub source: Object<ThreadSource<'a>>,
    pub parent_thread_id: Text<'a>,
    pub forked_from_id: Text<'a>,
    pub history_base: Raw<'a>,

    pub role: Text<'a>,
    pub content: Parts<'a, Part<'a>>,
    pub summary: Parts<'a, Part<'a>>,
    pub message: Raw<'a>,
    pub name: Text<'a>,
    pub call_id: Text<'a>,
    #[serde(alias = "input", alias = "action")]
    pub arguments: Raw<'a>,
    #[serde(alias = "tools")]
    pub output: Raw<'a>,

    pub info: Object<Totals>,
    pub usage: Object<Counts>,
    pub response_id: Text<'a>,

    pub new_thread_id: Text<'a>,
    pub agent_thread_id: Text<'a>,
    pub event_id: Text<'a>,
    #[serde(rename = "kind")]
    pub activity: Text<'a>,
    pub item: Object<Completed<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Part<'a> {
    #[serde(rename = "type")]
    pub kind: Text<'a>,
    pub text: Raw<'a>,
    pub image_url: Text<'a>,
}

/// The item of an `item_completed` event.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Completed<'a> {
    pub id: Text<'a>,
    pub tool: Text<'a>,
    #[serde(rename = "kind")]
    pub activity: Text<'a>,
    pub agent_thread_id: Text<'a>,
    pub receiver_thread_ids: Raw<'a>,
}

impl<'a> Line<'a> {
    pub fn parse(record: &'a str) -> serde_json::Result<Self> {
        let Envelope { kind, record_type, timestamp, payload } = serde_json::from_str(record)?;
        if let Some(payload) = payload.0 {
            return Ok(Self { kind, timestamp, payload, is_bare: false });
        }
        let payload: Payload = serde_json::from_str(record)?;
        let kind = match kind.get() {
            Some(_) => Text("response_item".into()),
            None if payload.id.is_empty() => record_type,
            None => Text("session_meta".into()),
        };
        Ok(Self { kind, timestamp, payload, is_bare: true })
    }
}

/// Types of line that are archived, and hold nothing that kinlog shows or counts.
pub(super) const BOOKKEEPING: &[&str] =
    &["inter_agent_communication_metadata", "state", "world_state"];

/// Events that repeat a response item for the screen, or tell of the program's own state.
pub(super) const DISPLAY_EVENTS: &[&str] = &[
    "agent_message",
    "agent_reasoning",
    "agent_reasoning_raw_content",
    "collab_agent_interaction_end",
    "collab_close_end",
    "collab_resume_end",
    "collab_waiting_end",
    "context_compacted",
    "dynamic_tool_call_request",
    "dynamic_tool_call_response",
    "entered_review_mode",
    "exec_command_end",
    "exited_review_mode",
    "guardian_assessment",
    "image_generation_end",
    "mcp_tool_call_end",
    "patch_apply_end",
    "task_complete",
    "thread_goal_updated",
    "thread_rolled_back",
    "thread_settings_applied",
    "turn_aborted",
    "turn_complete",
    "undo_completed",
    "user_message",
    "view_image_tool_call",
    "web_search_end",
];
