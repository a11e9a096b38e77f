//! Finds the documents that meet a query's words and its filters on turns.

use foldhash::HashSet;
use tantivy::{BitSet, DocId, i64_to_u64};

use super::parallel::map_in_parallel;
use super::passage::{comparable_path, holds_path};
use super::phrase::Phrase;
use super::phrase_matcher::PhraseMatcher;
use super::query::{Query, TurnFilter};
use super::reader::EventAddress;
use super::schema::{Column, FAILED, SessionKey, Tag, tool_key};
use super::segment::IndexSegment;

/// BM25's constants. They are fixed, and rarity is left out, so that a turn's score does not depend
/// on what else the archive holds or on how its index came about.
const SATURATION: f32 = 1.2;
const LENGTH_WEIGHT: f32 = 0.75;
const USUAL_TOKENS: f32 = 200.0;

/// With fewer, most queries take less time than starting a thread does.
const PARALLEL_DOCS: u64 = 150_000;

/// A document that matches. It is small, because a common word has hundreds of thousands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Match {
    /// Its kind of text and then its score or, if the query has no text, its time.
    pub(super) sort_key: u64,
    segment: u32,
    doc: DocId,
}

impl Match {
    #[inline]
    pub(super) fn get(self, segments: &[IndexSegment], column: Column) -> u64 {
        segments[self.segment as usize].get(column, self.doc)
    }

    pub(super) fn place(self, segments: &[IndexSegment]) -> EventAddress {
        segments[self.segment as usize].place(self.doc)
    }
}

/// A filter, with whatever it needs from all segments at once.
enum Check {
    Role(u64),
    Since(u64),
    /// A call and its result may lie in different segments.
    Call(HashSet<u64>),
    File(String),
}

type DocTest<'a> = Box<dyn Fn(DocId) -> bool + 'a>;

pub(super) fn select(
    segments: &[IndexSegment],
    query: &Query,
    sessions: Option<&HashSet<SessionKey>>,
) -> tantivy::Result<Vec<Match>> {
    let calls =
        |fact| Check::Call(segments.iter().flat_map(|segment| segment.calls_with(fact)).collect());
    let checks = query.turn_tests.iter().map(|test| {
        let check = match &test.filter {
            TurnFilter::Role(role) => Check::Role(*role as u64),
            TurnFilter::Since(time) => Check::Since(i64_to_u64(time.microseconds())),
            TurnFilter::Tool(name) => calls(tool_key(name)),
            TurnFilter::ToolError => calls(FAILED),
            TurnFilter::File(path) => Check::File(comparable_path(path)),
        };
        (check, test.expected)
    });
    let selector = Selector { query, sessions, checks: checks.collect() };
    let numbered: Vec<_> = (0..).zip(segments).collect();
    let found = map_in_parallel(
        &numbered,
        segments.iter().map(|segment| u64::from(segment.docs)).sum::<u64>() > PARALLEL_DOCS,
        || (),
        |(), &(number, segment)| {
            Ok::<_, tantivy::TantivyError>((
                selector.matches(number, segment)?,
                selector.unwanted_turns(segment)?,
            ))
        },
    )?;
    let (matches, unwanted): (Vec<_>, Vec<_>) = found.into_iter().unzip();
    let unwanted: HashSet<_> = unwanted.into_iter().flatten().collect();
    let mut matches = matches.concat();
    if !unwanted.is_empty() {
        matches.retain(|found| !unwanted.contains(&found.get(segments, Column::Turn)));
    }
    Ok(matches)
}

struct Selector<'a> {
    query: &'a Query,
    sessions: Option<&'a HashSet<SessionKey>>,
    checks: Vec<(Check, bool)>,
}

