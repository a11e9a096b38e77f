//! Ids for turns to which their agent gave none.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::model::{Refusal, TurnId, codec};

/// Counts equal contents, so that saying the same thing twice makes two turns.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Occurrences(BTreeMap<[u8; 8], u32>);

impl Occurrences {
    /// A hash of `content`, and how often it has occurred.
    pub fn next_id(&mut self, content: &str) -> Result<TurnId, Refusal> {
        let hash = codec::digest(&[content.as_bytes()]);
        let count = self.0.entry(hash).or_default();
        *count += 1;
        TurnId::new(format!("{:016x}-{count}", u64::from_be_bytes(hash)))
    }
}
