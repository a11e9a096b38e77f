//! Keeps forgotten sessions and their later descendants out, before a byte of theirs is written.
//!
//! While a tombstone stands, each job's stream is read just far enough to tell whose it is. Nothing
//! that is read here is kept but hashes of ids.

use std::collections::BTreeMap;
use std::io;

use foldhash::{HashMap, HashSet};

use super::input::read_more;
use super::job::Job;
use super::records::Records;
use crate::error::Result;
use crate::model::{
    Claim, Cue, Entry, Epoch, Event, Fact, Frame, Offset, Progress, Revealed, SessionHash,
    SessionId, TombstoneId, filed_under,
};
use crate::projection::catalog::schema::SESSIONS;
use crate::projection::catalog::{Catalog, tombstones};
use crate::projection::{Archive, Projection, Tables};

const STEP_BYTES: usize = 16 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Standing {
    /// The store has the session, or the stream is nobody's.
    Welcome,
    Forgotten,
    /// It depends on its ancestors.
    New,
}

/// What a stream says about its own session's lineage.
#[derive(Default)]
struct Probe {
    owner: Option<SessionId>,
    lineage: Vec<Event>,
    has_turn: bool,
}

/// The jobs that are about no forgotten session. Descendants that it finds join their tombstone.
pub(super) fn spared<'a>(archive: &Archive, jobs: &[&'a dyn Job]) -> Result<Vec<&'a dyn Job>> {
    if !archive.read_files(|tables, _| tombstones::any_stands(tables))? {
        return Ok(jobs.to_vec());
    }
    let mut probes: Vec<_> =
        jobs.iter().map(|job| probe(*job, |so_far| so_far.owner.is_some())).collect();
    let standings = standings(archive, &probes)?;
    let families = |wanted| -> HashSet<String> {
        let matching = probes.iter().zip(&standings).filter(|(_, standing)| **standing == wanted);
        matching.filter_map(|(probe, _)| probe.family().map(str::to_owned)).collect()
    };
    // Where every subagent declares the root, only the calls in its family's files tell its real parent.
    let bereaved = &families(Standing::Forgotten) & &families(Standing::New);
    for ((job, known), standing) in jobs.iter().zip(&mut probes).zip(&standings) {
        let is_bereaved = known.family().is_some_and(|family| bereaved.contains(family));
        match standing {
            Standing::Forgotten | Standing::New if is_bereaved => *known = probe(*job, |_| false),
            Standing::New => *known = probe(*job, |so_far| so_far.has_turn),
            _ => known.lineage.clear(),
        }
    }

    let new = probes.iter().zip(&standings).filter(|(_, standing)| **standing == Standing::New);
    let children = children_by_parent(&probes, new.filter_map(|(probe, _)| probe.owner.as_ref()))?;
    let descendants = bury_descendants(archive, &children)?;
    let is_spared = |probe: &Probe, standing| {
        standing != Standing::Forgotten
            && probe.owner.as_ref().is_none_or(|id| !descendants.contains(id))
    };
    let judged = jobs.iter().zip(probes.iter().zip(standings));
    Ok(judged
        .filter(|(_, (probe, standing))| is_spared(probe, *standing))
        .map(|(job, _)| *job)
        .collect())
}

impl Probe {
    fn family(&self) -> Option<&str> {
        filed_under(self.owner.as_ref()?).map(|[_, prefixed]| prefixed)
    }

    fn learn(&mut self, event: Event) {
        match &event.fact {
            Fact::SessionStarted(_) => {
                self.owner.get_or_insert_with(|| event.session.clone());
            }
            Fact::SubagentParent(_)
            | Fact::Claim(Claim { what: Revealed::DispatchedBy(_), .. }) => {}
            Fact::Landmark(landmark) if !matches!(landmark.cue, Cue::Turn(_)) => {}
            other => return self.has_turn |= matches!(other, Fact::ImportedTurn(_)),
        }
        self.lineage.push(event);
    }
}

