//! The problems in archived files, counted and indexed so that a page of them reads few others.

use std::collections::BTreeMap;

use super::numbers::Number;
use super::schema::{FILES_SEEN, PROBLEMS, Totals, UNFINISHED};
use super::{files, rows_read};
use crate::error::Result;
use crate::model::{Entry, Frame, GenerationId, Problem, ProblemKind, SessionId};
use crate::projection::{Table, Tables};

/// Each generation that has problems, in the order in which they are listed, and how many.
const FILES_IN_ORDER: Table<ProblemKey, Count> = Number::FilesInOrder.table();
/// Where a generation is in `FILES_IN_ORDER`.
const LISTING_KEYS: Table<GenerationId, ProblemKey> = Number::ListingKeys.table();
/// How many problems start in each block of a generation's bytes.
const BLOCKS: Table<(GenerationId, u64), u64> = Number::Blocks.table();

const BLOCK_BYTES: u64 = 64 << 10;

/// A generation's path; its length and digest, which order those of one path alike in every store;
/// and its id.
type ProblemKey = (String, (u64, [u8; 12]), GenerationId);

#[derive(Clone, Copy, Default, serde::Serialize, serde::Deserialize)]
struct Count {
    /// Its rows in `PROBLEMS`.
    stored: u64,
    /// Whether it ends inside a record, which is listed as its last problem.
    is_unfinished: bool,
}

/// A problem, with the path and the session of its file.
pub(crate) struct FileProblem {
    pub path: String,
    pub owner: Option<SessionId>,
    pub problem: Problem,
}

/// It comes after the frame's generations, progress and `FileSeen` entries have been folded.
pub(super) fn fold(frame: &Frame, tables: &mut Tables, added: &mut Totals) -> Result<()> {
    // The generations that the frame tells of, each with its number of new problems.
    let mut touched = BTreeMap::<GenerationId, u64>::new();
    for entry in &frame.entries {
        match entry {
            Entry::Progress(id, _) | Entry::FileSeen(id, _) => {
                touched.entry(*id).or_default();
            }
            Entry::Problem(id, problem) => {
                if tables.get(PROBLEMS, &(*id, problem.offset))?.is_none() {
                    *touched.entry(*id).or_default() += 1;
                    let block = (*id, problem.offset / BLOCK_BYTES);
                    tables.update(BLOCKS, &block, |count| *count += 1)?;
                }
                tables.put(PROBLEMS, &(*id, problem.offset), problem)?;
            }
            _ => {}
        }
    }
    for (id, new_problems) in touched {
        let old = unlist(id, tables)?;
        let is_unfinished = tables.get(UNFINISHED, &id)?.is_some();
        added.problems += new_problems;
        added.unfinished += i64::from(is_unfinished) - i64::from(old.is_unfinished);
        list(id, Count { stored: old.stored + new_problems, is_unfinished }, tables)?;
    }
    Ok(())
}

fn unlist(id: GenerationId, tables: &mut Tables) -> Result<Count> {
    let Some(key) = tables.get(LISTING_KEYS, &id)? else { return Ok(Count::default()) };
    let count = tables.get(FILES_IN_ORDER, &key)?.unwrap_or_default();
    tables.remove(LISTING_KEYS, &id);
    tables.remove(FILES_IN_ORDER, &key);
    Ok(count)
}

fn list(id: GenerationId, count: Count, tables: &mut Tables) -> Result<()> {
    if count.stored == 0 && !count.is_unfinished {
        return Ok(());
    }
    let row = files::generation(tables, id)?;
    let files_seen = tables.scan(FILES_SEEN, &id).collect::<Result<Vec<_>>>()?;
    let path = files_seen.into_iter().map(|(_, file_seen)| file_seen.path).min();
    let captured = row.progress.captured;
    let key = (path.unwrap_or(row.generation.stream), (captured.len, captured.digest), id);
    tables.put(FILES_IN_ORDER, &key, &count)?;
    tables.put(LISTING_KEYS, &id, &key)
}

/// Up to `limit` problems after the first `skip`, by path, generation and offset.
pub(crate) fn in_files(tables: &Tables, mut skip: u64, limit: u64) -> Result<Vec<FileProblem>> {
    let mut page = Vec::new();
    for row in tables.scan(FILES_IN_ORDER, &()) {
        let room = limit - page.len() as u64;
        if room == 0 {
            break;
        }
        rows_read::note();
        let ((path, _, id), Count { stored, is_unfinished }) = row?;
        let count = stored + u64::from(is_unfinished);
        if skip >= count {
            skip -= count;
            continue;
        }
        let progress = files::generation(tables, id)?.progress;
        let mut problems = stored_problems(tables, id, skip, room.min(stored - skip))?;
        if is_unfinished && (problems.len() as u64) < room {
            let bytes = progress.captured.len - progress.parsed;
            problems.push(Problem {
                offset: progress.parsed,
                line: progress.lines + 1,
                kind: ProblemKind::Unfinished,
                detail: format!("the last {bytes} bytes are not a whole record"),
            });
        }
        for problem in problems {
            page.push(FileProblem { path: path.clone(), owner: progress.owner.clone(), problem });
        }
        skip = 0;
    }
    Ok(page)
}

/// The `count` problems of a generation after its first `skip`. It has at least that many.
fn stored_problems(
    tables: &Tables,
    id: GenerationId,
    mut skip: u64,
    count: u64,
) -> Result<Vec<Problem>> {
    for row in tables.scan(BLOCKS, &id) {
        rows_read::note();
        let ((_, block), in_block) = row?;
        if skip < in_block {
            let rows = tables.scan_from(PROBLEMS, &(id, block * BLOCK_BYTES));
            let wanted = rows.inspect(|_| rows_read::note()).take((skip + count) as usize);
            let mut problems = wanted.map(|row| Ok(row?.1)).collect::<Result<Vec<_>>>()?;
            problems.drain(..problems.len().min(skip as usize));
            return Ok(problems);
        }
        skip -= in_block;
    }
    Ok(Vec::new())
}
