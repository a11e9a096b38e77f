//! Finds a phrase in a segment, in each way that the segment's terms can spell it.
//!
//! `liveview` may be one term, or `live` joined to `view`. Each term that spells a stretch of the
//! phrase is an edge between two of its bytes, and a match is a path from the first to the last.

use std::io;

use tantivy::postings::{Postings, TermInfo};
use tantivy::schema::IndexRecordOption::{WithFreqs, WithFreqsAndPositions};
use tantivy::{BitSet, DocId, DocSet, TERMINATED};

use super::inverter::{JOINED, position};
use super::phrase::{MIN_PREFIX_BYTES, Phrase};
use super::segment::IndexSegment;

struct Edge {
    from: usize,
    to: usize,
    is_spaced: bool,
    postings: TermInfo,
}

pub(super) struct PhraseMatcher<'a> {
    segment: &'a IndexSegment,
    /// In order of `from`. Each lies on a path.
    edges: Vec<Edge>,
    end: usize,
}

/// A document, and the number of the token that has to come next in it.
type PartialMatch = (DocId, u32);

impl<'a> PhraseMatcher<'a> {
    pub fn new(segment: &'a IndexSegment, phrase: &Phrase) -> io::Result<Self> {
        let (bytes, terms) = (phrase.folded.as_bytes(), segment.text.terms());
        let end = bytes.len();
        let mut edges = Vec::new();
        let mut is_reached = vec![false; end + 1];
        is_reached[0] = true;
        let mut previous_end = 0;
        for piece in &phrase.pieces {
            for start in piece.clone() {
                let from = if start == piece.start { previous_end } else { start };
                if !is_reached[from] {
                    continue;
                }
                let mut add = |to, postings| {
                    is_reached[to] = true;
                    edges.push(Edge { from, to, is_spaced: from < start, postings });
                };
                let rest = &bytes[start..piece.end];
                let is_prefix =
                    phrase.is_open && piece.end == end && rest.len() >= MIN_PREFIX_BYTES;
                for to in start + 1..piece.end + usize::from(!is_prefix) {
                    let joined = terms.get([&bytes[start..to], &[JOINED]].concat())?;
                    if let Some(postings) = joined {
                        add(to, postings);
                    }
                }
                if is_prefix {
                    let mut longer =
                        terms.range().ge(rest).lt([rest, &[u8::MAX]].concat()).into_stream()?;
                    while let Some((_, postings)) = longer.next() {
                        add(end, postings.clone());
                    }
                } else if let Some(postings) = terms.get(rest)? {
                    add(piece.end, postings);
                }
            }
            previous_end = piece.end;
        }
        Ok(Self { segment, edges: leading_to(end, edges), end })
    }

    /// No more documents than this hold the phrase.
    pub fn most_docs(&self) -> u64 {
        let crossing =
            |at| self.edges.iter().filter(move |edge| (edge.from..edge.to).contains(&at));
        let mut starts: Vec<_> = self.edges.iter().map(|edge| edge.from).collect();
        starts.dedup();
        starts
            .into_iter()
            .map(|at| crossing(at).map(|edge| u64::from(edge.postings.doc_freq)).sum())
            .min()
            .unwrap_or(0)
    }

    /// Each document of `among` that holds the phrase, in order, and how often it does.
    pub fn count(&self, among: &BitSet) -> io::Result<Vec<(DocId, u32)>> {
        let (whole, partial): (Vec<_>, Vec<_>) =
            self.edges.iter().partition(|edge| (edge.from, edge.to) == (0, self.end));
        let mut counts = Vec::new();
        for edge in whole {
            self.each_doc(edge, |doc, count| {
                if among.contains(doc) {
                    counts.push((doc, count));
                }
            })?;
        }
        if !partial.is_empty() {
            let candidates = self.holding_a_path(&partial, among)?;
            counts.extend(self.walk(&partial, &candidates)?.into_iter().map(|(doc, _)| (doc, 1)));
        }
        counts.sort();
        counts.dedup_by(|(doc, more), (kept, count)| {
            *count += if doc == kept { *more } else { 0 };
            doc == kept
        });
        Ok(counts)
    }

