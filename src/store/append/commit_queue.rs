//! Group commit. One appender at a time leads: it writes for all who are waiting, with one sync.

use std::time::{Duration, Instant};

use crossbeam_channel::Sender;
use parking_lot::{Condvar, Mutex};

use crate::error::{Error, Result};
use crate::model::{Event, Refusal};
use crate::projection::FrameWriter;
use crate::store::MAX_BATCH_BYTES;

/// A leader waits for more batches as long as the last commit took, and this long at most.
const MAX_WAIT: Duration = Duration::from_millis(1);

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
pub(in crate::store) struct CommitQueue {
    queue: Mutex<Queue>,
    all_arrived: Condvar,
    /// Kept between commits, because its compressor is costly to set up. Only the leader uses it.
    frame_writer: Mutex<Option<FrameWriter>>,
}

#[derive(Default)]
struct Queue {
    waiting: Vec<(Batch, Sender<Reply>)>,
    has_leader: bool,
    /// How many were appending when the last commit ended, and until when they are waited for.
    /// Without that, busy threads split into two groups that take turns, and sync twice as often.
    expected: Option<(usize, Instant)>,
}

impl Queue {
    /// Until when to wait for more batches, if any more are expected.
    fn wait_deadline(&self) -> Option<Instant> {
        let (expected, deadline) = self.expected?;
        (self.waiting.len() < expected).then_some(deadline)
    }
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

/// The outcome of each batch of a group, unless the whole group failed.
type Outcomes = Result<Vec<Result<usize, Refusal>>>;

impl CommitQueue {
    /// Returns the outcome of `batch`, whichever thread commits it.
    pub(super) fn submit(
        &self,
        batch: Batch,
        commit: impl Fn(Vec<Batch>, &mut Option<FrameWriter>) -> Outcomes,
    ) -> Result<usize> {
        let (reply, replies) = crossbeam_channel::bounded(1);
        let mut queue = self.queue.lock();
        queue.waiting.push((batch, reply));
        if queue.wait_deadline().is_none() {
            self.all_arrived.notify_one();
        }
        let has_leader = std::mem::replace(&mut queue.has_leader, true);
        drop(queue);
        if !has_leader {
            self.lead(&commit);
        }
        loop {
            match replies.recv() {
                Ok(Reply::Done(outcome)) => return outcome,
                Ok(Reply::Lead) => self.lead(&commit),
                Err(_) => {
                    let why = "the thread that was writing this batch panicked";
                    return Err(Error::Bug(why.into()));
                }
            }
        }
    }

    fn lead(&self, commit: impl Fn(Vec<Batch>, &mut Option<FrameWriter>) -> Outcomes) {
        let _leadership = Leadership(&self.queue);
        let (group, members): (Vec<_>, Vec<_>) = self.next_group().into_iter().unzip();
        let started = Instant::now();
        let outcomes = commit(group, &mut self.frame_writer.lock());

        let deadline = Instant::now() + started.elapsed().min(MAX_WAIT);
        let mut queue = self.queue.lock();
        queue.expected = Some((members.len() + queue.waiting.len(), deadline));
        drop(queue);
        for (index, member) in members.into_iter().enumerate() {
            let outcome =
                outcomes.as_ref().map_err(Error::clone).and_then(|all| Ok(all[index].clone()?));
            let _ = member.send(Reply::Done(outcome));
        }
    }

    /// The batches that have waited longest, which start with the leader's own.
    fn next_group(&self) -> Vec<(Batch, Sender<Reply>)> {
        let mut queue = self.queue.lock();
        if let Some(deadline) = queue.wait_deadline() {
            self.all_arrived.wait_until(&mut queue, deadline);
        }
        let mut bytes = 0;
        let fitting = queue.waiting.iter().take_while(|(batch, _)| {
            bytes += batch.bytes;
            bytes <= MAX_BATCH_BYTES
        });
        let count = fitting.count();
        queue.waiting.drain(..count).collect()
    }
}
