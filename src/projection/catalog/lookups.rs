//! The questions that the catalog's tables answer, each named for what it finds.

use super::charges::{OWNED_RESPONSES, ResponseKey};
use super::dispatch::PENDING_CHILDREN;
use super::ledger::{ACCOUNT_DAYS, Account, DAYS, Day, FILINGS, Filing, Quarter, SESSION_USAGE};
use super::responses::{RESPONSES, ResponseRow};
use super::schema::*;
use super::sessions::{SESSIONS, SessionRow};
use crate::error::{Error, Result};
use crate::model::{Bill, BlobId, FileSeen, GenerationId, PathKey, SessionId, Skip, Time};
use crate::projection::{Key, Table, Tables};

/// A session in a listing: when it started, and its id.
pub(crate) type ListingKey = (Time, SessionId);

pub(crate) fn totals(tables: &Tables) -> Result<Totals> {
    Ok(tables.get(TOTALS, &())?.unwrap_or_default())
}

/// What is known of an id, which other files may only have mentioned.
pub(crate) fn session_row(tables: &Tables, id: &SessionId) -> Result<Option<SessionRow>> {
    tables.get(SESSIONS, id)
}

pub(crate) fn has_session(tables: &Tables, id: &SessionId) -> Result<bool> {
    Ok(session_row(tables, id)?.is_some_and(|row| row.exists))
}

/// As [`session_row`], for every id in order.
pub(crate) fn session_rows(
    tables: &Tables,
) -> impl Iterator<Item = Result<(SessionId, SessionRow)>> {
    tables.scan(SESSIONS, &())
}

/// As [`session_rows`], from the first id that is not below `start`.
pub(crate) fn session_rows_from<'a>(
    tables: &'a Tables,
    start: &SessionId,
) -> impl Iterator<Item = Result<(SessionId, SessionRow)>> + use<'a> {
    tables.scan_from(SESSIONS, start)
}

/// What follows the last `:` of an id, and that id, from the first part that is not below `start`.
pub(crate) fn last_parts_from<'a>(
    tables: &'a Tables,
    start: &SessionId,
) -> impl Iterator<Item = Result<(String, SessionId)>> + use<'a> {
    tables.scan_from(LAST_PARTS, start).map(|row| Ok(row?.0))
}

/// Whether any session names `id` as its parent or its origin.
pub(crate) fn is_parent_or_origin(tables: &Tables, id: &SessionId) -> Result<bool> {
    Ok(tables.get(PARENTS_AND_ORIGINS, id)?.is_some())
}

/// In the order in which they started.
pub(crate) fn children(tables: &Tables, id: &SessionId) -> Result<Vec<SessionId>> {
    if let Some(few) = tables.get(FEW_CHILDREN, id)? {
        return Ok(few);
    }
    tables.scan(CHILDREN, id).map(|row| Ok(row?.0.2)).collect()
}

/// The latest to start first, from the one after `last`.
pub(crate) fn latest_children<'a>(
    tables: &'a Tables,
    parent: &SessionId,
    last: Option<ListingKey>,
) -> impl Iterator<Item = Result<SessionId>> + use<'a> {
    let end = last.map(|(started, id)| (parent.clone(), started, id));
    tables.scan_back_before(CHILDREN, parent, end.as_ref()).map(|row| Ok(row?.0.2))
}

/// Every parent with each of its children.
pub(crate) fn child_links(tables: &Tables) -> impl Iterator<Item = Result<(SessionId, SessionId)>> {
    tables.scan(CHILDREN, &()).map(|row| row.map(|((parent, _, child), ())| (parent, child)))
}

/// Which sessions a listing has.
#[derive(Clone, Copy)]
pub(crate) enum Listed {
    /// Roots and orphans.
    TopLevel,
    All,
}

