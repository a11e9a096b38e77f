//! What a rollout's first line says of its thread's lineage.

use serde::Deserialize;

use super::line::Payload;
use crate::model::{Helper, Lifecycle, Origin, OriginKind, Revealed, SessionId, SubagentParent};
use crate::sources::conversation::Conversation;
use crate::sources::json::{Object, Raw, Text, parse};
use crate::sources::{Output, Unreadable};

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Git<'a> {
    branch: Text<'a>,
}

/// What started a thread, if it was no person.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Origins<'a> {
    /// The name of a chore, or a `Subagent`.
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

pub(super) fn read(
    header: &Payload,
    talk: &mut Conversation,
    out: &mut Output,
) -> Result<(), Unreadable> {
    talk.note_workplace(&header.cwd, header.git.get().map_or("", |git| &git.branch), out);

    let source = header.source.get().and_then(|source| source.subagent);
    let (chore, subagent): (Text, Subagent) = (parse(source), parse(source));
    let spawn = subagent.thread_spawn.get();
    let role = spawn.and_then(|spawn| spawn.agent_role.get().or(spawn.agent_type.get()));
    if let Some(kind) = role.or(chore.get()).or(subagent.other.get()) {
        talk.claim(Revealed::AgentType(kind.into()), out);
    }
    if chore.is("compact") {
        talk.claim(Revealed::Helper(Helper::Compaction), out);
    }

    let parent = spawn.and_then(|spawn| spawn.parent_thread_id.get());
    match (parent.or(header.parent_thread_id.get()), header.forked_from_id.get()) {
        (Some(parent), forked_from) => {
            let relation = SubagentParent {
                lifecycle: spawn.map(|_| Lifecycle::Background),
                inherits_context: forked_from.is_some(),
                ..SubagentParent::new(SessionId::new(parent)?)
            };
            out.fact(&talk.id, relation);
        }
        (None, Some(from)) => {
            let from = SessionId::new(from)?;
            let origin = Origin { kind: OriginKind::Branch, from, turn_id: None };
            talk.claim(Revealed::Origin(origin), out);
        }
        (None, None) => {}
    }
    Ok(())
}
