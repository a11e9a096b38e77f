//! The archived files: their generations, where their bytes are, and the cursor of each path.

use serde::{Deserialize, Serialize};

use super::numbers::Number;
use super::schema::{
    ADAPTER_VERSIONS, BLOBS, CURSORS, DataPlace, EXTENTS, Extent, ExtentBytes, FAMILY_FILES,
    FILES_SEEN, FileCursor, GENERATIONS, GenerationRow, SESSION_FILES, SKIPS, Totals, UNFINISHED,
};
use super::tombstones;
use crate::error::{Error, Result};
use crate::model::{CaptureProgress, Entry, FileSeen, Frame, Generation, GenerationId, Piece};
use crate::projection::{Table, Tables};
use crate::sources::family_of;

// A stream's first generation is in neither table, so a file that is never rewritten costs them
// nothing.
/// A stream, and what it has after its first generation.
const REWRITES: Table<GenerationId, Rewrites> = Number::Rewrites.table();
/// A stream, a digest, and each of its later generations that has it.
const DIGESTS: Table<(GenerationId, Digest, GenerationId), ()> = Number::Digests.table();

const MAX_PEAKS: usize = 4;

type Digest = [u8; 12];

#[derive(Default, Serialize, Deserialize)]
struct Rewrites {
    count: u32,
    /// The [peaks], each with its length and its digest to settle ties.
    peaks: Vec<(u64, Digest, GenerationId)>,
}

pub(crate) fn find_generation(tables: &Tables, id: GenerationId) -> Result<Option<GenerationRow>> {
    tables.get(GENERATIONS, &id)
}

pub(crate) fn generation(tables: &Tables, id: GenerationId) -> Result<GenerationRow> {
    find_generation(tables, id)?.ok_or_else(|| Error::Bug(format!("generation {id} is unknown")))
}

/// How many generations a stream has, which is the number that the next one gets.
pub(crate) fn generation_count(tables: &Tables, source: &str, stream: &str) -> Result<u32> {
    let first = GenerationId::new(source, stream, 0);
    if find_generation(tables, first)?.is_none() {
        return Ok(0);
    }
    Ok(1 + tables.get(REWRITES, &first)?.unwrap_or_default().count)
}

/// The generations of the stream of `any` that are longer than all after them: the longest few, the
/// longest first. A file that only grows has one. Each time that it shrinks, it has one more.
pub(crate) fn peaks(tables: &Tables, any: &Generation) -> Result<Vec<GenerationRow>> {
    let first = generation(tables, any.first_of_stream())?;
    let later = tables.get(REWRITES, &first.generation.id)?.unwrap_or_default().peaks;
    let (captured, mut peaks) = (first.progress.captured, Vec::new());
    if later.iter().all(|&(len, digest, _)| (len, digest) < (captured.len, captured.digest)) {
        peaks.push(first);
    }
    for (.., id) in later {
        peaks.push(generation(tables, id)?);
    }
    Ok(peaks)
}

/// The generations of the stream of `any` whose bytes have this digest.
pub(crate) fn with_digest(
    tables: &Tables,
    any: &Generation,
    digest: Digest,
) -> Result<Vec<GenerationId>> {
    let (first, mut found) = (any.first_of_stream(), Vec::new());
    if generation(tables, first)?.progress.captured.digest == digest {
        found.push(first);
    }
    for row in tables.scan(DIGESTS, &(first, digest)) {
        let ((.., later), ()) = row?;
        found.push(later);
    }
    Ok(found)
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

/// The latest `FileSeen` of a generation at each path.
pub(crate) fn files_seen(tables: &Tables, id: GenerationId) -> Result<Vec<FileSeen>> {
    tables.scan(FILES_SEEN, &id).map(|row| Ok(row?.1)).collect()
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
                    tables.put(CURSORS, path, &FileCursor { is_verified: false, ..cursor })?;
                }
            }
            Entry::Generation(generation) => {
                let row = GenerationRow {
                    generation: generation.clone(),
                    progress: CaptureProgress::default(),
                };
                tables.put(GENERATIONS, &generation.id, &row)?;
                added.generations += 1;
                let first = generation.first_of_stream();
                if generation.id != first {
                    tables.update(REWRITES, &first, |rewrites| rewrites.count += 1)?;
                }
            }
            Entry::Blob(blob, len) => tables.put(BLOBS, blob, &take_data(u64::from(*len)))?,
            Entry::Evidence(id, span, piece) => {
                let bytes = match piece {
                    Piece::Here => ExtentBytes::At(take_data(span.len)),
                    Piece::Shared(earlier) => ExtentBytes::Copied(*earlier, span.offset),
                    Piece::Copied(earlier, offset) => ExtentBytes::Copied(*earlier, *offset),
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
            Entry::FileSeen(id, file_seen) => {
                let (path, FileSeen { stamp, len, .. }) = (file_seen.path_key(), file_seen);
                let cursor =
                    FileCursor { generation: *id, stamp: *stamp, len: *len, is_verified: true };
                tables.put(CURSORS, &path, &cursor)?;
                tables.put(FILES_SEEN, &(*id, path), file_seen)?;
            }
            Entry::Problem(..) | Entry::Unknown(_) => {}
        }
    }
    Ok(())
}

fn fold_progress(id: GenerationId, progress: &CaptureProgress, tables: &mut Tables) -> Result<()> {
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
    let is_unfinished = |progress: &CaptureProgress| progress.parsed < progress.captured.len;
    match (is_unfinished(&row.progress), is_unfinished(progress)) {
        (false, true) => tables.put(UNFINISHED, &id, &())?,
        (true, false) => tables.remove(UNFINISHED, &id),
        _ => {}
    }
    let (first, now) = (row.generation.first_of_stream(), progress.captured);
    if id != first && now != row.progress.captured {
        tables.remove(DIGESTS, &(first, row.progress.captured.digest, id));
        tables.put(DIGESTS, &(first, now.digest, id), &())?;
        tables.update(REWRITES, &first, |rewrites| {
            rewrites.peaks.retain(|&(len, digest, _)| (len, digest) > (now.len, now.digest));
            rewrites.peaks.push((now.len, now.digest, id));
            rewrites.peaks.truncate(MAX_PEAKS);
        })?;
    }
    row.progress = progress.clone();
    tables.put(GENERATIONS, &id, &row)
}
