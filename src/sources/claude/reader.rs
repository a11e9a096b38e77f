//! The events of one line of a transcript.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::ids::Ids;
use super::line::{BOOKKEEPING, Line, Message};
use super::transcript::AgentFile;
use super::turn;
use super::usage::response_key;
use crate::model::{
    Attribute, CallId, Cue, Group, Helper, Response, SessionId, SubagentParent, Time, TitleKind,
    TurnId, codec, title_of,
};
use crate::sources::keys::Occurrences;
use crate::sources::session::branch_of;
use crate::sources::{ReadResult, Record, SessionWriter, Unreadable};

/// How many events are remembered, so that lines which repeat them add none.
const MAX_RECENT: usize = 8;

/// What is remembered of a file's earlier lines.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Memory {
    /// Whether the file is that of an agent which was given a copy of its parent's context.
    pub is_fork_agent: bool,
    recent_hashes: VecDeque<[u8; 8]>,
    title_hash: [u8; 8],
    occurrences: Occurrences,
}

impl Memory {
    /// Remembers `value`, and returns whether it was not among the recent ones.
    fn is_new(&mut self, value: &impl Serialize) -> bool {
        let hash = codec::truncated(blake3::hash(&codec::encode(value).unwrap_or_default()));
        let is_new = !self.recent_hashes.contains(&hash);
        if is_new {
            self.recent_hashes.truncate(MAX_RECENT - 1);
            self.recent_hashes.push_front(hash);
        }
        is_new
    }
}

/// A line, with the file and the session that it is in.
pub(super) struct LineReader<'a, 'w> {
    pub ids: &'a Ids,
    pub root: &'a SessionId,
    pub agent_file: Option<&'a AgentFile>,
    pub memory: &'a mut Memory,
    pub line: &'a Line<'a>,
    pub session: &'a mut SessionWriter<'w>,
    /// Whether that session has had a user's line.
    pub has_user_line: &'a mut bool,
}

impl LineReader<'_, '_> {
    pub fn read(&mut self, record: Record) -> ReadResult {
        let line = self.line;
        if self.is_subagent() && !self.session.has_parent {
            self.add_parent();
        }
        self.session.set_project(&line.cwd);
        self.session.set_git_branch(&line.git_branch);
        match &*line.kind {
            kind @ ("user" | "assistant") if line.message.0.is_none() => {
                return Err(Unreadable::Unknown(format!("a {kind} record without a message")));
            }
            "system" | "attachment" if line.text_outside_message().is_none() => {}
            "user" | "assistant" | "system" | "attachment" => self.read_turn(record)?,
            "progress" => self.read_progress()?,
            "custom-title" => self.read_title(TitleKind::Custom, &line.custom_title),
            "ai-title" => self.read_title(TitleKind::Generated, &line.ai_title),
            "summary" => {
                if let Some((leaf, summary)) = line.leaf_uuid.get().zip(title_of(&line.summary)) {
                    self.session.claim(Attribute::SummaryOf(TurnId::new(leaf)?, summary));
                }
            }
            "continued-in" => {
                let next = self.ids.root(&line.continued_in_session_id)?;
                self.session.claim_about(&next, branch_of(self.root.clone()));
            }
            kind if BOOKKEEPING.contains(&kind) => {}
            kind => return Err(Unreadable::unknown_type(kind)),
        }
        Ok(())
    }

    pub fn is_subagent(&self) -> bool {
        self.session.id != *self.root
    }

    /// Whether this is the file of one of Claude Code's own helpers, whose ids start with their kind.
    fn is_helper(&self, kind: &str) -> bool {
        self.agent_file.is_some_and(|file| file.agent.starts_with(kind))
    }

