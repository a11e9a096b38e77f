//! What a runtime calls to write.

mod admission;
mod commit_queue;

use crate::error::Result;
use crate::log::{Compression, FRAME_BYTES};
use crate::model::{
    Event, Origin, OriginKind, Refusal, SessionId, SessionStarted, SubagentParent, Turn, TurnId,
};
use crate::projection::{FrameWriter, event_bytes};
use crate::store::Store;
use admission::Admission;
use commit_queue::Batch;
pub(super) use commit_queue::CommitQueue;

/// The most that one batch may hold: its text, ids and numbers, before compression.
pub const MAX_BATCH_BYTES: usize = 64 << 20;

impl Store {
    /// Appends `events` as one atomic batch, and returns how many of them were new once they are
    /// durable.
    ///
    /// An event that is stored already is a no-op, so a retry is safe. If any event breaks a rule,
    /// the batch is [refused](Refusal) and nothing is appended. Threads that append at the same time
    /// share one sync of the disk.
    ///
    /// ```
    /// use kinlog::{Error, Event, Refusal, SessionId, SessionStarted, SubagentParent, Time};
    /// # let folder = tempfile::tempdir()?;
    /// # let store = kinlog::Store::open(&folder)?;
    ///
    /// let (lead, scout) = (SessionId::new("lead")?, SessionId::new("scout")?);
    /// let batch = [
    ///     Event::new(&lead, SessionStarted::at(Time::now())),
    ///     Event::new(&scout, SessionStarted::at(Time::now())),
    ///     Event::new(&scout, SubagentParent::new(lead.clone())),
    /// ];
    /// assert_eq!(store.append(batch.clone())?, 3);
    /// assert_eq!(store.append(batch)?, 0);
    ///
    /// let cycle = store.append([Event::new(&lead, SubagentParent::new(scout))]);
    /// assert!(matches!(cycle, Err(Error::Refused(Refusal::Cycle { .. }))));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn append(&self, events: impl IntoIterator<Item = Event>) -> Result<usize> {
        let events = events.into_iter();
        let mut batch =
            Batch { events: Vec::with_capacity(events.size_hint().0.min(FRAME_BYTES)), bytes: 0 };
        for event in events {
            let bytes = event_bytes(&event);
            batch.bytes = batch.bytes.saturating_add(bytes);
            if batch.bytes > MAX_BATCH_BYTES {
                return Err(Refusal::BatchTooLarge { limit_bytes: MAX_BATCH_BYTES }.into());
            }
            batch.events.push((event, bytes));
        }
        self.commits.submit(batch, |group, spare| self.commit_group(group, spare))
    }

    /// Starts a session that has no parent yet.
    pub fn start_session(&self, id: &SessionId, start: SessionStarted) -> Result<()> {
        self.append([Event::new(id, start)]).map(drop)
    }

    /// Starts `child` and states its parent, atomically. The parent may be started later; until then
    /// the child is listed at the top level.
    ///
    /// ```
    /// use kinlog::{Group, SessionId, SessionStarted, SpawnedBy, SubagentParent, Time};
    /// # let folder = tempfile::tempdir()?;
    /// # let store = kinlog::Store::open(&folder)?;
    ///
    /// let (lead, worker) = (SessionId::new("lead")?, SessionId::new("worker-1")?);
    /// let relation = SubagentParent {
    ///     spawned_by: Some(SpawnedBy { tool_call_id: Some("call-7".parse()?), ..Default::default() }),
    ///     group: Some(Group::Swarm { swarm_id: "reviews".into(), item_id: "cart.rs".into() }),
    ///     ..SubagentParent::new(lead.clone())
    /// };
    /// store.spawn(&worker, SessionStarted::at(Time::now()), relation)?;
    /// assert!(store.session(&worker)?.parent_missing);
    ///
    /// store.start_session(&lead, SessionStarted::at(Time::now()))?;
    /// assert_eq!(store.ancestors(&worker)?, [lead]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn spawn(
        &self,
        child: &SessionId,
        start: SessionStarted,
        parent: SubagentParent,
    ) -> Result<()> {
        self.append([Event::new(child, start), Event::new(child, parent)]).map(drop)
    }

    /// Starts `id` as a fork of `from` at `turn`. No turn is copied, so none is counted twice.
    pub fn branch(
        &self,
        id: &SessionId,
        start: SessionStarted,
        from: &SessionId,
        turn: Option<TurnId>,
    ) -> Result<()> {
        let origin = Origin { kind: OriginKind::Branch, from: from.clone(), turn_id: turn };
        self.append([Event::new(id, start), Event::new(id, origin)]).map(drop)
    }

    /// Starts `id` as `from` with `turn` edited and sent again. No turn is copied.
    pub fn revise(
        &self,
        id: &SessionId,
        start: SessionStarted,
        from: &SessionId,
        turn: TurnId,
    ) -> Result<()> {
        let origin = Origin { kind: OriginKind::Revision, from: from.clone(), turn_id: Some(turn) };
        self.append([Event::new(id, start), Event::new(id, origin)]).map(drop)
    }

    /// Appends one turn to a session that has been started.
    pub fn append_turn(&self, session: &SessionId, turn: Turn) -> Result<()> {
        self.append([Event::new(session, turn)]).map(drop)
    }

    /// Judges each batch in turn, and writes those that pass with one sync.
    fn commit_group(
        &self,
        group: Vec<Batch>,
        spare: &mut Option<FrameWriter>,
    ) -> Result<Vec<Result<usize, Refusal>>> {
        let archive = &*self.archive;
        // Folding may take long, so most of it is done before other writers have to wait.
        archive.across_rewrites(|| {
            archive.catalog.lock().healing(|catalog| catalog.catch_up(&archive.log))
        })?;
        let writer = archive.log.writer()?;
        let verdicts = archive.catalog.lock().healing(|catalog| {
            catalog.catch_up(writer.log_snapshot())?;
            let mut admission = Admission::new(catalog, &writer.log_snapshot().epoch_dir);
            group
                .iter()
                .map(|batch| admission.judge(batch.events.iter().map(|(event, _)| event)))
                .collect::<Result<Vec<_>>>()
        })?;

        // It is put back only when it is empty again, so a failure leaves nothing for the next group.
        let mut frames = match spare.take() {
            Some(frames) => frames,
            None => FrameWriter::new(archive, Compression::Fast)?,
        };
        let mut outcomes = Vec::with_capacity(group.len());
        for (batch, verdict) in group.into_iter().zip(verdicts) {
            if let Ok(are_new) = &verdict {
                for ((event, bytes), &is_new) in batch.events.into_iter().zip(are_new) {
                    if is_new {
                        frames.add_event(event, bytes)?;
                    }
                }
            }
            outcomes.push(verdict.map(|are_new| are_new.iter().filter(|is_new| **is_new).count()));
        }
        let pending = frames.take_pending()?;
        *spare = Some(frames);
        if !pending.is_empty() {
            archive.commit(writer, pending)?;
        }
        Ok(outcomes)
    }
}
