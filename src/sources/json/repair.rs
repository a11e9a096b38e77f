//! Repairs text that is almost JSON.

use std::borrow::Cow;
use std::sync::LazyLock;

use memchr::memmem::Finder;

/// A record as text that serde_json accepts: invalid UTF-8 and lone surrogates become U+FFFD.
pub(crate) fn repair_json(record: &[u8]) -> Cow<'_, str> {
    static ESCAPE: LazyLock<Finder> = LazyLock::new(|| Finder::new(br"\u"));
    let mut text =
        str::from_utf8(record).map_or_else(|_| String::from_utf8_lossy(record), Cow::Borrowed);
    let mut next = 0;
    while let Some(found) = ESCAPE.find(&text.as_bytes()[next..]) {
        let at = next + found;
        next = at + 2;
        let unit =
            |at: usize| u16::from_str_radix(text.get(at..at + 6)?.strip_prefix(r"\u")?, 16).ok();
        let is_escaped =
            || text[..at].bytes().rev().take_while(|&byte| byte == b'\\').count() % 2 == 1;
        match unit(at) {
            Some(0xD800..=0xDFFF) if is_escaped() => {}
            Some(0xD800..=0xDBFF) if matches!(unit(at + 6), Some(0xDC00..=0xDFFF)) => {
                next = at + 12
            }
            Some(0xD800..=0xDFFF) => text.to_mut().replace_range(at..at + 6, r"\uFFFD"),
            _ => {}
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_lone_surrogates_are_replaced() {
        let read = |json: &[u8]| serde_json::from_str::<String>(&repair_json(json)).unwrap();
        assert_eq!(read(br#""a\ud83d b\uDE00""#), "a\u{fffd} b\u{fffd}");
        assert_eq!(read(br#""\ud83d\ud83d\ude00""#), "\u{fffd}😀");
        assert_eq!(read(br#""\\ud83d \\\ud83d""#), "\\ud83d \\\u{fffd}");
        assert_eq!(read(b"\"\xff\\u00e9\""), "\u{fffd}é");
    }
}
