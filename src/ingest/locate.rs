//! Decides how a file relates to what the archive holds of its stream.
//!
//! A stream may have any number of generations, so a file is compared only with a few: the one that
//! it was last seen as, the latest, and any with the same digest.

use std::cell::RefCell;
use std::io;

use super::failure::Failure;
use super::fingerprint::Fingerprinter;
use super::input::{Input, read_more};
use super::stored::StoredGeneration;
use crate::error::Result;
use crate::model::{FileSeen, Generation, GenerationId, SessionId};
use crate::projection::catalog::schema::GenerationRow;
use crate::projection::catalog::{FrameCache, files};
use crate::projection::{Archive, Tables};

/// How many of a stream's latest generations a file is compared with.
const RECENT_GENERATIONS: u32 = 8;

const COMPARED_BYTES: usize = 64 << 10;

pub(super) enum Relation<'a> {
    /// All of it is archived already, as the first so many bytes of a generation.
    Within(GenerationId, u64),
    /// It starts with the whole of a generation.
    Extends(Box<GenerationRow>, Fingerprinter),
    /// It is the stream's generation of this number, which is new.
    Diverges(u32, Option<Box<Predecessors<'a>>>),
}

/// The earlier generations that a new one is stored against.
pub(super) struct Predecessors<'a> {
    /// What the file was before.
    pub base: StoredGeneration<'a>,
    /// The stream's [peaks](files::peaks), of which the base is usually the only one.
    pub peaks: Vec<StoredGeneration<'a>>,
}

/// A generation, and where it has been seen.
#[derive(Clone)]
pub(super) struct Seen {
    pub row: GenerationRow,
    pub files_seen: Vec<FileSeen>,
}

impl Seen {
    /// Those of `ids` that the archive has.
    fn all(tables: &Tables, ids: impl IntoIterator<Item = GenerationId>) -> Result<Vec<Self>> {
        let mut all = Vec::new();
        for id in ids {
            if let Some(row) = files::find_generation(tables, id)? {
                all.push(Self { row, files_seen: files::files_seen(tables, id)? });
            }
        }
        Ok(all)
    }

    fn id(&self) -> GenerationId {
        self.row.generation.id
    }
}

/// The latest of what the archive holds of one stream.
#[derive(Clone)]
pub(super) struct History {
    /// The newest first.
    recent: Vec<Seen>,
    /// How many generations there are in all.
    count: u32,
}

impl History {
    pub fn of(tables: &Tables, source: &str, stream: &str) -> Result<Self> {
        let count = files::generation_count(tables, source, stream)?;
        let numbers = (count.saturating_sub(RECENT_GENERATIONS)..count).rev();
        let recent =
            Seen::all(tables, numbers.map(|number| GenerationId::new(source, stream, number)))?;
        Ok(Self { recent, count })
    }

    pub fn latest(&self) -> Option<&GenerationRow> {
        self.recent.first().map(|seen| &seen.row)
    }
}

/// What is known of a file besides its bytes.
pub(super) struct Clues<'a> {
    pub home_path: &'a str,
    /// The generation that lay at its path last time.
    pub last_seen_as: Option<GenerationId>,
    /// The generation that it is in the store that it comes from.
    pub id_elsewhere: Option<GenerationId>,
    /// The generation and length that it had last time, if it has only grown since. Then two small
    /// windows are checked, and otherwise every byte.
    pub grown_from: Option<(GenerationId, u64)>,
    /// Reads whose file it is.
    pub owner: &'a dyn Fn() -> io::Result<Option<SessionId>>,
}

pub(super) struct Locator<'a> {
    archive: &'a Archive,
    frames: RefCell<FrameCache>,
}

impl<'a> Locator<'a> {
    pub fn new(archive: &'a Archive) -> Self {
        Self { archive, frames: RefCell::default() }
    }

    /// A generation of the stream of `history`, if it has one with that id. The catalog is asked only
    /// about an old one, because the writer may be holding it.
    pub fn generation(&self, history: &History, id: GenerationId) -> Result<Option<Seen>> {
        if let Some(seen) = history.recent.iter().find(|seen| seen.id() == id) {
            return Ok(Some(seen.clone()));
        }
        let Some(latest) = history.recent.first().filter(|_| history.count > RECENT_GENERATIONS)
        else {
            return Ok(None);
        };
        let old = self.archive.read_files(|tables, _| Seen::all(tables, [id]))?.pop();
        let first = latest.row.generation.first_of_stream();
        Ok(old.filter(|old| old.row.generation.first_of_stream() == first))
    }

    pub fn locate(
        &self,
        history: &History,
        clues: &Clues,
        input: &dyn Input,
    ) -> Result<Relation<'_>, Failure> {
        if let Some((id, len)) = clues.grown_from
            && let Some(Seen { row, .. }) = self.generation(history, id)?
            && row.progress.captured.len == len
            && let Some(fingerprinter) = Fingerprinter::resume(row.progress.captured, input)?
        {
            return Ok(Relation::Extends(Box::new(row), fingerprinter));
        }

