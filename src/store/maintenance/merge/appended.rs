//! Takes in the events that runtimes appended to another store.
//!
//! Events that an append would refuse are written all the same, after a claim that marks their session
//! as contested. The catalog settles rival starts and links by content. Rival turns are put in one
//! order here, which may take a rewrite.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::OtherStore;
use super::fork::{self, TurnDigest};
use super::history::{Histories, Union, appended_groups, contested};
use crate::control::Control;
use crate::error::Result;
use crate::kept_out::{self, KeptOut, Ties};
use crate::log::{Compression, HasLogSnapshot, LogSnapshot};
use crate::model::{Entry, Event, EventGroup, Fact, SessionId, Turn};
use crate::projection::catalog::tombstones;
use crate::projection::{Archive, FrameWriter, event_bytes};
use crate::store::Store;

/// Runtimes go on appending during a pass, and the next one settles whatever that contradicts.
const MAX_PASSES: usize = 4;

impl Store {
    /// Returns how many sessions stayed out.
    pub(super) fn take_appended(&self, other: &OtherStore, control: &Control) -> Result<u64> {
        if other.histories.sessions.is_empty() && other.histories.unknown_entries.is_empty() {
            return Ok(0);
        }
        let lock = self.archive.log.capture_lock()?;
        let _guard = lock.acquire_unless_stopped(control)?;
        let (mut ours, mut previous, mut left_out) = (Histories::default(), None::<LogSnapshot>, 0);
        for _ in 0..MAX_PASSES {
            let log_snapshot = self.archive.log.snapshot()?;
            let from = match previous.replace(log_snapshot.clone()) {
                Some(previous) if previous.epoch_dir.epoch == log_snapshot.epoch_dir.epoch => {
                    previous.end
                }
                _ => {
                    ours = Histories::default();
                    log_snapshot.epoch_dir.start()
                }
            };
            for read in log_snapshot.decoded_frames_from(from.offset) {
                ours.note(&read?.1);
                control.check()?;
            }
            let union = Union { ours: &ours, theirs: &other.histories };
            let forgotten = forgotten_among(&self.archive, union)?;
            left_out = forgotten.len() as u64;
            let pass = Pass {
                store: self,
                our_log: log_snapshot,
                their_log: &other.log_snapshot,
                union,
                forgotten,
                control,
            };
            if !pass.run()? {
                break;
            }
        }
        Ok(left_out)
    }
}

/// The other store's sessions that are forgotten, or descend from one that is and now join its
/// tombstone.
fn forgotten_among<'a>(archive: &Archive, union: Union<'a>) -> Result<HashSet<&'a SessionId>> {
    let theirs = &union.theirs.sessions;
    let mut ties = Ties::default();
    for id in theirs.keys() {
        if let Some(parent) = union.parent(id) {
            ties.add_session(parent);
            ties.add_child(id, parent);
        }
    }
    let standing = archive.read_files(|tables, _| tombstones::standing(tables))?;
    let known = KeptOut::by(&standing);
    let closure = known.closure(&ties);
    let additions = kept_out::additions(&standing, &closure.learnt_since(&known, &ties));
    archive.commit_entries(additions.into_iter().map(Entry::from).collect())?;
    Ok(theirs.keys().filter(|id| closure.has_session(id)).collect())
}

/// One comparison of the two stores, and the writing of their difference.
struct Pass<'a> {
    store: &'a Store,
    our_log: LogSnapshot,
    their_log: &'a LogSnapshot,
    /// What the two logs hold up to those snapshots.
    union: Union<'a>,
    forgotten: HashSet<&'a SessionId>,
    control: &'a Control<'a>,
}

/// The sessions whose turns differ beyond one store having more, and where they part.
type Forks<'a> = BTreeMap<&'a SessionId, usize>;

impl<'a> Pass<'a> {
    /// Returns whether there was any difference.
    fn run(&self) -> Result<bool> {
        let mut out = FrameWriter::new(&self.store.archive, Compression::Fast)?;
        let forks = self.forks();
        self.mark_contested(&forks, &mut out)?;
        self.copy_missing(&forks, &mut out)?;
        self.copy_unknown_entries(&mut out)?;
        let reordered = self.join(&forks, &mut out)?;
        out.commit(&self.store.archive)?;
        let must_rewrite = !reordered.is_empty();
        if must_rewrite {
            self.rewrite(reordered)?;
        }
        Ok(out.has_committed || must_rewrite)
    }

    fn copy_unknown_entries(&self, out: &mut FrameWriter) -> Result<()> {
        let Union { ours, theirs } = self.union;
        for unknown in theirs.unknown_entries.difference(&ours.unknown_entries) {
            if unknown.session().is_none_or(|id| !self.forgotten.contains(id)) {
                out.add(Entry::Unknown(unknown.clone()), &[])?;
                out.commit_if_full(&self.store.archive)?;
            }
        }
        Ok(())
    }

