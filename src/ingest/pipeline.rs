//! Runs the workers and the writer.

use std::io::ErrorKind;
use std::num::NonZero;
use std::{panic, thread};

use crossbeam_channel::{Receiver, Sender};
use foldhash::HashMap;

use super::failure::Failure;
use super::job::{Job, Worker};
use super::locate::{History, Locator};
use super::options::SyncOptions;
use super::pack::{Batch, PackContext, Packer};
use super::report::{SyncFailure, SyncReport};
use crate::control::Control;
use crate::error::Result;
use crate::projection::Archive;

/// Past this, the one writer is the limit and more workers only cost memory.
const MAX_WORKERS: usize = 8;

/// Neighbouring files go to one worker in groups of about this size, because they compress together.
const GROUP_BYTES: u64 = 4 << 20;

/// Lets the workers go on while the writer saves the catalog.
const QUEUED_BATCHES: usize = 48;

/// The most that is written under one hold of the log's lock, unless one batch is larger.
const COMMIT_BYTES: usize = 4 << 20;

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
        if *round == rounds.len() {
            rounds.push(Vec::new());
        }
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
    let (assign, groups) = crossbeam_channel::unbounded();
    let (mut start, mut bytes) = (0, 0);
    for (index, (job, _)) in jobs.iter().enumerate() {
        bytes += job.expected_bytes();
        if bytes >= GROUP_BYTES || index + 1 == jobs.len() {
            // This cannot fail, because the receiver is here.
            let _ = assign.send(&jobs[start..=index]);
            (start, bytes) = (index + 1, 0);
        }
    }
    drop(assign);
    let cores = thread::available_parallelism().map_or(1, NonZero::get);
    let workers = groups.len().min(cores).min(MAX_WORKERS);

    let context = PackContext::new(archive);
    let (send, batches) = crossbeam_channel::bounded(QUEUED_BATCHES);
    thread::scope(|scope| {
        let workers: Vec<_> = std::iter::repeat_n(send, workers)
            .map(|send| scope.spawn(|| work(archive, &context, &groups, send, options, control)))
            .collect();
        let written = write(archive, batches, advance);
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
    context: &PackContext,
    groups: &Receiver<&[(&dyn Job, History)]>,
    writer: Sender<Batch>,
    options: &SyncOptions,
    control: &Control,
) -> Result<(u64, Vec<SyncFailure>)> {
    let mut worker = Worker {
        options,
        control,
        locator: Locator::new(archive),
        packer: Packer::new(context, writer)?,
    };
    let (mut bytes_read, mut failures) = (0, Vec::new());
    for (job, history) in groups.iter().flatten() {
        let ran = job.run(history.clone(), &mut worker).map(|read| bytes_read += read);
        // A job that only notes where a file was seen takes no step, so this sends its frame when
        // it is full.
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

/// Appends batches until the workers are done. Those that are waiting share one sync of the disk.
fn write(archive: &Archive, queue: Receiver<Batch>, advance: &mut dyn FnMut(u64)) -> Result<()> {
    while let Ok(first) = queue.recv() {
        let (mut batches, mut pending, mut bytes) = (Vec::new(), Vec::new(), 0);
        for mut batch in std::iter::once(first).chain(queue.try_iter()) {
            bytes += batch
                .pending
                .iter()
                .map(|pending_frame| pending_frame.compressed.len())
                .sum::<usize>();
            pending.append(&mut batch.pending);
            batches.push(batch);
            if bytes >= COMMIT_BYTES {
                break;
            }
        }
        archive.commit(archive.log.writer()?, pending)?;
        advance(batches.iter().map(|batch| batch.input_bytes).sum());
    }
    Ok(())
}
