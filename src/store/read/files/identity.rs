//! What makes archived generations one file: the same agent, the same name, and the same owner.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexSet;

use crate::error::{Error, Result};
use crate::kept_out::FileTraces;
use crate::model::{FileSeen, Generation, GenerationId, SessionId};
use crate::projection::Tables;
use crate::projection::catalog;
use crate::projection::catalog::files::{files_seen, generation, generations_of_stream};
use crate::projection::catalog::schema::GenerationRow;

/// One of an agent's files, with all that it has ever held.
pub(in crate::store) struct File {
    pub source: String,
    pub stream: String,
    pub owner: Option<SessionId>,
    /// Oldest first, each with where it was seen.
    pub generations: Vec<(GenerationRow, Vec<FileSeen>)>,
    /// The [fullness](Self::fullness) of those that hold a part of a conversation.
    transcripts: BTreeMap<GenerationId, (u64, u64)>,
}

pub(in crate::store) fn every_file(tables: &Tables) -> Result<Vec<File>> {
    let mut streams = BTreeSet::new();
    for row in catalog::generations(tables) {
        let Generation { source, stream, .. } = row?.1.generation;
        streams.insert((source, stream));
    }
    let mut files = Vec::new();
    for (source, stream) in streams {
        files.extend(files_named(tables, &source, &stream)?);
    }
    Ok(files)
}

/// The files that have any of `generations`, each once.
pub(super) fn files_with(tables: &Tables, generations: Vec<GenerationId>) -> Result<Vec<File>> {
    let mut streams = BTreeMap::<_, BTreeSet<_>>::new();
    for id in generations {
        let Generation { source, stream, .. } = generation(tables, id)?.generation;
        streams.entry((source, stream)).or_default().insert(id);
    }
    let mut files = Vec::new();
    for ((source, stream), wanted) in streams {
        let named = files_named(tables, &source, &stream)?.into_iter();
        files.extend(named.filter(|file| file.generation_ids().any(|id| wanted.contains(&id))));
    }
    Ok(files)
}

pub(in crate::store) fn file_of(tables: &Tables, id: GenerationId) -> Result<File> {
    let unknown = || Error::UnknownSession(id.to_string());
    if !catalog::has_generation(tables, id)? {
        return Err(unknown());
    }
    files_with(tables, vec![id])?.pop().ok_or_else(unknown)
}

fn files_named(tables: &Tables, source: &str, stream: &str) -> Result<Vec<File>> {
    let (mut generations, mut owners_by_path) = (Vec::new(), BTreeMap::new());
    for row in generations_of_stream(tables, source, stream)?.0 {
        let files_seen = files_seen(tables, row.generation.id)?;
        let speaker =
            catalog::sessions_in_generation(tables, row.generation.id)?.into_iter().next();
        let is_transcript = speaker.is_some();
        let owner = row.progress.owner.clone().or(speaker);
        if let Some(owner) = &owner {
            owners_by_path.extend(files_seen.iter().map(|seen| (seen.path_key(), owner.clone())));
        }
        generations.push((row, files_seen, owner, is_transcript));
    }

    let mut files = BTreeMap::new();
    for (row, files_seen, owner, is_transcript) in generations {
        // Bytes that name no owner, such as NULs, are of the file that lay at the same path.
        let of_path =
            || files_seen.iter().find_map(|seen| owners_by_path.get(&seen.path_key()).cloned());
        let owner = owner.or_else(of_path);
        let place =
            files_seen.first().filter(|_| owner.is_none()).map(|seen| seen.home_path.clone());
        let file = files.entry((owner.clone(), place)).or_insert_with(|| File {
            source: source.into(),
            stream: stream.into(),
            owner,
            generations: Vec::new(),
            transcripts: BTreeMap::new(),
        });
        if is_transcript {
            file.transcripts.insert(row.generation.id, (row.progress.lines, row.progress.parsed));
        }
        file.generations.push((row, files_seen));
    }
    Ok(files.into_values().collect())
}

impl File {
    pub fn generation_ids(&self) -> impl Iterator<Item = GenerationId> {
        self.generations.iter().map(|(row, _)| row.generation.id)
    }

    /// What tells it from its owner's other files. Some agents' streams name the project's folder, and
    /// a transcript that has moved to another is still the same.
    pub fn name_in_session(&self) -> &str {
        match self.stream.rsplit_once('/') {
            Some((_, name)) if !self.transcripts.is_empty() => name,
            _ => &self.stream,
        }
    }

    /// The size of all its generations.
    pub fn bytes(&self) -> u64 {
        self.generations.iter().map(|(row, _)| row.progress.captured.len).sum()
    }

    /// Where it has lain below its agent's home, the latest generation's places first.
    pub fn home_paths(&self) -> Vec<&str> {
        let files_seen = self.generations.iter().rev().flat_map(|(_, files_seen)| files_seen);
        let paths: IndexSet<_> = files_seen.map(|seen| &*seen.home_path).collect();
        // A file whose sync was cut short has only its name.
        if paths.is_empty() { vec![&self.stream] } else { paths.into_iter().collect() }
    }

    /// One for a file with an owner, and else one for each of its places.
    pub fn traces(&self) -> Vec<FileTraces> {
        let traces =
            |home_path| FileTraces::new(&self.source, &self.stream, home_path, self.owner.as_ref());
        let count = if self.owner.is_some() { 1 } else { usize::MAX };
        self.home_paths().into_iter().take(count).map(traces).collect()
    }

    /// How much of a conversation a generation holds: its lines, and then its bytes that were read.
    pub fn fullness(&self, id: GenerationId) -> Option<(u64, u64)> {
        self.transcripts.get(&id).copied()
    }

    /// The generations than which none holds more.
    pub fn fullest_generations(&self) -> impl Iterator<Item = &(GenerationRow, Vec<FileSeen>)> {
        let most = self.generation_ids().map(|id| self.fullness(id)).max().flatten();
        self.generations.iter().filter(move |(row, _)| self.fullness(row.generation.id) == most)
    }
}
