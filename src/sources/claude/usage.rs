//! Token counts as Claude Code records them, and what identifies a response.

use serde::Deserialize;

use super::line::Message;
use crate::model::{Response, Time, Usage};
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
    /// The response, and then any that an advisor gave along the way.
    pub fn responses(
        &self,
        key: &str,
        model: Option<&str>,
        at: Option<Time>,
        unfinished: bool,
    ) -> impl Iterator<Item = Response> {
        let response = move |key, model: Option<&str>, usage| Response {
            key,
            model: model.map(str::to_owned),
            at,
            usage,
            unfinished,
            inherited: false,
            requested_by: None,
        };
        let advice =
            self.iterations.list().filter(|step| &*step.kind == "advisor_message").enumerate();
        std::iter::once(response(key.to_owned(), model, self.usage())).chain(advice.map(
            move |(index, step)| {
                response(format!("{key}/advisor/{index}"), step.model.get(), step.usage())
            },
        ))
    }

    fn usage(&self) -> Usage {
        let written = self.cache_creation_input_tokens.0;
        let for_an_hour =
            self.cache_creation.0.as_ref().map_or(0, |tiers| tiers.ephemeral_1h_input_tokens.0);
        Usage {
            input_tokens: self.input_tokens.0,
            output_tokens: self.output_tokens.0,
            cache_write_tokens: written,
            cache_read_tokens: self.cache_read_input_tokens.0,
            cache_write_1h_tokens: for_an_hour.min(written),
        }
    }
}

impl Message<'_> {
    pub fn responses(&self, key: &str, at: Option<Time>) -> impl Iterator<Item = Response> {
        let unfinished = self.stop_reason.is_empty();
        self.usage
            .0
            .iter()
            .flat_map(move |usage| usage.responses(key, self.model.get(), at, unfinished))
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
