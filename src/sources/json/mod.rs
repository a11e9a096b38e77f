//! Field types that borrow from their record and tolerate a value of the wrong type.
//!
//! Agents change their formats without notice. One odd field must not cost the turn around it.

mod repair;
mod tolerant;

use std::borrow::Cow;
use std::ops::Deref;

use serde::Deserialize;
use serde_json::value::RawValue;

pub(crate) use repair::repair_json;

use crate::model::Time;

/// A part of a record that is parsed only if it is needed.
pub(super) type Raw<'a> = Option<&'a RawValue>;

pub(super) fn parse<'a, T: Deserialize<'a> + Default>(raw: Raw<'a>) -> T {
    raw.and_then(|raw| serde_json::from_str(raw.get()).ok()).unwrap_or_default()
}

/// A string's text, or else nothing.
pub(super) fn string(raw: Raw<'_>) -> Text<'_> {
    parse(raw)
}

/// A string's text, or any other value as JSON.
pub(super) fn text_or_json(raw: Raw<'_>) -> Cow<'_, str> {
    match raw.map(RawValue::get) {
        Some(json) if !json.starts_with('"') => json.into(),
        _ => string(raw).0,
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
