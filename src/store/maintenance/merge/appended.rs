//! Takes in the events that runtimes appended to another store.
//!
//! Events that an append would refuse are written all the same, after a claim that marks their session
//! as contested. The catalog settles rival starts and links by content. Rival turns are put in one
//! order here, which may take a rewrite.

use std::collections::BTreeMap;
use std::mem::take;

use foldhash::{HashMap, HashSet};

use super::Other;
use super::fork::{self, TurnDigest};
use super::ledger::{Ledger, Union, appended_runs, contested, each_frame};
use crate::control::Control;
use crate::error::Result;
use crate::kept_out::{self, KeptOut, Ties};
use crate::log::{FRAME_BYTES, HasTip, Tip};
use crate::model::{Entry, Event, Fact, Run, SessionId, Turn};
use crate::projection::Archive;
use crate::projection::catalog::tombstones;
use crate::store::Store;

/// Runtimes go on appending during a pass, and the next one settles whatever that contradicts.
const MAX_PASSES: usize = 4;

impl Store {
    /// Returns how many sessions stayed out.
    pub(super) fn take_appended(&self, other: &Other, control: &Control) -> Result<u64> {
        if other.ledger.sessions.is_empty() {
            return Ok(0);
        }
        let lock = self.archive.log.capture_lock()?;
        let _guard = lock.acquire_unless_stopped(control)?;
        let (mut ours, mut read, mut left_out) = (Ledger::default(), None::<Tip>, 0);
        for _ in 0..MAX_PASSES {
            let tip = self.archive.log.tip()?;
            let from = match read.replace(tip.clone()) {
                Some(read) if read.volume.epoch == tip.volume.epoch => read.end,
                _ => {
                    ours = Ledger::default();
                    tip.volume.start()
                }
            };
            each_frame(&tip, from.offset, |frame| {
                ours.note(&frame);
                control.check()
            })?;
            let forgotten = forgotten_among(&self.archive, Union([&ours, &other.ledger]))?;
            left_out = forgotten.len() as u64;
            let pass = Pass { store: self, tip, ours: &ours, other, forgotten, control };
            if !pass.run()? {
                break;
            }
        }
        Ok(left_out)
    }
}

/// The other store's sessions that are forgotten, or descend from one that is and now join its tombstone.
fn forgotten_among<'a>(archive: &Archive, union: Union<'a>) -> Result<HashSet<&'a SessionId>> {
    let theirs = &union.0[1].sessions;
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
    archive.commit_all(additions.into_iter().map(Entry::from).collect())?;
    Ok(theirs.keys().filter(|id| closure.has_session(id)).collect())
}

/// One comparison of the two stores, and the writing of their difference.
struct Pass<'a> {
    store: &'a Store,
    /// Where `ours` ends.
    tip: Tip,
    ours: &'a Ledger,
    other: &'a Other,
    forgotten: HashSet<&'a SessionId>,
    control: &'a Control<'a>,
}

/// The sessions whose turns differ beyond one store having more, and where they part.
type Forks<'a> = BTreeMap<&'a SessionId, usize>;

impl<'a> Pass<'a> {
    /// Returns whether there was any difference.
    fn run(&self) -> Result<bool> {
        let mut out = Outbox::new(&self.store.archive);
        let forks = self.forks();
        self.contest(&forks, &mut out)?;
        self.copy_missing(&forks, &mut out)?;
        let reordered = self.join(&forks, &mut out)?;
        out.flush()?;
        let must_rewrite = !reordered.is_empty();
        if must_rewrite {
            self.rewrite(reordered)?;
        }
        Ok(out.has_written || must_rewrite)
    }

