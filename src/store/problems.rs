//! What the store holds but does not understand.

use super::{Page, Paged, Store};
use crate::error::Result;
use crate::model::{GenerationId, Problem, ProblemKind, SessionId};
use crate::projection::Tables;
use crate::projection::catalog::generation;
use crate::projection::catalog::schema::{CONFLICTS, PROBLEMS, SIGHTINGS, UNFINISHED};

/// Something that was archived but not understood. Its bytes are kept all the same.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct ArchiveProblem {
    /// The file that it is in. A conflict of lineage has none.
    pub file: Option<String>,
    /// The line of that file, counted from 1.
    pub line: Option<u64>,
    /// The byte of that file, counted from 0.
    pub offset: Option<u64>,
    /// What sort of problem it is.
    pub kind: ProblemKind,
    /// What was found.
    pub detail: String,
    /// The session that it concerns.
    pub session: Option<SessionId>,
}

impl Store {
    /// A page of the problems, by file and line.
    pub fn problems(&self, page: Page) -> Result<Paged<ArchiveProblem>> {
        let mut problems = self.archive.read(|tables, _| {
            let mut problems = Vec::new();
            for entry in tables.scan(PROBLEMS, &()) {
                let ((generation, _), problem) = entry?;
                problems.push(in_file(tables, generation, problem)?);
            }
            for entry in tables.scan(UNFINISHED, &()) {
                let (id, ()) = entry?;
                let progress = generation(tables, id)?.progress;
                let detail = format!(
                    "the last {} bytes are not a whole record",
                    progress.captured.len - progress.parsed
                );
                let problem = Problem {
                    offset: progress.parsed,
                    line: progress.lines + 1,
                    kind: ProblemKind::Unfinished,
                    detail,
                };
                problems.push(in_file(tables, id, problem)?);
            }
            for entry in tables.scan(CONFLICTS, &()) {
                let (session, detail) = entry?;
                let (kind, session) = (ProblemKind::Lineage, Some(session));
                problems.push(ArchiveProblem {
                    file: None,
                    line: None,
                    offset: None,
                    kind,
                    detail,
                    session,
                });
            }
            Ok(problems)
        })?;
        problems.sort();
        Ok(page.of(problems))
    }
}

fn in_file(tables: &Tables, id: GenerationId, problem: Problem) -> Result<ArchiveProblem> {
    let row = generation(tables, id)?;
    let paths = tables.scan(SIGHTINGS, &id).map(|entry| entry.map(|(_, sighting)| sighting.path));
    let file =
        paths.collect::<Result<Vec<_>>>()?.into_iter().min().unwrap_or(row.generation.stream);
    let Problem { offset, line, kind, detail } = problem;
    Ok(ArchiveProblem {
        file: Some(file),
        line: Some(line),
        offset: Some(offset),
        kind,
        detail,
        session: row.progress.owner,
    })
}
