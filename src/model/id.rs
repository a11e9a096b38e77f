//! Names for sessions, turns, runs and tool calls. All follow one rule, checked on the way in.

use std::borrow::Borrow;
use std::fmt;
use std::ops::Deref;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, de};

use super::{IdFault, Refusal};

pub(super) const MAX_ID_CHARS: usize = 512;

pub(crate) fn check_id(id: &str) -> Result<(), Refusal> {
    let fault = if id.is_empty() {
        IdFault::Empty
    } else if id.len() > MAX_ID_CHARS && id.chars().count() > MAX_ID_CHARS {
        IdFault::TooLong
    } else if has_control_character(id) {
        IdFault::ControlCharacter
    } else {
        return Ok(());
    };
    Err(Refusal::MalformedId { start: id.chars().take(40).collect(), fault })
}

/// Ids are checked each time that they are read. The first test has no branch, so it is vectorised.
fn has_control_character(id: &str) -> bool {
    let is_plain = id.bytes().fold(true, |is_plain, byte| is_plain & matches!(byte, b' '..=b'~'));
    !is_plain && id.contains(char::is_control)
}

macro_rules! id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        ///
        /// It has 1 to 512 characters, none of them a control character, and is cheap to clone.
        #[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
        pub struct $name(Arc<str>);

        impl $name {
            /// Checks `id`, and refuses it with [`Refusal::MalformedId`].
            pub fn new(id: impl AsRef<str>) -> Result<Self, Refusal> {
                check_id(id.as_ref()).map(|()| Self(id.as_ref().into()))
            }

            /// The id as it was given.
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl FromStr for $name {
            type Err = Refusal;

            fn from_str(id: &str) -> Result<Self, Refusal> {
                Self::new(id)
            }
        }

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                self.0.fmt(formatter)
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                fmt::Debug::fmt(&self.0, formatter)
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_str(CheckedId).map(Self)
            }
        }
    };
}

id! {
    /// Names a session, uniquely in the store.
    SessionId
}
id! {
    /// Names a turn, uniquely in its session.
    TurnId
}
id! {
    /// Names a tool call.
    CallId
}
id! {
    /// Names one run of an agent, or of a workflow.
    RunId
}

struct CheckedId;

impl de::Visitor<'_> for CheckedId {
    type Value = Arc<str>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an id, as a string")
    }

    fn visit_str<E: de::Error>(self, id: &str) -> Result<Arc<str>, E> {
        check_id(id).map(|()| id.into()).map_err(E::custom)
    }
}
