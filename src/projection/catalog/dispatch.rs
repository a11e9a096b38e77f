//! Joins what one file refers to with the place in another that it means, whichever arrives first.
//!
//! That is how a subagent finds the call that dispatched it, and a summary the session it describes.

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use super::schema::{CUES, SEEKERS, SESSIONS};
use super::sessions::SessionRow;
use crate::error::Result;
use crate::model::{
    CallId, Claim, Cue, Landmark, Revealed, SessionId, SpawnedBy, Task, Time, TitleKind, TurnId,
    codec,
};
use crate::projection::Tables;

pub(crate) type CueKey = [u8; 12];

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

fn key(family: Option<&SessionId>, cue: &Cue) -> CueKey {
    let name = match cue {
        Cue::Call(call) => call.as_bytes(),
        Cue::Run(run) => run.as_bytes(),
        Cue::Prompt(hash) => hash,
        Cue::Turn(turn) => turn.as_bytes(),
    };
    codec::digest(&[family.map_or(&[], |family| family.as_bytes()), &[cue.sureness()], name])
}

pub(super) fn fold_landmark(
    session: &SessionId,
    landmark: &Landmark,
    unsettled: &mut IndexSet<SessionId>,
    tables: &mut Tables,
) -> Result<()> {
    let key = key(landmark.family.as_ref(), &landmark.cue);
    let mut row = tables.get(CUES, &key)?.unwrap_or_default();
    let Landmark { inherited, at, turn_id: turn, call_id: call, task, .. } = landmark.clone();
    let place = CuePlace { inherited, at, session: session.clone(), turn, call, task };
    let Err(index) = row.places.binary_search(&place) else { return Ok(()) };
    row.places.insert(index, place);
    if matches!(landmark.cue, Cue::Prompt(_)) {
        // Two calls make a prompt useless as a cue, so a third need not be kept.
        row.places.dedup_by(|later, earlier| later.call == earlier.call);
        row.places.truncate(2);
    }
    if landmark.family.is_some() {
        for seeker in tables.scan(SEEKERS, &key) {
            unsettled.insert(seeker?.0.1);
        }
    }
    row.summary.iter().try_for_each(|summary| give_title(tables, session, summary))?;
    tables.put(CUES, &key, &row)
}

pub(super) fn fold_summary(claim: &Claim, tables: &mut Tables) -> Result<()> {
    let Revealed::SummaryOf(turn, summary) = &claim.what else { return Ok(()) };
    let key = key(None, &Cue::Turn(turn.clone()));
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
    let mut places = |cue: &Cue| seek(child, key(Some(&declared.parent), cue), tables);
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
    tables.put(SEEKERS, &(key, child.clone()), &())?;
    Ok(tables.get(CUES, &key)?.unwrap_or_default().places)
}
