//! Gathers where each token occurs, and writes that as tantivy's postings.
//!
//! tantivy's own writer does the same for any schema, at several times the cost for each token, and
//! tokens are most of what a first sync spends on its index.

use std::io;

use foldhash::HashMap;
use tantivy::DocId;
use tantivy::postings::FieldSerializer;

use super::tokens::{Shape, tokenize};

/// Ends the term of a [`Shape::Joined`] token. No token holds a control character.
pub(super) const JOINED: u8 = 1;

/// One less than fit a key, to leave room for [`JOINED`].
const SHORT_BYTES: usize = 15;

/// The table from positions to documents has a row for so many positions.
const STRIDE: u64 = 256;

/// A token's position is twice its number, plus one if white space comes before it.
pub(super) fn position(number: u32, is_spaced: bool) -> u32 {
    number * 2 + u32::from(is_spaced)
}

pub(super) struct Inverter {
    /// The terms of one byte, which are half of all tokens.
    bytes: Vec<Occurrences>,
    /// Terms of up to [`SHORT_BYTES`], padded with zeros, which compare without a look elsewhere.
    short: HashMap<u128, Occurrences>,
    long: HashMap<Box<[u8]>, Occurrences>,
    /// Each document that has tokens, and where it starts if all are laid end to end.
    starts: Vec<(DocId, u64)>,
    end: u64,
}

#[derive(Default, Clone)]
struct Occurrences {
    last: u64,
    /// The distance from each to the next, in seven bits a byte.
    gaps: Vec<u8>,
}

impl Occurrences {
    #[inline]
    fn push(&mut self, at: u64) {
        let mut gap = at - self.last;
        self.last = at;
        while gap >= 0x80 {
            self.gaps.push(gap as u8 | 0x80);
            gap >>= 7;
        }
        self.gaps.push(gap as u8);
    }

    fn iter(&self) -> impl Iterator<Item = u64> {
        let (mut bytes, mut at) = (self.gaps.iter(), 0);
        std::iter::from_fn(move || {
            for shift in (0..).step_by(7) {
                let byte = *bytes.next()?;
                at += u64::from(byte & 0x7f) << shift;
                if byte < 0x80 {
                    break;
                }
            }
            Some(at)
        })
    }
}

impl Default for Inverter {
    fn default() -> Self {
        Self {
            bytes: vec![Occurrences::default(); 128],
            short: HashMap::default(),
            long: HashMap::default(),
            starts: Vec::new(),
            end: 0,
        }
    }
}

impl Inverter {
    /// Takes in the text of a document that comes after all before it. Returns its number of tokens.
    pub fn add(&mut self, doc: DocId, text: &str) -> u32 {
        let (start, mut count) = (self.end, 0);
        tokenize(text, |token| {
            let at = start + u64::from(position(count, token.is_spaced));
            count += 1;
            self.occurrences(token.folded.as_bytes(), token.shape == Shape::Joined).push(at);
        });
        self.starts.push((doc, start));
        self.end += u64::from(position(count, false));
        count
    }

    #[inline]
    fn occurrences(&mut self, token: &[u8], is_joined: bool) -> &mut Occurrences {
        match token {
            &[byte] if !is_joined => &mut self.bytes[usize::from(byte)],
            _ if token.len() <= SHORT_BYTES => {
                let joint = u128::from(JOINED * u8::from(is_joined)) << (8 * token.len());
                self.short.entry(padded(token) | joint).or_default()
            }
            _ => {
                let term = token.iter().copied().chain(is_joined.then_some(JOINED));
                self.long.entry(term.collect()).or_default()
            }
        }
    }

    pub fn tokens(&self) -> u64 {
        self.end / 2
    }

    /// About how much memory it holds, by what a token and a term were measured to take.
    pub fn memory(&self) -> usize {
        self.tokens() as usize * 5 / 2 + (self.short.len() + self.long.len()) * 150
    }

    pub fn write(self, mut out: FieldSerializer) -> io::Result<()> {
        let documents = Documents::new(self.starts, self.end);
        let bytes = (0..).zip(self.bytes).filter(|(_, found)| !found.gaps.is_empty());
        let short = bytes.chain(self.short).map(|(key, found)| {
            (key.to_le_bytes().into_iter().take_while(|&byte| byte != 0).collect(), found)
        });
        let mut terms: Vec<(Box<[u8]>, _)> = short.chain(self.long).collect();
        terms.sort_unstable_by(|(one, _), (other, _)| one.cmp(other));

        let mut gaps = Vec::new();
        for (term, found) in terms {
            // The count of documents serves only to score blocks, which no query here does.
            out.new_term(&term, 0, true)?;
            let (mut doc, mut previous, mut end) = (0, 0, 0);
            for at in found.iter() {
                if at >= end {
                    write_doc(&mut out, doc, &mut gaps);
                    (doc, previous, end) = documents.holding(at);
                }
                gaps.push((at - previous) as u32);
                previous = at;
            }
            write_doc(&mut out, doc, &mut gaps);
            out.close_term()?;
        }
        out.close()
    }
}

/// Up to 16 bytes as a little-endian number. Two loads that overlap are quicker than a copy.
#[inline]
fn padded(bytes: &[u8]) -> u128 {
    fn ends<const N: usize>(bytes: &[u8], load: impl Fn([u8; N]) -> u128) -> Option<u128> {
        Some(load(*bytes.first_chunk()?) | load(*bytes.last_chunk()?) << (8 * (bytes.len() - N)))
    }
    ends(bytes, |end| u64::from_le_bytes(end).into())
        .or_else(|| ends(bytes, |end| u32::from_le_bytes(end).into()))
        .or_else(|| ends(bytes, |end| u16::from_le_bytes(end).into()))
        .unwrap_or_else(|| bytes.first().map_or(0, |&byte| byte.into()))
}

fn write_doc(out: &mut FieldSerializer, doc: DocId, gaps: &mut Vec<u32>) {
    if !gaps.is_empty() {
        out.write_doc(doc, gaps.len() as u32, gaps);
        gaps.clear();
    }
}

/// Finds the document that a position lies in.
struct Documents {
    /// With one more at the end of the last.
    starts: Vec<(DocId, u64)>,
    /// For each [`STRIDE`], the index in `starts` to look from.
    strides: Vec<u32>,
}

impl Documents {
    fn new(mut starts: Vec<(DocId, u64)>, end: u64) -> Self {
        starts.push((DocId::MAX, end));
        let mut strides = Vec::new();
        for (index, &(_, next)) in (0..).zip(&starts[1..]) {
            strides.resize(next.div_ceil(STRIDE) as usize, index);
        }
        Self { starts, strides }
    }

    /// The document, its start and its end.
    fn holding(&self, at: u64) -> (DocId, u64, u64) {
        let mut index = self.strides[(at / STRIDE) as usize] as usize;
        while self.starts[index + 1].1 <= at {
            index += 1;
        }
        (self.starts[index].0, self.starts[index].1, self.starts[index + 1].1)
    }
}
