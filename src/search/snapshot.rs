//! The index at one position of the log, and the queries that it answers.

use std::borrow::Cow;
use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::guarded;
use super::parallel::map_in_parallel;
use super::part::Part;
use super::passage::TextKind;
use super::query::Query;
use super::reader::{Place, ReadTurn, Reader};
use super::schema::{Column, SessionKey, Tag};
use super::select::{Match, select};
use super::snippet::Snippet;
use crate::error::{Error, Result};
use crate::log::Tip;
use crate::model::{Role, SessionId, Time, TurnId};
use crate::projection::Archive;

pub(crate) struct Snapshot {
    pub(super) parts: Vec<Part>,
    pub(super) tip: Tip,
    /// How much of the log before the tip it does not cover.
    pub unindexed_bytes: u64,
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

impl Snapshot {
    /// What meets the query's words and its filters on turns, in any of `sessions`.
    pub fn select(
        &self,
        query: &Query,
        sessions: Option<&HashSet<SessionKey>>,
    ) -> Result<Vec<Match>> {
        guarded(|| select(&self.parts, query, sessions))
    }

    /// Keeps the matches that the query's regular expression is found in. Each text is read once.
    pub fn scan(&self, archive: &Archive, query: &Query, matches: &mut Vec<Match>) -> Result<()> {
        let Some(pattern) = &query.pattern else { return Ok(()) };
        let mut seen = HashSet::default();
        let distinct: Vec<_> =
            matches.iter().copied().filter(|found| seen.insert(found.text)).collect();
        let verdicts = self.read(archive, &distinct, |found, turn| {
            (found.text, pattern.is_match(turn.passage.layer(found.kind)))
        })?;
        let verdicts: HashMap<_, _> = verdicts.into_iter().collect();
        matches.retain(|found| verdicts[&found.text]);
        Ok(())
    }

    /// `prepare` is given each turn's whole text before a snippet is cut from it.
    pub fn excerpts(
        &self,
        archive: &Archive,
        query: &Query,
        matches: &[Match],
        width: usize,
        prepare: fn(&str) -> Cow<str>,
    ) -> Result<Vec<Excerpt>> {
        self.read(archive, matches, |found, turn| {
            let text = &turn.passage.text;
            let snippet = Snippet::of(&prepare(text), text, query, width);
            Excerpt {
                session: turn.session,
                turn: turn.id,
                role: turn.role,
                kind: found.kind,
                at: turn.at,
                snippet,
            }
        })
    }

    /// For each tool, the number of turns that call it.
    pub fn tools(&self) -> Result<BTreeMap<String, u64>> {
        guarded(|| {
            let mut turns = BTreeMap::<String, HashSet<u64>>::new();
            for part in &self.parts {
                let mut tools = Vec::new();
                part.each_tag(Tag::Tool, |name, postings| {
                    tools.push((name.to_owned(), postings.clone()))
                })?;
                for (name, postings) in tools {
                    turns
                        .entry(name)
                        .or_default()
                        .extend(part.tagged(&postings)?.map(|doc| part.get(Column::Turn, doc)));
                }
            }
            Ok(turns.into_iter().map(|(name, turns)| (name, turns.len() as u64)).collect())
        })
    }

    /// Maps the turn of each match, in order. Each frame is unpacked once, on any core.
    fn read<T: Send>(
        &self,
        archive: &Archive,
        matches: &[Match],
        map: impl Fn(&Match, ReadTurn) -> T + Sync,
    ) -> Result<Vec<T>> {
        let place = |found: &Match| self.parts[found.part as usize].place(found.doc);
        let mut places: Vec<(Place, usize)> =
            guarded(|| Ok(matches.iter().map(place).zip(0..).collect()))?;
        places.sort_unstable();
        let frames: Vec<_> =
            places.chunk_by(|(one, _), (other, _)| one.frame == other.frame).collect();
        let read = map_in_parallel(
            &frames,
            || Reader::new(archive, &self.tip.volume),
            |reader, places| {
                let open = reader.open_at(places[0].0.frame)?;
                let turns = places.iter().map(|&(place, number)| {
                    let turn = reader.turn_at(&open, place.index)?;
                    if SessionKey::of(&turn.session).scoped(&turn.id) != matches[number].turn {
                        return Err(Error::Derived(
                            "the search index points at the wrong turn".into(),
                        ));
                    }
                    Ok((number, map(&matches[number], turn)))
                });
                turns.collect::<Result<Vec<_>>>()
            },
        )?;
        let mut read: Vec<_> = read.into_iter().flatten().collect();
        read.sort_unstable_by_key(|(number, _)| *number);
        Ok(read.into_iter().map(|(_, value)| value).collect())
    }
}
