//! What a parser is given, and what it gives back.

use crate::model::{Event, Refusal, Span, title_of};

/// One JSON value of a file.
#[derive(Clone, Copy)]
pub(crate) struct Record<'a> {
    /// Valid UTF-8 without lone surrogates, whatever the file holds.
    pub text: &'a str,
    pub span: Span,
    /// Whether it was found after damage on its line, and so may be only a part of a torn record.
    pub is_salvaged: bool,
}

pub(crate) type ReadResult<T = ()> = Result<T, Unreadable>;

/// Why a parser made nothing of a record.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Unreadable {
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error(transparent)]
    Id(#[from] Refusal),
    #[error("{0}")]
    Unknown(String),
}

impl Unreadable {
    pub fn unknown_type(name: &str) -> Self {
        Self::Unknown(match title_of(name) {
            Some(name) => format!("a record of unknown type {name:?}"),
            None => "a record without a type".into(),
        })
    }
}

/// Collects what a parser makes of records.
#[derive(Default)]
pub(crate) struct Output {
    pub events: Vec<Event>,
    /// What was odd about the current record, which was read nonetheless.
    pub problems: Vec<String>,
    /// Where the current record starts.
    pub offset: u64,
}
