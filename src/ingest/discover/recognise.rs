//! Asks the adapters whose a file is.

use std::cell::LazyCell;
use std::io::Read;
use std::path::Path;

use crate::ingest::file::Form;
use crate::ingest::input::open_unpacked;
use crate::model::path_text;
use crate::sources::{FileName, SOURCES, Source};

/// How much of a file an adapter may look at to recognise it.
pub(in crate::ingest) const HEAD_BYTES: u64 = 64 << 10;

/// `is_asked_for` says that the sync was given this very file, and not a folder above it.
pub(super) fn recognise(
    path: &Path,
    is_asked_for: bool,
) -> Option<(&'static dyn Source, FileName, Form)> {
    match may_be_database(path, is_asked_for) {
        #[cfg(feature = "sqlite")]
        true => {
            recognise_file(path).or_else(|| crate::ingest::database::recognise(path, is_asked_for))
        }
        _ => recognise_file(path),
    }
}

pub(super) fn may_be_database(path: &Path, is_asked_for: bool) -> bool {
    let name = path.as_os_str().as_encoded_bytes();
    let ends_with = |endings: &[&str]| endings.iter().any(|end| name.ends_with(end.as_bytes()));
    ends_with(&[".db", ".sqlite"]) || (is_asked_for && !ends_with(&[".json", ".jsonl", ".zst"]))
}

fn recognise_file(path: &Path) -> Option<(&'static dyn Source, FileName, Form)> {
    let is_compressed = path.as_os_str().as_encoded_bytes().ends_with(b".jsonl.zst");
    let (form, named) = if is_compressed {
        (Form::Compressed, &*path.with_extension(""))
    } else {
        (Form::Plain, path)
    };
    let named = path_text::encode(named);
    let head = LazyCell::new(|| {
        let mut head = Vec::new();
        // What cannot be read cannot be recognised by its content.
        let _ = open_unpacked(path, is_compressed)
            .and_then(|file| file.take(HEAD_BYTES).read_to_end(&mut head));
        head
    });
    SOURCES.iter().find_map(|&source| {
        let name = source.recognise(Path::new(&*named), &|| head.to_vec())?;
        let is_gathered = source.session_files(path, &|_| Vec::new()).is_some();
        Some((source, name, if is_gathered { Form::Gathered } else { form }))
    })
}