    /// The documents that hold all the terms of some path, in whatever order.
    fn holding_a_path(&self, edges: &[&Edge], among: &BitSet) -> io::Result<BitSet> {
        let empty = || BitSet::with_max_value(self.segment.docs);
        let mut reached: Vec<Option<BitSet>> = vec![None; self.end + 1];
        for edge in edges {
            let (before, after) = reached.split_at_mut(edge.to);
            let from = before[edge.from].as_ref().unwrap_or(among);
            let to = after[0].get_or_insert_with(empty);
            if from.len() > 0 {
                self.each_doc(edge, |doc, _| {
                    if from.contains(doc) {
                        to.insert(doc);
                    }
                })?;
            }
        }
        Ok(reached.pop().flatten().unwrap_or_else(empty))
    }

    /// Where each match among the `candidates` ends.
    fn walk(&self, edges: &[&Edge], candidates: &BitSet) -> io::Result<Vec<PartialMatch>> {
        let mut reached = vec![Vec::new(); self.end + 1];
        for leaving in edges.chunk_by(|one, other| one.from == other.from) {
            let mut partial_matches = std::mem::take(&mut reached[leaving[0].from]);
            partial_matches.sort();
            for edge in leaving {
                match edge.from {
                    0 => self.enter(edge, candidates, &mut reached[edge.to])?,
                    _ => self.follow(edge, &partial_matches, &mut reached[edge.to])?,
                }
            }
        }
        Ok(reached.pop().unwrap_or_default())
    }

    fn enter(
        &self,
        edge: &Edge,
        candidates: &BitSet,
        out: &mut Vec<PartialMatch>,
    ) -> io::Result<()> {
        let mut postings =
            self.segment.text.read_postings_from_terminfo(&edge.postings, WithFreqsAndPositions)?;
        let mut positions = Vec::new();
        while postings.doc() != TERMINATED && candidates.len() > 0 {
            let doc = postings.doc();
            if candidates.contains(doc) {
                postings.positions(&mut positions);
                out.extend(positions.iter().map(|position| (doc, position / 2 + 1)));
            }
            postings.advance();
        }
        Ok(())
    }

    fn follow(
        &self,
        edge: &Edge,
        partial_matches: &[PartialMatch],
        out: &mut Vec<PartialMatch>,
    ) -> io::Result<()> {
        let mut postings =
            self.segment.text.read_postings_from_terminfo(&edge.postings, WithFreqsAndPositions)?;
        let mut positions = Vec::new();
        let mut rest = partial_matches;
        while let Some(&(doc, _)) = rest.first() {
            if postings.doc() > doc || postings.seek(doc) > doc {
                rest = &rest[rest.partition_point(|&(doc, _)| doc < postings.doc())..];
                continue;
            }
            postings.positions(&mut positions);
            let here;
            (here, rest) =
                rest.split_at(rest.iter().take_while(|partial| partial.0 == doc).count());
            let mut held = positions.iter().copied().peekable();
            for &(_, number) in here {
                let wanted = position(number, edge.is_spaced);
                while held.next_if(|&position| position < wanted).is_some() {}
                if held.peek() == Some(&wanted) {
                    out.push((doc, number + 1));
                }
            }
        }
        Ok(())
    }

    fn each_doc(&self, edge: &Edge, mut each: impl FnMut(DocId, u32)) -> io::Result<()> {
        let mut block =
            self.segment.text.read_block_postings_from_terminfo(&edge.postings, WithFreqs)?;
        while !block.docs().is_empty() {
            for (&doc, &count) in block.docs().iter().zip(block.freqs()) {
                each(doc, count);
            }
            block.advance();
        }
        Ok(())
    }
}

/// The edges from which `end` can be reached.
fn leading_to(end: usize, mut edges: Vec<Edge>) -> Vec<Edge> {
    let mut leads_on = vec![false; end + 1];
    leads_on[end] = true;
    for edge in edges.iter().rev() {
        leads_on[edge.from] |= leads_on[edge.to];
    }
    edges.retain(|edge| leads_on[edge.to]);
    edges
}
