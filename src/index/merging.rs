//! Which segments to merge: the small ones that short syncs leave.

use std::path::PathBuf;

use tantivy::index::{SegmentComponent, SegmentMeta};
use tantivy::indexer::{LogMergePolicy, MergeCandidate, MergePolicy};

/// Merging costs about as much as indexing did, and maps all that it reads, so segments as large as
/// a long sync makes are left alone. Their count of documents would not tell: one can be any size.
const MAX_MERGED_BYTES: u64 = 3 << 20;
const MIN_LAYER_DOCS: u32 = 200;
const SEGMENTS_A_MERGE: usize = 6;

#[derive(Debug)]
pub(super) struct SmallSegments {
    pub dir: PathBuf,
}

impl SmallSegments {
    fn bytes(&self, segment: &SegmentMeta) -> u64 {
        let bulk =
            [SegmentComponent::Positions, SegmentComponent::Postings, SegmentComponent::FastFields];
        let files = bulk.map(|component| self.dir.join(segment.relative_path(component)));
        files.iter().flat_map(|file| file.metadata()).map(|file| file.len()).sum()
    }
}

impl MergePolicy for SmallSegments {
    fn compute_merge_candidates(&self, segments: &[SegmentMeta]) -> Vec<MergeCandidate> {
        let mut small = segments.to_vec();
        small.retain(|segment| self.bytes(segment) <= MAX_MERGED_BYTES);
        let mut policy = LogMergePolicy::default();
        policy.set_min_layer_size(MIN_LAYER_DOCS);
        policy.set_min_num_segments(SEGMENTS_A_MERGE);
        policy.compute_merge_candidates(&small)
    }
}

#[cfg(test)]
mod tests {
    use std::fs::File;

    use tantivy::Index;
    use tantivy::index::SegmentId;

    use super::*;
    use crate::index::schema::schema;

    #[test]
    fn a_large_segment_is_left_alone_however_few_its_documents() {
        let (dir, index) = (tempfile::tempdir().unwrap(), Index::create_in_ram(schema()));
        let segment = |bytes| {
            let meta = index.new_segment_meta(SegmentId::generate_random(), 10);
            let positions = dir.path().join(meta.relative_path(SegmentComponent::Positions));
            File::create(positions).unwrap().set_len(bytes).unwrap();
            meta
        };
        let mut segments = vec![segment(MAX_MERGED_BYTES + 1)];
        segments.extend([MAX_MERGED_BYTES; SEGMENTS_A_MERGE].map(segment));

        let merges = SmallSegments { dir: dir.path().into() }.compute_merge_candidates(&segments);
        let merged: Vec<_> = merges.into_iter().flat_map(|merge| merge.0).collect();
        assert_eq!(merged.len(), SEGMENTS_A_MERGE);
        assert!(!merged.contains(&segments[0].id()));
    }
}