impl Selector<'_> {
    fn matches(&self, number: u32, segment: &IndexSegment) -> tantivy::Result<Vec<Match>> {
        let tests =
            self.checks.iter().map(|(check, expected)| Ok((check.prepare(segment)?, *expected)));
        let tests = tests.collect::<tantivy::Result<Vec<_>>>()?;
        let is_in_scope = |doc| {
            self.sessions
                .is_none_or(|kept| kept.contains(&SessionKey(segment.get(Column::Session, doc))))
        };
        let mut matches = Vec::new();
        each_doc_with(segment, &self.query.wanted, |doc, score| {
            if is_in_scope(doc) && tests.iter().all(|(test, expected)| test(doc) == *expected) {
                let sort_key = if self.query.has_text() {
                    segment.get(Column::Kind, doc) << u32::BITS | u64::from(score)
                } else {
                    segment.get(Column::Time, doc)
                };
                matches.push(Match { sort_key, segment: number, doc });
            }
        })?;
        Ok(matches)
    }

    /// An unwanted word rules out the whole turn, whichever of its layers holds it.
    fn unwanted_turns(&self, segment: &IndexSegment) -> tantivy::Result<Vec<u64>> {
        let mut turns = Vec::new();
        for phrase in &self.query.unwanted {
            each_doc_with(segment, std::slice::from_ref(phrase), |doc, _| {
                turns.push(segment.get(Column::Turn, doc))
            })?;
        }
        Ok(turns)
    }
}

impl Check {
    fn prepare<'a>(&'a self, segment: &'a IndexSegment) -> tantivy::Result<DocTest<'a>> {
        Ok(match self {
            Self::Role(role) => Box::new(move |doc| segment.get(Column::Role, doc) == *role),
            Self::Since(time) => Box::new(move |doc| segment.get(Column::Time, doc) >= *time),
            Self::Call(calls) => {
                Box::new(move |doc| segment.calls_of(doc).any(|call| calls.contains(&call)))
            }
            Self::File(wanted) => {
                let mut paths = Vec::new();
                segment.each_tag(Tag::File, |path, postings| {
                    if holds_path(path, wanted) {
                        paths.push(postings.clone());
                    }
                })?;
                let mut docs = BitSet::with_max_value(segment.docs);
                for postings in paths {
                    for doc in segment.tagged(&postings)? {
                        docs.insert(doc);
                    }
                }
                Box::new(move |doc| docs.contains(doc))
            }
        })
    }
}

/// Gives `each` every document that holds all of `phrases`, in order, and its score.
fn each_doc_with(
    segment: &IndexSegment,
    phrases: &[Phrase],
    mut each: impl FnMut(DocId, u32),
) -> tantivy::Result<()> {
    if phrases.is_empty() {
        for doc in 0..segment.docs {
            each(doc, 0);
        }
        return Ok(());
    }
    let firsts = first_docs_with(segment, phrases)?;
    let Some(&(start, _)) = firsts.first() else { return Ok(()) };
    // Going through the documents in order is far quicker than following each text to its last copy.
    let mut scores = vec![0; segment.docs as usize];
    for (doc, score) in firsts {
        scores[doc as usize] = score.max(1);
    }
    for doc in start..segment.docs {
        let score = scores[doc as usize];
        if score > 0 {
            scores[doc as usize + segment.get(Column::NextCopy, doc) as usize] = score;
            each(doc, score);
        }
    }
    Ok(())
}

/// The first document of each text that holds every phrase, and its score.
fn first_docs_with(
    segment: &IndexSegment,
    phrases: &[Phrase],
) -> tantivy::Result<Vec<(DocId, u32)>> {
    let mut matchers = phrases
        .iter()
        .map(|phrase| PhraseMatcher::new(segment, phrase))
        .collect::<Result<Vec<_>, _>>()?;
    matchers.sort_by_cached_key(PhraseMatcher::most_docs);
    let mut among = BitSet::with_max_value_and_full(segment.docs);
    let mut scores: Vec<(DocId, u32)> = Vec::new();
    for matcher in matchers {
        let mut earlier = scores.into_iter();
        let counts = matcher.count(&among)?;
        among.clear();
        scores = Vec::with_capacity(counts.len());
        for (doc, count) in counts {
            let so_far = earlier.find(|&(scored, _)| scored == doc).map_or(0, |(_, score)| score);
            scores.push((doc, so_far + score(count, segment.get(Column::Tokens, doc))));
            among.insert(doc);
        }
    }
    Ok(scores)
}

/// In millionths, because whole numbers add up alike in any order.
fn score(count: u32, tokens: u64) -> u32 {
    let length = 1.0 - LENGTH_WEIGHT + LENGTH_WEIGHT * tokens as f32 / USUAL_TOKENS;
    (1e6 * count as f32 / (count as f32 + SATURATION * length)) as u32
}
