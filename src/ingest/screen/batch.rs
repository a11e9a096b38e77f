//! Judges changed files together, because one may hold the only word on whose another is.

use std::io::ErrorKind;

use foldhash::{HashMap, HashSet};

use crate::error::Result;
use crate::ingest::exclusions::Exclusions;
use crate::ingest::job::Job;
use crate::ingest::probe::Probe;
use crate::ingest::report::{SyncFailure, SyncReport};
use crate::kept_out::{FileTraces, KeptOut, Ties};
use crate::model::{Reason, SessionId, Trace};
use crate::projection::catalog;
use crate::projection::catalog::{SessionRow, generation, makers_of};
use crate::projection::{Archive, Tables};
use crate::sources::family_of;

/// A file that has not named its folder by then is taken never to name one.
const MAX_TURNS_BEFORE_CWD: usize = 20;

pub(super) struct Batch<'a, 'j> {
    archive: &'a Archive,
    files: Vec<File<'j>>,
    /// What the store knows of the files' owners and of their families.
    rows: HashMap<SessionId, SessionRow>,
    /// The folders that those started in, where the store or the batch tells.
    cwds: HashMap<SessionId, String>,
}

struct File<'j> {
    job: &'j dyn Job,
    probe: Probe,
    /// Why it could not be read far enough to be judged.
    failure: Option<std::io::Error>,
    /// If not, a half-written form of it can be known only by its place.
    name_gives_owner: bool,
    /// The globs that match the folder that its owner started in.
    excluded_by: Vec<Reason>,
}

#[derive(Default)]
pub(super) struct Verdicts<'j> {
    pub admitted: Vec<&'j dyn Job>,
    /// Each with the reasons and the traces of its [`Skip`](crate::model::Skip).
    pub left_out: Vec<(&'j dyn Job, Vec<Reason>, Vec<Trace>)>,
    pub learnt: Vec<(Trace, Reason)>,
}