        let mut candidates = self.candidates(history, clues)?.into_iter();
        let Some(base) = candidates.next() else {
            return Ok(Relation::Diverges(history.count, None));
        };
        let mut base = self.open(base);
        if let Some(relation) = compare(&mut base, input)? {
            return Ok(relation);
        }
        if history.count > 1
            && let Some(relation) = self.compare_others(&base.row, candidates, clues, input)?
        {
            return Ok(relation);
        }
        let peaks =
            self.archive.read_files(|tables, _| files::peaks(tables, &base.row.generation))?;
        let peaks = peaks.into_iter().map(|row| self.open(row)).collect();
        Ok(Relation::Diverges(history.count, Some(Box::new(Predecessors { base, peaks }))))
    }

    fn open(&self, row: GenerationRow) -> StoredGeneration<'_> {
        StoredGeneration::new(row, self.archive, &self.frames)
    }

    /// The generations to compare a file with, the likeliest first.
    fn candidates(&self, history: &History, clues: &Clues) -> Result<Vec<GenerationRow>, Failure> {
        let recent = history.recent.iter().map(Seen::id);
        let mut found = Vec::<Seen>::new();
        for id in clues.last_seen_as.into_iter().chain(recent).chain(clues.id_elsewhere) {
            if found.iter().all(|seen| seen.id() != id)
                && let Some(seen) = self.generation(history, id)?
            {
                found.push(seen);
            }
        }
        let own = of_same_file(found, clues)?;
        let Some(latest) = history.latest() else { return Ok(own) };
        if !own.is_empty() || history.count <= RECENT_GENERATIONS {
            return Ok(own);
        }
        // The latest are all of other files of the same name, and this one's may be older.
        let Generation { source, stream, .. } = &latest.generation;
        let older = (0..history.count - RECENT_GENERATIONS).rev();
        let older = older.map(|number| GenerationId::new(source, stream, number));
        let older = self.archive.read_files(|tables, _| Seen::all(tables, older.clone()))?;
        let mut own = of_same_file(older, clues)?;
        own.truncate(RECENT_GENERATIONS as usize);
        Ok(own)
    }

    /// Reads `input` once, and with that rules out nearly all of `others` unread.
    fn compare_others(
        &self,
        base: &GenerationRow,
        others: impl Iterator<Item = GenerationRow>,
        clues: &Clues,
        input: &dyn Input,
    ) -> Result<Option<Relation<'_>>, Failure> {
        let whole = Fingerprinter::of(&mut input.read_from(0)?)?;
        let identical = self.archive.read_files(|tables, _| {
            Seen::all(tables, files::with_digest(tables, &base.generation, whole.finish().digest)?)
        })?;
        if let Some(row) = of_same_file(identical, clues)?.first() {
            return Ok(Some(Relation::Within(row.generation.id, whole.len())));
        }

        for row in others {
            let (mut other, end) = (self.open(row), whole.window());
            let captured = other.row.progress.captured;
            let may_match = if captured.len > whole.len() {
                other.matching_until(whole.len(), end)? == end.len()
            } else {
                captured.len < whole.len() && Fingerprinter::resume(captured, input)?.is_some()
            };
            if may_match && let Some(relation) = compare(&mut other, input)? {
                return Ok(Some(relation));
            }
        }
        Ok(None)
    }
}

/// Those of `generations` that are of the file itself. A name alone does not make them so: they have
/// to have lain in the same place, or to belong to the same session.
fn of_same_file(mut generations: Vec<Seen>, clues: &Clues) -> io::Result<Vec<GenerationRow>> {
    let lay_there = |seen: &Seen| match &seen.files_seen[..] {
        [] => seen.row.progress.owner.is_none(),
        files_seen => files_seen.iter().any(|file_seen| file_seen.home_path == clues.home_path),
    };
    if !generations.iter().all(lay_there) {
        let owner = (clues.owner)()?;
        generations.retain(|seen| {
            lay_there(seen) || (owner.is_some() && seen.row.progress.owner == owner)
        });
    }
    Ok(generations.into_iter().map(|seen| seen.row).collect())
}

/// Compares byte by byte. `None` unless one of the two starts with the other.
fn compare(
    stored: &mut StoredGeneration,
    input: &dyn Input,
) -> Result<Option<Relation<'static>>, Failure> {
    let mut reader = input.read_from(0)?;
    let (mut common, mut found) = (0, Vec::new());
    loop {
        found.clear();
        let has_more = read_more(&mut reader, COMPARED_BYTES, &mut found)?;
        let same = stored.matching_from(common, &found)?;
        common += same as u64;
        if same < found.len() {
            break;
        }
        if !has_more {
            return Ok(Some(Relation::Within(stored.row.generation.id, common)));
        }
    }
    if common < stored.len() {
        return Ok(None);
    }
    let resumed = Fingerprinter::resume(stored.row.progress.captured, input)?;
    let fingerprinter =
        resumed.ok_or_else(|| io::Error::other("it changed while it was being read"))?;
    Ok(Some(Relation::Extends(Box::new(stored.row.clone()), fingerprinter)))
}
