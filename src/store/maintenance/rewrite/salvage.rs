//! Rewrites a damaged log around its damage, and says what was lost.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;

use super::{NewLog, is_original};
use crate::control::Control;
use crate::error::{Error, Result};
use crate::ingest::reimport::FileIndex;
use crate::log::{Disk, EpochDir, Log, RealDisk, Scavenged};
use crate::model::{
    Entry, Event, Fact, Frame, Generation, GenerationId, Offset, SessionId, SessionStarted, Time,
    Tombstone,
};
use crate::projection::catalog;
use crate::projection::catalog::tombstones;
use crate::projection::{Archive, Tables, decode_frame};
use crate::sources::SOURCES;
use crate::store::Store;

/// How many generations of a stream are tried, to tell whether one is of that stream.
const MAX_GUESSED_GENERATIONS: u32 = 256;

/// What [`Store::salvage`] found and did.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Salvage {
    /// Whether anything had to be mended. If not, nothing was changed.
    pub was_damaged: bool,
    /// The stretches of the old log that could not be read.
    pub gaps: Vec<Gap>,
    /// The archived files that are known to have lost bytes.
    pub files: Vec<ShortFile>,
    /// The sessions that are known to have lost events.
    pub sessions: Vec<ShortSession>,
    /// Where the old log is kept, until it is deleted by hand or by the next `forget`.
    pub damaged_log: Option<PathBuf>,
}

/// A stretch of a log that is missing, or holds no sound frame.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Gap {
    /// The segment.
    pub segment: u32,
    /// Where in it the stretch starts.
    pub byte: u64,
    /// Its length, if anything tells.
    pub len: Option<u64>,
}

/// A generation of an archived file that lost bytes. NULs stand where others follow them.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ShortFile {
    /// The agent's name for the file. `None` if that is lost, and the whole generation with it.
    pub name: Option<String>,
    /// How many bytes it is known to have had.
    pub bytes: u64,
    /// How many of them are lost.
    pub lost_bytes: u64,
}

/// A session that lost events.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ShortSession {
    /// Its id.
    pub session: SessionId,
    /// `None` if `derived/` no longer says how many it had.
    pub lost_turns: Option<u64>,
}

/// What the catalog still knows, if it was saved before the damage came.
#[derive(Default)]
struct Memory {
    generations: IndexMap<GenerationId, (Generation, u64)>,
    turns: IndexMap<SessionId, u64>,
    tombstones: Vec<Tombstone>,
}

impl Memory {
    fn of(tables: &Tables) -> Result<Self> {
        let mut memory = Self { tombstones: tombstones::all(tables)?, ..Self::default() };
        for row in catalog::generations(tables) {
            let (id, row) = row?;
            memory.generations.insert(id, (row.generation, row.progress.captured.len));
        }
        for row in catalog::session_rows(tables) {
            let (id, row) = row?;
            if row.exists {
                memory.turns.insert(id, row.turns.distinct);
            }
        }
        Ok(memory)
    }
}

impl Store {
    /// Makes the store in `dir` whole again, with everything that its damaged log still holds.
    ///
    /// It needs no open store, since damage can keep one from opening. Unlike other rewrites it keeps
    /// writers waiting throughout.
    pub fn salvage(dir: impl AsRef<Path>, control: &Control) -> Result<Salvage> {
        Self::salvage_on(dir.as_ref(), Arc::new(RealDisk), control)
    }

    pub(crate) fn salvage_on(
        dir: &Path,
        disk: Arc<dyn Disk>,
        control: &Control,
    ) -> Result<Salvage> {
        let (store, was_damaged) = match Self::open_on(dir, disk.clone(), None) {
            Err(Error::Damaged(_)) => {
                Log::mend_current(&dir.join("log"), &*disk)?;
                (Self::open_on(dir, disk, None)?, true)
            }
            opened => (opened?, false),
        };
        store.rewriting(control, || match read_through(&store.archive) {
            Ok(()) => Ok(Salvage { was_damaged, ..Salvage::default() }),
            Err(Error::Damaged(_)) => rewrite_around_damage(&store.archive, control),
            Err(error) => Err(error),
        })
    }
}

fn read_through(archive: &Archive) -> Result<()> {
    let log_snapshot = archive.log.writer()?.log_snapshot().clone();
    for frame in log_snapshot.decoded_frames() {
        frame?;
    }
    Ok(())
}

fn rewrite_around_damage(archive: &Archive, control: &Control) -> Result<Salvage> {
    let memory = archive.read_saved(Memory::of).unwrap_or_default();
    let writers_excluded = archive.log.exclude_writers()?;
    let epoch_dir = archive.log.current_epoch_dir()?;
    let mut next = NewLog::begin(archive, &is_original, control)?;
    let (mut file_index, mut starts) = (FileIndex::new(epoch_dir.clone()), Starts::default());
    let gaps = scavenge(&epoch_dir, &mut next, |frame| {
        starts.note(frame);
        file_index.note(frame)
    })?;

    let mut added: Vec<_> = memory.tombstones.iter().cloned().map(Entry::from).collect();
    for (id, at) in &starts.lost {
        Entry::push_event(
            &mut added,
            Event::new(id, SessionStarted::at(at.unwrap_or_default())),
            None,
        );
    }
    added.into_iter().try_for_each(|entry| next.add(entry))?;
    let files = name_and_measure(&mut file_index, &memory)?;
    next.reimport(&file_index)?;
    // A backup may hold what was lost, so none must follow this rewrite.
    archive.log.draw_identity()?;
    next.switch(writers_excluded)?;

    archive.clear_stale_derived()?;
    let damaged_log = archive.log.set_aside(epoch_dir.epoch)?;
    archive.clear_leftovers()?;
    let sessions = archive.read(|tables, _| short_sessions(tables, &memory, &starts))?;
    Ok(Salvage { was_damaged: true, gaps, files, sessions, damaged_log })
}

