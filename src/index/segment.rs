//! One segment of the index, open for reading.

use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use tantivy::columnar::{self, ColumnValues};
use tantivy::index::SegmentId;
use tantivy::postings::TermInfo;
use tantivy::schema::IndexRecordOption;
use tantivy::termdict::TermStreamer;
use tantivy::{DocId, DocSet, InvertedIndexReader, Segment, SegmentReader, TERMINATED};

use super::guarded;
use super::parallel::map_in_parallel;
use super::reader::EventAddress;
use super::schema::{Column, TAGS, TEXT, Tag};
use crate::error::Result;
use crate::model::Offset;

/// Starting a thread pays only with more segments than this to open.
const PARALLEL_SEGMENTS: usize = 8;

/// The segments of the commit that this process opened last. A segment never changes, so the next
/// commit needs only its new ones opened.
#[derive(Default)]
pub(super) struct OpenSegments {
    by_id: Mutex<HashMap<SegmentId, IndexSegment>>,
    #[cfg(test)]
    pub openings: Mutex<Vec<SegmentId>>,
}

impl OpenSegments {
    /// Opens those of `segments` that are not open yet, and closes all others.
    pub fn open(&self, segments: &[Segment]) -> Result<Vec<IndexSegment>> {
        let mut open = self.by_id.lock();
        let mut new = segments.to_vec();
        new.retain(|segment| !open.contains_key(&segment.id()));
        #[cfg(test)]
        self.openings.lock().extend(new.iter().map(Segment::id));
        open.extend(new.iter().map(Segment::id).zip(IndexSegment::open_all(&new)?));

        let wanted: Vec<_> = segments.iter().map(|segment| open[&segment.id()].clone()).collect();
        *open = segments.iter().map(Segment::id).zip(wanted.iter().cloned()).collect();
        Ok(wanted)
    }

    pub fn close_all(&self) {
        self.by_id.lock().clear();
    }
}

#[derive(Clone)]
pub(super) struct IndexSegment {
    pub docs: DocId,
    pub text: Arc<InvertedIndexReader>,
    tags: Arc<InvertedIndexReader>,
    columns: Arc<[columnar::Column<u64>]>,
}

impl IndexSegment {
    pub fn open_all(segments: &[Segment]) -> Result<Vec<Self>> {
        let are_many = segments.len() > PARALLEL_SEGMENTS;
        guarded(|| map_in_parallel(segments, are_many, || (), |(), segment| Self::open(segment)))
    }

    fn open(segment: &Segment) -> tantivy::Result<Self> {
        let reader = SegmentReader::open(segment)?;
        let columns = Column::NAMES.iter().map(|name| reader.fast_fields().u64(name));
        Ok(Self {
            docs: reader.max_doc(),
            text: reader.inverted_index(TEXT)?,
            tags: reader.inverted_index(TAGS)?,
            columns: columns.collect::<Result<_, _>>()?,
        })
    }

    /// For a column that has one value for each document.
    #[inline]
    pub fn get(&self, column: Column, doc: DocId) -> u64 {
        self.values(column).get_val(doc)
    }

    pub fn place(&self, doc: DocId) -> EventAddress {
        let [segment, byte, index] = [Column::LogSegment, Column::Byte, Column::Index]
            .map(|column| self.get(column, doc) as u32);
        EventAddress { frame: Offset { segment, byte }, index }
    }

    pub fn calls_of(&self, doc: DocId) -> impl Iterator<Item = u64> {
        self.columns[Column::Calls as usize].values_for_doc(doc)
    }

    /// The calls that have `fact` in [`Column::CallFacts`].
    pub fn calls_with(&self, fact: u64) -> Vec<u64> {
        let facts = self.values(Column::CallFacts);
        let mut rows = Vec::new();
        facts.get_row_ids_for_value_range(fact..=fact, 0..facts.num_vals(), &mut rows);
        rows.into_iter().map(|row| self.values(Column::Calls).get_val(row)).collect()
    }

    /// Gives `each` every value of a tag, and its postings.
    pub fn each_tag(&self, tag: Tag, mut each: impl FnMut(&str, &TermInfo)) -> tantivy::Result<()> {
        let mut terms = self.values_of(tag)?;
        while let Some((term, postings)) = terms.next() {
            each(&String::from_utf8_lossy(&term[1..]), postings);
        }
        Ok(())
    }

    pub fn has_tag(&self, tag: Tag) -> tantivy::Result<bool> {
        Ok(self.values_of(tag)?.advance())
    }

    fn values_of(&self, tag: Tag) -> tantivy::Result<TermStreamer<'_>> {
        Ok(self.tags.terms().range().ge([tag as u8]).lt([tag as u8 + 1]).into_stream()?)
    }

    pub fn find_tag(&self, tag: Tag, value: &str) -> tantivy::Result<Option<TermInfo>> {
        Ok(self.tags.terms().get(tag.term(value))?)
    }

    pub fn tagged(
        &self,
        postings: &TermInfo,
    ) -> tantivy::Result<impl Iterator<Item = DocId> + use<>> {
        let mut docs = self.tags.read_postings_from_terminfo(postings, IndexRecordOption::Basic)?;
        Ok(std::iter::from_fn(move || {
            let doc = docs.doc();
            if doc == TERMINATED {
                return None;
            }
            docs.advance();
            Some(doc)
        }))
    }

    fn values(&self, column: Column) -> &dyn ColumnValues<u64> {
        &*self.columns[column as usize].values
    }
}
