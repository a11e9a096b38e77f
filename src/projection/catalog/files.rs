//! The archived files: their generations, where their bytes are, and the cursor of each path.

use super::schema::{
    BLOBS, CURSORS, Cursor, DataPlace, EXTENTS, Extent, ExtentBytes, GENERATIONS, GenerationRow,
    SESSION_FILES, SIGHTINGS, Totals, UNFINISHED,
};
use super::tombstones;
use crate::error::{Error, Result};
use crate::model::{Entry, Frame, GenerationId, Piece, Progress, codec};
use crate::projection::Tables;

/// The key of a path's cursor.
pub(crate) fn path_key(machine: &str, path: &str) -> [u8; 12] {
    codec::digest(&[machine.as_bytes(), path.as_bytes()])
}

pub(crate) fn generation(tables: &Tables, id: GenerationId) -> Result<GenerationRow> {
    tables.get(GENERATIONS, &id)?.ok_or_else(|| Error::Bug(format!("generation {id} is unknown")))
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
            Entry::Tombstone(tombstone) => tombstones::fold(tombstone, tables)?,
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
                let path = path_key(&sighting.machine, &sighting.path);
                tables.put(
                    CURSORS,
                    &path,
                    &Cursor { generation: *id, stamp: sighting.stamp, len: sighting.len },
                )?;
                tables.put(SIGHTINGS, &(*id, path), sighting)?;
            }
            Entry::Problem(..) => {}
        }
    }
    Ok(())
}

fn fold_progress(id: GenerationId, progress: &Progress, tables: &mut Tables) -> Result<()> {
    let mut row = generation(tables, id)?;
    if let Some(owner) = progress.owner.as_ref().filter(|_| row.progress.owner != progress.owner) {
        tables.put(SESSION_FILES, &(owner.clone(), id), &())?;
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
