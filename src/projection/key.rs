//! Keys whose bytes sort as their values do, so that a table can be scanned in order or by prefix.

use crate::model::{CueKey, GenerationId, PathKey, SessionId, Time};

/// What a [`Table`](super::Table) can be keyed by: numbers, text, ids, times and tuples of them.
pub trait Key: Sized {
    /// Appends the key's bytes. No key's bytes may begin with another's.
    fn write(&self, out: &mut Vec<u8>);

    /// Takes one key off the front of `bytes`.
    fn read(bytes: &mut &[u8]) -> Option<Self>;
}

impl Key for () {
    fn write(&self, _: &mut Vec<u8>) {}

    fn read(_: &mut &[u8]) -> Option<Self> {
        Some(())
    }
}

impl<const N: usize> Key for [u8; N] {
    fn write(&self, out: &mut Vec<u8>) {
        out.extend(self);
    }

    fn read(bytes: &mut &[u8]) -> Option<Self> {
        let (key, rest) = bytes.split_first_chunk()?;
        *bytes = rest;
        Some(*key)
    }
}

macro_rules! integer_key {
    ($($integer:ty),*) => {$(
        // Flipping the sign bit puts negative numbers first.
        impl Key for $integer {
            fn write(&self, out: &mut Vec<u8>) {
                (self ^ Self::MIN).to_be_bytes().write(out);
            }

            fn read(bytes: &mut &[u8]) -> Option<Self> {
                Key::read(bytes).map(|bytes| Self::from_be_bytes(bytes) ^ Self::MIN)
            }
        }
    )*};
}

integer_key!(u8, u32, u64, i64);

const END: u8 = 0;
/// Stands before a byte 0 or 1 of the text, which is then written two higher.
const ESCAPE: u8 = 1;

impl Key for String {
    fn write(&self, out: &mut Vec<u8>) {
        let mut rest = self.as_bytes();
        while let Some(at) = memchr::memchr2(END, ESCAPE, rest) {
            out.extend(&rest[..at]);
            out.extend([ESCAPE, rest[at] + 2]);
            rest = &rest[at + 1..];
        }
        out.extend(rest);
        out.push(END);
    }

    fn read(bytes: &mut &[u8]) -> Option<Self> {
        let mut parts = take_terminated(bytes)?.split(|&byte| byte == ESCAPE);
        let mut text = parts.next()?.to_vec();
        for part in parts {
            let (escaped, rest) = part.split_first()?;
            text.push(escaped.checked_sub(2)?);
            text.extend(rest);
        }
        String::from_utf8(text).ok()
    }
}

fn take_terminated<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (text, rest) = bytes.split_at(memchr::memchr(END, bytes)?);
    *bytes = &rest[1..];
    Some(text)
}

/// Written as a `String` is. An id holds no control character, so nothing needs escaping.
impl Key for SessionId {
    fn write(&self, out: &mut Vec<u8>) {
        out.extend(self.as_bytes());
        out.push(END);
    }

    fn read(bytes: &mut &[u8]) -> Option<Self> {
        Self::new(str::from_utf8(take_terminated(bytes)?).ok()?).ok()
    }
}

impl Key for Time {
    fn write(&self, out: &mut Vec<u8>) {
        self.microseconds().write(out);
    }

    fn read(bytes: &mut &[u8]) -> Option<Self> {
        Self::from_microseconds(Key::read(bytes)?)
    }
}

macro_rules! hash_key {
    ($($hash:ty),*) => {$(
        impl Key for $hash {
            fn write(&self, out: &mut Vec<u8>) {
                self.0.write(out);
            }

            fn read(bytes: &mut &[u8]) -> Option<Self> {
                Key::read(bytes).map(Self)
            }
        }
    )*};
}

hash_key!(CueKey, GenerationId, PathKey);

macro_rules! tuple_key {
    ($($part:ident $index:tt),*) => {
        impl<$($part: Key),*> Key for ($($part,)*) {
            fn write(&self, out: &mut Vec<u8>) {
                $(self.$index.write(out);)*
            }

            fn read(bytes: &mut &[u8]) -> Option<Self> {
                Some(($($part::read(bytes)?,)*))
            }
        }
    };
}

tuple_key!(A 0, B 1);
tuple_key!(A 0, B 1, C 2);

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn bytes(key: &impl Key) -> Vec<u8> {
        let mut out = Vec::new();
        key.write(&mut out);
        out
    }

    proptest! {
        #![proptest_config(crate::seeded(256))]

        #[test]
        fn keys_round_trip_and_sort_as_their_values(
            a in ("[\\x00-\\x03aé]{0,6}", any::<i64>()),
            b in ("[\\x00-\\x03aé]{0,6}", any::<i64>()),
        ) {
            prop_assert_eq!(Key::read(&mut &bytes(&a)[..]), Some(a.clone()));
            prop_assert_eq!(bytes(&a).cmp(&bytes(&b)), a.cmp(&b));
        }
    }
}
