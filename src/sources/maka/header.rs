//! A session's header, and the three kinds of lineage that it may state.

use serde::{Deserialize, Serialize};

use super::messages::Messages;
use crate::model::{
    Group, Lifecycle, Origin, OriginKind, Refusal, Revealed, SessionId, SpawnedBy, SubagentParent,
    Time, TitleKind, TurnId,
};
use crate::sources::conversation::{Conversation, Format};
use crate::sources::json::{Count, Flag, Object, Text};
use crate::sources::{Output, Unreadable};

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
    pub fn read(&self, talk: &mut Conversation, out: &mut Output) -> Result<History, Unreadable> {
        talk.note_workplace(&self.cwd, "", out);
        let relation = self.subagent_parent.get();
        let renamed = self.last_used_at.time();
        if self.title_is_manual.0 {
            out.title(&talk.id, renamed, TitleKind::Custom, &self.name);
        } else if relation.is_none() && !self.name.is(UNNAMED) {
            out.title(&talk.id, renamed, TitleKind::Generated, &self.name);
        }
        out.doubts.extend(self.faults().map(|fault| format!("lineage that Maka refuses: {fault}")));
        if let Some(relation) = relation {
            out.fact(&talk.id, relation.stated()?);
            // A child is named for its kind of agent.
            let runtime =
                self.subagent_runtime.get().and_then(|runtime| runtime.agent_name.owned());
            if let Some(kind) = runtime.or(self.name.owned()) {
                talk.claim(Revealed::AgentType(kind), out);
            }
        }
        // A subagent with an origin is reported where lineage is settled.
        if let Some(origin) = self.origin()? {
            talk.claim(Revealed::Origin(origin), out);
            return Ok(History::MaybeCopied);
        }
        let Some(import) = self.external_origin.get() else { return Ok(History::Own) };
        let from = SessionId::new(&*import.source_session_id)?;
        talk.claim(Revealed::Origin(Origin { kind: OriginKind::Branch, from, turn_id: None }), out);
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
        Ok(Some(Origin {
            kind,
            from: Messages::session(from)?,
            turn_id: TurnId::new(&**turn).ok(),
        }))
    }

    fn faults(&self) -> impl Iterator<Item = &'static str> {
        let relation = self.subagent_parent.get();
        let is_revision = !self.revision_parent_session_id.is_empty();
        let is_branch_copy =
            self.conversation_copy.get().is_some_and(|copy| copy.kind.is("branch"));
        let has_revision_fields = self.revision_index.0 > 0
            || !self.revision_root_session_id.is_empty()
            || !self.revision_of_turn_id.is_empty();
        let is_stray_turn = !self.branch_of_turn_id.is_empty() && self.parent_session_id.is_empty();
        let checks = [
            (has_revision_fields && !is_revision, "only a part of a revision's fields"),
            (is_stray_turn, "only a part of a branch's fields"),
            (
                relation.is_some_and(|relation| !relation.kind.is("subagent")),
                "a relation of unknown kind",
            ),
            (
                relation.is_some_and(|relation| relation.spawned_by.0.is_none()),
                "a subagent without its spawning step",
            ),
            (
                relation.is_some_and(|relation| {
                    relation.swarm.0.is_some() && relation.graph.0.is_some()
                }),
                "both a swarm and a graph",
            ),
            (
                relation.is_none() && self.subagent_runtime.0.is_some(),
                "a subagent's runtime without a parent",
            ),
            (is_revision && is_branch_copy, "a branch's copy in a revision"),
        ];
        checks.into_iter().filter_map(|(is_faulty, fault)| is_faulty.then_some(fault))
    }
}

impl Relation<'_> {
    fn stated(&self) -> Result<SubagentParent, Refusal> {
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
            ..SubagentParent::new(Messages::session(&self.parent_session_id)?)
        };
        relation.check_ids().map(|()| relation)
    }
}
