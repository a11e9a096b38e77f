//! Events as JSON Lines: what `replay` writes, and what `append` reads.

use kinlog::imported::Claim;
use kinlog::{
    Block, Event, Fact, Group, Lifecycle, Origin, OriginKind, Position, Role, RunId, SessionId,
    SessionStarted, SpawnedBy, StoredEvent, SubagentParent, Time, Turn, TurnId, Usage,
};
use serde::de::{Error as _, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::turn::{BlockJson, TokensJson};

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
    ImportedTurn(&'a kinlog::imported::ImportedTurn),
    Response(&'a kinlog::imported::Response),
    Claim(&'a Claim),
    Landmark(&'a kinlog::imported::Landmark),
    Unknown { kind: Option<u32> },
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
            Fact::Unknown(fact) => ("unknown", Fields::Unknown { kind: Some(fact.kind()) }),
            _ => ("unknown", Fields::Unknown { kind: None }),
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
}

impl Envelope {
    /// Whether `replay` wrote it for an event that only a sync or a merge brings in. No sync writes a
    /// `turn`, and a `generation` that is not one of the archive's is the sender's own field.
    fn is_imported(&self) -> bool {
        let generation = self.generation.as_ref().and_then(Value::as_str);
        let names_archived_file = generation
            .is_some_and(|id| id.len() == 24 && id.bytes().all(|digit| digit.is_ascii_hexdigit()));
        let is_of_later_release = self.kind == "unknown" && self.position.is_some();
        self.kind == "claim" || is_of_later_release || (names_archived_file && self.kind != "turn")
    }

    /// Fails for a `position` that is the sender's own field, because it would not be stored.
    fn check_position(&self) -> Result<(), String> {
        if let Some(position) = &self.position
            && position.as_str().is_none_or(|text| text.parse::<Position>().is_err())
        {
            return Err("`position` is not stored, and may only be one that `replay` wrote".into());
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
    envelope.check_position().map_err(serde_json::Error::custom)?;
    let Envelope { kind, session, .. } = envelope;
    let fact: Result<Fact, String> = match &*kind {
        "session_started" => Ok(serde_json::from_str::<StartedJson>(line)?.into()),
        "turn" => serde_json::from_str::<TurnJson>(line)?.try_into(),
        "subagent_parent" => serde_json::from_str::<ParentJson>(line)?.try_into(),
        "origin" => Ok(serde_json::from_str::<OriginJson>(line)?.into()),
        _ => Err("`type` must be session_started, turn, subagent_parent or origin".into()),
    };
    Ok(Some(Event::new(&session, fact.map_err(serde_json::Error::custom)?)))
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
    fn from(SessionStarted { at, project, title, .. }: SessionStarted) -> Self {
        Self::new((at, project, title))
    }
}

impl From<StartedJson> for Fact {
    fn from(StartedJson { at, project, title, .. }: StartedJson) -> Self {
        let mut start = SessionStarted::at(at);
        start.project = project;
        start.title = title;
        start.into()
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
    usage: Option<TokensJson>,
});

impl From<Turn> for TurnJson {
    fn from(Turn { id, role, at, mut blocks, model, usage, .. }: Turn) -> Self {
        let (text, blocks) = match &mut blocks[..] {
            [Block::Text(text)] => (Some(std::mem::take(text)), None),
            _ => (None, Some(blocks.into_iter().map(BlockJson::from).collect())),
        };
        Self::new((id, role, at, text, blocks, model, usage.map(TokensJson::from)))
    }
}

impl TryFrom<TurnJson> for Fact {
    type Error = String;

    fn try_from(json: TurnJson) -> Result<Self, String> {
        if json.text.is_some() && json.blocks.is_some() {
            return Err("a turn has `text` or `blocks`, not both".into());
        }
        let mut turn = match json.text {
            Some(text) => Turn::text(json.id, json.role, json.at, text),
            None => Turn::new(json.id, json.role, json.at, Vec::new()),
        };
        for (block, number) in json.blocks.into_iter().flatten().zip(1..) {
            turn.blocks.push(block.try_into().map_err(|why| format!("block {number}: {why}"))?);
        }
        turn.model = json.model;
        turn.usage = json.usage.map(Usage::from);
        Ok(turn.into())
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
    inherits_context: Option<bool>,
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
            Self::new((parent, spawned_by, None, None, None, lifecycle, Some(inherits_context)));
        match group {
            Some(Group::Swarm { swarm_id, item_id }) => {
                json.swarm = Some(SwarmJson { swarm_id, item_id })
            }
            Some(Group::Graph { graph_id, work_id, operator_id }) => {
                json.graph = Some(GraphJson { graph_id, work_id, operator_id })
            }
            Some(Group::Workflow { run_id }) => json.workflow = Some(WorkflowJson { run_id }),
            _ => {}
        }
        json
    }
}

impl TryFrom<ParentJson> for Fact {
    type Error = String;

    fn try_from(json: ParentJson) -> Result<Self, Self::Error> {
        let ParentJson { parent, spawned_by, lifecycle, .. } = json;
        let inherits_context = json.inherits_context.unwrap_or(false);
        let group = match (json.swarm, json.graph, json.workflow) {
            (None, None, None) => None,
            (Some(SwarmJson { swarm_id, item_id }), None, None) => {
                Some(Group::Swarm { swarm_id, item_id })
            }
            (None, Some(GraphJson { graph_id, work_id, operator_id }), None) => {
                Some(Group::Graph { graph_id, work_id, operator_id })
            }
            (None, None, Some(WorkflowJson { run_id })) => Some(Group::Workflow { run_id }),
            _ => {
                return Err(
                    "a subagent is in one of `swarm`, `graph` and `workflow` at most".into()
                );
            }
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
    fn from(Origin { kind, from, turn_id, .. }: Origin) -> Self {
        Self::new((kind, from, turn_id))
    }
}

impl From<OriginJson> for Fact {
    fn from(OriginJson { kind, from, turn_id, .. }: OriginJson) -> Self {
        let mut origin = Origin::new(kind, from);
        origin.turn_id = turn_id;
        origin.into()
    }
}
