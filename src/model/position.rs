//! Places in a log.

use std::fmt;
use std::num::ParseIntError;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// Names one life of the log. A rewrite draws a new one at random.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Epoch(pub u64);

impl fmt::Display for Epoch {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:016x}", self.0)
    }
}

impl FromStr for Epoch {
    type Err = ParseIntError;

    fn from_str(hex: &str) -> Result<Self, ParseIntError> {
        u64::from_str_radix(hex, 16).map(Self)
    }
}

/// A byte of one segment of a log.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub(crate) struct Offset {
    pub segment: u32,
    pub byte: u32,
}

/// Where an event stands in the log. Positions of one log sort in the order of their events.
///
/// It prints as, and parses from, `EPOCH:SEGMENT:BYTE:INDEX`. A rewrite of the log changes the
/// epoch, after which old positions are refused as stale.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Position {
    pub(crate) epoch: Epoch,
    pub(crate) frame: Offset,
    /// How many events come before it in its frame.
    pub(crate) index: u32,
}

impl fmt::Display for Position {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { epoch, frame: Offset { segment, byte }, index } = self;
        write!(formatter, "{epoch}:{segment}:{byte}:{index}")
    }
}

impl FromStr for Position {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = || {
            let [epoch, segment, byte, index] = text.split(':').collect::<Vec<_>>()[..] else {
                return None;
            };
            let frame = Offset { segment: segment.parse().ok()?, byte: byte.parse().ok()? };
            Some(Self { epoch: epoch.parse().ok()?, frame, index: index.parse().ok()? })
        };
        parse().ok_or("a position reads EPOCH:SEGMENT:BYTE:INDEX, as `replay` prints it")
    }
}
