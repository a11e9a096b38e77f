//! Works out which sessions and files a set of tombstones removes.

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;

use crate::error::{Error, Result};
use crate::model::{
    Entry, Generation, GenerationId, SessionHash, SessionId, Tombstone, filed_under,
};
use crate::projection::Tables;
use crate::projection::catalog::schema::{GENERATION_SESSIONS, GENERATIONS, SESSIONS};
use crate::projection::catalog::tombstones;
use crate::store::lineage;

#[derive(Default)]
pub(super) struct Doomed {
    /// As they are once each knows its doomed sessions.
    pub tombstones: Vec<Tombstone>,
    /// Each with the index of its tombstone.
    pub sessions: IndexMap<SessionId, usize>,
    pub generations: HashSet<GenerationId>,
    /// Generations of other sessions in a stream that loses some: unrelated files can share a name.
    /// They are captured afresh, because a stream's generations are numbered and build on each other.
    pub bystanders: HashSet<GenerationId>,
    pub files: u64,
    pub bytes: u64,
}

/// From a session's hash to the index of a standing tombstone that knows it.
struct Buried(HashMap<SessionHash, usize>);

impl Buried {
    fn of(tombstones: &[Tombstone]) -> Self {
        let standing = tombstones.iter().enumerate().filter(|(_, tombstone)| !tombstone.is_lifted);
        let hashes = standing
            .flat_map(|(index, known)| known.sessions.iter().map(move |&hash| (hash, index)));
        Self(hashes.collect())
    }

    fn find(&self, id: &str) -> Option<usize> {
        self.0.get(&SessionHash::of(id)).copied()
    }

    fn has_owner(&self, owner: &str) -> bool {
        filed_under(owner).into_iter().flatten().chain([owner]).any(|id| self.find(id).is_some())
    }
}

impl Doomed {
    pub fn of(tables: &Tables, given: &[Tombstone]) -> Result<Self> {
        let merged = given.iter().map(|copy| tombstones::merged(tables, copy));
        let mut doomed = Self { tombstones: merged.collect::<Result<_>>()?, ..Self::default() };
        doomed.find_sessions(tables)?;
        doomed.find_files(tables)?;
        Ok(doomed)
    }

    pub fn is_empty(&self) -> bool {
        self.sessions.is_empty() && self.generations.is_empty()
    }

    /// Whether the new log has the entry as it is.
    pub fn spares(&self, entry: &Entry) -> bool {
        match (entry.generation(), entry) {
            (Some(id), _) => !self.generations.contains(&id) && !self.bystanders.contains(&id),
            (None, Entry::Events(run)) => !self.sessions.contains_key(&run.session),
            (None, _) => true,
        }
    }

    fn find_sessions(&mut self, tables: &Tables) -> Result<()> {
        let buried = Buried::of(&self.tombstones);
        let mut tops = Vec::new();
        for row in tables.scan(SESSIONS, &()) {
            let (id, row) = row?;
            let Some(place) = &row.place else { continue };
            let parents =
                place.link.wanted().into_iter().chain(row.declared.iter().map(|by| &by.parent));
            let tombstone = [&id].into_iter().chain(parents).find_map(|id| buried.find(id));
            tops.extend(tombstone.map(|index| (place.descendants, id.clone(), index)));
        }
        // The largest trees first, so that none is walked twice.
        tops.sort_by_key(|(descendants, ..)| std::cmp::Reverse(*descendants));
        for (_, top, index) in tops {
            if !self.sessions.contains_key(&top) {
                let below = lineage::descendants(tables, &top)?;
                self.sessions.extend([top].into_iter().chain(below).map(|id| (id, index)));
            }
        }
        for (id, &index) in &self.sessions {
            self.tombstones[index].sessions.insert(SessionHash::of(id));
        }
        Ok(())
    }

    fn find_files(&mut self, tables: &Tables) -> Result<()> {
        let buried = Buried::of(&self.tombstones);
        let (mut streams, mut others) = (HashSet::default(), Vec::new());
        for row in tables.scan(GENERATIONS, &()) {
            let (id, row) = row?;
            let held = tables.scan(GENERATION_SESSIONS, &id).map(|row| Ok(row?.0.1));
            let held: Vec<SessionId> = held.collect::<Result<_>>()?;
            let Some(host) = row.progress.owner.as_ref().or(held.first()) else {
                others.push(row.generation);
                continue;
            };
            let is_doomed = buried.has_owner(host);
            if let Some(guest) = held.iter().find(|id| self.sessions.contains_key(*id) != is_doomed)
            {
                return Err(Error::SharedFile { session: guest.clone(), host: host.clone() });
            }
            if is_doomed {
                self.generations.insert(id);
                self.bytes += row.progress.captured.len;
                streams.insert((row.generation.source, row.generation.stream));
            } else {
                others.push(row.generation);
            }
        }
        self.files = streams.len() as u64;
        for Generation { id, source, stream } in others {
            self.bystanders.extend(streams.contains(&(source, stream)).then_some(id));
        }
        Ok(())
    }
}
