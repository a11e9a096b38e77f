//! Reads the rows of one of ccvault's sessions.

use serde::{Deserialize, Serialize};

use super::agent::Agent;
use super::content::part_of;
use super::row::{self, Row, count};
use crate::model::{
    Attribute, Claim, Event, Fact, ImportedTurn, Response, Role, SubagentParent, TitleKind, TurnId,
    Usage,
};
use crate::sources::json::{Raw, Text, parse, text_or_json};
use crate::sources::rows::{self, Line};
use crate::sources::{
    Format, Output, ReadMode, ReadResult, Record, SessionWriter, blocks, codex, hex,
};

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Import {
    agent: Agent,
    /// What the agent's adapter calls the file that the session came from.
    stream: String,
    /// What Claude Code's parser remembers.
    #[serde(with = "serde_bytes")]
    state: Option<Vec<u8>>,
    has_lost_lines: bool,
}

/// What shows that a line of Claude Code's is whole, and the one that it should be.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Original<'a> {
    uuid: Text<'a>,
    #[serde(rename = "_ccvault_stripped")]
    stripped: Raw<'a>,
}

impl Format for Import {
    fn read(&mut self, record: Record, session: &mut SessionWriter) -> ReadResult {
        let line: Line<Row> = serde_json::from_str(record.text)?;
        let row = line.row.0.unwrap_or_default();
        if self.stream.is_empty() {
            self.agent = Agent::of(&line.session, &row);
            session.identify(self.agent.session(&line.session).ok());
            self.stream = self.agent.stream(&session.id, &row.project_path);
        }
        match &*line.table {
            "sessions" => self.read_session(&row, session),
            "turns" => {
                session.set_time(row::time(&row.timestamp));
                if self.read_original(&row, record, session) {
                    return Ok(());
                }
                self.read_columns(&row, record, session)
            }
            table => Err(rows::unknown_table(table)),
        }
    }
}

impl Import {
    fn read_session(&self, row: &Row, session: &mut SessionWriter) -> ReadResult {
        session.set_time(row::time(&row.started_at));
        let project = match self.agent {
            Agent::Jeff | Agent::Hex => self.agent.source().name(),
            _ => &row.project_path,
        };
        // The catalog keeps the earliest project and the latest branch. With these times, what the
        // agent's own lines say wins.
        if !project.is_empty() {
            session.claim_at(row::time(&row.ended_at), Attribute::Project(project.into()));
        }
        if let Some(branch) = row.git_branch.owned() {
            session.claim_at(None, Attribute::GitBranch(branch));
        }
        let named = session.id.rsplit_once(":agent-").map(|(root, _)| root);
        if let Some(parent) = named.or(row.parent_session_id.get()) {
            session.add_parent(SubagentParent::new(self.agent.session(parent)?));
        }
        if self.agent == Agent::Codex {
            let (written, read) = (count(row.cache_write_tokens), count(row.cache_read_tokens));
            let sum =
                blocks::usage(count(row.input_tokens), count(row.output_tokens), written, read);
            session.add_response(session.response(codex::total_key(&session.id), &row.model, sum));
        }
        Ok(())
    }

    /// Gives a turn's original line to its agent's parser. Returns whether that understood it.
    fn read_original(&mut self, row: &Row, record: Record, session: &mut SessionWriter) -> bool {
        let Some(text) = row.raw_json.map(|raw| raw.get()) else { return false };
        let is_claudes = self.agent.writes_as_claude();
        // Some versions stored another turn's line, or a stub in place of a long one.
        if is_claudes {
            let Original { uuid, stripped } = parse(row.raw_json);
            if !uuid.is(&row.id) || stripped.is_some() {
                return false;
            }
        }
        let reading = self.agent.source().reading(&self.stream, self.state.as_deref());
        let ReadMode::Lines(mut parser) = reading else { return false };
        let mut parsed = Output { offset: record.span.offset, ..Output::default() };
        if parser.read(Record { text, ..record }, &mut parsed).is_err() {
            return false;
        }
        // Other parsers number the turns of one instant, so with state a changed row would count twice.
        self.state = is_claudes.then(|| parser.state());

        for problem in parsed.problems {
            session.report(problem);
        }
        for Event { session: id, fact } in parsed.events {
            match fact {
                Fact::ImportedTurn(turn) => {
                    let (part, revision) = (part_of(self.agent), record.span.offset);
                    let turn = ImportedTurn { part, revision, ..turn };
                    if is_claudes { session.add_to(&id, turn) } else { session.add_turn(turn) }
                }
                _ if is_claudes => session.add_to(&id, fact),
                // Without the header, a fork's copied history looks like its own.
                Fact::Response(copy) if copy.usage != Usage::default() => {
                    session.add_to(&id, Response { inherited: true, ..copy });
                }
                Fact::Claim(Claim { what: Attribute::Title(_, title), .. }) => {
                    session.offer_title(TitleKind::Fallback, &title);
                }
                _ => {}
            }
        }
        true
    }

    fn read_columns(
        &mut self,
        row: &Row,
        record: Record,
        session: &mut SessionWriter,
    ) -> ReadResult {
        let text = text_or_json(row.content);
        let role = match &*row.kind {
            "user" if !text.is_empty() => Role::User,
            "assistant" => Role::Assistant,
            "user" | "tool" | "tool_result" => Role::Tool,
            "progress" => return Ok(()),
            _ if text.is_empty() => return Ok(()),
            _ => Role::System,
        };
        if role == Role::User {
            session.offer_title(TitleKind::Fallback, &text);
        }
        let is_hex = self.agent == Agent::Hex;
        let id = if is_hex { hex::turn_id(row.place.0) } else { TurnId::new(&*row.id) }?;
        // A row's later state is a later line.
        session.add_turn(ImportedTurn { revision: record.span.offset, ..session.turn(id, role) });
        if !is_hex && !self.has_lost_lines {
            self.has_lost_lines = true;
            let loss = "ccvault lost the original line of this turn, and maybe of later ones; \
                their text is kept, and their tokens are not counted";
            session.report(loss);
        }
        Ok(())
    }
}