impl<'a, 'j> Batch<'a, 'j> {
    /// Reads the start of each file whose name does not settle it. Sessions that worked in an
    /// excluded folder join `kept_out`.
    pub fn read(
        archive: &'a Archive,
        jobs: &[&'j dyn Job],
        exclude: &Exclusions,
        kept_out: &mut KeptOut,
    ) -> Result<Self> {
        let files = jobs.iter().map(|&job| File::new(job)).collect();
        let mut batch = Self { archive, files, rows: HashMap::default(), cwds: HashMap::default() };
        batch.load_rows()?;
        let needs_cwd = !exclude.patterns().is_empty();
        for file in &mut batch.files {
            let row = file.probe.owner.as_ref().and_then(|owner| batch.rows.get(owner));
            let is_held = row.is_some_and(|row| row.exists && (row.cwd().is_some() || !needs_cwd));
            let is_out =
                file.probe.owner.is_some() && kept_out.reason_for_file(&file.traces()).is_some();
            if !is_out && (!is_held || file.probe.is_document) {
                file.read(|so_far| {
                    let lacks_cwd = needs_cwd && so_far.cwd.is_none();
                    so_far.turns > if lacks_cwd { MAX_TURNS_BEFORE_CWD } else { 0 }
                });
            }
        }
        batch.recall_earlier_owners()?;
        batch.load_rows()?;
        batch.exclude_by_cwd(exclude, kept_out);
        Ok(batch)
    }

    fn load_rows(&mut self) -> Result<()> {
        let mut wanted = HashSet::default();
        for File { probe, .. } in &self.files {
            let dispatched = probe.dispatches.iter().map(|(child, ..)| child);
            wanted.extend(probe.owner.iter().chain(dispatched).cloned());
            wanted.extend(probe.owner.as_ref().and_then(family_of));
        }
        wanted.retain(|id| !self.rows.contains_key(id));
        self.archive.read_files(|tables, _| {
            for id in &wanted {
                self.rows.insert(id.clone(), catalog::session_row(tables, id)?.unwrap_or_default());
            }
            Ok(())
        })
    }

    /// A file that names no owner now, as when it is all NULs, is still that of the one that it named.
    fn recall_earlier_owners(&mut self) -> Result<()> {
        self.archive.read_files(|tables, _| {
            for file in &mut self.files {
                let Some(cursor) = file.job.cursor() else { continue };
                let earlier = generation(tables, cursor.generation)?.progress.owner;
                file.probe.owner = file.probe.owner.take().or(earlier);
            }
            Ok(())
        })
    }

    fn exclude_by_cwd(&mut self, exclude: &Exclusions, kept_out: &mut KeptOut) {
        for (id, row) in &self.rows {
            self.cwds.extend(row.cwd().map(|cwd| (id.clone(), cwd.to_owned())));
        }
        for File { probe, .. } in &self.files {
            self.cwds.extend(probe.owner.clone().zip(probe.cwd.clone()));
        }
        for (id, cwd) in &self.cwds {
            if let Some(&reason) = exclude.matching_cwd(cwd).first() {
                kept_out.insert(Trace::session(id), reason);
            }
        }
        for file in &mut self.files {
            let Some(cwd) = file.probe.owner.as_ref().and_then(|id| self.cwds.get(id)) else {
                continue;
            };
            file.excluded_by = exclude.matching_cwd(cwd);
            if let Some(folder) = file.excluded_folder() {
                kept_out.insert(folder, file.excluded_by[0]);
            }
        }
    }

    /// A file that cannot be read is left for the next sync, with a failure in `report`.
    pub fn judge(mut self, known: &KeptOut, report: &mut SyncReport) -> Result<Verdicts<'j>> {
        let (ties, closure) = loop {
            let ties = self.archive.read_files(|tables, _| self.ties(tables))?;
            let closure = known.closure(&ties);
            if !self.read_further(known, &closure) {
                break (ties, closure);
            }
            self.load_rows()?;
        };
        let mut verdicts =
            Verdicts { learnt: closure.learnt_since(known, &ties), ..Verdicts::default() };
        for mut file in std::mem::take(&mut self.files) {
            match (file.failure.take(), self.reason_for(&file, &closure)) {
                // Agents delete their files at any time.
                (Some(error), _) if error.kind() == ErrorKind::NotFound => {}
                (Some(error), _) => {
                    report
                        .failures
                        .push(SyncFailure::Unreadable(file.job.path().into(), error.into()));
                }
                (None, None) => verdicts.admitted.push(file.job),
                (None, Some(reason @ Reason::Forgotten(_))) => {
                    let place = Trace::file(file.job.source().name(), file.job.home_path());
                    if !file.name_gives_owner && known.reason(place).is_none() {
                        verdicts.learnt.push((place, reason));
                    }
                    verdicts.left_out.push((file.job, vec![reason], Vec::new()));
                }
                (None, Some(reason @ Reason::Excluded(_))) => {
                    let traces = file.excluded_traces(&closure);
                    let reasons =
                        if file.excluded_by.is_empty() { vec![reason] } else { file.excluded_by };
                    verdicts.left_out.push((file.job, reasons, traces));
                }
            }
        }
        Ok(verdicts)
    }

    fn ties(&self, tables: &Tables) -> Result<Ties> {
        let mut ties = Ties::default();
        let (mut sought, mut surest) = (Vec::new(), HashMap::default());
        for file in &self.files {
            let probe = &file.probe;
            sought.extend(file.traces().cue);
            if let Some(owner) = &probe.owner {
                ties.add_session(owner);
            }
            for (child, parent) in &probe.children {
                // One that the store holds below a forgotten parent was kept there on purpose.
                if self.rows.get(child).is_none_or(|row| row.declared.is_none()) {
                    ties.add_child(child, parent);
                }
            }
            for (cue, maker) in &probe.made {
                ties.add_maker(*cue, maker.clone());
            }
            for (child, cue, at) in &probe.dispatches {
                let stored = self.rows.get(child).and_then(SessionRow::dispatch_cue);
                let rank = (cue.sureness(), *at, cue);
                let best = surest
                    .entry(child)
                    .or_insert(stored.map_or(rank, |cue| (cue.sureness(), None, cue)));
                *best = rank.min(*best);
            }
        }
        for (child, (.., cue)) in surest {
            sought.extend(ties.add_dispatch(child, cue));
        }
        for cue in sought {
            for maker in makers_of(tables, cue)? {
                ties.add_maker(cue, maker);
            }
        }
        Ok(ties)
    }

