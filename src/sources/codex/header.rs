//! What a rollout's first line says of its thread's lineage.

use serde::Deserialize;

use super::line::Payload;
use crate::model::{Attribute, Helper, Lifecycle, SessionId, SubagentParent};
use crate::sources::json::{Object, Raw, Text, parse};
use crate::sources::session::branch_of;
use crate::sources::{ReadResult, SessionWriter};

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Git<'a> {
    branch: Text<'a>,
}

/// What started a thread, if it was no person.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct ThreadSource<'a> {
    /// The name of a helper, or a `Subagent`.
    subagent: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Subagent<'a> {
    thread_spawn: Object<Spawn<'a>>,
    other: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Spawn<'a> {
    parent_thread_id: Text<'a>,
    agent_role: Text<'a>,
    agent_type: Text<'a>,
}

pub(super) fn read(header: &Payload, session: &mut SessionWriter) -> ReadResult {
    session.set_project(&header.cwd);
    session.set_git_branch(header.git.get().map_or("", |git| &git.branch));

    let source = header.source.get().and_then(|source| source.subagent);
    let (helper, subagent): (Text, Subagent) = (parse(source), parse(source));
    let spawn = subagent.thread_spawn.get();
    let role = spawn.and_then(|spawn| spawn.agent_role.get().or(spawn.agent_type.get()));
    if let Some(kind) = role.or(helper.get()).or(subagent.other.get()) {
        session.claim(Attribute::AgentType(kind.into()));
    }
    if helper.is("compact") {
        session.claim(Attribute::Helper(Helper::Compaction));
    }

    let parent = spawn.and_then(|spawn| spawn.parent_thread_id.get());
    match (parent.or(header.parent_thread_id.get()), header.forked_from_id.get()) {
        (Some(parent), forked_from) => {
            let relation = SubagentParent {
                lifecycle: spawn.map(|_| Lifecycle::Background),
                inherits_context: forked_from.is_some(),
                ..SubagentParent::new(SessionId::new(parent)?)
            };
            session.add_parent(relation);
        }
        (None, Some(from)) => session.claim(branch_of(SessionId::new(from)?)),
        (None, None) => {}
    }
    Ok(())
}
