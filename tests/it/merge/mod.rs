//! Several machines, one history: backups and merges.

mod appended;
mod backup;
#[cfg(feature = "cli")]
pub mod commands;
mod convergence;
mod files;
mod tombstones;

use std::path::{Path, PathBuf};

use kinlog::maintenance::{BackupReport, MergeReport};
use kinlog::{
    Control, Filter, Page, Result, Role, Scope, Session, SessionStarted, Store, SubagentParent,
    SyncOptions, Time, Turn, Usage,
};

use crate::support::id;
use crate::sync::transcript::{Agent, ROOT, Transcript};

/// A store, and an agent's home that it syncs under its own name.
pub struct Machine {
    name: &'static str,
    agent: Agent,
}

impl Machine {
    fn new(name: &'static str) -> Self {
        Self { name, agent: Agent::new() }
    }

    fn store(&self) -> &Store {
        &self.agent.scratch.store
    }

    /// A folder beside the store, which does not exist yet.
    fn spare(&self, name: &str) -> PathBuf {
        self.agent.scratch.folder.path().join(name)
    }

    fn sync(&self) {
        self.sync_into(self.store());
    }

    fn sync_into(&self, store: &Store) {
        let mut options = SyncOptions::new([self.agent.home()]);
        options.machine = self.name.into();
        assert!(store.sync(&options, &Control::default()).unwrap().failures.is_empty());
    }

    fn capture(&self, session: &str, transcript: &Transcript) -> &Self {
        self.agent.write(&format!("{session}.jsonl"), transcript.text());
        self.sync();
        self
    }

    /// Agrees to every removal.
    fn merge(&self, other: &Self) -> MergeReport {
        let report = merge(self.store(), other.store().dir()).unwrap();
        if let Some(plan) = &report.descendants {
            self.store().forget(plan, &Control::default()).unwrap();
        }
        report
    }

    fn backup(&self, dir: &Path) -> Result<BackupReport> {
        self.store().backup(dir, &Control::default())
    }

    fn forget(&self, session: &str) {
        let plan = self.store().plan_forget(&[id(session)]).unwrap();
        self.store().forget(&plan, &Control::default()).unwrap();
    }

    fn start(&self, session: &str) -> &Self {
        self.store().start_session(&id(session), SessionStarted::at(second(0))).unwrap();
        self
    }

    fn spawn(&self, child: &str, parent: &str) -> &Self {
        let (start, parent) = (SessionStarted::at(second(0)), SubagentParent::new(id(parent)));
        self.store().spawn(&id(child), start, parent).unwrap();
        self
    }

    fn say(&self, session: &str, name: &str, at: i64, text: &str) -> &Self {
        self.store().append_turn(&id(session), turn(name, at, text)).unwrap();
        self
    }

    fn ids(&self) -> Vec<String> {
        let mut ids: Vec<_> =
            self.agent.scratch.sessions().iter().map(|one| one.id.to_string()).collect();
        ids.sort();
        ids
    }

    fn answers(&self) -> Answers {
        answers(self.store())
    }
}

fn merge(store: &Store, dir: &Path) -> Result<MergeReport> {
    store.merge(store.plan_merge(dir)?, &Control::default())
}

fn second(number: i64) -> Time {
    Time::from_microseconds((1_790_000_000 + number) * 1_000_000).unwrap()
}

fn turn(name: &str, at: i64, text: &str) -> Turn {
    let usage = Usage { output_tokens: text.len() as u64, ..Usage::default() };
    Turn::text(name.parse().unwrap(), Role::Assistant, second(at), text).costing("m", usage)
}

/// The transcript of [`ROOT`] with so many exchanges.
fn chat(exchanges: u64) -> Transcript {
    (1..=exchanges).fold(Transcript::of(ROOT), |so_far, number| {
        so_far.user(format!("Question {number}")).says(&format!("Answer {number}"), number)
    })
}

/// Every session with its turns, and the problems.
type Answers = (Vec<(Session, Vec<Turn>)>, Vec<(Option<kinlog::SessionId>, String)>);

/// Also checks that the store is sound.
fn answers(store: &Store) -> Answers {
    let audit = store.audit().unwrap();
    assert!(audit.is_sound(), "{:#?}", audit.violations);
    let sessions = store.sessions(&Scope::All, &Filter::default(), Page::ALL).unwrap().items;
    let sessions = sessions.into_iter().map(|session| {
        let turns = store.turns(&session.id, Page::ALL).unwrap().items;
        (session, turns)
    });
    let problems = store.problems(Page::ALL).unwrap().items.into_iter();
    let mut problems: Vec<_> = problems.map(|problem| (problem.session, problem.detail)).collect();
    problems.sort();
    (sessions.collect(), problems)
}
