//! Paths that fail are left alone for longer and longer, so that they cannot keep a watcher busy.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use kinlog::sync::{Exclusions, SyncFailure};

const FIRST_REST: Duration = Duration::from_secs(1);
const LONGEST_REST: Duration = Duration::from_secs(3600);

#[derive(Default)]
pub struct Retries(BTreeMap<PathBuf, Rest>);

struct Rest {
    length: Duration,
    until: Instant,
}

impl Retries {
    /// Returns whether `failure` is news.
    pub fn add(&mut self, failure: &SyncFailure, now: Instant) -> bool {
        // Folders come and go, and most that change hold no transcript yet.
        let path = match failure {
            SyncFailure::Unreadable(path, error) if error.kind() != ErrorKind::NotFound => path,
            _ => return false,
        };
        let length = self.0.get(path).map_or(FIRST_REST, |rest| LONGEST_REST.min(2 * rest.length));
        self.0.insert(path.clone(), Rest { length, until: now + length }).is_none()
    }

    pub fn due(&self, now: Instant) -> impl Iterator<Item = PathBuf> {
        self.0.iter().filter(move |(_, rest)| rest.until <= now).map(|(path, _)| path.clone())
    }

    /// Globs for the paths that are not due.
    pub fn resting(&self, now: Instant) -> Vec<String> {
        let resting = self.0.iter().filter(|(_, rest)| rest.until > now);
        resting.map(|(path, _)| Exclusions::literal(path)).collect()
    }

    /// Drops the paths that were due at `tried` and have not failed since.
    pub fn forget_mended(&mut self, tried: Instant) {
        self.0.retain(|_, rest| rest.until > tried);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_keeps_failing_is_reported_once_and_tried_ever_less() {
        let failure = SyncFailure::Unreadable("/a".into(), std::io::Error::other("bad").into());
        let (mut retries, start) = (Retries::default(), Instant::now());
        assert!(retries.add(&failure, start));

        let mut tried = Vec::new();
        for second in 0..40 {
            let now = start + Duration::from_secs(second);
            if retries.due(now).count() == 1 {
                assert!(retries.resting(now).is_empty() && !retries.add(&failure, now));
                tried.push(second);
            }
            retries.forget_mended(now);
        }
        assert_eq!(tried, [1, 3, 7, 15, 31]);

        retries.forget_mended(start + Duration::from_secs(63));
        assert!(retries.add(&failure, start));
    }
}
