//! Which of a rollout's token counts are new, and the thread's own.

use serde::{Deserialize, Serialize};

use super::line::Payload;
use crate::model::{Response, SessionId, Usage};
use crate::sources::SessionWriter;
use crate::sources::blocks::usage_within;
use crate::sources::json::{Count, Object};

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Totals {
    total_token_usage: Object<Counts>,
    last_token_usage: Object<Counts>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Counts {
    input_tokens: Count,
    cached_input_tokens: Count,
    cache_write_input_tokens: Count,
    output_tokens: Count,
}

impl Counts {
    fn usage(&self) -> Usage {
        let (written, read) = (self.cache_write_input_tokens, self.cached_input_tokens);
        usage_within(self.input_tokens, self.output_tokens, written, read)
    }
}

/// The key under which another program's archive may give a thread's usage as one sum.
pub(in crate::sources) fn total_key(thread: &SessionId) -> String {
    format!("{}{thread}", Response::SUM)
}

/// Whose work the lines are. A fork's file may open with a copy of its parent's, with new times.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum History {
    #[default]
    Own,
    Copied,
    /// The ids hold no times to tell by. A response that the parent's file also has counts for the
    /// parent.
    Unsure,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct UsageTracker {
    pub history: History,
    pub model: String,
    /// The oldest thread whose history this file is known to hold.
    pub ancestor: String,
    /// Whether the running total comes from another file, and the model has not yet added to it.
    pub awaits_answer: bool,
    turn: String,
    /// Whether this turn's responses have records of their own, which its running totals repeat.
    is_itemised: bool,
    total: Option<Usage>,
}

impl UsageTracker {
    pub fn open(&mut self, header: &Payload, thread: &SessionId) {
        self.ancestor = header.forked_from_id.get().unwrap_or(thread).into();
        self.awaits_answer = header.history_base.is_some();
        if !header.forked_from_id.is_empty() && header.history_base.is_none() {
            self.history = History::Unsure;
        }
    }

    /// A fork's own work starts at the first turn that is no older than the fork.
    pub fn start_turn(&mut self, turn: &str, thread: &SessionId) {
        (self.turn, self.is_itemised) = (turn.into(), false);
        if self.history != History::Own {
            self.history = match uuid_time(turn).zip(uuid_time(thread)) {
                Some((turn, fork)) if turn < fork => History::Copied,
                Some(_) => History::Own,
                None => History::Unsure,
            };
        }
    }

    /// The response of a `token_usage_record`.
    pub fn record(&mut self, record: &Payload, session: &SessionWriter) -> Option<Response> {
        let (usage, id) = (record.usage.get()?.usage(), record.response_id.get()?);
        self.is_itemised = true;
        let is_own = record.thread_id.get().is_none_or(|thread| thread == &*session.id);
        let key = format!("{}/{id}", self.scope());
        self.response(key, record.model.get(), usage, session).filter(|_| is_own)
    }

    /// The response that a `token_count` event tells of, if its running total has moved.
    pub fn count(&mut self, event: &Payload, session: &SessionWriter) -> Option<Response> {
        let totals = event.info.get()?;
        let (total, last) = (totals.total_token_usage.get()?, totals.last_token_usage.get()?);
        let (total, last) = (total.usage(), last.usage());
        let before = self.total.replace(total);
        if before == Some(total) || self.is_itemised || (before.is_none() && self.awaits_answer) {
            return None;
        }
        let key = format!("{}/{}/{}", self.scope(), total.context(), total.output_tokens);
        self.response(key, None, last, session)
    }

    /// Sets a turn apart from all others, alike in each file that has a copy of it.
    fn scope(&self) -> String {
        match uuid_time(&self.turn) {
            Some(_) => self.turn.clone(),
            None => format!("{}/{}", self.ancestor, self.turn),
        }
    }

    fn response(
        &self,
        key: String,
        model: Option<&str>,
        usage: Usage,
        session: &SessionWriter,
    ) -> Option<Response> {
        (self.history != History::Copied).then(|| Response {
            inherited: self.history == History::Unsure,
            ..session.response(key, model.unwrap_or(&self.model), usage)
        })
    }
}

/// The milliseconds that a UUID of version 7 starts with.
fn uuid_time(id: &str) -> Option<u64> {
    let (high, low) = (id.get(..8)?, id.get(9..13)?);
    let time = u64::from_str_radix(high, 16).ok()? << 16 | u64::from_str_radix(low, 16).ok()?;
    (id.len() == 36 && id.get(13..15) == Some("-7")).then_some(time)
}
