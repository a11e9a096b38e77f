//! The index and the catalog at one point of the log, and the steps of a search.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashSet;

use super::guarded;
use super::parallel::map_in_parallel;
use super::passage::TextKind;
use super::query::Query;
use super::rank::{Ranking, distinct, rank};
use super::reader::{CatalogAt, EventAddress, FactsSoFar, ReadTurn, TurnReader};
use super::schema::{Column, SessionKey, Tag};
use super::segment::IndexSegment;
use super::select::{Match, select};
use super::snippet::Snippet;
use super::tail::IndexSnapshot;
use crate::error::{Error, Result};
use crate::model::{Role, SessionId, Time, TurnId};
use crate::projection::catalog;
use crate::projection::{Tables, TablesSnapshot};

/// Reading keeps some hundred bytes for each match, so a scan of a whole archive goes in batches.
const SCANNED_AT_ONCE: usize = 1 << 16;

pub(crate) struct Searcher {
    index: Arc<IndexSnapshot>,
    catalog: TablesSnapshot,
}

/// A match, read back from the log.
pub(crate) struct Excerpt {
    pub session: SessionId,
    pub turn: TurnId,
    pub role: Role,
    pub kind: TextKind,
    pub at: Time,
    pub snippet: Snippet,
}

impl Searcher {
    pub(super) fn new(index: Arc<IndexSnapshot>, catalog: TablesSnapshot) -> Self {
        Self { index, catalog }
    }

    pub fn tables(&self) -> &Tables {
        self.catalog.tables()
    }

    /// How much of the log a running sync has yet to index.
    pub fn unindexed_bytes(&self) -> u64 {
        self.index.backlog(self.catalog.log_snapshot())
    }

    fn segments(&self) -> &[IndexSegment] {
        &self.index.segments
    }

    /// What meets the query's words and its filters on turns, in any of `sessions`.
    pub fn select(
        &self,
        query: &Query,
        sessions: Option<&HashSet<SessionKey>>,
    ) -> Result<Vec<Match>> {
        guarded(|| {
            let mut matches = select(self.segments(), query, sessions)?;
            // The index may have come further than the catalog.
            let end = self.catalog.log_snapshot().end.offset;
            if self.index.end.offset > end {
                matches.retain(|found| found.place(self.segments()).frame < end);
            }
            Ok(matches)
        })
    }

    /// Drops the matches in files that hold no conversation, and so are no session's.
    pub fn drop_sessionless(&self, matches: &mut Vec<Match>) -> Result<()> {
        let mut ids = HashSet::default();
        for segment in self.segments() {
            guarded(|| segment.each_tag(Tag::Unstarted, |id, _| ids.extend(SessionId::new(id))))?;
        }
        let mut absent = HashSet::default();
        for id in ids {
            if !catalog::has_session(self.tables(), &id)? {
                absent.insert(SessionKey::of(&id).0);
            }
        }
        if absent.is_empty() {
            return Ok(());
        }
        guarded(|| {
            matches.retain(|found| !absent.contains(&found.get(self.segments(), Column::Session)));
            Ok(())
        })
    }

    /// Keeps the matches whose session passes. `passing` is given each session that has one.
    pub fn keep_sessions(
        &self,
        matches: &mut Vec<Match>,
        passing: impl FnOnce(HashSet<SessionKey>) -> Result<HashSet<SessionKey>>,
    ) -> Result<()> {
        let session = |found: &Match| SessionKey(found.get(self.segments(), Column::Session));
        let kept = passing(guarded(|| Ok(matches.iter().map(session).collect()))?)?;
        matches.retain(|found| kept.contains(&session(found)));
        Ok(())
    }

