//! Events as JSON Lines: what `replay` writes, and what `append` reads.

use kinlog::{
    Block, Claim, Event, Fact, Group, Lifecycle, Origin, OriginKind, Position, Role, RunId,
    SessionId, SessionStarted, SpawnedBy, StoredEvent, SubagentParent, Time, Turn, TurnId, Usage,
};
use serde::de::{Error as _, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::turn::BlockJson;

#[derive(Serialize)]
pub struct EventJson<'a> {
    pub position: String,
    #[serde(rename = "type")]
    pub kind: &'static str,
    pub session: &'a SessionId,
    #[serde(flatten)]
    pub fields: Fields<'a>,
    /// The archived file that an imported event was read from.
    #[serde(skip_serializing_if = "Option::is_none")]
    generation: Option<String>,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Fields<'a> {
    Started(StartedJson),
    Turn(TurnJson),
    Parent(ParentJson),
    Origin(OriginJson),
    ImportedTurn(&'a kinlog::ImportedTurn),
    Response(&'a kinlog::Response),
    Claim(&'a Claim),
    Landmark(&'a kinlog::Landmark),
    Unknown {},
}

impl<'a> From<StoredEvent<'a>> for EventJson<'a> {
    fn from(event: StoredEvent<'a>) -> Self {
        let (kind, fields) = match event.fact {
            Fact::SessionStarted(start) => {
                ("session_started", Fields::Started(start.clone().into()))
            }
            Fact::Turn(turn) => ("turn", Fields::Turn(turn.clone().into())),
            Fact::SubagentParent(relation) => {
                ("subagent_parent", Fields::Parent((**relation).clone().into()))
            }
            Fact::Origin(origin) => ("origin", Fields::Origin(origin.clone().into())),
            Fact::ImportedTurn(turn) => ("imported_turn", Fields::ImportedTurn(turn)),
            Fact::Response(response) => ("response", Fields::Response(response)),
            Fact::Claim(claim) => ("claim", Fields::Claim(claim)),
            Fact::Landmark(landmark) => ("landmark", Fields::Landmark(landmark)),
            _ => ("unknown", Fields::Unknown {}),
        };
        let generation = event.imported_from.map(|generation| generation.to_string());
        Self {
            position: event.position.to_string(),
            kind,
            session: event.session,
            fields,
            generation,
        }
    }
}

/// What is looked at before the type of an event is known.
#[derive(Deserialize)]
#[serde(expecting = "an event, as an object")]
struct Envelope {
    #[serde(rename = "type")]
    kind: String,
    session: SessionId,
    position: Option<Value>,
    generation: Option<Value>,
    blocks: Option<Vec<BlockFields>>,
}

impl Envelope {
    /// Whether `replay` wrote it for an event of a sync or a merge. Neither writes a `turn`, and a
    /// `generation` that is not one of the archive's is the sender's own field.
    fn is_imported(&self) -> bool {
        let generation = self.generation.as_ref().and_then(Value::as_str);
        let names_archived_file = generation
            .is_some_and(|id| id.len() == 24 && id.bytes().all(|digit| digit.is_ascii_hexdigit()));
        self.kind == "claim" || (names_archived_file && self.kind != "turn")
    }

    /// Fails for a field that would be read and then not stored.
    fn check(&self) -> Result<(), String> {
        if let Some(position) = &self.position
            && position.as_str().is_none_or(|text| text.parse::<Position>().is_err())
        {
            return Err("`position` is not stored, and may only be one that `replay` wrote".into());
        }
        for (block, number) in self.blocks.iter().flatten().zip(1..) {
            block.check().map_err(|why| format!("block {number}: {why}"))?;
        }
        Ok(())
    }
}

/// Which fields a block has. [`BlockJson`] takes those of every type, whatever its own is.
#[derive(Deserialize)]
#[serde(expecting = "a block, as an object")]
struct BlockFields {
    #[serde(rename = "type")]
    kind: String,
    #[serde(alias = "tool_call_id")]
    id: Option<IgnoredAny>,
    name: Option<IgnoredAny>,
    input: Option<IgnoredAny>,
    text: Option<IgnoredAny>,
    is_error: Option<IgnoredAny>,
    media_type: Option<IgnoredAny>,
}

impl BlockFields {
    fn check(&self) -> Result<(), String> {
        let stored: &[&str] = match &*self.kind {
            "text" | "thinking" => &["text"],
            "tool_call" if self.input.is_some() && self.text.is_some() => {
                return Err("a tool_call block has `input` or `text`, not both".into());
            }
            "tool_call" => &["id", "name", "input", "text"],
            "tool_result" => &["id", "text", "is_error"],
            "media" => &["media_type"],
            _ => {
                return Err("`type` must be text, thinking, tool_call, tool_result or media".into());
            }
        };
        let fields = [
            ("id", self.id),
            ("name", self.name),
            ("input", self.input),
            ("text", self.text),
            ("is_error", self.is_error),
            ("media_type", self.media_type),
        ];
        for (name, value) in fields {
            if value.is_some() && !stored.contains(&name) {
                return Err(format!("a {} block cannot have `{name}`", self.kind));
            }
        }
        Ok(())
    }
}

/// Reads one line. It is `None` for an event that a sync or a merge wrote, which means nothing alone.
pub fn parse_event(line: &str) -> serde_json::Result<Option<Event>> {
    let envelope: Envelope = serde_json::from_str(line)?;
    if envelope.is_imported() {
        return Ok(None);
    }
    envelope.check().map_err(serde_json::Error::custom)?;
    let Envelope { kind, session, .. } = envelope;
    let fact = match &*kind {
        "session_started" => Ok(serde_json::from_str::<StartedJson>(line)?.into()),
        "turn" => serde_json::from_str::<TurnJson>(line)?.try_into(),
        "subagent_parent" => serde_json::from_str::<ParentJson>(line)?.try_into(),
        "origin" => Ok(serde_json::from_str::<OriginJson>(line)?.into()),
        _ => Err("`type` must be session_started, turn, subagent_parent or origin"),
    };
    Ok(Some(Event { session, fact: fact.map_err(serde_json::Error::custom)? }))
}

/// Declares the fields of one type of event. A misspelt field is an error, so that nothing is dropped.
macro_rules! event_fields {
    ($name:ident { $($(#[$attribute:meta])* $field:ident: $type:ty,)* }) => {
        #[derive(Serialize, Deserialize)]
        #[serde(deny_unknown_fields)]
        pub struct $name {
            #[serde(default, skip_serializing, rename = "type")]
            _kind: IgnoredAny,
            #[serde(default, skip_serializing, rename = "session")]
            _session: IgnoredAny,
            #[serde(default, skip_serializing, rename = "position")]
            _position: IgnoredAny,
            $($(#[$attribute])* $field: $type,)*
        }

        impl $name {
            fn new(($($field,)*): ($($type,)*)) -> Self {
                Self { _kind: IgnoredAny, _session: IgnoredAny, _position: IgnoredAny, $($field,)* }
            }
        }
    };
}

event_fields!(StartedJson {
    at: Time,
    project: Option<String>,
    title: Option<String>,
});

impl From<SessionStarted> for StartedJson {
    fn from(SessionStarted { at, project, title }: SessionStarted) -> Self {
        Self::new((at, project, title))
    }
}

impl From<StartedJson> for Fact {
    fn from(StartedJson { at, project, title, .. }: StartedJson) -> Self {
        SessionStarted { at, project, title }.into()
    }
}

event_fields!(TurnJson {
    id: TurnId,
    role: Role,
    at: Time,
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    blocks: Option<Vec<BlockJson>>,
    model: Option<String>,
    usage: Option<Usage>,
});

impl From<Turn> for TurnJson {
    fn from(Turn { id, role, at, mut blocks, model, usage }: Turn) -> Self {
        let (text, blocks) = match &mut blocks[..] {
            [Block::Text(text)] => (Some(std::mem::take(text)), None),
            _ => (None, Some(blocks.into_iter().map(BlockJson::from).collect())),
        };
        Self::new((id, role, at, text, blocks, model, usage))
    }
}

impl TryFrom<TurnJson> for Fact {
    type Error = &'static str;

    fn try_from(
        TurnJson { id, role, at, text, blocks, model, usage, .. }: TurnJson,
    ) -> Result<Self, Self::Error> {
        let blocks = match (text, blocks) {
            (Some(_), Some(_)) => return Err("a turn has `text` or `blocks`, not both"),
            (Some(text), None) => vec![Block::Text(text)],
            (None, blocks) => {
                blocks.into_iter().flatten().map(Block::try_from).collect::<Result<_, _>>()?
            }
        };
        Ok(Turn { id, role, at, blocks, model, usage }.into())
    }
}

event_fields!(ParentJson {
    parent: SessionId,
    spawned_by: Option<SpawnedBy>,
    #[serde(skip_serializing_if = "Option::is_none")]
    swarm: Option<SwarmJson>,
    #[serde(skip_serializing_if = "Option::is_none")]
    graph: Option<GraphJson>,
    #[serde(skip_serializing_if = "Option::is_none")]
    workflow: Option<WorkflowJson>,
    lifecycle: Option<Lifecycle>,
    #[serde(default)]
    inherits_context: bool,
});

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct SwarmJson {
    swarm_id: String,
    item_id: String,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct GraphJson {
    graph_id: String,
    work_id: String,
    operator_id: String,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct WorkflowJson {
    run_id: RunId,
}

impl From<SubagentParent> for ParentJson {
    fn from(
        SubagentParent { parent, spawned_by, group, lifecycle, inherits_context }: SubagentParent,
    ) -> Self {
        let mut json =
            Self::new((parent, spawned_by, None, None, None, lifecycle, inherits_context));
        match group {
            Some(Group::Swarm { swarm_id, item_id }) => {
                json.swarm = Some(SwarmJson { swarm_id, item_id })
            }
            Some(Group::Graph { graph_id, work_id, operator_id }) => {
                json.graph = Some(GraphJson { graph_id, work_id, operator_id })
            }
            Some(Group::Workflow { run_id }) => json.workflow = Some(WorkflowJson { run_id }),
            None => {}
        }
        json
    }
}

impl TryFrom<ParentJson> for Fact {
    type Error = &'static str;

    fn try_from(json: ParentJson) -> Result<Self, Self::Error> {
        let ParentJson { parent, spawned_by, lifecycle, inherits_context, .. } = json;
        let group = match (json.swarm, json.graph, json.workflow) {
            (None, None, None) => None,
            (Some(SwarmJson { swarm_id, item_id }), None, None) => {
                Some(Group::Swarm { swarm_id, item_id })
            }
            (None, Some(GraphJson { graph_id, work_id, operator_id }), None) => {
                Some(Group::Graph { graph_id, work_id, operator_id })
            }
            (None, None, Some(WorkflowJson { run_id })) => Some(Group::Workflow { run_id }),
            _ => return Err("a subagent is in one of `swarm`, `graph` and `workflow` at most"),
        };
        Ok(SubagentParent { parent, spawned_by, group, lifecycle, inherits_context }.into())
    }
}

event_fields!(OriginJson {
    kind: OriginKind,
    from: SessionId,
    turn_id: Option<TurnId>,
});

impl From<Origin> for OriginJson {
    fn from(Origin { kind, from, turn_id }: Origin) -> Self {
        Self::new((kind, from, turn_id))
    }
}

impl From<OriginJson> for Fact {
    fn from(OriginJson { kind, from, turn_id, .. }: OriginJson) -> Self {
        Origin { kind, from, turn_id }.into()
    }
}
