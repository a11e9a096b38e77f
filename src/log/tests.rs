//! Damage across segments, which are short in these tests, and the decoder on arbitrary bytes.

use std::fs;

use proptest::prelude::*;

use super::frame::{self, CHAIN_BYTES, MAGIC};
use super::simulation::SimulatedDisk;
use super::*;
use crate::model::{Entry, Epoch, Offset, codec};

const BATCHES: usize = 12;

fn open(dir: &Path) -> Log {
    Log::open(&dir.join("log"), SimulatedDisk::new(dir)).unwrap()
}

/// A closed log of four segments, and their paths.
fn segmented() -> (tempfile::TempDir, Vec<PathBuf>) {
    let folder = tempfile::tempdir().unwrap();
    let log = open(folder.path());
    let mut noise = blake3::Hasher::new().finalize_xof();
    for _ in 0..BATCHES {
        let mut data = [0; 6000];
        noise.fill(&mut data);
        let frame = Compressor::new(Compression::Fast).unwrap().compress(&[], &data).unwrap();
        log.writer().unwrap().append(&[frame]).unwrap();
    }
    let LogSnapshot { epoch_dir, end } = log.snapshot().unwrap();
    assert_eq!(end.offset.segment, 4);
    (folder, (1..=4).map(|number| epoch_dir.segment_path(number)).collect())
}

/// The file that is reported as damaged, and how many frames a salvage finds.
fn inspect(dir: &Path) -> (PathBuf, usize) {
    let log = open(dir);
    let log_snapshot = log.snapshot().unwrap();
    let Some(Error::Damaged(damage)) =
        log_snapshot.frames(log_snapshot.epoch_dir.start().offset).find_map(Result::err)
    else {
        panic!("no damage was reported");
    };
    let mut sound = 0;
    let count = |find| {
        sound += usize::from(matches!(find, Scavenged::Frame(_)));
        Ok(())
    };
    log_snapshot.epoch_dir.scavenge(count).unwrap();
    (damage.file, sound)
}

#[test]
fn each_missing_or_shortened_segment_is_named() {
    let (folder, segments) = segmented();
    for segment in &segments {
        let whole = fs::read(segment).unwrap();
        fs::remove_file(segment).unwrap();
        assert_eq!(inspect(folder.path()), (segment.clone(), BATCHES - 3));
        for (len, lost) in [(0, 3), (segment::HEADER_BYTES as usize, 3), (whole.len() - 1, 1)] {
            fs::write(segment, &whole[..len]).unwrap();
            assert_eq!(inspect(folder.path()), (segment.clone(), BATCHES - lost));
        }
        fs::write(segment, whole).unwrap();
    }
}

#[test]
fn a_flipped_bit_in_any_segments_header_is_named_and_costs_no_frame() {
    let (folder, segments) = segmented();
    for segment in &segments {
        let whole = fs::read(segment).unwrap();
        for byte in 0..segment::HEADER_BYTES as usize {
            let mut damaged = whole.clone();
            damaged[byte] ^= 1 << (byte % 8);
            fs::write(segment, &damaged).unwrap();
            assert_eq!(inspect(folder.path()), (segment.clone(), BATCHES));
            assert_eq!(fs::read(segment).unwrap(), damaged);
        }
        fs::write(segment, whole).unwrap();
    }
}

#[test]
fn a_segment_in_anothers_place_is_named() {
    let (folder, segments) = segmented();
    fs::copy(&segments[2], &segments[1]).unwrap();
    assert_eq!(inspect(folder.path()).0, segments[1]);
}

/// Without `HEAD`, nothing but what follows says that a frame was acknowledged.
#[test]
fn damage_before_later_batches_is_not_taken_for_a_torn_write() {
    for index in [1, 3] {
        let (folder, segments) = segmented();
        let mut damaged = fs::read(&segments[index]).unwrap();
        damaged[1000] ^= 1;
        fs::write(&segments[index], &damaged).unwrap();
        fs::remove_file(segments[0].with_file_name("HEAD")).unwrap();
        assert!(matches!(open(folder.path()).writer(), Err(Error::Damaged(_))));
        assert_eq!(fs::read(&segments[index]).unwrap(), damaged);
    }
}

