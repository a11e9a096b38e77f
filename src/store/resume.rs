//! Hands a session back to the agent that wrote it.

use std::path::PathBuf;

use super::restore::Restorer;
use super::{ArchivedFile, RestoreReport, Session, Store};
use crate::error::Result;
use crate::log::create_private_dir;
use crate::model::SessionId;
use crate::sources::{Environment, source_named};

/// How to carry a session on in its own agent.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Resumption {
    /// The top-level session, which is the only kind that agents resume.
    pub session: Session,
    /// The program and its arguments, to be run in the session's project.
    pub command: Vec<String>,
    /// The newest generation of each file of the tree that is gone from the agent's folder.
    pub missing: Vec<ArchivedFile>,
}

impl Store {
    /// How to resume the tree that a session is in, if its agent has a command for that and its top
    /// is in the archive.
    pub fn resumption(
        &self,
        id: &SessionId,
        environment: &Environment,
    ) -> Result<Option<Resumption>> {
        let session = self.session(&self.session(id)?.root)?;
        let source = source_named(&session.source).filter(|_| !session.parent_missing);
        let Some(command) = source.and_then(|source| source.resume_command(&session.id)) else {
            return Ok(None);
        };
        let mut missing = self.tree_files(&session.id)?;
        missing.retain(|file| {
            let places = places(file, environment);
            let is_there = places.iter().any(|(root, below)| root.join(below).exists());
            file.is_newest && !places.is_empty() && !is_there
        });
        Ok(Some(Resumption { session, command, missing }))
    }

    /// As [`restore`](Self::restore), into the folders that the files' agents read today. A file that
    /// has no place there, such as the rows of a database, is passed over.
    pub fn put_back(
        &self,
        files: &[ArchivedFile],
        environment: &Environment,
    ) -> Result<RestoreReport> {
        let mut restorer = Restorer::new(self);
        for file in files {
            if let Some((root, below)) = places(file, environment).first() {
                create_private_dir(root)?;
                restorer.restore(file, root, below);
            }
        }
        Ok(restorer.report)
    }
}

/// The agent's folders in which it would find `file`, each with the path below it.
fn places<'a>(file: &'a ArchivedFile, environment: &Environment) -> Vec<(PathBuf, &'a str)> {
    let Some((source, (folder, below))) =
        source_named(&file.source).zip(file.home_path.split_once('/'))
    else {
        return Vec::new();
    };
    let roots = source.default_roots(environment).into_iter();
    roots.filter(|root| root.ends_with(folder)).map(|root| (root, below)).collect()
}
