//! Hashes a stream in fixed blocks, so that the result does not depend on how it was read.
//!
//! The last one or two blocks, the *window*, stay out of the chain. Reading them again both checks
//! that the file still ends as it did and is all that hashing needs to carry on.

use std::io::{self, Read};

use super::input::{Input, read_more};
use crate::model::{Fingerprint, codec};

const BLOCK: usize = 8 << 10;

/// How much of the first block is checked on each sync.
const HEAD_BYTES: usize = 1 << 10;

#[derive(Default)]
pub(crate) struct Fingerprinter {
    len: u64,
    head: [u8; 8],
    chain: [u8; 32],
    window: Vec<u8>,
}

fn window_start(len: u64) -> u64 {
    (len / BLOCK as u64).saturating_sub(1) * BLOCK as u64
}

impl Fingerprinter {
    /// Carries on from `known`, if `input` has the same head and the same window.
    pub(super) fn resume(known: Fingerprint, input: &dyn Input) -> io::Result<Option<Self>> {
        let Fingerprint { len, mut head, chain, .. } = known;
        let start = window_start(len);
        let mut window = Vec::new();
        if start > 0 {
            read_more(&mut input.read_from(0)?, HEAD_BYTES, &mut window)?;
            head = codec::digest(&[&window]);
            window.clear();
        }
        read_more(&mut input.read_from(start)?, (len - start) as usize, &mut window)?;
        Ok(Some(Self { len, head, chain, window }).filter(|resumed| resumed.finish() == known))
    }

    /// Whether `input` starts with exactly the bytes that `known` stands for.
    pub(super) fn starts_with(input: &dyn Input, known: Fingerprint) -> io::Result<bool> {
        Ok(Self::of(&mut input.read_from(0)?.take(known.len))?.finish() == known)
    }

    /// Hashes all that `reader` has.
    pub(super) fn of(reader: &mut dyn Read) -> io::Result<Self> {
        let (mut whole, mut bytes, mut has_more) = (Self::default(), Vec::new(), true);
        while has_more {
            bytes.clear();
            has_more = read_more(reader, 32 * BLOCK, &mut bytes)?;
            whole.update(&bytes);
        }
        Ok(whole)
    }

    /// The last bytes so far.
    pub(super) fn window(&self) -> &[u8] {
        &self.window
    }

    pub fn len(&self) -> u64 {
        self.len
    }

    pub fn update(&mut self, bytes: &[u8]) {
        let hashed = window_start(self.len);
        self.len += bytes.len() as u64;
        let due = (window_start(self.len) - hashed) as usize / BLOCK;

        let to_whole_blocks = self.window.len().next_multiple_of(BLOCK) - self.window.len();
        let (filler, rest) = bytes.split_at(to_whole_blocks.min(bytes.len()));
        self.window.extend(filler);
        let mut blocks = self.window.chunks(BLOCK).chain(rest.chunks(BLOCK));
        for (index, block) in blocks.by_ref().take(due).enumerate() {
            if hashed == 0 && index == 0 {
                self.head = codec::digest(&[&block[..HEAD_BYTES]]);
            }
            self.chain = *blake3::keyed_hash(&self.chain, block).as_bytes();
        }
        self.window = blocks.collect::<Vec<_>>().concat();
    }

    pub fn finish(&self) -> Fingerprint {
        let digest = codec::truncated(blake3::keyed_hash(&self.chain, &self.window));
        Fingerprint { len: self.len, head: self.head, chain: self.chain, digest }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(64))]

        #[test]
        fn the_fingerprint_ignores_how_bytes_arrive(steps in prop::collection::vec(0..3 * BLOCK, 1..6)) {
            let bytes: Vec<u8> = (0..steps.iter().sum()).map(|at: usize| (at % 251) as u8).collect();
            let (mut whole, mut stepped) = (Fingerprinter::default(), Fingerprinter::default());
            whole.update(&bytes);
            for step in steps {
                stepped.update(&bytes[stepped.len() as usize..][..step]);
            }
            prop_assert_eq!(whole.finish(), stepped.finish());
        }
    }
}
