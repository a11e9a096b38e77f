//! Turns what a person asks to forget into the first traces of tombstones.

use foldhash::HashSet;
use indexmap::IndexSet;

use crate::error::Result;
use crate::model::{GenerationId, SessionId, Trace};
use crate::projection::Tables;
use crate::projection::catalog;
use crate::sources::{family_of, source_named};
use crate::store::read::files::{File, every_file, file_of};
use crate::store::read::session;

/// Something to [forget](crate::Store::plan_forget_targets).
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum ForgetTarget {
    /// A session and its descendants, or the owner of files that hold no conversation.
    Session(SessionId),
    /// The sessions of the project at exactly this path, and its files that are no session.
    Project(String),
    /// The file that has this generation. If it has an owner, that goes with it.
    File(GenerationId),
}

impl ForgetTarget {
    pub(super) fn add_traces(&self, tables: &Tables, traces: &mut IndexSet<Trace>) -> Result<()> {
        match self {
            Self::Session(id) => {
                if catalog::generations_owned_by(tables, id)?.is_empty() {
                    session::row(tables, id)?;
                }
                traces.insert(Trace::session(id));
            }
            Self::Project(path) => add_project(tables, path, traces)?,
            Self::File(generation) => add_file(&file_of(tables, *generation)?, traces),
        }
        Ok(())
    }
}

fn add_file(file: &File, traces: &mut IndexSet<Trace>) {
    traces.extend(file.traces().iter().map(|file| file.own));
}

/// Where a session or a file's owner worked, as far as the project that is to go is concerned.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Whereabouts {
    InProject,
    Elsewhere,
    Unknown,
}

fn add_project(tables: &Tables, path: &str, traces: &mut IndexSet<Trace>) -> Result<()> {
    for row in catalog::session_rows(tables) {
        let (id, row) = row?;
        let Some(place) = row.place else { continue };
        if place.link.parent().is_none() && place.listing.project.as_deref() == Some(path) {
            traces.insert(Trace::session(&id));
        }
    }
    // A file that names no folder is the project's if all that does, beside it, is the project's.
    let (mut own_folders, mut other_folders) = (HashSet::default(), HashSet::default());
    let mut undecided = Vec::new();
    for file in every_file(tables)? {
        let folders = project_folders(&file);
        match whereabouts(tables, file.owner.as_ref(), path)? {
            Whereabouts::InProject => {
                own_folders.extend(folders);
                undecided.push((file, None));
            }
            Whereabouts::Elsewhere => other_folders.extend(folders),
            Whereabouts::Unknown => undecided.push((file, Some(folders))),
        }
    }
    let is_own = |folder: &Trace| own_folders.contains(folder) && !other_folders.contains(folder);
    for (file, folders) in undecided {
        let is_in_project = folders.is_none_or(|all| !all.is_empty() && all.iter().all(is_own));
        if is_in_project && !goes_with_a_session(tables, &file)? {
            add_file(&file, traces);
        }
    }
    Ok(())
}

/// The file's owner, and then that one's family.
fn owners(owner: Option<&SessionId>) -> impl Iterator<Item = SessionId> {
    owner.cloned().into_iter().chain(owner.and_then(family_of))
}

fn goes_with_a_session(tables: &Tables, file: &File) -> Result<bool> {
    for id in owners(file.owner.as_ref()) {
        if catalog::has_session(tables, &id)? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn whereabouts(tables: &Tables, owner: Option<&SessionId>, path: &str) -> Result<Whereabouts> {
    for id in owners(owner) {
        let Some(row) = catalog::session_row(tables, &id)? else { continue };
        let listed = row.place.as_ref().and_then(|place| place.listing.project.as_deref());
        if let Some(project) = listed.or(row.cwd()) {
            return Ok(if project == path {
                Whereabouts::InProject
            } else {
                Whereabouts::Elsewhere
            });
        }
    }
    Ok(Whereabouts::Unknown)
}

/// The agent's folders for a project in which the file has lain.
fn project_folders(file: &File) -> Vec<Trace> {
    let Some(source) = source_named(&file.source) else { return Vec::new() };
    let folders =
        file.home_paths().into_iter().filter_map(|home_path| source.project_folder(home_path));
    folders.map(|folder| Trace::folder(source.name(), folder)).collect()
}