    fn union(&self) -> Union<'a> {
        Union([self.ours, &self.other.ledger])
    }

    /// The other store's sessions that may come in.
    fn welcome(&self) -> impl Iterator<Item = &'a SessionId> {
        self.other.ledger.sessions.keys().filter(|id| !self.forgotten.contains(id))
    }

    fn forks(&self) -> Forks<'a> {
        let differs = |id: &&SessionId| {
            let [ours, theirs] = self.union().0.map(|ledger| ledger.sessions.get(*id));
            ours.zip(theirs).is_some_and(|(ours, theirs)| !ours.turns.iter().eq(&theirs.turns))
        };
        let differing = self.welcome().filter(differs);
        differing.filter_map(|id| Some((id, self.union().first_difference(id)?))).collect()
    }

    /// These claims go first, so that the log is sound wherever the merge is cut short.
    fn contest(&self, forks: &Forks, out: &mut Outbox) -> Result<()> {
        let only_theirs = self.welcome().filter(|id| !self.ours.sessions.contains_key(*id));
        let disputed = self.union().disputed(self.ours.sessions.keys().chain(only_theirs));
        let disputed = disputed.into_iter().map(|id| (id, None));
        let mut claims: Vec<_> = disputed
            .chain(forks.iter().map(|(&id, &first_difference)| (id, Some(first_difference))))
            .collect();
        claims.sort();
        for (id, first_difference) in claims {
            if !self.ours.has(id, &contested(first_difference)) {
                out.push(id, contested(first_difference));
                out.flush_if_full()?;
            }
        }
        Ok(())
    }

    /// Copies what this store lacks in the other's order, but for the turns of forks.
    fn copy_missing(&self, forks: &Forks, out: &mut Outbox) -> Result<()> {
        let lacks_any = |id: &&SessionId| {
            let theirs = &self.other.ledger.sessions[*id];
            self.ours.sessions.get(*id).is_none_or(|ours| {
                theirs.turns.len() > ours.turns.len()
                    || !theirs.statements.iter().all(|fact| ours.has(fact))
            })
        };
        let behind: HashSet<_> = self.welcome().filter(lacks_any).collect();
        if behind.is_empty() {
            return Ok(());
        }
        let tip = &self.other.tip;
        each_frame(tip, tip.volume.start().offset, |frame| {
            let runs = appended_runs(frame).filter(|run| behind.contains(&run.session));
            for Run { session, facts, .. } in runs {
                let is_fork = forks.contains_key(&session);
                for fact in facts {
                    let is_joined_later = is_fork && matches!(fact, Fact::Turn(_));
                    if !is_joined_later && !self.ours.has(&session, &fact) {
                        out.push(&session, fact);
                    }
                }
            }
            out.flush_if_full()?;
            self.control.check()
        })
    }

    /// Adds the turns of each fork whose joined history starts with ours. Returns the other histories.
    fn join(&self, forks: &Forks<'a>, out: &mut Outbox) -> Result<Vec<(&'a SessionId, Vec<Turn>)>> {
        let mut reordered = Vec::new();
        if forks.is_empty() {
            return Ok(reordered);
        }
        let (ours, theirs) = (turns_of(forks, &self.tip)?, turns_of(forks, &self.other.tip)?);
        for (&id, &first_difference) in forks {
            let histories = [&ours, &theirs].map(|all| all.get(id).map_or(&[][..], Vec::as_slice));
            let joined = fork::join(histories, first_difference);
            let Some(rest) = joined.strip_prefix(histories[0]) else {
                reordered.push((id, joined));
                continue;
            };
            for turn in rest {
                out.push(id, turn.clone().into());
                out.flush_if_full()?;
            }
        }
        Ok(reordered)
    }

    /// Writes these sessions anew. What a runtime appends to them meanwhile follows.
    fn rewrite(&self, histories: Vec<(&SessionId, Vec<Turn>)>) -> Result<()> {
        let (union, mut first, mut sessions) = (self.union(), Vec::new(), HashSet::default());
        for (id, turns) in histories {
            let statements = union.statements(id).into_iter().cloned();
            first.extend(statements.chain(turns.into_iter().map(Fact::from)).map(|fact| {
                Entry::Events(Run { session: id.clone(), import: None, facts: vec![fact] })
            }));
            sessions.insert(id);
        }
        let keep = |entry: &Entry| match entry {
            Entry::Events(Run { session, import: None, facts }) if sessions.contains(session) => {
                !facts.iter().all(|fact| union.0.iter().any(|ledger| ledger.has(session, fact)))
            }
            _ => true,
        };
        self.store.rewrite_with(first, &keep, self.control)
    }
}

/// The turns that one log has of each fork, each once.
fn turns_of(forks: &Forks, tip: &Tip) -> Result<HashMap<SessionId, Vec<Turn>>> {
    let (mut turns, mut seen) = (HashMap::<_, Vec<_>>::default(), HashSet::default());
    each_frame(tip, tip.volume.start().offset, |frame| {
        for run in appended_runs(frame).filter(|run| forks.contains_key(&run.session)) {
            for fact in run.facts {
                if let Fact::Turn(turn) = fact
                    && seen.insert((run.session.clone(), TurnDigest::of(&turn)))
                {
                    turns.entry(run.session.clone()).or_default().push(turn);
                }
            }
        }
        Ok(())
    })?;
    Ok(turns)
}

/// Gathers events into full frames.
struct Outbox<'a> {
    archive: &'a Archive,
    entries: Vec<Entry>,
    bytes: usize,
    has_written: bool,
}

impl<'a> Outbox<'a> {
    fn new(archive: &'a Archive) -> Self {
        Self { archive, entries: Vec::new(), bytes: 0, has_written: false }
    }

    fn push(&mut self, session: &SessionId, fact: Fact) {
        self.bytes += postcard::experimental::serialized_size(&(session, &fact)).unwrap_or(0);
        Entry::push_event(&mut self.entries, Event::new(session, fact), None);
    }

    fn flush_if_full(&mut self) -> Result<()> {
        if self.bytes >= FRAME_BYTES { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        if self.entries.is_empty() {
            return Ok(());
        }
        (self.bytes, self.has_written) = (0, true);
        self.archive.commit_entries(take(&mut self.entries))
    }
}
