//! The fields of a transcript's line that kinlog uses. Large ones stay unparsed until asked for.

use serde::Deserialize;

use super::usage::RecordedUsage;
use crate::sources::json::{Flag, Object, Parts, Raw, Text};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"), expecting = "an object")]
pub(super) struct Line<'a> {
    #[serde(rename = "type")]
    pub kind: Text<'a>,
    pub uuid: Text<'a>,
    pub parent_uuid: Text<'a>,
    pub logical_parent_uuid: Text<'a>,
    pub session_id: Text<'a>,
    pub agent_id: Text<'a>,
    pub timestamp: Text<'a>,
    pub cwd: Text<'a>,
    pub git_branch: Text<'a>,
    pub version: Text<'a>,
    pub is_sidechain: Flag,
    pub is_meta: Flag,
    pub is_compact_summary: Flag,
    pub is_api_error_message: Flag,
    pub origin: Object<Sender<'a>>,

    pub message: Object<Message<'a>>,
    /// A system line's text.
    pub content: Raw<'a>,
    pub attachment: Object<Attachment<'a>>,
    pub tool_use_result: Object<ToolOutcome<'a>>,
    pub data: Object<Progress<'a>>,
    #[serde(rename = "parentToolUseID")]
    pub parent_tool_use_id: Text<'a>,

    pub request_session_id: Text<'a>,
    pub forked_from: Object<ForkPoint<'a>>,
    pub continued_in_session_id: Text<'a>,

    pub custom_title: Text<'a>,
    pub ai_title: Text<'a>,
    pub summary: Text<'a>,
    pub leaf_uuid: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Sender<'a> {
    pub kind: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Message<'a> {
    pub id: Text<'a>,
    pub model: Text<'a>,
    pub stop_reason: Text<'a>,
    pub content: Parts<'a, Part<'a>>,
    pub usage: Object<RecordedUsage<'a>>,
}

/// A block of a message, of any type.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Part<'a> {
    #[serde(rename = "type")]
    pub kind: Text<'a>,
    pub text: Raw<'a>,
    pub thinking: Raw<'a>,
    pub id: Text<'a>,
    pub name: Text<'a>,
    pub input: Raw<'a>,
    pub tool_use_id: Text<'a>,
    pub content: Raw<'a>,
    pub is_error: Flag,
    pub source: Object<MediaSource<'a>>,
    pub tool_name: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct MediaSource<'a> {
    pub media_type: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(super) struct Attachment<'a> {
    #[serde(rename = "type")]
    pub kind: Text<'a>,
    /// Input that was typed while the model was working.
    pub prompt: Raw<'a>,
    pub sent: Raw<'a>,
    pub came: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(super) struct ToolOutcome<'a> {
    pub agent_id: Text<'a>,
    pub run_id: Text<'a>,
}

/// A progress line's payload. Those about a subagent repeat one of its lines.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(super) struct Progress<'a> {
    pub agent_id: Text<'a>,
    pub message: Object<RelayedLine<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct RelayedLine<'a> {
    pub uuid: Text<'a>,
    pub timestamp: Text<'a>,
    pub message: Object<Message<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(super) struct ForkPoint<'a> {
    pub session_id: Text<'a>,
}

/// Types that are archived, and hold nothing that kinlog shows or counts.
pub(super) const BOOKKEEPING: &[&str] = &[
    "agent-color",
    "agent-name",
    "agent-setting",
    "api-request",
    "api-request-blob",
    "api-request-route",
    "api-request-shape",
    "atis-latch",
    "bridge-session",
    "call-started",
    "content-replacement",
    "cost-state",
    "file-history-delta",
    "file-history-snapshot",
    "fork-context-ref",
    "frame-link",
    "last-prompt",
    "mode",
    "permission-mode",
    "pr-link",
    "queue-operation",
    "relocated",
    "tag",
    "tools-used",
    "worktree-state",
];

impl<'a> Line<'a> {
    pub fn parts(&self) -> impl Iterator<Item = &Part<'a>> {
        self.message.0.iter().flat_map(|message| message.content.list())
    }

    /// The text of a line that is not a message but is a part of the conversation.
    pub fn text_outside_message(&self) -> Raw<'a> {
        match (&*self.kind, &self.attachment.0) {
            ("system", _) => self.content,
            ("attachment", Some(attachment)) if &*attachment.kind == "queued_command" => {
                attachment.prompt
            }
            _ => None,
        }
    }

    /// The session that this line was first written in, if it says.
    pub fn first_session(&self) -> Option<&str> {
        let forked_from = self.forked_from.get().and_then(|fork| fork.session_id.get());
        self.request_session_id.get().or(forked_from).or(self.session_id.get())
    }
}
