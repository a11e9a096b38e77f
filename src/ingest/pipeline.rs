//! Runs the workers and the writer.

use std::io::ErrorKind;
use std::num::NonZero;
use std::{panic, thread};

use crossbeam_channel::{Receiver, Sender};
use foldhash::HashMap;

use super::job::{Failure, Job, Worker};
use super::locate::{History, Locator};
use super::pack::{Packer, Parcel, Shared};
use super::{SyncFailure, SyncOptions, SyncReport};
use crate::control::Control;
use crate::error::Result;
use crate::projection::Archive;

/// Past this, the one writer is the limit and more workers only cost memory.
const MAX_WORKERS: usize = 8;

/// Neighbouring files go to one worker in groups of about this size, because they compress together.
const GROUP_BYTES: u64 = 4 << 20;

/// Lets the workers go on while the writer saves the catalog.
const QUEUED_PARCELS: usize = 48;

/// The most that is written under one hold of the log's lock, unless one parcel is larger.
const BATCH_BYTES: usize = 4 << 20;

pub(super) fn run(
    archive: &Archive,
    jobs: &[&dyn Job],
    options: &SyncOptions,
    report: &mut SyncReport,
    control: &Control,
) -> Result<()> {
    let total = jobs.iter().map(|job| job.expected_bytes()).sum::<u64>();
    let mut done = 0;
    let mut advance = |bytes| {
        done = total.min(done + bytes);
        control.report(done, total);
    };
    for round in rounds(jobs) {
        // Looked up here, so that no worker waits while the writer has the catalog.
        let histories: Vec<_> = archive.read_files(|tables, _| {
            round.iter().map(|job| History::of(tables, job.source().name(), job.stream())).collect()
        })?;
        let round: Vec<_> = round.into_iter().zip(histories).collect();
        run_round(archive, &round, options, control, report, &mut advance)?;
    }
    report.stopped = control.is_stopped();
    Ok(())
}

/// Puts copies of one stream in separate rounds, so that each is compared with the ones before.
fn rounds<'a>(jobs: &[&'a dyn Job]) -> Vec<Vec<&'a dyn Job>> {
    let mut copies = HashMap::<_, usize>::default();
    let mut rounds = Vec::<Vec<_>>::new();
    for &job in jobs {
        let round = copies.entry((job.source().name(), job.stream())).or_default();
        rounds.resize_with(rounds.len().max(*round + 1), Vec::new);
        rounds[*round].push(job);
        *round += 1;
    }
    rounds
}

fn run_round(
    archive: &Archive,
    jobs: &[(&dyn Job, History)],
    options: &SyncOptions,
    control: &Control,
    report: &mut SyncReport,
    advance: &mut dyn FnMut(u64),
) -> Result<()> {
    let mut bytes = 0;
    let groups: Vec<_> = jobs
        .split_inclusive(|(job, _)| {
            bytes = if bytes >= GROUP_BYTES { 0 } else { bytes } + job.expected_bytes();
            bytes >= GROUP_BYTES
        })
        .collect();
    let cores = thread::available_parallelism().map_or(1, NonZero::get);
    let workers = groups.len().min(cores).min(MAX_WORKERS);
    let (assign, assigned) = crossbeam_channel::bounded(groups.len());
    // It has room for all, and its receiver is here.
    let _ = groups.into_iter().try_for_each(|group| assign.send(group));
    drop(assign);

    let shared = Shared::new(archive);
    let (send, parcels) = crossbeam_channel::bounded(QUEUED_PARCELS);
    thread::scope(|scope| {
        let workers: Vec<_> = std::iter::repeat_n(send, workers)
            .map(|send| scope.spawn(|| work(archive, &shared, &assigned, send, options, control)))
            .collect();
        let written = write(archive, parcels, advance);
        for worker in workers {
            let (bytes_read, failures) =
                worker.join().unwrap_or_else(|bug| panic::resume_unwind(bug))?;
            report.bytes_read += bytes_read;
            report.failures.extend(failures);
        }
        written
    })
}

/// Returns the bytes read and the files that failed.
fn work(
    archive: &Archive,
    shared: &Shared,
    groups: &Receiver<&[(&dyn Job, History)]>,
    writer: Sender<Parcel>,
    options: &SyncOptions,
    control: &Control,
) -> Result<(u64, Vec<SyncFailure>)> {
    let mut worker = Worker {
        options,
        control,
        locator: Locator::new(archive),
        packer: Packer::new(shared, writer)?,
    };
    let (mut bytes_read, mut failures) = (0, Vec::new());
    for (job, history) in groups.iter().flatten() {
        let ran = job.run(history.clone(), &mut worker).map(|read| bytes_read += read);
        // The empty step bounds a run of jobs that need none of their own.
        match ran.and_then(|()| worker.packer.begin_step(0)) {
            Ok(()) => {}
            // Agents delete their files at any time.
            Err(Failure::File(error)) if error.kind() == ErrorKind::NotFound => {}
            Err(Failure::File(error)) => {
                failures.push(SyncFailure::Unreadable(job.path().to_owned(), error.into()))
            }
            Err(Failure::Store(error)) => return Err(error),
            Err(Failure::Stopped) => break,
        }
    }
    match worker.packer.flush() {
        Err(Failure::Store(error)) => Err(error),
        _ => Ok((bytes_read, failures)),
    }
}

/// Appends parcels until the workers are done. Those that are waiting share one sync.
fn write(archive: &Archive, parcels: Receiver<Parcel>, advance: &mut dyn FnMut(u64)) -> Result<()> {
    while let Ok(first) = parcels.recv() {
        let mut bytes = 0;
        let mut batch = Vec::new();
        for parcel in std::iter::once(first).chain(parcels.try_iter()) {
            bytes += parcel.drafts.iter().map(|draft| draft.len()).sum::<usize>();
            batch.push(parcel);
            if bytes >= BATCH_BYTES {
                break;
            }
        }
        let drafts = batch.iter_mut().flat_map(|parcel| parcel.drafts.drain(..)).collect();
        archive.commit(archive.log.writer()?, drafts)?;
        advance(batch.iter().map(|parcel| parcel.input_bytes).sum());
    }
    Ok(())
}