fn probe(job: &dyn Job, is_enough: impl Fn(&Probe) -> bool) -> Probe {
    let mut records = Records::new(job.source().reading(job.stream(), None), Progress::default());
    let mut probe = Probe { owner: records.progress().owner, ..Probe::default() };
    let mut read = || -> io::Result<()> {
        let (mut reader, mut buffer, mut has_more) = (job.bytes()?, Vec::new(), true);
        while has_more && !is_enough(&probe) {
            let fresh = buffer.len();
            has_more = read_more(&mut reader, STEP_BYTES, &mut buffer)?;
            let ready = if has_more { records.ready(&buffer, fresh) } else { buffer.len() };
            records.read(&buffer[..ready]);
            buffer.drain(..ready);
            records.problems.clear();
            records.output.events.drain(..).for_each(|event| probe.learn(event));
            probe.owner = records.progress().owner.or(probe.owner.take());
        }
        Ok(())
    };
    // The capture meets the same error, and reports it.
    let _ = read();
    probe
}

fn standings(archive: &Archive, probes: &[Probe]) -> Result<Vec<Standing>> {
    let standing = |tables: &Tables, owner: &SessionId| {
        for id in filed_under(owner).into_iter().flatten().chain([owner.as_str()]) {
            if tombstones::is_forgotten(tables, id)? {
                return Ok(Standing::Forgotten);
            }
        }
        let is_held = tables.get(SESSIONS, owner)?.is_some_and(|row| row.exists);
        Ok(if is_held { Standing::Welcome } else { Standing::New })
    };
    archive.read_files(|tables, _| {
        let owners = probes.iter().map(|probe| probe.owner.as_ref());
        owners.map(|id| id.map_or(Ok(Standing::Welcome), |id| standing(tables, id))).collect()
    })
}

type Children = HashMap<SessionId, Vec<SessionId>>;

/// Finds the parents of `new` sessions just as the store would, in a catalog that is thrown away.
fn children_by_parent<'a>(
    probes: &[Probe],
    new: impl Iterator<Item = &'a SessionId>,
) -> Result<Children> {
    let mut frame =
        Frame { epoch: Epoch(0), offset: Offset::default(), entries: Vec::new(), skipped: 0 };
    for event in probes.iter().flat_map(|probe| &probe.lineage) {
        Entry::push_event(&mut frame.entries, event.clone(), None);
    }
    let (mut catalog, mut tables) = (Catalog::default(), Tables::default());
    catalog.fold(&frame, &mut tables)?;
    catalog.settle(&mut tables)?;

    let mut children = Children::default();
    for id in new {
        let row = tables.get(SESSIONS, id)?.unwrap_or_default();
        let declared = row.declared.as_ref().map(|declared| &declared.parent);
        if let Some(parent) = row.place.as_ref().and_then(|place| place.link.wanted()).or(declared)
        {
            children.entry(parent.clone()).or_default().push(id.clone());
        }
    }
    Ok(children)
}

/// Adds to the tombstones all that descends from a session of theirs, so that its own children are
/// known even when its file is gone.
fn bury_descendants(archive: &Archive, children: &Children) -> Result<HashSet<SessionId>> {
    let (descendants, grown) = archive.read_files(|tables, _| {
        let (mut descendants, mut grown) = (HashSet::default(), BTreeMap::<TombstoneId, _>::new());
        for parent in children.keys() {
            let Some(id) = tombstones::covering(tables, parent)? else { continue };
            let Some(tombstone) = tombstones::get(tables, id)? else { continue };
            let tombstone = grown.entry(id).or_insert(tombstone);
            let mut pending = vec![parent];
            while let Some(next) = pending.pop() {
                for child in children.get(next).into_iter().flatten() {
                    if descendants.insert(child.clone()) {
                        tombstone.sessions.insert(SessionHash::of(child));
                        pending.push(child);
                    }
                }
            }
        }
        Ok((descendants, grown))
    })?;
    if !grown.is_empty() {
        archive.commit_entries(grown.into_values().map(Entry::Tombstone).collect())?;
    }
    Ok(descendants)
}
