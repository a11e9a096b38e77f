//! Runs the workers and the writer.

use std::cell::Cell;
use std::io::{self, ErrorKind};
use std::num::NonZero;
use std::sync::atomic::Ordering::Relaxed;
use std::{panic, thread};

use crossbeam_channel::{Receiver, Sender};
use foldhash::HashMap;

use super::capture::capture;
use super::discover::ChangedFile;
use super::input::FileInput;
use super::locate::{History, Locator};
use super::pack::{Packer, Parcel, Shared};
use super::{SyncFailure, SyncOptions, SyncProgress, SyncReport};
use crate::error::{Error, Result};
use crate::model::{Entry, Sighting, Time};
use crate::projection::Archive;

/// Past this, the one writer is the limit and more workers only cost memory.
const MAX_WORKERS: usize = 8;

/// Neighbouring files go to one worker in groups of about this size, because they compress together.
const GROUP_BYTES: u64 = 4 << 20;

/// Lets the workers go on while the writer saves the catalog.
const QUEUED_PARCELS: usize = 48;

/// The most that is written under one hold of the log's lock, unless one parcel is larger.
const BATCH_BYTES: usize = 4 << 20;

/// Why the capture of a file ended early.
#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    /// Only this file is affected.
    #[error(transparent)]
    File(#[from] io::Error),
    #[error(transparent)]
    Store(#[from] Error),
    #[error("the sync was stopped")]
    Stopped,
}

pub(super) fn run(
    archive: &Archive,
    files: Vec<ChangedFile>,
    options: &SyncOptions,
    report: &mut SyncReport,
    observe: &mut dyn FnMut(SyncProgress),
) -> Result<()> {
    let mut progress =
        SyncProgress { done: 0, total: files.iter().map(ChangedFile::expected_bytes).sum() };
    let mut advance = |bytes| {
        progress.done = progress.total.min(progress.done + bytes);
        observe(progress);
    };
    for round in rounds(files) {
        // Looked up here, so that no worker waits while the writer has the catalog.
        let histories: Vec<_> = archive.read_files(|tables, _| {
            round
                .iter()
                .map(|file| History::of(tables, file.source.name(), &file.name.stream))
                .collect()
        })?;
        let round: Vec<_> = round.into_iter().zip(histories).collect();
        run_round(archive, &round, options, report, &mut advance)?;
    }
    report.stopped = options.stop.load(Relaxed);
    Ok(())
}

/// Puts copies of one stream in separate rounds, so that each is compared with the ones before.
fn rounds(files: Vec<ChangedFile>) -> Vec<Vec<ChangedFile>> {
    let mut copies = HashMap::<_, usize>::default();
    let mut rounds = Vec::<Vec<_>>::new();
    for file in files {
        let round = copies.entry((file.source.name(), file.name.stream.clone())).or_default();
        rounds.resize_with(rounds.len().max(*round + 1), Vec::new);
        rounds[*round].push(file);
        *round += 1;
    }
    rounds
}

fn run_round(
    archive: &Archive,
    files: &[(ChangedFile, History)],
    options: &SyncOptions,
    report: &mut SyncReport,
    advance: &mut dyn FnMut(u64),
) -> Result<()> {
    let mut bytes = 0;
    let groups: Vec<_> = files
        .split_inclusive(|(file, _)| {
            bytes = if bytes >= GROUP_BYTES { 0 } else { bytes } + file.stamp.size;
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
            .map(|send| scope.spawn(|| work(archive, &shared, &assigned, send, options)))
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
    groups: &Receiver<&[(ChangedFile, History)]>,
    writer: Sender<Parcel>,
    options: &SyncOptions,
) -> Result<(u64, Vec<SyncFailure>)> {
    let (mut packer, mut locator) = (Packer::new(shared, writer)?, Locator::new(archive));
    let (bytes_read, mut failures) = (Cell::new(0), Vec::new());
    for (file, history) in groups.iter().flatten() {
        match capture_file(file, history, options, &bytes_read, &mut locator, &mut packer) {
            Ok(()) => {}
            // Agents delete their files at any time.
            Err(Failure::File(error)) if error.kind() == ErrorKind::NotFound => {}
            Err(Failure::File(error)) => {
                failures.push(SyncFailure::Unreadable(file.path.clone(), error.into()))
            }
            Err(Failure::Store(error)) => return Err(error),
            Err(Failure::Stopped) => break,
        }
    }
    match packer.flush() {
        Err(Failure::Store(error)) => Err(error),
        _ => Ok((bytes_read.get(), failures)),
    }
}

fn capture_file(
    file: &ChangedFile,
    history: &History,
    options: &SyncOptions,
    bytes_read: &Cell<u64>,
    locator: &mut Locator,
    packer: &mut Packer,
) -> Result<(), Failure> {
    let ChangedFile { path, source, name, stamp, cursor } = file;
    let input = FileInput::open(path, stamp.size, bytes_read)?;
    let grown = cursor.filter(|was| {
        !options.full && was.stamp.inode == stamp.inode && was.stamp.size < stamp.size
    });
    let relation =
        locator.locate(history.clone(), &input, grown.map(|was| (was.generation, was.len)))?;
    let (generation, len) =
        capture(*source, &name.stream, &input, relation, packer, &options.stop)?;
    if cursor.is_none_or(|was| (was.generation, was.stamp, was.len) != (generation, *stamp, len)) {
        let sighting = Sighting {
            machine: options.machine.clone(),
            path: path.to_string_lossy().into(),
            home_path: name.home_path.clone(),
            stamp: *stamp,
            len,
            at: Time::now(),
        };
        packer.entries.push(Entry::Sighting(generation, sighting));
    }
    // Bounds a run of files that need no step, too.
    packer.begin_step(0)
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