/// The latest to start first, from the one after `last`.
pub(crate) fn latest_sessions(
    tables: &Tables,
    listed: Listed,
    last: Option<ListingKey>,
) -> impl Iterator<Item = Result<(SessionId, Listing)>> {
    let table = match listed {
        Listed::TopLevel => TOP_LEVEL,
        Listed::All => EVERY_SESSION,
    };
    let rows = tables.scan_back_before(table, &(), last.as_ref());
    rows.map(|row| row.map(|((_, id), listing)| (id, listing)))
}

/// When the first and the latest session started.
pub(crate) fn first_and_latest_start(tables: &Tables) -> Result<Option<(Time, Time)>> {
    let first = tables.scan(EVERY_SESSION, &()).next().transpose()?;
    let latest = tables.scan_back(EVERY_SESSION, &()).next().transpose()?;
    Ok(first.zip(latest).map(|(first, latest)| (first.1.started, latest.1.started)))
}

/// The sessions whose records contradict each other, in order, and how.
pub(crate) fn conflicts(tables: &Tables) -> impl Iterator<Item = Result<(SessionId, String)>> {
    tables.scan(CONFLICTS, &())
}

pub(crate) fn has_conflict(tables: &Tables, id: &SessionId) -> Result<bool> {
    Ok(tables.get(CONFLICTS, id)?.is_some())
}

/// By path. The sessions that name no project are under the empty one.
pub(crate) fn projects(tables: &Tables) -> impl Iterator<Item = Result<(String, ProjectRow)>> {
    tables.scan(PROJECTS, &())
}

pub(crate) fn last_activity_in(tables: &Tables, project: &str) -> Result<Time> {
    let latest = tables.scan_back(PROJECT_ACTIVITY, &project.to_owned()).next().transpose()?;
    Ok(latest.map(|((_, ended, _), ())| ended).unwrap_or_default())
}

/// The imported responses that count for a session.
pub(crate) fn responses_of(
    tables: &Tables,
    id: &SessionId,
) -> Result<Vec<(ResponseKey, ResponseRow)>> {
    let mut responses = Vec::new();
    for row in tables.scan(SESSION_USAGE, id) {
        let ((owner, quarter), _) = row?;
        for key in tables.get(OWNED_RESPONSES, &(quarter, owner))?.unwrap_or_default() {
            let missing = || Error::Bug(format!("a response of {id} is missing"));
            responses.push((key, tables.get(RESPONSES, &key)?.ok_or_else(missing)?));
        }
    }
    Ok(responses)
}

/// What each session used in each quarter of an hour.
pub(crate) fn usage_by_session(
    tables: &Tables,
) -> impl Iterator<Item = Result<((SessionId, Quarter), Bill)>> {
    tables.scan(SESSION_USAGE, &())
}

/// The sessions that used anything in a quarter of an hour.
pub(crate) fn sessions_active_in(tables: &Tables, quarter: Quarter) -> Result<Vec<SessionId>> {
    tables.scan(OWNED_RESPONSES, &quarter).map(|row| Ok(row?.0.1)).collect()
}

pub(crate) fn filing(tables: &Tables, id: &SessionId) -> Result<Option<Filing>> {
    tables.get(FILINGS, id)
}

/// All usage, by day.
pub(crate) fn days_from(tables: &Tables, first: i64) -> impl Iterator<Item = Result<(i64, Day)>> {
    tables.scan_from(DAYS, &first)
}

/// Every account that has used anything, at one lookup for each.
pub(crate) fn accounts(tables: &Tables) -> Result<Vec<Account>> {
    let mut accounts = Vec::new();
    let mut next = tables.scan(ACCOUNT_DAYS, &()).next().transpose()?;
    while let Some(((account, _), _)) = next {
        next = tables.scan_from(ACCOUNT_DAYS, &(account.clone(), i64::MAX)).next().transpose()?;
        accounts.push(account);
    }
    Ok(accounts)
}

/// One account's usage, by day.
pub(crate) fn account_days_from(
    tables: &Tables,
    account: &Account,
    first: i64,
) -> impl Iterator<Item = Result<(i64, Day)>> {
    let rows = tables.scan_from(ACCOUNT_DAYS, &(account.clone(), first));
    let own = rows.take_while(move |row| !matches!(row, Ok(((other, _), _)) if other != account));
    own.map(|row| row.map(|((_, number), day)| (number, day)))
}

