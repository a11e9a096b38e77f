//! The four tables: what a row of each is, and its columns.

use std::sync::Arc;

use kinlog::usage::{Cost, CountedResponse};
use kinlog::{CallId, Group, Helper, OriginKind, Role, Session, SpawnedBy, Time, TurnId, Usage};

use super::columns::Cell::{Count, Dollars, Flag, Instant, Json, Text};
use super::columns::Column;

/// A session, and how far below its root it is.
pub struct Placed {
    pub session: Session,
    pub depth: u64,
}

impl Placed {
    fn spawned_by(&self) -> Option<&SpawnedBy> {
        self.session.spawned_by.as_ref()
    }
}

/// A row of any table belongs to a session.
pub struct Row<T> {
    pub placed: Arc<Placed>,
    pub item: T,
}

impl<T> Row<T> {
    fn session(&self) -> &Session {
        &self.placed.session
    }
}

pub trait Item: Sized + Send + 'static {
    const TABLE: &str;

    /// Those that follow the lineage.
    fn columns() -> Vec<Column<Row<Self>>>;
}

pub fn columns<T: Item>() -> Vec<Column<Row<T>>> {
    let lineage: [Column<Row<T>>; _] = [
        ("session_id", Text(|row| Some(&row.session().id))),
        ("parent_session_id", Text(|row| row.session().parent.as_deref())),
        ("root_session_id", Text(|row| Some(&row.session().root))),
        ("depth", Count(|row| Some(row.placed.depth))),
        ("spawned_by_call_id", Text(|row| row.placed.spawned_by()?.tool_call_id.as_deref())),
        ("source", Text(|row| Some(&row.session().source))),
        ("project_path", Text(|row| row.session().project.as_deref())),
    ];
    lineage.into_iter().chain(T::columns()).collect()
}

/// Something that used tokens, and what those cost.
pub struct Priced<T> {
    pub what: T,
    pub usage: Usage,
    pub cost: Cost,
}

fn price_columns<T>() -> [Column<Row<Priced<T>>>; 7] {
    [
        ("input_tokens", Count(|row| Some(row.item.usage.input_tokens))),
        ("output_tokens", Count(|row| Some(row.item.usage.output_tokens))),
        ("cache_write_tokens", Count(|row| Some(row.item.usage.cache_write_tokens))),
        ("cache_write_1h_tokens", Count(|row| Some(row.item.usage.cache_write_1h_tokens))),
        ("cache_read_tokens", Count(|row| Some(row.item.usage.cache_read_tokens))),
        ("cost_usd", Dollars(|row| row.item.cost.amount)),
        ("cost_is_floor", Flag(|row| Some(row.item.cost.is_floor()))),
    ]
}

/// What a session's row has beyond the session.
pub struct SessionItem {
    /// A JSON array.
    pub machines: String,
}

impl Item for Priced<SessionItem> {
    const TABLE: &str = "sessions";

    fn columns() -> Vec<Column<Row<Self>>> {
        let own: [Column<Row<Self>>; _] = [
            ("spawned_by_turn_id", Text(|row| row.placed.spawned_by()?.turn_id.as_deref())),
            ("spawned_by_run_id", Text(|row| row.placed.spawned_by()?.run_id.as_deref())),
            ("parent_missing", Flag(|row| Some(row.session().parent_missing))),
            ("group_id", Text(|row| row.session().group.as_ref().and_then(group_id))),
            ("origin_kind", Text(|row| Some(origin_kind(row.session().origin.as_ref()?.kind)))),
            ("origin_session_id", Text(|row| Some(&row.session().origin.as_ref()?.from))),
            ("title", Text(|row| row.session().title.as_deref())),
            ("project_name", Text(|row| row.session().project_name())),
            ("git_branch", Text(|row| row.session().git_branch.as_deref())),
            ("model", Text(|row| row.session().model.as_deref())),
            ("agent_type", Text(|row| row.session().agent_type.as_deref())),
            ("helper", Text(|row| row.session().helper.map(helper))),
            ("machines", Json(|row| Some(&row.item.what.machines))),
            ("started_at", Instant(|row| Some(row.session().started_at))),
            ("ended_at", Instant(|row| Some(row.session().ended_at))),
            ("turn_count", Count(|row| Some(row.session().turn_count))),
            ("subagent_count", Count(|row| Some(row.session().subagent_count))),
            ("descendant_count", Count(|row| Some(row.session().descendant_count))),
            ("has_error", Flag(|row| Some(row.session().has_error))),
        ];
        own.into_iter().chain(price_columns()).collect()
    }
}

