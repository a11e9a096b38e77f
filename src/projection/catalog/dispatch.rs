//! Joins what one file refers to with the place in another that it means, whichever arrives first.
//!
//! That is how a subagent finds the call that dispatched it, and a summary the session it describes.

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use super::numbers::Number;
use super::sessions::{SESSIONS, SessionRow};
use crate::error::Result;
use crate::model::{
    Attribute, CallId, Claim, Cue, CueKey, Landmark, SessionId, SpawnedBy, Task, Time, TitleKind,
    TurnId,
};
use crate::projection::{Table, Tables};

pub(super) const CUES: Table<CueKey, CueRow> = Number::Cues.table();
/// A cue, then each child whose dispatching call depends on it, or once did. No answer comes from
/// it, and it is the one table that differs with how often the catalog was settled.
pub(super) const PENDING_CHILDREN: Table<(CueKey, SessionId), ()> = Number::PendingChildren.table();

/// A prompt that more calls gave says nothing about whose a subagent is, so no more are kept.
const MAX_CALLS_OF_A_PROMPT: usize = 8;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct CueRow {
    /// Sorted, so the best comes first.
    places: Vec<CuePlace>,
    summary: Option<String>,
}

/// The order of the fields decides which of several places a cue means.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct CuePlace {
    inherited: bool,
    at: Option<Time>,
    session: SessionId,
    turn: Option<TurnId>,
    call: Option<CallId>,
    task: Task,
}

/// Who dispatched a subagent, by which call, to do what.
pub(super) struct Dispatch {
    pub parent: SessionId,
    pub spawned_by: Option<SpawnedBy>,
    pub task: Task,
}

impl CueRow {
    /// The sessions that made the call or got the result, as against those that inherited a copy.
    /// Empty if there were too many to keep.
    fn makers(self) -> Vec<SessionId> {
        let last = self.places.get(MAX_CALLS_OF_A_PROMPT - 1);
        if last.is_some_and(|last| last.call != self.places[0].call) {
            return Vec::new();
        }
        self.places
            .into_iter()
            .filter(|place| !place.inherited)
            .map(|place| place.session)
            .collect()
    }
}

/// The sessions in which what a cue refers to happened.
pub(crate) fn makers_of(tables: &Tables, cue: CueKey) -> Result<Vec<SessionId>> {
    Ok(tables.get(CUES, &cue)?.unwrap_or_default().makers())
}

/// Every cue, with its [makers](makers_of).
pub(crate) fn all_makers(
    tables: &Tables,
) -> impl Iterator<Item = Result<(CueKey, Vec<SessionId>)>> {
    tables.scan(CUES, &()).map(|row| row.map(|(cue, row)| (cue, row.makers())))
}

pub(super) fn fold_landmark(
    session: &SessionId,
    landmark: &Landmark,
    unsettled: &mut IndexSet<SessionId>,
    tables: &mut Tables,
) -> Result<()> {
    let key = landmark.cue.key(landmark.family.as_ref());
    let mut row = tables.get(CUES, &key)?.unwrap_or_default();
    let Landmark { inherited, at, turn_id: turn, call_id: call, task, .. } = landmark.clone();
    let place = CuePlace { inherited, at, session: session.clone(), turn, call, task };
    let Err(index) = row.places.binary_search(&place) else { return Ok(()) };
    row.places.insert(index, place);
    if matches!(landmark.cue, Cue::Prompt(_)) {
        row.places.dedup_by(|later, earlier| later.call == earlier.call);
        row.places.truncate(MAX_CALLS_OF_A_PROMPT);
    }
    if landmark.family.is_some() {
        for pending in tables.scan(PENDING_CHILDREN, &key) {
            unsettled.insert(pending?.0.1);
        }
    }
    row.summary.iter().try_for_each(|summary| give_title(tables, session, summary))?;
    tables.put(CUES, &key, &row)
}

pub(super) fn fold_summary(claim: &Claim, tables: &mut Tables) -> Result<()> {
    let Attribute::SummaryOf(turn, summary) = &claim.what else { return Ok(()) };
    let key = Cue::Turn(turn.clone()).key(None);
    let mut row = tables.get(CUES, &key)?.unwrap_or_default();
    row.places.iter().try_for_each(|place| give_title(tables, &place.session, summary))?;
    row.summary = row.summary.max(Some(summary.clone()));
    tables.put(CUES, &key, &row)
}

fn give_title(tables: &mut Tables, session: &SessionId, summary: &str) -> Result<()> {
    tables.update(SESSIONS, session, |row| {
        row.note_title(TitleKind::Summary, (None, 0), summary.into())
    })
}

/// The session that really dispatched `child`, or else the one that it declares, and by which call.
pub(super) fn dispatcher(
    child: &SessionId,
    row: &SessionRow,
    tables: &mut Tables,
) -> Result<Option<Dispatch>> {
    let Some(declared) = &row.declared else { return Ok(None) };
    let mut places = |cue: &Cue| seek(child, cue.key(Some(&declared.parent)), tables);
    let call = match row.dispatch_cue() {
        None => None,
        Some(Cue::Call(call)) => Some(call.clone()),
        Some(cue @ Cue::Prompt(_)) => match <[_; 1]>::try_from(places(cue)?) {
            Ok([only]) => only.call,
            Err(_) => None,
        },
        Some(cue) => places(cue)?.into_iter().next().and_then(|first| first.call),
    };
    let Some(call) = call else {
        let (parent, spawned_by) = (declared.parent.clone(), declared.spawned_by.clone());
        return Ok(Some(Dispatch { parent, spawned_by, task: Task::default() }));
    };

    // A forked agent's own file repeats the call that made it.
    let holder =
        places(&Cue::Call(call.clone()))?.into_iter().find(|place| place.session != *child);
    let (parent, turn_id, task) = match holder.filter(|place| !place.inherited) {
        Some(place) => (place.session, place.turn, place.task),
        None => (declared.parent.clone(), None, Task::default()),
    };
    let spawned_by = Some(SpawnedBy { run_id: None, turn_id, tool_call_id: Some(call) });
    Ok(Some(Dispatch { parent, spawned_by, task }))
}

/// The places that a cue means so far. `child` is settled again when another arrives.
fn seek(child: &SessionId, key: CueKey, tables: &mut Tables) -> Result<Vec<CuePlace>> {
    tables.put(PENDING_CHILDREN, &(key, child.clone()), &())?;
    Ok(tables.get(CUES, &key)?.unwrap_or_default().places)
}
