//! Reads a session's or an agent's transcript, line by line.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::dispatch;
use super::ids::Ids;
use super::inline::Chains;
use super::line::{BOOKKEEPING, Line};
use super::long::abridged;
use super::speaker::Speaker;
use super::usage::response_key;
use crate::model::{
    CallId, Cue, Group, Helper, Origin, OriginKind, Response, Revealed, RunId, SessionId,
    SubagentParent, Time, TitleKind, TurnId, codec, title_of,
};
use crate::sources::keys::Occurrences;
use crate::sources::{Output, Parser, Record, Unreadable, load_state, save_state};

/// How many statements are remembered, so that lines which repeat them add no events.
const MAX_RECENT: usize = 8;

/// What the path of an agent's file says.
pub(super) struct AgentFile {
    pub agent: String,
    pub workflow: Option<RunId>,
}

pub(super) struct Transcript {
    ids: Ids,
    /// `None` for a session's own file.
    agent_file: Option<AgentFile>,
    state: State,
}

#[derive(Default, Serialize, Deserialize)]
struct State {
    /// The session that the file is filed under. A 2.0 agent's file names it only in its lines.
    root: Option<SessionId>,
    own: Option<Speaker>,
    inline: Chains,
    /// The last time given, which stands in on lines that have none.
    clock: Option<Time>,
    is_fork_agent: bool,
    recent: Recent,
    title: [u8; 8],
    occurrences: Occurrences,
}

#[derive(Default, Serialize, Deserialize)]
struct Recent(VecDeque<[u8; 8]>);

impl Recent {
    fn is_new(&mut self, statement: &impl Serialize) -> bool {
        let hash = codec::truncated(blake3::hash(&save_state(statement)));
        let is_new = !self.0.contains(&hash);
        if is_new {
            self.0.truncate(MAX_RECENT - 1);
            self.0.push_front(hash);
        }
        is_new
    }
}

impl Parser for Transcript {
    fn read(&mut self, record: Record, out: &mut Output) -> Result<(), Unreadable> {
        let (text, _) = abridged(record.text);
        let line: Line = serde_json::from_str(&text)?;
        if record.is_salvaged && line.session_id.is_empty() && line.message.0.is_some() {
            return Err(Unreadable::Unknown("a message from inside a torn record".into()));
        }
        self.state.clock = line.timestamp.time().or(self.state.clock);
        let Some(root) = self.root(&line)? else {
            return match line.message.0 {
                Some(_) => {
                    Err(Unreadable::Unknown("an agent's message that names no session".into()))
                }
                None => Ok(()),
            };
        };
        let session = self.introduce(&line, &root, out)?;
        let at = self.state.clock;
        match &*line.kind {
            "user" | "assistant" if line.message.0.is_none() => {
                return Err(Unreadable::Unknown(format!(
                    "a {} record without a message",
                    &*line.kind
                )));
            }
            "user" | "assistant" => self.read_turn(&line, record, &root, out)?,
            "system" | "attachment" if line.aside().is_some() => {
                self.read_turn(&line, record, &root, out)?
            }
            "system" | "attachment" => {}
            "progress" => self.read_progress(&line, &session, &root, out)?,
            "custom-title" => self.retitle(&session, TitleKind::Custom, &line.custom_title, out),
            "ai-title" => self.retitle(&session, TitleKind::Generated, &line.ai_title, out),
            "summary" => {
                if let Some((leaf, summary)) = line.leaf_uuid.get().zip(title_of(&line.summary)) {
                    out.claim(&session, at, Revealed::SummaryOf(TurnId::new(leaf)?, summary));
                }
            }
            "continued-in" => {
                out.claim(&self.ids.root(&line.continued_in_session_id)?, at, branch_of(root))
            }
            kind if BOOKKEEPING.contains(&kind) => {}
            kind => return Err(Unreadable::unknown_type(kind)),
        }
        Ok(())
    }

    fn owner(&self) -> Option<SessionId> {
        let root = self.state.root.as_ref()?;
        match &self.agent_file {
            Some(file) => self.ids.agent(root, &file.agent).ok(),
            None => Some(root.clone()),
        }
    }

    fn state(&self) -> Vec<u8> {
        save_state(&self.state)
    }
}

impl Transcript {
    pub fn new(
        ids: Ids,
        root: Option<SessionId>,
        agent_file: Option<AgentFile>,
        state: Option<&[u8]>,
    ) -> Self {
        let state: State = load_state(state);
        Self { ids, agent_file, state: State { root: root.or(state.root), ..state } }
    }

    fn root(&mut self, line: &Line) -> Result<Option<SessionId>, Unreadable> {
        if self.state.root.is_none() {
            self.state.root =
                line.session_id.get().map(|session| self.ids.root(session)).transpose()?;
        }
        Ok(self.state.root.clone())
    }

    fn speaker(&mut self, line: &Line, root: &SessionId) -> Result<&mut Speaker, Unreadable> {
        let own = match (self.state.own.take(), &self.agent_file) {
            (Some(own), _) => own,
            (None, Some(file)) => Speaker::new(self.ids.agent(root, &file.agent)?),
            (None, None) => Speaker::new(root.clone()),
        };
        let own = self.state.own.insert(own);
        if self.agent_file.is_none() && line.is_sidechain.0 && !line.uuid.is_empty() {
            return Ok(self.state.inline.speaker(line, self.ids, root)?);
        }
        Ok(own)
    }

