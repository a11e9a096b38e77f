//! Keeps forgotten and excluded sessions out, with all that goes with them, before a byte of theirs
//! is written. Of what is read here, only hashes are kept.

mod batch;

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;

use super::job::Job;
use super::options::SyncOptions;
use super::report::SyncReport;
use crate::error::Result;
use crate::kept_out::{self, KeptOut};
use crate::model::{Entry, FileStamp, PathKey, Reason, Skip, Tombstone, Trace};
use crate::projection::Archive;
use crate::projection::catalog;
use crate::projection::catalog::tombstones;
use batch::Batch;

/// What one sync keeps out, and what it has learnt of that so far.
pub(super) struct Screener<'a> {
    archive: &'a Archive,
    options: &'a SyncOptions,
    tombstones: Vec<Tombstone>,
    kept_out: KeptOut,
    /// Those of earlier syncs whose reasons all stand.
    skips: HashMap<PathKey, Skip>,
    /// The reasons that have kept anything out.
    applied: Mutex<HashSet<Reason>>,
    learnt: Vec<(Trace, Reason)>,
    new_skips: Vec<Skip>,
}

/// What the log has yet to be told once a sync has captured its files.
///
/// The skips go in last. If the process dies before that, the next sync reads the same files again
/// and learns the same things.
pub(crate) struct Screened {
    /// What has turned out to go with each tombstone. The store may hold some of it already.
    pub additions: Vec<Tombstone>,
    skips: Vec<Entry>,
}

impl Screened {
    pub fn commit_skips(&mut self, archive: &Archive) -> Result<()> {
        archive.commit_entries(std::mem::take(&mut self.skips))
    }
}

/// The jobs to run, and why each of the others was left out.
pub(super) struct Admitted<'j> {
    pub jobs: Vec<&'j dyn Job>,
    pub reasons: BTreeSet<Reason>,
}

impl<'a> Screener<'a> {
    pub fn new(archive: &'a Archive, options: &'a SyncOptions) -> Result<Self> {
        let (tombstones, mut skips) = archive.read_files(|tables, _| {
            let skips: Result<HashMap<_, _>> = catalog::skips(tables).collect();
            Ok((tombstones::standing(tables)?, skips?))
        })?;
        let forgotten = tombstones.iter().map(|tombstone| Reason::Forgotten(tombstone.id));
        let excluded = options.exclude.patterns().iter().map(|&(_, reason)| reason);
        let standing: HashSet<_> = forgotten.chain(excluded).collect();
        skips.retain(|_, skip| skip.reasons.iter().all(|reason| standing.contains(reason)));

        let mut kept_out = KeptOut::by(&tombstones);
        for skip in skips.values() {
            let Some(&reason) = skip.reasons.first() else { continue };
            for &trace in &skip.traces {
                kept_out.insert(trace, reason);
            }
        }
        Ok(Self {
            archive,
            options,
            tombstones,
            kept_out,
            skips,
            applied: Mutex::default(),
            learnt: Vec::new(),
            new_skips: Vec::new(),
        })
    }

    /// What an earlier sync decided about the file at `path`, if that still holds for its stamp.
    pub fn earlier_skip(&self, path: PathKey) -> Option<&Skip> {
        self.skips.get(&path).filter(|_| !self.options.full)
    }

    pub fn note_applied(&self, reasons: &[Reason]) {
        if !reasons.is_empty() {
            self.applied.lock().extend(reasons);
        }
    }

    /// Decides which of `jobs` may run.
    pub fn admit<'j>(
        &mut self,
        jobs: &[&'j dyn Job],
        report: &mut SyncReport,
    ) -> Result<Admitted<'j>> {
        let mut admitted = Admitted { jobs: Vec::new(), reasons: BTreeSet::new() };
        if self.kept_out.is_empty() && self.options.exclude.patterns().is_empty() {
            admitted.jobs = jobs.to_vec();
            return Ok(admitted);
        }
        let mut undecided = Vec::new();
        for &job in jobs {
            let is_current =
                |(path, stamp)| self.earlier_skip(path).filter(|skip| skip.stamp == stamp);
            match job.skip_key(&self.options.machine).and_then(is_current) {
                Some(skip) => self.count(&skip.reasons, &mut admitted, report),
                None => undecided.push(job),
            }
        }

        let batch =
            Batch::read(self.archive, &undecided, &self.options.exclude, &mut self.kept_out)?;
        let verdicts = batch.judge(&self.kept_out, report)?;
        for &(trace, reason) in &verdicts.learnt {
            self.kept_out.insert(trace, reason);
        }
        self.learnt.extend(verdicts.learnt);
        admitted.jobs = verdicts.admitted;
        for (job, reasons, traces) in verdicts.left_out {
            self.count(&reasons, &mut admitted, report);
            if let Some((path, stamp)) = job.skip_key(&self.options.machine) {
                self.new_skips.push(Skip { path, stamp, reasons, traces });
            }
        }
        Ok(admitted)
    }

    fn count(&self, reasons: &[Reason], admitted: &mut Admitted, report: &mut SyncReport) {
        self.note_applied(reasons);
        admitted.reasons.extend(reasons);
        report.count_left_out(reasons);
    }

    /// Notes that all of a database has been archived, but for what `reasons` keep out.
    #[cfg_attr(not(feature = "sqlite"), expect(dead_code))]
    pub fn note_database(&mut self, path: PathKey, stamp: FileStamp, reasons: BTreeSet<Reason>) {
        let reasons = reasons.into_iter().collect();
        self.new_skips.push(Skip { path, stamp, reasons, traces: Vec::new() });
    }

    /// The globs that match nothing that this sync has seen, nor any project in the store.
    pub fn unmatched_exclusions(&self) -> Result<Vec<String>> {
        let exclude = &self.options.exclude;
        let mut unmatched: Vec<_> = exclude.patterns().iter().collect();
        unmatched.retain(|(_, reason)| !self.applied.lock().contains(reason));
        if !unmatched.is_empty() {
            let projects: Vec<_> =
                self.archive.read(|tables, _| catalog::projects(tables).collect())?;
            for (project, _) in projects {
                let matching = exclude.matching_cwd(&project);
                unmatched.retain(|(_, reason)| !matching.contains(reason));
            }
        }
        Ok(unmatched.into_iter().map(|(pattern, _)| pattern.clone()).collect())
    }

    pub fn finish(mut self) -> Screened {
        self.new_skips.retain(|skip| self.skips.get(&skip.path) != Some(skip));
        Screened {
            additions: kept_out::additions(&self.tombstones, &self.learnt),
            skips: self.new_skips.into_iter().map(Entry::Skip).collect(),
        }
    }
}
