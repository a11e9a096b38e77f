//! Reads a file just far enough to tell whose it is, and stores nothing.

use std::io;

use super::input::read_more;
use super::records::Records;
use super::torn;
use crate::model::{Attribute, CaptureProgress, Claim, Cue, CueKey, Event, Fact, SessionId, Time};
use crate::sources::{ReadMode, Source};

const STEP_BYTES: usize = 16 << 10;

/// What a file says of its sessions, as far as it has been read.
#[derive(Default)]
pub(super) struct Probe {
    pub owner: Option<SessionId>,
    /// The folder that its owner started in.
    pub cwd: Option<String>,
    /// Subagents, each with the parent that it declares.
    pub children: Vec<(SessionId, SessionId)>,
    /// Subagents, each with a cue to the call that dispatched it, and when that was said.
    pub dispatches: Vec<(SessionId, Cue, Option<Time>)>,
    /// The calls and side files that sessions made.
    pub made: Vec<(CueKey, SessionId)>,
    pub turns: usize,
    /// Whether there is no more to learn from it.
    pub is_complete: bool,
    /// Whether it is one record, as a sidecar is, so that a change may be anywhere in it.
    pub is_document: bool,
}

impl Probe {
    /// What the file's name says.
    pub fn of_name(source: &dyn Source, stream: &str) -> Self {
        let reading = source.reading(stream, None);
        Self {
            is_complete: matches!(reading, ReadMode::Opaque(_)),
            is_document: matches!(reading, ReadMode::Document(_)),
            owner: Records::new(reading, CaptureProgress::default()).progress().owner,
            ..Self::default()
        }
    }

    /// Reads from the start, until `is_enough` or the end.
    pub fn read<R: io::Read>(
        source: &dyn Source,
        stream: &str,
        open: impl FnOnce() -> io::Result<R>,
        is_enough: &dyn Fn(&Self) -> bool,
    ) -> io::Result<Self> {
        let mut probe = Self::of_name(source, stream);
        if probe.is_complete || is_enough(&probe) {
            return Ok(probe);
        }
        let mut records = Records::new(source.reading(stream, None), CaptureProgress::default());
        let (mut reader, mut buffer) = (open()?, Vec::new());
        while !probe.is_complete && !is_enough(&probe) {
            let fresh = buffer.len();
            probe.is_complete = !read_more(&mut reader, STEP_BYTES, &mut buffer)?;
            let ready =
                if probe.is_complete { buffer.len() } else { records.ready(&buffer, fresh) };
            records.read(&buffer[..ready]);
            records.problems.clear();
            probe.owner = records.progress().owner.or(probe.owner);
            if probe.is_document && probe.is_complete && probe.owner.is_none() {
                probe.owner = torn::owner(source, stream, &buffer);
            }
            buffer.drain(..ready);
            for event in records.output.events.drain(..) {
                probe.learn(event);
            }
        }
        Ok(probe)
    }

    fn learn(&mut self, Event { session, fact }: Event) {
        match fact {
            Fact::SessionStarted(_) if self.owner.is_none() => self.owner = Some(session),
            Fact::ImportedTurn(_) => self.turns += 1,
            Fact::SubagentParent(relation) => self.children.push((session, relation.parent)),
            Fact::Claim(Claim { what: Attribute::DispatchedBy(cue), at, .. }) => {
                self.dispatches.push((session, cue, at));
            }
            Fact::Claim(Claim { what: Attribute::Project(cwd), .. }) if self.cwd.is_none() => {
                self.cwd = Some(cwd);
            }
            Fact::Landmark(landmark) if landmark.family.is_some() && !landmark.inherited => {
                self.made.push((landmark.cue.key(landmark.family.as_ref()), session));
            }
            _ => {}
        }
    }
}
