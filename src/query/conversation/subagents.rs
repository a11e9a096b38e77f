//! Where a session's children stand in its conversation.
//!
//! A child stands at the call that dispatched it. If it names only a turn, it follows that turn, and
//! if it names neither, it stands where it started. One whose call or turn the conversation lacks
//! comes at the end.

use foldhash::HashMap;

use super::index::CallIndex;
use crate::model::{CallId, SessionId, Time, Turn, TurnId};
use crate::store::Session;

/// A child's start and id. They sort in the order in which children are listed.
pub(super) type Child = (Time, SessionId);

#[derive(Debug, Default)]
pub(super) struct Subagents {
    by_call: HashMap<CallId, Vec<Child>>,
    by_turn: HashMap<TurnId, Vec<Child>>,
    by_time: Vec<Child>,
}

impl Subagents {
    /// `children` are in the order in which they started.
    pub fn new<'a>(children: impl IntoIterator<Item = &'a Session>) -> Self {
        let mut subagents = Self::default();
        for child in children {
            let by = child.spawned_by.clone().unwrap_or_default();
            let siblings = match (by.tool_call_id, by.turn_id) {
                (Some(call), _) => subagents.by_call.entry(call).or_default(),
                (None, Some(turn)) => subagents.by_turn.entry(turn).or_default(),
                (None, None) => &mut subagents.by_time,
            };
            siblings.push((child.started_at, child.id.clone()));
        }
        subagents
    }

    pub fn of_call(&self, call: &CallId) -> &[Child] {
        self.by_call.get(call).map_or(&[], Vec::as_slice)
    }

    /// Those that stand between two turns. There is no turn before the first, or after the last.
    pub fn between(&self, before: Option<&Turn>, after: Option<&Turn>) -> Vec<Child> {
        let started_before = |turn: &Turn| self.by_time.partition_point(|(at, _)| *at < turn.at);
        let range =
            before.map_or(0, started_before)..after.map_or(self.by_time.len(), started_before);
        let of_turn = before.and_then(|turn| self.by_turn.get(&turn.id));
        let by_time = self.by_time.get(range).unwrap_or_default();
        of_turn.into_iter().flatten().chain(by_time).cloned().collect()
    }

    /// Those whose call or turn has not been read. Once all turns have, they belong at the end.
    pub fn unplaced(&self, index: &CallIndex) -> Vec<Child> {
        let by_call = self.by_call.iter().filter(|(call, _)| !index.has_seen_call(call));
        let by_turn = self.by_turn.iter().filter(|(turn, _)| !index.has_seen_turn(turn));
        let groups = by_call.map(|(_, group)| group).chain(by_turn.map(|(_, group)| group));
        let mut unplaced: Vec<_> = groups.flatten().cloned().collect();
        unplaced.sort();
        unplaced
    }
}
