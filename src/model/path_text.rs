//! Paths as text, with no two the same. A file's name need not be UTF-8, and the log stores text.
//!
//! A byte that is not UTF-8 is written as `\u{FFFD}` and two hexadecimal digits. So are the bytes of
//! that character itself.

use std::borrow::Cow;
use std::fmt::Write;
use std::path::{Path, PathBuf};

const ESCAPE: char = char::REPLACEMENT_CHARACTER;

pub(crate) fn encode(path: &Path) -> Cow<'_, str> {
    if let Some(text) = path.to_str().filter(|text| !text.contains(ESCAPE)) {
        return text.into();
    }
    let mut text = String::new();
    for chunk in path.as_os_str().as_encoded_bytes().utf8_chunks() {
        text += &chunk.valid().replace(ESCAPE, &escaped(ESCAPE.to_string().as_bytes()));
        text += &escaped(chunk.invalid());
    }
    text.into()
}

fn escaped(bytes: &[u8]) -> String {
    let mut text = String::new();
    for byte in bytes {
        // Writing to a string does not fail.
        let _ = write!(text, "{ESCAPE}{byte:02X}");
    }
    text
}

/// An escape never gives an ASCII byte, so decoding cannot add a `/` or a `..` to a path.
pub(crate) fn decode(text: &str) -> PathBuf {
    let mut parts = text.split(ESCAPE);
    let mut bytes = parts.next().unwrap_or_default().as_bytes().to_vec();
    for part in parts {
        match part.get(..2).and_then(|hex| u8::from_str_radix(hex, 16).ok()) {
            Some(byte @ 0x80..) => {
                bytes.push(byte);
                bytes.extend(&part.as_bytes()[2..]);
            }
            _ => bytes.extend(format!("{ESCAPE}{part}").bytes()),
        }
    }
    #[cfg(unix)]
    return <std::ffi::OsString as std::os::unix::ffi::OsStringExt>::from_vec(bytes).into();
    // Other systems cannot give a file such a name, so it keeps its escapes.
    #[cfg(not(unix))]
    String::from_utf8(bytes).unwrap_or_else(|_| text.into()).into()
}

#[cfg(all(test, unix))]
mod tests {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;

    use proptest::prelude::*;

    use super::*;

    /// They join into broken characters, whole ones, the escape itself and what looks like an escape.
    const PARTS: &[&[u8]] = &[b"\xE9", b"\xEF", b"\xBF\xBD", b"E9", b"2F", b"\xC3\xA9"];

    proptest! {
        #![proptest_config(crate::seeded(512))]

        #[test]
        fn any_name_comes_back(parts in prop::collection::vec(prop::sample::select(PARTS), 0..8)) {
            let bytes = parts.concat();
            let path = Path::new(OsStr::from_bytes(&bytes));
            prop_assert_eq!(decode(&encode(path)), path);
        }
    }

    #[test]
    fn an_escape_cannot_spell_a_separator() {
        assert_eq!(decode("a\u{FFFD}2Fb").components().count(), 1);
    }
}