pub(crate) fn has_generation(tables: &Tables, id: GenerationId) -> Result<bool> {
    Ok(tables.get(GENERATIONS, &id)?.is_some())
}

pub(crate) fn generations(
    tables: &Tables,
) -> impl Iterator<Item = Result<(GenerationId, GenerationRow)>> {
    tables.scan(GENERATIONS, &())
}

/// The generations of a session's own files.
pub(crate) fn generations_owned_by(tables: &Tables, id: &SessionId) -> Result<Vec<GenerationId>> {
    seconds(tables, SESSION_FILES, id)
}

/// The generations of the files of a family's subagents, some of which never became sessions.
pub(crate) fn generations_in_family(tables: &Tables, top: &SessionId) -> Result<Vec<GenerationId>> {
    seconds(tables, FAMILY_FILES, top)
}

/// The sessions that have a part of their conversation in a generation.
pub(crate) fn sessions_in_generation(tables: &Tables, id: GenerationId) -> Result<Vec<SessionId>> {
    seconds(tables, GENERATION_SESSIONS, &id)
}

fn seconds<A: Key, B: Key>(tables: &Tables, pairs: Table<(A, B), ()>, first: &A) -> Result<Vec<B>> {
    tables.scan(pairs, first).map(|row| Ok(row?.0.1)).collect()
}

pub(crate) fn has_blob(tables: &Tables, blob: &BlobId) -> Result<bool> {
    Ok(tables.get(BLOBS, blob)?.is_some())
}

/// What was last seen at a path.
pub(crate) fn cursor(tables: &Tables, path: PathKey) -> Result<Option<FileCursor>> {
    tables.get(CURSORS, &path)
}

pub(crate) fn cursors(tables: &Tables) -> impl Iterator<Item = Result<(PathKey, FileCursor)>> {
    tables.scan(CURSORS, &())
}

/// The latest `FileSeen` of each generation at each path.
pub(crate) fn all_files_seen(
    tables: &Tables,
) -> impl Iterator<Item = Result<((GenerationId, PathKey), FileSeen)>> {
    tables.scan(FILES_SEEN, &())
}

pub(crate) fn file_seen(
    tables: &Tables,
    id: GenerationId,
    path: PathKey,
) -> Result<Option<FileSeen>> {
    tables.get(FILES_SEEN, &(id, path))
}

pub(crate) fn skips(tables: &Tables) -> impl Iterator<Item = Result<(PathKey, Skip)>> {
    tables.scan(SKIPS, &())
}

/// For each source, the oldest version of its adapter that has read anything.
pub(crate) fn oldest_adapters(tables: &Tables) -> Result<Vec<(String, u32)>> {
    tables.scan(ADAPTER_VERSIONS, &()).collect()
}

/// Shows `found` the table's number and the key of each row in which two catalogs of one log differ.
pub(crate) fn differences(
    ours: &Tables,
    theirs: &Tables,
    found: impl FnMut(u8, &[u8]),
) -> Result<()> {
    ours.differences(theirs, PENDING_CHILDREN, found)
}

/// For the tests that put faults into a catalog.
#[cfg(test)]
pub(crate) mod raw {
    use super::*;

    pub const SESSIONS: Table<SessionId, SessionRow> = super::SESSIONS;
    pub const TOP_LEVEL: Table<ListingKey, Listing> = super::TOP_LEVEL;
    pub const EVERY_SESSION: Table<ListingKey, Listing> = super::EVERY_SESSION;
    pub const CHILDREN: Table<(SessionId, Time, SessionId), ()> = super::CHILDREN;
    pub const FEW_CHILDREN: Table<SessionId, Vec<SessionId>> = super::FEW_CHILDREN;
    pub const CONFLICTS: Table<SessionId, String> = super::CONFLICTS;
}
