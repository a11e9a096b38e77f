//! Works out which files one archived generation stands for.
//!
//! An older adapter may have given one name to different files, which then shared a stream. Their
//! paths are in the log, so today's adapter can name each as if it had found it there.

use std::path::Path;

use indexmap::IndexMap;

use super::file_index::{FileIndex, IndexedGeneration};
use crate::ingest::discover::recognise::HEAD_BYTES;
use crate::model::{FileSeen, Generation};
use crate::projection::catalog::FrameCache;
use crate::sources::{FileName, Source};

/// The start of a generation that lay at one place below an agent's home.
pub(super) struct PlacedFile {
    pub name: FileName,
    pub len: u64,
    pub files_seen: Vec<FileSeen>,
}

/// The longest comes first, and has all of the generation's bytes.
pub(super) fn files_of(
    file_index: &FileIndex,
    source: &dyn Source,
    (generation, held): (&Generation, &IndexedGeneration),
    files_seen: Vec<FileSeen>,
) -> Vec<PlacedFile> {
    let head = || {
        let (mut bytes, mut cache) = (Vec::new(), FrameCache::default());
        let end = held.len.min(HEAD_BYTES);
        // A failure comes up again, and is reported, when the file is captured.
        while (bytes.len() as u64) < end {
            if file_index
                .read(generation.id, bytes.len() as u64..end, &mut cache, &mut bytes)
                .is_err()
            {
                break;
            }
        }
        bytes
    };
    let mut by_place = IndexMap::<_, Vec<_>>::new();
    for seen in files_seen {
        let path = Path::new(seen.path.strip_suffix(".zst").unwrap_or(&seen.path));
        // A path of another system, or of a database's session, keeps the name that it has.
        let is_renamed = held.adapter_version < source.version() && path.is_absolute();
        let renamed = if is_renamed { source.recognise(path, &head) } else { None };
        let FileName { stream, home_path } = renamed.unwrap_or_else(|| FileName {
            stream: generation.stream.clone(),
            home_path: seen.home_path.clone(),
        });
        by_place
            .entry((stream, home_path.clone()))
            .or_default()
            .push(FileSeen { home_path, ..seen });
    }
    if by_place.is_empty() {
        by_place.insert((generation.stream.clone(), generation.stream.clone()), Vec::new());
    }
    let mut files = Vec::new();
    for ((stream, home_path), files_seen) in by_place {
        let len = files_seen.iter().map(|seen| seen.len).max().unwrap_or_default();
        files.push(PlacedFile { name: FileName { stream, home_path }, len, files_seen });
    }
    files.sort_by_key(|file| std::cmp::Reverse(file.len));
    files[0].len = held.len;
    files
}
