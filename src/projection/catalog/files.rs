//! The archived files: their generations, where their bytes are, and the cursor of each path.

use super::schema::{
    ADAPTER_VERSIONS, BLOBS, CURSORS, Cursor, DataPlace, EXTENTS, Extent, ExtentBytes,
    FAMILY_FILES, GENERATIONS, GenerationRow, SESSION_FILES, SIGHTINGS, SKIPS, Totals, UNFINISHED,
};
use super::tombstones;
use crate::error::{Error, Result};
use crate::model::{Entry, Frame, GenerationId, Piece, Progress, Sighting};
use crate::projection::Tables;
use crate::sources::family_of;

pub(crate) fn generation(tables: &Tables, id: GenerationId) -> Result<GenerationRow> {
    tables.get(GENERATIONS, &id)?.ok_or_else(|| Error::Bug(format!("generation {id} is unknown")))
}

/// Every generation of a stream, oldest first, and the id that the next one gets.
pub(crate) fn generations_of_stream(
    tables: &Tables,
    source: &str,
    stream: &str,
) -> Result<(Vec<GenerationRow>, GenerationId)> {
    let mut known = Vec::new();
    loop {
        let next = GenerationId::new(source, stream, known.len() as u32);
        match tables.get(GENERATIONS, &next)? {
            Some(row) => known.push(row),
            None => return Ok((known, next)),
        }
    }
}

/// The latest sighting of a generation at each path.
pub(crate) fn sightings(tables: &Tables, id: GenerationId) -> Result<Vec<Sighting>> {
    tables.scan(SIGHTINGS, &id).map(|row| Ok(row?.1)).collect()
}

pub(crate) fn fold(frame: &Frame, tables: &mut Tables, added: &mut Totals) -> Result<()> {
    let mut next_data = 0;
    let mut take_data = |len| {
        next_data += len;
        DataPlace { frame: frame.offset, start: next_data - len }
    };
    for entry in &frame.entries {
        match entry {
            Entry::Events(_) => {}
            Entry::Tombstone(_) | Entry::TombstoneWithTraces(..) => {
                tombstones::fold(entry, tables)?
            }
            Entry::Skip(skip) => tables.put(SKIPS, &skip.path, skip)?,
            Entry::Unverified(id, path) => {
                if let Some(cursor) = tables.get(CURSORS, path)?.filter(|at| at.generation == *id) {
                    tables.put(CURSORS, path, &Cursor { is_verified: false, ..cursor })?;
                }
            }
            Entry::Generation(generation) => {
                let row =
                    GenerationRow { generation: generation.clone(), progress: Progress::default() };
                tables.put(GENERATIONS, &generation.id, &row)?;
                added.generations += 1;
            }
            Entry::Blob(blob, len) => tables.put(BLOBS, blob, &take_data(u64::from(*len)))?,
            Entry::Evidence(id, span, piece) => {
                let bytes = match piece {
                    Piece::Here => ExtentBytes::At(take_data(span.len)),
                    Piece::Shared(earlier) => ExtentBytes::Shared(*earlier),
                    Piece::Blob(blob) => ExtentBytes::At(
                        tables
                            .get(BLOBS, blob)?
                            .ok_or_else(|| Error::Bug("a blob is unknown".into()))?,
                    ),
                };
                tables.put(EXTENTS, &(*id, span.end()), &Extent { start: span.offset, bytes })?;
                added.evidence_bytes += span.len;
            }
            Entry::Progress(id, progress) => fold_progress(*id, progress, tables)?,
            Entry::Sighting(id, sighting) => {
                let (path, Sighting { stamp, len, .. }) = (sighting.path_key(), sighting);
                let cursor =
                    Cursor { generation: *id, stamp: *stamp, len: *len, is_verified: true };
                tables.put(CURSORS, &path, &cursor)?;
                tables.put(SIGHTINGS, &(*id, path), sighting)?;
            }
            Entry::Problem(..) | Entry::Unknown(_) => {}
        }
    }
    Ok(())
}

fn fold_progress(id: GenerationId, progress: &Progress, tables: &mut Tables) -> Result<()> {
    let mut row = generation(tables, id)?;
    if let Some(owner) = progress.owner.as_ref().filter(|_| row.progress.owner != progress.owner) {
        tables.put(SESSION_FILES, &(owner.clone(), id), &())?;
        if let Some(family) = family_of(owner) {
            tables.put(FAMILY_FILES, &(family, id), &())?;
        }
    }
    let (source, version) = (&row.generation.source, progress.adapter_version);
    if row.progress.adapter_version != version
        && tables.get(ADAPTER_VERSIONS, source)?.is_none_or(|oldest| version < oldest)
    {
        tables.put(ADAPTER_VERSIONS, source, &version)?;
    }
    let is_unfinished = |progress: &Progress| progress.parsed < progress.captured.len;
    match (is_unfinished(&row.progress), is_unfinished(progress)) {
        (false, true) => tables.put(UNFINISHED, &id, &())?,
        (true, false) => tables.remove(UNFINISHED, &id),
        _ => {}
    }
    row.progress = progress.clone();
    tables.put(GENERATIONS, &id, &row)
}
