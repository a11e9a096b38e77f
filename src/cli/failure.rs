//! How a command ends badly: what happened, what to run next, and the exit code.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};
use std::path::Path;
use std::process::ExitCode;

use kinlog::Error;

use crate::render::text::sanitise;

pub type Outcome<T = ()> = Result<T, Failure>;

pub enum Failure {
    /// Whoever reads the output has had enough, which is success.
    ClosedPipe,
    Failed {
        message: String,
        hint: Option<String>,
    },
    WrongCall(String),
}

impl Failure {
    pub fn new(message: impl Display) -> Self {
        Self::Failed { message: message.to_string(), hint: None }
    }

    pub fn with_hint(message: impl Display, hint: impl Display) -> Self {
        Self::Failed { message: message.to_string(), hint: Some(hint.to_string()) }
    }

    /// The system refused to `action` a path.
    pub fn cannot(action: &str, path: impl AsRef<Path>, error: io::Error) -> Self {
        Self::new(format_args!("cannot {action} {}: {error}", path.as_ref().display()))
    }

    pub fn report(self) -> ExitCode {
        match self {
            Self::ClosedPipe => ExitCode::SUCCESS,
            Self::Failed { message, hint } => {
                tell(format_args!("error: {message}"));
                if let Some(hint) = hint {
                    tell(format_args!("hint: {hint}"));
                }
                ExitCode::FAILURE
            }
            Self::WrongCall(message) => {
                tell(format_args!("error: {message}"));
                ExitCode::from(2)
            }
        }
    }
}

/// Writes a line to standard error. It may quote a path or a transcript, so it is sanitised.
pub fn tell(message: impl Display) {
    // There is nowhere left to report that this failed.
    let _ = writeln!(io::stderr(), "{}", sanitise(&message.to_string()));
}

/// For writing the answer. Other I/O errors need a message that names their path.
impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            ErrorKind::BrokenPipe => Self::ClosedPipe,
            _ => Self::new(format_args!("cannot write the output: {error}")),
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let hint = match &error {
            Error::UnknownSession(_) => "`kinlog list-sessions --include-subagents` lists them, and `kinlog sync` takes in new ones".into(),
            Error::AmbiguousSession { candidates, .. } => {
                candidates.iter().fold("give more of the id. Some that match:".to_owned(), |list, id| format!("{list}\n  {id}"))
            }
            Error::StalePosition(_) => "`kinlog replay` without a position starts over".into(),
            Error::Damaged(_) => "`kinlog audit` shows how far the damage goes, and `kinlog audit --salvage` keeps what is left".into(),
            Error::SharedFile { host, .. } => format!("`kinlog forget {host}` removes both"),
            Error::UnknownTombstone(_) => "`kinlog forget --list` lists them".into(),
            Error::NoSpace { .. } => "free some space and run it again; the store is unchanged".into(),
            Error::Stopped => "the store is whole; run it again to finish".into(),
            Error::NewerFormat { .. } | Error::UnknownSource(_) => "install a newer kinlog; the store is unchanged".into(),
            Error::Derived(_) => "`kinlog rebuild` derives it again from the log".into(),
            Error::Bug(_) => "nothing was deleted; please report this, and try `kinlog rebuild` if it persists".into(),
            Error::Refused(_) => "nothing was appended; mend the batch and send it again".into(),
            _ => return Self::new(error),
        };
        Self::with_hint(error, hint)
    }
}
