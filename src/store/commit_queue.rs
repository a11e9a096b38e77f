//! Group commit. One appender at a time leads: it writes for all who are waiting, with one sync.

use crossbeam_channel::Sender;
use parking_lot::Mutex;

use super::MAX_BATCH_BYTES;
use crate::error::{Error, Result};
use crate::log::Sealer;
use crate::model::{Event, Refusal};

/// Events, each with its encoded size, and the sum of those.
pub(super) struct Batch {
    pub events: Vec<(Event, usize)>,
    pub bytes: usize,
}

enum Reply {
    Done(Result<usize>),
    Lead,
}

#[derive(Default)]
pub(super) struct CommitQueue {
    queue: Mutex<Queue>,
    /// Only the leader uses it.
    sealer: Mutex<Option<Sealer>>,
}

#[derive(Default)]
struct Queue {
    waiting: Vec<(Batch, Sender<Reply>)>,
    has_leader: bool,
}

/// Hands the lead on when it is dropped, so that not even a panic strands those who wait.
struct Leadership<'a>(&'a Mutex<Queue>);

impl Drop for Leadership<'_> {
    fn drop(&mut self) {
        let mut queue = self.0.lock();
        queue.has_leader =
            queue.waiting.first().is_some_and(|(_, next)| next.send(Reply::Lead).is_ok());
    }
}

impl CommitQueue {
    /// Returns the outcome of `batch`, whichever thread commits it. `commit` gives one for each batch.
    pub fn submit(
        &self,
        batch: Batch,
        commit: impl Fn(Vec<Batch>, &mut Option<Sealer>) -> Result<Vec<Result<usize, Refusal>>>,
    ) -> Result<usize> {
        let (reply, replies) = crossbeam_channel::bounded(1);
        let mut is_leader = {
            let mut queue = self.queue.lock();
            queue.waiting.push((batch, reply));
            !std::mem::replace(&mut queue.has_leader, true)
        };
        loop {
            if is_leader {
                let _leadership = Leadership(&self.queue);
                let (group, members): (Vec<_>, Vec<_>) = self.next_group().into_iter().unzip();
                let outcomes = commit(group, &mut self.sealer.lock());
                for (index, member) in members.into_iter().enumerate() {
                    let outcome = outcomes
                        .as_ref()
                        .map_err(Error::clone)
                        .and_then(|all| Ok(all[index].clone()?));
                    let _ = member.send(Reply::Done(outcome));
                }
            }
            match replies.recv() {
                Ok(Reply::Done(outcome)) => return outcome,
                Ok(Reply::Lead) => is_leader = true,
                Err(_) => {
                    return Err(Error::Derived(
                        "the thread that was writing this batch panicked".into(),
                    ));
                }
            }
        }
    }

    /// The batches that have waited longest, which start with the leader's own.
    fn next_group(&self) -> Vec<(Batch, Sender<Reply>)> {
        let waiting = &mut self.queue.lock().waiting;
        let mut bytes = 0;
        let fitting = waiting.iter().take_while(|(batch, _)| {
            bytes += batch.bytes;
            bytes <= MAX_BATCH_BYTES
        });
        let count = fitting.count();
        waiting.drain(..count).collect()
    }
}
