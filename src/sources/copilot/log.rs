//! Reads a session's log of events.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::event::{Context, Data, Event};
use super::usage::UsageTracker;
use crate::model::{
    Attribute, CallId, Cue, ImportedTurn, Landmark, Role, SessionId, SubagentParent, Task,
    TitleKind, TurnId, title_of,
};
use crate::sources::json::{Text, parse};
use crate::sources::{Format, ReadResult, Record, SessionState, SessionWriter, Unreadable};

/// Events that tell of the program's own state, or repeat what a message says.
const BOOKKEEPING: &[&str] = &[
    "abort",
    "assistant.reasoning",
    "assistant.turn_end",
    "assistant.turn_start",
    "hook.end",
    "hook.start",
    "permission.completed",
    "permission.requested",
    "session.auto_mode_resolved",
    "session.compaction_start",
    "session.context_changed",
    "session.mode_changed",
    "session.model_change",
    "session.permissions_changed",
    "session.plan_changed",
    "session.shutdown",
    "session.task_complete",
    "session.truncation",
    "session.usage_checkpoint",
    "session.warning",
    "session.workspace_file_changed",
    "skill.invoked",
    "subagent.completed",
    "subagent.deselected",
    "subagent.selected",
    "system.message",
    "tool.execution_start",
];

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Events {
    /// The subagents that are running, by the id of the call that dispatched each.
    agents: BTreeMap<String, SessionState>,
    usage: UsageTracker,
}

impl Format for Events {
    const PREFIX: &'static str = "copilot:";

    fn read(&mut self, record: Record, root: &mut SessionWriter) -> ReadResult {
        let mut event: Event = serde_json::from_str(record.text)?;
        let data = event.data.0.take().unwrap_or_default();
        root.identify(Self::session_id(&data.session_id).ok());
        root.set_time(event.timestamp.time());
        let root_id = root.id.clone();
        let Some(agent) = event.agent_id.get() else {
            return read_event(&event, &data, &root_id, &mut self.usage, root);
        };
        let (id, call) = (SessionId::new(format!("{root_id}:{agent}"))?, CallId::new(agent)?);
        let state = self.agents.entry(agent.into()).or_insert(SessionState::new(id));
        let mut subagent = root.for_subagent(state);
        if !subagent.has_parent {
            subagent.start();
            subagent.add_parent(SubagentParent::new(root_id.clone()));
            subagent.claim(Attribute::DispatchedBy(Cue::Call(call)));
        }
        read_event(&event, &data, &root_id, &mut self.usage, &mut subagent)?;
        if matches!(&*event.kind, "subagent.completed" | "subagent.failed") {
            self.agents.remove(agent);
        }
        Ok(())
    }
}

fn read_event(
    event: &Event,
    data: &Data,
    root: &SessionId,
    usage: &mut UsageTracker,
    session: &mut SessionWriter,
) -> ReadResult {
    match &*event.kind {
        "session.start" | "session.resume" => {
            if event.kind.is("session.start") {
                *usage = UsageTracker::default();
            }
            let Some(Context { cwd, branch }) = data.context.get() else { return Ok(()) };
            session.set_project(cwd);
            if let Some(branch) = branch.owned() {
                session.claim(Attribute::GitBranch(branch));
            }
        }
        "session.title_changed" => {
            session.add_title(session.clock, TitleKind::Generated, &data.title);
        }
        "subagent.started" => session.claim(Attribute::AgentType(data.name.to_string())),
        _ => {
            usage.read(event, data, session);
            read_turn(event, data, root, session)?;
        }
    }
    Ok(())
}

fn read_turn(
    event: &Event,
    data: &Data,
    root: &SessionId,
    session: &mut SessionWriter,
) -> ReadResult {
    let (role, is_error) = match &*event.kind {
        "user.message" => {
            let prompt: Text = parse(data.content);
            session.offer_title(TitleKind::Prompt, &prompt);
            // Autopilot sends itself messages, in which nothing was typed.
            (if prompt.is_empty() { Role::System } else { Role::User }, false)
        }
        "tool.user_requested" => (Role::User, false),
        "assistant.message" => (Role::Assistant, false),
        "tool.execution_complete" => (Role::Tool, data.has_failed()),
        "session.error" | "subagent.failed" => (Role::System, true),
        "session.info" | "session.compaction_complete" | "system.notification" => {
            (Role::System, false)
        }
        kind if BOOKKEEPING.contains(&kind) => return Ok(()),
        kind => return Err(Unreadable::unknown_type(kind)),
    };
    let id = TurnId::new(&*event.id)?;
    session.add_turn(ImportedTurn { is_error, ..session.turn(id.clone(), role) });
    for call in data.tool_requests.list().filter(|call| call.name.is("task")) {
        let description = title_of(&parse::<Data>(call.arguments).description);
        let task = Task { agent_type: None, description };
        let landmark = session.dispatching_call(&CallId::new(&*call.tool_call_id)?, &id, task);
        session.add(Landmark { family: Some(root.clone()), ..landmark });
    }
    Ok(())
}
