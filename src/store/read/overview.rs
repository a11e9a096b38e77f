//! Totals for the whole store, and for each project.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;

use walkdir::WalkDir;

use crate::error::Result;
use crate::model::{Bill, Time};
use crate::projection::catalog;
use crate::projection::catalog::schema::{Counts, ProjectRow};
use crate::store::read::session::{APPENDED, project_name};
use crate::store::{Page, Paged, Snapshot};

/// The store's totals and health.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Sessions, subagents and turns.
    pub counts: Counts,
    /// The same for each source.
    pub by_source: BTreeMap<String, Counts>,
    /// Subagents whose parent is absent.
    pub orphans: u64,
    /// Projects that have a session.
    pub projects: u64,
    /// Events in the log.
    pub events: u64,
    /// Every response, once.
    pub bill: Bill,
    /// When the first and the latest session started.
    pub started: Option<(Time, Time)>,
    /// Archived files, each generation counted.
    pub files: u64,
    /// Their size.
    pub archived_bytes: u64,
    /// How many entries [`Store::problems`] has.
    pub problems: u64,
    /// The size of `log/`.
    pub log_bytes: u64,
    /// The size of `derived/`.
    pub derived_bytes: u64,
    /// When a sync last finished, unless `derived/` has been deleted since.
    pub last_sync: Option<Time>,
}

/// The sessions that worked in one folder, with their subagents.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Project {
    /// The folder. `None` gathers the sessions that name none.
    pub path: Option<String>,
    /// Sessions, subagents and turns.
    pub counts: Counts,
    /// What they used.
    pub bill: Bill,
    /// The latest time of any of them.
    pub last_activity: Time,
}

impl Project {
    /// The last part of its path.
    pub fn name(&self) -> Option<&str> {
        self.path.as_deref().map(project_name)
    }
}

/// How to order projects.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum ProjectOrder {
    /// By name, from A to Z.
    Name,
    /// The most recently active first.
    #[default]
    Activity,
    /// The most tokens first.
    Tokens,
    /// The most sessions first.
    Sessions,
}

impl Snapshot {
    /// The store's totals and health.
    pub fn stats(&self) -> Result<Stats> {
        self.read(|tables, log_snapshot| {
            let totals = catalog::totals(tables)?;
            let named = |(source, counts): (&Option<String>, &Counts)| {
                (source.as_deref().unwrap_or(APPENDED).into(), *counts)
            };
            Ok(Stats {
                counts: totals.by_source.values().sum(),
                by_source: totals.by_source.iter().map(named).collect(),
                orphans: totals.orphans,
                projects: count(catalog::projects(tables))?,
                events: totals.events,
                bill: totals.bill,
                started: catalog::first_and_latest_start(tables)?,
                files: totals.generations,
                archived_bytes: totals.evidence_bytes,
                problems: totals.problems + totals.unfinished.cast_unsigned() + totals.conflicts,
                log_bytes: size_of_folder(log_snapshot.epoch_dir.dir()),
                derived_bytes: size_of_folder(&self.store.archive.derived_dir()),
                last_sync: self.store.last_sync(),
            })
        })
    }

    /// A page of the projects.
    pub fn projects(&self, order: ProjectOrder, page: Page) -> Result<Paged<Project>> {
        let mut projects = self.read(|tables, _| {
            let project = |entry: Result<_>| {
                let (path, row): (String, ProjectRow) = entry?;
                let last_activity = catalog::last_activity_in(tables, &path)?;
                Ok(Project {
                    path: Some(path).filter(|path| !path.is_empty()),
                    counts: row.counts,
                    bill: row.bill,
                    last_activity,
                })
            };
            catalog::projects(tables).map(project).collect::<Result<Vec<_>>>()
        })?;
        match order {
            ProjectOrder::Name => {
                projects.sort_by_cached_key(|project| project.name().map(str::to_lowercase))
            }
            ProjectOrder::Activity => {
                projects.sort_by_key(|project| Reverse(project.last_activity))
            }
            ProjectOrder::Tokens => {
                projects.sort_by_key(|project| Reverse(project.bill.usage().total()))
            }
            ProjectOrder::Sessions => {
                projects.sort_by_key(|project| Reverse(project.counts.sessions))
            }
        }
        Ok(page.of(projects))
    }
}

fn count<T>(mut rows: impl Iterator<Item = Result<T>>) -> Result<u64> {
    rows.try_fold(0, |count, row| row.map(|_| count + 1))
}

/// Files that vanish meanwhile count for nothing.
fn size_of_folder(folder: &Path) -> u64 {
    let files = WalkDir::new(folder).into_iter().filter_map(|entry| entry.ok()?.metadata().ok());
    files.filter(|metadata| metadata.is_file()).map(|metadata| metadata.len()).sum()
}
