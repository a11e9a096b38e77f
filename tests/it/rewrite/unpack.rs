//! Unpacks every file of a store, to show what text is in it.
//!
//! It shares no code with kinlog, so it also finds what the store no longer refers to. It panics on
//! whatever it cannot decode, because a search that skipped such a file would wrongly find nothing.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};

use memchr::memmem;

use crate::support::files_in;

const ZSTD_MAGIC: &[u8] = &[0x28, 0xB5, 0x2F, 0xFD];

/// `HEAD` and `IDENTITY` are binary, and no longer than this.
const SMALL_FILE_BYTES: usize = 64;

/// What one file holds.
pub struct Unpacked {
    /// Its own bytes, and then whatever they decode to.
    pub contents: Vec<Vec<u8>>,
    /// If it is a term dictionary, its terms, each on a line.
    pub terms: Vec<u8>,
}

impl Unpacked {
    pub fn holds(&self, text: &str) -> bool {
        let is_in = |bytes: &[u8], text: &str| memmem::find(bytes, text.as_bytes()).is_some();
        if self.contents.iter().any(|bytes| is_in(bytes, text)) {
            return true;
        }
        // The index has no whole text, only its words.
        let words = words_of(text);
        !words.is_empty() && words.iter().all(|word| is_in(&self.terms, word))
    }
}

