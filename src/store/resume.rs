//! Hands a session back to the agent that wrote it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::read::files::{files_of_tree, places_of};
use super::restore::Restorer;
use super::{ArchivedFile, RestoreReport, Session, Store};
use crate::error::Result;
use crate::log::create_private_dir;
use crate::model::{SessionId, path_text};
use crate::sources::{Environment, source_named};

/// How to carry a session on in its own agent.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Resumption {
    /// The top-level session, which is the only kind that agents resume.
    pub session: Session,
    /// The program and its arguments, to be run in the session's [`cwd`](Session::cwd).
    pub command: Vec<String>,
    /// The newest generation of each file of the tree that is gone from the agent's folder.
    pub missing: Vec<ArchivedFile>,
    /// Earlier generations that hold more of the conversation than the files as they last were.
    pub fuller: Vec<ArchivedFile>,
    /// False if the agent keeps it in a database, in which kinlog neither looks for it nor writes.
    pub can_put_back: bool,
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
        let files = self.archive.read(|tables, _| {
            let mut files = BTreeMap::<_, Vec<_>>::new();
            for file in files_of_tree(tables, &session.id)? {
                let key = (file.owner.clone(), file.name_in_session().to_owned());
                files.entry(key).or_default().extend(places_of(tables, &file)?);
            }
            Ok(files)
        })?;
        let (mut missing, mut fuller, mut can_put_back) = (Vec::new(), Vec::new(), false);
        for mut copies in files.into_values() {
            copies.retain(|copy| !places(&copy.generations[0], environment).is_empty());
            // A file that has moved is missing only if it is nowhere, and then goes where it last lay.
            let is_anywhere =
                copies.iter().any(|copy| is_present(&copy.generations[0], environment));
            let Some(latest) = copies.into_iter().max_by_key(|copy| copy.recency) else { continue };
            can_put_back = true;
            fuller.extend(latest.generations.iter().find(|file| file.is_fuller).cloned());
            if !is_anywhere {
                missing.extend(latest.generations.into_iter().next());
            }
        }
        Ok(Some(Resumption { session, command, missing, fuller, can_put_back }))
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

/// Where it was last seen counts too, because an agent may have compressed it under another name.
fn is_present(file: &ArchivedFile, environment: &Environment) -> bool {
    let seen = file.last_seen.as_ref().map(|seen| path_text::decode(&seen.path));
    places(file, environment).iter().any(|(root, below)| {
        root.join(path_text::decode(below)).exists()
            || seen.as_ref().is_some_and(|seen| seen.starts_with(root) && seen.exists())
    })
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
