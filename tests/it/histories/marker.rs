//! Every text in a history has a marker of its own, by which it can be found anywhere.

use std::collections::BTreeSet;
use std::fmt;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Marker(pub u16);

impl Marker {
    /// From the start of its [`text`](Self::text) to the end of the marker itself.
    const LEADING_BYTES: usize = "0000 zq0000mark".len();

    /// The number also comes first and last. The log shares what two versions of a file have in
    /// common, and that must stop short of the marker if the marker is to be stored whole.
    pub fn text(self) -> String {
        format!("{0:04} {self} {0:04}", self.0)
    }

    pub fn all_in(bytes: &[u8]) -> BTreeSet<Self> {
        Self::ends_in(bytes).into_iter().map(|(_, marker)| marker).collect()
    }

    /// Where each [`text`](Self::text) starts.
    pub fn texts_in(bytes: &[u8]) -> Vec<usize> {
        Self::ends_in(bytes).into_iter().map(|(end, _)| end - Self::LEADING_BYTES).collect()
    }

    fn ends_in(bytes: &[u8]) -> Vec<(usize, Self)> {
        let mut found = Vec::new();
        for start in memchr::memmem::find_iter(bytes, b"zq") {
            if let Some([digits @ .., b'm', b'a', b'r', b'k']) = bytes.get(start + 2..start + 10)
                && let Ok(number) = String::from_utf8_lossy(digits).parse()
            {
                found.push((start + 10, Self(number)));
            }
        }
        found
    }
}

impl fmt::Display for Marker {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "zq{:04}mark", self.0)
    }
}