    /// What a subagent's path and first line say of its lineage.
    fn add_parent(&mut self) {
        let workflow = self.agent_file.and_then(|file| file.workflow.clone());
        self.session.add_parent(SubagentParent {
            group: workflow.clone().map(|run_id| Group::Workflow { run_id }),
            inherits_context: self.line.kind.is("fork-context-ref"),
            ..SubagentParent::new(self.root.clone())
        });
        if let Some(run) = workflow {
            self.session.claim(Attribute::DispatchedBy(Cue::Run(run)));
        }
        if let Ok(turn) = TurnId::new(&*self.line.parent_uuid) {
            self.session.claim(Attribute::Continues(turn));
        }
        if self.is_helper("acompact-") {
            self.session.claim(Attribute::Helper(Helper::Compaction));
            self.session.offer_title(TitleKind::Generated, "Compaction");
        } else if self.line.kind.is("assistant") && self.line.version.starts_with("2.0.") {
            // These versions left out the warm-up's prompt.
            self.session.claim(Attribute::Helper(Helper::Warmup));
        }
    }

    fn read_turn(&mut self, record: Record) -> ReadResult {
        let (line, root) = (self.line, self.root);
        let id =
            TurnId::new(&*line.uuid).or_else(|_| self.memory.occurrences.next_id(record.text))?;
        turn::add(line, id.clone(), root, self.session);
        *self.has_user_line |= matches!(&*line.kind, "user" | "attachment");

        // A line that was first written in another session makes this one a branch.
        let first = line.first_session().and_then(|first| self.ids.root(first).ok());
        let origin = first.filter(|first| first != root);
        if let Some(origin) = origin.as_ref().filter(|_| !self.is_subagent()) {
            let from = line.forked_from.get().and_then(|fork| self.ids.root(&fork.session_id).ok());
            let claim = branch_of(from.unwrap_or_else(|| origin.clone()));
            if self.memory.is_new(&claim) {
                self.session.claim(claim);
            }
        }
        // Two helpers replay their parent's lines, and a fork opens with the one that dispatched it.
        let inherited = origin.is_some()
            || self.is_helper("acompact-")
            || self.is_helper("aside_question-")
            || (self.memory.is_fork_agent && !*self.has_user_line);
        if let Some(message) = line.message.get() {
            let key = response_key(message, origin.as_ref().unwrap_or(root), &id);
            self.add_usage(message, key, self.session.clock, inherited, origin);
        }
        self.read_dispatches(&id, inherited)
    }

    /// A subagent's progress repeats its lines in its parent's file, and some survive only there.
    fn read_progress(&mut self) -> ReadResult {
        let Some(progress) = self.line.data.get().filter(|data| !data.agent_id.is_empty()) else {
            return Ok(());
        };
        let agent = self.ids.agent(self.root, &progress.agent_id)?;
        if let Ok(call) = CallId::new(&*self.line.parent_tool_use_id)
            && self.memory.is_new(&(&agent, &call))
        {
            self.session.add_dispatch(&agent, call);
        }
        if let Some(relayed) = progress.message.get()
            && let Some(message) = relayed.message.get()
        {
            let key = response_key(message, self.root, &relayed.uuid);
            let at = relayed.timestamp.time().or(self.session.clock);
            self.add_usage(message, key, at, true, Some(agent));
        }
        Ok(())
    }

    fn add_usage(
        &mut self,
        message: &Message,
        key: String,
        at: Option<Time>,
        inherited: bool,
        requested_by: Option<SessionId>,
    ) {
        let Some(usage) = message.usage.get() else { return };
        let unfinished = message.stop_reason.is_empty();
        let own = self.session.response(key, &message.model, usage.usage());
        for copy in usage.with_advisors(Response { at, unfinished, inherited, requested_by, ..own })
        {
            // Each block of a response is a line of its own, with the usage repeated.
            if self.memory.is_new(&(&copy.key, copy.usage, copy.unfinished)) {
                self.session.add_response(copy);
            }
        }
    }

    /// Titles are written again and again, mostly unchanged.
    fn read_title(&mut self, kind: TitleKind, title: &str) {
        let hash = codec::digest(&[&[kind as u8], title.as_bytes()]);
        if hash != self.memory.title_hash {
            self.memory.title_hash = hash;
            self.session.add_title(self.session.clock, kind, title);
        }
    }
}
