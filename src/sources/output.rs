//! What a parser is given, and what it gives back.

use crate::model::{
    Claim, Event, Fact, ImportedTurn, Refusal, Response, Revealed, Role, SessionId, Span, Time,
    TitleKind, TurnId, Usage, title_of,
};

/// One JSON value of a file.
#[derive(Clone, Copy)]
pub(crate) struct Record<'a> {
    /// Valid UTF-8 without lone surrogates, whatever the file holds.
    pub text: &'a str,
    pub span: Span,
    /// Whether it was found after damage on its line, and so may be only a part of a torn record.
    pub is_salvaged: bool,
}

impl Record<'_> {
    /// The record's only turn.
    pub fn turn(&self, id: TurnId, role: Role, at: Option<Time>) -> ImportedTurn {
        ImportedTurn {
            id,
            role,
            at,
            record: self.span,
            part: 0,
            revision: 0,
            is_error: false,
            overflow: None,
        }
    }
}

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
    pub doubts: Vec<String>,
    /// Where the current record starts.
    pub offset: u64,
}

impl Output {
    pub fn fact(&mut self, session: &SessionId, fact: impl Into<Fact>) {
        self.events.push(Event::new(session, fact));
    }

    pub fn claim(&mut self, session: &SessionId, at: Option<Time>, what: Revealed) {
        self.fact(session, Claim { at, offset: self.offset, what });
    }

    /// Returns whether `text` had any words to make a title of.
    pub fn title(
        &mut self,
        session: &SessionId,
        at: Option<Time>,
        kind: TitleKind,
        text: &str,
    ) -> bool {
        title_of(text).map(|title| self.claim(session, at, Revealed::Title(kind, title))).is_some()
    }

    /// Leaves out a response that used no tokens, and reports one whose counts cannot be true.
    pub fn response(&mut self, session: &SessionId, response: Response) {
        if !response.usage.is_possible() {
            self.doubts.push("token counts that cannot be true, which are left out".into());
        } else if response.usage != Usage::default() {
            self.fact(session, response);
        }
    }
}