    /// Finds whose line this is, and states a subagent's parent at its first.
    fn introduce(
        &mut self,
        line: &Line,
        root: &SessionId,
        out: &mut Output,
    ) -> Result<SessionId, Unreadable> {
        let at = self.state.clock;
        let workflow = self.agent_file.as_ref().and_then(|file| file.workflow.clone());
        let is_compaction =
            self.agent_file.as_ref().is_some_and(|file| file.agent.starts_with("acompact-"));
        let is_fork = &*line.kind == "fork-context-ref";
        self.state.is_fork_agent |= is_fork;

        let speaker = self.speaker(line, root)?;
        let id = speaker.id.clone();
        if id != *root && !speaker.has_declared_parent {
            speaker.has_declared_parent = true;
            let group = workflow.clone().map(|run_id| Group::Workflow { run_id });
            out.fact(
                &id,
                SubagentParent {
                    group,
                    inherits_context: is_fork,
                    ..SubagentParent::new(root.clone())
                },
            );
            if let Some(run) = workflow {
                out.claim(&id, at, Revealed::DispatchedBy(Cue::Run(run)));
            }
            if let Ok(turn) = TurnId::new(&*line.parent_uuid) {
                out.claim(&id, at, Revealed::Continues(turn));
            }
            if is_compaction {
                out.claim(&id, at, Revealed::Helper(Helper::Compaction));
                speaker.offer_title(TitleKind::Generated, "Compaction", at, out);
            } else if &*line.kind == "assistant" && line.version.starts_with("2.0.") {
                // These versions left out the warm-up's prompt.
                out.claim(&id, at, Revealed::Helper(Helper::Warmup));
            }
        }
        speaker.note_workplace(line, at, out);
        Ok(id)
    }

    fn read_turn(
        &mut self,
        line: &Line,
        record: Record,
        root: &SessionId,
        out: &mut Output,
    ) -> Result<(), Unreadable> {
        let at = self.state.clock;
        let turn =
            TurnId::new(&*line.uuid).or_else(|_| self.state.occurrences.next_id(record.text))?;
        let replays_parent = self.agent_file.as_ref().is_some_and(|file| {
            ["acompact-", "aside_question-"].iter().any(|helper| file.agent.starts_with(helper))
        });
        let is_fork_agent = self.state.is_fork_agent;
        let speaker = self.speaker(line, root)?;
        speaker.say(line, record, turn.clone(), at, root, out);
        let session = speaker.id.clone();
        // A forked agent's file opens with the message that dispatched it.
        let is_copy = replays_parent || (is_fork_agent && !speaker.has_been_addressed);

        let first_session = line.first_session().and_then(|first| self.ids.root(first).ok());
        let origin = first_session.filter(|first| first != root);
        if let Some(origin) = origin.as_ref().filter(|_| session == *root) {
            let from =
                line.forked_from.0.as_ref().and_then(|fork| self.ids.root(&fork.session_id).ok());
            let claim = branch_of(from.unwrap_or_else(|| origin.clone()));
            if self.state.recent.is_new(&claim) {
                out.claim(&session, at, claim);
            }
        }
        let inherited = is_copy || origin.is_some();
        if let Some(message) = &line.message.0 {
            let key = response_key(message, origin.as_ref().unwrap_or(root), &turn);
            let copies = message.responses(&key, at).map(|response| Response {
                inherited,
                requested_by: origin.clone(),
                ..response
            });
            self.count(&session, copies, out);
        }
        dispatch::Site { ids: self.ids, root, session: &session, turn: &turn, at, inherited }
            .read(line, out)
    }

    /// A subagent's progress repeats its lines in its parent's file, and some survive only there.
    fn read_progress(
        &mut self,
        line: &Line,
        session: &SessionId,
        root: &SessionId,
        out: &mut Output,
    ) -> Result<(), Unreadable> {
        let Some(progress) = line.data.0.as_ref().filter(|data| !data.agent_id.is_empty()) else {
            return Ok(());
        };
        let agent = self.ids.agent(root, &progress.agent_id)?;
        if let Ok(call) = CallId::new(&*line.parent_tool_use_id)
            && self.state.recent.is_new(&(&agent, &call))
        {
            out.claim(&agent, self.state.clock, Revealed::DispatchedBy(Cue::Call(call)));
        }
        if let Some(relayed) = &progress.message.0
            && let Some(message) = &relayed.message.0
        {
            let key = response_key(message, root, &relayed.uuid);
            let at = relayed.timestamp.time().or(self.state.clock);
            let copies = message.responses(&key, at).map(|response| Response {
                inherited: true,
                requested_by: Some(agent.clone()),
                ..response
            });
            self.count(session, copies, out);
        }
        Ok(())
    }

    /// Each block of a response is a line of its own, with the usage repeated.
    fn count(
        &mut self,
        holder: &SessionId,
        copies: impl Iterator<Item = Response>,
        out: &mut Output,
    ) {
        copies
            .filter(|copy| self.state.recent.is_new(&(&copy.key, copy.usage, copy.unfinished)))
            .for_each(|copy| out.response(holder, copy));
    }

    /// Titles are written again and again, mostly unchanged.
    fn retitle(&mut self, session: &SessionId, kind: TitleKind, title: &str, out: &mut Output) {
        let hash = codec::digest(&[&[kind as u8], title.as_bytes()]);
        if std::mem::replace(&mut self.state.title, hash) != hash {
            out.title(session, self.state.clock, kind, title);
        }
    }
}

fn branch_of(from: SessionId) -> Revealed {
    Revealed::Origin(Origin { kind: OriginKind::Branch, from, turn_id: None })
}
