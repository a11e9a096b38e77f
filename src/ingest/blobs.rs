//! Finds long base64 runs, which are images and documents, so that each is stored only once.

use std::ops::Range;

/// Shorter runs cost less to repeat than to index.
const MIN_RUN_BYTES: usize = 16 << 10;

/// The runs in `bytes`, in order. It probes one byte in every [`MIN_RUN_BYTES`], which cannot miss a
/// run that is long enough.
pub(super) fn base64_runs(bytes: &[u8]) -> Vec<Range<usize>> {
    let is_base64 = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+/=".contains(byte);
    let mut runs = Vec::new();
    let mut probe = MIN_RUN_BYTES - 1;
    while probe < bytes.len() {
        let (before, after) = bytes.split_at(probe);
        let end = probe + after.iter().take_while(is_base64).count();
        if end > probe {
            let start = probe - before.iter().rev().take_while(is_base64).count();
            if end - start >= MIN_RUN_BYTES {
                runs.push(start..end);
            }
        }
        probe = end + MIN_RUN_BYTES;
    }
    runs
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_is_found_wherever_it_lies() {
        for lead in [0, 1, MIN_RUN_BYTES - 1, MIN_RUN_BYTES, 3 * MIN_RUN_BYTES + 7] {
            let text = [
                " ".repeat(lead),
                "A".repeat(MIN_RUN_BYTES),
                "\"".into(),
                "B".repeat(MIN_RUN_BYTES - 1),
            ]
            .concat();
            assert_eq!(
                base64_runs(text.as_bytes()),
                std::slice::from_ref(&(lead..lead + MIN_RUN_BYTES))
            );
        }
    }
}
