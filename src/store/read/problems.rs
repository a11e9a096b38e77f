//! What the store holds but does not understand.

use crate::error::Result;
use crate::model::{Problem, ProblemKind, SessionId};
use crate::projection::catalog;
use crate::projection::catalog::problems::{self, FileProblem};
use crate::projection::catalog::rows_read;
use crate::store::{Page, Paged, Snapshot};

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

impl ArchiveProblem {
    fn of_session(session: SessionId, detail: String) -> Self {
        let (kind, session) = (ProblemKind::Lineage, Some(session));
        Self { file: None, line: None, offset: None, kind, detail, session }
    }

    fn in_file(FileProblem { path, owner, problem }: FileProblem) -> Self {
        let Problem { offset, line, kind, detail } = problem;
        Self {
            file: Some(path),
            line: Some(line),
            offset: Some(offset),
            kind,
            detail,
            session: owner,
        }
    }
}

impl Snapshot {
    /// A page of the problems: first those without a file, by session, and then by file and line.
    /// The generations of one file follow each other, shortest first.
    pub fn problems(&self, page: Page) -> Result<Paged<ArchiveProblem>> {
        self.read(|tables, _| {
            let totals = catalog::totals(tables)?;
            let mut items = Vec::new();
            if page.offset < totals.conflicts {
                for (row, index) in catalog::conflicts(tables).zip(0..page.range().end) {
                    rows_read::note();
                    let (session, detail) = row?;
                    if index >= page.offset {
                        items.push(ArchiveProblem::of_session(session, detail));
                    }
                }
            }
            let skip = page.offset.saturating_sub(totals.conflicts);
            let in_files = problems::in_files(tables, skip, page.limit - items.len() as u64)?;
            items.extend(in_files.into_iter().map(ArchiveProblem::in_file));
            let total = totals.conflicts + totals.problems + totals.unfinished.cast_unsigned();
            Ok(Paged { items, offset: page.offset, total })
        })
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use tempfile::TempDir;

    use super::*;
    use crate::Store;
    use crate::SyncOptions;

    /// Syncs a transcript for each number, of so many lines of an unknown type and then a torn one.
    fn store_with(lines: &[usize]) -> (Store, TempDir) {
        let folder = tempfile::tempdir().unwrap();
        let project = folder.path().join("projects/-shop");
        fs::create_dir_all(&project).unwrap();
        let line = format!("{{\"type\":\"novel\",\"text\":\"{}\"}}\n", "x ".repeat(500));
        for (number, &lines) in lines.iter().enumerate() {
            let path = project.join(format!("{number:08}-0000-4000-8000-000000000000.jsonl"));
            fs::write(path, line.repeat(lines) + "{\"ty").unwrap();
        }
        let store = Store::open(folder.path().join("store")).unwrap();
        assert!(
            store
                .sync(&SyncOptions::new([project]), &crate::Control::default())
                .unwrap()
                .failures
                .is_empty()
        );
        (store, folder)
    }

    #[test]
    fn pages_are_parts_of_one_list_by_file_and_line() {
        let (store, _folder) = store_with(&[3, 0, 150, 1]);
        let all = store.problems(Page::ALL).unwrap().items;
        assert!(all.len() == 158 && all.is_sorted());
        for offset in 0..=158 {
            for limit in [0, 1, 7] {
                let page = store.problems(Page { offset, limit }).unwrap();
                let expected = &all[offset as usize..158.min(offset + limit) as usize];
                assert_eq!((&page.items[..], page.total), (expected, 158));
            }
        }
    }

    #[test]
    fn a_page_reads_few_of_the_other_problems() {
        let (store, _folder) = store_with(&[2000, 2000]);
        for (offset, most_rows) in [(0, 12), (1995, 110), (3900, 110)] {
            let read = || store.problems(Page { offset, limit: 10 }).unwrap();
            let (page, rows) = rows_read::during(read);
            assert_eq!((page.items.len(), page.total), (10, 4002));
            assert!(rows <= most_rows, "{rows} rows from {offset}");
        }
    }
}
