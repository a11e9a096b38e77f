//! Removing sessions for good, and the tombstones that keep them out.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::doomed::Doomed;
use super::holders::{Holder, Search};
use super::{RewriteReport, Successor};
use crate::error::{Error, Result};
use crate::ingest::SyncProgress;
use crate::ingest::recapture::Holdings;
use crate::log::HasTip;
use crate::model::{Entry, SessionHash, SessionId, Sighting, Time, Tombstone};
use crate::projection::Tables;
use crate::projection::catalog::schema::{CURSORS, Cursor, SESSION_FILES, SIGHTINGS};
use crate::projection::catalog::{generation, tombstones};
use crate::store::{Session, Store, session};

/// A runtime may spawn a descendant during one rewrite, which then takes another.
const MAX_PASSES: usize = 16;

/// What [`Store::forget`] would remove, as the store stands.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ForgetPlan {
    /// The sessions, each followed by its descendants.
    pub sessions: Vec<Session>,
    /// How many archived files go with them.
    pub files: u64,
    /// The size of those files, in all their generations.
    pub bytes: u64,
    /// The sessions that stay and hold copies of their text.
    pub holders: Vec<Holder>,
    tombstones: Vec<Tombstone>,
}

impl Store {
    /// Works out what forgetting `ids` and their descendants means. It changes nothing.
    ///
    /// Only whole files are removed, so a session whose lines lie in another's file is refused with
    /// [`Error::SharedFile`].
    pub fn plan_forget(&self, ids: &[SessionId]) -> Result<ForgetPlan> {
        self.archive.read(|tables, _| {
            // A file without a conversation is no session, yet its owner's id can be forgotten.
            let mut fileless =
                ids.iter().filter(|id| tables.scan(SESSION_FILES, *id).next().is_none());
            fileless.try_for_each(|id| session::row(tables, id).map(drop))
        })?;
        let now = Time::now();
        let distinct: indexmap::IndexSet<_> = ids.iter().collect();
        self.plan_burial(distinct.into_iter().map(|id| Tombstone::new(id, now)).collect())
    }

    /// What taking in `tombstones`, which may be another store's, would remove.
    pub(crate) fn plan_burial(&self, tombstones: Vec<Tombstone>) -> Result<ForgetPlan> {
        self.archive.read(|tables, tip| {
            let doomed = Doomed::of(tables, &tombstones)?;
            let sessions = doomed.sessions.keys().map(|id| session::load(tables, id));
            Ok(ForgetPlan {
                sessions: sessions.collect::<Result<_>>()?,
                files: doomed.files,
                bytes: doomed.bytes,
                holders: Search::new(tables, &doomed)?.finish(tip)?,
                tombstones: tombstones.clone(),
            })
        })
    }

    /// Removes what `plan` names, and any descendant that has arrived since, from the log and from
    /// everything derived. Tombstones keep syncs and appends from bringing them back.
    ///
    /// See [`vacuum`](Self::vacuum) for what all rewrites have in common.
    pub fn forget(
        &self,
        plan: &ForgetPlan,
        stop: &Arc<AtomicBool>,
        mut observe: impl FnMut(SyncProgress),
    ) -> Result<RewriteReport> {
        self.rewriting(stop, || {
            let bytes_before = self.archive.log.tip()?.size();
            for _ in 0..MAX_PASSES {
                let (doomed, news) = self.archive.read(|tables, _| {
                    let doomed = Doomed::of(tables, &plan.tombstones)?;
                    entries_for(tables, &doomed.tombstones).map(|news| (doomed, news))
                })?;
                if !doomed.is_empty() {
                    self.rewrite_without(&doomed, stop, &mut observe)?;
                } else if !news.is_empty() {
                    self.archive.commit_entries(news)?;
                } else {
                    return Ok(RewriteReport {
                        bytes_before,
                        bytes_after: self.archive.log.tip()?.size(),
                    });
                }
            }
            Err(Error::Stopped)
        })
    }

    fn rewrite_without(
        &self,
        doomed: &Doomed,
        stop: &Arc<AtomicBool>,
        observe: &mut dyn FnMut(SyncProgress),
    ) -> Result<()> {
        let keep = |entry: &Entry| doomed.spares(entry);
        let mut next = Successor::begin(&self.archive, &keep, stop, observe)?;
        // Lifted ones wait for the next pass.
        let mut standing = doomed.tombstones.iter().filter(|tombstone| !tombstone.is_lifted);
        standing.try_for_each(|tombstone| next.add(Entry::Tombstone(tombstone.clone())))?;
        if !doomed.bystanders.is_empty() {
            let mut holdings = Holdings::of(&self.archive.log.tip()?, |_| next.check_stop())?;
            holdings.generations.retain(|id, _| doomed.bystanders.contains(id));
            next.recapture_exactly(&holdings)?;
        }
        // What a salvage set aside holds the text too. It goes first, so that no crash can leave it.
        self.archive.log.remove_set_aside()?;
        next.finish().map(drop)
    }

    /// The tombstones that stand, oldest first.
    pub fn tombstones(&self) -> Result<Vec<Tombstone>> {
        let mut all = self.archive.read_files(|tables, _| tombstones::all(tables))?;
        all.retain(|tombstone| !tombstone.is_lifted);
        all.sort_by_key(|tombstone| tombstone.at);
        Ok(all)
    }

    /// Lifts the tombstones that have one of `names` as their id, or as the whole id of one of their
    /// sessions, and returns them. The next sync takes in whatever files the agents still have.
    pub fn lift_tombstones(&self, names: &[impl AsRef<str>]) -> Result<Vec<Tombstone>> {
        let matches = |tombstone: &Tombstone, name: &str| {
            tombstone.sessions.contains(&SessionHash::of(name))
                || tombstone.id.to_string().eq_ignore_ascii_case(name)
        };
        let mut lifted = self.tombstones()?;
        let mut names_given = names.iter().map(AsRef::as_ref);
        if let Some(name) =
            names_given.find(|name| !lifted.iter().any(|known| matches(known, name)))
        {
            return Err(Error::UnknownTombstone(name.into()));
        }
        lifted.retain(|tombstone| names.iter().any(|name| matches(tombstone, name.as_ref())));
        lifted.iter_mut().for_each(|tombstone| tombstone.is_lifted = true);
        if !lifted.is_empty() {
            let entries = self.archive.read_files(|tables, _| entries_for(tables, &lifted))?;
            self.archive.commit_entries(entries)?;
        }
        Ok(lifted)
    }
}

/// What the log needs in order to take in `copies`. It is empty if they are nothing new.
fn entries_for(tables: &Tables, copies: &[Tombstone]) -> Result<Vec<Entry>> {
    let news = copies.iter().filter_map(|copy| tombstones::news(tables, copy).transpose());
    let news: Vec<_> = news.collect::<Result<_>>()?;
    let lifts_any = news.iter().any(|tombstone| tombstone.is_lifted);
    let mut entries: Vec<_> = news.into_iter().map(Entry::Tombstone).collect();
    // A database has one cursor, on a stream that is nobody's, for the sessions that were kept out too.
    for row in tables.scan(CURSORS, &()).take_while(|_| lifts_any) {
        let (path, Cursor { generation: id, .. }) = row?;
        if generation(tables, id)?.progress.owner.is_none()
            && let Some(seen) = tables.get(SIGHTINGS, &(id, path))?
        {
            entries.push(Entry::Sighting(id, Sighting { stamp: seen.stamp.voided(), ..seen }));
        }
    }
    Ok(entries)
}
