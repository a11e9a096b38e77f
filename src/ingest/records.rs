//! Cuts bytes into records and feeds them to a parser, whatever damage lies between them.
//!
//! Nothing is decided about a line's unfinished end, so the records are the same however the file
//! was split between syncs.

use std::ops::Range;

use serde::de::IgnoredAny;

use crate::model::{CaptureProgress, Problem, ProblemKind, Span};
use crate::sources::{Output, Parser, ReadMode, Record, Unreadable, repair_json};

/// A longer line or document is archived and reported, but not parsed.
pub const MAX_RECORD_BYTES: usize = 512 << 20;

pub(super) const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

/// Reads one generation, on from where its last reading stopped.
pub(super) struct Records {
    reading: ReadMode,
    /// Only `parsed`, `lines` and `skipping` are kept up to date.
    progress: CaptureProgress,
    pub output: Output,
    pub problems: Vec<Problem>,
}

impl Records {
    pub fn new(reading: ReadMode, progress: CaptureProgress) -> Self {
        Self { reading, progress, output: Output::default(), problems: Vec::new() }
    }

    /// Where the next record starts.
    pub fn parsed(&self) -> u64 {
        self.progress.parsed
    }

    pub fn progress(&self) -> CaptureProgress {
        let (owner, adapter_state) = match &self.reading {
            ReadMode::Lines(parser) | ReadMode::Document(parser) => {
                (parser.owner(), parser.state())
            }
            ReadMode::Opaque(owner) => (owner.clone(), Vec::new()),
        };
        CaptureProgress { owner, adapter_state, ..self.progress.clone() }
    }

    /// How much of `bytes`, which start at `parsed`, can be read before more arrive. Those from
    /// `fresh` on have not been looked at.
    pub fn ready(&self, bytes: &[u8], fresh: usize) -> usize {
        let whole = match self.reading {
            ReadMode::Lines(_) => {
                memchr::memrchr(b'\n', &bytes[fresh..]).map_or(0, |at| fresh + at + 1)
            }
            ReadMode::Document(_) => 0,
            ReadMode::Opaque(_) => bytes.len(),
        };
        if whole == 0 && (self.progress.skipping || bytes.len() > MAX_RECORD_BYTES) {
            bytes.len()
        } else {
            whole
        }
    }

    /// Reads `bytes`, which start at `parsed`, up to any unfinished record at their end.
    pub fn read(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let line_end = match self.reading {
                ReadMode::Lines(_) => memchr::memchr(b'\n', bytes),
                ReadMode::Document(_) | ReadMode::Opaque(_) => None,
            };
            let (line, rest) = bytes.split_at(line_end.map_or(bytes.len(), |at| at + 1));
            let (ReadMode::Lines(parser) | ReadMode::Document(parser)) = &mut self.reading else {
                self.progress.parsed += line.len() as u64;
                return;
            };
            let Self { progress, output, problems, .. } = self;
            let mut reader =
                LineReader { parser: &mut **parser, bytes: line, progress, output, problems };
            let is_too_long = line.len() - usize::from(line_end.is_some()) > MAX_RECORD_BYTES;
            if is_too_long && !reader.progress.skipping {
                let limit = MAX_RECORD_BYTES >> 20;
                reader.report(
                    0,
                    ProblemKind::TooLong,
                    format!("a record of over {limit} MiB, which is not parsed"),
                );
            }
            let is_skipped = is_too_long || reader.progress.skipping;
            let taken = if is_skipped { line.len() } else { reader.read(line_end.is_some()) };
            progress.parsed += taken as u64;
            progress.lines += u64::from(line_end.is_some());
            progress.skipping = is_skipped && line_end.is_none();
            bytes = rest;
        }
    }
}

struct LineReader<'a> {
    parser: &'a mut dyn Parser,
    bytes: &'a [u8],
    progress: &'a CaptureProgress,
    output: &'a mut Output,
    problems: &'a mut Vec<Problem>,
}

