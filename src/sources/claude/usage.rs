//! Token counts as Claude Code records them, and what identifies a response.

use serde::Deserialize;

use super::line::Message;
use crate::model::{Response, Usage};
use crate::sources::blocks;
use crate::sources::json::{Count, Object, Parts, Text};

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct RecordedUsage<'a> {
    input_tokens: Count,
    output_tokens: Count,
    cache_creation_input_tokens: Count,
    cache_read_input_tokens: Count,
    cache_creation: Object<CacheTiers>,
    /// The steps of the request. Only an advisor's are missing from the counts above.
    iterations: Parts<'a, RecordedUsage<'a>>,
    #[serde(rename = "type")]
    kind: Text<'a>,
    model: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct CacheTiers {
    ephemeral_1h_input_tokens: Count,
}

impl RecordedUsage<'_> {
    /// `response`, which has these counts, and then any that an advisor gave along the way.
    pub fn with_advisors(&self, response: Response) -> Vec<Response> {
        let mut all = vec![response];
        let advisors = self.iterations.list().filter(|step| step.kind.is("advisor_message"));
        for (index, step) in advisors.enumerate() {
            let key = format!("{}/advisor/{index}", all[0].key);
            let (model, usage) = (step.model.owned(), step.usage());
            all.push(Response { key, model, usage, ..all[0].clone() });
        }
        all
    }

    pub fn usage(&self) -> Usage {
        let written = self.cache_creation_input_tokens.0;
        let for_an_hour =
            self.cache_creation.get().map_or(0, |tiers| tiers.ephemeral_1h_input_tokens.0);
        let read = self.cache_read_input_tokens;
        let usage = blocks::usage(self.input_tokens, self.output_tokens, Count(written), read);
        Usage { cache_write_1h_tokens: for_an_hour.min(written), ..usage }
    }
}

/// Identifies a response across all files.
///
/// The request id plays no part: gateways omit it, and replays change it. A gateway or a mock may
/// use one message id in unrelated sessions, so an id unlike the provider's holds only within the
/// session that made the request.
pub(super) fn response_key(message: &Message, requester: &str, line_uuid: &str) -> String {
    let random = message.id.strip_prefix("msg_").and_then(|rest| rest.rsplit('_').next());
    match random {
        Some(random) if random.len() >= 20 => message.id.to_string(),
        _ => format!("{requester}/{}", message.id.get().unwrap_or(line_uuid)),
    }
}
