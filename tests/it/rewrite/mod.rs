//! Rewriting the log: what must stay does, and what must go is gone.

#[cfg(feature = "cli")]
mod commands;
mod concurrent;
mod forget;
mod late;
mod plans;
mod repack;
mod tombstones;
pub mod unpack;

use std::path::{Path, PathBuf};

use kinlog::{
    Control, ForgetPlan, Page, Role, Session, SessionId, SessionStarted, Store, Time, Turn,
};

use crate::support::{files_in, id};

/// All that a store answers about its sessions and files.
#[derive(Debug, PartialEq)]
pub struct Contents {
    pub sessions: Vec<(Session, Vec<Turn>)>,
    pub files: Vec<(kinlog::sync::ArchivedFile, Vec<u8>)>,
}

impl Contents {
    pub fn of(store: &Store) -> Self {
        let all = store.sessions(&kinlog::Scope::All, &kinlog::Filter::default(), Page::ALL);
        let with_turns = |session: Session| {
            let turns = store.turns(&session.id, Page::ALL).unwrap().items;
            (session, turns)
        };
        let with_bytes = |file: kinlog::sync::ArchivedFile| {
            let to = tempfile::tempdir().unwrap();
            store.restore([&file], &to).unwrap();
            (file, files_in(to.path()).into_values().next().unwrap())
        };
        Self {
            sessions: all.unwrap().items.into_iter().map(with_turns).collect(),
            files: store.all_files().unwrap().into_iter().map(with_bytes).collect(),
        }
    }
}

pub fn assert_sound(store: &Store) {
    let report = store.audit().unwrap();
    assert!(report.is_sound(), "{report:?}");
}

pub fn turn(name: &str, text: &str) -> Turn {
    Turn::text(name.parse().unwrap(), Role::User, Time::default(), text)
}

/// Appends a session that says `text`, below `parent` if there is one.
pub fn say(store: &Store, session: &str, parent: Option<&str>, text: &str) {
    let (session, start) = (id(session), SessionStarted::default());
    match parent {
        Some(parent) => store.spawn(&session, start, kinlog::SubagentParent::new(id(parent))),
        None => store.start_session(&session, start),
    }
    .unwrap();
    store.append_turn(&session, turn("t", text)).unwrap();
}

pub fn forget(store: &Store, session: &SessionId) -> ForgetPlan {
    let plan = store.plan_forget(std::slice::from_ref(session)).unwrap();
    store.forget(&plan, &Control::default()).unwrap();
    plan
}

/// The files below `dir` that hold `text`, however it is packed. It panics on one that it cannot decode.
pub fn files_holding(dir: &Path, text: &str) -> Vec<PathBuf> {
    let mut files = unpack::unpack_all(dir);
    files.retain(|_, file| file.holds(text));
    files.into_keys().collect()
}
