//! Which agent wrote each session, and which machines captured it. Both come from the files that
//! hold a part of its conversation, and not from those that merely mention it.

use indexmap::IndexSet;

use super::files;
use super::schema::{GENERATION_MACHINES, GENERATION_SESSIONS};
use super::sessions::SESSIONS;
use super::sessions::SessionRow;
use crate::error::Result;
use crate::model::{Entry, EventGroup, Fact, Frame, SessionId};
use crate::projection::Tables;
use crate::sources::is_imported_archive;

/// Gives the session of `group` its file's agent, and the machines that have seen that file so far.
pub(super) fn fold_run(
    group: &EventGroup,
    row: &mut SessionRow,
    tables: &mut Tables,
) -> Result<()> {
    let is_own = |fact: &Fact| {
        matches!(fact, Fact::SessionStarted(_) | Fact::ImportedTurn(_) | Fact::Response(_))
    };
    let Some(import) = group.import.filter(|_| group.facts.iter().any(is_own)) else {
        return Ok(());
    };
    let key = (import.generation, group.session.clone());
    if tables.get(GENERATION_SESSIONS, &key)?.is_none() {
        tables.put(GENERATION_SESSIONS, &key, &())?;
        let source = files::generation(tables, import.generation)?.generation.source;
        let sources = row.source.take().into_iter().chain([source]);
        row.source = sources.min_by_key(|name| (is_imported_archive(name), name.clone()));
        row.machines
            .extend(tables.get(GENERATION_MACHINES, &import.generation)?.unwrap_or_default());
    }
    Ok(())
}

/// Gives a machine that sees a file for the first time to the sessions that the file holds so far.
pub(super) fn fold_files_seen(
    frame: &Frame,
    unsettled: &mut IndexSet<SessionId>,
    tables: &mut Tables,
) -> Result<()> {
    for entry in &frame.entries {
        let Entry::FileSeen(generation, file_seen) = entry else { continue };
        let mut known = tables.get(GENERATION_MACHINES, generation)?.unwrap_or_default();
        if file_seen.machine.is_empty() || !known.insert(file_seen.machine.clone()) {
            continue;
        }
        tables.put(GENERATION_MACHINES, generation, &known)?;
        let held = tables.scan(GENERATION_SESSIONS, generation).collect::<Result<Vec<_>>>()?;
        for ((_, session), ()) in held {
            tables.update(SESSIONS, &session, |row| row.machines.extend(known.iter().cloned()))?;
            unsettled.insert(session);
        }
    }
    Ok(())
}
