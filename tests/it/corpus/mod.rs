//! Checks against real transcripts whose right answers are known.
//!
//! They are ignored unless asked for, and then need `KINLOG_CORPUS` to name the unpacked corpus.

mod agents;
mod claude;
#[cfg(feature = "search")]
mod search;
mod upgrade;
mod usage;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fs};

use serde_json::Value;

use crate::support::{Scratch, id, tokens};

pub fn corpus(part: &str) -> PathBuf {
    PathBuf::from(env::var_os("KINLOG_CORPUS").expect("KINLOG_CORPUS names the corpus")).join(part)
}

/// The right answers for one agent's folder.
pub fn expected(agent: &str) -> Value {
    serde_json::from_slice::<Value>(&fs::read(corpus("expected.json")).unwrap()).unwrap()[agent]
        .take()
}

/// Checks the sessions that have a file, their parents, and the four totals.
pub fn assert_matches(scratch: &Scratch, expected: &Value) {
    for (session, parent) in expected["parent_of"].as_object().unwrap() {
        let found = scratch.store.session(&id(session)).unwrap().parent;
        assert_eq!(found.as_deref(), parent.as_str(), "the parent of {session}");
    }
    let totals = ["input_tokens", "output_tokens", "cache_write_tokens", "cache_read_tokens"];
    let totals = totals.map(|count| expected["tokens"][count].as_u64().unwrap());
    assert_eq!(tokens(&scratch.store.stats().unwrap().bill), totals);
}

/// Each row of a tab-separated file, by column name.
pub fn rows(path: &Path) -> Vec<BTreeMap<String, String>> {
    let text = fs::read_to_string(path).unwrap();
    let mut lines = text.lines().map(|line| line.split('\t').map(str::to_owned));
    let header: Vec<_> = lines.next().unwrap().collect();
    lines.map(|cells| header.iter().cloned().zip(cells).collect()).collect()
}