fn group_id(group: &Group) -> Option<&str> {
    match group {
        Group::Swarm { swarm_id: id, .. } | Group::Graph { graph_id: id, .. } => Some(id),
        Group::Workflow { run_id } => Some(run_id),
        _ => None,
    }
}

fn origin_kind(kind: OriginKind) -> &'static str {
    match kind {
        OriginKind::Branch => "branch",
        OriginKind::Revision => "revision",
    }
}

fn helper(helper: Helper) -> &'static str {
    match helper {
        Helper::Warmup => "warmup",
        Helper::Compaction => "compaction",
    }
}

impl Item for Priced<CountedResponse> {
    const TABLE: &str = "responses";

    fn columns() -> Vec<Column<Row<Self>>> {
        let own: [Column<Row<Self>>; _] = [
            ("response_key", Text(|row| Some(&row.item.what.key))),
            ("standing", Count(|row| Some(row.item.what.standing.into()))),
            ("occurred_at", Instant(|row| row.item.what.at)),
            ("model", Text(|row| row.item.what.model.as_deref())),
        ];
        own.into_iter().chain(price_columns()).collect()
    }
}

/// Which turn of its session a row is, or comes from.
#[derive(Clone)]
pub struct TurnStamp {
    pub id: TurnId,
    pub ordinal: u64,
    pub at: Time,
}

pub struct TurnItem {
    pub turn: TurnStamp,
    pub role: Role,
    pub model: Option<String>,
    pub text: Option<String>,
    pub thinking: Option<String>,
    pub tool_calls: u64,
    pub has_error: bool,
}

impl Item for TurnItem {
    const TABLE: &str = "turns";

    fn columns() -> Vec<Column<Row<Self>>> {
        vec![
            ("turn_id", Text(|row| Some(&row.item.turn.id))),
            ("ordinal", Count(|row| Some(row.item.turn.ordinal))),
            ("occurred_at", Instant(|row| Some(row.item.turn.at))),
            ("role", Text(|row| Some(row.item.role.name()))),
            ("model", Text(|row| row.item.model.as_deref())),
            ("text", Text(|row| row.item.text.as_deref())),
            ("thinking", Text(|row| row.item.thinking.as_deref())),
            ("tool_call_count", Count(|row| Some(row.item.tool_calls))),
            ("has_error", Flag(|row| Some(row.item.has_error))),
        ]
    }
}

/// A call with its result. A transcript may lack either.
pub struct CallItem {
    pub turn: TurnStamp,
    /// Which block of that turn it is.
    pub block: u64,
    pub id: Option<CallId>,
    pub request: Option<Request>,
    pub answer: Option<Answer>,
}

pub struct Request {
    pub tool: String,
    pub input: String,
}

pub struct Answer {
    pub at: Time,
    pub text: String,
    pub is_error: bool,
}

impl Item for CallItem {
    const TABLE: &str = "tool_calls";

    fn columns() -> Vec<Column<Row<Self>>> {
        vec![
            ("turn_id", Text(|row| Some(&row.item.turn.id))),
            ("ordinal", Count(|row| Some(row.item.turn.ordinal))),
            ("block", Count(|row| Some(row.item.block))),
            ("occurred_at", Instant(|row| Some(row.item.turn.at))),
            ("call_id", Text(|row| row.item.id.as_deref())),
            ("tool", Text(|row| Some(&row.item.request.as_ref()?.tool))),
            ("input", Json(|row| Some(&row.item.request.as_ref()?.input))),
            ("result", Text(|row| Some(&row.item.answer.as_ref()?.text))),
            ("result_at", Instant(|row| Some(row.item.answer.as_ref()?.at))),
            ("is_error", Flag(|row| Some(row.item.answer.as_ref()?.is_error))),
        ]
    }
}
