//! Tells whose a half-written document is.
//!
//! Such a file is no JSON, so no adapter reads it. It is archived all the same, and has to be
//! forgotten with its session.

use serde::de::IgnoredAny;

use super::records::{BYTE_ORDER_MARK, Records};
use crate::model::{CaptureProgress, SessionId};
use crate::sources::{ReadMode, Source};

/// Agents name the session among a document's first few fields.
const HEAD_BYTES: usize = 4 << 10;

/// The session that the whole fields at the start of `document` name, if any.
pub(super) fn owner(source: &dyn Source, stream: &str, document: &[u8]) -> Option<SessionId> {
    let owner_of = |bytes: &[u8]| {
        let reading = source.reading(stream, None);
        if !matches!(reading, ReadMode::Document(_)) {
            return None;
        }
        let mut records = Records::new(reading, CaptureProgress::default());
        records.read(bytes);
        records.progress().owner
    };
    let named = owner_of(&whole_fields(&document[..document.len().min(HEAD_BYTES)])?)?;
    // For want of an id, an adapter makes one up from the file's name.
    let made_up = owner_of(b"{}");
    (made_up.as_ref() != Some(&named)).then_some(named)
}

/// The longest start of `head` that ends between two fields, closed to make an object.
fn whole_fields(head: &[u8]) -> Option<Vec<u8>> {
    memchr::memrchr_iter(b',', head).map(|comma| [&head[..comma], b"}"].concat()).find(|closed| {
        let text = closed.strip_prefix(BYTE_ORDER_MARK).unwrap_or(closed);
        serde_json::from_slice::<IgnoredAny>(text).is_ok()
    })
}
