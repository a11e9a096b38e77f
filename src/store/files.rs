//! Which files the archive holds, and where in an agent's home each belongs.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::{Store, lineage, session};
use crate::error::Result;
use crate::model::{Generation, GenerationId, SessionId, Sighting, Time};
use crate::projection::Tables;
use crate::projection::catalog::generation;
use crate::projection::catalog::schema::{
    CURSORS, GENERATIONS, GenerationRow, SESSION_FILES, SESSIONS, SIGHTINGS,
};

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

/// An agent's name, and its name for a file.
type Stream = (String, String);

impl Store {
    /// Every generation of a session's own files, by path and then newest first.
    pub fn files(&self, id: &SessionId) -> Result<Vec<ArchivedFile>> {
        self.archive.read(|tables, _| files_of(tables, generations_of(tables, id)?))
    }

    /// As [`files`](Self::files), with those of the session's descendants.
    pub fn tree_files(&self, id: &SessionId) -> Result<Vec<ArchivedFile>> {
        self.archive.read(|tables, _| {
            let mut generations = generations_of(tables, id)?;
            generations.extend(of_absent_agents(tables, id)?);
            for descendant in lineage::descendants(tables, id)? {
                generations.extend(generations_of(tables, &descendant)?);
            }
            files_of(tables, generations)
        })
    }

    /// As [`files`](Self::files), for the whole archive. Files that hold no session are among them.
    pub fn all_files(&self) -> Result<Vec<ArchivedFile>> {
        self.archive.read_files(|tables, _| {
            let generations = tables.scan(GENERATIONS, &()).map(|entry| Ok(entry?.0));
            files_of(tables, generations.collect::<Result<_>>()?)
        })
    }
}

/// A session's turns may also lie in another's file.
fn generations_of(tables: &Tables, id: &SessionId) -> Result<Vec<GenerationId>> {
    let owned = tables.scan(SESSION_FILES, id).map(|entry| Ok(entry?.0.1));
    owned.chain(session::row(tables, id)?.0.turns.generations().map(Ok)).collect()
}

/// An agent that never spoke is no session, yet may have left files. Only its id names its root.
fn of_absent_agents(tables: &Tables, root: &SessionId) -> Result<Vec<GenerationId>> {
    let Some(source) = session::row(tables, root)?.0.source else { return Ok(Vec::new()) };
    let native = root.strip_prefix(&format!("{source}:")).unwrap_or(root);
    let Ok(prefix) = SessionId::new(format!("{source}:{native}:")) else { return Ok(Vec::new()) };
    let mut found = Vec::new();
    for entry in tables.scan_from(SESSION_FILES, &prefix) {
        let ((owner, generation), ()) = entry?;
        if !owner.starts_with(&*prefix) {
            break;
        }
        if tables.get(SESSIONS, &owner)?.is_none_or(|row| !row.exists) {
            found.push(generation);
        }
    }
    Ok(found)
}

/// All generations of the streams that `generations` are of.
fn files_of(tables: &Tables, generations: Vec<GenerationId>) -> Result<Vec<ArchivedFile>> {
    let mut streams = BTreeSet::new();
    for id in generations {
        let Generation { source, stream, .. } = generation(tables, id)?.generation;
        streams.insert((source, stream));
    }
    let mut by_place = BTreeMap::<_, Vec<_>>::new();
    for stream in &streams {
        for (recency, file) in files_of_stream(tables, stream)? {
            let place = (file.source.clone(), file.home_path.clone());
            by_place.entry(place).or_default().push((recency, file));
        }
    }
    let mut files = Vec::new();
    for mut rivals in by_place.into_values() {
        rivals.sort_by_key(|(recency, _)| Reverse(*recency));
        let mut seen = BTreeSet::new();
        for (_, file) in rivals {
            let is_newest = seen.is_empty();
            files
                .extend(seen.insert(file.generation).then_some(ArchivedFile { is_newest, ..file }));
        }
    }
    Ok(files)
}

/// Whether its path still held it at the last sync, and then when it was written.
type Recency = (bool, i64, i64);

fn files_of_stream(tables: &Tables, stream: &Stream) -> Result<Vec<(Recency, ArchivedFile)>> {
    let mut files: Vec<(Recency, ArchivedFile)> = Vec::new();
    for number in 0.. {
        let id = GenerationId::new(&stream.0, &stream.1, number);
        let Some(GenerationRow { progress, .. }) = tables.get(GENERATIONS, &id)? else { break };
        let whole = ArchivedFile {
            source: stream.0.clone(),
            home_path: files.last().map_or(&stream.1, |(_, known)| &known.home_path).clone(),
            generation: id,
            is_newest: false,
            bytes: progress.captured.len,
            session: progress.owner,
            last_seen: None,
        };
        let sightings: Vec<_> = tables.scan(SIGHTINGS, &id).collect::<Result<_>>()?;
        let longest = sightings.iter().map(|(_, seen)| seen).max_by_key(|seen| seen.len);
        for ((_, path_key), seen) in &sightings {
            let Sighting { machine, path, home_path, stamp, len, at } = seen.clone();
            // A file that was cut back comes back whole. A short copy elsewhere stays short.
            let is_whole =
                longest.is_some_and(|longest| longest.home_path == home_path || longest.len == len);
            let is_current = tables.get(CURSORS, path_key)?.is_some_and(|at| at.generation == id);
            let file = ArchivedFile {
                home_path,
                bytes: if is_whole { whole.bytes } else { len },
                last_seen: Some(LastSeen { machine, path, at }),
                ..whole.clone()
            };
            files.push(((is_current, stamp.modified_ns, stamp.changed_ns), file));
        }
        files.extend(sightings.is_empty().then_some((Recency::default(), whole)));
    }
    Ok(files)
}