    /// Reads to their ends the files that may yet change `closure`, and returns whether there were any.
    ///
    /// A subagent that is out while its family stays has to be read for the calls and side files that
    /// it made. Before another joins it, the whole family is, as a relative may have given the same
    /// prompt.
    fn read_further(&mut self, known: &KeptOut, closure: &KeptOut) -> bool {
        let owners = self.files.iter().filter_map(|file| file.probe.owner.as_ref());
        let joining = owners.filter(|id| closure.is_out_alone(id) && !known.has_session(id));
        let families: HashSet<_> = joining.filter_map(family_of).collect();
        let mut has_read = false;
        for file in &mut self.files {
            let Some(owner) = &file.probe.owner else { continue };
            let family = family_of(owner).unwrap_or_else(|| owner.clone());
            if !file.probe.is_complete
                && (closure.is_out_alone(owner) || families.contains(&family))
            {
                file.read(|_| false);
                has_read = true;
            }
        }
        has_read
    }

    fn reason_for(&self, file: &File, closure: &KeptOut) -> Option<Reason> {
        let owner = file.probe.owner.as_ref();
        let family = owner.and_then(family_of);
        let has_cwd = owner.into_iter().chain(&family).any(|id| self.cwds.contains_key(id));
        let by_folder = || closure.reason(file.folder().filter(|_| !has_cwd)?);
        closure.reason_for_file(&file.traces()).or_else(by_folder)
    }
}

impl<'j> File<'j> {
    fn new(job: &'j dyn Job) -> Self {
        let probe = Probe::of_name(job.source(), job.stream());
        let name_gives_owner = probe.owner.is_some();
        Self { job, probe, failure: None, name_gives_owner, excluded_by: Vec::new() }
    }

    fn read(&mut self, is_enough: impl Fn(&Probe) -> bool) {
        match self.job.probe(&is_enough) {
            Ok(probe) => {
                self.probe = Probe { owner: probe.owner.or(self.probe.owner.take()), ..probe }
            }
            Err(error) => {
                self.probe.is_complete = true;
                self.failure = Some(error);
            }
        }
    }

    fn traces(&self) -> FileTraces {
        let job = self.job;
        FileTraces::new(
            job.source().name(),
            job.stream(),
            job.home_path(),
            self.probe.owner.as_ref(),
        )
    }

    fn folder(&self) -> Option<Trace> {
        let source = self.job.source();
        Some(Trace::folder(source.name(), source.project_folder(self.job.home_path())?))
    }

    /// The agent's folder for its project, if that project is excluded. A subagent may work anywhere.
    fn excluded_folder(&self) -> Option<Trace> {
        let is_top_level =
            self.probe.children.is_empty() && family_of(self.probe.owner.as_ref()?).is_none();
        self.folder().filter(|_| is_top_level && !self.excluded_by.is_empty())
    }

    /// What later syncs must know of it, since they will not read it again.
    fn excluded_traces(&self, closure: &KeptOut) -> Vec<Trace> {
        let Some(owner) = self.probe.owner.as_ref().filter(|id| closure.has_session(id)) else {
            return Vec::new();
        };
        let place = Trace::file(self.job.source().name(), self.job.home_path());
        let mut traces = vec![Trace::session(owner), place];
        traces.extend(self.excluded_folder());
        if closure.is_out_alone(owner) {
            let made = self.probe.made.iter().map(|&(cue, _)| Trace::Cue(cue));
            traces.extend(made.filter(|&cue| closure.reason(cue).is_some()));
        }
        traces
    }
}
