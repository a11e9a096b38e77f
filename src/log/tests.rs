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
        let frame = Sealer::quick().unwrap().seal(&[], &data).unwrap();
        log.writer().unwrap().append(&[frame]).unwrap();
    }
    let Tip { volume, end } = log.tip().unwrap();
    assert_eq!(end.offset.segment, 4);
    (folder, (1..=4).map(|number| volume.segment_path(number)).collect())
}

/// The file that is reported as damaged, and how many frames a salvage finds.
fn inspect(dir: &Path) -> (PathBuf, usize) {
    let log = open(dir);
    let tip = log.tip().unwrap();
    let Some(Error::Damaged(damage)) = tip.frames(tip.volume.start().offset).find_map(Result::err)
    else {
        panic!("no damage was reported");
    };
    let mut sound = 0;
    let count = |find| {
        sound += usize::from(matches!(find, Find::Frame(_)));
        Ok(())
    };
    tip.volume.scavenge(count).unwrap();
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
    assert!(matches!(log.tip(), Err(Error::Damaged(damage)) if damage.file == segments[1]));
}

#[test]
fn a_frame_of_a_newer_format_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let Tip { volume, end } = open(folder.path()).tip().unwrap();
    let mut bytes = fs::read(volume.segment_path(1)).unwrap();
    bytes.extend(&checksummed(&end.chain, FORMAT + 1, 3, &[], &[])[CHAIN_BYTES..]);
    fs::write(volume.segment_path(1), bytes).unwrap();
    assert!(matches!(volume.frame(end.offset), Err(Error::NewerFormat { .. })));
    assert!(matches!(volume.scavenge(|_| Ok(())), Err(Error::NewerFormat { .. })));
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
