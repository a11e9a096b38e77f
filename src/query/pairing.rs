//! Which call a tool result answers.

use foldhash::HashMap;

use crate::model::CallId;

/// Pairs the calls of one session with their results, given both in order. It keeps a `T` for each
/// call that is waiting.
///
/// A result answers the latest call with its id, however long ago that was, and a call has one result.
#[derive(Debug, Clone)]
pub struct Pairing<T> {
    waiting: HashMap<CallId, T>,
}

impl<T> Default for Pairing<T> {
    fn default() -> Self {
        Self { waiting: HashMap::default() }
    }
}

impl<T> Pairing<T> {
    /// Takes in a call. Returns any call that can now never be answered: this one if it has no id,
    /// or an earlier one with the same id.
    pub fn call(&mut self, id: Option<&CallId>, call: T) -> Option<T> {
        match id {
            Some(id) => self.waiting.insert(id.clone(), call),
            None => Some(call),
        }
    }

    /// Takes in a result, and returns the call that it answers.
    pub fn result(&mut self, id: Option<&CallId>) -> Option<T> {
        self.waiting.remove(id?)
    }

    /// The call with this id, if it is waiting for its result.
    pub fn waiting(&self, id: &CallId) -> Option<&T> {
        self.waiting.get(id)
    }

    /// How many calls are waiting.
    pub fn waiting_count(&self) -> usize {
        self.waiting.len()
    }

    /// The calls that are still waiting, in no order.
    pub fn into_unanswered(self) -> impl Iterator<Item = T> {
        self.waiting.into_values()
    }
}