#[test]
fn without_head_a_missing_segment_does_not_end_the_log() {
    let (folder, segments) = segmented();
    fs::remove_file(&segments[1]).unwrap();
    fs::remove_file(segments[0].with_file_name("HEAD")).unwrap();
    let log = open(folder.path());
    assert!(matches!(log.snapshot(), Err(Error::Damaged(damage)) if damage.file == segments[1]));
}

#[test]
fn a_frame_of_a_newer_format_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let LogSnapshot { epoch_dir, end } = open(folder.path()).snapshot().unwrap();
    let mut bytes = fs::read(epoch_dir.segment_path(1)).unwrap();
    bytes.extend(&checksummed(&end.chain, FORMAT + 1, 3, &[], &[])[CHAIN_BYTES..]);
    fs::write(epoch_dir.segment_path(1), bytes).unwrap();
    assert!(matches!(epoch_dir.frame(end.offset), Err(Error::NewerFormat { .. })));
    assert!(matches!(epoch_dir.scavenge(|_| Ok(())), Err(Error::NewerFormat { .. })));
}

/// A frame that passes its checksum whatever it holds, after the checksum `previous`.
fn checksummed(
    previous: &frame::Chain,
    format: u8,
    flags: u8,
    entries: &[u8],
    data: &[u8],
) -> Vec<u8> {
    let lens = [entries, data].map(|section| (section.len() as u32).to_le_bytes());
    let body = [&MAGIC[..], &[format, flags], &lens[0], &lens[1], entries, data].concat();
    [&previous[..], &body, blake3::keyed_hash(previous, &body).as_bytes()].concat()
}

/// Mostly small bytes, which pass for lengths and variants and so get deep into a decoder.
fn junk() -> impl Strategy<Value = Vec<u8>> {
    let bytes = prop::collection::vec(prop_oneof![4 => 0..9_u8, 1 => any::<u8>()], 0..200);
    (bytes, 0..3, any::<prop::sample::Index>()).prop_map(|(bytes, packing, place)| {
        let mut packed = zstd::bulk::compress(&bytes, 1).unwrap();
        let garbled = place.index(packed.len());
        packed[garbled] ^= u8::from(packing == 2) << (garbled % 8);
        if packing == 0 { bytes } else { packed }
    })
}

proptest! {
    #![proptest_config(crate::seeded(4000))]

    #[test]
    fn arbitrary_bytes_pass_no_checksum(bytes in junk(), magic: bool) {
        let lead = if magic { [&[0; CHAIN_BYTES][..], &MAGIC, &[1, 3, 1, 0, 0, 0, 1, 0, 0, 0]].concat() } else { Vec::new() };
        let bytes = [lead, bytes].concat();
        prop_assert!(frame::verify(&bytes).is_err());
        prop_assert!(Head::decode(&bytes, Epoch(0)).is_none());
        prop_assert!(segment::previous_end(&bytes, Epoch(0), 1).is_none());
    }

    #[test]
    fn a_frame_of_arbitrary_content_decodes_or_fails(flags: u8, entries in junk(), data in junk()) {
        let bytes = checksummed(&[0; CHAIN_BYTES], FORMAT, flags, &entries, &data);
        let (header, chain) = frame::verify(&bytes).unwrap();
        let stored = StoredFrame { offset: Offset::default(), header, chain, bytes };
        prop_assert!(stored.data().map_or(true, |data| data.len() <= frame::MAX_SECTION_BYTES));
        let decoded = stored.entries().ok().and_then(|bytes| codec::decode::<Vec<Entry>>(&bytes).ok());
        if let Some(entries) = decoded {
            prop_assert_eq!(codec::decode(&codec::encode(&entries).unwrap()), Ok(entries));
        }
    }
}

fn frame_count(log: &Log) -> usize {
    let log_snapshot = log.snapshot().unwrap();
    log_snapshot.frames(log_snapshot.epoch_dir.start().offset).map(Result::unwrap).count()
}

fn files_in(dir: &Path) -> simulation::Image {
    SimulatedDisk::new(dir).model().image(simulation::Fate::Kept)
}

fn append(log: &Log) {
    log.writer()
        .unwrap()
        .append(&[Compressor::new(Compression::Fast).unwrap().compress(&[], &[1]).unwrap()])
        .unwrap();
}

#[track_caller]
fn assert_only_reads(log: &Log, reason: &str) {
    assert!(log.is_read_only());
    for refused in [log.writer().map(drop), log.capture_lock().map(drop)] {
        assert!(matches!(refused, Err(Error::ReadOnly { why, .. }) if why.contains(reason)));
    }
    assert_eq!(log.identity().unwrap().len(), 16);
}