impl LineReader<'_> {
    /// Returns how many bytes were dealt with, which for a finished line is all of them.
    fn read(&mut self, is_finished: bool) -> usize {
        let end = self.bytes.trim_ascii_end().len();
        let mut start = self.skip_blanks(0);
        // Nearly always the line is one record, and it is parsed only this once.
        if self.bytes.get(start) == Some(&b'{') && self.parse(start..end, false).is_ok() {
            return self.bytes.len();
        }
        while start < end {
            if self.bytes[start] == 0 {
                let nuls = self.bytes[start..].iter().take_while(|&&byte| byte == 0).count();
                if !is_finished && start + nuls == self.bytes.len() {
                    return start;
                }
                self.report(start, ProblemKind::Damaged, format!("a run of {nuls} NUL bytes"));
                start = self.skip_blanks(start + nuls);
            } else if let Some(len) = leading_object(&self.bytes[start..end]) {
                self.parse_or_report(start..start + len, false);
                start = self.skip_blanks(start + len);
            } else if is_finished {
                self.salvage(start..end);
                break;
            } else {
                return start;
            }
        }
        self.bytes.len()
    }

    fn skip_blanks(&self, from: usize) -> usize {
        let rest = self.bytes[from..].trim_ascii_start();
        self.bytes.len()
            - rest.strip_prefix(BYTE_ORDER_MARK).map_or(rest, <[u8]>::trim_ascii_start).len()
    }

    /// Reads the whole records that end a stretch whose start is damaged.
    fn salvage(&mut self, stretch: Range<usize>) {
        let is_filler = |byte: &u8| byte.is_ascii_whitespace() || *byte == 0;
        let before = |end: usize| {
            let bytes = &self.bytes[stretch.start..end];
            &bytes[..bytes.iter().rposition(|byte| !is_filler(byte)).map_or(0, |last| last + 1)]
        };
        let mut whole = Vec::new();
        let mut damaged = before(stretch.end);
        while let Some(start) = trailing_object(damaged) {
            // Except at the line's end, what follows one of these is a part of the torn record.
            if !whole.is_empty() && matches!(damaged[..start], [.., b':' | b',' | b'[']) {
                break;
            }
            whole.push(stretch.start + start..stretch.start + damaged.len());
            damaged = before(stretch.start + start);
        }
        let detail = format!("{} bytes that are not a whole JSON record", damaged.len());
        self.report(stretch.start, ProblemKind::Damaged, detail);
        for record in whole.into_iter().rev() {
            self.parse_or_report(record, true);
        }
    }

    fn parse_or_report(&mut self, record: Range<usize>, is_salvaged: bool) {
        if let Err(error) = self.parse(record.clone(), is_salvaged) {
            self.report(
                record.start,
                ProblemKind::Unknown,
                format!("a record of unknown shape: {error}"),
            );
        }
    }

    /// Fails only if the parser could not take the bytes as JSON, and so has not seen a record yet.
    fn parse(&mut self, record: Range<usize>, is_salvaged: bool) -> serde_json::Result<()> {
        let span =
            Span { offset: self.progress.parsed + record.start as u64, len: record.len() as u64 };
        self.output.offset = span.offset;
        let text = repair_json(&self.bytes[record.clone()]);
        match self.parser.read(Record { text: &text, span, is_salvaged }, self.output) {
            Err(Unreadable::Json(error)) => return Err(error),
            Err(other) => self.output.problems.push(other.to_string()),
            Ok(()) => {}
        }
        if !self.output.problems.is_empty() {
            let detail = std::mem::take(&mut self.output.problems).join("; ");
            self.report(record.start, ProblemKind::Unknown, detail);
        }
        Ok(())
    }

    fn report(&mut self, at: usize, kind: ProblemKind, detail: String) {
        let offset = self.progress.parsed + at as u64;
        self.problems.push(Problem { offset, line: self.progress.lines + 1, kind, detail });
    }
}

/// The length of the JSON object that `bytes` start with.
fn leading_object(bytes: &[u8]) -> Option<usize> {
    let mut values = serde_json::Deserializer::from_slice(bytes).into_iter::<IgnoredAny>();
    (bytes.starts_with(b"{") && values.next()?.is_ok()).then(|| values.byte_offset())
}

/// Where the JSON object starts that `bytes` end with. It matches braces backwards, in one pass.
fn trailing_object(bytes: &[u8]) -> Option<usize> {
    bytes.last().filter(|&&last| last == b'}')?;
    let (mut depth, mut in_string) = (0_usize, false);
    let start = memchr::memrchr3_iter(b'"', b'{', b'}', bytes).find(|&at| {
        match bytes[at] {
            b'"' => {
                in_string ^=
                    bytes[..at].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 0
            }
            _ if in_string => {}
            b'}' => depth += 1,
            _ => depth -= 1,
        }
        depth == 0
    })?;
    (leading_object(&bytes[start..]) == Some(bytes.len() - start)).then_some(start)
}
