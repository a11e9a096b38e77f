//! Ids for turns to which their agent gave none.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::model::{Refusal, Time, TurnId, codec};

/// Counts equal contents, so that saying the same thing twice makes two turns.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Occurrences(BTreeMap<[u8; 8], u32>);

impl Occurrences {
    /// A hash of `content`, and how often it has occurred.
    pub fn next_id(&mut self, content: &str) -> Result<TurnId, Refusal> {
        self.count(codec::digest(&[content.as_bytes()]))
    }

    fn count(&mut self, hash: [u8; 8]) -> Result<TurnId, Refusal> {
        let count = self.0.entry(hash).or_default();
        *count += 1;
        TurnId::new(format!("{:016x}-{count}", u64::from_be_bytes(hash)))
    }
}

/// Ids made of a turn's time and content. Only one instant's turns are remembered, so it stays small.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct TimedIds {
    at: Option<Time>,
    seen: Occurrences,
}

impl TimedIds {
    /// `content` should hold only what stays the same when the agent rewrites its file.
    pub fn next_id<'a>(
        &mut self,
        at: Option<Time>,
        content: impl IntoIterator<Item = &'a str>,
    ) -> Result<TurnId, Refusal> {
        if self.at != at {
            *self = Self { at, seen: Occurrences::default() };
        }
        let time = at.unwrap_or_default().microseconds().to_le_bytes();
        let mut parts: Vec<&[u8]> = content.into_iter().map(str::as_bytes).collect();
        parts.push(&time);
        self.seen.count(codec::digest(&parts))
    }
}
