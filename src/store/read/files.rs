//! Which files the archive holds, and where in an agent's home each belongs.

mod identity;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

pub(in crate::store) use identity::{File, every_file, file_of};

use crate::error::Result;
use crate::model::{ChangeToken, FileSeen, GenerationId, SessionId, Time};
use crate::projection::Tables;
use crate::projection::catalog;
use crate::projection::catalog::makers_of;
use crate::sources::family_of;
use crate::store::Snapshot;
use crate::store::read::lineage;
use crate::store::read::session;

/// One generation of one of an agent's files.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ArchivedFile {
    /// The agent that wrote it.
    pub source: String,
    /// Where it belongs below that agent's home, with `/` between its parts.
    pub home_path: String,
    /// Which of the file's contents this is.
    pub generation: GenerationId,
    /// Whether no other generation has taken its place.
    pub is_newest: bool,
    /// Whether it is an earlier generation that holds more of the conversation than any other, as
    /// when the transcript was later overwritten.
    pub is_fuller: bool,
    /// How many bytes it has.
    pub bytes: u64,
    /// The session whose file it is.
    pub session: Option<SessionId>,
    /// `None` if the sync that began to read it was cut short.
    pub last_seen: Option<LastSeen>,
}

/// Where a sync last found a file's bytes.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct LastSeen {
    /// The machine that it was on.
    pub machine: String,
    /// Its absolute path there.
    pub path: String,
    /// When it was captured.
    pub at: Time,
}

impl Snapshot {
    /// Every generation of a session's own files, by path and then newest first.
    pub fn files(&self, id: &SessionId) -> Result<Vec<ArchivedFile>> {
        self.read(|tables, _| listed(tables, files_of(tables, std::slice::from_ref(id))?))
    }

    /// As [`files`](Self::files), with those of the session's descendants.
    pub fn tree_files(&self, id: &SessionId) -> Result<Vec<ArchivedFile>> {
        self.read(|tables, _| listed(tables, files_of_tree(tables, id)?))
    }

    /// As [`files`](Self::files), for the whole archive. Files that hold no session are among them.
    pub fn all_files(&self) -> Result<Vec<ArchivedFile>> {
        self.read(|tables, _| listed(tables, every_file(tables)?))
    }
}

pub(in crate::store) fn files_of_tree(tables: &Tables, top: &SessionId) -> Result<Vec<File>> {
    let mut members = lineage::descendants(tables, top)?;
    members.push(top.clone());
    let mut files = files_of(tables, &members)?;
    // A subagent that never spoke is no session, yet may have left files.
    let mut silent = Vec::new();
    for generation in catalog::generations_in_family(tables, top)? {
        let owner = catalog::generation(tables, generation)?.progress.owner;
        if let Some(owner) = owner
            && !catalog::has_session(tables, &owner)?
        {
            silent.push(generation);
        }
    }
    files.extend(identity::files_with(tables, silent)?);
    Ok(files)
}

/// The files of `sessions`, with the side files that they made and without those that others did.
fn files_of(tables: &Tables, sessions: &[SessionId]) -> Result<Vec<File>> {
    let (mut generations, mut families) = (Vec::new(), BTreeSet::new());
    for id in sessions {
        generations.extend(catalog::generations_owned_by(tables, id)?);
        // A session's turns may also lie in another's file.
        generations.extend(session::row(tables, id)?.0.turns.generations(tables, id)?);
        families.extend(family_of(id));
    }
    let own: BTreeSet<_> = generations.iter().copied().collect();
    for family in &families {
        generations.extend(catalog::generations_owned_by(tables, family)?);
    }
    let sessions: BTreeSet<_> = sessions.iter().collect();
    let mut files = Vec::new();
    for file in identity::files_with(tables, generations)? {
        let is_theirs = match &makers(tables, &file)?[..] {
            [] => file.generation_ids().any(|id| own.contains(&id)),
            makers => makers.iter().any(|maker| sessions.contains(maker)),
        };
        if is_theirs {
            files.push(file);
        }
    }
    Ok(files)
}

/// The sessions whose transcripts say that they made a side file, the first to do so first.
fn makers(tables: &Tables, file: &File) -> Result<Vec<SessionId>> {
    match file.traces().first().and_then(|traces| traces.cue) {
        Some(cue) => makers_of(tables, cue),
        None => Ok(Vec::new()),
    }
}

/// By path. Of different files at one path, the one that was there last comes first.
pub(in crate::store) fn listed(tables: &Tables, files: Vec<File>) -> Result<Vec<ArchivedFile>> {
    let mut places = Vec::new();
    for file in &files {
        places.extend(places_of(tables, file)?);
    }
    places.sort_by_cached_key(|Place { recency, generations }| {
        (generations[0].source.clone(), generations[0].home_path.clone(), Reverse(*recency))
    });
    Ok(places.into_iter().flat_map(|place| place.generations).collect())
}

/// Whether its path still held it at the last sync, and then when it was written.
type Recency = (bool, i64, ChangeToken);

/// What one file has held at one place below its agent's home.
pub(in crate::store) struct Place {
    pub recency: Recency,
    /// Newest first, and never empty.
    pub generations: Vec<ArchivedFile>,
}

pub(in crate::store) fn places_of(tables: &Tables, file: &File) -> Result<Vec<Place>> {
    let session = makers(tables, file)?.into_iter().next().or(file.owner.clone());
    let mut by_path = BTreeMap::<&str, Vec<(Recency, ArchivedFile)>>::new();
    let mut last_path = &*file.stream;
    for (row, files_seen) in &file.generations {
        let id = row.generation.id;
        let whole = |home_path: &str| ArchivedFile {
            source: file.source.clone(),
            home_path: home_path.into(),
            generation: id,
            is_newest: false,
            is_fuller: false,
            bytes: row.progress.captured.len,
            session: session.clone(),
            last_seen: None,
        };
        let Some(longest) = files_seen.iter().max_by_key(|seen| seen.len) else {
            by_path.entry(last_path).or_default().push((Recency::default(), whole(last_path)));
            continue;
        };
        last_path = &longest.home_path;
        for seen in files_seen {
            let FileSeen { machine, path, home_path, stamp, len, at } = seen.clone();
            let mut copy = whole(&home_path);
            copy.last_seen = Some(LastSeen { machine, path, at });
            // A file that was cut back comes back whole. A short copy elsewhere stays short.
            if home_path != longest.home_path && len < longest.len {
                copy.bytes = len;
            }
            let cursor = catalog::cursor(tables, seen.path_key())?;
            let is_current = cursor.is_some_and(|at| at.generation == id);
            let recency = (is_current, stamp.modified_ns, stamp.change);
            by_path.entry(&seen.home_path).or_default().push((recency, copy));
        }
    }
    let mut places = Vec::new();
    for mut copies in by_path.into_values() {
        copies.sort_by_key(|(recency, _)| Reverse(*recency));
        let mut seen = BTreeSet::new();
        copies.retain(|(_, copy)| seen.insert(copy.generation));
        let recency = copies[0].0;
        let mut generations: Vec<_> = copies.into_iter().map(|(_, copy)| copy).collect();
        generations[0].is_newest = true;
        // Of equals the first wins, which is the newest.
        let fullest =
            generations.iter_mut().min_by_key(|copy| Reverse(file.fullness(copy.generation)));
        if let Some(fullest) = fullest.filter(|copy| !copy.is_newest) {
            fullest.is_fuller = true;
        }
        places.push(Place { recency, generations });
    }
    Ok(places)
}
