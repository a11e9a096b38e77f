//! Compares what a backup holds with what its store does, when their logs share no known history.

use foldhash::{HashMap, HashSet};

use crate::control::Control;
use crate::error::Result;
use crate::ingest::Fingerprinter;
use crate::kept_out::{FileTraces, KeptOut};
use crate::log::LogSnapshot;
use crate::model::codec::{self, digest};
use crate::model::{
    AsStored, Entry, EventGroup, Fact, Fingerprint, GenerationId, SessionId, Tombstone,
    TombstoneId, UnknownEntry,
};
use crate::projection::Tables;
use crate::projection::catalog::schema::Totals;
use crate::projection::catalog::{EvidenceReader, FrameCache, files};

/// Whether the log at `store` has every archived byte, appended event and tombstone of the one at
/// `backup`, except for what it has forgotten.
pub(super) fn has_all_of(
    store: &LogSnapshot,
    backup: &LogSnapshot,
    control: &Control,
) -> Result<bool> {
    let (store, backup) = (Contents::read(store, control)?, Contents::read(backup, control)?);
    // What a backup holds after it saw a tombstone lifted came later, and was never forgotten.
    let mut applicable: Vec<_> = store.tombstones.values().cloned().collect();
    applicable
        .retain(|ours| backup.tombstones.get(&ours.id).is_none_or(|theirs| !theirs.is_lifted));
    let forgotten = KeptOut::by(&applicable);
    Ok(store.has_tombstones_of(&backup)
        && store.has_events_of(&backup, &forgotten)
        && store.has_files_of(&backup, &forgotten, control)?)
}

type Digest = [u8; 16];

/// All of a log that nothing else could give again.
struct Contents {
    log_snapshot: LogSnapshot,
    tombstones: HashMap<TombstoneId, Tombstone>,
    /// Each session's appended events, as pairs of [`digests`].
    events: HashMap<SessionId, HashSet<(Digest, Digest)>>,
    unknown_entries: HashSet<UnknownEntry>,
    files: HashMap<GenerationId, File>,
    /// Where the files' bytes are.
    extents: Tables,
}

/// One generation of an archived file.
#[derive(Default)]
struct File {
    source: String,
    stream: String,
    home_paths: HashSet<String>,
    owner: Option<SessionId>,
    bytes: Fingerprint,
}

impl Contents {
    fn read(log_snapshot: &LogSnapshot, control: &Control) -> Result<Self> {
        let mut contents = Self {
            log_snapshot: log_snapshot.clone(),
            tombstones: HashMap::default(),
            events: HashMap::default(),
            unknown_entries: HashSet::default(),
            files: HashMap::default(),
            extents: Tables::default(),
        };
        for frame in log_snapshot.decoded_frames() {
            control.check()?;
            let mut frame = frame?;
            for entry in &frame.entries {
                contents.note(entry);
            }
            frame.entries.retain(|entry| matches!(entry, Entry::Evidence(..) | Entry::Blob(..)));
            files::fold(&frame, &mut contents.extents, &mut Totals::default())?;
        }
        Ok(contents)
    }

    fn note(&mut self, entry: &Entry) {
        if let Some(copy) = entry.tombstone() {
            self.tombstones.entry(copy.id).or_insert_with(|| copy.clone()).absorb(&copy);
        }
        if let Some(unknown) = entry.appended_unknown() {
            self.unknown_entries.insert(unknown.clone());
        }
        match entry {
            Entry::FileSeen(id, seen) => {
                self.files.entry(*id).or_default().home_paths.insert(seen.home_path.clone());
            }
            Entry::Events(EventGroup { session, import: None, facts }) => {
                self.events.entry(session.clone()).or_default().extend(facts.iter().map(digests));
            }
            // A file that names no owner goes with its first session.
            Entry::Events(EventGroup { session, import: Some(import), .. }) => {
                let file = self.files.entry(import.generation).or_default();
                file.owner.get_or_insert_with(|| session.clone());
            }
            Entry::Generation(name) => {
                let file = self.files.entry(name.id).or_default();
                (file.source, file.stream) = (name.source.clone(), name.stream.clone());
            }
            Entry::Progress(id, progress) => {
                let file = self.files.entry(*id).or_default();
                file.bytes = progress.captured;
                file.owner = progress.owner.clone().or(file.owner.take());
            }
            _ => {}
        }
    }

