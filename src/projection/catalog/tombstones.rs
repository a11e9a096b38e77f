//! The tombstones, and the sessions that they keep out.

use super::numbers::Number;
use crate::error::Result;
use crate::model::{Entry, SessionHash, SessionId, Tombstone};
use crate::projection::{Table, Tables};
use crate::sources::family_of;

/// Lifted ones too, each as the entry that holds all that is known of it.
const TOMBSTONES: Table<[u8; 8], Entry> = Number::Tombstones.table();
/// A session's hash, then each standing tombstone that knows it.
const FORGOTTEN: Table<([u8; 16], [u8; 8]), ()> = Number::Forgotten.table();

pub(super) fn fold(entry: &Entry, tables: &mut Tables) -> Result<()> {
    let Some(copy) = entry.tombstone() else { return Ok(()) };
    let Some(tombstone) = changed_by(tables, &copy)? else { return Ok(()) };
    let id = tombstone.id.0;
    for session in &tombstone.sessions {
        if tombstone.is_lifted {
            tables.remove(FORGOTTEN, &(session.0, id));
        } else {
            tables.put(FORGOTTEN, &(session.0, id), &())?;
        }
    }
    tables.put(TOMBSTONES, &id, &tombstone.into())
}

/// The stored tombstone of which `copy` is a copy.
pub(crate) fn stored(tables: &Tables, copy: &Tombstone) -> Result<Option<Tombstone>> {
    Ok(tables.get(TOMBSTONES, &copy.id.0)?.and_then(|entry| entry.tombstone()))
}

/// A tombstone as it is once the store has taken in `copy`, unless that changes nothing.
fn changed_by(tables: &Tables, copy: &Tombstone) -> Result<Option<Tombstone>> {
    let Some(known) = stored(tables, copy)? else { return Ok(Some(copy.clone())) };
    let mut merged = known.clone();
    merged.absorb(copy);
    Ok((merged != known).then_some(merged))
}

/// What the log needs in order to take in `copies`. It is empty if they are nothing new.
pub(crate) fn entries_for(tables: &Tables, copies: &[Tombstone]) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for copy in copies {
        if changed_by(tables, copy)?.is_some() {
            entries.push(copy.clone().into());
        }
    }
    Ok(entries)
}

/// Lifted ones too.
pub(crate) fn all(tables: &Tables) -> Result<Vec<Tombstone>> {
    let mut all = Vec::new();
    for row in tables.scan(TOMBSTONES, &()) {
        all.extend(row?.1.tombstone());
    }
    Ok(all)
}

pub(crate) fn standing(tables: &Tables) -> Result<Vec<Tombstone>> {
    Ok(all(tables)?.into_iter().filter(|tombstone| !tombstone.is_lifted).collect())
}

pub(crate) fn is_forgotten(tables: &Tables, session: &SessionId) -> Result<bool> {
    for id in [session].into_iter().chain(&family_of(session)) {
        if tables.scan(FORGOTTEN, &SessionHash::of(id).0).next().transpose()?.is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}
