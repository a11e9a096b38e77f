//! The tombstones, and the sessions that they keep out.

use crate::error::Result;
use crate::model::{SessionHash, Tombstone, TombstoneId};
use crate::projection::{Table, Tables};

/// Lifted ones too.
const TOMBSTONES: Table<[u8; 8], Tombstone> = Table::new(200);
/// A session's hash, then each standing tombstone that knows it.
const BURIED: Table<([u8; 16], [u8; 8]), ()> = Table::new(201);

pub(super) fn fold(copy: &Tombstone, tables: &mut Tables) -> Result<()> {
    let Some(tombstone) = news(tables, copy)? else { return Ok(()) };
    for session in &tombstone.sessions {
        let key = (session.0, tombstone.id.0);
        if tombstone.is_lifted {
            tables.remove(BURIED, &key);
        } else {
            tables.put(BURIED, &key, &())?;
        }
    }
    tables.put(TOMBSTONES, &tombstone.id.0, &tombstone)
}

/// A tombstone as it is once the store has taken in `copy`.
pub(crate) fn merged(tables: &Tables, copy: &Tombstone) -> Result<Tombstone> {
    let mut tombstone = copy.clone();
    get(tables, copy.id)?.iter().for_each(|known| tombstone.absorb(known));
    Ok(tombstone)
}

/// As [`merged`], unless `copy` changes nothing.
pub(crate) fn news(tables: &Tables, copy: &Tombstone) -> Result<Option<Tombstone>> {
    let merged = Some(merged(tables, copy)?);
    Ok(if merged == get(tables, copy.id)? { None } else { merged })
}

pub(crate) fn get(tables: &Tables, id: TombstoneId) -> Result<Option<Tombstone>> {
    tables.get(TOMBSTONES, &id.0)
}

/// Lifted ones too.
pub(crate) fn all(tables: &Tables) -> Result<Vec<Tombstone>> {
    tables.scan(TOMBSTONES, &()).map(|row| Ok(row?.1)).collect()
}

pub(crate) fn any_stands(tables: &Tables) -> Result<bool> {
    Ok(tables.scan(BURIED, &()).next().transpose()?.is_some())
}

/// A standing tombstone that knows the session.
pub(crate) fn covering(tables: &Tables, session: &str) -> Result<Option<TombstoneId>> {
    let first = tables.scan(BURIED, &SessionHash::of(session).0).next().transpose()?;
    Ok(first.map(|((_, id), ())| TombstoneId(id)))
}

pub(crate) fn is_forgotten(tables: &Tables, session: &str) -> Result<bool> {
    Ok(covering(tables, session)?.is_some())
}
