//! Work that is too slow for the key loop.

use std::panic::resume_unwind;
use std::thread::{self, JoinHandle};

/// At most one job at a time, on a thread of its own.
pub struct Task<T>(Option<JoinHandle<T>>);

impl<T> Default for Task<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T: Send + 'static> Task<T> {
    pub fn start(job: impl FnOnce() -> T + Send + 'static) -> Self {
        Self(Some(thread::spawn(job)))
    }

    /// Whether there is a job whose result has not been taken.
    pub fn is_running(&self) -> bool {
        self.0.is_some()
    }

    /// The result, if it is there. A panic of the job goes on in this thread.
    pub fn take(&mut self) -> Option<T> {
        let finished = self.0.take_if(|job| job.is_finished())?;
        Some(finished.join().unwrap_or_else(|panic| resume_unwind(panic)))
    }
}

impl<T> Task<T> {
    /// Waits for the job, and drops its result.
    pub fn finish(&mut self) {
        drop(self.0.take().map(JoinHandle::join));
    }
}

/// Answers the latest of a run of questions. Those that come while one is running are skipped, but for
/// the last.
pub struct Latest<Q, A> {
    asked: Option<Q>,
    is_stale: bool,
    task: Task<A>,
}

impl<Q, A> Default for Latest<Q, A> {
    fn default() -> Self {
        Self { asked: None, is_stale: false, task: Task::default() }
    }
}

impl<Q: Clone + PartialEq + Send + 'static, A: Send + 'static> Latest<Q, A> {
    /// Starts on `question`, unless that was the last one or another is still running.
    pub fn ask(&mut self, question: Q, answer: impl FnOnce(&Q) -> A + Send + 'static) {
        if !self.task.is_running() && (self.is_stale || self.asked.as_ref() != Some(&question)) {
            (self.asked, self.is_stale) = (Some(question.clone()), false);
            self.task = Task::start(move || answer(&question));
        }
    }

    /// An answer that has just arrived, and its question.
    pub fn take(&mut self) -> Option<(Q, A)> {
        let answer = self.task.take()?;
        Some((self.asked.clone()?, answer))
    }

    /// The same question may now have another answer.
    pub fn expire(&mut self) {
        self.is_stale = true;
    }

    pub fn is_running(&self) -> bool {
        self.task.is_running()
    }
}