    /// The other store's sessions that may come in.
    fn incoming(&self) -> impl Iterator<Item = &'a SessionId> {
        self.union.theirs.sessions.keys().filter(|id| !self.forgotten.contains(id))
    }

    fn forks(&self) -> Forks<'a> {
        let mut forks = Forks::new();
        for id in self.incoming() {
            if let Some((ours, theirs)) = self.union.both(id)
                && !ours.turns.iter().eq(&theirs.turns)
                && let Some(first_difference) = self.union.first_difference(id)
            {
                forks.insert(id, first_difference);
            }
        }
        forks
    }

    /// Marks the sessions about which the stores disagree. The marks go first, so that the log is
    /// sound wherever the merge is cut short.
    fn mark_contested(&self, forks: &Forks, out: &mut FrameWriter) -> Result<()> {
        let ours = self.union.ours;
        let only_theirs = self.incoming().filter(|id| !ours.sessions.contains_key(*id));
        let disputed = self.union.disputed(ours.sessions.keys().chain(only_theirs));
        let mut marks: Vec<_> = disputed.into_iter().map(|id| (id, None)).collect();
        marks.extend(forks.iter().map(|(&id, &first_difference)| (id, Some(first_difference))));
        marks.sort();
        for (id, first_difference) in marks {
            let mark = contested(first_difference);
            if !ours.has(id, &mark) {
                add(out, id, mark)?;
            }
        }
        Ok(())
    }

    /// Copies what this store lacks in the other's order, except for the turns of forks.
    fn copy_missing(&self, forks: &Forks, out: &mut FrameWriter) -> Result<()> {
        let lacks_any = |id: &&SessionId| {
            self.union.both(id).is_none_or(|(ours, theirs)| {
                theirs.turns.len() > ours.turns.len()
                    || !theirs.metadata.iter().all(|fact| ours.has(fact))
            })
        };
        let behind: HashSet<_> = self.incoming().filter(lacks_any).collect();
        if behind.is_empty() {
            return Ok(());
        }
        for frame in self.their_log.decoded_frames() {
            let groups = appended_groups(frame?).filter(|group| behind.contains(&group.session));
            for EventGroup { session, facts, .. } in groups {
                let is_fork = forks.contains_key(&session);
                for fact in facts {
                    let is_joined_later = is_fork && matches!(fact, Fact::Turn(_));
                    if !is_joined_later && !self.union.ours.has(&session, &fact) {
                        add(out, &session, fact)?;
                    }
                }
            }
            out.commit_if_full(&self.store.archive)?;
            self.control.check()?;
        }
        Ok(())
    }

    /// Adds the turns of each fork whose joined history starts with ours. Returns the joined
    /// histories of the other forks, which need a rewrite.
    fn join(
        &self,
        forks: &Forks<'a>,
        out: &mut FrameWriter,
    ) -> Result<Vec<(&'a SessionId, Vec<Turn>)>> {
        let mut reordered = Vec::new();
        if forks.is_empty() {
            return Ok(reordered);
        }
        let (ours, theirs) = (turns_of(forks, &self.our_log)?, turns_of(forks, self.their_log)?);
        for (&id, &first_difference) in forks {
            let histories = [&ours, &theirs].map(|all| all.get(id).map_or(&[][..], Vec::as_slice));
            let joined = fork::join(histories, first_difference);
            let Some(rest) = joined.strip_prefix(histories[0]) else {
                reordered.push((id, joined));
                continue;
            };
            for turn in rest {
                add(out, id, turn.clone().into())?;
                out.commit_if_full(&self.store.archive)?;
            }
        }
        Ok(reordered)
    }

    /// Writes these sessions anew. What a runtime appends to them meanwhile follows.
    fn rewrite(&self, histories: Vec<(&SessionId, Vec<Turn>)>) -> Result<()> {
        let Union { ours, theirs } = self.union;
        let (mut first, mut sessions) = (Vec::new(), HashSet::default());
        for (id, turns) in histories {
            let metadata = self.union.metadata(id).into_iter().cloned();
            for fact in metadata.chain(turns.into_iter().map(Fact::from)) {
                let group = EventGroup { session: id.clone(), import: None, facts: vec![fact] };
                first.push(Entry::Events(group));
            }
            sessions.insert(id);
        }
        let keep = |entry: &Entry| match entry {
            Entry::Events(EventGroup { session, import: None, facts })
                if sessions.contains(session) =>
            {
                !facts.iter().all(|fact| ours.has(session, fact) || theirs.has(session, fact))
            }
            _ => true,
        };
        self.store.rewrite_with(first, &keep, self.control)
    }
}

fn add(out: &mut FrameWriter, session: &SessionId, fact: Fact) -> Result<()> {
    let event = Event::new(session, fact);
    let bytes = event_bytes(&event);
    out.add_event(event, bytes)
}

/// The turns that one log has of each fork, each once.
fn turns_of(forks: &Forks, log_snapshot: &LogSnapshot) -> Result<HashMap<SessionId, Vec<Turn>>> {
    let (mut turns, mut seen) = (HashMap::<_, Vec<_>>::default(), HashSet::default());
    for frame in log_snapshot.decoded_frames() {
        for group in appended_groups(frame?).filter(|group| forks.contains_key(&group.session)) {
            for fact in group.facts {
                if let Fact::Turn(turn) = fact
                    && seen.insert((group.session.clone(), TurnDigest::of(&turn)))
                {
                    turns.entry(group.session.clone()).or_default().push(turn);
                }
            }
        }
    }
    Ok(turns)
}
