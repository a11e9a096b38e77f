//! The JSON forms of answers. Field names here are a promise to scripts: add, but never change.

mod event;
mod overview;
mod session;
mod turn;
mod usage;

use std::borrow::Cow;
use std::io::{self, Write};

use serde::Serialize;
use serde_json::ser::Formatter;
use serde_json::value::RawValue;

pub use event::{EventJson, parse_event};
pub use overview::{ProblemJson, ProjectJson, StatsJson, sync_report};
pub use session::{SessionJson, UsageJson, write_nested, write_tree};
pub use turn::TurnJson;
pub use usage::UsageReportJson;

use super::Mask;
use super::text::{all_bytes, is_active};

/// Writes `value` on one line, with `mask` applied to every string.
pub fn write(out: &mut dyn Write, mask: Mask, value: &impl Serialize) -> io::Result<()> {
    writeln!(out, "{}", to_string(mask, value)?)
}

/// As [`write`] for an array, of which it holds only one item at a time.
pub fn write_list(
    out: &mut dyn Write,
    mask: Mask,
    items: impl IntoIterator<Item = impl Serialize>,
) -> io::Result<()> {
    out.write_all(b"[")?;
    for (number, item) in items.into_iter().enumerate() {
        write!(out, "{}{}", if number > 0 { "," } else { "" }, to_string(mask, &item)?)?;
    }
    writeln!(out, "]")
}

/// What [`write`] writes, without the line's end.
pub fn to_string(mask: Mask, value: &impl Serialize) -> io::Result<String> {
    let text = exact(value)?;
    Ok(match mask.valid_json(&text) {
        Cow::Borrowed(_) => text,
        Cow::Owned(masked) => exact(&RawValue::from_string(masked)?)?,
    })
}

/// Controls that JSON allows in strings are escaped too, for a terminal's sake.
fn exact(value: &impl Serialize) -> io::Result<String> {
    let mut bytes = Vec::with_capacity(2048);
    value.serialize(&mut serde_json::Serializer::with_formatter(&mut bytes, Inert))?;
    String::from_utf8(bytes).map_err(io::Error::other)
}

struct Inert;

impl Formatter for Inert {
    fn write_string_fragment<W: Write + ?Sized>(
        &mut self,
        out: &mut W,
        fragment: &str,
    ) -> io::Result<()> {
        if all_bytes(fragment, |byte| byte < 0x7f) {
            return out.write_all(fragment.as_bytes());
        }
        let mut done = 0;
        for (at, active) in fragment
            .char_indices()
            .filter(|&(_, character)| character >= '\x7f' && is_active(character))
        {
            write!(out, "{}\\u{:04x}", &fragment[done..at], u32::from(active))?;
            done = at + active.len_utf8();
        }
        out.write_all(&fragment.as_bytes()[done..])
    }

    /// In JSON, a line break can only stand between tokens.
    fn write_raw_fragment<W: Write + ?Sized>(
        &mut self,
        out: &mut W,
        fragment: &str,
    ) -> io::Result<()> {
        for part in fragment.split(['\n', '\r']) {
            self.write_string_fragment(out, part)?;
        }
        Ok(())
    }
}
