//! Why the capture of one stream ends early.

use std::io;

use crate::error::Error;

#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    /// Only this stream is affected.
    #[error(transparent)]
    File(#[from] io::Error),
    #[error(transparent)]
    Store(#[from] Error),
    #[error("the sync was stopped")]
    Stopped,
}