#[test]
fn a_read_only_log_sees_whole_batches_beyond_head_and_changes_nothing() {
    let (folder, segments) = segmented();
    let (dir, head) = (folder.path().join("log"), segments[0].with_file_name("HEAD"));
    let stale = fs::read(&head).unwrap();
    for _ in 0..2 {
        append(&open(folder.path()));
    }
    let whole = fs::read(segments[0].with_file_name("00000005.seg")).unwrap();
    fs::write(segments[0].with_file_name("00000005.seg"), &whole[..whole.len() - 1]).unwrap();
    fs::remove_file(dir.join(LOCK)).unwrap();
    for head_bytes in [&[][..], &stale] {
        fs::write(&head, head_bytes).unwrap();
        let before = files_in(&dir);
        let log = Log::open_read_only(&dir, Arc::new(RealDisk)).unwrap();
        assert_eq!([frame_count(&log), frame_count(&log)], [BATCHES + 1; 2]);
        assert_only_reads(&log, "opened for reading");
        assert!(files_in(&dir) == before);
    }

    let reader = Log::open_read_only(&dir, Arc::new(RealDisk)).unwrap();
    let (writer, identity) = (open(folder.path()), reader.identity().unwrap());
    append(&writer);
    assert_eq!((frame_count(&reader), writer.identity().unwrap()), (BATCHES + 2, identity));
}

#[test]
fn opening_no_log_for_reading_creates_none() {
    let folder = tempfile::tempdir().unwrap();
    let opened = Log::open_read_only(&folder.path().join("log"), Arc::new(RealDisk));
    assert!(matches!(opened, Err(Error::WrongFolder { .. })));
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
}

#[cfg(unix)]
#[test]
fn a_write_protected_log_or_another_users_opens_for_reading() {
    use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};

    let (folder, _) = segmented();
    let dir = folder.path().join("log");
    fs::set_permissions(&dir, fs::Permissions::from_mode(0o500)).unwrap();
    assert_only_reads(&open(folder.path()), "write-protected");
    assert_eq!(frame_count(&open(folder.path())), BATCHES);
    fs::set_permissions(&dir, fs::Permissions::from_mode(0o700)).unwrap();

    // Only root can give a folder away.
    let stranger = Some(fs::metadata(&dir).unwrap().uid() + 1);
    if chown(&folder, stranger, None).is_ok() {
        append(&open(folder.path()));
        chown(&dir, stranger, None).unwrap();
        assert_only_reads(&open(folder.path()), "run this as that user");
        assert!(matches!(Log::mend_current(&dir, &RealDisk), Err(Error::ReadOnly { .. })));
    }
}

#[cfg(feature = "cli")]
#[test]
fn every_long_wait_for_a_lock_names_its_holder() {
    use std::io::{BufRead, BufReader};

    let (folder, segments) = segmented();
    let (holder, waiter) = (open(folder.path()), open(folder.path()));
    let (output, input) = std::io::pipe().unwrap();
    let warnings = tracing_subscriber::fmt().with_max_level(tracing::Level::WARN);
    let warnings = tracing::Dispatch::new(warnings.with_writer(Arc::new(input)).finish());
    let waits: [&(dyn Fn() + Sync); 3] = [
        &|| {
            drop(
                waiter.capture_lock().unwrap().acquire_unless_stopped(&Default::default()).unwrap(),
            )
        },
        &|| drop(waiter.writer().unwrap()),
        &|| drop(open(folder.path()).snapshot().unwrap()),
    ];
    let capture = holder.capture_lock().unwrap();
    thread::scope(|scope| {
        let _held = (capture.acquire().unwrap(), holder.exclude_writers().unwrap());
        fs::write(segments[0].with_file_name("HEAD"), []).unwrap();
        for wait in waits {
            let warnings = &warnings;
            scope.spawn(move || tracing::dispatcher::with_default(warnings, wait));
        }
        let said: Vec<_> = BufReader::new(&output).lines().take(3).map(Result::unwrap).collect();
        let count = |text| said.iter().filter(|line| line.contains(text)).count();
        assert_eq!(count("waiting for a sync, merge, backup or rewrite in this process"), 1);
        assert_eq!(count("waiting for a write to the log in"), 2);
    });
}
