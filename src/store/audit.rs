//! Checks the log.

use super::Store;
use crate::error::Result;

/// What an audit found.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct AuditReport {
    /// Frames whose checksums were verified.
    pub frames: u64,
    /// The events in them.
    pub events: u64,
    /// What is broken.
    pub violations: Vec<String>,
}

impl AuditReport {
    /// Whether the log is whole and every invariant holds.
    pub fn is_sound(&self) -> bool {
        self.violations.is_empty()
    }
}

impl Store {
    /// Verifies the chain of checksums over the whole log.
    pub fn audit(&self) -> Result<AuditReport> {
        self.replay(None)?.try_fold(AuditReport::default(), |report, frame| {
            Ok(AuditReport {
                frames: report.frames + 1,
                events: report.events + frame?.events().count() as u64,
                ..report
            })
        })
    }
}
