//! Entry points for the targets in `fuzz/`. Each takes any bytes, and panics only on a bug.

// These two are private to their modules, so they are compiled here a second time.
#[allow(dead_code)]
#[path = "log/frame.rs"]
mod frame;
#[allow(dead_code)]
#[path = "ingest/records.rs"]
mod records;

use std::path::Path;

use crate::log::{FORMAT, LogEnd};
use crate::model::{CaptureProgress, Entry, Event, Fact, Offset, Problem, codec};
use crate::sources::{SOURCES, Source, repair_json};
use frame::{CHAIN_BYTES, Header, StoredFrame};
use records::Records;

/// Decodes `input` as a frame without its checksum. That is added here, since no fuzzer can guess it.
pub fn frame(input: &[u8]) {
    let _ = frame::verify(input);
    let Ok(header) = Header::parse(input) else { return };
    let body = input.get(..header.frame_len() - CHAIN_BYTES).unwrap_or(input);
    let previous = [0; CHAIN_BYTES];
    let bytes = [&previous, body, blake3::keyed_hash(&previous, body).as_bytes()].concat();
    let Ok((header, chain)) = frame::verify(&bytes) else { return };

    let stored = StoredFrame { offset: Offset { segment: 1, byte: 0 }, header, chain, bytes };
    let _ = stored.data();
    let Ok(section) = stored.entries() else { return };
    let Ok(entries) = codec::decode::<Vec<Entry>>(&section) else { return };
    // A rewrite encodes again what it has decoded.
    let again: Vec<Entry> = codec::decode(&codec::encode(&entries).unwrap()).unwrap();
    assert_eq!(again, entries);
}

/// Parses `input` as a query, which tokenizes its words.
#[cfg(feature = "search")]
pub fn query(input: &[u8]) {
    let parsed = crate::Query::parse(&String::from_utf8_lossy(input), &jiff::tz::TimeZone::UTC);
    let _ = parsed.map(crate::Query::as_typed);
}

/// Parses `input` as a regular expression with filters. Compiling it would slow [`query`] down.
#[cfg(feature = "search")]
pub fn pattern(input: &[u8]) {
    let _ = crate::Query::parse_regex(&String::from_utf8_lossy(input), &jiff::tz::TimeZone::UTC);
}

/// Reads `input` as a path on one line and then that file's bytes, with the adapter that claims it.
pub fn adapters(input: &[u8]) {
    let Some(line_end) = memchr::memchr(b'\n', input) else { return };
    let (path, bytes) = (String::from_utf8_lossy(&input[..line_end]), &input[line_end + 1..]);
    let path = Path::new("/").join(&*path);
    for &source in SOURCES {
        if let Some(file) = source.recognise(&path, &|| bytes.to_vec()) {
            return check_file(source, &file.stream, bytes);
        }
    }
}

fn check_file(source: &dyn Source, stream: &str, bytes: &[u8]) {
    let at_once = parse(source, stream, &[bytes]);
    let in_two_syncs = parse(source, stream, &[&bytes[..bytes.len() / 2], bytes]);
    assert_eq!(at_once, in_two_syncs, "the result depends on when the file was synced");

    for event in &at_once.0 {
        if let Fact::ImportedTurn(turn) = &event.fact {
            let record = &bytes[turn.record.offset as usize..turn.record.end() as usize];
            source.content(&repair_json(record), turn.part);
        }
    }
}

/// Parses a file as syncs would that find it with each of these contents in turn.
fn parse(source: &dyn Source, stream: &str, contents: &[&[u8]]) -> (Vec<Event>, Vec<Problem>) {
    let (mut events, mut problems) = (Vec::new(), Vec::new());
    let mut saved: Option<CaptureProgress> = None;
    for bytes in contents {
        let reading = source.reading(stream, saved.as_ref().map(|saved| &*saved.adapter_state));
        let mut records = Records::new(reading, saved.unwrap_or_default());
        records.read(&bytes[records.parsed() as usize..]);
        saved = Some(records.progress());
        events.extend(records.output.events);
        problems.extend(records.problems);
    }
    (events, problems)
}
