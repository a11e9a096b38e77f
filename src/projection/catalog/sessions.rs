//! What is known about one session, and which fact wins where two disagree.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::numbers::Number;
use super::schema::Listing;
use super::turns::TurnCounts;
use crate::model::{
    Attribute, Bill, Block, Claim, Cue, Fact, Helper, Origin, Role, SessionId, SessionStarted,
    SpawnedBy, SubagentParent, Task, Time, TitleKind, Turn, TurnId, title_of,
};
use crate::projection::Table;

/// Also holds what is known of ids that are not sessions yet.
pub(super) const SESSIONS: Table<SessionId, SessionRow> = Number::Sessions.table();

/// When and where a file said something.
type Said = (Option<Time>, u64);

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct SessionRow {
    /// False while other files have only mentioned the id.
    pub exists: bool,
    /// The agent whose files hold it. `None` for a session that only a runtime has written to.
    pub source: Option<String>,
    /// Whether a runtime started it. A transcript may have the same id.
    pub is_appended: bool,
    pub machines: BTreeSet<String>,
    /// The runtime's, if there is one.
    pub start: Option<SessionStarted>,
    pub declared: Option<SubagentParent>,
    /// The relations that were stated and lost to `declared`.
    pub outranked: BTreeSet<SubagentParent>,
    /// The origin that a runtime appended.
    pub origin: Option<Origin>,
    /// Whether its events contradict each other, as a merge or a rewritten file can cause.
    pub has_rivals: bool,
    pub turns: TurnCounts,
    pub has_error: bool,
    pub helper: Option<Helper>,
    /// The times of its first and last turn.
    active: Option<(Time, Time)>,
    /// Of the latest response, its own before any that it inherited.
    model: Option<(bool, Option<Time>, String)>,
    title: Option<(TitleKind, Said, String)>,
    project: Option<(Said, String)>,
    git_branch: Option<(Said, String)>,
    agent_type: Option<(Said, String)>,
    dispatch: Option<(Said, Cue)>,
    claimed_origin: Option<(Said, Origin)>,
    continues: Option<(Said, TurnId)>,
    /// `None` until the session has been settled.
    pub place: Option<TreePosition>,
}

/// Where a session stands among the others. It changes only as they are settled.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct TreePosition {
    pub link: Link,
    pub spawned_by: Option<SpawnedBy>,
    pub task: Task,
    /// The top-level session that it is listed under, or itself.
    pub root: SessionId,
    pub listing: Listing,
    pub turns: u64,
    pub own: Bill,
    pub tree: Bill,
    pub children: u64,
    pub descendants: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Link {
    Root,
    Under(SessionId),
    /// Its parent is not in the store.
    Orphan(SessionId),
    /// Its parent descends from it, and this is the link of the cycle that is ignored.
    Cut(SessionId),
}

impl Link {
    /// The parent that the session is listed under.
    pub fn parent(&self) -> Option<&SessionId> {
        match self {
            Self::Under(parent) => Some(parent),
            _ => None,
        }
    }

    /// The parent that it would be listed under, if that existed and made no cycle.
    pub fn wanted(&self) -> Option<&SessionId> {
        match self {
            Self::Root => None,
            Self::Under(parent) | Self::Orphan(parent) | Self::Cut(parent) => Some(parent),
        }
    }
}

impl SessionRow {
    pub(super) fn learn(&mut self, fact: &Fact, is_imported: bool) {
        match fact {
            Fact::SessionStarted(start) => {
                self.exists = true;
                self.learn_start(start, is_imported);
            }
            Fact::SubagentParent(declared) => self.learn_parent(declared),
            Fact::Origin(origin) => {
                self.has_rivals |= self.origin.as_ref().is_some_and(|held| held != origin);
                keep_least(&mut self.origin, origin.clone());
            }
            Fact::Turn(turn) => self.learn_turn(turn),
            Fact::ImportedTurn(turn) => {
                self.has_error |= turn.is_error;
                if let Some(at) = turn.at {
                    self.note_activity(at);
                }
            }
            Fact::Response(response) => {
                // Someone has to own the response, or the sessions would not add up to the total.
                self.exists = true;
                self.note_model(!response.inherited, response.at, response.model.as_deref());
            }
            Fact::Claim(claim) => self.learn_claim(claim),
            Fact::Landmark(_) | Fact::Unknown(_) => {}
        }
    }

    fn learn_start(&mut self, start: &SessionStarted, is_imported: bool) {
        if is_imported {
            // Its time is no activity: a file without times gives a made-up one.
            if !self.is_appended {
                keep_least(&mut self.start, start.clone());
            }
            return;
        }
        if !self.is_appended {
            (self.is_appended, self.start) = (true, None);
        }
        keep_least(&mut self.start, start.clone());
        self.note_activity(start.at);
    }

    /// A relation that names only the parent, as a lossy copy does, yields to a fuller one.
    fn learn_parent(&mut self, stated: &SubagentParent) {
        let held = self.declared.get_or_insert_with(|| stated.clone());
        let agrees = held == stated
            || (held.parent == stated.parent && (held.is_bare() || stated.is_bare()));
        self.has_rivals |= !agrees;
        if (stated.is_bare(), stated) < (held.is_bare(), held) {
            self.outranked.insert(std::mem::replace(held, stated.clone()));
        } else if held != stated {
            self.outranked.insert(stated.clone());
        }
    }

    fn learn_turn(&mut self, turn: &Turn) {
        self.has_error |= turn.has_error();
        self.note_activity(turn.at);
        self.note_model(true, Some(turn.at), turn.model.as_deref());
        if let (Role::User, Some(Block::Text(prompt))) = (turn.role, turn.blocks.first())
            && self.title.as_ref().is_none_or(|(_, (at, _), _)| Some(turn.at) <= *at)
            && let Some(title) = title_of(prompt)
        {
            self.note_title(TitleKind::Prompt, (Some(turn.at), 0), title);
        }
    }