    /// Keeps the matches that the query's regular expression is found in. Each text is read once.
    pub fn scan(&self, query: &Query, matches: &mut Vec<Match>) -> Result<()> {
        let Some(pattern) = &query.pattern else { return Ok(()) };
        let text = |found: &Match| found.get(self.segments(), Column::Text);
        let mut seen = HashSet::default();
        let firsts: Vec<_> = guarded(|| {
            Ok(matches.iter().copied().filter(|found| seen.insert(text(found))).collect())
        })?;
        let mut passed = HashSet::default();
        for batch in firsts.chunks(SCANNED_AT_ONCE) {
            let verdicts =
                self.read(batch, |kind, turn| pattern.is_match(turn.passage.layer(kind)))?;
            for (found, is_match) in batch.iter().zip(verdicts) {
                if is_match {
                    passed.insert(text(found));
                }
            }
        }
        matches.retain(|found| passed.contains(&text(found)));
        Ok(())
    }

    pub fn rank(
        &self,
        matches: Vec<Match>,
        query: &Query,
        one_per_session: bool,
        needed: usize,
    ) -> Result<Ranking> {
        guarded(|| Ok(rank(self.segments(), matches, query, one_per_session, needed)))
    }

    /// `prepare` is given each turn's whole text before a snippet is cut from it.
    pub fn excerpts(
        &self,
        query: &Query,
        matches: &[Match],
        width: usize,
        prepare: fn(&str) -> Cow<str>,
    ) -> Result<Vec<Excerpt>> {
        self.read(matches, |kind, turn| {
            let text = &turn.passage.text;
            let snippet = Snippet::of(&prepare(text), text, query, width);
            Excerpt {
                session: turn.session.clone(),
                turn: turn.id.clone(),
                role: turn.role,
                kind,
                at: turn.at,
                snippet,
            }
        })
    }

    /// For each tool, the number of turns that call it.
    pub fn tools(&self) -> Result<BTreeMap<String, u64>> {
        guarded(|| {
            let mut turns = BTreeMap::<String, Vec<u64>>::new();
            for segment in self.segments() {
                let mut tools = Vec::new();
                segment.each_tag(Tag::Tool, |name, postings| {
                    tools.push((name.to_owned(), postings.clone()))
                })?;
                for (name, postings) in tools {
                    turns.entry(name).or_default().extend(
                        segment.tagged(&postings)?.map(|doc| segment.get(Column::Turn, doc)),
                    );
                }
            }
            Ok(turns.into_iter().map(|(name, turns)| (name, distinct(turns))).collect())
        })
    }

    /// Maps the turn of each match, in order. Each frame is unpacked once, on any core.
    fn read<T: Send>(
        &self,
        matches: &[Match],
        map: impl Fn(TextKind, &ReadTurn) -> T + Sync,
    ) -> Result<Vec<T>> {
        let mut by_place = BTreeMap::<EventAddress, Vec<_>>::new();
        guarded(|| {
            for (number, found) in matches.iter().enumerate() {
                let turn = found.get(self.segments(), Column::Turn);
                let kind = TextKind::ALL[found.get(self.segments(), Column::Kind) as usize];
                by_place
                    .entry(found.place(self.segments()))
                    .or_default()
                    .push((number, turn, kind));
            }
            Ok(())
        })?;
        let places: Vec<_> = by_place.keys().copied().collect();
        let frames: Vec<_> = places.chunk_by(|one, other| one.frame == other.frame).collect();
        let known = FactsSoFar::default();
        let (catalog, epoch_dir) =
            (CatalogAt::Fixed(&self.catalog), &self.catalog.log_snapshot().epoch_dir);
        let new_reader = || TurnReader::new(catalog, epoch_dir, &known);
        let read = map_in_parallel(&frames, frames.len() > 2, new_reader, |reader, places| {
            let mut read = Vec::new();
            for turn in reader.read_at(places)? {
                let turn = reader.complete(turn)?;
                let key = SessionKey::of(&turn.session).scoped(&turn.id);
                let wanted =
                    by_place[&turn.place].iter().filter(|(_, expected, _)| *expected == key);
                read.extend(wanted.map(|&(number, _, kind)| (number, map(kind, &turn))));
            }
            Ok::<_, Error>(read)
        })?;
        let read: BTreeMap<_, _> = read.into_iter().flatten().collect();
        if read.len() < matches.len() {
            return Err(Error::Bug("the search index points at the wrong turn".into()));
        }
        Ok(read.into_values().collect())
    }
}