/// Cuts wherever the index may: at punctuation, and before each capital.
fn words_of(text: &str) -> Vec<String> {
    let mut spaced = String::new();
    for character in text.chars() {
        if !character.is_alphanumeric() || character.is_uppercase() {
            spaced.push(' ');
        }
        if character.is_alphanumeric() {
            spaced.extend(character.to_lowercase());
        }
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}

/// Each file below `dir`, by its path from there.
pub fn unpack_all(dir: &Path) -> BTreeMap<PathBuf, Unpacked> {
    let mut files = BTreeMap::new();
    for (name, bytes) in files_in(dir) {
        let path = dir.join(&name);
        match unpack(&path, bytes) {
            Ok(unpacked) => files.insert(name, unpacked),
            Err(why) => panic!("cannot look into {}: {why}", path.display()),
        };
    }
    files
}

fn unpack(path: &Path, bytes: Vec<u8>) -> Result<Unpacked, String> {
    let mut contents = Vec::new();
    #[cfg_attr(not(feature = "search"), expect(unused_mut))]
    let mut terms = Vec::new();
    let was_salvaged = path.iter().any(|part| part == "DAMAGED");
    match path.extension().and_then(|extension| extension.to_str()) {
        _ if was_salvaged => {}
        _ if bytes.starts_with(b"redb") => contents.push(without_page_checksums(&bytes)?),
        Some("seg") => check_segment(&bytes)?,
        #[cfg(feature = "search")]
        Some("term") => terms.extend(terms_in(&bytes).map_err(|error| error.to_string())?),
        // These hold only numbers, as long as the schema passes the check below.
        Some("idx" | "pos" | "fast" | "fieldnorm" | "store" | "del") => {}
        // Where backups end: epochs, offsets and checksums.
        _ if path.ends_with("COPIES") => {}
        _ if path.ends_with("meta.json") => check_schema(&bytes)?,
        _ if bytes.len() <= SMALL_FILE_BYTES || str::from_utf8(&bytes).is_ok() => {}
        _ => return Err("it is of an unknown kind".into()),
    }
    contents.insert(0, bytes);

    let mut frames = Vec::new();
    for bytes in &contents {
        for start in memmem::find_iter(bytes, ZSTD_MAGIC) {
            let mut frame = Vec::new();
            let mut decoder = zstd::Decoder::with_buffer(&bytes[start..]).unwrap().single_frame();
            // A damaged log gives what it can.
            if let Err(error) = decoder.read_to_end(&mut frame)
                && !was_salvaged
            {
                return Err(format!("the zstd frame at byte {start} does not decode: {error}"));
            }
            frames.push(frame);
        }
    }
    contents.extend(frames);
    Ok(Unpacked { contents, terms })
}

/// A checksum follows each page, and would cut a text that spans two.
fn without_page_checksums(bytes: &[u8]) -> Result<Vec<u8>, String> {
    const PAGE_BYTES: usize = 4096;
    let stored_pages = bytes.chunks_exact(PAGE_BYTES + 4);
    if !stored_pages.remainder().is_empty() {
        return Err("it is not made of whole pages".into());
    }
    Ok(stored_pages.map(|stored| &stored[..PAGE_BYTES]).collect::<Vec<_>>().concat())
}

/// Checks that each section is plain or a zstd frame, by the layout in `docs/format.md`.
fn check_segment(bytes: &[u8]) -> Result<(), String> {
    const SEGMENT_HEADER_BYTES: usize = 87;
    const CHECKSUM_BYTES: usize = 32;
    const PACKED_FLAGS: [u8; 2] = [4, 8];
    const KNOWN_FLAGS: u8 = 15;

    let mut rest = bytes.get(SEGMENT_HEADER_BYTES..).ok_or("it has no header")?;
    while rest.iter().any(|&byte| byte != 0) {
        let [0xF7, b'k', _format, flags @ 0..=KNOWN_FLAGS, after_flags @ ..] = rest else {
            return Err("it has a frame of an unknown kind".into());
        };
        let (lengths, mut sections) = after_flags.split_at(8);
        for (length, packed) in lengths.chunks(4).zip(PACKED_FLAGS) {
            if flags & packed != 0 && !sections.starts_with(ZSTD_MAGIC) {
                return Err("it has a section that is packed, but not by zstd".into());
            }
            sections = &sections[u32::from_le_bytes(length.try_into().unwrap()) as usize..];
        }
        rest = &sections[CHECKSUM_BYTES..];
    }
    Ok(())
}

/// Checks that the index keeps text nowhere but in its term dictionaries.
fn check_schema(meta: &[u8]) -> Result<(), String> {
    // A line with a checksum follows the JSON.
    let mut json = serde_json::Deserializer::from_slice(meta);
    let meta: serde_json::Value =
        serde::Deserialize::deserialize(&mut json).map_err(|error| error.to_string())?;
    for field in meta["schema"].as_array().ok_or("it has no schema")? {
        let options = &field["options"];
        if field["type"] != "u64" && (options["stored"] != false || options["fast"] != false) {
            return Err(format!("the field {} keeps its text", field["name"]));
        }
    }
    Ok(())
}

#[cfg(feature = "search")]
fn terms_in(bytes: &[u8]) -> std::io::Result<Vec<u8>> {
    use tantivy::directory::{CompositeFile, FileSlice, footer::Footer};
    use tantivy::{schema::Field, termdict::TermDictionary};

    // The file ends with four bytes of checksum for each block of 8 KiB.
    let len = bytes.len() - 4 * bytes.len().div_ceil((8 << 10) + 4);
    let (_, body) = Footer::extract_footer(FileSlice::from(bytes[..len].to_vec()))?;
    let fields = CompositeFile::open(&body)?;
    let mut terms = Vec::new();
    for field in (0..256).filter_map(|id| fields.open_read(Field::from_field_id(id))) {
        let dictionary = TermDictionary::open(field)?;
        let mut stream = dictionary.stream()?;
        while stream.advance() {
            terms.extend(stream.key().to_ascii_lowercase());
            terms.push(b'\n');
        }
    }
    Ok(terms)
}

mod controls {
    use std::fs;

    use super::super::{files_holding, say};
    use super::*;
    use crate::support::Scratch;

    fn holders_of(text: &str, name: &str, bytes: &[u8]) -> Vec<PathBuf> {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join(name), bytes).unwrap();
        files_holding(folder.path(), text)
    }

    #[test]
    fn text_is_found_where_the_raw_bytes_do_not_show_it() {
        let scratch = Scratch::new();
        let text = "quokkaZebra quokkazoo ".repeat(100);
        say(&scratch.store, "a", None, &text);
        scratch.store.rebuild().unwrap();
        let dir = scratch.store.dir();

        let mut hidden_in = Vec::new();
        for file in files_holding(dir, &text) {
            assert_eq!(memmem::find(&fs::read(dir.join(&file)).unwrap(), text.as_bytes()), None);
            hidden_in.push(file.extension().unwrap().to_owned());
        }
        assert!(hidden_in.contains(&"seg".into()));
        assert_eq!(hidden_in.contains(&"term".into()), cfg!(feature = "search"));
        assert!(files_holding(dir, "quokkaZebra wombat").is_empty());
    }

    #[test]
    fn text_is_found_across_the_end_of_a_page() {
        let pages = [b"redb", &[0; 4086][..], b"quokka", &[0xFF; 4], b"zebra", &[0; 4095]].concat();
        assert_eq!(holders_of("quokkazebra", "catalog", &pages), [Path::new("catalog")]);
    }

    #[test]
    #[should_panic(expected = "does not decode")]
    fn a_frame_that_needs_a_dictionary_is_not_passed_over() {
        let text = "The quokka met a zebra on its way home.";
        let mut compressor = zstd::bulk::Compressor::with_dictionary(3, text.as_bytes()).unwrap();
        holders_of(text, "packed", &compressor.compress(text.as_bytes()).unwrap());
    }

    #[test]
    #[should_panic(expected = "unknown kind")]
    fn a_file_of_an_unknown_kind_is_not_passed_over() {
        holders_of("quokkazebra", "cache", &[0xFF; 100]);
    }
}
