//! Copilot CLI: one log of events for a session and all its subagents.
//!
//! A message records only its output tokens. The input is known when the program shuts down, as a sum
//! for each model that includes the subagents', and so counts for the top-level session.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::conversation::{Conversation, Format};
use super::json::{Count, Object, Parts, Raw, Text, parse, text_or_json};
use super::{
    Content, Environment, Output, Reading, Recognised, Record, Source, Unreadable, blocks, command,
    opens_with, with_parts,
};
use crate::model::{
    CallId, ImportedTurn, Landmark, Response, Revealed, Role, SessionId, SubagentParent, Task,
    TitleKind, TurnId, Usage, title_of,
};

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

pub(super) struct Copilot;

impl Source for Copilot {
    fn name(&self) -> &'static str {
        "copilot"
    }

    fn version(&self) -> u32 {
        2
    }

    fn default_roots(&self, environment: &Environment) -> Vec<PathBuf> {
        vec![environment.folder_or("COPILOT_HOME", ".copilot").join("session-state")]
    }

    fn recognise(&self, path: &Path, head: &dyn Fn() -> Vec<u8>) -> Option<Recognised> {
        with_parts(path, |parts| {
            let stream = match *parts {
                [.., "session-state", name] if name.ends_with(".jsonl") => name.into(),
                [.., above, id, "events.jsonl"]
                    if above == "session-state" || opens_with(head, &[r#""copilotVersion""#]) =>
                {
                    format!("{id}/events.jsonl")
                }
                _ => return None,
            };
            Some(Recognised { home_path: format!("session-state/{stream}"), stream })
        })
    }

    fn reading(&self, stream: &str, state: Option<&[u8]>) -> Reading {
        let named = stream.trim_end_matches(".jsonl").trim_end_matches("/events");
        Events::default().reading(named, state)
    }

    fn content(&self, record: &str, _part: u32) -> Content {
        let Event { kind, data, .. } = serde_json::from_str(record).unwrap_or_default();
        let data = data.0.unwrap_or_default();
        let call = |call: &Data| blocks::tool_call(&call.tool_call_id, &call.name, call.arguments);
        let blocks = match &*kind {
            "tool.user_requested" => vec![call(&data)],
            "tool.execution_complete" => {
                let outcome: Data = parse(data.error.or(data.result));
                vec![blocks::tool_result(&data.tool_call_id, outcome.text(), data.has_failed())]
            }
            _ => {
                [blocks::thinking(&parse::<Text>(data.reasoning_text)), blocks::text(&data.text())]
                    .into_iter()
                    .flatten()
                    .chain(data.tool_requests.list().map(call))
                    .collect()
            }
        };
        Content { blocks, model: data.model.owned().filter(|_| kind.is("assistant.message")) }
    }

    fn resume_command(&self, session: &SessionId) -> Option<Vec<String>> {
        command(&["copilot", "--resume"], self, session)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"), expecting = "an object")]
struct Event<'a> {
    #[serde(rename = "type")]
    kind: Text<'a>,
    id: Text<'a>,
    timestamp: Text<'a>,
    agent_id: Text<'a>,
    data: Object<Data<'a>>,
}

/// The data of any event, or a tool's request, arguments or result in it.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Data<'a> {
    session_id: Text<'a>,
    context: Object<Workplace<'a>>,
    title: Text<'a>,
    content: Raw<'a>,
    transformed_content: Raw<'a>,
    summary_content: Raw<'a>,
    message: Raw<'a>,
    reasoning_text: Raw<'a>,
    model: Text<'a>,
    output_tokens: Count,
    model_metrics: Object<BTreeMap<String, Object<Metrics>>>,
    compaction_tokens_used: Object<Counts>,

    tool_requests: Parts<'a, Data<'a>>,
    tool_call_id: Text<'a>,
    #[serde(alias = "toolName", alias = "agentName")]
    name: Text<'a>,
    arguments: Raw<'a>,
    description: Text<'a>,
    success: Raw<'a>,
    result: Raw<'a>,
    error: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Workplace<'a> {
    cwd: Text<'a>,
    branch: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metrics {
    usage: Object<Counts>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Counts {
    input_tokens: Count,
    output_tokens: Count,
    cache_read_tokens: Count,
    cache_write_tokens: Count,
}

impl Data<'_> {
    fn text(&self) -> String {
        let fields = [
            self.content,
            self.transformed_content,
            self.summary_content,
            self.message,
            self.error,
        ];
        fields
            .into_iter()
            .map(text_or_json)
            .find(|text| !text.is_empty())
            .unwrap_or_default()
            .into()
    }

    fn has_failed(&self) -> bool {
        text_or_json(self.success) == "false"
    }
}

impl Counts {
    fn all(&self) -> [u64; 4] {
        [self.input_tokens, self.output_tokens, self.cache_write_tokens, self.cache_read_tokens]
            .map(|count| count.0)
    }
}

fn usage(counts: [u64; 4]) -> Usage {
    let [input, output, written, read] = counts.map(Count);
    blocks::usage_within(input, output, written, read)
}

#[derive(Default, Serialize, Deserialize)]
struct Events {
    /// The subagents that are running.
    agents: BTreeMap<String, Conversation>,
    meter: Meter,
}

#[derive(Default, Serialize, Deserialize)]
struct Meter {
    model: String,
    /// Each model's sums at the last shutdown, which go on from there after a resume.
    sums: BTreeMap<String, [u64; 4]>,
    /// The output that messages have counted since then.
    output: u64,
}

impl Format for Events {
    const PREFIX: &'static str = "copilot:";

    fn read(
        &mut self,
        root: &mut Conversation,
        record: Record,
        out: &mut Output,
    ) -> Result<(), Unreadable> {
        let mut event: Event = serde_json::from_str(record.text)?;
        let data = event.data.0.take().unwrap_or_default();
        root.identify(Self::session(&data.session_id).ok(), event.timestamp.time());
        let family = root.id.clone();
        let talk = match event.agent_id.get() {
            Some(agent) => agent_of(&mut self.agents, agent, root, out)?,
            None => root,
        };
        match &*event.kind {
            "session.start" | "session.resume" => {
                if event.kind.is("session.start") {
                    self.meter = Meter::default();
                }
                let Workplace { cwd, branch } = data.context.0.unwrap_or_default();
                talk.note_workplace(&cwd, &branch, out);
            }
            "session.title_changed" => {
                out.title(&talk.id, talk.clock, TitleKind::Generated, &data.title);
            }
            "subagent.started" => {
                talk.claim(Revealed::AgentType(data.name.to_string()), out);
            }
            _ => {
                self.meter.read(&event, &data, talk, out);
                read_turn(&event, &data, &family, talk, record, out)?;
            }
        }
        if matches!(&*event.kind, "subagent.completed" | "subagent.failed") {
            self.agents.remove(&*event.agent_id);
        }
        Ok(())
    }
}

/// An agent is known by the id of the call that dispatched it, which may be another agent's.
fn agent_of<'a>(
    agents: &'a mut BTreeMap<String, Conversation>,
    agent: &str,
    root: &Conversation,
    out: &mut Output,
) -> Result<&'a mut Conversation, Unreadable> {
    let (id, call) = (SessionId::new(format!("{}:{agent}", root.id))?, CallId::new(agent)?);
    let talk = agents.entry(agent.into()).or_insert_with(|| Conversation::new(id));
    talk.note_time(root.clock);
    if !talk.has_started {
        talk.start(out);
        out.fact(&talk.id, SubagentParent::new(root.id.clone()));
        root.dispatched(&talk.id, call, out);
    }
    Ok(talk)
}

