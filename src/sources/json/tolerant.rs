//! How the field types are deserialized, whatever kind of value they meet.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::{Count, Flag, Object, Parts, Text};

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
        let list = Vec::deserialize(SeqAccessDeserializer::new(list))?;
        Ok(Self { text: Text::default(), list })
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
        let is_count = number >= 0.0 && number.fract() == 0.0;
        Ok(if is_count { T::count(number as u64) } else { T::mismatch() })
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
