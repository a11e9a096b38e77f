//! Tells a fault of the system from whatever else goes wrong in tantivy.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use tantivy::TantivyError;
use tantivy::directory::error::{LockError, OpenDirectoryError, OpenReadError, OpenWriteError};

use crate::error::{Error, Result, is_system_fault, panic_message};

/// Any other error, or a panic, is [`Error::Bug`] here. It counts as damage only once the files have
/// been checked.
pub(super) fn guarded<T>(call: impl FnOnce() -> tantivy::Result<T>) -> Result<T> {
    let (why, fault) = match catch_unwind(AssertUnwindSafe(call)) {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(error)) => (format!("{error:?}"), system_fault(&error)),
        Err(panic) => (panic_message(&*panic).to_owned(), None),
    };
    match fault.or_else(|| Some(("use", quoted_system_fault(&why)?.into()))) {
        Some((action, cause)) => Err(Error::Io { action, path: "the search index".into(), cause }),
        None => Err(Error::Bug(format!("the search index failed: {why}"))),
    }
}

/// Some of the system's errors reach the caller only as a part of another's text, or of a panic's.
fn quoted_system_fault(text: &str) -> Option<io::Error> {
    let (_, rest) = text.split_once("Os { code: ").or_else(|| text.split_once("(os error "))?;
    let code = rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()?;
    Some(io::Error::from_raw_os_error(code)).filter(is_system_fault)
}

/// For a call that only checks files, and uses one thread. Unless the system failed, they are at fault.
pub(super) fn checking<T>(what: &str, call: impl FnOnce() -> tantivy::Result<T>) -> Result<T> {
    match guarded(call) {
        Err(Error::Bug(why)) => {
            tracing::debug!(why, "a check of the search index failed");
            Err(Error::Derived(format!("{what} is missing, or fails its checksum")))
        }
        checked => checked,
    }
}

fn system_fault(error: &TantivyError) -> Option<(&'static str, Arc<io::Error>)> {
    use TantivyError as E;
    let (action, cause) = match error {
        E::IoError(cause) => ("use", cause),
        E::OpenReadError(OpenReadError::IoError { io_error, .. }) => ("read", io_error),
        E::OpenWriteError(OpenWriteError::IoError { io_error, .. }) => ("write", io_error),
        E::OpenDirectoryError(OpenDirectoryError::IoError { io_error, .. }) => ("open", io_error),
        E::LockFailure(LockError::IoError(cause), _) => ("lock", cause),
        // A thread could not be started.
        E::SystemError(why) => return Some(("write", Arc::new(io::Error::other(why.clone())))),
        _ => return None,
    };
    is_system_fault(cause).then(|| (action, cause.clone()))
}