    fn has_tombstones_of(&self, other: &Self) -> bool {
        other.tombstones.values().all(|theirs| {
            self.tombstones.get(&theirs.id).is_some_and(|ours| {
                let mut both = ours.clone();
                both.absorb(theirs);
                both == *ours
            })
        })
    }

    fn has_events_of(&self, other: &Self, forgotten: &KeptOut) -> bool {
        for (session, theirs) in &other.events {
            let mut lacking = HashMap::<Digest, isize>::default();
            for (event, _) in theirs {
                *lacking.entry(*event).or_default() += 1;
            }
            for (event, _) in self.events.get(session).into_iter().flatten() {
                *lacking.entry(*event).or_default() -= 1;
            }
            if lacking.values().any(|&count| count > 0) && !forgotten.has_session(session) {
                return false;
            }
        }
        let mut lacking = other.unknown_entries.difference(&self.unknown_entries);
        lacking.all(|unknown| unknown.session().is_some_and(|id| forgotten.has_session(id)))
    }

    fn has_files_of(&self, other: &Self, forgotten: &KeptOut, control: &Control) -> Result<bool> {
        let mut by_name = HashMap::<_, Vec<_>>::default();
        for (&id, ours) in &self.files {
            for name in ours.names() {
                by_name.entry(name).or_default().push((id, ours.bytes));
            }
        }
        let cache = &mut FrameCache::default();
        let mut evidence = EvidenceReader {
            tables: &self.extents,
            epoch_dir: &self.log_snapshot.epoch_dir,
            cache,
        };
        'files: for theirs in other.files.values() {
            let candidates = || theirs.names().filter_map(|name| by_name.get(&name)).flatten();
            if theirs.bytes.len == 0
                || theirs.is_forgotten(forgotten)
                || candidates().any(|(_, bytes)| *bytes == theirs.bytes)
            {
                continue;
            }
            for &(id, _) in candidates().filter(|(_, bytes)| bytes.len > theirs.bytes.len) {
                control.check()?;
                if starts_with(&mut evidence, id, theirs.bytes)? {
                    continue 'files;
                }
            }
            return Ok(false);
        }
        Ok(true)
    }
}

impl File {
    /// What finds it in another log: its stream, or its owner if an adapter has renamed the stream.
    fn names(&self) -> impl Iterator<Item = (&str, &str)> {
        let names = [&*self.stream].into_iter().chain(self.owner.as_deref());
        names.map(|name| (&*self.source, name))
    }

    fn is_forgotten(&self, forgotten: &KeptOut) -> bool {
        // A file whose sync was cut short has only its name.
        self.home_paths.iter().chain([&self.stream]).any(|place| {
            let traces = FileTraces::new(&self.source, &self.stream, place, self.owner.as_ref());
            forgotten.reason_for_file(&traces).is_some()
        })
    }
}

fn starts_with(
    evidence: &mut EvidenceReader,
    id: GenerationId,
    start: Fingerprint,
) -> Result<bool> {
    let mut found = Fingerprinter::default();
    while found.len() < start.len {
        found.update(evidence.extent(id, found.len(), start.len)?);
    }
    Ok(found.finish() == start)
}

/// A merge may shorten a turn's id and add `~` and a hash to it. The first digest is of what that
/// leaves alone, and the second is of the whole event.
fn digests(fact: &Fact) -> (Digest, Digest) {
    const KEPT_ID_CHARS: usize = 100;
    // Encoding into memory does not fail.
    let of = |fact: &Fact| digest(&[&codec::encode(&AsStored(fact)).unwrap_or_default()]);
    let whole = of(fact);
    let Fact::Turn(turn) = fact else { return (whole, whole) };
    let stem: String = turn.id.chars().take_while(|&c| c != '~').take(KEPT_ID_CHARS).collect();
    let mut renamed = turn.clone();
    match format!("{stem}~").parse() {
        Ok(id) => renamed.id = id,
        Err(_) => return (whole, whole),
    }
    (of(&Fact::Turn(renamed)), whole)
}