    fn learn_claim(&mut self, claim: &Claim) {
        let said = (claim.at, claim.offset);
        match claim.what.clone() {
            Attribute::Title(kind, title) => self.note_title(kind, said, title),
            Attribute::Project(path) => keep_least(&mut self.project, (said, path)),
            Attribute::AgentType(kind) => keep_least(&mut self.agent_type, (said, kind)),
            Attribute::Continues(turn) => keep_least(&mut self.continues, (said, turn)),
            Attribute::Helper(helper) => keep_least(&mut self.helper, helper),
            Attribute::GitBranch(branch) => keep_greatest(&mut self.git_branch, (said, branch)),
            Attribute::Origin(origin) => keep_greatest(&mut self.claimed_origin, (said, origin)),
            Attribute::DispatchedBy(cue) => {
                let rank = |(said, cue): &(Said, Cue)| (cue.sureness(), *said, cue.clone());
                self.dispatch =
                    self.dispatch.take().into_iter().chain([(said, cue)]).min_by_key(rank);
            }
            // It is about the session that holds the turn, which the dispatch fold finds.
            Attribute::SummaryOf(..) => {}
            Attribute::Contested => self.has_rivals = true,
        }
    }

    pub(super) fn note_title(&mut self, kind: TitleKind, said: Said, title: String) {
        let is_better = self.title.as_ref().is_none_or(|(old_kind, old_said, old_title)| {
            let (new, old) = ((said, &title), (*old_said, old_title));
            match kind {
                TitleKind::Fallback | TitleKind::Prompt => {
                    (kind, Reverse(new)) > (*old_kind, Reverse(old))
                }
                _ => (kind, new) > (*old_kind, old),
            }
        });
        if is_better {
            self.title = Some((kind, said, title));
        }
    }

    fn note_activity(&mut self, at: Time) {
        self.active =
            Some(self.active.map_or((at, at), |(first, last)| (first.min(at), last.max(at))));
    }

    fn note_model(&mut self, is_own: bool, at: Option<Time>, model: Option<&str>) {
        let Some(model) = model else { return };
        match &mut self.model {
            Some((was_own, then, known)) if (is_own, at, model) > (*was_own, *then, known) => {
                (*was_own, *then) = (is_own, at);
                model.clone_into(known);
            }
            Some(_) => {}
            None => self.model = Some((is_own, at, model.into())),
        }
    }

    /// When it started and when it was last active.
    pub fn span(&self) -> (Time, Time) {
        let response = || self.model.as_ref().and_then(|(_, at, _)| *at);
        let only = self.start.as_ref().map(|start| start.at).or_else(response).unwrap_or_default();
        self.active.unwrap_or((only, only))
    }

    pub fn title(&self) -> Option<&str> {
        let given = self.start.as_ref().and_then(|start| start.title.as_deref());
        let described = self.place.as_ref().and_then(|place| place.task.description.as_deref());
        given.or(match &self.title {
            Some((kind, _, title)) if *kind >= TitleKind::Generated || described.is_none() => {
                Some(title)
            }
            _ => described,
        })
    }

    /// The folder that it worked in, which for a subagent need not be its project.
    pub fn cwd(&self) -> Option<&str> {
        let given = self.start.as_ref().and_then(|start| start.project.as_deref());
        given.or(claimed(&self.project).map(String::as_str))
    }

    pub fn model(&self) -> Option<&String> {
        self.model.as_ref().map(|(.., model)| model)
    }

    pub fn git_branch(&self) -> Option<&String> {
        claimed(&self.git_branch)
    }

    pub fn agent_type(&self) -> Option<&String> {
        claimed(&self.agent_type)
            .or(self.place.as_ref().and_then(|place| place.task.agent_type.as_ref()))
    }

    pub fn continues(&self) -> Option<&TurnId> {
        claimed(&self.continues)
    }

    pub fn dispatch_cue(&self) -> Option<&Cue> {
        claimed(&self.dispatch)
    }

    /// A subagent has none, whatever its files say.
    pub fn shown_origin(&self) -> Option<&Origin> {
        self.origin.as_ref().or(claimed(&self.claimed_origin)).filter(|_| self.declared.is_none())
    }

    /// What a person should know of how its events contradict or repeat each other, if they do.
    pub(super) fn conflict(&self, link: &Link) -> Option<String> {
        let lineage = self.lineage_conflict(link);
        if !self.is_appended || self.source.is_none() {
            return lineage;
        }
        let shared = "a transcript has the id of this appended session; the runtime's turns follow \
            the transcript's, and only the record with more tokens is counted";
        Some(lineage.map_or(shared.into(), |lineage| format!("{lineage}; {shared}")))
    }

    fn lineage_conflict(&self, link: &Link) -> Option<String> {
        if let Link::Cut(parent) = link {
            Some(format!("its parent {parent} descends from it, so it is listed without one"))
        } else if self.declared.is_some()
            && (self.origin.is_some() || self.claimed_origin.is_some())
        {
            Some("it is a subagent and also has an origin, which is ignored".into())
        } else if self.has_rivals {
            Some("a merge or a rewritten file left rival statements about it; one is used".into())
        } else {
            None
        }
    }
}

fn claimed<T>(slot: &Option<(Said, T)>) -> Option<&T> {
    slot.as_ref().map(|(_, value)| value)
}

fn keep_least<T: Ord>(slot: &mut Option<T>, value: T) {
    *slot = slot.take().into_iter().chain([value]).min();
}

fn keep_greatest<T: Ord>(slot: &mut Option<T>, value: T) {
    *slot = slot.take().max(Some(value));
}
