//! How the log encodes the public types.
//!
//! Each has a mirror here, and only the mirror decides the bytes. So a public type can change its
//! fields, its order and its own serde form. If it gains a field or a variant, this file stops
//! compiling until it says how that is stored.
//!
//! postcard writes neither names nor types. Never add, reorder or retype a mirror's fields or
//! variants: `golden.rs` pins the bytes.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{
    Block, CallId, Claim, Fact, Group, Helper, ImportedTurn, Landmark, Lifecycle, Origin,
    OriginKind, Response, Role, RunId, SessionId, SessionStarted, Span, SpawnedBy, SubagentParent,
    Tagged, Time, Turn, TurnId, Usage,
};

/// A type that has an encoding in the log. A field gets it with `#[serde(with = "Stored")]`.
pub(crate) trait Stored: Sized {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error>;
    fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error>;
}

/// Gives serde a value in the log's encoding. Digests and sizes of facts and turns go through it.
pub(crate) struct AsStored<T>(pub T);

impl<T: Stored> Serialize for AsStored<&T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Stored::serialize(self.0, serializer)
    }
}

impl<'de, T: Stored> Deserialize<'de> for AsStored<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        T::deserialize(deserializer).map(AsStored)
    }
}

impl<T: Stored> Stored for Option<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.as_ref().map(AsStored).serialize(serializer)
    }

    fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value: Option<AsStored<T>> = Deserialize::deserialize(deserializer)?;
        Ok(value.map(|value| value.0))
    }
}

impl<T: Stored> Stored for Vec<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter().map(AsStored))
    }

    fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let items: Vec<AsStored<T>> = Deserialize::deserialize(deserializer)?;
        // The items have the same layout, so this reuses the allocation.
        Ok(items.into_iter().map(|item| item.0).collect())
    }
}

impl<T: Stored> Stored for Box<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        T::serialize(self, serializer)
    }

    fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        T::deserialize(deserializer).map(Box::new)
    }
}

macro_rules! stored_as {
    ($($public:ident => $mirror:ident,)*) => {$(
        impl Stored for $public {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                $mirror::serialize(self, serializer)
            }

            fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                $mirror::deserialize(deserializer)
            }
        }
    )*};
}

stored_as! {
    Fact => StoredFact,
    SessionStarted => StoredStart,
    Role => StoredRole,
    Block => StoredBlock,
    Usage => StoredUsage,
    SubagentParent => StoredParent,
    SpawnedBy => StoredSpawnedBy,
    Group => StoredGroup,
    Lifecycle => StoredLifecycle,
    Origin => StoredOrigin,
    OriginKind => StoredOriginKind,
    ImportedTurn => StoredImportedTurn,
    Response => StoredResponse,
    Helper => StoredHelper,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Fact")]
enum StoredFact {
    SessionStarted(#[serde(with = "Stored")] SessionStarted),
    Turn(#[serde(with = "Stored")] Turn),
    SubagentParent(#[serde(with = "Stored")] Box<SubagentParent>),
    Origin(#[serde(with = "Stored")] Origin),
    ImportedTurn(#[serde(with = "Stored")] ImportedTurn),
    Response(#[serde(with = "Stored")] Response),
    // These have no public fields, so they need no mirrors.
    Claim(Claim),
    Landmark(Landmark),
    Unknown(Tagged),
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "SessionStarted")]
struct StoredStart {
    at: Time,
    project: Option<String>,
    title: Option<String>,
}

impl Stored for Turn {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { id, role, at, blocks, model, usage, unknown_fields } = self;
        let end = match (*usage, &unknown_fields[..]) {
            (None, []) => TurnEnd::Nothing,
            (Some(usage), []) => TurnEnd::Usage(usage),
            (usage, fields) => TurnEnd::Fields(usage, fields),
        };
        (id, AsStored(role), at, AsStored(blocks), model, end).serialize(serializer)
    }

    fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (id, AsStored(role), at, AsStored(blocks), model, end) =
            Deserialize::deserialize(deserializer)?;
        let (usage, unknown_fields) = match end {
            TurnEnd::Nothing => (None, Vec::new()),
            TurnEnd::Usage(usage) => (Some(usage), Vec::new()),
            TurnEnd::Fields(usage, fields) => (usage, fields),
        };
        Ok(Self { id, role, at, blocks, model, usage, unknown_fields })
    }
}

/// The first two variants have the bytes of the optional usage with which format 1 ends a turn.
#[derive(Serialize, Deserialize)]
enum TurnEnd<Fields> {
    Nothing,
    Usage(#[serde(with = "Stored")] Usage),
    Fields(#[serde(with = "Stored")] Option<Usage>, Fields),
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Role")]
enum StoredRole {
    User,
    Assistant,
    Tool,
    System,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Block")]
enum StoredBlock {
    Text(String),
    Thinking(String),
    ToolCall { id: Option<CallId>, name: String, input: String },
    ToolResult { call: Option<CallId>, text: String, is_error: bool },
    Media(String),
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Usage")]
struct StoredUsage {
    input_tokens: u64,
    output_tokens: u64,
    cache_write_tokens: u64,
    cache_read_tokens: u64,
    cache_write_1h_tokens: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "SubagentParent")]
struct StoredParent {
    parent: SessionId,
    #[serde(with = "Stored")]
    spawned_by: Option<SpawnedBy>,
    #[serde(with = "Stored")]
    group: Option<Group>,
    #[serde(with = "Stored")]
    lifecycle: Option<Lifecycle>,
    inherits_context: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "SpawnedBy")]
struct StoredSpawnedBy {
    run_id: Option<RunId>,
    turn_id: Option<TurnId>,
    tool_call_id: Option<CallId>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Group")]
enum StoredGroup {
    Swarm { swarm_id: String, item_id: String },
    Graph { graph_id: String, work_id: String, operator_id: String },
    Workflow { run_id: RunId },
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Lifecycle")]
enum StoredLifecycle {
    Foreground,
    Background,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Origin")]
struct StoredOrigin {
    #[serde(with = "Stored")]
    kind: OriginKind,
    from: SessionId,
    turn_id: Option<TurnId>,
}

/// `replay` prints these names as part of a claim.
#[derive(Serialize, Deserialize)]
#[serde(remote = "OriginKind", rename_all = "snake_case")]
enum StoredOriginKind {
    Branch,
    Revision,
}

/// `replay` prints these names as part of a claim.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Helper", rename_all = "snake_case")]
enum StoredHelper {
    Warmup,
    Compaction,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "ImportedTurn")]
struct StoredImportedTurn {
    id: TurnId,
    #[serde(with = "Stored")]
    role: Role,
    at: Option<Time>,
    record: Span,
    part: u32,
    revision: u64,
    is_error: bool,
    overflow: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Response")]
struct StoredResponse {
    key: String,
    model: Option<String>,
    at: Option<Time>,
    #[serde(with = "Stored")]
    usage: Usage,
    unfinished: bool,
    inherited: bool,
    requested_by: Option<SessionId>,
}
