//! Finds the files of which the store may have the only copy.

use std::fs;

use foldhash::HashMap;

use crate::error::Result;
use crate::model::{FileSeen, path_text};
use crate::projection::Tables;
use crate::projection::catalog;
use crate::store::read::files::File;

/// The home paths of the `files` that their agent no longer has on this machine, or not in full.
pub(super) fn among(tables: &Tables, files: &[File]) -> Result<Vec<String>> {
    let (mut databases, mut only_copies) = (Databases::default(), Vec::new());
    for file in files {
        let mut is_there = false;
        for (row, files_seen) in file.fullest_generations() {
            for seen in files_seen.iter().filter(|seen| seen.len == row.progress.captured.len) {
                let cursor = catalog::cursor(tables, seen.path_key())?;
                let is_current = cursor.is_some_and(|at| at.generation == row.generation.id);
                is_there |= is_current && (is_on_disk(seen) || databases.hold(file, seen));
            }
        }
        if !is_there {
            only_copies.push(file.home_paths()[0].to_owned());
        }
    }
    only_copies.sort();
    Ok(only_copies)
}

fn is_on_disk(seen: &FileSeen) -> bool {
    fs::metadata(path_text::decode(&seen.path)).is_ok_and(|file| file.len() >= seen.stamp.size)
}

/// The sessions in each agent's database that has been looked into.
#[derive(Default)]
struct Databases(HashMap<String, Vec<String>>);

impl Databases {
    /// A database's session is seen at `<database>#<session>`.
    fn hold(&mut self, file: &File, seen: &FileSeen) -> bool {
        let Some((database, session)) = seen.path.rsplit_once('#') else { return false };
        let read = || crate::ingest::sessions_in(&file.source, &path_text::decode(database));
        let sessions = self.0.entry(database.into()).or_insert_with(read);
        sessions.binary_search_by(|known| known.as_str().cmp(session)).is_ok()
    }
}
