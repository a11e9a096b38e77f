//! Builds one segment in memory, and writes it.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;

use foldhash::HashMap;
use tantivy::columnar::{ColumnType, ColumnarWriter};
use tantivy::directory::TerminatingWrite;
use tantivy::fieldnorm::FieldNormsSerializer;
use tantivy::index::SegmentComponent;
use tantivy::postings::InvertedIndexSerializer;
use tantivy::store::{Compressor, StoreWriter};
use tantivy::{DocId, Index, Segment, TantivyDocument, i64_to_u64};

use super::inverter::Inverter;
use super::reader::ReadTurn;
use super::schema::{Column, FAILED, SessionKey, TAGS, TEXT, Tag, hash, tool_key};
use crate::model::SessionId;

/// About what a document takes in memory, apart from its tokens.
const DOCUMENT_BYTES: usize = 200;

const STORE_BLOCK_BYTES: usize = 16 << 10;

#[derive(Default)]
pub(super) struct Builder {
    inverter: Inverter,
    tags: BTreeMap<Vec<u8>, Vec<DocId>>,
    columns: ColumnarWriter,
    next_copies: Vec<u32>,
    /// By its hash, the last document to have a text, and the text's number of tokens.
    texts: HashMap<u64, (DocId, u32)>,
}

impl Builder {
    pub fn is_empty(&self) -> bool {
        self.next_copies.is_empty()
    }

    pub fn memory(&self) -> usize {
        self.inverter.memory() + self.next_copies.len() * DOCUMENT_BYTES
    }

    pub fn add(&mut self, turn: &ReadTurn) {
        let session = SessionKey::of(&turn.session);
        let turn_key = session.scoped(&turn.id);
        for (kind, text) in turn.passage.layers() {
            let doc = self.next_copies.len() as DocId;
            let text_hash = hash(text);
            let tokens = self.add_text(doc, text, text_hash);
            for (column, value) in [
                (Column::Turn, turn_key),
                (Column::Session, session.0),
                (Column::Text, text_hash),
                (Column::Tokens, tokens.into()),
                (Column::Time, i64_to_u64(turn.at.microseconds())),
                (Column::Role, turn.role as u64),
                (Column::Kind, kind as u64),
                (Column::LogSegment, turn.place.frame.segment.into()),
                (Column::Byte, turn.place.frame.byte.into()),
                (Column::Index, turn.place.index.into()),
            ] {
                self.record(doc, column, value);
            }
            for call in &turn.passage.calls {
                let outcome = if call.has_failed { FAILED } else { 0 };
                self.record(
                    doc,
                    Column::Calls,
                    call.id.as_ref().map_or(turn_key, |id| session.scoped(id)),
                );
                self.record(doc, Column::CallFacts, call.tool.as_deref().map_or(outcome, tool_key));
                if let Some(tool) = &call.tool {
                    self.tag(doc, Tag::Tool, tool);
                }
            }
            for path in &turn.passage.files {
                self.tag(doc, Tag::File, path);
            }
            if let Some(rest) = &turn.overflow {
                self.tag(doc, Tag::Overflow, &rest.stream);
            }
        }
    }

    /// Searches read only the tag's term, so any document can carry it. The caller adds a turn of
    /// `session` next, so there is a first document.
    pub fn note_unstarted(&mut self, session: &SessionId) {
        self.tag(0, Tag::Unstarted, session);
    }

    /// A third of all text repeats: the same file read again, the same prompt to many subagents.
    fn add_text(&mut self, doc: DocId, text: &str, text_hash: u64) -> u32 {
        self.next_copies.push(0);
        match self.texts.entry(text_hash) {
            Entry::Vacant(slot) => slot.insert((doc, self.inverter.add(doc, text))).1,
            Entry::Occupied(known) => {
                let (last, tokens) = known.into_mut();
                self.next_copies[*last as usize] = doc - *last;
                *last = doc;
                *tokens
            }
        }
    }

    fn record(&mut self, doc: DocId, column: Column, value: u64) {
        self.columns.record_numerical(doc, column.name(), value);
    }

    fn tag(&mut self, doc: DocId, tag: Tag, value: &str) {
        let docs = self.tags.entry(tag.term(value)).or_default();
        if docs.last() != Some(&doc) {
            docs.push(doc);
        }
    }

    /// Writes its files into `index`, where they count for nothing until a commit names them.
    pub fn write(mut self, index: &Index) -> tantivy::Result<Segment> {
        let docs = self.next_copies.len() as DocId;
        let segment = index.new_segment().with_max_doc(docs);

        for (doc, distance) in (0..).zip(std::mem::take(&mut self.next_copies)) {
            self.record(doc, Column::NextCopy, distance.into());
        }
        for name in Column::NAMES {
            self.columns.record_column_type(name, ColumnType::U64, false);
        }
        let mut columns = segment.open_write(SegmentComponent::FastFields)?;
        self.columns.serialize(docs, None, &mut columns)?;
        columns.terminate()?;

        let mut postings = InvertedIndexSerializer::open(&segment)?;
        let text = postings.new_field(TEXT, self.inverter.tokens(), None)?;
        self.inverter.write(text)?;
        let mut tags = postings.new_field(TAGS, 0, None)?;
        for (term, docs) in self.tags {
            tags.new_term_without_freq(&term)?;
            for doc in docs {
                tags.write_doc(doc, 0, &[]);
            }
            tags.close_term()?;
        }
        tags.close()?;
        postings.close()?;

        // Neither holds anything, but tantivy reads and merges both.
        FieldNormsSerializer::from_write(segment.open_write(SegmentComponent::FieldNorms)?)?
            .close()?;
        let mut store = StoreWriter::new(
            segment.open_write(SegmentComponent::Store)?,
            Compressor::Lz4,
            STORE_BLOCK_BYTES,
            false,
        )?;
        let (nothing, schema) = (TantivyDocument::default(), index.schema());
        for _ in 0..docs {
            store.store(&nothing, &schema)?;
        }
        store.close()?;
        Ok(segment)
    }
}
