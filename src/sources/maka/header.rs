//! A session's header, and the three kinds of lineage that it may state.

use serde::{Deserialize, Serialize};

use super::messages::Messages;
use crate::model::{
    Attribute, Group, Lifecycle, Origin, OriginKind, Refusal, SessionId, SpawnedBy, SubagentParent,
    Time, TitleKind,
};
use crate::sources::json::{Count, Flag, Object, Text};
use crate::sources::session::branch_of;
use crate::sources::{Format, ReadResult, SessionWriter};

/// The name of a session that has not been given one.
const UNNAMED: &str = "New Chat";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(super) struct Header<'a> {
    pub created_at: Count,
    last_used_at: Count,
    cwd: Text<'a>,
    name: Text<'a>,
    title_is_manual: Flag,
    subagent_parent: Object<Relation<'a>>,
    subagent_runtime: Object<Runtime<'a>>,
    /// In Maka this alone means a branch.
    parent_session_id: Text<'a>,
    branch_of_turn_id: Text<'a>,
    revision_parent_session_id: Text<'a>,
    revision_of_turn_id: Text<'a>,
    revision_root_session_id: Text<'a>,
    revision_index: Count,
    conversation_copy: Object<Copied<'a>>,
    external_origin: Object<Copied<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Relation<'a> {
    kind: Text<'a>,
    parent_session_id: Text<'a>,
    spawned_by: Object<Ids<'a>>,
    swarm: Object<Ids<'a>>,
    graph: Object<Ids<'a>>,
    lifecycle: Text<'a>,
}

/// The ids of a spawning step, a swarm or a graph.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Ids<'a> {
    parent_run_id: Text<'a>,
    parent_turn_id: Text<'a>,
    tool_call_id: Text<'a>,
    swarm_id: Text<'a>,
    item_id: Text<'a>,
    graph_id: Text<'a>,
    work_id: Text<'a>,
    operator_id: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Runtime<'a> {
    agent_name: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Copied<'a> {
    kind: Text<'a>,
    source_session_id: Text<'a>,
    source_turn_id: Text<'a>,
}

/// Whose work a session's messages are.
#[derive(Default, Clone, Copy, Serialize, Deserialize)]
pub(super) enum History {
    /// It is a branch or a revision, or its header lies elsewhere.
    #[default]
    MaybeCopied,
    /// Another agent's up to this time, when the session was imported.
    ImportedUntil(Option<Time>),
    Own,
}

impl Header<'_> {
    pub fn read(&self, session: &mut SessionWriter) -> ReadResult<History> {
        session.set_project(&self.cwd);
        let relation = self.subagent_parent.get();
        let renamed = self.last_used_at.time();
        if self.title_is_manual.0 {
            session.add_title(renamed, TitleKind::Custom, &self.name);
        } else if relation.is_none() && !self.name.is(UNNAMED) {
            session.add_title(renamed, TitleKind::Generated, &self.name);
        }
        for (is_broken, rule) in self.lineage_checks() {
            if is_broken {
                session.report(format!("lineage that Maka refuses: {rule}"));
            }
        }
        if let Some(relation) = relation {
            session.add_parent(relation.parent()?);
            // A child is named for its kind of agent.
            let runtime =
                self.subagent_runtime.get().and_then(|runtime| runtime.agent_name.owned());
            if let Some(kind) = runtime.or(self.name.owned()) {
                session.claim(Attribute::AgentType(kind));
            }
        }
        // A subagent with an origin is reported by the catalog, which sees both.
        if let Some(origin) = self.origin()? {
            session.claim(Attribute::Origin(origin));
            return Ok(History::MaybeCopied);
        }
        let Some(import) = self.external_origin.get() else { return Ok(History::Own) };
        session.claim(branch_of(SessionId::new(&*import.source_session_id)?));
        Ok(History::ImportedUntil(self.created_at.time()))
    }

    /// A revision of a branch has the branch's fields too.
    fn origin(&self) -> Result<Option<Origin>, Refusal> {
        let stated = [
            (OriginKind::Revision, &self.revision_parent_session_id, &self.revision_of_turn_id),
            (OriginKind::Branch, &self.parent_session_id, &self.branch_of_turn_id),
        ];
        let copied = self.conversation_copy.get().map(|copy| {
            let is_revision = copy.kind.is("revision");
            let kind = if is_revision { OriginKind::Revision } else { OriginKind::Branch };
            (kind, &copy.source_session_id, &copy.source_turn_id)
        });
        let found = stated.into_iter().chain(copied).find(|(_, from, _)| !from.is_empty());
        let Some((kind, from, turn)) = found else { return Ok(None) };
        let from = Messages::session_id(from)?;
        Ok(Some(Origin { kind, from, turn_id: turn.parse().ok() }))
    }

    /// What Maka itself refuses in a header, each after whether this header has it.
    fn lineage_checks(&self) -> [(bool, &'static str); 7] {
        let relation = self.subagent_parent.get();
        let is_revision = !self.revision_parent_session_id.is_empty();
        let is_branch_copy =
            self.conversation_copy.get().is_some_and(|copy| copy.kind.is("branch"));
        let has_revision_fields = self.revision_index.0 > 0
            || !self.revision_root_session_id.is_empty()
            || !self.revision_of_turn_id.is_empty();
        let is_stray_turn = !self.branch_of_turn_id.is_empty() && self.parent_session_id.is_empty();
        let is_unknown_kind = relation.is_some_and(|relation| !relation.kind.is("subagent"));
        let lacks_step = relation.is_some_and(|relation| relation.spawned_by.0.is_none());
        let has_two_groups =
            relation.is_some_and(|it| it.swarm.0.is_some() && it.graph.0.is_some());
        let is_stray_runtime = relation.is_none() && self.subagent_runtime.0.is_some();
        [
            (has_revision_fields && !is_revision, "only a part of a revision's fields"),
            (is_stray_turn, "only a part of a branch's fields"),
            (is_unknown_kind, "a relation of unknown kind"),
            (lacks_step, "a subagent without its spawning step"),
            (has_two_groups, "both a swarm and a graph"),
            (is_stray_runtime, "a subagent's runtime without a parent"),
            (is_revision && is_branch_copy, "a branch's copy in a revision"),
        ]
    }
}

impl Relation<'_> {
    fn parent(&self) -> Result<SubagentParent, Refusal> {
        let swarm = self.swarm.get().map(|ids| Group::Swarm {
            swarm_id: ids.swarm_id.to_string(),
            item_id: ids.item_id.to_string(),
        });
        let graph = self.graph.get().map(|ids| Group::Graph {
            graph_id: ids.graph_id.to_string(),
            work_id: ids.work_id.to_string(),
            operator_id: ids.operator_id.to_string(),
        });
        let relation = SubagentParent {
            spawned_by: self.spawned_by.get().map(|ids| SpawnedBy {
                run_id: ids.parent_run_id.parse().ok(),
                turn_id: ids.parent_turn_id.parse().ok(),
                tool_call_id: ids.tool_call_id.parse().ok(),
            }),
            group: swarm.or(graph),
            lifecycle: match &*self.lifecycle {
                "foreground" => Some(Lifecycle::Foreground),
                "background" => Some(Lifecycle::Background),
                _ => None,
            },
            ..SubagentParent::new(Messages::session_id(&self.parent_session_id)?)
        };
        relation.check_ids().map(|()| relation)
    }
}