/// Shows each sound frame to `note`, and copies it.
fn scavenge(
    epoch_dir: &EpochDir,
    next: &mut NewLog,
    mut note: impl FnMut(&Frame) -> Result<()>,
) -> Result<Vec<Gap>> {
    let mut gaps = Vec::new();
    let mut lose =
        |Offset { segment, byte }, len| gaps.push(Gap { segment, byte: byte.into(), len });
    epoch_dir.scavenge(|find| {
        match find {
            Scavenged::Gap(start, len) => lose(start, len),
            Scavenged::Frame(stored) => match decode_frame(epoch_dir, &stored) {
                Ok(frame) => {
                    note(&frame).and_then(|()| next.copy_frame(epoch_dir, &stored, frame))?
                }
                Err(_) => lose(
                    stored.offset,
                    Some((stored.end().offset.byte - stored.offset.byte).into()),
                ),
            },
        }
        next.control.check()
    })?;
    Ok(gaps)
}

/// Finds the appended sessions whose start is lost. Without one, their turns would not be shown.
#[derive(Default)]
struct Starts {
    found: HashSet<SessionId>,
    /// Each with the time of its first turn that is left.
    lost: IndexMap<SessionId, Option<Time>>,
}

impl Starts {
    fn note(&mut self, frame: &Frame) {
        for event in frame.events().filter(|event| event.imported_from.is_none()) {
            // It may be about an imported session, which has no appended start.
            if matches!(event.fact, Fact::Unknown(_)) {
                continue;
            }
            if matches!(event.fact, Fact::SessionStarted(_)) {
                self.found.insert(event.session.clone());
                self.lost.shift_remove(event.session);
            } else if !self.found.contains(event.session) {
                let first = self.lost.entry(event.session.clone()).or_default();
                if let Fact::Turn(turn) = event.fact {
                    first.get_or_insert(turn.at);
                }
            }
        }
    }
}

/// Gives back the names that damage took, where anything else tells them, and lists the losses.
fn name_and_measure(file_index: &mut FileIndex, memory: &Memory) -> Result<Vec<ShortFile>> {
    let ids: indexmap::IndexSet<_> =
        file_index.generations.keys().chain(memory.generations.keys()).copied().collect();
    let mut short = Vec::new();
    for id in ids {
        let remembered = memory.generations.get(&id);
        let found = file_index.generations.get(&id);
        let bytes = found.map(|held| held.len).max(remembered.map(|(_, len)| *len)).unwrap_or(0);
        let name =
            match found.and_then(|held| held.name.as_ref()).or(remembered.map(|(name, _)| name)) {
                Some(name) => Some(name.clone()),
                None => name_from_paths(file_index, id)?,
            };
        let lost_bytes = if name.is_some() { file_index.lost_bytes(id, bytes)? } else { bytes };
        if lost_bytes > 0 {
            short.push(ShortFile {
                name: name.as_ref().map(|name| name.stream.clone()),
                bytes,
                lost_bytes,
            });
        }
        file_index.generations.entry(id).and_modify(|held| held.name = name);
    }
    Ok(short)
}

/// An id is a hash of its generation's name, so a guess from where the file lay can be checked.
fn name_from_paths(file_index: &FileIndex, id: GenerationId) -> Result<Option<Generation>> {
    for file_seen in file_index.files_seen(id)? {
        for source in SOURCES {
            let Some(name) = source.recognise(file_seen.path.as_ref(), &Vec::new) else { continue };
            let mut ids = (0..MAX_GUESSED_GENERATIONS)
                .map(|number| GenerationId::new(source.name(), &name.stream, number));
            if ids.any(|guess| guess == id) {
                return Ok(Some(Generation {
                    id,
                    source: source.name().into(),
                    stream: name.stream,
                }));
            }
        }
    }
    Ok(None)
}

fn short_sessions(tables: &Tables, memory: &Memory, starts: &Starts) -> Result<Vec<ShortSession>> {
    let mut short: HashMap<_, _> = starts.lost.keys().map(|id| (id, None)).collect();
    for (id, &had) in &memory.turns {
        let has = catalog::session_row(tables, id)?
            .filter(|row| row.exists)
            .map(|row| row.turns.distinct);
        if has < Some(had) {
            short.insert(id, Some(had - has.unwrap_or(0)));
        }
    }
    let mut short: Vec<_> = short
        .into_iter()
        .map(|(id, lost_turns)| ShortSession { session: id.clone(), lost_turns })
        .collect();
    short.sort_by(|a, b| a.session.cmp(&b.session));
    Ok(short)
}
