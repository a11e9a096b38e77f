//! What an adapter implements to parse a kind of file, and the parser that is made from it.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Output, Parser, ReadMode, ReadResult, Record, SessionState, SessionWriter};
use crate::model::{Refusal, SessionId, codec};

/// A kind of file. The value is what has to be remembered from one record to the next.
pub(super) trait Format: Serialize + DeserializeOwned + 'static {
    /// What [`Self::session_id`] puts before the agent's own id.
    const PREFIX: &'static str = "";

    /// As [`Parser::read`]. Unless the path has told the session, it first calls
    /// [`SessionWriter::identify`].
    fn read(&mut self, record: Record, session: &mut SessionWriter) -> ReadResult;

    fn session_id(native: &str) -> Result<SessionId, Refusal> {
        prefixed_id(Self::PREFIX, native)
    }

    /// Reads a file with this value, or on from a saved `state`. `named` is the id in the file's name,
    /// which serves if the first record gives none.
    fn reading(self, named: &str, state: Option<&[u8]>) -> ReadMode {
        match Self::session_id(&named.escape_debug().to_string()) {
            Ok(id) => self.reading_for(SessionState::provisional(id), state),
            Err(_) => ReadMode::Opaque(None),
        }
    }

    /// As [`Self::reading`], for an adapter that makes the session's id itself.
    fn reading_for(self, session: SessionState, state: Option<&[u8]>) -> ReadMode {
        // A state was saved by the same version of the adapter, and is under the log's checksums.
        let saved = state.and_then(|state| codec::decode(state).ok());
        ReadMode::Lines(Box::new(saved.unwrap_or(FormatParser { session, format: self })))
    }
}

/// Refuses an id that would be malformed without its prefix, such as an empty one.
pub(super) fn prefixed_id(prefix: &str, native: &str) -> Result<SessionId, Refusal> {
    SessionId::new(native)?;
    SessionId::new([prefix, native].concat())
}

#[derive(Serialize, Deserialize)]
struct FormatParser<F> {
    session: SessionState,
    format: F,
}

impl<F: Format> Parser for FormatParser<F> {
    fn read(&mut self, record: Record, out: &mut Output) -> ReadResult {
        self.format.read(record, &mut SessionWriter::new(&mut self.session, record.span, out))
    }

    fn owner(&self) -> Option<SessionId> {
        self.session.is_identified.then(|| self.session.id.clone())
    }

    fn state(&self) -> Vec<u8> {
        codec::encode(self).unwrap_or_default()
    }
}
