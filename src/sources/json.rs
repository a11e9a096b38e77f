//! Field types that borrow from their record and tolerate a value of the wrong type.
//!
//! Agents change their formats without notice. One odd field must not cost the turn around it.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::model::Time;

/// A record as text that serde_json accepts: invalid UTF-8 and lone surrogates become U+FFFD.
pub(crate) fn mend(record: &[u8]) -> Cow<'_, str> {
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

/// A part of a record that is parsed only if it is needed.
pub(super) type Raw<'a> = Option<&'a RawValue>;

pub(super) fn parse<'a, T: Deserialize<'a> + Default>(raw: Raw<'a>) -> T {
    raw.and_then(|raw| serde_json::from_str(raw.get()).ok()).unwrap_or_default()
}

/// A string's text, or any other value as JSON.
pub(super) fn text_or_json(raw: Raw<'_>) -> Cow<'_, str> {
    match raw.map(RawValue::get) {
        Some(json) if !json.starts_with('"') => json.into(),
        _ => parse::<Text>(raw).0,
    }
}

/// A string, or else empty.
#[derive(Debug, Default)]
pub(super) struct Text<'a>(pub Cow<'a, str>);

impl Text<'_> {
    pub fn get(&self) -> Option<&str> {
        Some(&*self.0).filter(|text| !text.is_empty())
    }

    pub fn owned(&self) -> Option<String> {
        self.get().map(str::to_owned)
    }

    pub fn time(&self) -> Option<Time> {
        self.get()?.parse().ok()
    }

    pub fn is(&self, text: &str) -> bool {
        self.0 == text
    }
}

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

/// True only if the value is `true`.
#[derive(Debug, Default, Clone, Copy)]
pub(super) struct Flag(pub bool);

/// A token count. Null is 0, and what is no count at all is so large that it gets reported.
#[derive(Debug, Default, Clone, Copy)]
pub(super) struct Count(pub u64);

impl Count {
    /// The count as milliseconds since 1970 began.
    pub fn time(self) -> Option<Time> {
        let microseconds = i64::try_from(self.0).ok()?.checked_mul(1000)?;
        Time::from_microseconds(microseconds).filter(|_| self.0 > 0)
    }
}

/// An object, or else `None`.
#[derive(Debug)]
pub(super) struct Object<T>(pub Option<T>);

impl<T> Default for Object<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T> Object<T> {
    pub fn get(&self) -> Option<&T> {
        self.0.as_ref()
    }
}

/// A string or a list of objects, as the content of a message is.
#[derive(Debug)]
pub(super) struct Parts<'a, T> {
    pub text: Text<'a>,
    list: Vec<Object<T>>,
}

impl<T> Parts<'_, T> {
    pub fn list(&self) -> impl Iterator<Item = &T> {
        self.list.iter().filter_map(|part| part.0.as_ref())
    }
}

impl<T> Default for Parts<'_, T> {
    fn default() -> Self {
        Self { text: Text::default(), list: Vec::new() }
    }
}

/// What a tolerant type makes of each kind of JSON value.
trait Tolerant<'de>: Default {
    fn mismatch() -> Self {
        Self::default()
    }

    fn text(_: Cow<'de, str>) -> Self {
        Self::mismatch()
    }

    fn flag(_: bool) -> Self {
        Self::mismatch()
    }

    fn count(_: u64) -> Self {
        Self::mismatch()
    }

    fn list<A: SeqAccess<'de>>(list: A) -> Result<Self, A::Error> {
        IgnoredAny.visit_seq(list).map(|_| Self::mismatch())
    }

    fn object<A: MapAccess<'de>>(object: A) -> Result<Self, A::Error> {
        IgnoredAny.visit_map(object).map(|_| Self::mismatch())
    }
}

impl<'de: 'a, 'a> Tolerant<'de> for Text<'a> {
    fn text(text: Cow<'de, str>) -> Self {
        Self(text)
    }
}

impl Tolerant<'_> for Flag {
    fn flag(flag: bool) -> Self {
        Self(flag)
    }
}

impl Tolerant<'_> for Count {
    fn mismatch() -> Self {
        Self(u64::MAX)
    }

    fn count(count: u64) -> Self {
        Self(count)
    }
}

impl<'de, T: Deserialize<'de>> Tolerant<'de> for Object<T> {
    fn object<A: MapAccess<'de>>(object: A) -> Result<Self, A::Error> {
        T::deserialize(MapAccessDeserializer::new(object)).map(|object| Self(Some(object)))
    }
}

impl<'de: 'a, 'a, T: Deserialize<'de>> Tolerant<'de> for Parts<'a, T> {
    fn text(text: Cow<'de, str>) -> Self {
        Self { text: Text(text), list: Vec::new() }
    }

    fn list<A: SeqAccess<'de>>(list: A) -> Result<Self, A::Error> {
        Ok(Self {
            text: Text::default(),
            list: Vec::deserialize(SeqAccessDeserializer::new(list))?,
        })
    }
}

macro_rules! deserialize_tolerantly {
    ($([$($generics:tt)*] $type:ty;)*) => {$(
        impl<$($generics)*> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_any(AnyValue(PhantomData))
            }
        }
    )*};
}

deserialize_tolerantly! {
    ['de: 'a, 'a] Text<'a>;
    ['de] Flag;
    ['de] Count;
    ['de, T: Deserialize<'de>] Object<T>;
    ['de: 'a, 'a, T: Deserialize<'de>] Parts<'a, T>;
}

struct AnyValue<T>(PhantomData<T>);

impl<'de, T: Tolerant<'de>> Visitor<'de> for AnyValue<T> {
    type Value = T;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("any value")
    }

    fn visit_unit<E: de::Error>(self) -> Result<T, E> {
        Ok(T::default())
    }

    fn visit_bool<E: de::Error>(self, flag: bool) -> Result<T, E> {
        Ok(T::flag(flag))
    }

    fn visit_u64<E: de::Error>(self, count: u64) -> Result<T, E> {
        Ok(T::count(count))
    }

    fn visit_i64<E: de::Error>(self, _negative: i64) -> Result<T, E> {
        Ok(T::mismatch())
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<T, E> {
        Ok(if number >= 0.0 && number.fract() == 0.0 {
            T::count(number as u64)
        } else {
            T::mismatch()
        })
    }

    fn visit_borrowed_str<E: de::Error>(self, text: &'de str) -> Result<T, E> {
        Ok(T::text(text.into()))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        Ok(T::text(text.to_owned().into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<T, A::Error> {
        T::list(list)
    }

    fn visit_map<A: MapAccess<'de>>(self, object: A) -> Result<T, A::Error> {
        T::object(object)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_lone_surrogates_are_replaced() {
        let read = |json: &[u8]| serde_json::from_str::<String>(&mend(json)).unwrap();
        assert_eq!(read(br#""a\ud83d b\uDE00""#), "a\u{fffd} b\u{fffd}");
        assert_eq!(read(br#""\ud83d\ud83d\ude00""#), "\u{fffd}😀");
        assert_eq!(read(br#""\\ud83d \\\ud83d""#), "\\ud83d \\\u{fffd}");
        assert_eq!(read(b"\"\xff\\u00e9\""), "\u{fffd}é");
    }
}
