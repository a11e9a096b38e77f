//! Copilot's token counts.
//!
//! A message records only its output tokens. The input is known when the program shuts down, as a sum
//! for each model that includes the subagents', and so counts for the top-level session.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::event::{Data, Event};
use crate::model::Response;
use crate::sources::json::{Count, Object};
use crate::sources::{SessionWriter, blocks};

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Metrics {
    usage: Object<Counts>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Counts {
    input_tokens: Count,
    output_tokens: Count,
    cache_read_tokens: Count,
    cache_write_tokens: Count,
}

/// Input, output, cache writes and cache reads.
type Tokens = [u64; 4];

impl Counts {
    fn tokens(&self) -> Tokens {
        [self.input_tokens, self.output_tokens, self.cache_write_tokens, self.cache_read_tokens]
            .map(|count| count.0)
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct UsageTracker {
    model: String,
    /// Each model's sums at the last shutdown, which go on from there after a resume.
    sums: BTreeMap<String, Tokens>,
    /// The output that messages have counted since then.
    output: u64,
}

impl UsageTracker {
    pub fn read(&mut self, event: &Event, data: &Data, session: &mut SessionWriter) {
        let sum = if data.model_metrics.0.is_some() { Response::SUM } else { "" };
        let mut add = |model: &str, tokens: Tokens| {
            let key = format!("{sum}{}/{}/{model}", session.id, &*event.id);
            let [input, output, written, read] = tokens.map(Count);
            let usage = blocks::usage_within(input, output, written, read);
            session.add_response(session.response(key, model, usage));
        };
        if event.kind.is("assistant.message") {
            self.model = data.model.get().unwrap_or(&self.model).into();
            self.output = self.output.saturating_add(data.output_tokens.0);
            add(&self.model, [0, data.output_tokens.0, 0, 0]);
        }
        if let Some(counts) = data.compaction_tokens_used.get() {
            add(&self.model, counts.tokens());
        }
        let Some(models) = data.model_metrics.get() else { return };
        for (model, metrics) in models {
            let Some(Metrics { usage: Object(Some(sums)) }) = metrics.get() else { continue };
            let sums = sums.tokens();
            // A sum that fell has started again from nothing.
            let last = self.sums.insert(model.clone(), sums).filter(|last| last[0] <= sums[0]);
            let last = last.unwrap_or_default();
            let [input, output, written, read] =
                [0, 1, 2, 3].map(|i| sums[i].saturating_sub(last[i]));
            let counted = output.min(self.output);
            self.output -= counted;
            add(model, [input, output - counted, written, read]);
        }
        self.output = 0;
    }
}