fn read_turn(
    event: &Event,
    data: &Data,
    family: &SessionId,
    talk: &mut Conversation,
    record: Record,
    out: &mut Output,
) -> Result<(), Unreadable> {
    let (role, is_error) = match &*event.kind {
        "user.message" => {
            let prompt: Text = parse(data.content);
            talk.offer_title(TitleKind::Prompt, &prompt, out);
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
    talk.say(ImportedTurn { is_error, ..talk.turn(record, id.clone(), role) }, out);
    for call in data.tool_requests.list().filter(|call| call.name.is("task")) {
        let description = title_of(&parse::<Data>(call.arguments).description);
        let task = Task { agent_type: None, description };
        let landmark = talk.dispatching_call(&CallId::new(&*call.tool_call_id)?, &id, task);
        out.fact(&talk.id, Landmark { family: Some(family.clone()), ..landmark });
    }
    Ok(())
}

impl Meter {
    fn read(&mut self, event: &Event, data: &Data, talk: &mut Conversation, out: &mut Output) {
        let sum = if data.model_metrics.0.is_some() { Response::SUM } else { "" };
        let mut charge = |model: &str, counts| {
            let key = format!("{sum}{}/{}/{model}", talk.id, &*event.id);
            out.response(&talk.id, talk.response(key, model, usage(counts)));
        };
        if event.kind.is("assistant.message") {
            self.model = data.model.get().unwrap_or(&self.model).into();
            self.output = self.output.saturating_add(data.output_tokens.0);
            charge(&self.model, [0, data.output_tokens.0, 0, 0]);
        }
        if let Some(counts) = data.compaction_tokens_used.get() {
            charge(&self.model, counts.all());
        }
        let Some(models) = data.model_metrics.get() else { return };
        for (model, metrics) in models {
            let Some(sums) = metrics.get().and_then(|metrics| metrics.usage.get()) else {
                continue;
            };
            let sums = sums.all();
            // A sum that fell has started again from nothing.
            let before =
                self.sums.insert(model.clone(), sums).filter(|before| before[0] <= sums[0]);
            let mut new: [u64; 4] =
                std::array::from_fn(|at| sums[at].saturating_sub(before.unwrap_or_default()[at]));
            let counted = new[1].min(self.output);
            (new[1], self.output) = (new[1] - counted, self.output - counted);
            charge(model, new);
        }
        self.output = 0;
    }
}
